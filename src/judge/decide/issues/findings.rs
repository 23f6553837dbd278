//! The findings that a lane's recent verdicts give, and how they revise those that issues hold.

use super::standing::{course, is_clean};
use super::trunk::Trunk;
use crate::judge::runs::environment::EnvironmentId;
use crate::judge::runs::position::LONGEST_RANGE;
use crate::judge::thresholds::REPEATED;
use crate::model::Narrowing;
use crate::model::{
    Cause, Change, Evidence, Finding, Kind, Onset, Pattern, Reason, Run, RunId, Slowdown, Standing, Status, TestId,
};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

/// Whether a change on trunk is worth an issue: it blocks, or shows a flaky test or a bad runner.
pub fn is_reportable(change: &Change) -> bool {
    change.evidence.as_ref().is_some_and(|evidence| {
        let is_bad_runner = matches!(evidence.reason, Reason::BadRunner { .. });
        !evidence.is_echo && (evidence.blocks || evidence.flaky.is_some() || is_bad_runner)
    })
}

fn is_searched(finding: &Finding) -> bool {
    finding.onset.narrowing.as_ref().is_some_and(|part| part.trials > 0)
}

type Key = (TestId, Kind, EnvironmentId);

/// By the last good run, the first bad one, its shard and what is left of the range.
type Onsets = HashMap<(Option<RunId>, RunId, Option<u32>, Option<Box<Narrowing>>), Arc<Onset>>;

/// The latest time that each test turned red in each environment.
pub struct Current<'t, 'a> {
    trunk: &'t Trunk<'a>,
    findings: BTreeMap<Key, Finding>,
}

impl<'t, 'a> Current<'t, 'a> {
    /// The findings in the trunk's verdicts.
    pub fn of(trunk: &'t Trunk<'a>) -> Self {
        let (mut current, mut onsets) = (Self { trunk, findings: BTreeMap::new() }, Onsets::new());
        for (index, judged) in trunk.runs.iter().enumerate() {
            let reportable = judged.verdict.changes.iter().filter(|change| is_reportable(change));
            for next in reportable.filter_map(|change| finding(trunk, index, change, &mut onsets)) {
                let key = current.key(&next);
                let finding = match current.findings.remove(&key) {
                    Some(earlier) if !is_other_trouble(trunk, &earlier, &next) => succeed(trunk, earlier, next),
                    _ => next,
                };
                current.findings.insert(key, finding);
            }
        }
        current.findings.values_mut().for_each(|finding| course(finding, trunk).record_in(finding));
        current
    }

    fn key(&self, finding: &Finding) -> Key {
        (finding.test, finding.kind, self.trunk.environment_of(&finding.onset))
    }

    /// Updates a finding that an issue holds, and takes its successor out.
    pub fn revise(&mut self, held: &mut Finding) {
        let (trunk, id, key) = (self.trunk, held.id, self.key(held));
        let (is_in_window, disproof) = (trunk.index_of(held.onset.first_bad.0).is_some(), disproof(trunk, held));
        // Whatever goes wrong after a fix is another finding.
        let follows_fix = |next: &Finding| {
            next.onset.first_bad.1 != held.onset.first_bad.1
                && next.pattern == Pattern::Always
                && course(held, trunk).standing.is_settled()
        };
        match self.findings.remove(&key) {
            Some(next) if disproof.is_none() && (is_other_trouble(trunk, held, &next) || follows_fix(&next)) => {
                self.findings.insert(key, next);
                course(held, trunk).record_in(held);
            }
            Some(next) if is_in_window => *held = Finding { id, ..next },
            Some(next) => {
                *held = Finding { id, ..succeed(trunk, held.clone(), next) };
                course(held, trunk).record_in(held);
            }
            None => match disproof {
                Some(reason) => held.standing = Standing::Disproved(Box::new(reason)),
                None => course(held, trunk).record_in(held),
            },
        }
    }

    /// Settles a finding in the issue that holds it, so that another issue can take it up.
    pub fn release(&mut self, held: &mut Finding) {
        self.findings.insert(self.key(held), Finding { id: None, ..held.clone() });
        held.standing = Standing::Disproved(Box::new(held.reason.clone()));
        held.pattern = Pattern::Always;
    }

    /// Takes in a finding that has left its issue.
    pub fn take_back(&mut self, finding: Finding) {
        self.findings.insert(self.key(&finding), Finding { id: None, ..finding });
    }

