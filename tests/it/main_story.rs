//! The main job, end to end, on results recorded from real GPUs.

use crate::github::Fault;
use crate::support::world::{Process, REPO, request, send, start};
use crate::support::*;
use serde_json::json;
use std::io::{BufRead, BufReader};

on_both_databases!(
    a_toolkit_upgrade_a_pr_and_a_retest,
    a_comment_is_edited_in_place_and_never_doubled,
    with_no_credentials_posts_are_only_shown,
    queued_work_outlives_the_server,
);

const TANH: &str = "test_numerics.py::test_math[tanh-f32]";
const RSQRT: &str = "test_numerics.py::test_math[rsqrt-f32]";

fn a_toolkit_upgrade_a_pr_and_a_retest(database: Database) {
    let world = World::new(database);

    // The toolkit is upgraded under an unchanged commit.
    let first = world.upload("h100/fast-math main@a toolkit=12.4", recorded("h100/cuda-12.4-fast-math"));
    assert_eq!(world.verdict(first)["counts"], json!({"still-failing": 6}));
    let upgraded =
        world.verdict(world.upload("h100/fast-math main@a toolkit=13.0", recorded("h100/cuda-13.0-fast-math")));
    assert_eq!(news(&upgraded), [format!("new-fail {TANH} environment")]);
    assert_eq!((&upgraded["conclusion"], &upgraded["baseline"]), (&json!("failure"), &json!(first)));
    assert_eq!(upgraded["environment_changes"], json!([{"key": "toolkit", "before": "12.4", "after": "13.0"}]));
    world.settle();
    assert_eq!(world.github.state().issues.len(), 1);

    // The second card joins that issue.
    world.upload("h200/fast-math main@a toolkit=12.4", recorded("h200/cuda-12.4-fast-math"));
    world.upload("h200/fast-math main@a toolkit=13.0", recorded("h200/cuda-13.0-fast-math"));
    world.settle();
    let issues = world.github.state().issues.clone();
    assert_eq!(issues.len(), 1);
    assert_has(text(&issues[0]["title"]), &["tanh-f32", "fails on h100 and h200 since toolkit 13.0"]);
    insta::assert_snapshot!("toolkit_issue", text(&world.posts("issue")[0]["body"]));

    // A PR is blamed for its own failure alone.
    let pr = world.upload(
        "h100/fast-math pr7@b^a toolkit=13.0 --workflow-run=50 --job=501",
        recorded("h100/cuda-13.0-fast-math-pr"),
    );
    assert_eq!(news(&world.verdict(pr)), [format!("new-fail {RSQRT} code")]);
    world.settle();
    let comments = world.github.state().bot_comments(7);
    assert_eq!(comments.len(), 1);
    let (shown, folded) = comments[0].split_once("<details>").unwrap();
    assert_has(shown, &["rsqrt-f32"]);
    assert_lacks(shown, &["tanh"]);
    assert_has(folded, &["Already failing (7)", "tanh-f32"]);
    insta::assert_snapshot!("pr_comment", comments[0]);

    // A compiler flag makes an expected failure pass.
    world.upload("h100/default main@a toolkit=13.0", recorded("h100/cuda-13.0"));
    world.upload("h100/default main@a toolkit=13.0 flags=--fmad=false", recorded("h100/cuda-13.0-no-fmad"));
    world.settle();
    let issues = world.github.state().issues.clone();
    assert_eq!(issues.len(), 2);
    assert_has(text(&issues[1]["title"]), &["XPASS", "test_mul_add_matches_host[default]", "--fmad=false"]);

    // Only a maintainer can spend GPU time.
    world.github.state().workflow(50, "pull_request", "b", &["failure"]);
    world.say("stranger", 7, "/retest");
    world.settle();
    assert_eq!(world.github.state().reruns, [0; 0]);
    let payload = world.say("maintainer", 7, "/retest");
    world.settle();
    world.webhook("issue_comment", payload);
    world.settle();
    assert_eq!(world.github.state().reruns, [501]);

    // The dashboard shows all of it.
    let page = |path: &str| world.get(&format!("/{REPO}{path}")).body;
    assert_has(&page(""), &["h100", "h200", "fast-math"]);
    assert_has(&page("/history?lane=kernels/h100/fast-math"), &["tanh-f32", "toolkit 12.4 → 13.0"]);
    assert_has(&page(&format!("/runs/{pr}")), &["rsqrt-f32", "failure"]);
    assert_has(&page("/posts"), &["<summary>Already failing (7)</summary>", "<table>"]);
}

