//! Benchmarks in real checkouts: a job's trials with a server and without, and `bisect`.

use super::bisect::{bisect, culprits};
use crate::support::checkout::{BUILD, Checkout, git};
use crate::support::*;
use serde_json::json;
use std::fs::{read_to_string, write};
use std::path::Path;
use std::process::Command;
use tempfile::tempdir;

/// Google Benchmark's JSON. A kernel takes 1,000 µs or what `built/KERNEL` says, and up to 6 more by turns. The script
/// keeps to `BENCHMARK_FILTER`, and notes what it ran in `$LOG`.
const SUITE: &str = r#"
noise=$(($(cat "$LOG" | wc -l) * 5 % 7))
ran= comma=
printf '{"context": {"num_cpus": 1, "mhz_per_cpu": 1}, "benchmarks": ['
for kernel in add mul fft; do
  echo $kernel | grep -Eq "${BENCHMARK_FILTER:-.}" || continue
  time=$(($(cat built/$kernel 2>/dev/null || echo 1000) + noise + ${TOOLKIT:-0} / 13 * 90))
  printf '%s{"name": "%s", "iterations": 9, "real_time": %s, "cpu_time": 1, "time_unit": "us"}' "$comma" $kernel $time
  ran="$ran $kernel" comma=,
done
echo ']}'
echo $ran >>"$LOG"
"#;

fn with_benchmarks(dir: &Path) -> Checkout<'_> {
    let mut checkout = Checkout::new(dir);
    write(dir.join("suite.sh"), SUITE).unwrap();
    write(dir.join(".git/log"), "").unwrap();
    checkout.commit("Benchmarks");
    checkout
}

fn logged(command: &mut Command, dir: &Path) -> Ran {
    run(command.current_dir(dir).env("LOG", dir.join(".git/log")))
}

fn job(mut command: Command, dir: &Path, flags: &str) -> Ran {
    command.env("CI", "true").args(["--suite=speed", "--device=pocl", "--gate"]).args(flags.split_whitespace());
    logged(command.args(["--build", BUILD, "--", "sh", "suite.sh"]), dir)
}

/// With eight quiet runs of trunk. From the sixth, those before it are the screen.
fn trunk<'a>(world: &World, dir: &'a Path) -> Checkout<'a> {
    let mut checkout = with_benchmarks(dir);
    for nth in 0..8 {
        checkout.quiet(1);
        assert_eq!(job(world.runner("run"), dir, "").ok().err.contains("settling 3 benchmarks"), (1..5).contains(&nth));
    }
    checkout
}

#[test]
fn a_job_runs_only_its_suspect_by_turns_and_blocks_a_slower_pr() {
    let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    let (mut checkout, dir) = (trunk(&world, dir.path()), dir.path());
    let on_base = format!("--pr 7 --base {}", checkout.tip());
    checkout.quiet(1);
    assert_lacks(&job(world.runner("run"), dir, &on_base).ok().err, &["trial"]);

    checkout.change("mul", "1080");
    let (before, ran) = (checkout.state(), job(world.runner("run"), dir, &on_base));
    assert_eq!((ran.code, checkout.state()), (1, before));
    assert_has(&ran.err, &["settling 1 benchmark", "trial 24, 6 builds", "slower mul, cause: code. Its time is +8.0%"]);
    assert_eq!(read_to_string(dir.join(".git/log")).unwrap().lines().filter(|ran| *ran == "mul").count(), 24);
    assert_has(text(&world.posts("comment")[0]["body"]), &["| `mul` | **✗ slower** | +8.0% ("]);
}

#[test]
fn a_nightly_job_names_the_commit_that_slowed_a_benchmark() {
    let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    let mut checkout = trunk(&world, dir.path());
    checkout.quiet(4);
    let culprit = checkout.change("fft", "1100");
    checkout.quiet(7);
    assert_has(&job(world.runner("run"), dir.path(), "").err, &[&format!("culprit: {}", &culprit[..7])]);
    assert_eq!(world.posts("issue")[0]["title"], format!("fft is 10% slower on pocl since {}", &culprit[..7]));
}