    /// Those that came and were fixed since the last review.
    pub fn missed(&self) -> impl Iterator<Item = &Finding> {
        let is_unseen = |run: RunId| self.trunk.index_of(run).is_some_and(|index| self.trunk.runs[index].is_unseen);
        let fixed = self.findings.values().filter(|finding| matches!(finding.standing, Standing::Fixed(_)));
        fixed.filter(move |finding| !finding.onset.is_backfill && is_unseen(finding.onset.first_bad.0))
    }

    /// Those that no issue holds, and that are still red.
    pub fn into_open(self) -> impl Iterator<Item = Finding> {
        let trunk = self.trunk;
        // A failure that outgrew its expectation was marked from the start, and nobody has seen it yet.
        let has_outgrown = |finding: &Finding| {
            let first = trunk.index_of(finding.onset.first_bad.0).and_then(|run| trunk.status(run, finding));
            finding.standing == Standing::Disabled && first == Some(Status::Xfail)
        };
        self.findings.into_values().filter(move |finding| {
            (finding.standing == Standing::Open || has_outgrown(finding))
                && !(finding.onset.is_backfill && finding.clean_runs > 0)
        })
    }
}

/// Whether `next` has a cause of its own: a test that is flaky, or has kept failing, now fails in other words. Until a
/// failure has repeated, nothing tells its noise.
pub fn is_other_trouble(trunk: &Trunk<'_>, earlier: &Finding, next: &Finding) -> bool {
    if [earlier.kind, next.kind].contains(&Kind::Slower) {
        // Each step has its own. Two reports of one step overlap.
        let last_good = next.onset.last_good.as_ref().and_then(|(run, _)| trunk.index_of(*run));
        let follows = last_good.is_some() && last_good >= trunk.index_of(earlier.onset.first_bad.0);
        return earlier.kind != next.kind || follows;
    }
    let is_alike = (earlier.status, &earlier.signature) == (next.status, &next.signature)
        || earlier.signature.is_empty()
        || next.signature.is_empty();
    let [start, end] = [earlier, next].map(|finding| trunk.index_of(finding.onset.first_bad.0));
    let has_repeated = start.zip(end).is_none_or(|(start, end)| start.abs_diff(end) >= REPEATED);
    match (&earlier.pattern, &next.pattern) {
        (Pattern::Flaky(_), Pattern::Always) => !is_alike,
        (Pattern::Always, Pattern::Always | Pattern::Flaky(_)) => !is_alike && has_repeated,
        (Pattern::Flaky(_), Pattern::Flaky(_)) | (Pattern::OnRunner(_), _) | (_, Pattern::OnRunner(_)) => false,
    }
}

pub fn is_open_flake(finding: &Finding) -> bool {
    matches!(finding.pattern, Pattern::Flaky(_)) && finding.standing == Standing::Open
}

/// Makes `held` the later of two findings of one flake.
pub fn follow_flake(trunk: &Trunk<'_>, held: &mut Finding, other: Finding) {
    if trunk.index_of(other.onset.first_bad.0) > trunk.index_of(held.onset.first_bad.0) {
        *held = Finding { id: held.id, ..succeed(trunk, held.clone(), other) };
    }
}

/// The finding once `next` follows `earlier`. The first bad commit moves only after a pass.
fn succeed(trunk: &Trunk<'_>, earlier: Finding, next: Finding) -> Finding {
    let start = trunk.index_of(earlier.onset.first_bad.0).unwrap_or(0);
    let end = trunk.index_of(next.onset.first_bad.0).unwrap_or(0);
    // A race comes and goes, and still has the culprit that the search found.
    if is_searched(&earlier)
        && matches!((&earlier.pattern, &next.pattern), (Pattern::Flaky(_), _) | (_, Pattern::Flaky(_)))
        && earlier.signature == next.signature
    {
        return Finding {
            pattern: if next.pattern == Pattern::Always { earlier.pattern.clone() } else { next.pattern },
            ..earlier
        };
    }
    if earlier.kind == Kind::Slower {
        return earlier;
    }
    if earlier.pattern != next.pattern || has_passed(trunk, &earlier, start..end) {
        return next;
    }
    let excerpt = if next.signature == earlier.signature { earlier.excerpt.clone() } else { next.excerpt };
    Finding { status: next.status, signature: next.signature, excerpt, ..earlier }
}

