//! Days on which thousands of tests turn red, and the short cuts that make them cheap. None may change an outcome.

use super::reading::*;
use super::*;
use crate::bot::jobs::task::Task;
use crate::model::Card;

const MESSAGES: [&str; 8] = [
    "mismatch at index 7",
    "mismatch at index 4096",
    "got nan",
    "VK_ERROR_DEVICE_LOST",
    "Absolute difference: 0.002 (up to 0.001 allowed)",
    "Absolute difference: 0.15 (up to 0.001 allowed)",
    "Absolute difference: 0.25 (up to 0.01 allowed)",
    "[  FAILED  ] Gemm.F16",
];

/// Eight kinds of test, three of each, which mostly go on as they were. Now and then one differs from its kind.
fn next_cases(random: &mut fastrand::Rng, kinds: &mut [String; 8]) -> String {
    let result = |random: &mut fastrand::Rng| match random.u8(..10) {
        0..4 => "pass".to_owned(),
        4 => ["skip", "xpass", "flaky", "xfail"][random.usize(..4)].to_owned(),
        _ => format!("fail {}", MESSAGES[random.usize(..MESSAGES.len())]),
    };
    for kind in kinds.iter_mut() {
        if kind.is_empty() || random.u8(..4) == 0 {
            *kind = result(random);
        }
    }
    let case = |test: usize| {
        format!("t{test} {};", if random.u8(..12) == 0 { result(random) } else { kinds[test % 8].clone() })
    };
    (0..24).map(case).collect()
}

/// Trunk on two runners and two toolkits, with PRs in between. Returns the runs.
fn rough_history(project: &Project, seed: u64, mut after_trunk: impl FnMut()) -> Vec<i64> {
    let (random, mut kinds, mut runs) = (&mut fastrand::Rng::with_seed(seed), Default::default(), Vec::new());
    for commit in 1..=9 {
        let flags = |random: &mut fastrand::Rng| {
            format!("toolkit={} --runner=r{}", u8::from(random.u8(..4) == 0), random.u8(..2))
        };
        if random.u8(..5) > 0 {
            runs.push(project.ran(
                &format!("h100 main@{commit}f^{}f {}", commit - 1, flags(random)),
                &next_cases(random, &mut kinds),
            ));
            after_trunk();
        }
        for attempt in 1..=random.u8(..3) {
            let line = format!("h100 pr{commit}@{commit}e^{commit}f --attempt={attempt} {}", flags(random));
            runs.push(project.ran(&line, &next_cases(random, &mut kinds.clone())));
            project.settle();
        }
    }
    runs
}

#[test]
fn tests_that_are_judged_in_cohorts_get_the_verdicts_that_each_would_alone() {
    for seed in 0..8 {
        let project = Project::new();
        let runs = rough_history(&project, seed, || {});
        let verdicts = || Vec::from_iter(runs.iter().map(|run| project.verdict(*run)));
        let in_cohorts = verdicts();
        assert!(project.sql("DELETE FROM results WHERE kind = 4") > 0 && project.sql("DELETE FROM verdicts") > 0);
        assert_eq!(verdicts(), in_cohorts, "seed {seed}");
    }
}

#[test]
fn a_pr_that_a_trunk_run_does_not_bear_on_has_the_check_that_a_review_would_give() {
    for seed in 8..16 {
        let project = Project::new();
        let checks = || {
            Vec::from_iter(
                project.posts("check").iter().map(|check| [&check["conclusion"], &check["title"]].map(Clone::clone)),
            )
        };
        rough_history(&project, seed, || {
            let left_alone = checks();
            project
                .administer(async |bot, repo| {
                    bot.outbox().enqueue(repo.id, vec![Task::Lane(crate::model::LaneId(1))]).await
                })
                .unwrap();
            assert_eq!(checks(), left_alone, "seed {seed}");
        });
    }
}

#[test]
fn a_trunk_run_with_no_news_reviews_no_pr() {
    let project = Project::new();
    project.trunk("h100", 1, &["add; mul fail; exp"]);
    project.ran("h100 pr7@b^1f", "add fail; mul fail; exp");
    project.settle();
    let reviewed_after = |commit, cases| {
        project.sql("UPDATE verdicts SET fingerprint = 'untouched' WHERE run = 2");
        project.trunk("h100", commit, &[cases]);
        project.settle();
        project.sql("UPDATE verdicts SET run = run WHERE run = 2 AND fingerprint <> 'untouched'") == 1
    };
    assert!(!reviewed_after(2, "add; mul fail; exp") && !reviewed_after(3, "add; mul fail; exp fail"));
    assert!(reviewed_after(4, "add fail; mul fail; exp fail"));
}

