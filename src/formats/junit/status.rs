//! The eight statuses, as each harness spells them in JUnit's three.

use super::aside::Aside;
use crate::formats::Harness;
use crate::formats::native::{deqp, lit, pytest};
use crate::model::{Report, Status};
use junit_parser::{TestCase, TestStatus};

patterns! {
    HOW_IT_ENDED = r"(?i)\b(?:exit|return)(?:ed)?\b.*\d\W*$|non-?zero|\bsignal\b|timed out|^(?:test )?(?:failed|failure|error)\W*$";
    BAZEL_PREAMBLE = r"^Generated test\.log .*\s+(?:exec \$\{PAGER.*\n)?(?:Executing tests from .*\n)?(?:-{20,}\n)?";
}

/// Whether a failure's message tells no more than how the program ended, so that the reason is in its output.
pub fn says_nothing(message: &str) -> bool {
    message.is_empty() || (message.len() < 200 && message.lines().all(|line| HOW_IT_ENDED.is_match(line)))
}

pub fn without_preamble(output: &str) -> &str {
    &output[BAZEL_PREAMBLE.find(output).map_or(0, |preamble| preamble.end())..]
}

/// A result element's type and message attributes, and its text.
fn parts(case: &TestCase) -> (&str, &str, &str) {
    let text = case.system_err.as_deref().unwrap_or_default();
    match &case.status {
        TestStatus::Success => ("", case.reruns.first().map_or("", |rerun| &rerun.message), text),
        TestStatus::Skipped(skip) => (&skip.skipped_type, &skip.message, text),
        TestStatus::Failure(failure) => (&failure.failure_type, &failure.message, text),
        TestStatus::Error(error) => (&error.error_type, &error.message, text),
    }
}

/// `None` for a test that is listed but was never meant to run, or never reached.
pub fn status(case: &TestCase, aside: &Aside, report: &mut Report) -> Option<Status> {
    let harness = aside.suite.harness;
    let (kind, message, text) = parts(case);
    if harness == Harness::Pytest && case.original_name.is_empty() {
        // It had begun the test's element when `pytest.exit` or an interrupt ended the session.
        report.problem("pytest stopped early, in a test that it does not name");
        return None;
    }
    let plain = match case.status {
        TestStatus::Success if case.reruns.is_empty() => return Some(aside.declared.unwrap_or(Status::Pass)),
        TestStatus::Success => return Some(aside.declared.unwrap_or(Status::Flaky)),
        TestStatus::Skipped(_) => return skipped(harness, kind, message, report),
        TestStatus::Failure(_) => Status::Fail,
        TestStatus::Error(_) => Status::Error,
    };
    if harness == Harness::Catch2 && text.lines().any(|line| line.starts_with("SIG") && line.contains(" - ")) {
        report.problem(format!("Catch2 stopped at a fatal signal in {:?}", case.original_name));
        return Some(Status::Error);
    }
    if matches!(harness, Harness::Deqp | Harness::Other)
        && !matches!(kind, "Pass" | "Skip" | "Warn")
        && let Some(status) = deqp::status(kind, report)
    {
        return status;
    }
    if kind == "incomplete" {
        report.problem("the harness was stopped while tests were running");
    }
    Some(if aside.may_fail { Status::Xfail } else { failed(harness, kind, message, text).unwrap_or(plain) })
}

fn skipped(harness: Harness, kind: &str, message: &str, report: &mut Report) -> Option<Status> {
    Some(match (harness, kind, message) {
        (_, "pytest.xfail" | "xfail", _) | (Harness::Piglit, _, "expected failure" | "expected crash") => Status::Xfail,
        (Harness::Kernelwatch, ..) => Status::Skip,
        (_, "", "Test not selected (--filter, --max-tests)") => {
            report.filtered = true;
            return None;
        }
        (_, "", "User interrupt") => {
            report.problem(lit::INTERRUPTED);
            return None;
        }
        // CTest counts these as failed, whatever its XML says.
        (Harness::CTest, _, reason) if !reason.starts_with("SKIP_") && reason != "Disabled" => Status::Error,
        _ => Status::Skip,
    })
}

/// A more exact status than the element's name gives.
fn failed(harness: Harness, kind: &str, message: &str, text: &str) -> Option<Status> {
    let stated = if message.is_empty() { text } else { message };
    match (harness, kind) {
        (_, "xpass") => Some(Status::Xpass),
        (_, "timeout" | "test timeout") => Some(Status::Timeout),
        (_, "test abort" | "execution failure") => Some(Status::Error),
        (Harness::Nextest, "flaky failure") => Some(Status::Flaky),
        // piglit writes as a failure whatever its configuration did not expect.
        (Harness::Piglit, "pass" | "warn") => Some(Status::Xpass),
        (Harness::Piglit, "skip" | "notrun") => Some(Status::Skip),
        (Harness::Kernelwatch, _) => None,
        (Harness::CTest, _) => match message {
            "" | "Failed" => None,
            "Timeout" => Some(Status::Timeout),
            _ if message.contains("regular expression") => None,
            _ => Some(Status::Error),
        },
        _ if let Some(status) = pytest::failure(stated) => Some(status),
        _ if matches!(stated, "Test unexpectedly passed." | "Test unexpected passed.") => Some(Status::Xpass),
        _ if stated.starts_with("Test did not finish before configured timeout") => Some(Status::Timeout),
        (Harness::Lit | Harness::Other, "") if message.is_empty() => {
            lit_transcript(text).or((harness == Harness::Lit).then_some(Status::Error))
        }
        _ => None,
    }
}

/// Only the header counts: a test can print `Exit Code: 0` itself.
fn lit_transcript(text: &str) -> Option<Status> {
    let mut lines = text.lines().peekable();
    if lines.next_if_eq(&"Script:").is_some() {
        lines.next();
        lines.find(|line| *line == "--")?;
    }
    let code = lines.next()?.strip_prefix("Exit Code: ")?;
    Some(match lines.next() {
        Some(line) if line.starts_with("Timeout: ") => Status::Timeout,
        _ if code.trim() == "0" => Status::Xpass,
        _ => Status::Fail,
    })
}

pub fn message(case: &TestCase, harness: Harness) -> String {
    let (_, message, text) = parts(case);
    let message = message.trim();
    if text.is_empty() && case.system_out.is_none() {
        return message.to_owned();
    }
    let output = case.system_out.as_deref().unwrap_or_default();
    let pieces = match harness {
        Harness::Kernelwatch if !text.is_empty() => ["", text, ""],
        // Its text is only the place and the reason again, and the place moves.
        Harness::Pytest if case.status.is_skipped() && message != "collection skipped" => [message, "", ""],
        // These say why a test failed in its output only.
        Harness::CTest | Harness::Meson | Harness::Piglit => [message, text, output],
        _ if message.is_empty() && text.is_empty() => ["", "", output],
        _ if !case.status.is_skipped() && says_nothing(message) && says_nothing(text) => {
            [if text.starts_with(message) { "" } else { message }, text, without_preamble(output)]
        }
        _ if text.starts_with(message) || message.strip_prefix("Failed: ") == Some(text) => ["", text, ""],
        _ => [message, text, ""],
    };
    pieces.into_iter().filter(|piece| !piece.is_empty()).collect::<Vec<&str>>().join("\n")
}
