//! A gated job that gets no verdict: one with no server, or a fork's.

use crate::support::checkout::{BUILD, Checkout, git};
use crate::support::*;
use std::fs::{read_to_string, write};
use std::path::Path;
use std::process::Command;
use tempfile::tempdir;

/// A PR's job with default settings, and its summary.
fn pr_job(mut command: Command, dir: &Path, base: &str, build: &str) -> (Ran, String) {
    let summary = tempfile::NamedTempFile::new().unwrap();
    command.current_dir(dir).env("CI", "true").env("GITHUB_STEP_SUMMARY", summary.path());
    command.args(["--suite=kernels", "--device=pocl", "--gate", "--pr=7", "--base", base, "--build", build]);
    let ran = run(command.args(["--", "sh", "suite.sh"]));
    (ran, read_to_string(summary).unwrap())
}

fn with_no_server(dir: &Path, base: &str, build: &str) -> (Ran, String) {
    let mut command = kernelwatch(dir);
    command.arg("run");
    pr_job(command, dir, base, build)
}

fn trunk_job(world: &World, dir: &Path) {
    world.command("repo set acme/kernels --public on").ok();
    let mut job = world.runner("run");
    job.current_dir(dir).args(["--suite=kernels", "--device=pocl", "--build", BUILD, "--", "sh", "suite.sh"]);
    run(&mut job).ok();
}

fn gated(world: &World, is_fork: bool, dir: &Path, base: &str, build: &str) -> Ran {
    let mut command = world.runner("run");
    if is_fork {
        command.env_remove("KERNELWATCH_TOKEN");
    }
    pr_job(command, dir, base, build).0
}

#[test]
fn an_inherited_failure_passes_and_a_new_one_blocks_in_a_shallow_clone() {
    let dir = tempdir().unwrap();
    let [origin, clone] = ["origin", "clone"].map(|name| dir.path().join(name));
    let mut checkout = Checkout::new(&origin);
    checkout.change("mul", "echo wrong");
    checkout.quiet(3);
    let base = checkout.tip();
    checkout.quiet(1);
    git(dir.path(), &format!("clone -q --depth 1 file://{} clone", origin.display()));
    let (ran, summary) = with_no_server(&clone, &base, BUILD);
    assert_has(&ran.ok().err, &["seeking an older commit", "mul. The base fails alike."]);
    assert_has(&summary, &["✓ Nothing is newly broken", "The base fails alike."]);

    checkout.change("fft", "echo got nan");
    let (ran, summary) = with_no_server(&origin, &base, BUILD);
    assert_eq!(ran.code, 1, "although the suite itself exits with 0");
    assert_has(&summary, &["✗", "The base passes.", "The base fails alike."]);
}

#[test]
fn code_that_an_earlier_step_installed_blocks_until_it_is_expected() {
    let dir = tempdir().unwrap();
    let mut checkout = Checkout::new(dir.path());
    checkout.quiet(2);
    let base = checkout.tip();
    checkout.change("mul", "echo wrong shape");
    run(Command::new("sh").current_dir(dir.path()).args(["-c", BUILD])).ok();
    let (ran, summary) = with_no_server(dir.path(), &base, "true");
    assert_eq!(ran.code, 1);
    assert_has(&summary, &["✗", "checking out old commits changed nothing", "`--build`"]);

    let entry = summary.split("```").nth(1).unwrap().strip_prefix("toml").unwrap();
    std::fs::create_dir(dir.path().join(".github")).unwrap();
    write(dir.path().join(".github/kernelwatch.toml"), entry).unwrap();
    let (ran, summary) = with_no_server(dir.path(), &base, "true");
    assert_lacks(&ran.ok().err, &["trial"]);
    assert_has(&summary, &["✓", "The settings expect it."]);
}

#[test]
fn one_devices_old_failure_excuses_no_other_device() {
    let dir = tempdir().unwrap();
    let mut checkout = Checkout::new(dir.path());
    let suite = r#"for device in CUDA0 CUDA1; do
        echo "Backend 1/2: $device"
        [ -e built/$device ] && echo "  SQR(type=f32): [SQR] NMSE = 0.3 > 0.1 FAIL" || echo "  SQR(type=f32): OK"
        echo "  ABS(type=f32): OK"
        [ -e built/$device ] && printf "  1/2 tests passed\n  Backend $device: FAIL\n" || printf "  2/2 tests passed\n  Backend $device: OK\n"
    done; echo "0/2 backends passed"; echo FAIL"#;
    write(dir.path().join("suite.sh"), format!("echo 'Testing 2 devices'; {suite}")).unwrap();
    checkout.quiet(1);
    let base = checkout.change("CUDA0", "x");
    checkout.change("CUDA1", "x");
    let (ran, _) = with_no_server(dir.path(), &base, BUILD);
    assert_has(&ran.err, &["on CUDA0. The base fails alike.", "on CUDA1. The base passes."]);
    assert_eq!(ran.code, 1);
}

