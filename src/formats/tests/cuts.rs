//! A report that is cut short is incomplete or refused, whichever reader takes it.

use super::consoles::{CONSOLES, kind_of};
use super::{REPORTS, cases, fixture, read, read_text, statuses};
use crate::formats::Harness;
use crate::model::Report;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

patterns! {
    /// How each harness ends a run. A log that is cut between two runs cannot be told from a whole one.
    END_OF_RUN = r"(?m)% tests passed|^\W*\[  PASSED  \] \d|Ran \d+ tests? in|^ *Warnings: +\d|#endSession|backends passed|Testing Time: |Total Discovered Tests|\d [a-z]+ in [\d.]+s|no tests ran|(?:PASSED|FAILED|SKIPPED) (?:\d+ of \d+ )?test|\d\) +(?:PASSED|FAILED) ";
}

/// The formats that have one case on each line, and no end marker.
const TABLES: [&str; 5] = [
    "logs/deqp-results.csv",
    "junit/deqp-runner/deqp-runner0.24-vk.results.csv",
    "logs/ggml-csv.csv",
    "logs/ggml-sql.sql",
    "junit/meson/meson1.13-mesa.testlog.jsonl",
];

fn read_if_complete(bytes: &[u8]) -> Option<Report> {
    read(bytes).ok().filter(Report::is_complete)
}

fn has_red(report: &Report) -> bool {
    cases(report).iter().any(|(_, case)| case.status.is_red())
}

/// Where the last word of a console's summary ends, for the summaries that take several lines or end a line.
fn summary_end(name: &str, log: &str) -> Option<usize> {
    let after = |words: &str| log.rfind(words).map(|at| at + words.len());
    match name.rsplit('/').next()?.get(..3)? {
        "lit" => after("%)"),
        "ggm" => after("backends passed"),
        "ope" => after(" tests."),
        "pyt" => after("s =").map(|end| end - 2),
        _ => None,
    }
}

#[test]
fn every_console_reader_has_a_sample() {
    use Harness::*;
    let sampled: Vec<_> = CONSOLES.iter().filter_map(|(_, log)| kind_of(log)).map(|(harness, _)| harness).collect();
    for harness in [CTest, Lit, GoogleTest, BackendOps, OpenclCts, Pytest, Unittest, DeqpBinary] {
        assert!(sampled.contains(&harness), "{harness:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_cut_document_is_complete(anywhere: Index, from_the_end in 1..60usize) {
        let is_document = |name: &str| [".xml", ".json", ".native.txt"].iter().any(|ending| name.ends_with(ending));
        for (name, bytes) in REPORTS.iter().filter(|(name, _)| is_document(name)) {
            let end = bytes.trim_ascii_end().len();
            for cut in [anywhere.index(end), end.saturating_sub(from_the_end)] {
                prop_assert!(read_if_complete(&bytes[..cut]).is_none(), "{} cut at {}", name, cut);
            }
        }
    }

    #[test]
    fn no_console_cut_before_its_summary_is_complete(anywhere: Index, from_the_end in 1..60usize) {
        for (name, log) in CONSOLES.iter() {
            let start = END_OF_RUN.find(log).map_or(log.len(), |end| end.start());
            let end = summary_end(name, log).unwrap_or(start);
            for cut in [anywhere.index(start + 1), end.saturating_sub(from_the_end)] {
                prop_assert!(read_if_complete(&log.as_bytes()[..cut]).is_none(), "{} cut at {}", name, cut);
            }
        }
    }

    #[test]
    fn no_cut_in_its_summary_turns_a_red_run_green(anywhere: Index) {
        let single_runs = CONSOLES.iter().filter(|(_, log)| END_OF_RUN.find_iter(log).count() == 1);
        for (name, log) in single_runs.filter(|(_, log)| has_red(&read_text(log))) {
            let start = END_OF_RUN.find(log).unwrap().start();
            let cut = start + anywhere.index(log.len() - start);
            prop_assert!(read_if_complete(&log.as_bytes()[..cut]).is_none_or(|report| has_red(&report)), "{} cut at {}", name, cut);
        }
    }

    /// A cut between two rows cannot show.
    #[test]
    fn no_table_loses_the_row_that_is_cut(anywhere: Index) {
        for name in TABLES {
            let table = fixture(name);
            let (kept, lost) = table.as_bytes().split_at(anywhere.index(table.len()));
            if kept.ends_with(b"\n") { continue; }
let Some(report) = read_if_complete(kept) else { continue };
            let row_end = kept.len() + memchr::memchr(b'\n', lost).unwrap_or(lost.len());
            prop_assert_eq!(statuses(&report), statuses(&read_text(&table[..row_end])), "{} cut at {}", name, kept.len());
        }
    }

    /// A cut before a section's heading has ended cannot show.
    #[test]
    fn no_program_cut_inside_a_section_is_complete(sections_before in 0..4usize, anywhere: Index) {
        let heading = |n: usize| format!("Input type is FP{}\n", 8 << n);
        let body = "Average kernel time: 0.25 ms\nPASS";
        let earlier: String = (0..sections_before).map(|n| format!("{}{body}\n", heading(n))).collect();
        let log = format!("{earlier}{}{}", heading(sections_before), &body[..anywhere.index(body.len())]);
        prop_assert!(read_if_complete(log.as_bytes()).is_none(), "{}", log);
    }
}
