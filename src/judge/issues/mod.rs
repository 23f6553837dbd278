//! The life of issues: open, extend, revise, close, reopen and cap.

mod sameness;
mod standing;

use crate::model::{
    Cause, Change, Finding, Issue, IssueState, Kind, Lane, Outcomes, Run, Settings, Standing, TestId, Verdict,
};
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, HashMap};

use super::Timeline;

/// A recent trunk run.
#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub run: &'a Run,
    pub verdict: &'a Verdict,
    pub results: &'a dyn Outcomes,
}

/// One branch of one lane, as it stands.
pub struct Trunk<'a> {
    pub lane: &'a Lane,
    pub branch: &'a str,
    pub timeline: &'a Timeline<'a>,
    /// Oldest first.
    pub runs: Vec<Judged<'a>>,
    /// The name of every test with a change that `is_reportable`.
    pub names: &'a HashMap<TestId, String>,
    pub policy: &'a Settings,
}

/// Whether a change on trunk is worth an issue.
pub fn is_reportable(change: &Change) -> bool {
    change.kind.is_new() && change.blocks()
}

type Key = (TestId, Kind, crate::model::Environment);

fn key(finding: &Finding) -> Key {
    (finding.test, finding.kind, finding.environment.clone())
}

/// Brings `issues`, oldest first, up to date with a lane. New ones are appended.
pub fn reconcile(issues: &mut Vec<Issue>, trunk: &Trunk<'_>, now: Timestamp) {
    let mut current = trunk.findings();
    let mut owners: HashMap<(TestId, Kind), usize> = HashMap::new();
    for (at, issue) in issues.iter_mut().enumerate().rev() {
        let state = issue.state;
        for held in issue.findings.iter_mut().filter(|held| held.lane == *trunk.lane && held.branch == trunk.branch) {
            if trunk.revise(held, state, &mut current, now)
                && state != IssueState::Open
                && !matches!(state, IssueState::ClosedByPerson(_))
            {
                issue.state = IssueState::Open;
            }
            if issue.state == IssueState::Open {
                owners.entry((held.test, held.kind)).or_insert(at);
            }
        }
    }
    let mut joined: Option<(usize, Finding)> = None;
    for finding in current.into_values().filter(|finding| finding.standing == Standing::Open) {
        // Thousands of findings come from one run, and belong where the first of them went.
        let beside = joined.as_ref().filter(|(_, last)| sameness::same_origin(last, &finding)).map(|(at, _)| *at);
        let at = match owners.get(&(finding.test, finding.kind)) {
            Some(owner) => *owner,
            None => {
                let at = beside.unwrap_or_else(|| home(issues, &finding, trunk.policy, now));
                joined = Some((at, finding.clone()));
                at
            }
        };
        owners.insert((finding.test, finding.kind), at);
        issues[at].findings.push(finding);
    }
    close_settled(issues, now);
}

pub fn close_settled(issues: &mut [Issue], now: Timestamp) {
    for issue in issues.iter_mut().filter(|issue| issue.state == IssueState::Open) {
        if issue.findings.iter().all(|finding| finding.standing.is_settled()) {
            issue.state = IssueState::Closed(now);
        } else {
            forget_settled(&mut issue.findings);
        }
    }
}

/// An issue that stays open would otherwise hold every test that ever passed through it.
fn forget_settled(findings: &mut Vec<Finding>) {
    const KEPT: usize = 200;
    let mut surplus = findings.iter().filter(|finding| finding.standing.is_settled()).count().saturating_sub(KEPT);
    findings.retain(|finding| {
        let forgotten = surplus > 0 && finding.standing.is_settled();
        surplus -= usize::from(forgotten);
        !forgotten
    });
}

/// The open issue with the finding's cause, or else a new one, or else the day's overflow.
fn home(issues: &mut Vec<Issue>, finding: &Finding, policy: &Settings, now: Timestamp) -> usize {
    let open = |issue: &Issue| issue.state == IssueState::Open;
    if let Some(at) =
        issues.iter().position(|issue| open(issue) && !issue.overflow && sameness::belongs(finding, issue))
    {
        return at;
    }
    let today = |issue: &Issue| now.duration_since(issue.opened) < SignedDuration::from_hours(24);
    let overflow = issues.iter().filter(|issue| today(issue) && !issue.overflow).count() >= policy.issues_per_day;
    issues.iter().position(|issue| overflow && issue.overflow && open(issue) && today(issue)).unwrap_or_else(|| {
        issues.push(Issue { id: None, opened: now, state: IssueState::Open, overflow, findings: Vec::new() });
        issues.len() - 1
    })
}

