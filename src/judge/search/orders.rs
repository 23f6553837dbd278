//! What a job should search for, by a run's verdict.

use crate::judge::thresholds::PATIENCE;
use crate::model::{
    Cause, Change, IncidentTrigger, Kind, Note, Reason, Run, Sha, SpeedChange, Status, TestId, Verdict,
};

/// A day on which more than this many tests break needs no search of each.
pub const MOST_TESTS: usize = 50;
/// Known failures cost two trials together, so far more of them are checked.
pub const MOST_KNOWN_TESTS: usize = 1000;
const MOST_RANGES: usize = 3;

/// Changes that one search can settle.
pub struct Question<'a> {
    /// The good end. `None` where only repeats can help.
    pub good: Option<&'a Sha>,
    pub changes: Vec<&'a Change>,
}

/// Benchmarks that trials against older code can settle.
pub struct SpeedQuestion<'a> {
    pub good: &'a Sha,
    /// Worst first.
    pub suspects: Vec<TestId>,
    /// Those with too little history, which the job must screen itself.
    pub unscreened: &'a [TestId],
}

impl Question<'_> {
    /// The commit at which all of the new failures' tests last passed in their environment, if there is one.
    pub fn last_clean(&self) -> Option<&Sha> {
        let mut each = self.changes.iter().filter(|change| !change.is_excused_by_older_run()).map(|change| {
            let evidence = change.evidence.as_ref()?;
            let has_passed_here =
                change.before.is_some_and(Status::is_passing) && evidence.environment_changes.is_empty();
            if has_passed_here { evidence.compared_with.as_ref().map(|(_, commit)| commit) } else { None }
        });
        let first = each.next()??;
        each.all(|commit| commit == Some(first)).then_some(first)
    }
}

/// Whether trials can say more of a change. One that holds nothing back may be a race that has shown once, a lost
/// device may be its first victim's doing, and a bad runner need not be behind all that fails on it.
fn is_open(change: &Change, verdict: &Verdict) -> bool {
    let is_first_victim = || verdict.incidents.iter().any(|incident| incident.first_victim == Some(change.test));
    match change.evidence.as_ref().map(|evidence| &evidence.reason) {
        _ if change.kind.is_of_speed() => false,
        _ if change.blocks() || change.awaits_retest() => true,
        Some(Reason::MixedAttempts { attempts, .. }) => change.kind.is_new() && *attempts <= PATIENCE as usize,
        Some(Reason::Incident { trigger: IncidentTrigger::DeviceLost(_), .. }) => is_first_victim(),
        Some(Reason::OnBadRunner(_)) => true,
        _ => false,
    }
}

/// The changes that are open, by the old code that they were compared with. After them come the failures that
/// only a run older than the base excuses, since their fix may lie between.
pub fn questions<'a>(run: &'a Run, verdict: &'a Verdict) -> Vec<Question<'a>> {
    let mut questions: Vec<Question<'_>> = Vec::new();
    for change in verdict.changes.iter().filter(|change| is_open(change, verdict)) {
        let compared_with = change.evidence.as_ref().and_then(|evidence| Some(&evidence.compared_with.as_ref()?.1));
        let is_explained = change.cause() == Some(Cause::Expectation);
        let good = run.role.base().or(compared_with).filter(|good| **good != run.commit && !is_explained);
        match questions.iter_mut().find(|question| question.good == good) {
            Some(question) => question.changes.extend((question.changes.len() < MOST_TESTS).then_some(change)),
            None => questions.push(Question { good, changes: vec![change] }),
        }
    }
    questions.truncate(MOST_RANGES);
    let known = verdict.changes.iter().filter(|change| change.is_excused_by_older_run()).take(MOST_KNOWN_TESTS);
    let (known, base) = (Vec::from_iter(known), run.role.base());
    match questions.iter_mut().find(|question| question.good == base) {
        _ if known.is_empty() || base.is_none() => {}
        Some(question) => question.changes.extend(known),
        None => questions.push(Question { good: base, changes: known }),
    }
    questions
}

/// On trunk, later runs show a gain at no cost.
pub fn speed_question<'a>(run: &'a Run, verdict: &'a Verdict) -> Option<SpeedQuestion<'a>> {
    let is_open = |change: &&Change| match change.kind {
        Kind::Slower => change.blocks() && change.cause() != Some(Cause::Machine),
        Kind::MaybeSlower => true,
        Kind::MaybeFaster => run.role.base().is_some(),
        _ => false,
    };
    let mut open = Vec::from_iter(verdict.changes.iter().filter(is_open));
    open.sort_by_key(|change| (change.kind, change.speed().map(SpeedChange::rank)));
    let unscreened = verdict.notes.iter().find_map(|note| match note {
        Note::Unscreened { benchmarks, old } => Some((&benchmarks[..], old.as_ref())),
        _ => None,
    });
    let (unscreened, baseline) = unscreened.unwrap_or_default();
    let compared_with = || Some(&open.first()?.evidence.as_ref()?.compared_with.as_ref()?.1);
    let good = run.role.base().or_else(compared_with).or(baseline).filter(|good| **good != run.commit)?;
    let suspects = Vec::from_iter(open.iter().take(MOST_TESTS).map(|change| change.test));
    (!unscreened.is_empty() || !suspects.is_empty()).then_some(SpeedQuestion { good, suspects, unscreened })
}
