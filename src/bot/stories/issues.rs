use super::*;

#[test]
fn one_commit_range_is_one_issue_and_another_is_another() {
    let project = Project::new();
    project.trunk("h100", 1, &["add; mul", "add fail; mul", "add fail; mul fail"]);
    // This lane missed the second commit, so its range holds that one.
    project.trunk("arc", 1, &["add; mul"]);
    project.trunk("arc", 3, &["add fail; mul"]);
    let found = project.issues();
    assert_eq!(found.len(), 2);
    assert_has(&found[0], &["add fails on arc and h100 since 1 January\n"]);
    assert_has(&found[1], &["mul fails on h100 only since 1 January\n"]);
}

#[test]
fn an_issue_reopens_for_the_same_failure_only() {
    let project = Project::new();
    let mut next = 1;
    let mut after = |runs: &[&str]| {
        for cases in runs {
            project.trunk("h100", next, &[cases]);
            next += 1;
            project.settle();
        }
        project.issues().iter().map(|issue| issue.lines().next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(after(&["add", "add fail", "add fail", "add", "add"]), ["open"]);
    // A run in which nothing ran is not a clean one.
    assert_eq!(after(&["add skip"]), ["open"]);
    assert_eq!(after(&["add", "add", "add"]), ["closed"]);
    assert_eq!(after(&["add fail", "add fail"]), ["open"]);
    assert_eq!(after(&["add", "add", "add", "add fail NaN"]), ["closed", "open"]);
}

#[test]
fn a_break_that_was_fixed_while_the_queue_was_behind_has_its_closed_issue_all_the_same() {
    let project = Project::new();
    project.settings("issues_per_day = 1");
    project.trunk("h100", 1, &["add; mul", "add fail; mul", "add; mul", "add; mul", "add; mul"]);
    assert_has(&project.issues().concat(), &["closed\n", "add"]);
    project.trunk("h100", 6, &["add; mul fail"]);
    assert_has(&project.issues()[1], &["open\n", "mul fails on h100 since 1 January"]);
    project.wait_hours(25);
    project.trunk("h100", 7, &["add fail; mul fail"]);
    assert_eq!(Vec::from_iter(project.issues().iter().map(|issue| issue.starts_with("open"))), [true, true]);
}

#[test]
fn breaks_that_were_fixed_while_the_queue_was_behind_keep_to_the_days_cap() {
    let project = Project::new();
    project.settings("issues_per_day = 2");
    let mut next = 1;
    let mut after = |failing: &[&[&str]]| {
        for failing in failing {
            let case = |test| if failing.contains(&test) { format!("{test} fail") } else { test.to_owned() };
            project.trunk("h100", next, &[&["add", "mul", "fft", "exp", "log"].map(case).join("; ")]);
            next += 1;
        }
        let issues = project.stored_issues();
        let count = |is_open| issues.iter().filter(|issue| issue.is_open() == is_open && !issue.overflow).count();
        (count(false), count(true), issues.iter().filter(|issue| issue.overflow).count())
    };
    assert_eq!(after(&[&[], &["add"], &["mul"], &["fft"], &[], &[], &[]]), (2, 0, 0));
    project.wait_hours(25);
    assert_eq!(after(&[&["exp"], &["log"], &[], &[], &[]]), (4, 0, 0));
    project.wait_hours(25);
    let returning = ["add", "mul", "exp", "log"];
    assert_eq!(after(&[1, 2, 3, 4, 4].map(|count| &returning[..count])), (2, 2, 1));
}

#[test]
fn a_break_that_two_lanes_fixed_while_the_queue_was_behind_comes_back_as_one_issue() {
    let project = Project::new();
    for lane in ["h100", "arc"] {
        project.trunk(lane, 1, &["add", "add fail", "add", "add", "add"]);
    }
    project.settle();
    for lane in ["h100", "arc"] {
        project.trunk(lane, 6, &["add fail", "add fail"]);
    }
    let open = Vec::from_iter(project.issues().into_iter().filter(|issue| issue.starts_with("open")));
    assert_eq!(open.len(), 1);
    assert_has(&open[0], &["add fails on arc and h100 since 1 January"]);
}

#[test]
fn a_disproved_issue_is_closed_with_the_reason() {
    let project = Project::new();
    project.trunk("h100", 1, &["add", "add fail"]);
    project.settle();
    project.ran("h100 main@2f^1f --attempt=2", "add");
    assert_has(&project.issues()[0], &["closed\n", "not a regression", "failed 1 of 2 attempts"]);
}

#[test]
fn an_issue_keeps_its_number_when_its_cause_is_revised() {
    let project = Project::new();
    project.ran("h100 main@a toolkit=12.4", "tanh");
    project.ran("h100 main@b^a toolkit=13.0", "tanh fail");
    assert_has(&project.issues()[0], &["Cause: unknown", "**not run**"]);
    project.ran("h100 control@a toolkit=13.0", "tanh fail");
    let found = project.issues();
    assert_has(&found.concat(), &["open\n", "Cause: environment"]);
    assert_eq!(found.len(), 1);
}

#[test]
fn past_the_daily_cap_the_rest_share_one_issue() {
    let project = Project::new();
    project.settings("issues_per_day = 2");
    let cases = |broken: usize| {
        (0..5).map(|n| format!("t{n} {};", if n < broken { "fail" } else { "pass" })).collect::<String>()
    };
    (0..=5).for_each(|broken| _ = project.trunk("h100", broken + 1, &[&cases(broken)]));
    let found = project.issues();
    assert_eq!(found.len(), 3);
    assert_has(&found[2], &["More new failures", "3 new FAIL", "limit of 2 issues"]);
}

#[test]
fn a_failure_that_returns_after_a_month_gets_a_new_issue() {
    let project = Project::new();
    project.trunk("h100", 1, &["add", "add fail", "add fail"]);
    project.settle();
    project.trunk("h100", 4, &["add", "add", "add"]);
    project.wait_hours(31 * 24);
    project.trunk("h100", 7, &["add fail", "add fail"]);
    assert_eq!(Vec::from_iter(project.posts("issue").iter().map(|issue| text(&issue["state"]))), ["closed", "open"]);
}

#[test]
fn a_finding_keeps_its_id_when_it_is_revised_and_others_join_it() {
    let project = Project::new();
    let findings = || {
        let findings = project.stored_issues().remove(0).findings;
        Vec::from_iter(findings.iter().map(|finding| format!("{} {}", finding.id.unwrap(), finding.cause)))
    };
    project.ran("arc main@a toolkit=12.4", "tanh");
    project.ran("h100 main@a toolkit=12.4", "tanh");
    project.ran("h100 main@b^a toolkit=13.0", "tanh fail");
    assert_eq!(findings(), ["1 unknown"]);
    project.ran("h100 control@a toolkit=13.0", "tanh fail");
    project.ran("arc main@b^a toolkit=13.0", "tanh fail");
    assert_eq!(findings(), ["1 environment", "2 unknown"]);
}