impl Trunk<'_> {
    /// The latest time that each test turned red in each environment.
    fn findings(&self) -> BTreeMap<Key, Finding> {
        let mut latest: HashMap<_, (&Judged<'_>, &Change)> = HashMap::new();
        for judged in &self.runs {
            for change in judged.verdict.changes.iter().filter(|change| is_reportable(change)) {
                let held =
                    latest.entry((change.test, change.kind, &judged.run.environment)).or_insert((judged, change));
                // Of one commit's attempts, the first counts.
                if held.0.run.commit != judged.run.commit {
                    *held = (judged, change);
                }
            }
        }
        let findings = latest.into_values().filter_map(|(judged, change)| self.finding(judged, change));
        let mut found: BTreeMap<Key, Finding> = findings.map(|finding| (key(&finding), finding)).collect();
        found.values_mut().for_each(|finding| finding.standing = standing::standing(finding, &self.runs, self.policy));
        found
    }

    fn finding(&self, judged: &Judged<'_>, change: &Change) -> Option<Finding> {
        let (run, evidence) = (judged.run, change.evidence.as_ref()?);
        let good = evidence.compared_with.as_ref().map(|(_, commit)| commit);
        let range: Vec<_> =
            self.timeline.line(&run.commit).take_while(|sha| Some(*sha) != good).take(250).cloned().collect();
        let gap = self.timeline.line(&run.commit).nth(range.len()) != good;
        Some(Finding {
            lane: self.lane.clone(),
            branch: self.branch.to_owned(),
            test: change.test,
            name: self.names.get(&change.test)?.clone(),
            kind: change.kind,
            status: change.after?,
            cause: evidence.cause?,
            sentence: evidence.sentence.clone(),
            signature: evidence.signature.clone(),
            excerpt: evidence.excerpt.clone(),
            command: run.command.clone(),
            environment: run.environment.clone(),
            environment_changes: evidence.environment_changes.clone(),
            square: evidence.square.clone(),
            last_good: evidence.compared_with.clone(),
            first_bad: (run.id, run.commit.clone()),
            period: good.filter(|_| gap).and_then(|good| self.timeline.time(good).zip(self.timeline.time(&run.commit))),
            range,
            standing: Standing::Open,
        })
    }

    /// Updates a finding that an issue holds, and takes its successor out of `current` if the issue
    /// is to keep it. Returns whether the finding is red anew.
    fn revise(
        &self,
        held: &mut Finding,
        state: IssueState,
        current: &mut BTreeMap<Key, Finding>,
        now: Timestamp,
    ) -> bool {
        let successor = current.remove(&key(held));
        let closed = match state {
            IssueState::Open => None,
            IssueState::Closed(at) | IssueState::ClosedByPerson(at) => Some(at),
        };
        match (successor, closed) {
            (Some(next), None) if next.first_bad.1 == held.first_bad.1 || !next.standing.is_settled() => *held = next,
            (_, None) if matches!(held.standing, Standing::Withdrawn(_)) => {}
            (_, None) => {
                held.standing = self
                    .disproof(held)
                    .map_or_else(|| standing::standing(held, &self.runs, self.policy), Standing::Disproved)
            }
            (Some(next), Some(at)) if next.standing == Standing::Open => {
                let recent =
                    now.duration_since(at) <= SignedDuration::from_hours(24 * i64::from(self.policy.reopen_days));
                if next.first_bad.1 == held.first_bad.1 || (recent && next.signature == held.signature) {
                    *held = next;
                    return true;
                }
                current.insert(key(&next), next);
            }
            (_, Some(_)) => {}
        }
        false
    }

    /// Why the run that showed a finding no longer does.
    fn disproof(&self, held: &Finding) -> Option<String> {
        let Some(judged) = self.runs.iter().find(|judged| judged.run.id == held.first_bad.0) else {
            return match &held.standing {
                Standing::Disproved(reason) => Some(reason.clone()),
                _ => None,
            };
        };
        let changes = &judged.verdict.changes;
        // Changes are sorted by kind, cause and test.
        let find = |cause: Cause| {
            let at = changes.binary_search_by_key(&(held.kind, Some(cause), held.test), |change| {
                (change.kind, change.cause(), change.test)
            });
            at.ok().map(|at| &changes[at])
        };
        match <Cause as strum::VariantArray>::VARIANTS.iter().find_map(|cause| find(*cause)) {
            Some(change) if is_reportable(change) => None,
            Some(change) => change.evidence.as_ref().map(|evidence| evidence.sentence.clone()),
            // With its baseline deleted, nothing speaks against it.
            None => judged
                .verdict
                .baseline
                .map(|run| format!("Against run {run}, which is now its baseline, it is not new.")),
        }
    }
}
