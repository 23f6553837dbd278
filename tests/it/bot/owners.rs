//! Who is told of an issue, and who is not.

use super::*;

const MUL: &str = "tests/test_ops.py::test_mul";
const OWNERS: &str =
    "mention = true\nowners = [{ tests = '*add', who = ['@ada'] }, { lanes = 'kernels/arc-*', who = ['@acme/lab'] }]";

/// Trunk has `b`, `c` and `d` after `a`. PR 12 brought `c`, which touches the test.
fn repository(settings: &str) -> World {
    let world = World::with_app(Database::Sqlite);
    world.settings(settings);
    let mut github = world.github.state();
    github.trunk = ["9", "a", "b", "c", "d", "e"].map(sha).into();
    github.git.files = [("tests/test_ops.py", ""), (".github/CODEOWNERS", "* @all\n/tests/ @acme/qa")]
        .map(|(path, text)| (path.to_owned(), text.into()))
        .into();
    github.git.described =
        [(sha("b"), ["Tidy @everyone (#11)", "bea", "README.md"]), (sha("c"), ["Fuse mul", "cy", "tests/test_ops.py"])]
            .into();
    github.push(12, "1c", "a", false);
    let pull = github.pulls.get_mut(&12).unwrap();
    (pull["state"], pull["merge_commit_sha"], pull["merged_at"]) =
        ("closed".into(), sha("c").into(), "2026-01-01T00:00:00Z".into());
    drop(github);
    world
}

fn body(world: &World, index: usize) -> String {
    world.settle();
    text(&world.github.state().issues[index]["body"]).to_owned()
}

#[test]
fn an_issue_lists_its_commits_and_only_a_proved_culprit_is_told_once() {
    let (world, fails) = (repository(OWNERS), format!("add; {MUL} fail ask @root"));
    world.ran("h100 main@a^9", &format!("add; {MUL}"));
    world.ran("h100 main@d^c", &fails);
    let row = format!("| {} | `Fuse mul` **touches the test** | `cy` | #12 |", sha("c"));
    assert_has(&body(&world, 0), &[&row, "| `Tidy @everyone (#11)` | `bea` | #11 |", "Owners: @acme/qa\n"]);
    assert_eq!(world.github.state().bot_comments(12), [""; 0]);

    world.ran("h100 main@b^a", &format!("add; {MUL}"));
    for commit in ["c^b", "e^d", "e^d"] {
        world.ran(&format!("h100 main@{commit}"), &fails);
        world.settle();
    }
    let told = world.github.state().bot_comments(12);
    assert_eq!(told.len(), 1);
    assert_has(&told[0], &["@maintainer: **This PR's commit", "#100 tracks it", "```text\nask @root", "git checkout"]);
}

#[test]
fn one_failure_after_one_pass_proves_nothing_and_mentions_are_opt_in() {
    let world = repository(&OWNERS.replace("mention = true", ""));
    world.ran("h100 main@b^a", "add; mul");
    world.ran("h100 main@c^b", "add fail; mul");
    assert_has(&body(&world, 0), &["Owners: `@ada`"]);
    assert_eq!(world.github.state().bot_comments(12), [""; 0]);
    world.ran("h100 main@d^c", "add fail; mul");
    world.settle();
    assert_eq!(world.github.state().bot_comments(12), [""; 0], "the parent has not passed since");
    world.ran("h100 control@b^a", "add; mul");
    world.settle();
    assert_lacks(&world.github.state().bot_comments(12)[0], &["@"]);
}

#[test]
fn a_lane_issue_goes_to_the_lanes_owner() {
    let world = repository(OWNERS);
    world.ran("arc-a750 main@a^9", "add; mul");
    ["b^a", "c^b", "d^c"]
        .iter()
        .for_each(|commit| _ = world.ran(&format!("arc-a750 main@{commit}"), "add skip; mul skip"));
    assert_has(&body(&world, 0), &["has had no coverage", "Owners: @acme/lab"]);
}

#[test]
fn a_backfill_opens_issues_only_for_what_is_still_broken_and_mentions_nobody() {
    let world = repository(OWNERS);
    for (commit, cases) in [
        ("a^9", "add; mul; fft"),
        ("b^a", "add; mul fail; fft"),
        ("c^b", "add fail; mul fail; fft"),
        ("d^c", "add fail; mul fail; fft"),
    ] {
        world.ran(&format!("h100 main@{commit} --backfill"), cases);
        world.settle();
    }
    assert_eq!(world.github.state().writes(), 0);
    world.ran("h100 main@e^d", "add fail; mul; fft");
    assert_has(&body(&world, 0), &["`add`", "Owners: `@ada`"]);
    assert_eq!(world.github.state().writes(), 1);
}
