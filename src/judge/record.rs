//! The runs of a context with their results, and how they stand to one another.

use super::context::{Context, Mode};
use super::incident::Incidents;
use crate::model::{Detail, Outcomes, Run, RunId, Settings, Sha, Status, TestId, signature};
use std::cell::OnceCell;
use std::collections::HashMap;

pub type ResultsByRun<'a> = HashMap<RunId, &'a dyn Outcomes>;

/// A run's place in `Record::entries`.
pub type Index = usize;
pub const HEAD: Index = 0;

/// How often trunk must have switched between two messages for them to be one failure.
const SWITCHES: usize = 3;

pub struct Entry<'a> {
    pub run: &'a Run,
    pub results: &'a dyn Outcomes,
    /// The other attempts, control runs included, latest first.
    pub attempts: Vec<Index>,
    /// The earlier attempts that it inherits from, latest first.
    inherits: Vec<Index>,
    /// It ran only some shards or tests, so the rest of an earlier attempt stands.
    partial: bool,
    /// Why it is incomplete, counting what it inherits.
    pub problems: Vec<String>,
    /// The nearest trunk runs of other commits in its environment.
    pub previous: Option<Index>,
    pub next: Option<Index>,
    /// How many trunk runs are before it.
    pub place: usize,
    pub incidents: OnceCell<Incidents>,
}

pub struct Record<'a> {
    pub entries: Vec<Entry<'a>>,
    /// Oldest first.
    pub trunk: Vec<Index>,
    pub mode: Mode<'a>,
    pub first: Option<RunId>,
    pub policy: &'a Settings,
}

/// A test's result, and the run that it comes from.
#[derive(Debug, Clone, Copy)]
pub struct Seen {
    pub run: Index,
    pub test: TestId,
    pub status: Status,
}

impl<'a> Record<'a> {
    /// `results` must have every run of the context.
    pub fn new(context: &Context<'a>, results: &ResultsByRun<'a>, policy: &'a Settings) -> Self {
        let runs: Vec<&Run> = context.runs().collect();
        let trunk: Vec<Index> =
            context.trunk.iter().filter_map(|run| runs.iter().position(|other| other.id == run.id)).collect();
        let local = matches!(context.mode, Mode::Local { .. });
        let entry = |(index, run): (Index, &&'a Run)| {
            let mut attempts: Vec<Index> =
                (0..runs.len()).filter(|other| !local && *other != index && runs[*other].is_attempt_of(run)).collect();
            attempts.sort_by_key(|other| std::cmp::Reverse(runs[*other].turn()));
            let earlier = |other: &Index| runs[*other].role == run.role && runs[*other].turn() < run.turn();
            let inherits: Vec<Index> = attempts.iter().copied().filter(earlier).collect();
            let own_place = trunk.iter().position(|other| *other == index);
            let place = own_place.or_else(|| trunk.iter().position(|other| runs[*other].same_code(run)));
            let place = place.filter(|_| index != HEAD).unwrap_or(context.earlier);
            let neighbour = |other: &&Index| {
                runs[**other].environment == run.environment && (local || !runs[**other].same_code(run))
            };
            Entry {
                run,
                results: results[&run.id],
                partial: run.is_filtered() || !run.missing_shards().is_empty(),
                problems: problems(run, &inherits.iter().map(|other| runs[*other]).collect::<Vec<&Run>>()),
                previous: trunk[..place].iter().rev().find(neighbour).copied(),
                next: trunk[place..]
                    .iter()
                    .filter(|other| **other != index)
                    .find(neighbour)
                    .copied()
                    .filter(|_| run.role.base().is_none()),
                attempts,
                inherits,
                place,
                incidents: OnceCell::new(),
            }
        };
        let entries = runs.iter().enumerate().map(entry).collect();
        Self { entries, trunk, mode: context.mode, first: context.first, policy }
    }

