//! Whether it was the code, the environment, the machine or chance, through the binary and a fake GitHub.
//! The rules themselves are tested in the process, in src/bot/stories.

use crate::support::{Database, World, assert_has, assert_lacks, news, recorded, text};
use serde_json::json;

on_both_databases!(
    a_baseline_that_arrives_late_clears_the_pr,
    a_control_run_tells_the_toolkit_from_the_pr,
    fourteen_xpasses_on_two_devices_are_one_issue
);

fn world() -> World {
    World::new(Database::Sqlite)
}

/// A run's conclusion and its news, as "failure: new-fail add code".
#[track_caller]
fn told(world: &World, run: i64) -> String {
    let verdict = world.verdict(run);
    format!("{}: {}", text(&verdict["conclusion"]), news(&verdict).join(", ")).trim_end_matches(": ").to_owned()
}

#[track_caller]
fn comment(world: &World, pr: u64) -> String {
    let posts = world.posts("comment");
    text(&posts.iter().find(|post| post["pr"] == pr).expect("no comment")["body"]).to_owned()
}

/// Each issue's state, title and body.
fn issues(world: &World) -> Vec<String> {
    world.settle();
    let shown = |issue: &serde_json::Value| ["state", "title", "body"].map(|key| text(&issue[key])).join("\n");
    world.github.state().issues.iter().map(shown).collect()
}

