//! A fork's results, which arrive as artifacts and may say anything.

use super::*;
use serde_json::Value;
use std::io::{Cursor, Write};

on_both_databases!(only_github_says_where_a_forks_results_belong);

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Of the h100, with toolkit 12 unless the manifest says otherwise.
pub fn bundle(mut manifest: Value, cases: &str) -> Vec<u8> {
    (manifest["suite"], manifest["device"]) = ("kernels".into(), "h100".into());
    manifest.as_object_mut().unwrap().entry("environment").or_insert(json!({"toolkit": "12"}));
    zip(&[("manifest.json", manifest.to_string().as_bytes()), ("reports/1/a.xml", notation::junit(cases).as_bytes())])
}

/// A bundle with settings of its own, as upload-artifact wraps it.
pub fn artifact(mut manifest: Value, cases: &str) -> Vec<u8> {
    (manifest["suite"], manifest["device"], manifest["environment"]) =
        ("kernels".into(), "h100".into(), json!({"toolkit": "12"}));
    let (manifest, report) = (manifest.to_string(), notation::junit(cases));
    let files: [(&str, &[u8]); 3] = [
        ("manifest.json", manifest.as_bytes()),
        ("kernelwatch.toml", b"advisory_lanes = ['*']"),
        ("reports/1/a.xml", report.as_bytes()),
    ];
    zip(&[("bundle.zip", &zip(&files))])
}

/// PR 7 at `b`, from a fork's branch named `main`, with workflow run 50.
pub fn fork(world: &World) {
    let mut github = world.github.state();
    github.push(7, "b", "a", true);
    let run = &mut github.workflow(50, "pull_request", "b", &["failure"]).run;
    (run["head_repository"], run["head_branch"]) = (json!({"id": 88, "full_name": "stranger/kernels"}), "main".into());
}

fn only_github_says_where_a_forks_results_belong(database: Database) {
    let world = world(database, "");
    fork(&world);
    world.github.state().workflow(60, "push", "a", &["success"]);
    let lies = json!({"commit": sha("a"), "branch": "main", "pr": 8, "base": sha("e"), "job": 601, "ancestors": [sha("1")], "started": "2030-01-01T00:00:00Z"});
    world.github.state().add_artifact(50, "kernelwatch-601-1-abcdef", artifact(lies, "add; mul fail"));
    world.github.state().add_artifact(50, "build", b"another step's".to_vec());
    finish(&world, 50);
    finish(&world, 50);

    assert_has(&comment(&world), &["This PR brings 1 new FAIL"]);
    assert_eq!((checks(&world), world.posts("issue").len()), (vec!["b failure".to_owned()], 0));
    assert_eq!(
        ["runs WHERE role = 'history'", "runs WHERE pr = 7", "runs", "commits"].map(|rows| world.count(rows)),
        [3, 1, 4, 1]
    );
    assert_has(&command(&world, "/retest"), &["no job to run again"]);
}

#[test]
fn a_forks_job_can_be_retested_and_its_change_of_the_workflow_is_known() {
    let world = world(Database::Sqlite, "");
    fork(&world);
    world.github.state().changed_files = vec![".github/workflows/pr.yml"];
    world.github.state().add_artifact(
        50,
        "kernelwatch-1",
        artifact(json!({"job": 501, "base": sha("a")}), "add; mul fail"),
    );
    finish(&world, 50);
    assert_eq!(world.count(r#"runs WHERE info LIKE '%"touches_environment":true%'"#), 1);
    command(&world, "/retest");
    world.github.state().add_artifact(
        50,
        "kernelwatch-2",
        artifact(json!({"job": 1501, "base": sha("a")}), "add; mul"),
    );
    finish(&world, 50);
    assert_has(&comment(&world), &["This PR breaks nothing", "failed 1 of 2 attempts", "has come in."]);
}

#[test]
fn an_artifact_that_is_refused_leaves_the_pr_incomplete() {
    let refusals: [(Vec<u8>, u64, &str); 4] = [
        (b"junk".to_vec(), 4, "not a whole zip"),
        (Vec::new(), 1 << 40, "256 MiB"),
        (zip(&[("a.txt", b"")]), 100, "no bundle"),
        (zip(&[("bundle.zip", &vec![0; 257 << 20])]), 100, "256 MiB"),
    ];
    for (bytes, size, reason) in refusals {
        let world = world(Database::Sqlite, "");
        fork(&world);
        world.github.state().add_artifact(50, "kernelwatch-501-1-bad", bytes)["size_in_bytes"] = size.into();
        world.github.state().add_artifact(50, "kernelwatch-good", artifact(json!({}), "add; mul"));
        finish(&world, 50);
        assert_eq!(checks(&world), ["b action_required"]);
        assert_has(&comment(&world), &["`kernelwatch-501-1-bad` was refused", reason]);
    }
}

#[test]
fn artifacts_of_anything_but_a_prs_head_are_left() {
    let world = world(Database::Sqlite, "");
    for (key, value) in [
        ("event", json!("push")),
        ("head_sha", json!(sha("c"))),
        ("head_repository", json!({"id": 99, "full_name": "stranger/other"})),
    ] {
        fork(&world);
        world.github.state().workflows.get_mut(&50).unwrap().run[key] = value;
        world.github.state().add_artifact(50, "kernelwatch-1", artifact(json!({}), "add; mul fail"));
        finish(&world, 50);
    }
    assert_eq!(world.count("runs"), 3);
}
