//! Properties of all readers, over every fixture.

mod consoles;
mod cuts;
mod output;

use super::{ReadError, Reading, write_junit};
use crate::model::{Case, ReadSettings, Report};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::path::Path;
use std::sync::LazyLock;

fn read(bytes: &[u8]) -> Result<Report, ReadError> {
    let mut reading = Reading::new(None, &ReadSettings::default())?;
    reading.add("report", bytes)?;
    reading.finish()
}

pub(super) fn read_text(log: &str) -> Report {
    read(log.as_bytes()).unwrap()
}

pub(super) fn refusal(log: &str) -> String {
    read(log.as_bytes()).unwrap_err().to_string()
}

pub(super) fn fixture(path: &str) -> String {
    let bytes = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Each case as "ID STATUS".
pub(super) fn statuses(report: &Report) -> Vec<String> {
    cases(report).iter().map(|(_, case)| format!("{} {}", case.id, case.status)).collect()
}

pub(super) fn message(report: &Report, id: &str) -> String {
    cases(report).into_iter().find(|(_, case)| case.id == id).unwrap().1.detail.message
}

/// Every fixture that is a report.
static REPORTS: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let folders =
        root.join("junit").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let files = folders
        .chain([root.join("logs"), root.join("benchmarks")])
        .flat_map(|folder| folder.read_dir().unwrap())
        .map(|entry| entry.unwrap().path());
    let mut all: Vec<_> = files
        .map(|path| (path.file_name().unwrap().to_str().unwrap().to_owned(), std::fs::read(&path).unwrap()))
        .collect();
    all.retain(|(name, bytes)| !name.ends_with(".tsv") && read(bytes).is_ok());
    all.sort();
    assert!(all.len() > 55, "{}", all.len());
    all
});

pub(super) fn cases(report: &Report) -> Vec<(Option<String>, Case)> {
    report
        .devices
        .iter()
        .flat_map(|(device, cases)| (0..cases.len()).map(|row| (device.clone(), cases.get(row))))
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_mutation_panics_and_what_is_read_converts_faithfully(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..30usize, prop::sample::select(vec![
            &b""[..], b"<", b">", b"&", b"\"", b"\n", b"\0", b"\xff", b"\\u", b"]]>", b"</testcase>", b"<testcase>", b"<error>",
            b"99999999999999999999999", b"-1", "µ".as_bytes(), b"&#xD800;", b"\x1b[", b",", b"(", b" :: ",
        ])), 1..6)
    ) {
        let consoles = consoles::CONSOLES.iter().map(|(name, log)| (name, log.as_bytes()));
        for (name, bytes) in REPORTS.iter().map(|(name, bytes)| (name, &bytes[..])).chain(consoles) {
            let mut bytes = bytes.to_vec();
            for (at, length, with) in &edits {
                let at = at.index(bytes.len() + 1);
                bytes.splice(at..(at + length).min(bytes.len()), with.iter().copied());
            }
            let Ok(report) = read(&bytes) else { continue };
            let mut converted = Vec::new();
            write_junit(&report, &mut converted).unwrap();
            let back = read(&converted).unwrap();
            prop_assert_eq!((back.is_complete(), back.filtered), (report.is_complete(), report.filtered), "{}", name);
            prop_assert_eq!(cases(&back).len(), cases(&report).len(), "{}", name);
            for (back, mut case) in cases(&back).into_iter().zip(cases(&report)) {
                // JUnit has no place for it, so an outer test is then judged by its whole output.
                case.1.detail.inner = None;
                prop_assert_eq!(back, case, "{}", name);
            }
        }
    }
}

#[test]
fn text_is_the_same_wherever_the_buffer_ends() {
    for padding in 65_440..65_540 {
        let xml = format!(
            "<testsuite>{}<testcase name=\"a\"><failure>x &lt;µ&gt;<![CDATA[ ]] y]]>&amp;</failure></testcase></testsuite>",
            " ".repeat(padding)
        );
        assert_eq!(cases(&read(xml.as_bytes()).unwrap())[0].1.detail.message, "x <µ> ]] y&");
    }
}
