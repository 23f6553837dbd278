//! Meson's testlog.json: one object for each test.

use super::add;
use crate::formats::input::Input;
use crate::formats::sanitizer::Findings;
use crate::formats::{Fault, json};
use crate::model::{Case, Report, Status};
use serde::Deserialize;

patterns! {
    TAP = r"^(not )?ok\b\s*(\d*)\s*([^#]*)(?:#\s*((?i:skip\S*|todo))\b\s*(.*)|#.*)?$";
}

#[derive(Deserialize)]
struct Test {
    name: String,
    result: String,
    duration: Option<f32>,
    stdout: Option<String>,
    stderr: Option<String>,
}

pub fn read(input: &mut Input<'_>) -> Result<Report, Fault> {
    json::each_document(input, |test: Test, report| {
        let status = match test.result.as_str() {
            "OK" => Status::Pass,
            "FAIL" => Status::Fail,
            "SKIP" | "IGNORED" => Status::Skip,
            "EXPECTEDFAIL" => Status::Xfail,
            "UNEXPECTEDPASS" => Status::Xpass,
            "TIMEOUT" => Status::Timeout,
            "INTERRUPT" => {
                report.problem("Meson was interrupted");
                return Ok(());
            }
            _ => Status::Error,
        };
        let stdout = test.stdout.unwrap_or_default();
        let (subtests, whole) = subtests(&test.name, &stdout);
        // The log does not say which tests speak TAP, so subtests stand for a test only if they add up to its result.
        let red = subtests.iter().any(|case| case.status.is_red());
        let explained = whole && matches!((status, red), (Status::Pass | Status::Skip, false) | (Status::Fail, true));
        let said = format!("{stdout}\n{}", test.stderr.unwrap_or_default());
        let findings = Findings::of(&said);
        if !explained || !findings.is_empty() {
            let mut case = Case { seconds: test.duration, ..Case::new(test.name, status).with_message(said) };
            findings.fail(&mut case);
            add(report, None, case)?;
        }
        if !explained && !status.is_failing() {
            return Ok(());
        }
        subtests.into_iter().try_for_each(|case| add(report, None, case).map(drop))
    })
}

/// The TAP results in a test's output, named as in Meson's JUnit, and whether they fill the plan.
fn subtests(parent: &str, stdout: &str) -> (Vec<Case>, bool) {
    let Some(planned) =
        stdout.lines().find_map(|line| line.strip_prefix("1..")?.split_whitespace().next()?.parse::<usize>().ok())
    else {
        return (Vec::new(), false);
    };
    let case = |(at, found): (usize, regex::Captures<'_>)| {
        let directive = found.get(4).map(|word| word.as_str().eq_ignore_ascii_case("todo"));
        let status = match (found.get(1).is_none(), directive) {
            (true, None) => Status::Pass,
            (true, Some(false)) => Status::Skip,
            (true, Some(true)) => Status::Xpass,
            (false, Some(true)) => Status::Xfail,
            (false, _) => Status::Fail,
        };
        let number = if found[2].is_empty() { (at + 1).to_string() } else { found[2].to_owned() };
        Case::new(format!("{parent} {number} {}", found[3].trim()).trim_end(), status)
            .with_message(found.get(5).map_or("", |why| why.as_str()))
    };
    let cases: Vec<Case> =
        stdout.lines().filter_map(|line| TAP.captures(line.trim_end())).enumerate().map(case).collect();
    let whole = planned > 0 && cases.len() == planned;
    (cases, whole)
}
