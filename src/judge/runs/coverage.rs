//! Coverage: whether a run tested what its lane normally tests.

use crate::judge::thresholds::{NOTICEABLE, UNUSUAL};
use crate::model::{Counts, Problem, Run, RunId, Status};

/// The keys that say that there was a device.
const DEVICE_KEYS: [&str; 2] = ["gpu", "driver"];

/// What a lane's latest trunk run with coverage had.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct UsualCount {
    pub run: RunId,
    /// The tests that passed, or failed as expected.
    count: usize,
    /// All its results.
    results: usize,
    device_keys: [bool; 2],
}

pub fn as_expected(counts: &Counts) -> usize {
    counts.matching(|status| status.is_passing() || status == Status::Xfail)
}

/// Whether too few tests went as expected, beside the `usual` number.
pub fn has_shrunk(count: usize, usual: usize) -> bool {
    usize::from(UNUSUAL) * count < usual && count + NOTICEABLE <= usual
}

fn device_keys(run: &Run) -> [bool; 2] {
    DEVICE_KEYS.map(|key| run.environments().all(|environment| environment.get(key).is_some()))
}

impl UsualCount {
    /// The usual count once `run` has run on trunk. Only a whole run with coverage changes it.
    pub fn after(run: &Run, before: Option<Self>) -> Option<Self> {
        let has_coverage = run.is_whole() && !run.is_cut_off && shortfall(run, &run.counts, before).is_none();
        let own = || Self {
            run: run.id,
            count: as_expected(&run.counts).saturating_sub(run.nesting.count_passes_of_red_days()),
            results: run.counts.matching(|_| true),
            device_keys: device_keys(run),
        };
        has_coverage.then(own).or(before)
    }
}

/// Why a run that ended well lacks coverage all the same. `counts` include what it inherits from earlier attempts.
pub fn shortfall(run: &Run, counts: &Counts, usual: Option<UsualCount>) -> Option<Problem> {
    if counts.matching(Status::is_passing) == 0 {
        return Some(Problem::NonePassed);
    }
    if run.is_accepted {
        return None;
    }
    let usual = usual?;
    let present = device_keys(run);
    if let Some(lost) = (0..DEVICE_KEYS.len()).find(|key| usual.device_keys[*key] && !present[*key]) {
        return Some(Problem::EnvironmentLost(DEVICE_KEYS[lost].to_owned()));
    }
    let (count, results) = (as_expected(counts), counts.matching(|_| true));
    if run.is_filtered() {
        None
    } else if has_shrunk(count, usual.count) {
        Some(Problem::Shrunk { count, usual: usual.count })
    } else if run.ends_in_failure && run.nesting.is_empty() && results + NOTICEABLE <= usual.results {
        // A harness that stops at its first failure leaves a report that looks whole. ctest's console has its total.
        Some(Problem::StoppedAtFailure { results, usual: usual.results })
    } else {
        None
    }
}

/// What the harness or the runner says is missing, once `earlier` attempts have supplied the shards not run again.
pub fn unfinished(run: &Run, earlier: &[&Run]) -> Vec<Problem> {
    let mut whole = run.clone();
    for shard in run.missing_shards() {
        whole.parts.extend(earlier.iter().flat_map(|attempt| &attempt.parts).find(|part| part.shard == shard).cloned());
    }
    let mut problems = whole.problems();
    // Running a few tests again does not make up for a run that was cut short.
    let unfiltered: Vec<&&Run> = earlier.iter().filter(|attempt| !attempt.is_filtered()).collect();
    if run.is_filtered() && !unfiltered.is_empty() && unfiltered.iter().all(|attempt| !attempt.is_complete()) {
        problems.push(Problem::FilteredRetry);
    }
    problems
}

pub fn may_lack_device(run: &Run) -> bool {
    device_keys(run).contains(&false)
}

/// Whether a run lacks a key that says that there is a device, and that the run before it had.
pub fn has_lost_device_key(run: &Run, before: &Run) -> bool {
    device_keys(before).into_iter().zip(device_keys(run)).any(|(had, has)| had && !has)
}
