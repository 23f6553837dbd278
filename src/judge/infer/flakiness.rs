//! A test's flaky history: the short times for which it was red on trunk, and then passed again.

use crate::judge::observe::{FailureId, Sample};
use crate::judge::thresholds::LONGEST_EPISODE;
use crate::model::{Flips, Policy};
use std::collections::BTreeSet;

/// A short row of failures in one environment.
pub struct Episode<'s> {
    failures: Vec<&'s Sample>,
    /// It passed on a retry or at the same commit, or failed alone between two passes.
    pub is_flip: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Flakiness {
    pub flips: Flips,
    /// How often it fails by chance. `None` without a flaky history.
    pub rate: Option<f64>,
}

/// The runs of commits that pass or have the failure, by environment.
fn marks(samples: &[Sample], failure: FailureId) -> Vec<&Sample> {
    let is_mark = |sample: &&Sample| sample.is_run_of_commit() && (sample.is_clean() || sample.shows(failure));
    let mut marks = Vec::from_iter(samples.iter().filter(is_mark));
    marks.sort_by_key(|mark| mark.environment);
    marks
}

/// `samples` are oldest first.
pub fn episodes(samples: &[Sample], failure: FailureId) -> Vec<Episode<'_>> {
    let mut episodes = Vec::new();
    for marks in marks(samples, failure).chunk_by(|a, b| a.environment == b.environment) {
        let mut end = 0;
        for row in marks.chunk_by(|a, b| a.shows(failure) && b.shows(failure)) {
            let (before, after) = (marks[..end].last(), marks.get(end + row.len()));
            end += row.len();
            let came_and_went = before.is_some() && after.is_some();
            let passed_just_before = before.is_some_and(|pass| pass.code == row[0].code);
            let passed_on_retest = after.is_some_and(|pass| pass.code == row[row.len() - 1].code);
            let is_flip = passed_on_retest || (row.len() == 1 && (came_and_went || passed_just_before));
            if row[0].shows(failure) && row.len() <= LONGEST_EPISODE && (is_flip || came_and_went) {
                episodes.push(Episode { failures: row.to_vec(), is_flip });
            }
        }
    }
    episodes
}

/// How often a test flipped.
pub fn count_flips(samples: &[Sample]) -> usize {
    episodes(samples, FailureId::JUDGED).iter().filter(|episode| episode.is_flip).count()
}

/// A flaky history is enough episodes, of which at least one is a flip. The rate leaves the episode of `judged` out.
pub fn flakiness(samples: &[Sample], failure: FailureId, judged: &Sample, policy: &Policy) -> Flakiness {
    let episodes = episodes(samples, failure);
    let is_own = |episode: &&Episode<'_>| episode.failures.iter().any(|red| red.run == judged.run);
    let own: usize = episodes.iter().filter(is_own).map(|episode| episode.failures.len()).sum();
    let flips = Flips {
        commits: BTreeSet::from_iter(episodes.iter().map(|episode| episode.failures[0].code)).len(),
        failures: episodes.iter().map(|episode| episode.failures.len()).sum(),
        runs: marks(samples, failure).chunk_by(|a, b| a.run == b.run).count(),
    };
    let is_flaky = flips.commits >= policy.flake_flips && episodes.iter().any(|episode| episode.is_flip);
    Flakiness { flips, rate: is_flaky.then(|| (flips.failures - own) as f64 / (flips.runs - own).max(1) as f64) }
}