/// Whether any of the runs is clean in the finding's environment.
fn has_passed(trunk: &Trunk<'_>, finding: &Finding, mut runs: Range<usize>) -> bool {
    let environment = trunk.environment_of(&finding.onset);
    runs.any(|run| {
        trunk.environment(run, finding.onset.shard) == environment
            && trunk.status(run, finding).is_some_and(|status| is_clean(status, finding))
    })
}

/// Where a run's changes began, for those that were compared with the same run as `evidence`.
fn onset(trunk: &Trunk<'_>, run: &Run, evidence: &Evidence) -> Onset {
    let narrowing = evidence.narrowing.as_deref();
    let good = narrowing.map(|part| &part.last_good).or(evidence.compared_with.as_ref().map(|(_, commit)| commit));
    let bad = narrowing.map_or(&run.commit, |part| &part.first_bad);
    let line = || trunk.timeline.line(&run.commit).skip_while(|commit| *commit != bad);
    let range: Vec<_> = line().take_while(|sha| Some(*sha) != good).take(LONGEST_RANGE).cloned().collect();
    let has_gap = line().nth(range.len()) != good;
    Onset {
        lane: trunk.lane.clone(),
        branch: trunk.branch.to_owned(),
        command: run.command.clone(),
        recipe: run.recipe.clone(),
        narrowing: narrowing.cloned(),
        is_backfill: run.is_backfill,
        shard: evidence.shard,
        environment: run.environment_of(evidence.shard).clone(),
        environment_changes: evidence.environment_changes.clone(),
        last_good: evidence.compared_with.clone(),
        first_bad: (run.id, run.commit.clone()),
        period: if has_gap {
            good.and_then(|good| trunk.timeline.time(good).zip(trunk.timeline.time(&run.commit)))
        } else {
            None
        },
        date: Some(run.committed.unwrap_or(run.time).min(run.time)),
        range,
    }
}

fn finding(trunk: &Trunk<'_>, index: usize, change: &Change, onsets: &mut Onsets) -> Option<Finding> {
    let (run, evidence, test) = (trunk.runs[index].run, change.evidence.as_ref()?, trunk.present_id(change.test));
    let name = trunk.names.get(&test)?.clone();
    let between =
        (evidence.compared_with.as_ref().map(|(good, _)| *good), run.id, evidence.shard, evidence.narrowing.clone());
    let mut finding = Finding {
        id: None,
        onset: onsets.entry(between).or_insert_with(|| Arc::new(onset(trunk, run, evidence))).clone(),
        test,
        name,
        unnamed: Vec::new(),
        is_archived: false,
        kind: if change.kind == Kind::NewFlaky { Kind::NewFail } else { change.kind },
        status: change.after?,
        cause: evidence.cause?,
        reason: evidence.reason.clone(),
        lapsed_expectation: match &evidence.reason {
            Reason::ExpectationLapsed(lapsed) => Some(lapsed.clone()),
            _ => None,
        },
        pattern: Pattern::Always,
        signature: evidence.signature.clone(),
        excerpt: evidence.excerpt.clone(),
        square: evidence.square.clone(),
        slowdown: change.speed().map(|speed| Slowdown { ratio: speed.ratio, recovery: speed.recovery.clone() }),
        standing: Standing::Open,
        has_culprit: evidence.culprit.is_some(),
        clean_runs: 0,
    };
    if let Some(runner) = evidence.reason.bad_runner() {
        finding.pattern = Pattern::OnRunner(runner.to_owned());
    } else if let Some(flips) = evidence.flaky
        && (!evidence.blocks || has_passed(trunk, &finding, index + 1..trunk.runs.len()))
    {
        finding.pattern = Pattern::Flaky(flips);
        if !is_searched(&finding) {
            (finding.cause, finding.reason, finding.square) = (Cause::Flaky, Reason::FlakyOnTrunk(flips), None);
            finding.has_culprit = false;
        }
    }
    Some(finding)
}

/// Why the run that showed a finding no longer does.
fn disproof(trunk: &Trunk<'_>, held: &Finding) -> Option<Reason> {
    let index = trunk.index_of(held.onset.first_bad.0)?;
    let verdict = trunk.runs[index].verdict;
    match verdict.red_change(trunk.id_in(index, held.test)) {
        Some(change) if is_reportable(change) => None,
        Some(change) => change.evidence.as_ref().map(|evidence| evidence.reason.clone()),
        // With its baseline deleted, or its own results damaged, nothing speaks against it.
        None if trunk.runs[index].run.counts.executed() == 0 => None,
        None => verdict.baseline.map(Reason::NotNewAgainst),
    }
}
