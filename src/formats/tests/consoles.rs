//! Properties of every console reader, over every console among the fixtures.

use super::{fixture, message, read_text, statuses};
use crate::formats::Harness;
use crate::formats::input::{Budget, Input};
use crate::formats::{file_report::Source, recognise};
use crate::model::ReadSettings;
use std::path::Path;
use std::sync::LazyLock;

pub fn kind_of(log: &str) -> Option<(Harness, Source)> {
    let budget = Budget::default();
    let read = recognise::read(&mut Input::new(log.as_bytes(), &budget), None, &ReadSettings::default()).ok()?;
    Some((read.harness, read.source))
}

/// Every fixture that a harness printed line by line.
pub static CONSOLES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let mut all = Vec::new();
    for folder in ["consoles", "field", "logs", "junit/ctest", "junit/googletest", "junit/lit", "junit/pytest"] {
        let names = root.join(folder).read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        let paths = names.map(|name| format!("{folder}/{}", name.display()));
        let logs = paths.filter(|path| path.ends_with(".log") || path.ends_with(".qpa"));
        all.extend(logs.map(|path| (path.clone(), fixture(&path))));
    }
    all.retain(|(_, log)| kind_of(log).is_some_and(|(harness, _)| harness != Harness::PassFail));
    all.sort();
    assert!(all.len() > 35, "{}", all.len());
    all
});

#[test]
fn prefixes_change_nothing() {
    let bare = CONSOLES.iter().filter(|(_, log)| !log.starts_with("[2") && !log.starts_with('2'));
    for (name, log) in bare {
        let plain = read_text(log);
        for prefix in [
            "2026-12-25T17:10:07.8920750Z ",
            "[2026-03-04T10:15:00.100Z] ",
            "10:15:00  ",
            "\x1b_bk;t=1712349278113\x07",
            "    ",
            "\t",
            "job\tstep\t2026-12-25T17:10:07.8920750Z ",
            "2026-12-25T17:10:07.892075Z 01O ",
            "  [2026-03-04T10:15:00.100Z] ",
        ] {
            let prefixed: String = log.lines().map(|line| format!("{prefix}{line}\n")).collect();
            let report = read_text(&prefixed);
            assert_eq!((statuses(&report), &report.problems), (statuses(&plain), &plain.problems), "{name} {prefix:?}");
        }
    }
}

#[test]
fn an_indented_console_is_read_after_lines_that_are_not() {
    let report = read_text(&format!("Run the tests\n{}", fixture("field/lit-indented.log")));
    assert_eq!((report.len(), report.is_complete()), (3, true));
}

#[test]
fn one_harness_does_not_hide_the_next() {
    let logs = [
        "logs/ggml-latest.log",
        "field/ctest.log",
        "field/lit-indented.log",
        "field/gtest.log",
        "field/timed.log",
        "field/unittest.log",
        "field/deqp.log",
    ]
    .map(fixture);
    let apart: usize = logs.iter().map(|log| read_text(log).len()).sum();
    let together = read_text(&logs.concat());
    assert_eq!((together.len(), together.is_complete()), (apart, true));
}

#[test]
fn a_crash_after_the_summary_goes_to_the_harness() {
    let death = "run.sh: line 3:  4711 Segmentation fault      (core dumped) ./tests";
    for name in ["field/gtest.log", "field/unittest.log", "field/deqp.log"] {
        let report = read_text(&format!("{}{death}\n", fixture(name)));
        assert_eq!((message(&report, "(harness)").as_str(), report.is_complete()), (death, false), "{name}");
    }
}

#[test]
fn a_harness_that_died_does_not_take_the_next_for_its_last_words() {
    let report = read_text(&format!("[ RUN      ] A.B\nAborted (core dumped)\n{}", fixture("field/unittest.log")));
    assert_eq!((message(&report, "A.B").as_str(), report.len()), ("Aborted (core dumped)", 4));
}

#[test]
fn a_test_that_outlives_its_child_keeps_its_result() {
    let report = read_text(&fixture("field/gtest.log").replacen("[       OK ]", "Aborted\n[       OK ]", 1));
    assert_eq!((report.len(), report.is_complete()), (4, true));
}
