//! After an upgrade the bot finishes the work that was queued, and posts or asks for nothing a second time.

use super::Release;
use super::stored::{self, Source};
use super::story::{Story, UNPRESSED_PR, Webhook, job_of};
use crate::support::world::REPO;
use crate::support::{Database, World, items, run, text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

on_both_databases!(every_release_s_export_goes_on_with_nothing_done_twice);

const FILE: &str = "stored/sequel.json";

/// The server's address after the upgrade. Posts link to it, so each that is reviewed has to be edited.
const NEW_ADDRESS: &str = "https://upgraded.example.org";

/// What the release itself went on to do from the moment that was saved, and what a later one is to try.
#[derive(Serialize, Deserialize)]
struct Sequel {
    outcome: Outcome,
    webhooks: Vec<Webhook>,
    /// The `external_id` of a failed check, and the job that its button runs again.
    button: (Value, u64),
}

/// All that a reworded post leaves as it is.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Outcome {
    /// The comments, issues, checks, dispatches and re-runs that the server created.
    created: Vec<String>,
    /// The comments, checks and issues on GitHub that link to the new address.
    reviewed: Vec<String>,
    issue_states: BTreeMap<String, String>,
    counts: BTreeMap<String, i64>,
}

fn created(world: &World) -> Vec<String> {
    let mut created = Vec::new();
    for (request, reply) in &world.github.state().exchanges {
        let Some(path) = request.path.strip_prefix(&format!("/repos/{REPO}/")) else { continue };
        if request.method == "POST" && reply.status < 300 && !path.ends_with("/reactions") {
            let details =
                [&request.body["head_sha"], &request.body["inputs"]["lane"], &request.body["inputs"]["commit"]];
            let details = details.into_iter().filter_map(Value::as_str);
            created.push(Vec::from_iter(std::iter::once(path).chain(details)).join(" "));
        }
    }
    created.sort();
    created
}

fn reviewed(world: &World) -> Vec<String> {
    let github = world.github.state();
    let comments = github.comments.iter().map(|(thread, comment)| (format!("comment on {thread}"), comment));
    let checks = github.checks.iter().map(|check| (format!("check of {}", text(&check["head_sha"])), check));
    let issues = github.issues.iter().map(|issue| (format!("issue {}", issue["number"]), issue));
    let linking = comments.chain(checks).chain(issues).filter(|(_, post)| post.to_string().contains(NEW_ADDRESS));
    let mut names: Vec<String> = linking.map(|(name, _)| name).collect();
    names.sort();
    names
}

fn counts(world: &World) -> BTreeMap<String, i64> {
    let tables = ["runs", "issues", "posts", "requests", "notices"].map(|table| (table.to_owned(), world.count(table)));
    let triage = world.view("/triage");
    let lists = ["findings", "stale_expectations", "refusals", "requests"]
        .map(|list| (format!("{list} in triage"), items(&triage[list]).len() as i64));
    let tests = items(&triage["findings"]).iter().map(|issue| issue["tests"].as_i64().unwrap());
    tables.into_iter().chain(lists).chain([("tests in open issues".to_owned(), tests.sum())]).collect()
}

/// Starts the server, has every lane, PR and merge group reviewed, and sends every webhook again.
fn go_on(world: &mut World, webhooks: &[Webhook]) -> Outcome {
    world.variables.push(("KERNELWATCH_PUBLIC_URL", NEW_ADDRESS.to_owned()));
    world.restart();
    world.caught_up();
    let lanes = run(&mut world.admin(&["lane", "list", REPO, "--json"])).json();
    for lane in items(&lanes).iter().filter(|lane| lane["retired"] == false) {
        // On a lane that is not retired, this only queues the reviews.
        run(&mut world.admin(&["lane", "retire", REPO, text(&lane["lane"]), "--undo"])).ok();
    }
    world.settle();
    webhooks.iter().for_each(|webhook| webhook.deliver(world));
    world.settle();
    let state = |issue: &Value| (issue["number"].to_string(), text(&issue["state"]).to_owned());
    let issue_states = world.github.state().issues.iter().map(state).collect();
    Outcome { created: created(world), reviewed: reviewed(world), issue_states, counts: counts(world) }
}

pub fn record(release: &Release) {
    let Story { world, webhooks } = Story::tell(&release.path("bundles/head.zip"));
    stored::save(&world, release);
    let page = format!("/pulls/{UNPRESSED_PR}");
    let check = world.github.state().checks.iter().find(|check| text(&check["details_url"]).ends_with(&page)).cloned();
    let button = (check.unwrap()["external_id"].clone(), job_of(UNPRESSED_PR));
    let outcome = go_on(&mut stored::restore(release, Source::SqliteFile), &webhooks);
    release.write_json(FILE, &Sequel { outcome, webhooks, button });
}

fn check(release: &Release, source: Source) {
    let Sequel { outcome: mut then, webhooks, button: (external_id, job) } = release.read_json(FILE);
    let mut world = stored::restore(release, source);
    // Releases posted on PRs that the fake had never heard of.
    if !world.github.state().pulls.contains_key(&30) {
        world.github.state().push(30, "30b", "11f", false);
    }
    let now = go_on(&mut world, &webhooks);
    // No test passed on PR 30. A release that called it green owes it a first comment.
    if !then.reviewed.contains(&"comment on 30".to_owned()) {
        then.created.push("issues/30/comments".to_owned());
        then.created.sort();
        then.counts.entry("posts".to_owned()).and_modify(|posts| *posts += 1);
    }
    assert_eq!(now.created, then.created, "only what the queued jobs owed may be created");
    assert_eq!(now.counts, then.counts);
    assert_eq!(now.issue_states, then.issue_states);
    let missed = then.reviewed.iter().filter(|post| !now.reviewed.contains(post));
    assert_eq!(Vec::from_iter(missed), [""; 0], "these were not reviewed, or not found again");

    let reruns_before = world.github.state().reruns.len();
    let press = json!({"action": "requested_action", "check_run": {"external_id": external_id}, "sender": {"login": "maintainer"}});
    world.webhook("check_run", press);
    world.settle();
    assert_eq!(world.github.state().reruns[reruns_before..], [job], "the button of an old check retests");
}

pub fn check_database(release: &Release) {
    check(release, Source::SqliteFile);
}

#[test]
fn every_release_s_database_goes_on_with_nothing_done_twice() {
    Release::all().iter().for_each(check_database);
}

fn every_release_s_export_goes_on_with_nothing_done_twice(database: Database) {
    Release::all().iter().for_each(|release| check(release, Source::ExportInto(database)));
}
