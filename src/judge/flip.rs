//! A flip: a test that both failed and passed where nothing had changed to explain it.

use super::environment::SameEnvironment;
use crate::model::{Policy, Run, Sha, Status};
use std::collections::BTreeMap;
use std::ops::Range;

/// A longer row of failures between two passes was a break, and its fix.
const LONGEST_EPISODE: usize = 4;

/// What one run showed of a test.
#[derive(Debug, Clone, Copy)]
pub struct Mark<'a> {
    pub commit: &'a Sha,
    pub side: Side,
}

/// Whether a run was for or against.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Red,
    Clean,
    /// Clean, but only on a retry within the run.
    Retried,
}

impl Side {
    /// The side of a status, where failing is red. `None` for one that is neither.
    pub fn of(status: Status) -> Option<Self> {
        match status {
            Status::Fail | Status::Error | Status::Timeout => Some(Self::Red),
            Status::Pass | Status::Xpass => Some(Self::Clean),
            Status::Flaky => Some(Self::Retried),
            Status::Skip | Status::Xfail => None,
        }
    }
}

/// A short time for which a test was red.
#[derive(Debug, Clone, PartialEq)]
pub struct Episode {
    /// Its indexes among the marks.
    pub marks: Range<usize>,
    /// It passed on a retry or at the same commit, or failed alone between two passes.
    pub is_flip: bool,
}

/// The episodes in one environment's marks, which are oldest first.
pub fn episodes(marks: &[Mark<'_>]) -> Vec<Episode> {
    let (mut episodes, mut end) = (Vec::new(), 0);
    for row in marks.chunk_by(|a, b| a.side == Side::Red && b.side == Side::Red) {
        let start = end;
        end += row.len();
        let (before, after) = (marks[..start].last(), marks.get(end));
        let came_and_went = before.is_some() && after.is_some();
        let passed_just_before = before.is_some_and(|pass| pass.commit == row[0].commit);
        let passed_on_retest = after.is_some_and(|pass| pass.commit == row[row.len() - 1].commit);
        let is_flip = passed_on_retest || (row.len() == 1 && (came_and_went || passed_just_before));
        match row[0].side {
            Side::Retried => episodes.push(Episode { marks: start..end, is_flip: true }),
            Side::Red if row.len() <= LONGEST_EPISODE && (is_flip || came_and_went) => {
                episodes.push(Episode { marks: start..end, is_flip })
            }
            Side::Red | Side::Clean => {}
        }
    }
    episodes
}

/// A row of runs, oldest first, in which to count many tests' flips from their statuses alone.
pub struct FlipCounter<'a> {
    runs: &'a [&'a Run],
    /// The indexes of each environment's runs.
    by_environment: Vec<Vec<usize>>,
}

impl<'a> FlipCounter<'a> {
    /// Sorts the runs by their environment, once.
    pub fn over(runs: &'a [&'a Run], policy: &'a Policy) -> Self {
        let (mut same, mut by_environment) = (SameEnvironment::new(policy), BTreeMap::<_, Vec<usize>>::new());
        runs.iter()
            .enumerate()
            .for_each(|(index, run)| by_environment.entry(same.id(&run.environment)).or_default().push(index));
        Self { runs, by_environment: by_environment.into_values().collect() }
    }

    /// How often a test flipped, given its status in each run.
    pub fn count(&self, statuses: &[Option<Status>]) -> usize {
        let mark = |index: &usize| Some(Mark { commit: &self.runs[*index].commit, side: Side::of(statuses[*index]?)? });
        let all = self.by_environment.iter().flat_map(|runs| episodes(&Vec::from_iter(runs.iter().filter_map(mark))));
        all.filter(|episode| episode.is_flip).count()
    }
}
