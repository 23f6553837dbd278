//! Reads a text as the unit tests of the readers need it.

use super::Reading;
use crate::model::{Case, Manifest, ReadSettings, Report};

pub fn fixture(path: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn read(text: &str) -> Report {
    read_run(&Manifest::default(), &[text], None)
}

pub fn read_run(manifest: &Manifest, reports: &[&str], console: Option<&str>) -> Report {
    let mut reading = Reading::of_run(manifest, &ReadSettings::default()).unwrap();
    reports.iter().for_each(|text| reading.add("log", text.as_bytes()).unwrap());
    reading.finish_run(manifest, console.map(str::as_bytes)).unwrap()
}

fn cases(report: &Report) -> impl Iterator<Item = Case> {
    report.devices.values().flat_map(|cases| (0..cases.len()).map(|row| cases.get(row)))
}

/// Each case as "ID STATUS".
pub fn statuses(report: &Report) -> Vec<String> {
    cases(report).map(|case| format!("{} {}", case.id, case.status)).collect()
}

pub fn message(report: &Report, id: &str) -> String {
    cases(report).find(|case| case.id == id).unwrap_or_else(|| panic!("no case {id}")).detail.message
}

/// No cut before the end of the last `marker` reads as a complete run.
pub fn assert_no_prefix_is_complete(log: &str, marker: &str) {
    for cut in (0..log.rfind(marker).unwrap() + marker.len()).filter(|cut| log.is_char_boundary(*cut)) {
        let mut reading = Reading::new(None, &ReadSettings::default()).unwrap();
        let read = reading.add("log", &log.as_bytes()[..cut]).and_then(|()| reading.finish());
        assert!(!read.is_ok_and(|report| report.is_complete()), "cut at {cut}");
    }
}
