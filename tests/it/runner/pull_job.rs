//! A PR's job in Actions, with no server: the base that it finds, and what it leaves for the workflow.

use crate::support::checkout::{BUILD, Checkout, git};
use crate::support::*;
use serde_json::{Value, json};
use std::fs::{read_to_string, write};
use std::path::Path;
use tempfile::tempdir;

struct Job {
    ran: Ran,
    summary: String,
    outputs: String,
    manifest: Value,
}

fn job(clone: &Path, pull_request: Value, flags: &[&str]) -> Job {
    let files = tempdir().unwrap();
    let [event, summary, outputs, bundle] =
        ["event", "summary", "outputs", "b.zip"].map(|name| files.path().join(name));
    write(&event, json!({"pull_request": pull_request}).to_string()).unwrap();
    let mut command = kernelwatch(clone);
    command.envs([("GITHUB_EVENT_PATH", &event), ("GITHUB_STEP_SUMMARY", &summary), ("GITHUB_OUTPUT", &outputs)]);
    command.envs([("GITHUB_ACTIONS", "true"), ("CI", "true"), ("GITHUB_EVENT_NAME", "pull_request")]);
    command.envs([("GITHUB_REPOSITORY", "acme/kernels"), ("GITHUB_BASE_REF", "main"), ("GITHUB_SHA", &sha("ee"))]);
    let ran = run(command.args(["run", "--gate", "--bundle"]).arg(&bundle).args(flags));
    let mut zip = zip::ZipArchive::new(std::fs::File::open(bundle).unwrap()).unwrap();
    let manifest = serde_json::from_reader(zip.by_name("manifest.json").unwrap()).unwrap();
    Job { ran, summary: read_to_string(summary).unwrap(), outputs: read_to_string(outputs).unwrap(), manifest }
}

const SUITE: [&str; 5] = ["--build", BUILD, "--", "sh", "suite.sh"];

/// `mul` is broken where a PR of two commits leaves trunk, and trunk then fixes it. Gives the fork point and the event.
fn forked(origin: &Path) -> (String, Value) {
    let mut checkout = Checkout::new(origin);
    let fork_point = checkout.change("mul", "echo wrong");
    git(origin, "checkout -q -b topic");
    checkout.quiet(2);
    let head = checkout.tip();
    git(origin, "checkout -q main");
    let base = checkout.change("mul", "");
    (fork_point, json!({"number": 7, "commits": 2, "head": {"sha": head}, "base": {"sha": base}}))
}

#[test]
fn a_checkout_of_the_head_is_judged_against_its_fork_point() {
    let dir = tempdir().unwrap();
    let origin = dir.path().join("origin");
    let (fork_point, event) = forked(&origin);
    for (name, depth) in [("whole", 100), ("shallow", 1)] {
        let source = format!("file://{}", origin.display());
        git(dir.path(), &format!("clone -q --depth {depth} --branch topic {source} {name}"));
        let Job { ran, summary, outputs, manifest } = job(&dir.path().join(name), event.clone(), &SUITE);
        assert_eq!((&manifest["base"], &manifest["changed"]), (&json!(fork_point), &json!(["src/notes"])));
        assert_lacks(&ran.ok().err, &["::error"]);
        assert_has(&summary, &["The base fails alike.", &format!("The base is `{}`", &fork_point[..7])]);
        assert_has(&outputs, &["conclusion=success"]);
    }
}

#[test]
fn a_merge_is_judged_against_what_was_merged_and_an_unknown_fork_point_is_not_guessed() {
    let dir = tempdir().unwrap();
    let origin = dir.path().join("origin");
    let (fork_point, mut event) = forked(&origin);
    let trunk = std::mem::replace(&mut event["base"]["sha"], json!(fork_point));
    git(dir.path(), &format!("clone -q --depth 1 --branch topic file://{} shallow", origin.display()));
    git(&origin, "checkout -q --detach topic");
    git(&origin, "merge -q --no-edit main");
    assert_eq!(job(&origin, event.clone(), &SUITE).manifest["base"], trunk);

    git(&dir.path().join("shallow"), "remote remove origin");
    let Job { ran, summary, .. } = job(&dir.path().join("shallow"), event, &["--", "echo", "PASS"]);
    assert_eq!(ran.code, 1);
    assert_has(&summary, &["◐ Incomplete", "`fetch-depth:"]);
}

#[test]
fn what_the_pr_broke_is_annotated_and_what_it_inherited_is_not() {
    let dir = tempdir().unwrap();
    let mut checkout = Checkout::new(dir.path());
    let base = checkout.change("mul", "echo wrong");
    let head = checkout.change("fft", "echo got 5% off");
    let event = json!({"number": 7, "commits": 1, "head": {"sha": head}, "base": {"sha": base}});
    let placed = r#"sh suite.sh | sed 's|name="fft"|& file="src/fft" line="3"|'"#;
    let Job { ran, summary, outputs, .. } =
        job(dir.path(), event.clone(), &["--build", BUILD, "--", "sh", "-c", placed]);
    let errors = Vec::from_iter(ran.err.lines().filter(|line| line.starts_with("::")));
    assert_eq!((ran.code, errors), (1, vec!["::error file=src/fft,line=3,title=fft::got 5%25 off%0AThe base passes."]));
    assert_has(&summary, &["✗ This PR breaks 1 test"]);
    assert_has(&outputs, &["conclusion=failure"]);
    assert_has(&job(dir.path(), event, &SUITE[2..]).summary, &["was not run. With a `build`"]);
}