#[test]
fn a_fork_is_excused_by_trunk_in_its_own_environment_only_and_not_past_a_fix() {
    let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    let broken = checkout.change("mul", "echo wrong");
    world.command("repo set acme/kernels --public on").ok();
    let mut trunk = world.runner("run");
    trunk.current_dir(dir.path()).args(["--suite=kernels", "--device=pocl", "--env=driver=570", "--build", BUILD]);
    run(trunk.args(["--", "sh", "suite.sh"])).ok();
    let fork = |base: &str, flags: &str| {
        let mut command = world.runner("run");
        command.env_remove("KERNELWATCH_TOKEN").args(flags.split(' '));
        pr_job(command, dir.path(), base, BUILD).0.code
    };
    checkout.quiet(1);
    let untested = checkout.tip();
    checkout.quiet(1);
    assert_eq!(["570", "560"].map(|driver| fork(&broken, &format!("--settle=0 --env=driver={driver}"))), [0, 1]);
    assert_eq!(fork(&untested, "--env=driver=570"), 0);
    let revert = checkout.change("mul", "");
    checkout.change("mul", "echo wrong");
    assert_eq!(fork(&revert, "--env=driver=570"), 1);
}

#[test]
fn trials_leave_the_jobs_reports_and_outputs_and_none_of_their_own() {
    let dir = tempdir().unwrap();
    let own = dir.path().join("own");
    let mut checkout = Checkout::new(&own);
    let base = checkout.tip();
    checkout.change("mul", "echo wrong");
    let script = "sh suite.sh | tee same.xml >$$.xml; echo ran=yes >>$GITHUB_OUTPUT";
    let mut command = kernelwatch(&own);
    command.env("CI", "true").env("GITHUB_OUTPUT", dir.path().join("output"));
    command.args(["run", "--pr=7", "--base", &base, "--bundle=../b.zip", "--report=*.xml", "--build", BUILD]);
    assert_has(&run(command.args(["--", "sh", "-c", script])).err, &["trial 3"]);
    let reports = files_under(&own).into_iter().filter(|path| path.extension().is_some_and(|end| end == "xml"));
    assert_eq!(Vec::from_iter(reports.map(|path| read_to_string(path).unwrap().contains("add"))), [true, true]);
    assert_eq!(read_to_string(dir.path().join("output")).unwrap().matches("ran=yes").count(), 1);
}

#[test]
fn a_bug_that_lands_again_with_its_test_or_over_another_failure_blocks() {
    for (is_fork, revert) in [true, false].into_iter().flat_map(|is_fork| ["test", "bug"].map(|what| (is_fork, what))) {
        let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
        let mut checkout = Checkout::new(dir.path());
        checkout.change("mul", "echo wrong");
        trunk_job(&world, dir.path());
        let suite = read_to_string(dir.path().join("suite.sh")).unwrap();
        if revert == "test" {
            write(dir.path().join("suite.sh"), suite.replace("add mul fft", "add fft")).unwrap();
        }
        let base = checkout.change("mul", "echo got nan");
        git(dir.path(), "revert --no-edit HEAD");
        assert_eq!(gated(&world, is_fork, dir.path(), &base, BUILD).code, 1, "{is_fork} {revert}");
    }
}

#[test]
fn a_weaker_test_from_before_trunks_last_pass_is_no_control() {
    for is_fork in [true, false] {
        let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
        let mut checkout = Checkout::new(dir.path());
        checkout.quiet(1);
        checkout.change("assertion", "x");
        checkout.quiet(1);
        trunk_job(&world, dir.path());
        checkout.quiet(3);
        let base = checkout.tip();
        checkout.change("mul", "[ ! -e src/assertion ] || echo wrong");
        run(Command::new("sh").current_dir(dir.path()).args(["-c", BUILD])).ok();
        let ran = gated(&world, is_fork, dir.path(), &base, "true");
        assert_has(&ran.err, &["checking out old commits changed nothing"]);
        assert_eq!(ran.code, 1);
    }
}

#[test]
fn a_job_whose_own_code_does_not_build_again_fails() {
    let dir = tempdir().unwrap();
    let mut checkout = Checkout::new(dir.path());
    let base = checkout.change("mul", "echo wrong");
    checkout.change("head", "x");
    let build = format!("[ ! -e src/head ] || mkdir once; {BUILD}");
    let (ran, _) = with_no_server(dir.path(), &base, &build);
    assert_has(&ran.err, &["another commit's build"]);
    assert_eq!(ran.code, 2);
}

#[test]
fn a_sanitizer_that_speaks_only_on_the_console_blocks_and_is_in_the_bundle() {
    let dir = tempdir().unwrap();
    let script = "echo '<testsuite><testcase name=\"reverse\"/></testsuite>' >r.xml
                  echo '========= Error: Race reported between Write access at reverse()+0xb0'
                  yes $(seq 250) | head -n $1";
    // The second has more output than a bundle keeps.
    for lines in ["1", "22000"] {
        let mut command = kernelwatch(dir.path());
        command.args(["run", "--suite=kernels", "--device=pocl", "--gate", "--report=r.xml", "--bundle=run.zip"]);
        assert_eq!(run(command.args(["--", "sh", "-c", script, "sh", lines])).code, 1);
        let read = run(kernelwatch(dir.path()).args(["read", "run.zip"])).ok();
        assert_has(&read.out, &["(harness)", "1 pass, 1 fail"]);
    }
}
