//! What only the console tells of tests that a report has: sanitizers' findings, why an xdist worker died, an XPASS
//! that pytest's JUnit hides, and lit's features.

use super::input::{Budget, Input};
use super::lines::Lines;
use super::native::lit_setup;
use super::native::pytest::WORKER_CRASHED;
use super::sanitizer::{self, Findings, Scanner};
use super::tidy::tidy;
use super::{Harness, merge};
use crate::model::limits::Limit;
use crate::model::{Case, Report, Status};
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
        rows.map(|row| (merge::key(Harness::Pytest, &told.id(row)), &told.detail(row).message))
    });
    let reasons = HashMap::<String, &String>::from_iter(told);
    if reasons.is_empty() {
        return;
    }
    for cases in report.devices.values_mut() {
        for row in 0..cases.len() {
            let reason = reasons.get(&merge::key(Harness::Pytest, &cases.id(row)));
            if let (Status::Pass, Some(reason)) = (cases.status(row), reason) {
                cases.replace(row, Case { status: Status::Xpass, ..cases.get(row).with_message(*reason) });
            }
        }
    }
}

/// Adds to a case what its message in the console has beyond its report's.
pub fn case(case: &mut Case, console_message: &str) {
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
            let (id, message) = (told.id(row), &told.detail(row).message);
            // ctest's JUnit has only the outer tests.
            let mut ids = [Some(id.as_str()), id.split_once(": ").map(|(outer, _)| outer)].into_iter().flatten();
            let device = if report.devices.contains_key(device) { device.as_deref() } else { None };
            let cases = report.cases(device)?;
            match ids.find_map(|id| cases.find(id)) {
                Some(row) => {
                    let mut own = cases.get(row);
                    case(&mut own, message);
                    cases.replace(row, tidy(own));
                }
                None => unowned.append(Findings::of(message)),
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
