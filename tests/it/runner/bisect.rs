//! `kernelwatch bisect`, on real git repositories.

use crate::support::checkout::{BUILD, Checkout};
use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;
use std::process::{Command, Stdio};
use tempfile::tempdir;

pub fn bisect(dir: &Path, good: &str, flags: &str) -> Command {
    let mut command = kernelwatch(dir);
    command.args(["bisect", "--good", good, "--bad", "main", "--build", BUILD]).args(flags.split_whitespace());
    command.args(["--", "sh", "suite.sh"]);
    command
}

/// Each culprit's tests, commits and values.
pub fn culprits(ran: Ran) -> Vec<Value> {
    let found = ran.ok().json();
    items(&found["culprits"]).iter().map(|one| json!([one["tests"], one["commits"], one["values"]])).collect()
}

#[test]
fn it_finds_two_culprits_past_a_broken_build_and_another_failure() {
    let (dir, notes) = (tempdir().unwrap(), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    checkout.change("mul", "echo wrong shape");
    checkout.change("mul", "");
    checkout.quiet(3);
    let mul = checkout.change("mul", "echo max error 9 ulp");
    checkout.change("broken", "x");
    checkout.change("broken", "");
    checkout.quiet(2);
    let fft = checkout.change("fft", "echo got nan");
    checkout.quiet(3);
    std::fs::write(dir.path().join("src/notes"), "work in progress").unwrap();
    let (before, log) = (checkout.state(), notes.path().join("log"));

    let found = culprits(run(bisect(dir.path(), &checkout.commits[0], "--json").env("LOG", &log)));
    assert_eq!(found, [json!([["mul"], [mul], []]), json!([["fft"], [fft], []])]);
    assert_eq!(checkout.state(), before);
    assert_eq!(std::fs::read_to_string(log).unwrap().matches("add").count(), 2, "only the ends run every test");

    let ran = run(&mut bisect(dir.path(), &checkout.commits[0], "--test mu*")).ok();
    assert_has(&ran.out, &["mul: it is the commit", &mul[..7], "Change-mul (test)", "max error 9 ulp"]);
    assert_has(&ran.err, &["suspects left", "% confidence", "builds"]);
    assert_lacks(&ran.out, &["fft"]);
}

#[test]
fn a_command_with_absolute_paths_tests_each_commit_and_not_the_checkout() {
    let dir = tempdir().unwrap();
    let mut checkout = Checkout::new(dir.path());
    checkout.quiet(2);
    let culprit = checkout.change("mul", "echo wrong");
    checkout.quiet(2);
    let [build, suite] = [BUILD, "sh suite.sh"].map(|script| format!("cd {} && {script}", dir.path().display()));
    let mut command = kernelwatch(dir.path());
    command.args([
        "bisect",
        "--good",
        &checkout.commits[0],
        "--bad=main",
        "--json",
        "--build",
        &build,
        "--",
        "sh",
        "-c",
        &suite,
    ]);
    assert_eq!(culprits(run(&mut command)), [json!([["mul"], [culprit], []])]);
    assert!(dir.path().join("built/mul").exists(), "the checkout's own build is back");
}

#[test]
fn a_second_regression_behind_a_poisoned_context_or_a_crash_is_found() {
    let poison =
        "[ $test = add ] || [ -e poisoned ] || exit 0; touch poisoned; echo an illegal memory access was encountered";
    for is_crash in [false, true] {
        let dir = tempdir().unwrap();
        let mut checkout = Checkout::new(dir.path());
        let suite = std::fs::read_to_string(dir.path().join("suite.sh")).unwrap();
        let fault = if is_crash { "[ $test != add ] || [ ! -e built/fault ] || kill -SEGV $$" } else { ":" };
        let behind = "said=$([ ! -e built/fault ] || . built/fault); [ -n \"$said\" ] || said=$(";
        let suite = suite.replace("said=$(", &format!("{fault}; {behind}"));
        std::fs::write(dir.path().join("suite.sh"), format!("rm -f poisoned; {suite}")).unwrap();
        std::fs::write(dir.path().join(".git/info/exclude"), "poisoned").unwrap();
        let good = checkout.commit("Run-in-one-context");
        checkout.quiet(2);
        let fft = checkout.change("fft", "echo got nan");
        checkout.quiet(2);
        let first = checkout.change("fault", poison);
        checkout.quiet(2);
        let mut command = bisect(dir.path(), &good, "--json");
        let victim = if is_crash { "(harness)" } else { "add" };
        assert_eq!(culprits(run(&mut command)), [json!([[victim], [first], []]), json!([["fft"], [fft], []])]);
    }
}

#[test]
fn fixed_finds_the_commit_or_the_version_that_mended_a_test() {
    let dir = tempdir().unwrap();
    let mut checkout = Checkout::new(dir.path());
    checkout.change("fft", "[ ${TOOLKIT:-13} -ge 13 ] || echo got nan");
    let red = checkout.change("mul", "echo wrong");
    checkout.quiet(4);
    let fix = checkout.change("mul", "");
    checkout.quiet(3);
    assert_eq!(culprits(run(&mut bisect(dir.path(), &red, "--fixed --json"))), [json!([["mul"], [fix], []])]);
    let with = |flags: &[&str]| {
        run(kernelwatch(dir.path())
            .args(["bisect", "--fixed", "--build", BUILD])
            .args(flags)
            .args(["--", "sh", "suite.sh"]))
        .ok()
        .out
    };
    assert_has(&with(&["--bad", &red, "--good", "main"]), &["mul: the fix is the commit", &fix[..7]]);
    checkout.change("mul", "echo another failure");
    let unfixed = run(&mut bisect(dir.path(), &red, "--fixed"));
    assert_eq!((unfixed.code, unfixed.out.lines().next()), (1, Some("Not passing at the newer end either: mul")));
    assert_has(&with(&["--over", "TOOLKIT=11,12,13,14,15"]), &["fft: the fix is the version", "TOOLKIT=13"]);
}

#[test]
fn deterministic_halves_and_verbose_shows_all_output() {
    let dir = tempdir().unwrap();
    let mut checkout = Checkout::new(dir.path());
    checkout.quiet(5);
    checkout.change("mul", "echo wrong");
    checkout.quiet(10);
    let [quiet, verbose] = ["", "--verbose"]
        .map(|flag| run(&mut bisect(dir.path(), &checkout.commits[0], &format!("--json --deterministic {flag}"))).ok());
    assert_eq!([&quiet, &verbose].map(|ran| ran.json()["trials"].clone()), [6, 6]);
    assert_eq!([&quiet, &verbose].map(|ran| ran.err.matches("<testsuite").count()), [0, 6]);
}

#[test]
fn a_culprit_among_commits_that_do_not_build_gives_their_range() {
    let dir = tempdir().unwrap();
    let mut checkout = Checkout::new(dir.path());
    checkout.quiet(2);
    let range = [checkout.change("broken", "x"), checkout.change("mul", "echo wrong"), checkout.change("broken", "")];
    checkout.quiet(2);
    let ran = run(&mut bisect(dir.path(), &checkout.commits[0], "--json"));
    assert_has(&ran.err, &[&format!("the build of {} failed", &range[0][..7]), "error: it is broken"]);
    assert_eq!(culprits(ran), [json!([["mul"], range, []])]);
}

#[test]
fn a_failure_that_shows_every_third_time_is_found() {
    let (dir, notes) = (tempdir().unwrap(), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    checkout.quiet(3);
    let race = checkout.change("mul", "[ $(($(grep -c mul $LOG) % 3)) != 0 ] || echo race");
    checkout.quiet(3);
    let ran = run(bisect(dir.path(), &checkout.commits[0], "--json").env("LOG", notes.path().join("log")));
    assert_eq!(culprits(ran), [json!([["mul"], [race], []])]);
}

#[test]
fn it_says_whether_it_was_the_commit_or_the_version() {
    let dir = tempdir().unwrap();
    let mut checkout = Checkout::new(dir.path());
    let good = checkout.change("fft", "[ $TOOLKIT = 12.4 ] || echo got nan");
    checkout.quiet(2);
    let mul = checkout.change("mul", "echo wrong");
    checkout.quiet(2);
    let found = culprits(run(&mut bisect(dir.path(), &good, "--json --over TOOLKIT=12.4,12.6,13.0")));
    assert_eq!(found, [json!([["mul"], [mul], []]), json!([["fft"], [], ["12.6"]])]);
}

#[test]
fn with_no_answer_it_exits_with_1_and_bad_input_is_refused() {
    let dir = tempdir().unwrap();
    let mut checkout = Checkout::new(dir.path());
    let bad = checkout.change("mul", "echo wrong");
    checkout.quiet(8);
    let same = run(&mut bisect(dir.path(), &bad, "--test mul"));
    assert_eq!(same.code, 1);
    assert_has(&same.out, &["Red at the good end too: mul", "The ends do not differ"]);
    let short = run(&mut bisect(dir.path(), &checkout.commits[0], "--max-trials 3"));
    assert_eq!(short.code, 1);
    assert_has(&short.out, &["one of 9 commits", "The trials ran out"]);
    run(&mut bisect(dir.path(), "v9", "")).refused(&["git knows no commit v9"]);
    run(&mut bisect(dir.path(), &bad, "--test gemm")).refused(&["no test matches --test gemm"]);
    run(&mut bisect(dir.path(), &bad, "--over 12.4,13.0")).refused(&["TOOLKIT=12.4,13.0"]);
}

#[test]
fn ctrl_c_puts_the_checkout_back_and_the_same_command_resumes() {
    let (dir, notes) = (tempdir().unwrap(), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    let hang_once = "[ $(grep -c mul $LOG) != 6 ] || { touch $LOG.stuck; sleep 60; }";
    let good = checkout.change("mul", hang_once);
    checkout.quiet(6);
    let culprit = checkout.change("mul", &format!("{hang_once}; echo wrong"));
    checkout.quiet(24);
    let (before, log) = (checkout.state(), notes.path().join("log"));
    let mut command = bisect(dir.path(), &good, "");
    command.env("LOG", &log);
    std::fs::write(&log, "").unwrap();
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("a trial hangs", || log.with_extension("stuck").exists());
    run(Command::new("kill").args(["-INT", &child.id().to_string()])).ok();
    let stopped = child.wait_with_output().unwrap();
    assert_eq!((stopped.status.code(), checkout.state()), (Some(130), before.clone()));
    assert_has(&String::from_utf8_lossy(&stopped.stdout), &["it is one of", "the same command resumes"]);

    let resumed = run(&mut command).ok();
    assert_has(&resumed.err, &["resuming after 5 trials"]);
    assert_has(&resumed.out, &["it is the commit", &culprit[..7]]);
    assert_eq!(checkout.state(), before);
}

#[test]
fn it_follows_first_parents_through_a_shallow_clone_with_a_submodule() {
    let dir = tempdir().unwrap();
    let [library_dir, origin, clone] = ["library", "origin", "clone"].map(|name| dir.path().join(name));
    let (mut library, mut checkout) = (Checkout::new(&library_dir), Checkout::new(&origin));
    git(&origin, "submodule -q add ../library library");
    let good = checkout.change("mul", "[ ! -e library/src/mul ] || echo wrong");
    checkout.quiet(2);
    library.change("mul", "x");
    git(&origin, "checkout -q -b topic");
    git(&origin.join("library"), "pull -q origin main");
    checkout.commit("Move-the-library");
    checkout.quiet(1);
    git(&origin, "checkout -q main");
    git(&origin, "merge -q --no-ff -m Merge topic");
    let merge = git(&origin, "rev-parse HEAD");
    checkout.quiet(2);
    git(dir.path(), &format!("clone -q --depth 1 --recurse-submodules file://{} clone", origin.display()));

    assert_eq!(culprits(run(&mut bisect(&clone, &good, "--json"))), [json!([["mul"], [merge], []])]);
    assert_eq!(git(&clone, "status --porcelain"), "");
}

#[test]
fn a_binary_under_ctest_is_sought_by_its_failing_case_and_by_its_crash() {
    let ctest = r#"echo 'Test project /b'; echo '1/2 Test #1: ok ....   Passed  0.1 sec'
if [ -s src/crash ]; then echo '2/2 Test #2: blas ....***Exception: SegFault  0.1 sec'; echo '[ RUN      ] Gemm.Tile'
elif [ -s src/tile ]; then echo '2/2 Test #2: blas ....***Failed  0.1 sec'
  printf '[ RUN      ] Gemm.Tile\noff\n[  FAILED  ] Gemm.Tile\n[==========] 1 test from 1 test suite ran.\n[  PASSED  ] 0 tests.\n'
else echo '2/2 Test #2: blas ....   Passed  0.1 sec'; fi; echo '50% tests passed out of 2'"#;
    for (file, asked, named) in [("tile", "blas", "blas: Gemm.Tile"), ("crash", "*Gemm.Tile", "blas")] {
        let dir = tempdir().unwrap();
        let mut checkout = Checkout::new(dir.path());
        checkout.quiet(2);
        let culprit = checkout.change(file, "x");
        checkout.quiet(2);
        let mut command = kernelwatch(dir.path());
        command.args(["bisect", "--good", &checkout.commits[0], "--bad", "main", "--build", "true", "--json"]);
        command.args(["--deterministic", "--test", asked, "--", "sh", "-c", ctest]);
        assert_eq!(culprits(run(&mut command)), [json!([[named], [culprit], []])]);
    }
}
