//! Real replies of each JSON route, and the header of each table, on the history that the release stored.

use super::shape::{self, Samples};
use super::{Release, openapi, outline, stored};
use crate::support::world::{REPO, send};
use crate::support::{World, notation::junit, sha};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const REPLIES: &str = "replies.json";
const TABLES: &str = "tables.json";

/// Each view's path below the repository, with the addresses at which it is sampled.
fn views(world: &World) -> Vec<(&'static str, Vec<String>)> {
    let fixed = |addresses: &[&str]| addresses.iter().map(|address| (*address).to_owned()).collect();
    let runs = || 1..=world.count("runs");
    let pulls = Vec::from_iter(world.github.state().pulls.keys().map(|pr| format!("/pulls/{pr}")));
    let tests = ["add", "mul", "sync", "EXP(type=f16)", "test_numerics.py::test_math[tanh-f32]"];
    let comparisons = runs().map(|run| format!("/compare?base={run}&head={}", run + 1));
    let upgrades = fixed(&["/compare", "/compare?key=toolkit&from=12.4&to=13.0", "/compare?key=toolkit&from=12&to=14"]);
    let histories = ["h100&status=all", "h100&status=all&until=2", "h200/fast-math", "h200/fast-math&flat=true"];
    vec![
        ("", fixed(&[""])),
        ("/triage", fixed(&["/triage"])),
        ("/device", fixed(&["/device?device=h100"])),
        ("/posts", fixed(&["/posts", "/posts?before=20"])),
        ("/history", histories.map(|query| format!("/history?lane=kernels/{query}")).into()),
        ("/matrix", fixed(&["/matrix", "/matrix?status=all&flat=true", &format!("/matrix?commit={}", sha("4f"))])),
        ("/pivot", fixed(&["/pivot", "/pivot?status=all", &format!("/pivot?status=all&commit={}", sha("4f"))])),
        ("/compare", comparisons.chain(upgrades).collect()),
        ("/test", tests.map(|name| format!("/test?name={name}")).into()),
        ("/pulls/{pr}", pulls),
        ("/runs/{id}", runs().map(|run| format!("/runs/{run}")).collect()),
        (
            "/runs/{id}/tests/{test}",
            runs().flat_map(|run| [1, 3].map(|test| format!("/runs/{run}/tests/{test}"))).collect(),
        ),
    ]
}

/// The same for what runners and `mend` ask, which has no page.
fn questions(world: &World) -> Vec<(&'static str, Vec<String>)> {
    let issues =
        Vec::from_iter(world.github.state().issues.iter().map(|issue| format!("/issues/{}/proof", issue["number"])));
    vec![
        ("/credentials", vec!["/credentials".to_owned()]),
        ("/known-failures", vec![format!("/known-failures?lane=kernels/h100&commits={}", sha("4f"))]),
        ("/requests/{request}/orders", vec!["/requests/1/orders".to_owned()]),
        ("/issues/{number}/proof", issues),
    ]
}

/// The replies of those addresses that have one: a run may be deleted, or lack a test.
fn found(world: &World, addresses: impl Iterator<Item = String>) -> Vec<Value> {
    addresses.map(|address| world.get(&address)).filter(|reply| reply.status != 404).map(|reply| reply.json()).collect()
}

fn sample_replies(world: &World) -> Samples {
    let mut samples = Samples::new();
    for (path, addresses) in views(world).into_iter().chain(questions(world)) {
        let addresses = addresses.iter().map(|address| format!("/api/v1/repos/{REPO}{address}"));
        samples.insert(format!("get /api/v1/repos/{{owner}}/{{name}}{path}"), found(world, addresses));
    }
    for part in ["verdict", "orders"] {
        let addresses = (1..=world.count("runs")).map(|run| format!("/api/v1/runs/{run}/{part}"));
        samples.insert(format!("get /api/v1/runs/{{id}}/{part}"), found(world, addresses));
    }
    samples.insert("get /healthz".to_owned(), vec![world.get("/healthz").json()]);
    let error = serde_json::from_str(&world.get("/api/v1/runs/0/verdict").body).unwrap();
    samples.insert("an error".to_owned(), vec![error]);
    let upload = world.post(&format!("suite=kernels&device=h100&branch=topic&commit={}", sha("e"))).body(junit("add"));
    samples.insert("post /api/v1/repos/{owner}/{name}/runs".to_owned(), vec![send(upload).json()]);
    samples
}

/// The place of each column, by route. Columns that stand for a run are data, and are left out.
fn sample_headers(world: &World) -> Value {
    let mut headers = json!({});
    for (path, addresses) in views(world) {
        let (address, query) = addresses[0].split_once('?').unwrap_or((&addresses[0], ""));
        let reply = world.get(&format!("/{REPO}{address}/table.csv?{query}"));
        if reply.status == 200 {
            let header = csv::Reader::from_reader(reply.body.as_bytes()).headers().unwrap().clone();
            let places: BTreeMap<&str, usize> =
                header.iter().zip(1..).filter(|(name, _)| !name.contains('/')).collect();
            headers[format!("get /{{owner}}/{{name}}{path}/table.csv")] = json!(places);
        }
    }
    headers
}

fn assert_every_route_is_sampled(release: &Release) {
    let (replies, tables): (Samples, Value) = (release.read_json(REPLIES), release.read_json(TABLES));
    for (route, operation) in openapi::operations(&release.read_json(openapi::FILE)) {
        let content = &operation["responses"]["2XX"]["content"];
        // The webhook and the sign-in form answer with no body, and have an empty schema.
        let gives_json = content["application/json"]["schema"].as_object().is_some_and(|schema| !schema.is_empty());
        assert!(!gives_json || replies.get(&route).is_some_and(|list| !list.is_empty()), "{route} has no sample");
        assert!(content["text/csv"].is_null() || tables[&route].is_object(), "{route} has no sample");
    }
}

pub fn record(release: &Release) {
    let world = stored::serve(release);
    release.write_json(TABLES, &sample_headers(&world));
    release.write_samples(REPLIES, &shape::fewest(sample_replies(&world)));
}

pub fn check(release: &Release) {
    assert_every_route_is_sampled(release);
    let world = stored::serve(release);
    release.assert_unbroken(TABLES, &outline::breaks(&release.read_json(TABLES), &sample_headers(&world)));
    release.assert_unbroken(REPLIES, &shape::breaks_by_name(&release.read_json(REPLIES), &sample_replies(&world)));
}

#[test]
fn every_reply_keeps_its_fields_and_every_table_its_columns() {
    Release::all().iter().for_each(check);
}
