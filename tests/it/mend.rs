//! `kernelwatch mend` in a checkout, also under the real lit and pytest.

use crate::support::*;
use std::path::Path;
use std::process::Command;
use tempfile::{TempDir, tempdir};

fn checkout(files: &[(&str, &str)]) -> TempDir {
    let dir = tempdir().unwrap();
    for (path, content) in files {
        std::fs::create_dir_all(dir.path().join(path).parent().unwrap()).unwrap();
        std::fs::write(dir.path().join(path), content).unwrap();
    }
    git(dir.path(), "init -q");
    dir
}

fn mend(dir: &Path, arguments: &str) -> Ran {
    run(kernelwatch(dir).arg("mend").args(arguments.split(' ')))
}

fn lit_log(results: &[&str]) -> String {
    let tests = results
        .iter()
        .map(|result| result.split_once(' ').unwrap())
        .map(|(code, path)| serde_json::json!({"name": format!("S :: {path}"), "code": code}));
    serde_json::json!({"__version__": [21, 0, 0], "tests": Vec::from_iter(tests)}).to_string()
}

#[test]
fn it_prints_a_patch_that_git_applies_and_writes_only_when_told() {
    let (marked, arc, pvc) = (
        "// RUN: x\r\n// XFAIL: *",
        lit_log(&["XPASS a b.c", "XPASS c.c", "PASS d.c"]),
        lit_log(&["XPASS a b.c", "XFAIL c.c"]),
    );
    let dir = checkout(&[("t/a b.c", marked), ("t/c.c", marked), ("arc.json", &arc), ("pvc.json", &pvc)]);
    let (dir, content) = (dir.path(), |dir: &Path| std::fs::read_to_string(dir.join("t/a b.c")).unwrap());
    let printed = mend(dir, "arc.json pvc.json").ok();
    assert_has(&printed.err, &["t/a b.c:2: removed", "t/c.c:2: kept: it is still needed on pvc.json", "--write"]);
    assert_eq!(content(dir), marked);
    std::fs::write(dir.join("patch"), printed.out).unwrap();
    git(dir, "apply patch");
    assert_eq!(content(dir), "// RUN: x\r\n");
    git(dir, "apply -R patch");

    let written = mend(&dir.join("t"), "../arc.json ../pvc.json --write --json").ok().json();
    assert_eq!((text(&written["marks"][0]["action"]), content(dir).as_str()), ("removed", "// RUN: x\r\n"));
    assert_eq!(mend(dir, "arc.json pvc.json").ok().out, "");
    mend(dir, "none.json").refused(&["none.json"]);
}

#[test]
fn each_report_in_a_folder_can_object() {
    let (arc, pvc) = (lit_log(&["XPASS a.c", "PASS b.c"]), lit_log(&["XFAIL a.c", "PASS b.c"]));
    let dir = checkout(&[("a.c", "// XFAIL: *\n"), ("all/arc.json", &arc), ("all/pvc.json", &pvc)]);
    assert_has(&mend(dir.path(), "all").ok().err, &["kept: it is still needed on all/pvc.json"]);
}

#[test]
fn an_old_report_does_not_prove_what_a_mend_has_left_of_a_list() {
    for commits in 0..3 {
        let report = lit_log(&["XPASS a.c", "XPASS b.c", "PASS c.c"]);
        let dir = checkout(&[("a.c", "// XFAIL: gpu, hip\n"), ("b.c", "// XFAIL: gpu\n"), ("r.json", &report)]);
        let (dir, commit) = (dir.path(), |dir: &Path| ["add a.c b.c", "commit -qm next"].map(|line| git(dir, line)));
        (commits > 0).then(|| commit(dir));
        assert_has(&mend(dir, "r.json --write").ok().err, &["a.c:1: narrowed to hip", "b.c:1: removed"]);
        (commits > 1).then(|| commit(dir));
        assert_has(&mend(dir, "r.json").ok().err, &["a.c:1: kept: the test's marks may have changed"]);
    }
}

#[test]
#[cfg(unix)]
fn no_name_or_link_leads_outside_the_checkout() {
    let outside = tempdir().unwrap();
    let victim = outside.path().join("v.c");
    std::fs::write(&victim, "// XFAIL: *\n").unwrap();
    let climbing = format!("XPASS ../{}/v.c", outside.path().file_name().unwrap().display());
    let log = lit_log(&["XPASS link.c", "XPASS v.c", &climbing, &format!("XPASS {}", victim.display()), "PASS d.c"]);
    let dir = checkout(&[("r.json", &log), (".github/kernelwatch.toml", "test_folders = ['folder', '..']")]);
    std::os::unix::fs::symlink(&victim, dir.path().join("link.c")).unwrap();
    std::os::unix::fs::symlink(outside.path(), dir.path().join("folder")).unwrap();
    assert_has(&mend(dir.path(), "r.json --write").ok().err, &["no mark was found"]);
    assert_eq!(std::fs::read_to_string(victim).unwrap(), "// XFAIL: *\n");
}

