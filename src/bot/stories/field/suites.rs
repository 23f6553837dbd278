//! Suites whose tests move, vary or shrink.

use super::*;

fn measuring(error: f64, limit: f64) -> String {
    let failure = if error > limit { format!(r#"<failure message="max error {error} ulp"/>"#) } else { String::new() };
    let properties = format!(r#"<property name="ulp" value="{error}"/><property name="ulp.limit" value="{limit}"/>"#);
    let gemm = format!(r#"<testcase name="gemm"><properties>{properties}</properties>{failure}</testcase>"#);
    format!(r#"<testsuite name="s">{gemm}<testcase name="add"/></testsuite>"#)
}

#[test]
fn a_failing_test_that_moves_keeps_its_failure_and_its_issue() {
    let (mut team, moved) = (Team::new(), format!("gemm gone; ops.{GEMM_FAILS}"));
    team.trunk("a", "");
    team.trunk("b", GEMM_FAILS);
    let run = team.pr(1, "b", &moved);
    assert_eq!(team.told(run), "success: renamed ops.gemm");
    team.trunk("c", &moved);
    assert_has(&team.titles().concat(), &["open: ops.gemm fails"]);
    team.trunks("d e f", "", "gemm gone; ops.gemm");
    assert_eq!(team.states(), ["closed"]);
}

#[test]
fn a_person_can_say_that_two_names_are_one_test() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("b", GEMM_FAILS);
    let run = team.pr(1, "b", &format!("gemm gone; matmul fail {ULP}"));
    assert_eq!(team.end(run), "failure");
    team.administer(async |bot, repo| bot.upkeep().rename_test(repo, ["gemm", "matmul"], true).await).unwrap();
    assert_eq!([team.told(run), team.gate(1)], ["success: renamed matmul", "success"]);
}

#[test]
fn a_pr_that_deletes_or_skips_its_failing_test_says_so() {
    let mut team = Team::new();
    team.trunk("a", "");
    for (number, how) in [(1, "gemm gone"), (2, "gemm skip")] {
        team.pr(number, "a", GEMM_FAILS);
        team.pr(number, &format!("second{number}^a"), how);
        assert_has(&team.comment(number), &["loses 1 test", "gemm"]);
    }
}

#[test]
fn a_pr_that_loosens_a_tolerance_says_so() {
    let mut team = Team::new();
    team.trunk("a", &measuring(2.0, 3.0));
    team.pr(1, "a", &measuring(90.0, 100.0));
    assert_has(&team.comment(1), &["loosens", "gemm"]);
}

#[test]
fn a_failure_that_is_far_worse_is_new() {
    let mut team = Team::new();
    team.trunk("a", &measuring(2.0, 3.0));
    team.trunk("b", &measuring(3.2, 3.0));
    let runs = [team.pr(1, "b", &measuring(8e6, 3.0)), team.pr(2, "b", &measuring(40.0, 3.0))];
    assert_eq!(runs.map(|run| team.end(run)), ["failure", "success"]);
}

#[test]
fn a_binary_under_ctest_that_fails_more_of_its_cases_is_new() {
    let report = |failing: std::ops::Range<usize>| {
        let case = |n: usize| match failing.contains(&n) {
            true => format!("gemm.cc:{n}: Failure\nValue of: AllClose(got, want)\n[  FAILED  ] Gemm.Case{n} (3 ms)\n"),
            false => format!("[       OK ] Gemm.Case{n} (3 ms)\n"),
        };
        let output: String = (0..40).map(|n| format!("[ RUN      ] Gemm.Case{n}\n{}", case(n))).collect();
        let gemm = format!(r#"<testcase name="gemm"><failure message="Failed">{output}</failure></testcase>"#);
        format!(r#"<testsuite name="s">{gemm}<testcase name="fft"/></testsuite>"#)
    };
    let mut team = Team::new();
    team.trunk("a", &report(30..32));
    let runs =
        [(1, 0..40), (2, 30..32), (3, 31..32), (4, 4..5)].map(|(pr, failing)| team.pr(pr, "a", &report(failing)));
    assert_eq!(runs.map(|run| team.end(run)), ["failure", "success", "success", "failure"]);
}

#[test]
fn a_failure_with_a_tracker_opens_no_issue() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.settings("[[expect]]\ntests = \"fft\"\nwhen = \"driver >= 570\"\nissue = \"#7\"");
    team.trunk("b", "");
    team.trunk("c driver=570", FFT_FAILS);
    let run = team.pr(1, "c driver=570", FFT_FAILS);
    assert_eq!((team.end(run), team.states()), ("success".into(), Vec::new()));
}

#[test]
fn a_pr_can_change_the_number_of_shards() {
    let mut team = Team::new();
    let part = |index: usize, total: usize| only(|at| at % total == index) + GEMM_FAILS;
    (0..2).for_each(|index| _ = team.trunk(&format!("a --shard={}/2", index + 1), &part(index, 2)));
    (0..3).for_each(|index| _ = team.pr(1, &format!("a --shard={}/3", index + 1), &part(index, 3)));
    assert_eq!(team.gate(1), "success");
}

#[test]
fn an_old_failure_in_todays_sample_is_not_the_prs() {
    let mut team = Team::new();
    let sample = |n: usize| only(|at| at % 3 == n % 3) + GEMM_FAILS;
    team.trunk("c0 --filtered", "");
    for n in 1..=10 {
        team.trunk(&format!("c{n} --filtered"), &sample(n));
        team.settle();
    }
    let run = team.pr(1, "c10 --filtered", &sample(2));
    assert_eq!((team.end(run), team.states()), ("success".into(), vec!["open".into()]));
}

#[test]
fn a_known_failure_that_the_base_skipped_is_unknown() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunks("b c", "", GEMM_FAILS);
    team.trunk("d", "gemm skip");
    let run = team.pr(1, "d", GEMM_FAILS);
    assert_eq!(team.of(run, "gemm"), "new-fail unknown");
}