#[test]
fn a_flake_keeps_its_issue_across_an_upgrade_without_the_old_toolkits_early_runs() {
    let project = Project::new();
    project.settings("baseline_window = 4\nflake_window = 12");
    let run = |commit: usize| {
        let cases = if commit.is_multiple_of(3) { "add fail; mul" } else { "add; mul" };
        project.trunk(&format!("h100 toolkit={}", usize::from(commit > 10)), commit, &[cases]);
        project.settle();
    };
    (1..=23).for_each(run);
    assert_eq!(project.sql("UPDATE verdicts SET fingerprint = 'untouched' WHERE run = 3"), 1);
    run(24);
    assert_eq!(project.sql("UPDATE verdicts SET run = run WHERE fingerprint = 'untouched'"), 1);
    let issues = project.issues();
    assert!(issues.len() == 1 && issues[0].starts_with("open") && issues[0].contains("add is flaky"), "{issues:?}");
}

fn suite(fails: impl Fn(usize) -> bool) -> String {
    let case =
        |test: usize| if fails(test) { format!("t{test} fail kernel_{test}: wrong;") } else { format!("t{test};") };
    (0..2500).map(case).collect::<String>() + "steady"
}

#[test]
fn thousands_of_failures_are_one_issue_that_closes_only_when_the_last_unnamed_test_is_fixed() {
    let project = Project::new();
    let night = |commit: usize, fails: fn(usize) -> bool| {
        project.trunk("h100", commit, &[&suite(fails)]);
        project.issues().iter().map(|issue| Vec::from_iter(issue.lines().take(2)).join(": ")).collect::<String>()
    };
    night(1, |_| false);
    assert_eq!(night(2, |_| true), "open: 2500 tests fail on h100 since 1 January");
    assert_has(&project.issues()[0], &["**2500 new FAIL on", "| 2500 |", "1500 FAIL", "and 981 more tests"]);
    let findings = project.stored_issues().remove(0).findings;
    assert!(findings.len() < 1100 && findings.iter().all(|finding| finding.name != "t2400"), "{}", findings.len());
    assert_eq!(night(3, |test| test >= 2000), "open: 500 tests fail on h100 since 1 January");
    for commit in 4..=7 {
        assert_eq!(night(commit, |test| test == 2400), "open: t2400 fails on h100 since 1 January");
    }
    project.trunk("h100", 8, &[&suite(|_| false)]);
    project.ran("h100 main@9f^8f", &suite(|_| false));
    assert_eq!(night(10, |_| false), "closed: 2500 tests fail on h100 since 1 January");
}

#[test]
fn every_count_in_an_issue_of_thousands_is_of_tests_while_they_are_fixed_and_skipped_on_two_lanes() {
    let project = Project::new();
    let night = |commit: usize, result: fn(usize) -> &'static str| {
        let cases: String =
            (0..10_500).map(|test| format!("t{test} {};", if test < 5000 { result(test) } else { "pass" })).collect();
        ["arc", "h100"].iter().for_each(|lane| _ = project.trunk(lane, commit, &[&cases]));
        project.issues().concat()
    };
    let card = || {
        let card = Card::of(&project.stored_issues()[0]);
        (card.tests, card.disabled)
    };
    night(1, |_| "pass");
    assert_has(&night(2, |_| "fail nan"), &["5000 tests fail", "**5000 new FAIL", "- 5000 FAIL", "and 4980 more"]);
    let mending = |test| match test {
        ..1000 => "pass",
        4700.. => "skip",
        _ => "fail nan",
    };
    for commit in 3..=6 {
        assert_has(&night(commit, mending), &["4000 tests fail", "Clean again: 1000 other", "and 980 more"]);
        assert_eq!(card(), (4000, 300));
    }
    assert_eq!(project.issues()[0].matches("| 4000 of 5000 |").count(), 2);
    (7..=9).for_each(|commit| _ = night(commit, |_| "pass"));
    assert_has(&project.issues()[0], &["closed\n5000 tests fail", "**5000 new FAIL", "| 0 of 5000 |"]);
}

#[test]
fn a_suite_with_a_seed_in_its_names_is_warned_and_then_bounded_and_takes_names_that_stay() {
    let project = Project::new();
    let run = |commit: usize, seed: usize| {
        let cases: String = (0..10_000).map(|test| format!("t{test}[{seed}];")).collect();
        let run = project.trunk("h100", commit, &[&(cases + "steady")]);
        let run = project.run(run).run;
        (
            run.counts.executed(),
            format!("{:?}", run.problems()),
            Vec::from_iter(run.warnings.iter().map(ToString::to_string)).concat(),
        )
    };
    let warnings = Vec::from_iter((1..=9).map(|commit| run(commit, commit).2));
    assert!(warnings[3].is_empty());
    assert_has(&warnings[4], &["10000 test names not seen before", "[[read.rename]]"]);
    let (tests, problems, _) = run(10, 10);
    assert_eq!(tests, 1);
    assert_has(&problems, &["10000 tests were left out", "[[read.rename]]"]);
    assert_eq!([run(11, 0).0, run(12, 0).0, run(13, 13).0], [1, 10_001, 1]);
}
