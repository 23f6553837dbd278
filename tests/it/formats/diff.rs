//! Comparing and converting with no server, and the text that people read.

use super::*;
use crate::support::notation::junit;
use serde_json::json;

fn diff(base: impl AsRef<[u8]>, head: impl AsRef<[u8]>, output: &[&str]) -> Ran {
    with_files(&[("base", base.as_ref()), ("head", head.as_ref())], &[&["diff", "base", "head"], output].concat())
}

fn file(name: &str) -> Vec<u8> {
    std::fs::read(fixture(name)).unwrap()
}

#[test]
fn an_old_failure_excuses_itself_and_no_other() {
    let pairs = table(&fixture("pairs/expected.tsv"));
    assert!(pairs.len() > 20);
    for row in pairs {
        let [base, head] = [0, 1].map(|side| file(&format!("pairs/{}", row[side])));
        let verdict = diff(base, head, &["--json"]).json();
        let changes = items(&verdict["changes"]).iter().filter(|change| text(&change["test"]).contains(&row[2]));
        assert_eq!(Vec::from_iter(changes.map(|change| text(&change["kind"]))), [&row[3]], "{row:?}");
    }
}

#[test]
fn every_kind_of_change_is_told_and_raw_reports_blame_nothing() {
    let ran = diff(
        junit("a; b xfail; c fail; d fail; e; f; g; h skip; i fail max error 7 ulp; j fail max error 7 ulp; k fail"),
        junit(
            "a fail; b xpass; c fail; d; e xfail; g flaky; h; i fail max error nan ulp; j fail max error 9 ulp; k error",
        ),
        &["--json"],
    );
    let verdict = ran.json();
    assert_eq!(
        news(&verdict),
        [
            "new-fail a unknown",
            "new-fail i unknown",
            "new-fail k unknown",
            "new-xpass b unknown",
            "new-flaky g flaky",
            "lost f",
            "marked e",
            "fixed d"
        ]
    );
    assert_eq!(
        (ran.code, &verdict["conclusion"], &verdict["counts"]["still-failing"], &verdict["counts"]["added"]),
        (1, &json!("failure"), &json!(2), &json!(1))
    );
}

#[test]
fn reordering_or_inserting_cases_changes_nothing() {
    let verdict =
        diff(junit("x; x fail nan; x fail inf; y"), junit("y; x fail inf; new; x; x; x fail nan"), &["--json"])
            .ok()
            .json();
    assert_eq!(verdict["counts"], json!({"still-failing": 2, "added": 2}));
    assert_eq!(news(&diff(junit("x; x"), junit("x; x fail"), &["--json"]).json()), ["new-fail x unknown"]);
}

#[test]
fn a_filtered_or_failures_only_report_loses_nothing() {
    let results = file("junit/deqp-runner/deqp-runner0.24-vk.results.csv");
    for failures in
        ["junit/deqp-runner/deqp-runner0.24-vk.failures.csv", "junit/deqp-runner/deqp-runner0.24-vk-failures.xml"]
    {
        assert_eq!(diff(&results, file(failures), &["--json"]).json()["counts"].get("lost"), None, "{failures}");
    }
    let lit = |second: &str| {
        format!(
            r#"<testsuites><testsuite name="S" tests="2" failures="0" skipped="0"><testcase classname="S.S" name="a"/><testcase classname="S.S" name="b">{second}</testcase></testsuite></testsuites>"#
        )
    };
    assert_eq!(
        diff(lit(""), lit(r#"<skipped message="Test not selected (--filter, --max-tests)"/>"#), &["--json"])
            .ok()
            .json()["counts"],
        json!({})
    );
    assert_eq!(
        news(&diff(lit(""), lit(r#"<skipped message="Unsupported configuration"/>"#), &["--json"]).json()),
        ["lost S :: b"]
    );
}

#[test]
fn a_run_that_shrinks_or_drops_a_device_is_incomplete() {
    let many: String = (0..30).map(|n| format!("t{n};")).collect();
    assert_eq!(diff(junit(&many), junit("t0; t1"), &["--json"]).json()["conclusion"], "incomplete");
    let both = String::from_utf8(file("logs/ggml-latest.log")).unwrap();
    let one = format!(
        "{}Backend 3/3{}",
        both.split_once("Backend 2/3").unwrap().0,
        both.split_once("Backend 3/3").unwrap().1
    );
    let ran = diff(both, one, &["--json"]);
    assert_eq!((ran.code, &ran.json()["conclusion"]), (1, &json!("incomplete")));
}

#[test]
fn text_and_markdown_group_a_driver_update_by_what_broke() {
    let (base, head) = (file("junit/lit/lit23-sycl-night1.json"), file("junit/lit/lit23-sycl-night2.json"));
    insta::assert_snapshot!("diff_text", diff(&base, &head, &[]).out);
    insta::assert_snapshot!("diff_markdown", diff(&base, &head, &["--markdown"]).out);
    insta::assert_snapshot!("read_text", with_files(&[("log", file("logs/ggml-latest.log"))], &["read", "log"]).out);
    insta::assert_snapshot!(
        "read_markdown",
        with_files(&[("log", file("logs/ggml-abort.log"))], &["read", "log", "--markdown"]).out
    );
}

#[test]
fn a_terminal_gets_colour_and_nothing_that_a_test_slipped_in() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(
        dir.path().join("r"),
        "<testsuite><testcase name=\"a&#27;]0;title&#7;&#x9b;2J\"><failure/></testcase></testsuite>",
    )
    .unwrap();
    let shown =
        run(kernelwatch(dir.path()).env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").args(["read", "r"])).ok().out;
    assert_has(&shown, &["\x1b[31mFAIL"]);
    assert_lacks(&shown, &["\x1b]", "\x07", "\u{9b}"]);
}

#[test]
fn converted_junit_reads_back_the_same() {
    let dir = tempfile::tempdir().unwrap();
    for name in
        ["junit/lit/lit23-sycl-night2.json", "logs/ggml-latest.log", "logs/ggml-abort.log", "logs/deqp-results.csv"]
    {
        let direct =
            run(kernelwatch(dir.path()).args(["read", "--json", "--junit", "out.xml"]).arg(fixture(name))).json();
        let back = read_paths(&[&dir.path().join("out.xml")]);
        assert_eq!((&back["cases"], &back["complete"]), (&direct["cases"], &direct["complete"]), "{name}");
    }
    run(kernelwatch(dir.path()).args(["read", "out.xml", "--junit", "out.xml"])).refused(&["would overwrite"]);
}

#[test]
fn a_device_side_assert_blames_one_test_and_not_those_on_its_poisoned_context() {
    let dir = tempfile::tempdir().unwrap();
    let reports = ["clean", "assert"].map(|name| fixture(&format!("field/torch-{name}.xml")));
    let verdict = run(kernelwatch(dir.path()).args(["diff", "--json"]).args(reports)).json();
    let blamed = Vec::from_iter(news(&verdict).into_iter().filter(|change| !change.ends_with(" machine")));
    assert_eq!(blamed, ["new-fail test_ops.py::test_op[gather-f16] unknown"]);
    assert_eq!((text(&verdict["conclusion"]), &verdict["incidents"][0]["victims"]), ("failure", &14.into()));
}
