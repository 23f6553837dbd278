//! What only the console tells of tests that a report has: sanitizers' findings, why an xdist worker died, what a
//! failing test printed, an XPASS that pytest's JUnit hides, and lit's features.

use super::Harness;
use super::input::{Budget, Input};
use super::lines::Lines;
use super::native::lit_setup;
use super::native::pytest::WORKER_CRASHED;
use super::sanitizer::{self, Findings, Scanner};
use super::tidy::tidy;
use crate::model::limits::Limit;
use crate::model::{Case, Detail, Report, Status};
use std::collections::HashMap;
use std::io::Read;

/// Whether a console is worth reading for this.
pub fn may_be_in(console: &[u8]) -> bool {
    let has = |text: &str| memchr::memmem::find(console, text.as_bytes()).is_some();
    sanitizer::may_be_in(console) || has("] node down: ") || has(" xpassed") || lit_setup::may_be_in(console)
}

/// Turns into an XPASS each pass that pytest's console calls one.
fn xpasses(report: &mut Report, console: &Report) {
    let told = console.devices.values().flat_map(|told| {
        let rows = (0..told.len()).filter(|row| told.status(*row) == Status::Xpass);
        rows.map(|row| (Harness::Pytest.key(&told.id(row)), &told.detail(row).message))
    });
    let reasons = HashMap::<String, &String>::from_iter(told);
    if reasons.is_empty() {
        return;
    }
    for cases in report.devices.values_mut() {
        for row in 0..cases.len() {
            let reason = reasons.get(&Harness::Pytest.key(&cases.id(row)));
            if let (Status::Pass, Some(reason)) = (cases.status(row), reason) {
                cases.replace(
                    row,
                    Case { status: Status::Xpass, ..cases.get(row).with_message(*reason).with_timing(None) },
                );
            }
        }
    }
}

/// Adds to a case what the console has of it beyond its report.
pub fn case(case: &mut Case, console: &Detail) {
    let (console_message, detail) = (console.message.as_str(), &mut case.detail);
    // Most harnesses print a test's own lines among those of its failure.
    let has_more = || console_message.lines().any(|line| !detail.message.contains(line.trim()));
    if detail.output.is_none()
        && let Some(output) = console.output.as_deref().or_else(|| has_more().then_some(console_message))
    {
        detail.add_output(output);
    }
    if console_message.starts_with(WORKER_CRASHED) && case.detail.message.contains(WORKER_CRASHED) {
        console_message.clone_into(&mut case.detail.message);
    }
    Findings::of(console_message).fail(case);
}

/// Does so for every failure in a console, and returns the findings of tests that the report lacks.
pub fn report(report: &mut Report, console: &Report) -> Result<Findings, Limit> {
    xpasses(report, console);
    report.lit.join(console.lit.clone());
    let mut unowned = Findings::of(console.unfinished.as_ref().map_or("", |place| &place.output));
    for (device, told) in &console.devices {
        for row in (0..told.len()).filter(|row| told.status(*row).is_failing()) {
            let (id, detail) = (told.id(row), told.detail(row));
            // ctest's JUnit has only the outer tests.
            let mut ids = [Some(id.as_str()), id.split_once(": ").map(|(outer, _)| outer)].into_iter().flatten();
            let device = if report.devices.contains_key(device) { device.as_deref() } else { None };
            let cases = report.cases(device)?;
            match ids.find_map(|id| cases.find(id)) {
                Some(row) => {
                    let mut own = cases.get(row);
                    case(&mut own, detail);
                    cases.replace(row, tidy(own));
                }
                None => unowned.append(Findings::of(&detail.message)),
            }
        }
    }
    Ok(unowned)
}

/// The findings in output whose tests we cannot tell apart.
pub fn findings_in(output: impl Read) -> Findings {
    let (budget, mut lines, mut scanner) = (Budget::default(), Lines::default(), Scanner::default());
    let mut input = Input::new(output, &budget);
    while let Some(line) = lines.next(&mut input) {
        scanner.line(line);
    }
    Findings::take_from(&mut scanner)
}