#[test]
fn with_no_server_the_base_is_the_screen_and_only_a_new_entry_accepts_a_slowdown() {
    let (dir, files) = (tempdir().unwrap(), tempdir().unwrap());
    let (mut checkout, dir, summary) = (with_benchmarks(dir.path()), dir.path(), files.path().join("summary"));
    let on = |base: &str| {
        let mut command = kernelwatch(dir);
        command.arg("run").env("GITHUB_STEP_SUMMARY", &summary);
        job(command, dir, &format!("--pr 7 --base {base}"))
    };
    let base = checkout.tip();
    checkout.quiet(1);
    assert_lacks(&on(&base).ok().err, &["trial 1", "slower"]);

    checkout.change("mul", "1080");
    assert_eq!(on(&base).code, 1);
    assert_has(&read_to_string(&summary).unwrap(), &["✗ This change slows 1 benchmark", "| `mul` | **✗ slower** |"]);

    std::fs::create_dir(dir.join(".github")).unwrap();
    write(dir.join(".github/kernelwatch.toml"), "[[expect]]\ntests = 'mul'\nslower = true").unwrap();
    let merged = checkout.commit("Accept");
    assert_has(&on(&base).ok().err, &["That is accepted."]);
    checkout.change("mul", "1200");
    assert_eq!(on(&merged).code, 1);
    write(dir.join(".github/kernelwatch.toml"), "[[expect]]\ntests = 'mul'\nslower = true\n".repeat(2)).unwrap();
    checkout.commit("Again");
    on(&merged).ok();
    assert_eq!(git(dir, "status --porcelain"), "");
}

#[test]
fn bisect_finds_the_commit_or_the_version_that_slowed_a_benchmark_and_the_fix() {
    let dir = tempdir().unwrap();
    let (mut checkout, dir) = (with_benchmarks(dir.path()), dir.path());
    let good = checkout.tip();
    checkout.quiet(3);
    assert_eq!(logged(&mut bisect(dir, &good, ""), dir).code, 1, "the ends do not differ");
    let slow = checkout.change("mul", "1070");
    checkout.quiet(5);
    assert_eq!(culprits(logged(&mut bisect(dir, &good, "--json"), dir)), [json!([["mul"], [slow], []])]);

    let fix = checkout.change("mul", "");
    checkout.quiet(2);
    let fixed = logged(&mut bisect(dir, &slow, "--fixed"), dir).ok();
    assert_has(&fixed.out, &["mul: the fix is the commit", &fix[..7], "Its time is −6.7%"]);

    let mut over = kernelwatch(dir);
    over.args(["bisect", "--over", "TOOLKIT=11,12,13,14", "--test", "add", "--json", "--", "sh", "suite.sh"]);
    assert_eq!(culprits(logged(&mut over, dir)), [json!([["add"], [], ["13"]])]);
}

#[test]
fn bisect_repeats_a_flaky_test_beside_benchmarks() {
    let dir = tempdir().unwrap();
    let (mut checkout, dir) = (Checkout::new(dir.path()), dir.path());
    let suite = r#"
echo run >>"$LOG"
[ -e built/racy ] && [ $(($(wc -l <"$LOG") % 3)) = 0 ] && failure='<failure message="race"/>'
echo "<testsuite><testcase name='racy'>$failure</testcase></testsuite>" >r.xml
echo '{"context": {"num_cpus": 1, "mhz_per_cpu": 1}, "benchmarks": [
  {"name": "add", "iterations": 9, "real_time": 5, "cpu_time": 1, "time_unit": "us"}]}' >b.json
"#;
    write(dir.join("suite.sh"), suite).unwrap();
    let good = checkout.commit("Both");
    checkout.quiet(1);
    let culprit = checkout.change("racy", "yes");
    let found = logged(&mut bisect(dir, &good, "--json --report r.xml --report b.json"), dir);
    assert_eq!(culprits(found), [json!([["racy"], [culprit], []])]);
}
