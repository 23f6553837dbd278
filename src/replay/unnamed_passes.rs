//! Most CI logs name their failures, and only count their passes. A past log cannot be asked for more, so the counts
//! must tell whether a test that it does not name has passed.

use super::past_run::PastUpload;
use crate::formats::{ReadError, bundle};
use crate::model::{Case, Report, Status};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::Arc;

/// What one run of a lane shows.
#[derive(Default)]
struct Tally {
    executed: usize,
    skipped: usize,
    red: Vec<String>,
}

/// Tells the uploads that hide passes which tests they answer for. `lane` is oldest first.
pub fn infer(lane: &mut [PastUpload]) -> Result<()> {
    if !lane.iter().any(|upload| upload.hides_passes) {
        return Ok(());
    }
    let (mut tests, mut tallies) = (BTreeSet::new(), Vec::new());
    for upload in lane.iter() {
        let read = bundle::read::<ReadError>("the bundle", File::open(&upload.bundle)?, |_| Ok(()));
        let report = read.map(|read| read.report).unwrap_or_default();
        tests.extend(named(&report, |status| status != Status::Skip));
        let counts = report.counts();
        tallies.push(Tally {
            executed: counts.executed().saturating_add(report.unnamed.passes),
            skipped: counts.matching(|status| status == Status::Skip).saturating_add(report.unnamed.skips),
            red: named(&report, Status::is_red).collect(),
        });
    }
    // Most runs doubt the same tests, and share one list.
    let mut lists = BTreeMap::new();
    for (upload, doubted) in lane.iter_mut().zip(doubted(&tallies)).filter(|(upload, _)| upload.hides_passes) {
        let list = lists.entry(doubted).or_insert_with_key(|doubted: &BTreeSet<&str>| {
            Arc::new(BTreeSet::from_iter(tests.iter().filter(|test| !doubted.contains(test.as_str())).cloned()))
        });
        upload.manifest.passes_unless_named = Some(list.clone());
    }
    Ok(())
}

fn named(report: &Report, is_wanted: impl Fn(Status) -> bool) -> impl Iterator<Item = String> {
    let rows = report.devices.get(&None).into_iter().flat_map(|cases| (0..cases.len()).map(move |row| (cases, row)));
    let wanted = rows.filter(move |(cases, row)| is_wanted(cases.status(*row)));
    wanted.map(|(cases, row)| cases.id(row)).filter(|test| test != Case::HARNESS)
}

/// For each run, the tests that it may have left out: it executed fewer or skipped more than the nearest run in which
/// they are red. So a test that is skipped, removed, not reached or not yet written has not passed.
fn doubted(runs: &[Tally]) -> Vec<BTreeSet<&str>> {
    // A failure skips the job's later steps, and so hides their skips too.
    let most_skipped = |red: usize| {
        let last_green = runs[..red].iter().rfind(|run| run.red.is_empty());
        let with_later_steps = last_green.filter(|green| green.executed > runs[red].executed);
        with_later_steps.map_or(0, |green| green.skipped).max(runs[red].skipped)
    };
    let bounds = Vec::from_iter((0..runs.len()).map(|red| (runs[red].executed, most_skipped(red))));
    let mut nearest_red: BTreeMap<&str, usize> = BTreeMap::new();
    for (index, run) in runs.iter().enumerate().rev() {
        nearest_red.extend(run.red.iter().map(|test| (test.as_str(), index)));
    }
    let mut doubted = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        nearest_red.extend(run.red.iter().map(|test| (test.as_str(), index)));
        let falls_short = |red: usize| run.executed < bounds[red].0 || run.skipped > bounds[red].1;
        doubted.push(nearest_red.iter().filter(|(_, red)| falls_short(**red)).map(|(test, _)| *test).collect());
    }
    doubted
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each run is how many tests it executed and skipped, and whether `t` is red. Gives `?` where `t` is doubted.
    fn doubts(runs: &[(usize, usize, bool)]) -> String {
        let tally = |(executed, skipped, is_red): &(usize, usize, bool)| Tally {
            executed: *executed,
            skipped: *skipped,
            red: Vec::from_iter(is_red.then(|| "t".to_owned())),
        };
        doubted(&Vec::from_iter(runs.iter().map(tally)))
            .iter()
            .map(|tests| if tests.is_empty() { '.' } else { '?' })
            .collect()
    }

    #[test]
    fn a_test_that_may_have_been_left_out_has_not_passed() {
        assert_eq!(doubts(&[(9, 0, false), (9, 0, true), (9, 0, false), (12, 0, false)]), "....");
        assert_eq!(doubts(&[(9, 0, false), (9, 0, true), (8, 1, false), (12, 1, false)]), "..??", "skipped");
        assert_eq!(doubts(&[(9, 0, true), (8, 1, false), (12, 1, false)]), ".??", "skipped, with no green before");
        assert_eq!(doubts(&[(8, 0, false), (9, 0, true), (8, 0, false)]), "?.?", "added, and removed");
        assert_eq!(doubts(&[(20, 3, false), (9, 0, true), (20, 3, false)]), "...", "a later step has skips of its own");
    }
}
