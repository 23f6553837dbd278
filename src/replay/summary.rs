//! What a replay has found. It is the `--json` output, so fields can only be added.

use super::past_run::Skipped;
use crate::model::still_broken;
use crate::model::{
    Conclusion, EnvironmentChange, Finding, Issue, IssueState, Lane, Pattern, PostKey, RepoId, Standing, Status,
    Verdict,
};
use crate::report::rollout::{Job, rollouts};
use crate::store::Store;
use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default, Serialize)]
pub struct Summary {
    pub runs: usize,
    pub lanes: Vec<Lane>,
    pub breaks: Vec<IssueLine>,
    pub flakes: Vec<IssueLine>,
    /// Lanes that tested too little, or went silent.
    pub outages: Vec<IssueLine>,
    pub environment_changes: Vec<EnvironmentLine>,
    /// How many tests were red in the first run of each lane that had any. Nothing shows when those broke.
    pub red_from_the_start: BTreeMap<String, usize>,
    #[serde(flatten)]
    pub outcomes: Outcomes,
    pub skipped: Vec<SkippedLine>,
}

/// An issue that would have been opened.
#[derive(Serialize)]
pub struct IssueLine {
    pub title: String,
    pub opened: Timestamp,
    pub closed: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct EnvironmentLine {
    /// When a machine first showed it.
    pub time: Timestamp,
    pub changes: Vec<EnvironmentChange>,
    pub lanes: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct SkippedLine {
    pub job: String,
    pub workflow_run: u64,
    pub why: String,
}

/// The jobs that were red on GitHub, by the verdict that each would have had at the time.
#[derive(Clone, Copy, Default, Serialize)]
pub struct RedRuns {
    pub total: usize,
    pub new_failures: usize,
    pub nothing_new: usize,
    pub incomplete: usize,
    /// A lane's first run has nothing to be compared with.
    pub first: usize,
}

/// What the verdicts said at the time.
#[derive(Default, Serialize)]
pub struct Outcomes {
    pub red_runs: RedRuns,
    /// How many jobs were incomplete, by their first reason.
    pub incomplete: BTreeMap<String, usize>,
}

impl Outcomes {
    /// `verdicts` are those of one job.
    pub fn count(&mut self, is_red: bool, verdicts: &[Verdict]) {
        if let Some(problem) = verdicts.iter().find_map(|verdict| verdict.problems.first()) {
            *self.incomplete.entry(problem.to_string()).or_default() += 1;
        }
        if is_red {
            self.red_runs.count(verdicts);
        }
    }
}

impl RedRuns {
    fn count(&mut self, verdicts: &[Verdict]) {
        self.total += 1;
        *match verdicts.iter().map(|verdict| verdict.conclusion).max() {
            Some(Conclusion::Failure) => &mut self.new_failures,
            Some(Conclusion::Incomplete) | None => &mut self.incomplete,
            Some(Conclusion::Success) if verdicts.iter().any(|verdict| verdict.baseline.is_none()) => &mut self.first,
            Some(Conclusion::Success) => &mut self.nothing_new,
        } += 1;
    }
}

impl From<&Skipped> for SkippedLine {
    fn from(Skipped { job, workflow_run, why }: &Skipped) -> Self {
        Self { job: job.clone(), workflow_run: *workflow_run, why: why.to_string() }
    }
}

impl Summary {
    /// What a database that has lived through a history holds.
    pub async fn of(store: &Store, repo: RepoId) -> Result<Self> {
        let (mut summary, mut histories) = (Self::default(), Vec::new());
        for lane in store.lanes(repo).await? {
            histories.push((store.history(repo, lane.id).await?, lane.lane));
        }
        let runs =
            histories.iter().flat_map(|(history, lane)| history.runs.iter().map(move |stored| (lane, &stored.run)));
        summary.runs = runs.clone().count();
        summary.environment_changes = environment_lines(&Job::all(runs));
        summary.lanes = histories.iter().map(|(_, lane)| lane.clone()).collect();
        for (history, lane) in &histories {
            let red = history.runs.first().map_or(0, |first| first.run.counts.matching(Status::is_red));
            summary.red_from_the_start.extend((red > 0).then(|| (lane.to_string(), red)));
        }
        for issue in store.issues(repo, Timestamp::UNIX_EPOCH).await? {
            let Some(id) = issue.id else { continue };
            let Some(post) = store.post(repo, &PostKey::Issue(id)).await? else { continue };
            let closed = if let IssueState::Closed(at) = issue.state { Some(at) } else { None };
            summary.list_for(&issue).push(IssueLine { title: post.wanted.title, opened: issue.opened, closed });
        }
        Ok(summary)
    }

    fn list_for(&mut self, issue: &Issue) -> &mut Vec<IssueLine> {
        // A failure that passes when its job is run again is disproved.
        let is_chance = |finding: &&Finding| {
            matches!(finding.pattern, Pattern::Flaky(_)) || matches!(finding.standing, Standing::Disproved(_))
        };
        if issue.findings.is_empty() {
            &mut self.outages
        } else if still_broken(&issue.findings_to_tell()).iter().all(is_chance) {
            &mut self.flakes
        } else {
            &mut self.breaks
        }
    }
}

/// One line for each change, however many machines made it.
fn environment_lines(jobs: &[Job<'_>]) -> Vec<EnvironmentLine> {
    let mut lines: Vec<EnvironmentLine> = Vec::new();
    for rollout in rollouts(jobs) {
        let lanes = rollout.lanes.iter().map(ToString::to_string);
        match lines.iter_mut().find(|line| line.changes == rollout.changes) {
            Some(line) => line.lanes.extend(lanes),
            None => lines.push(EnvironmentLine {
                time: rollout.job.run.time,
                lanes: lanes.collect(),
                changes: rollout.changes,
            }),
        }
    }
    lines
}