fn a_comment_is_edited_in_place_and_never_doubled(database: Database) {
    let world = World::new(database);
    world.ran("h100 main@a", "add; mul");
    // Other people's comments fill a few pages, and one of them copies our marker.
    (0..7).for_each(|_| _ = world.github.state().add_comment(7, "stranger", "<!-- kernelwatch comment 7 -->\nmine"));
    world.settle();
    world.github.state().traps.extend([("POST", "/comments", Fault::ReplyLost), ("PATCH", "/comments", Fault::Down)]);
    world.ran("h100 pr7@b^a", "add; mul fail");
    world.settle();
    assert_has(&world.github.state().bot_comments(7)[0], &["This PR brings 1 new FAIL"]);
    world.github.state().push(7, "c", "a", false);
    world.ran("h100 pr7@c^a", "add; mul");
    world.settle();

    let github = world.github.state();
    assert_eq!(github.bot_comments(7).len(), 1);
    assert_has(&github.bot_comments(7)[0], &["This PR breaks nothing"]);
    assert_eq!(github.traps, []);
    assert_eq!(github.requests("POST", "/issues/7/comments"), 1);
    let statuses: Vec<_> =
        github.statuses.iter().map(|(commit, status)| (commit.clone(), text(&status["state"]))).collect();
    assert_eq!(statuses, [(sha("b"), "failure"), (sha("c"), "success")]);
}

fn with_no_credentials_posts_are_only_shown(database: Database) {
    let mut world = World::stopped(database);
    world.restart();
    world.ran("h100 main@a", "add; mul; div; sub xfail; neg fail");
    let run = world.ran("h100 main@b^a", "add fail; div skip; sub xpass; neg");
    assert_eq!(
        news(&world.verdict(run)),
        ["new-fail add code", "new-xpass sub code", "lost mul", "lost div", "fixed neg"]
    );
    assert_eq!(world.posts("issue").len(), 2);
    assert_eq!(world.github.state().exchanges.len(), 0);
}

fn queued_work_outlives_the_server(database: Database) {
    let mut world = World::new(database);
    world.github.state().faults.extend((0..100).map(|request| (request, Fault::Down)));
    world.ran("h100 main@a", "add");
    world.ran("h100 main@b^a", "add fail");
    wait_until("GitHub has been tried", || !world.github.state().exchanges.is_empty());
    world.server = None;
    world.github.state().faults.clear();
    world.restart();
    world.settle();
    assert_eq!(world.github.state().issues.len(), 1);
}

#[test]
fn serve_needs_no_configuration() {
    let dir = tempfile::tempdir().unwrap();
    let (_server, url) = start(kernelwatch(dir.path()).args(["serve", "--listen", "127.0.0.1:0"]));
    assert!(dir.path().join("kernelwatch.db").exists());
    assert_has(&send(request(reqwest::Method::GET, &url)).body, &["kernelwatch repo add"]);
}

#[test]
fn the_demo_finds_what_the_recordings_show() {
    let dir = tempfile::tempdir().unwrap();
    let mut demo = Process(
        kernelwatch(dir.path())
            .args(["demo", "--listen", "127.0.0.1:0"])
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let lines = BufReader::new(demo.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let said = lines.take_while(|line| !line.contains("Ctrl-C")).collect::<Vec<_>>().join("\n");
    assert_has(
        &said,
        &[
            "are real",
            "are staged",
            "toolkit 12.4 → 13.0",
            &format!("{TANH}, cause: environment"),
            &format!("{RSQRT}, cause: code"),
            "are made up",
            "CUMSUM(type=f32), cause: code, culprit: ",
            "32 tests, cause: machine",
            "-tests = \"TOP_K(type=f16)\"",
        ],
    );
    let dashboard = said.lines().find_map(|line| line.strip_prefix("Dashboard: ")).unwrap();
    let page = send(request(reqwest::Method::GET, dashboard)).body;
    assert_has(&page, &["h200", "are real"]);
    assert!(!page.contains("made-up"));
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
}
