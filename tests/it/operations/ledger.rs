//! Numbered uploads, and the audit that each is stored whole or not at all.

use crate::support::notation::junit;
use crate::support::world::{REPO, Reply, request, sql, try_send};
use crate::support::*;
use reqwest::Method;
use std::collections::BTreeMap;

const DEVICES: usize = 4;
const CASES: usize = 60;

/// Uploads at one commit add the same new names, in different orders. `broken` fails from the third commit on.
pub fn report(number: usize) -> String {
    let commit = number / DEVICES;
    let new: String = (0..CASES - 2).map(|at| format!("c{commit}/t{};", (at + 7 * number) % (CASES - 2))).collect();
    junit(&format!("{new} broken {}; own{number} skip", if commit < 2 { "pass" } else { "fail" }))
}

pub fn query(number: usize) -> String {
    let (commit, device) = (number / DEVICES + 1, number % DEVICES);
    format!(
        "suite=k&device=d{device}&branch=main&commit={commit:040}&parent={:040}&started={}",
        commit - 1,
        1_767_225_600 + commit
    )
}

pub fn send(url: &str, token: &str, number: usize) -> Option<Reply> {
    let upload = request(Method::POST, &format!("{url}/api/v1/repos/{REPO}/runs?{}", query(number)));
    try_send(upload.bearer_auth(token).body(report(number))).ok()
}

/// The run, if the upload was acknowledged.
pub fn upload(url: &str, token: &str, number: usize) -> Option<i64> {
    send(url, token, number).filter(|reply| reply.status == 200).map(|reply| reply.json()["run"].as_i64().unwrap())
}

/// Returns each stored upload's run, once it has been seen to be whole.
#[track_caller]
pub fn audit(world: &World, acknowledged: &BTreeMap<usize, i64>) -> BTreeMap<usize, i64> {
    let mut stored = BTreeMap::new();
    for id in 1..=sql(&world.database, "SELECT MAX(id) FROM runs").unwrap_or(0) {
        let page = world.get(&format!("/api/v1/repos/{REPO}/runs/{id}"));
        if page.status == 404 {
            continue;
        }
        let page = page.json();
        let [commit, device] =
            [text(&page["run"]["commit"]), &text(&page["lane"]["device"])[1..]].map(|it| it.parse::<usize>().unwrap());
        let number = (commit - 1) * DEVICES + device;
        assert_eq!(stored.insert(number, id), None, "upload {number} is stored twice");
        assert_eq!(world.get(&format!("/{REPO}/runs/{id}/uploads/{}", page["uploads"][0]["id"])).body, report(number));
        let table = world.get(&format!("/{REPO}/matrix/table.csv?runs={id}&status=all")).body.replace('"', "");
        let mut rows: Vec<&str> = table.lines().skip(1).collect();
        let mut expected: Vec<String> = (0..CASES - 2).map(|at| format!("c{}/t{at},pass", commit - 1)).collect();
        expected.extend([format!("broken,{}", if commit < 3 { "pass" } else { "fail" }), format!("own{number},skip")]);
        rows.sort();
        expected.sort();
        assert_eq!(rows, expected, "upload {number}");
    }
    assert!(acknowledged.iter().all(|(number, run)| stored.get(number) == Some(run)), "{acknowledged:?} {stored:?}");
    assert_eq!(["runs", "uploads", "upload_runs", "raw"].map(|table| world.count(table)), [stored.len() as i64; 4]);
    stored
}

/// Audits, then sends everything again as the uploader would: nothing is stored twice, or lost.
#[track_caller]
pub fn audit_and_complete(world: &World, acknowledged: &BTreeMap<usize, i64>, count: usize) {
    let stored = audit(world, acknowledged);
    let all: BTreeMap<usize, i64> =
        (0..count).map(|number| (number, upload(&world.url, &world.token, number).unwrap())).collect();
    assert!(stored.iter().all(|(number, run)| all[number] == *run));
    assert_eq!(world.count("runs"), count as i64);
}
