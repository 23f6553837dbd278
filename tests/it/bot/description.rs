//! The bot goes through every route of the fake GitHub, and both are held to GitHub's OpenAPI description.

use super::forks::{artifact, fork};
use super::*;
use crate::support::world::{request, send, start};
use reqwest::Method;
use std::collections::BTreeSet;

/// Every route of the fake, as GitHub's description names it.
const OPERATIONS: &str = "\
    get /user
    get /app
    post /app-manifests/{code}/conversions
    get /app/hook/deliveries
    post /app/hook/deliveries/{delivery_id}/attempts
    get /app/installations
    post /app/installations/{installation_id}/access_tokens
    get /installation/repositories
    get /repos/{owner}/{repo}
    get /repos/{owner}/{repo}/actions/artifacts/{artifact_id}/{archive_format}
    get /repos/{owner}/{repo}/actions/jobs/{job_id}
    post /repos/{owner}/{repo}/actions/jobs/{job_id}/rerun
    get /repos/{owner}/{repo}/actions/runs
    get /repos/{owner}/{repo}/actions/runs/{run_id}
    get /repos/{owner}/{repo}/actions/runs/{run_id}/artifacts
    get /repos/{owner}/{repo}/actions/runs/{run_id}/jobs
    post /repos/{owner}/{repo}/actions/runs/{run_id}/rerun
    post /repos/{owner}/{repo}/actions/runs/{run_id}/rerun-failed-jobs
    post /repos/{owner}/{repo}/actions/workflows/{workflow_id}/dispatches
    post /repos/{owner}/{repo}/check-runs
    patch /repos/{owner}/{repo}/check-runs/{check_run_id}
    get /repos/{owner}/{repo}/collaborators/{username}/permission
    get /repos/{owner}/{repo}/commits
    get /repos/{owner}/{repo}/commits/{ref}/check-runs
    get /repos/{owner}/{repo}/compare/{basehead}
    get /repos/{owner}/{repo}/commits/{commit_sha}/pulls
    get /repos/{owner}/{repo}/git/ref/{ref}
    get /repos/{owner}/{repo}/issues
    post /repos/{owner}/{repo}/issues
    patch /repos/{owner}/{repo}/issues/comments/{comment_id}
    post /repos/{owner}/{repo}/issues/comments/{comment_id}/reactions
    get /repos/{owner}/{repo}/issues/{issue_number}
    patch /repos/{owner}/{repo}/issues/{issue_number}
    get /repos/{owner}/{repo}/issues/{issue_number}/comments
    post /repos/{owner}/{repo}/issues/{issue_number}/comments
    get /repos/{owner}/{repo}/pulls
    get /repos/{owner}/{repo}/pulls/{pull_number}
    post /repos/{owner}/{repo}/statuses/{sha}";

fn make_an_app() -> World {
    let world = World::stopped(Database::Sqlite);
    let (mut setup, link) = start(&mut world.admin(&["setup", "--listen", "127.0.0.1:0"]));
    let page = quick_xml::escape::unescape(&send(request(Method::GET, &link)).body).unwrap().into_owned();
    let manifest = page.split_once("value=\"").unwrap().1.split_once("\">").unwrap().0;
    let manifest: serde_json::Value = serde_json::from_str(manifest).unwrap();
    let state = link.rsplit('/').next().unwrap();
    send(request(Method::GET, &format!("{}?code=good-code&state={state}", text(&manifest["redirect_url"]))));
    assert!(setup.0.wait().unwrap().success());
    world
}

fn post_with_a_token() -> World {
    let world = World::new(Database::Sqlite);
    world.ran("h100 main@a", "add");
    world.ran("h100 pr7@b^a", "add fail");
    world.settle();
    run(&mut world.admin(&["doctor", "--public-url", &world.url])).ok();
    world
}

fn retest_in_every_way() -> World {
    let world = world(Database::Sqlite, CONTROL);
    red_pr(&world);
    for words in ["/retest", "/retest all", "/retest h100", "/retest base"] {
        command(&world, words);
        finish(&world, 50);
    }
    assert_has(&run(&mut world.admin(&["doctor", "--public-url", &world.url])).out, &["acme-ci"]);
    world
}

fn keep_an_issue_and_catch_up_on_a_fork() -> World {
    let mut world = world(Database::Sqlite, "");
    world.github.state().trunk.push(sha("c"));
    for device in ["h100", "arc-a750"] {
        world.ran(&format!("{device} main@c^a toolkit=12"), "add fail; mul");
        world.settle();
    }
    world.server = None;
    fork(&world);
    world.github.state().add_artifact(50, "kernelwatch-1", artifact(json!({"job": 501}), "add; mul fail"));
    world.github.state().delivered(1, "g1", "check_run", 502);
    world.restart();
    world.caught_up();
    wait_until("the press is asked for again", || world.github.state().app.redelivered == [1]);
    world
}

#[test]
#[ignore = "needs GitHub's OpenAPI description, named by KERNELWATCH_TEST_OPENAPI; without it the fake GitHub is unchecked"]
fn third_party_every_route_of_the_fake_github_is_as_github_describes() {
    let mut checked = BTreeSet::new();
    for story in [make_an_app, post_with_a_token, retest_in_every_way, keep_an_issue_and_catch_up_on_a_fork] {
        checked.extend(story().github.state().check_against_description());
    }
    let listed: BTreeSet<String> = OPERATIONS.lines().map(|line| line.trim().to_owned()).collect();
    assert_eq!(Vec::from_iter(listed.difference(&checked)), [""; 0], "these were not reached");
    assert_eq!(Vec::from_iter(checked.difference(&listed)), [""; 0], "add these to OPERATIONS");
}