/// Trunk commits `1f`, `2f` and so on, from `first`, one for each set of cases. Gives the last run.
fn trunk(world: &World, lane: &str, first: usize, runs: &[&str]) -> i64 {
    let (device, rest) = lane.split_once(' ').unwrap_or((lane, ""));
    let ran = |(n, cases): (usize, &&str)| world.ran(&format!("{device} main@{n}f^{}f {rest}", n - 1), cases);
    (first..).zip(runs).map(ran).fold(0, |_, run| run)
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

fn a_control_run_tells_the_toolkit_from_the_pr(database: Database) {
    let world = World::new(database);
    let causes = |run| news(&world.verdict(run)).join(", ").replace("new-fail test_numerics.py::test_math", "");
    world.upload("h100 main@a toolkit=12.4", recorded("h100/cuda-12.4-fast-math"));
    let pr = world.upload("h100 pr7@b^a toolkit=13.0", recorded("h100/cuda-13.0-fast-math-pr"));
    assert_eq!(causes(pr), "[tanh-f32] unknown, [rsqrt-f32] unknown");
    assert_has(
        &comment(&world, 7),
        &["2 new FAIL of unknown cause", "A run of a000000 with toolkit 13.0 would settle it", "**not run**"],
    );

    world.upload("h100 control@a toolkit=13.0", recorded("h100/cuda-13.0-fast-math"));
    assert_eq!(causes(pr), "[rsqrt-f32] code, [tanh-f32] environment");
    let said = comment(&world, 7);
    let (shown, folded) = said.split_once("<details>").unwrap();
    assert_lacks(shown, &["tanh"]);
    assert_has(folded, &["Caused by the environment, not by this PR", "tanh-f32"]);
    assert_eq!(issues(&world), [""; 0]);
    insta::assert_snapshot!("after_a_control_run", said);
}

fn fourteen_xpasses_on_two_devices_are_one_issue(database: Database) {
    let world = World::new(database);
    let lit = |code: &str| {
        let test =
            |n| json!({"name": format!("SYCL :: Matrix/SPVCooperativeMatrix/t{n}.cpp"), "code": code, "output": ""});
        let other = json!({"name": "SYCL :: Basic/a.cpp", "code": "PASS", "output": ""});
        json!({"__version__": [19, 0, 0], "tests": (0..14).map(test).chain([other]).collect::<Vec<_>>()}).to_string()
    };
    let both =
        |place: &str, code: &str| ["arc", "pvc"].map(|device| world.upload(&format!("{device} {place}"), lit(code)));
    world.upload("gen12 main@a driver=24.1", lit("XFAIL"));
    both("main@a driver=24.1", "XFAIL");
    both("main@a driver=24.2", "XPASS");
    let opened = issues(&world);
    assert_eq!(opened.len(), 1);
    assert_has(
        &opened[0],
        &[
            "14 tests under Matrix/SPVCooperativeMatrix/ XPASS on arc and pvc",
            "can go on `arc`, `pvc`. Keep it on `gen12`",
        ],
    );

    // An unrelated PR is not blamed, and more runs that say the same edit nothing.
    assert_eq!(both("pr7@b^a driver=24.2", "XPASS").map(|run| told(&world, run)), ["success"; 2]);
    let edits = world.github.state().requests("PATCH", "/issues/");
    both("main@c^a driver=24.2", "XPASS");
    assert_eq!((world.posts("comment").len(), world.github.state().requests("PATCH", "/issues/")), (0, edits));

    both("main@d^c driver=24.2", "PASS");
    both("main@e^d driver=24.2", "PASS");
    assert!(issues(&world)[0].starts_with("open"));
    both("main@f^e driver=24.2", "PASS");
    assert_has(&issues(&world)[0], &["closed\n", "Closed: fixed"]);
}

#[test]
fn an_issue_says_what_where_since_when_and_how_to_reproduce() {
    let world = world();
    let log = |f16: &str| {
        format!(
            "Testing 1 devices\n\nBackend 1/1: SYCL0\n  EXP(type=f32,ne_a=[128,2,2,2],v=0): OK\n  EXP(type=f16,ne_a=[128,2,2,2],v=0): {f16}\n  \
             EXP(type=f16,ne_a=[5,7,11,13],v=0): {f16}\n  3/3 tests passed\n  Backend SYCL0: OK\n\n1/1 backends passed\nOK\n"
        )
    };
    world.upload("h100 main@a toolkit=13.0", log("OK"));
    world.upload("arc-a750 main@a toolkit=2025.0", log("OK"));
    world.upload("arc-a750 main@a toolkit=2025.1", log("[EXP] inf mismatch: SYCL0=inf CPU=1.442383 FAIL"));
    assert_has(&issues(&world)[0], &["EXP with f16 fails on arc-a750 only since toolkit 2025.1"]);
    insta::assert_snapshot!("f16_exp", text(&world.posts("issue")[0]["body"]));

    // A PR calls it unsupported, and is merged.
    let unsupported = log("not supported [SYCL0]");
    let pr = world.upload("arc-a750 pr7@b^a toolkit=2025.1", &unsupported);
    assert!(told(&world, pr).starts_with("success: lost EXP(type=f16"));
    assert_has(&comment(&world, 7), &["It loses 2 tests", "Lost coverage (2)"]);
    for commit in ["c^a", "d^c", "e^d", "f^e"] {
        world.upload(&format!("arc-a750 main@{commit} toolkit=2025.1"), &unsupported);
    }
    assert_has(&issues(&world)[0], &["open\n", "Disabled, not fixed"]);
}

#[test]
fn a_persons_close_is_respected() {
    let world = world();
    trunk(&world, "h100", 1, &["add", "add fail"]);
    world.settle();
    world.github.state().close_by_person(100);
    trunk(&world, "h100", 3, &["add skip"]);
    world.settle();
    trunk(&world, "h100", 4, &["add skip"]);
    let found = issues(&world);
    assert_eq!(found.len(), 1);
    assert_lacks(&found[0], &["open\n", "Disabled"]);
}

#[test]
fn a_comment_on_100000_failures_fits_and_starts_with_the_answer() {
    let world = world();
    let name = |n: usize| format!("dEQP-VK.{}.group{}.case{n}", "long_name_".repeat(8), n % 5000);
    let letters = |n: usize| n.to_string().bytes().map(|digit| char::from(digit + 49)).collect::<String>();
    world.ran("arc main@a", &(0..100_000).map(|n| name(n) + ";").collect::<String>());
    world.ran(
        "arc pr7@b^a",
        &(0..100_000).map(|n| format!("{} fail wrong {};", name(n), letters(n % 999))).collect::<String>(),
    );
    let said = comment(&world, 7);
    assert!(
        said.starts_with("**✗ This PR brings 100000 new FAIL, on 1 of 1 lane.**\n") && said.len() < 60_000,
        "{said}"
    );
    assert_eq!(world.github.state().bot_comments(7).len(), 1);
}
