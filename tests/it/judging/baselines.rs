use super::{comment, issues, told, trunk, world};
use crate::support::{Database, World, assert_has, sha};

on_both_databases!(the_order_of_uploads_changes_no_verdict, a_baseline_that_arrives_late_clears_the_pr);

fn baseline(world: &World, run: i64) -> i64 {
    world.verdict(run)["baseline"].as_i64().unwrap()
}

fn a_baseline_that_arrives_late_clears_the_pr(database: Database) {
    let world = World::new(database);
    world.ran("h100 main@a", "add; mul");
    let pr = world.ran("h100 pr7@c^b", "add; mul fail");
    assert_eq!(told(&world, pr), "failure: new-fail mul unknown");
    assert_has(&comment(&world, 7), &["is behind the base"]);
    world.ran("h100 main@b^a", "add; mul fail");
    assert_has(&comment(&world, 7), &["This PR breaks nothing"]);
}

fn the_order_of_uploads_changes_no_verdict(database: Database) {
    let uploads = [
        ("main@a toolkit=1", "add; mul"),
        ("main@b^a toolkit=1", "add fail; mul"),
        ("main@c^b toolkit=2", "add fail; mul fail"),
        ("control@b toolkit=2", "add fail; mul fail"),
        ("pr7@d^b toolkit=2", "add; mul fail"),
        ("main@e^c toolkit=2", "add; mul fail"),
    ];
    let outcome = |order: [usize; 6]| {
        let (world, mut runs) = (World::new(database), [0; 6]);
        for at in order {
            runs[at] = world.ran(&format!("h100 {} --started={}", uploads[at].0, 1_767_225_600 + at), uploads[at].1);
            world.settle();
        }
        let owners =
            |test: &str| issues(&world).iter().filter(|it| it.starts_with("open") && it.contains(test)).count();
        assert_eq!([owners("add"), owners("mul")], [1, 1]);
        runs.map(|run| told(&world, run))
    };
    let in_order = outcome([0, 1, 2, 3, 4, 5]);
    assert_eq!(in_order[2], "failure: new-fail mul environment");
    assert_eq!(outcome([5, 4, 3, 2, 1, 0]), in_order);
    assert_eq!(outcome([0, 5, 4, 2, 1, 3]), in_order);
}

#[test]
fn a_pr_is_compared_with_its_base_and_not_with_the_tip() {
    let world = world();
    let base = trunk(&world, "h100", 1, &["add"]);
    trunk(&world, "h100", 2, &["add fail"]);
    let pr = world.ran("h100 pr7@b^1f", "add fail");
    assert_eq!((baseline(&world, pr), told(&world, pr).as_str()), (base, "failure: new-fail add code"));
}

#[test]
fn a_pr_whose_base_has_no_run_is_told_so() {
    let world = world();
    world.ran("h100 main@a", "add fail");
    assert_has(
        &world.verdict(world.ran("h100 pr7@c^b", "add fail"))["notes"].to_string(),
        &["known from a000000 only"],
    );
}

#[test]
fn alternating_toolkits_and_a_rollback_keep_their_own_baselines() {
    let world = world();
    let old = world.ran("h100 main@a toolkit=12.4", "tanh");
    let new = world.ran("h100 main@a toolkit=13.0", "tanh fail");
    let runs = [world.ran("h100 main@b^a toolkit=12.4", "tanh"), world.ran("h100 main@b^a toolkit=13.0", "tanh fail")];
    assert_eq!(
        runs.map(|run| (baseline(&world, run), told(&world, run))),
        [(old, "success".into()), (new, "success".into())]
    );
    assert_eq!(baseline(&world, world.ran("h100 main@c^b toolkit=12.4", "tanh")), runs[0]);
    assert_eq!(issues(&world).len(), 1);
}

#[test]
fn a_force_push_drops_the_commits_that_it_removed() {
    let world = world();
    let kept = world.ran("h100 main@a", "add");
    world.ran("h100 main@b^a", "add fail");
    let rewritten = world.ran("h100 main@c^a", "add fail");
    assert_eq!((baseline(&world, rewritten), told(&world, rewritten).as_str()), (kept, "failure: new-fail add code"));
}

#[test]
fn skipped_commits_widen_the_range() {
    let world = world();
    world.ran("h100 main@a", "add");
    world.ran("h100 main@d^c", "add fail");
    assert_has(&issues(&world)[0], &[&format!("/compare/{}...{}", sha("a"), sha("d"))]);
}

#[test]
fn a_tracked_release_branch_has_its_own_history() {
    let world = world();
    world.settings("branches = ['release/*']");
    world.ran("h100 main@a", "add");
    let release = world.ran("h100 release/1@b^a", "add fail");
    world.ran("h100 main@c^a", "add");
    let pr = world.ran("h100 pr7@d^b --target=release/1", "add fail");
    assert_eq!((baseline(&world, pr), told(&world, pr).as_str()), (release, "success"));

    // An untracked branch is judged against trunk, and opens no issue.
    assert_eq!(told(&world, world.ran("h100 topic@e^c", "add fail")), "failure: new-fail add code");
    assert_eq!(issues(&world), [""; 0]);
}

#[test]
fn a_merge_group_is_judged_against_its_base_and_is_not_trunk() {
    let world = world();
    let base = world.ran("h100 main@a", "add");
    let group = world.ran(&format!("h100 gh-readonly-queue/main/pr-7-{}@b", sha("a")), "add fail");
    assert_eq!((baseline(&world, group), told(&world, group).as_str()), (base, "failure: new-fail add code"));
    assert_eq!((&world.posts("check")[0]["commit"], issues(&world).len()), (&sha("b").into(), 0));
}

#[test]
fn an_attempt_inherits_the_shards_and_failures_that_it_did_not_run_again() {
    let world = world();
    world.ran("h100 main@a", "add; mul; div");
    world.ran("h100 pr7@b^a --shard=1/2", "add fail; div");
    world.ran("h100 pr7@b^a --shard=2/2", "mul fail");
    let retry = world.ran("h100 pr7@b^a --shard=2/2 --attempt=2", "mul");
    assert_eq!(told(&world, retry), "failure: new-fail add code, new-flaky mul flaky");
}

#[test]
fn a_run_of_far_fewer_tests_is_incomplete_unless_it_was_filtered() {
    let world = world();
    world.ran("h100 main@a", &(0..30).map(|n| format!("t{n};")).collect::<String>());
    assert!(told(&world, world.ran("h100 pr7@b^a", "t0; t1")).starts_with("incomplete"));
    assert_eq!(told(&world, world.ran("h100 pr8@c^a --filtered", "t0; t1")), "success");
}