/// The suite is red before `mend`, and green after it.
fn turns_green(dir: &Path, harness: &str, report: &str) {
    let suite = || run(Command::new("sh").args(["-c", harness]).current_dir(dir));
    assert_eq!(suite().code, 1, "{:?}", suite());
    mend(dir, &format!("{report} --write")).ok();
    suite().ok();
}

#[test]
#[ignore = "needs lit"]
fn a_real_lit_suite_turns_green() {
    let config = "import lit.formats\nconfig.name = 'S'\nconfig.test_format = lit.formats.ShTest()\nconfig.suffixes = ['.c', '.ll']\nconfig.available_features.add('gpu')\n";
    let still_failing = "// RUN: false\n// XFAIL: *\n";
    let dir = checkout(&[
        ("test/lit.cfg", config),
        ("test/a.c", "// RUN: true\n// XFAIL: *\n// XFAIL-TRACKER: https://example.org/1\n"),
        ("test/cl3.0/b.ll", "; XFAIL: gpu\r\n; RUN: true\r\n"),
        ("test/c.c", still_failing),
    ]);
    turns_green(dir.path(), "lit test -o r.json", "r.json");
    assert_eq!(std::fs::read_to_string(dir.path().join("test/c.c")).unwrap(), still_failing);
}

#[test]
#[ignore = "needs lit"]
fn a_real_lit_run_tells_its_features_and_what_lit_xfail_expects() {
    let config = "import lit.formats\nconfig.name = 'S'\nconfig.test_format = lit.formats.ShTest()\nconfig.suffixes = ['.c']\nconfig.available_features.add('gpu')\n";
    let marked = |list: &str| format!("// RUN: true\n// XFAIL: {list}\n");
    let (a, b) = (marked("hip"), marked("cpu, gpu"));
    let dir = checkout(&[("t/lit.cfg", config), ("t/a.c", &a), ("t/b.c", &b), ("t/c.c", "// RUN: true\n")]);
    let mended = |script: &str| {
        let line = "run --suite=s --device=arc --bundle=b.zip --report=r.json -- sh -c".split(' ');
        run(kernelwatch(dir.path()).args(line).arg(script).env("LIT_XFAIL", "a.c"));
        mend(dir.path(), "b.zip").ok().err
    };
    assert_has(&mended("lit t -o r.json"), &["a.c:2: kept: LIT_XFAIL", "b.c:2: kept: the results do not tell"]);
    assert_has(&mended("lit t --show-suites; lit t -o r.json"), &["a.c:2: kept: LIT_XFAIL", "b.c:2: narrowed to cpu"]);
}

#[test]
#[ignore = "needs pytest"]
fn the_documented_pytest_set_up_sees_a_lenient_xpass() {
    let source = "import pytest, unittest\n\n@pytest.mark.parametrize('n', [1, pytest.param(2, marks=pytest.mark.xfail(1 < 2, reason='r'))])\ndef test_a(n): pass\n\nclass TestB(unittest.TestCase):\n    @unittest.expectedFailure\n    def test_b(self): pass\n";
    let dir = checkout(&[("tests/test_ops.py", source)]);
    let line = "run --suite=s --device=h100 --bundle=b.zip --report=r.xml -- pytest -v -rA --junitxml r.xml";
    let suite = || run(kernelwatch(dir.path()).args(line.split(' '))).err;
    let before = suite();
    assert_has(&before, &["1 pass, 2 xpass"]);
    assert_lacks(&before, &["non-strict"]);
    mend(dir.path(), "b.zip --write").ok();
    assert_has(&suite(), &["3 pass"]);
}

#[test]
#[ignore = "needs pytest"]
fn a_real_pytest_suite_turns_green() {
    let source = "import pytest\n\nclass TestOps:\n    @pytest.mark.xfail(\n        reason='https://example.org/2',\n    )\n    @pytest.mark.parametrize('n', [1, 2])\n    def test_a(self, n): pass\n\n@pytest.mark.xfail\ndef test_b(): assert False\n";
    let dir = checkout(&[("tests/test_ops.py", source)]);
    turns_green(dir.path(), "pytest -o xfail_strict=true --junitxml r.xml", "r.xml");
}

#[test]
#[ignore = "needs pytest"]
fn a_part_of_a_real_pytest_suite_proves_nothing_of_the_other_cases() {
    let source = "import pytest\n\ndef test_ok(): pass\n\n@pytest.mark.xfail(strict=True)\n@pytest.mark.parametrize('n', ['f32', 'f16'])\ndef test_a(n): assert n == 'f32'\n";
    let dir = checkout(&[("test_ops.py", source)]);
    for part in ["-- pytest -x", "-- pytest -k f32", "--shard=1/2 -- env PYTEST_ADDOPTS=-kf32 pytest"] {
        let line = format!("run --suite=s --device=h100 --bundle=b.zip --report=r.xml {part} --junitxml=r.xml");
        run(kernelwatch(dir.path()).args(line.split(' ')));
        assert_has(&mend(dir.path(), "b.zip").ok().err, &["test_ops.py:5: kept: no whole result shows a pass"]);
    }
}
