//! Whether two failures are one.

use super::cohort::Trace;
use super::history::{HEAD, History, RunIndex, TestResult};
use crate::model::{FAR_WORSE, Inside, Likeness, Sizes, Status, TestId, signature};

/// How often trunk must have switched between two messages for them to be one failure.
const SWITCHES: usize = 3;

/// Most pairs are, and their messages are never unpacked.
fn is_plainly_alike((a, b): (Likeness, Likeness)) -> bool {
    let sizes = a.sizes.unwrap_or(Sizes::NONE).with(b.sizes.unwrap_or(Sizes::NONE));
    (a.signature, a.rest) == (b.signature, b.rest) && !sizes.may_differ_by(FAR_WORSE)
}

impl History<'_> {
    /// A failure's message without what differs from one time to the next.
    pub fn signature(&self, result: TestResult) -> String {
        signature(&self.detail(result).message)
    }

    /// The signature for a red result's evidence.
    pub fn quoted_signature(&self, red: TestResult) -> String {
        let has_room = self.likeness(red).is_none_or(|likeness| self.cohorts.borrow_mut().quotes(likeness));
        if red.status.is_failing() && has_room { self.signature(red) } else { String::new() }
    }

    /// The first test that was asked for, of those that are alike in every run.
    pub fn leader(&self, test: TestId) -> TestId {
        if let Some(leader) = self.cohorts.borrow().known_leader(test).or(self.is_harness_case(test).then_some(test)) {
            return leader;
        }
        let traces: Vec<Trace> = (0..self.runs.len()).map(|run| self.trace(run, test)).collect();
        self.cohorts.borrow_mut().enrol(test, &traces)
    }

    fn trace(&self, run: RunIndex, test: TestId) -> Trace {
        let results = self.runs[run].results;
        let status = results.status(test);
        if matches!(status, None | Some(Status::Pass | Status::Skip)) {
            return Trace { status, ..Trace::default() };
        }
        let row = self.incidents(run).row_of(test);
        Trace {
            status,
            likeness: results.likeness(test),
            incident: row.map(|row| (row.position, row.victims[0] == test, self.blamed_for_loss(run).contains(&test))),
            is_quoted: run == HEAD || self.runs[HEAD].reruns.contains(&run),
        }
    }

    /// Whether `other` shows what `red` shows: an XPASS, or a failure that `red` is like and no worse than.
    pub fn fails_alike(&self, other: TestResult, red: TestResult) -> bool {
        if !other.status.is_failing() || !red.status.is_failing() {
            return other.status == Status::Xpass && red.status == Status::Xpass;
        }
        if other.status == red.status && self.likeness(other).zip(self.likeness(red)).is_some_and(is_plainly_alike) {
            return true;
        }
        if self.is_far_worse(red, other) || self.fails_more_inside(red, other) {
            return false;
        }
        if other.status == red.status && self.detail(other).message == self.detail(red).message {
            return true;
        }
        let pair = [other, red].map(|result| (result.status, self.signature(result)));
        pair[0] == pair[1] || self.switches(red, &pair) >= SWITCHES
    }

    /// Whether `other` fails as `red` does, but far less.
    pub fn fails_less(&self, other: TestResult, red: TestResult) -> bool {
        let is_same =
            other.status == red.status && red.status.is_failing() && self.signature(other) == self.signature(red);
        is_same && !self.fails_alike(other, red)
    }

    fn fails_more_inside(&self, red: TestResult, other: TestResult) -> bool {
        let [now, then] = [red, other].map(|result| self.detail(result).message.as_str());
        now != then && Inside::of(now).exceeds(&Inside::of(then))
    }

    fn earlier_failures(&self, red: TestResult) -> impl Iterator<Item = TestResult> {
        self.earlier
            .clone()
            .filter_map(move |run| self.reported(run, red.test))
            .filter(|result| result.status.is_failing())
    }

    /// Whether an error dwarfs that of `other`, and trunk's recent worst too.
    fn is_far_worse(&self, red: TestResult, other: TestResult) -> bool {
        self.detail(red).measurements.iter().any(|(name, now)| {
            let dwarfs = |old: TestResult| self.detail(old).measurements.get(name).map(|old| now.dwarfs(old));
            dwarfs(other) == Some(true) && self.earlier_failures(red).all(|old| dwarfs(old) != Some(false))
        })
    }

    fn switches(&self, red: TestResult, pair: &[(Status, String); 2]) -> usize {
        let side = |result: TestResult| {
            let shown = (result.status, self.signature(result));
            pair.iter().position(|side| *side == shown)
        };
        let here = self.earlier_failures(red).filter(|result| result.environment == red.environment);
        let sides: Vec<usize> = here.filter_map(side).collect();
        sides.windows(2).filter(|step| step[0] != step[1]).count()
    }
}
