use super::*;

fn baseline(project: &Project, run: i64) -> i64 {
    project.verdict(run)["baseline"].as_i64().unwrap()
}

#[test]
fn the_order_of_uploads_changes_no_verdict() {
    let uploads = [
        ("main@a toolkit=1", "add; mul"),
        ("main@b^a toolkit=1", "add fail; mul"),
        ("main@c^b toolkit=2", "add fail; mul fail"),
        ("control@b toolkit=2", "add fail; mul fail"),
        ("pr7@d^b toolkit=2", "add; mul fail"),
        ("main@e^c toolkit=2", "add; mul fail"),
    ];
    let outcome = |order: [usize; 6]| {
        let (project, mut runs) = (Project::new(), [0; 6]);
        for at in order {
            runs[at] = project.ran(&format!("h100 {} --started={}", uploads[at].0, 1_767_225_600 + at), uploads[at].1);
            project.settle();
        }
        let owners = |test: &str| {
            let has_it = |issue: &&crate::model::Issue| issue.findings.iter().any(|finding| finding.name == test);
            project.stored_issues().iter().filter(|issue| issue.is_open()).filter(has_it).count()
        };
        assert_eq!([owners("add"), owners("mul")], [1, 1]);
        runs.map(|run| project.told(run))
    };
    let in_order = outcome([0, 1, 2, 3, 4, 5]);
    assert_eq!(in_order[2], "failure: new-fail mul environment");
    assert_eq!(outcome([5, 4, 3, 2, 1, 0]), in_order);
    assert_eq!(outcome([0, 5, 4, 2, 1, 3]), in_order);
}

#[test]
fn a_pr_is_compared_with_its_base_and_not_with_the_tip() {
    let project = Project::new();
    let base = project.trunk("h100", 1, &["add"]);
    project.trunk("h100", 2, &["add fail"]);
    let pr = project.ran("h100 pr7@b^1f", "add fail");
    assert_eq!((baseline(&project, pr), project.told(pr).as_str()), (base, "failure: new-fail add code"));
}

#[test]
fn a_pr_whose_base_has_no_run_is_told_so() {
    let project = Project::new();
    project.ran("h100 main@a", "add fail");
    assert_has(
        &project.verdict(project.ran("h100 pr7@c^b", "add fail"))["notes"].to_string(),
        &["known from a000000 only"],
    );
}

#[test]
fn alternating_toolkits_and_a_rollback_keep_their_own_baselines() {
    let project = Project::new();
    let old = project.ran("h100 main@a toolkit=12.4", "add; tanh");
    let new = project.ran("h100 main@a toolkit=13.0", "add; tanh fail");
    let runs = [
        project.ran("h100 main@b^a toolkit=12.4", "add; tanh"),
        project.ran("h100 main@b^a toolkit=13.0", "add; tanh fail"),
    ];
    assert_eq!(
        runs.map(|run| (baseline(&project, run), project.told(run))),
        [(old, "success".into()), (new, "success".into())]
    );
    assert_eq!(baseline(&project, project.ran("h100 main@c^b toolkit=12.4", "add; tanh")), runs[0]);
    assert_eq!(project.issues().len(), 1);
}

#[test]
fn a_force_push_drops_the_commits_that_it_removed() {
    let project = Project::new();
    let kept = project.ran("h100 main@a", "add");
    project.ran("h100 main@b^a", "add fail");
    let rewritten = project.ran("h100 main@c^a", "add fail");
    assert_eq!((baseline(&project, rewritten), project.told(rewritten).as_str()), (kept, "failure: new-fail add code"));
}

#[test]
fn skipped_commits_widen_the_range() {
    let project = Project::new();
    project.ran("h100 main@a", "add");
    project.ran("h100 main@d^c", "add fail");
    assert_has(&project.issues()[0], &[&format!("/compare/{}...{}", sha("a"), sha("d"))]);
}

#[test]
fn a_tracked_release_branch_has_its_own_history() {
    let project = Project::new();
    project.settings("branches = ['release/*']");
    project.ran("h100 main@a", "mul; add");
    let release = project.ran("h100 release/1@b^a", "mul; add fail");
    project.ran("h100 main@c^a", "mul; add");
    let pr = project.ran("h100 pr7@d^b --target=release/1", "mul; add fail");
    assert_eq!((baseline(&project, pr), project.told(pr).as_str()), (release, "success"));

    // An untracked branch is judged against trunk, and opens no issue.
    assert_eq!(project.told(project.ran("h100 topic@e^c", "mul; add fail")), "failure: new-fail add code");
    assert_eq!(project.issues().len(), 1);
    assert_has(&project.issues()[0], &["add fails on h100 since 1 January (release/1)"]);
}

#[test]
fn a_merge_group_is_judged_against_its_base_and_is_not_trunk() {
    let project = Project::new();
    let base = project.ran("h100 main@a", "add");
    let group = project.ran(&format!("h100 gh-readonly-queue/main/pr-7-{}@b", sha("a")), "add fail");
    assert_eq!((baseline(&project, group), project.told(group).as_str()), (base, "failure: new-fail add code"));
    assert_eq!((&project.posts("check")[0]["commit"], project.issues().len()), (&sha("b").into(), 0));
}

#[test]
fn an_attempt_inherits_the_shards_and_failures_that_it_did_not_run_again() {
    let project = Project::new();
    project.ran("h100 main@a", "add; mul; div");
    project.ran("h100 pr7@b^a --shard=1/2", "add fail; div");
    project.ran("h100 pr7@b^a --shard=2/2", "mul fail");
    let retry = project.ran("h100 pr7@b^a --shard=2/2 --attempt=2", "mul");
    assert_eq!(project.told(retry), "failure: new-fail add code, new-flaky mul flaky");
}

#[test]
fn a_run_of_far_fewer_tests_is_incomplete_unless_it_was_filtered() {
    let project = Project::new();
    project.ran("h100 main@a", &(0..30).map(|n| format!("t{n};")).collect::<String>());
    assert!(project.told(project.ran("h100 pr7@b^a", "t0; t1")).starts_with("incomplete"));
    assert_eq!(project.told(project.ran("h100 pr8@c^a --filtered", "t0; t1")), "success");
}
