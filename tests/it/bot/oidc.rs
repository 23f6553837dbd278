//! Who may upload what: Actions' OIDC tokens, and tokens with a scope.

use super::*;
use crate::github::app::{KEY, REQUEST_TOKEN, new_key, sign};
use crate::support::world::{REPO, Reply, request, send};
use reqwest::Method;

fn upload(world: &World, token: &str, query: &str) -> Reply {
    let url = format!("{}/api/v1/repos/{REPO}/runs?suite=kernels&device=h100&{query}", world.url);
    send(request(Method::POST, &url).bearer_auth(token).body(notation::junit("add")))
}

#[test]
fn a_token_must_be_signed_by_github_for_us_and_for_this_repository() {
    let world = World::with_app(Database::Sqlite);
    let good = world.github.state().claims("push", "refs/heads/main", "a");
    let wrong = [
        ("iss", json!("https://example.org"), "not signed"),
        ("aud", json!("https://github.com/acme"), "audience"),
        ("exp", json!(1), "expired"),
        ("repository_id", json!("78"), "another repository"),
    ];
    for (claim, value, reason) in wrong {
        let mut claims = good.clone();
        claims[claim] = value;
        let reply = upload(&world, &sign(&claims, &KEY), "");
        assert_eq!(reply.status, 401);
        assert_has(&reply.body, &[reason]);
    }
    assert_eq!(upload(&world, &sign(&good, &new_key()), "").status, 401);
    assert_eq!(world.count("runs"), 0);
    upload(&world, &sign(&good, &KEY), "").json();
}

#[test]
fn an_upload_is_held_to_its_jobs_event_ref_and_run() {
    let world = World::with_app(Database::Sqlite);
    let (a, b) = (sha("a"), sha("b"));
    let (pr, main, queue) =
        ("refs/pull/7/merge", "refs/heads/main", format!("refs/heads/gh-readonly-queue/main/pr-7-{a}"));
    for (event, reference, query, status) in [
        ("pull_request", pr, format!("commit={b}&base={a}"), 200),
        ("pull_request", pr, format!("commit={a}&branch=main"), 403),
        ("pull_request", pr, format!("commit={a}&branch=main&control"), 403),
        ("pull_request", pr, format!("commit={b}&base={a}&pr=8"), 403),
        ("pull_request_target", main, format!("commit={a}&branch=main"), 403),
        ("issue_comment", main, format!("commit={a}&branch=main"), 403),
        ("workflow_dispatch", main, format!("commit={a}&branch=main"), 403),
        ("push", "refs/heads/topic", "branch=main".to_owned(), 403),
        ("push", "refs/tags/main", "branch=main".to_owned(), 403),
        ("push", main, format!("commit={b}"), 403),
        ("push", main, "workflow_run=51".to_owned(), 403),
        ("push", main, format!("pr=7&base={a}"), 403),
        ("merge_group", &queue, String::new(), 200),
    ] {
        let token = sign(&world.github.state().claims(event, reference, "a"), &KEY);
        assert_eq!(upload(&world, &token, &query).status, status, "{event} {query}");
    }
    assert_eq!((world.count("runs"), world.count("runs WHERE role = 'history'")), (2, 0));
}

#[test]
fn a_job_with_no_secret_uploads_and_reads_its_verdict() {
    let mut world = World::stopped(Database::Sqlite);
    world.variables.retain(|(name, _)| *name != "KERNELWATCH_PUBLIC_URL");
    world.restart();
    let claims = world.github.state().claims("push", "refs/heads/main", "a");
    world.github.state().app.job = claims;
    let mut job = world.runner("run");
    job.env_remove("KERNELWATCH_TOKEN").env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", REQUEST_TOKEN);
    job.env("ACTIONS_ID_TOKEN_REQUEST_URL", world.github.url.replace("/api/v3", "/job-token?api-version=2.0"));
    let report = world.file("report.xml", notation::junit("add"));
    assert_eq!(
        run(job.args(world.flags("h100 main@a")).args(["--json", "--", "cat"]).arg(report)).ok().json()["conclusion"],
        "success"
    );
}

#[test]
fn tokens_are_limited_listed_and_revoked() {
    let world = World::new(Database::Sqlite);
    let token = |arguments: &[&str]| run(world.admin(&["token", arguments[0], REPO]).args(&arguments[1..]));
    let [pr, read] = ["pr", "read"].map(|scope| token(&["add", "--scope", scope]).ok().out.trim().to_owned());
    let statuses = |token: &str| {
        let read = send(request(Method::GET, &format!("{}/api/v1/repos/{REPO}", world.url)).bearer_auth(token));
        [
            read.status,
            upload(&world, token, "commit=b&pr=7&base=a").status,
            upload(&world, token, "commit=a&branch=main").status,
        ]
    };
    assert_eq!([statuses(&pr), statuses(&read)], [[200, 200, 403], [200, 403, 403]]);
    let listed = token(&["list", "--json"]);
    assert_eq!(Vec::from_iter(items(&listed.json()).iter().map(|it| it["scope"].clone())), ["all", "pr", "read"]);
    assert_lacks(&listed.out, &["kw_"]);
    token(&["revoke", "2"]).ok();
    assert_eq!(statuses(&pr), [401; 3]);
    token(&["revoke", "2"]).refused(&["no token 2"]);
}
