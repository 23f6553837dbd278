//! `kernelwatch run --settle`, and a job that is dispatched to search.

use crate::bot::forks::zip;
use crate::support::checkout::{BUILD, Checkout};
use crate::support::*;
use serde_json::json;
use std::path::Path;
use std::process::Command;
use tempfile::tempdir;

on_both_databases!(a_nightly_job_names_the_culprit_and_an_innocent_pr_clears_itself);

const SCRIPT: [&str; 5] = ["--build", BUILD, "--", "sh", "suite.sh"];

fn job(world: &World, dir: &Path, flags: &str, suite: &[&str]) -> Command {
    let mut command = world.runner("run");
    command.current_dir(dir).env("CI", "true").args(["--suite=kernels", "--device=pocl", "--gate"]);
    command.args(flags.split_whitespace()).args(suite);
    command
}

/// Whether the one issue names a day, since it has no culprit.
fn is_unproved(world: &World) -> bool {
    title(world).strip_prefix("mul fails on pocl since ").is_some_and(|since| since.split(' ').count() == 2)
}

fn title(world: &World) -> String {
    Vec::from_iter(world.posts("issue").iter().map(|issue| text(&issue["title"]).to_owned())).join("\n")
}

/// A green night; 30 commits, of which the 19th is `break_it`; a PR on the last of them; and the next night.
fn night_story(
    world: &World,
    mut checkout: Checkout<'_>,
    suite: &[&str],
    break_it: impl Fn(&mut Checkout<'_>) -> String,
) {
    let dir = checkout.dir;
    assert_lacks(&run(&mut job(world, dir, "", suite)).ok().err, &["trial"]);
    checkout.quiet(18);
    let culprit = break_it(&mut checkout);
    checkout.quiet(11);

    let base = checkout.tip();
    git(dir, "checkout -q -b topic");
    checkout.quiet(1);
    let pr = run(&mut job(world, dir, &format!("--pr 7 --base {base}"), suite)).ok();
    assert_has(&pr.err, &["settling 1 new failure", "success"]);
    assert_eq!((world.posts("check")[0]["conclusion"].as_str(), title(world)), (Some("success"), String::new()));

    git(dir, "checkout -q main");
    let before = checkout.state();
    let night = run(&mut job(world, dir, "--json", suite));
    assert_eq!((night.code, checkout.state()), (1, before));
    assert_has(&night.err, &["new FAIL", &format!("cause: code, culprit: {}", &culprit[..7])]);
    assert_eq!(world.verdict(night.json()["run"].as_i64().unwrap())["changes"][0]["culprit"], culprit);
    assert_has(&title(world), &[&format!("fails on pocl since {}", &culprit[..7])]);
}

fn a_nightly_job_names_the_culprit_and_an_innocent_pr_clears_itself(database: Database) {
    let (world, dir) = (World::new(database), tempdir().unwrap());
    night_story(&world, Checkout::new(dir.path()), &SCRIPT, |checkout| checkout.change("mul", "echo wrong"));
    assert!(dir.path().join("built/mul").exists(), "the job's own build is back");
}

#[test]
#[ignore = "needs an OpenCL device, such as PoCL"]
fn the_same_with_a_compiled_opencl_kernel() {
    let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    let kernel = std::fs::read_to_string(project("runners/canary/opencl/reduce.cl")).unwrap();
    checkout.change("reduce.cl", &kernel);
    let build = "rm -rf built && mkdir built && cp src/*.cl built";
    let canary = "canary --api opencl --device 0 --kernels built --junit canary.xml --only reduce/* --only atomic/*";
    let suite = Vec::from_iter(
        ["--build", build, "--", env!("CARGO_BIN_EXE_kernelwatch")].into_iter().chain(canary.split(' ')),
    );
    night_story(&world, checkout, &suite, |checkout| {
        checkout.change("reduce.cl", &kernel.replace("stride > 0", "stride > 1"))
    });
}

#[test]
fn a_settle_that_runs_out_of_time_loses_nothing() {
    let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    run(&mut job(&world, dir.path(), "", &SCRIPT)).ok();
    checkout.change("mul", r#"[ -z "$KERNELWATCH_TESTS" ] || sleep 60; echo wrong"#);
    checkout.quiet(3);
    let ran = run(&mut job(&world, dir.path(), "--settle 0.01", &SCRIPT));
    assert_eq!((ran.code, is_unproved(&world)), (1, true));
    assert_has(&ran.err, &["cut short"]);
}

#[test]
fn a_failure_that_needs_the_other_tests_is_no_flake_and_has_its_culprit() {
    let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    run(&mut job(&world, dir.path(), "", &SCRIPT)).ok();
    checkout.quiet(2);
    let culprit = checkout.change("mul", r#"[ -n "$KERNELWATCH_TESTS" ] || echo wrong"#);
    checkout.quiet(3);
    let ran = run(&mut job(&world, dir.path(), "--settle 5", &SCRIPT));
    assert_eq!((ran.code, title(&world)), (1, format!("mul fails on pocl since {}", &culprit[..7])));
}

#[test]
fn a_reverted_bug_that_lands_again_blocks_and_a_known_one_costs_two_trials() {
    let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    checkout.change("mul", "echo wrong");
    run(&mut job(&world, dir.path(), "", &SCRIPT)).ok();
    checkout.quiet(2);
    let innocent = run(&mut job(&world, dir.path(), &format!("--pr 7 --base {}", checkout.commits[2]), &SCRIPT)).ok();
    assert_eq!(innocent.err.matches("kernelwatch: trial").count(), 2, "{}", innocent.err);
    let revert = checkout.change("mul", "");
    checkout.change("mul", "echo wrong");
    let guilty = run(&mut job(&world, dir.path(), &format!("--pr 8 --base {revert}"), &SCRIPT));
    assert_has(&guilty.err, &["settling 1 known failure", "cause: code"]);
    assert_eq!(guilty.code, 1);
}

#[test]
fn a_forks_trials_travel_in_its_bundle() {
    let (world, dir) = (World::with_app(Database::Sqlite), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    run(&mut job(&world, dir.path(), "", &SCRIPT)).ok();
    let base = checkout.change("mul", "echo wrong");
    world.github.state().trunk = checkout.commits.clone();
    checkout.quiet(1);
    let flags = format!("--settle 5 --pr 7 --base {base} --bundle fork.zip");
    assert_has(&run(job(&world, dir.path(), &flags, &SCRIPT).env_remove("KERNELWATCH_TOKEN")).err, &["not uploaded"]);

    let finished = {
        let mut github = world.github.state();
        github.push(7, &checkout.tip(), &base, true);
        let run = &mut github.workflow(50, "pull_request", &checkout.tip(), &["success"]).run;
        (run["head_repository"], run["head_branch"]) =
            (json!({"id": 88, "full_name": "stranger/kernels"}), "main".into());
        github.add_artifact(
            50,
            "kernelwatch-501-1-abcdef",
            zip(&[("bundle.zip", &std::fs::read(dir.path().join("fork.zip")).unwrap())]),
        );
        github.finish(50)
    };
    world.webhook("workflow_run", finished);
    assert_eq!((world.posts("check")[0]["conclusion"].as_str(), title(&world)), (Some("success"), String::new()));
}

#[test]
fn the_command_and_the_policy_each_dispatch_one_job_that_searches() {
    for by_policy in [false, true] {
        let (world, dir) = (World::with_app(Database::Sqlite), tempdir().unwrap());
        let settings = format!(
            "control_workflow = 'control.yml'\nbisect = {by_policy}\ncontrol_inputs.toolkit = ['12.4', '13.0']"
        );
        let flags =
            format!("--settle 0 --env toolkit=13.0.88 --settings {}", world.file("settings.toml", settings).display());
        let mut checkout = Checkout::new(dir.path());
        run(&mut job(&world, dir.path(), &flags, &SCRIPT)).ok();
        checkout.quiet(2);
        let culprit = checkout.change("mul", "echo wrong");
        checkout.quiet(7);
        world.github.state().trunk = checkout.commits.clone();
        run(&mut job(&world, dir.path(), &flags, &SCRIPT));
        assert_eq!((is_unproved(&world), world.github.state().dispatches.len()), (true, by_policy.into()));
        world.say("maintainer", 100, "/bisect");
        world.settle();

        let dispatches = world.github.state().dispatches.clone();
        assert_eq!((dispatches.len(), text(&dispatches[0]["inputs"]["toolkit"])), (1, "13.0"));
        let commit = text(&dispatches[0]["inputs"]["commit"]);
        git(dir.path(), &format!("checkout -q {commit}"));
        let flags = format!("{flags} --control --branch main --request {}", text(&dispatches[0]["inputs"]["request"]));
        run(job(&world, dir.path(), &flags, &SCRIPT)
            .env("GITHUB_EVENT_NAME", "workflow_dispatch")
            .env("GITHUB_SHA", commit))
        .ok();
        assert_eq!(title(&world), format!("mul fails on pocl since {}", &culprit[..7]));
        let github = world.github.state();
        assert_eq!((github.issues.len(), github.dispatches.len()), (1, 1));
    }
}
