//! Which harness wrote a suite, and how that harness names its tests.
//!
//! The harness is told from the headers alone, so that a test's id does not depend on what failed.

use super::aside::Aside;
use crate::formats::Harness;
use crate::formats::xml::Attributes;
use crate::model::Status;
use junit_parser::TestCase;

/// What the `<testsuites>` around a suite gives away.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Root {
    #[default]
    None,
    Bare,
    CountsOnly,
    Of(Harness),
    Other,
}

/// Whether the element has all of `required`, and nothing else but `optional`.
fn shaped(attributes: &Attributes<'_>, required: &str, optional: &str) -> bool {
    required.split_whitespace().all(|key| attributes.get(key).is_some())
        && attributes.keys().all(|key| required.split(' ').chain(optional.split(' ')).any(|known| known == key))
}

impl Root {
    pub fn of(attributes: &Attributes<'_>) -> Self {
        match attributes.text("name") {
            "kernelwatch" => Self::Of(Harness::Kernelwatch),
            "pytest tests" => Self::Of(Harness::Pytest),
            "AllTests" => Self::Of(Harness::GoogleTest),
            "nextest-run" => Self::Of(Harness::Nextest),
            _ if attributes.get("uuid").is_some() => Self::Of(Harness::Nextest),
            _ if shaped(attributes, "", "time") => Self::Bare,
            _ if attributes.keys().eq(["tests", "errors", "failures"]) => Self::CountsOnly,
            _ => Self::Other,
        }
    }
}

pub fn harness(root: Root, suite: &Attributes<'_>) -> Harness {
    let pytest_order = ["name", "errors", "failures", "skipped", "tests", "time", "timestamp", "hostname"];
    match (root, suite.text("name")) {
        (Root::Of(harness), _) => harness,
        (_, "pytest") => Harness::Pytest,
        (_, "piglit") => Harness::Piglit,
        _ if suite.text("hostname") == "tbd" => Harness::Catch2,
        _ if suite.text("package").starts_with("testsuite/") => Harness::Deqp,
        _ if suite.keys().eq(pytest_order) => Harness::Pytest,
        (Root::None, _) if shaped(suite, "name tests failures disabled skipped hostname", "time timestamp") => {
            Harness::CTest
        }
        (Root::Bare, _) if shaped(suite, "name tests failures skipped", "time") => Harness::Lit,
        (Root::CountsOnly, _) if shaped(suite, "name tests errors failures skipped", "time") => Harness::Meson,
        _ => Harness::Other,
    }
}

/// What a case's own attributes say of it, where that is not a pass.
pub fn declared_status(harness: Harness, case: &Attributes<'_>) -> Option<Status> {
    // A skip in GoogleTest's global set-up leaves tests that never started looking like passes.
    let never_started = || ["1970-01-01T", "1969-12-31T"].iter().any(|day| case.text("timestamp").starts_with(day));
    if (harness == Harness::GoogleTest && never_started()) || case.get("disabled") == Some("true") {
        return Some(Status::Skip);
    }
    ["status", "result"].iter().filter_map(|key| case.get(key)).find_map(|word| {
        match word.to_ascii_lowercase().as_str() {
            "fail" | "failed" | "failure" => Some(Status::Fail),
            "error" | "errored" | "crash" | "crashed" | "incomplete" | "interrupted" | "cancelled" => {
                Some(Status::Error)
            }
            "timeout" | "timedout" => Some(Status::Timeout),
            "skip" | "skipped" | "notrun" | "disabled" | "suppressed" | "ignored" | "pending" | "filtered" => {
                Some(Status::Skip)
            }
            "xfail" => Some(Status::Xfail),
            "xpass" => Some(Status::Xpass),
            "flaky" => Some(Status::Flaky),
            _ => None,
        }
    })
}

/// The test's name as its harness would take it back.
pub fn id(case: &TestCase, aside: &Aside) -> String {
    let (class, name, suite) =
        (aside.class.as_deref().unwrap_or_default(), case.original_name.as_str(), &aside.suite.name);
    if class.is_empty() && name.is_empty() {
        return format!("{suite} (unnamed)").trim_start().to_owned();
    }
    match aside.suite.harness {
        Harness::Pytest => pytest_id(class, name, case.file.as_deref()),
        Harness::Lit if let Some(folder) = class.strip_prefix(&format!("{}.", suite.replace('.', "-"))) => match folder
        {
            top if top == suite.replace('.', "-") => format!("{suite} :: {name}"),
            _ => format!("{suite} :: {folder}/{name}"),
        },
        Harness::Kernelwatch | Harness::CTest | Harness::Catch2 => name.to_owned(),
        // A TAP subtest's class is the project, a dot, and the test that printed it.
        Harness::Meson if class == suite => match class.split_once('.') {
            Some((_, parent)) if aside.seconds.is_none() => format!("{parent} {name}"),
            _ => name.to_owned(),
        },
        Harness::Nextest => format!("{class} {name}"),
        Harness::Piglit => {
            // piglit adds an underscore to the two names that Jenkins reserves.
            let parts = class.split('.').skip(1).chain([name]);
            let parts =
                parts.map(|part| if matches!(part, "api_" | "search_") { part.trim_end_matches('_') } else { part });
            parts.collect::<Vec<&str>>().join("@")
        }
        _ if class.is_empty() || class == name => name.to_owned(),
        _ if name.is_empty() => class.to_owned(),
        _ => [class, ".", name].concat(),
    }
}

/// `tests.test_unary.TestReduce` and `test_max` as `tests/test_unary.py::TestReduce::test_max`.
fn pytest_id(class: &str, name: &str, file: Option<&str>) -> String {
    if class.is_empty() {
        // A module that could not be collected, unless the name is plainly a test's.
        let dotted = name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        return if dotted { format!("{}.py", name.replace('.', "/")) } else { name.to_owned() };
    }
    let parts: Vec<&str> = class.split('.').collect();
    let named = file.and_then(|file| file.strip_suffix(".py")).map(|path| path.replace(['/', '\\'], "."));
    let named = named.filter(|module| format!("{class}.").starts_with(&format!("{module}.")));
    // Without a file, classes are told from modules by their capital.
    let modules = match named {
        Some(module) => module.split('.').count(),
        None => parts.iter().rposition(|part| !part.starts_with(char::is_uppercase)).map_or(1, |last| last + 1),
    };
    let path = format!("{}.py", parts[..modules].join("/"));
    [&[path.as_str()], &parts[modules..], &[name]].concat().join("::")
}