    pub fn run(&self, index: Index) -> &'a Run {
        self.entries[index].run
    }

    /// The trunk runs before a run, nearest first.
    pub fn before(&self, index: Index) -> impl Iterator<Item = Index> {
        self.trunk[..self.entries[index].place].iter().rev().copied()
    }

    /// The trunk and control runs of a commit, latest first.
    pub fn runs_of(&self, commit: &Sha) -> Vec<Index> {
        let wanted = |index: &Index| self.run(*index).commit == *commit && self.run(*index).role.base().is_none();
        let mut found: Vec<Index> = (1..self.entries.len()).filter(wanted).collect();
        found.sort_by_key(|index| std::cmp::Reverse(self.run(*index).turn()));
        found
    }

    /// What the run itself reported.
    pub fn own(&self, run: Index, test: TestId) -> Option<Seen> {
        Some(Seen { run, test, status: self.entries[run].results.status(test)? })
    }

    /// The run's result, or the one that it inherits.
    pub fn seen(&self, run: Index, test: TestId) -> Option<Seen> {
        let (entry, own) = (&self.entries[run], self.own(run, test));
        if entry.inherits.is_empty() || own.is_some_and(|seen| seen.status.ran()) {
            return own;
        }
        let mut earlier = entry.inherits.iter().filter_map(|attempt| self.own(*attempt, test));
        match earlier.clone().find(|seen| seen.status.ran()).or_else(|| earlier.next()) {
            Some(seen) if seen.status.is_red() || (own.is_none() && entry.partial) => Some(seen),
            _ => own,
        }
    }

    pub fn detail(&self, seen: Seen) -> &'a Detail {
        self.entries[seen.run].results.detail(seen.test)
    }

    /// Whether a test that is absent from the run does not exist there.
    pub fn is_exhaustive(&self, run: Index) -> bool {
        self.entries[run].problems.is_empty() && !self.run(run).is_filtered()
    }

    pub fn span(&self) -> usize {
        self.entries.iter().map(|entry| entry.results.span()).max().unwrap_or(0)
    }

    pub fn executed(&self, run: Index) -> usize {
        if self.entries[run].inherits.is_empty() {
            return self.run(run).counts.executed();
        }
        (0..self.span()).filter_map(|test| self.seen(run, TestId::at(test))).filter(|seen| seen.status.ran()).count()
    }

    pub fn signature(&self, seen: Seen) -> String {
        signature(&self.detail(seen).message)
    }

    /// Whether `other` shows what `red` shows: an XPASS, or a failure alike.
    pub fn shows(&self, other: Seen, red: Seen) -> bool {
        if !other.status.is_failing() || !red.status.is_failing() {
            return other.status == Status::Xpass && red.status == Status::Xpass;
        }
        if other.status == red.status && self.detail(other).message == self.detail(red).message {
            return true;
        }
        let pair = [other, red].map(|seen| (seen.status, self.signature(seen)));
        pair[0] == pair[1] || self.switches(red, &pair) >= SWITCHES
    }

    fn switches(&self, red: Seen, pair: &[(Status, String); 2]) -> usize {
        let environment = &self.run(red.run).environment;
        let history = self.before(HEAD).filter(|run| self.run(*run).environment == *environment);
        let failures = history.filter_map(|run| self.own(run, red.test)).filter(|seen| seen.status.is_failing());
        let sides: Vec<usize> = failures
            .filter_map(|seen| {
                let shown = (seen.status, self.signature(seen));
                pair.iter().position(|side| *side == shown)
            })
            .collect();
        sides.windows(2).filter(|step| step[0] != step[1]).count()
    }
}

/// Whether a result is the opposite of `red`: a pass to a failure, an XFAIL to an XPASS.
pub fn contradicts(other: Seen, red: Seen) -> bool {
    if red.status == Status::Xpass { other.status == Status::Xfail } else { other.status.is_passing() }
}

fn problems(run: &Run, earlier: &[&Run]) -> Vec<String> {
    let mut whole = run.clone();
    for shard in run.missing_shards() {
        whole.parts.extend(earlier.iter().flat_map(|attempt| &attempt.parts).find(|part| part.shard == shard).cloned());
    }
    let mut problems = whole.problems();
    // Running a few tests again does not make up for a run that was cut short.
    let unfiltered: Vec<&&Run> = earlier.iter().filter(|attempt| !attempt.is_filtered()).collect();
    if run.is_filtered() && !unfiltered.is_empty() && unfiltered.iter().all(|attempt| !attempt.is_complete()) {
        problems.push("this attempt is filtered, and no earlier one was complete".to_owned());
    }
    problems
}
