//! Loads what the states of tests and lanes rest on.

use super::Bot;
use crate::judge::Timeline;
use crate::judge::places::{InEnvironment, environments};
use crate::judge::state::{LaneState, Place, Stack, is_stale, lane_state, stacked};
use crate::model::{Counts, Run, RunId, Status, Statuses, TestId};
use crate::store::{Packed, Repo, StoredRun, Want};
use anyhow::{Context, Result};
use std::collections::{BTreeMap, HashMap};
use tokio::task::block_in_place;

/// How far back the environments that run seldom are looked for.
const MOST_RUNS: usize = 500;
/// How many runs tell how often a lane runs.
const RECENT: usize = 10;
const MOST_COUNTS_KEPT: usize = 5000;

/// One branch of one lane.
pub struct BranchState {
    /// `None` if it has no run.
    pub state: Option<LaneState>,
    pub is_stale: bool,
    /// The environments that speak for it, the latest last.
    pub places: Vec<Place>,
}

/// The state of every test in some stacks.
pub struct TestStates {
    results: HashMap<RunId, Packed>,
    /// Each stack's top run, and its states where they are not just that run's statuses.
    stacks: Vec<(RunId, Option<Packed>)>,
}

impl TestStates {
    pub fn of_stacks(&self) -> Vec<&Packed> {
        self.stacks.iter().map(|(top, merged)| merged.as_ref().unwrap_or(&self.results[top])).collect()
    }

    /// The run that has the result behind a test's state.
    pub fn source(&self, stack: &Stack, test: TestId) -> Option<RunId> {
        let status = |run: RunId| self.results[&run].status(test);
        stack.test_state(status).map(|(_, run)| run).filter(|run| status(*run).is_some())
    }
}

impl Bot {
    /// The stack of each list's last run. The lists are of one lane, and each of one environment.
    pub async fn stacks(&self, repo: &Repo, timeline: &Timeline<'_>, lists: &[Vec<&Run>]) -> Result<Vec<Stack>> {
        let lists = Vec::from_iter(lists.iter().map(|runs| stacked(runs, timeline)));
        let distinct =
            Vec::from_iter(BTreeMap::from_iter(lists.iter().flatten().map(|run| (run.id, *run))).into_values());
        let gists = self.gists(repo, timeline, &distinct).await?;
        let gists: HashMap<RunId, _> = distinct.iter().map(|run| run.id).zip(gists).collect();
        Ok(lists
            .into_iter()
            .filter_map(|runs| Stack::new(runs.into_iter().map(|run| (run.clone(), gists[&run.id].clone()))))
            .collect())
    }

    /// Each run with what it inherits from its earlier attempts, of `all`.
    pub async fn attempt_stacks(
        &self,
        repo: &Repo,
        timeline: &Timeline<'_>,
        runs: &[&Run],
        all: &[&Run],
    ) -> Result<Vec<Stack>> {
        let is_attempt = |run: &Run, other: &Run| {
            other.commit == run.commit
                && other.role == run.role
                && other.order_in_commit() < run.order_in_commit()
                && (other.is_attempt_of(run, &repo.policy.soft_environment) || other.shares_workflow_run(run))
        };
        let lists =
            runs.iter().map(|run| all.iter().copied().filter(|other| is_attempt(run, other)).chain([*run]).collect());
        self.stacks(repo, timeline, &Vec::from_iter(lists)).await
    }

    /// The same, for any one run.
    pub async fn attempt_stack(&self, repo: &Repo, stored: &StoredRun) -> Result<Stack> {
        let (history, siblings) = (self.store.history(repo.id, stored.lane).await?, self.sibling_runs(stored).await?);
        let timeline = history.timeline();
        let all = Vec::from_iter(timeline.runs().iter().copied().chain(&siblings));
        self.attempt_stacks(repo, &timeline, &[&stored.run], &all).await?.pop().context("a run has no stack")
    }

    pub async fn test_states(&self, stacks: &[&Stack]) -> Result<TestStates> {
        let runs = stacks.iter().flat_map(|stack| stack.layers()).map(|layer| layer.run.id);
        let results = self.store.results(&Vec::from_iter(runs), Want::Statuses).await?;
        let merged = |stack: &Stack| {
            let layers = Vec::from_iter(stack.layers().iter().map(|layer| (layer.run.id, &results[&layer.run.id])));
            let status = |run: RunId, test: TestId| layers.iter().find(|(id, _)| *id == run)?.1.status(test);
            let span = layers.iter().map(|(_, packed)| packed.span()).max().unwrap_or(0);
            Packed::of_statuses(span, |test| Some(stack.test_state(|run| status(run, test))?.0))
        };
        let stacks = block_in_place(|| {
            stacks.iter().map(|stack| (stack.top().run.id, (stack.layers().len() > 1).then(|| merged(stack)))).collect()
        });
        Ok(TestStates { results, stacks })
    }

    pub async fn branch_state(&self, repo: &Repo, timeline: &Timeline<'_>, branch: &str) -> Result<BranchState> {
        let runs = timeline.latest(branch, MOST_RUNS);
        let all = environments(&runs, &repo.policy);
        let stacks = self.stacks(repo, timeline, &Vec::from_iter(all.iter().map(|one| one.runs.clone()))).await?;
        let mut places = Vec::new();
        for (at, (stack, InEnvironment { is_replaced, .. })) in stacks.into_iter().zip(&all).enumerate() {
            let successors = all[at + 1..]
                .iter()
                .filter(|_| *is_replaced)
                .filter_map(|later| later.runs.iter().find(|run| timeline.sets_usual_count(run)));
            let red = self.red_in(&stack, &Vec::from_iter(successors.map(|run| run.id))).await?;
            places.push(Place { stack, is_replaced: *is_replaced, red });
        }
        // A run of a few tests does not make up for a whole one that found no device.
        let latest = [runs.last(), runs.iter().rfind(|run| !run.is_filtered())];
        places.retain(|place| latest.iter().flatten().any(|last| place.speaks(last)));
        let is_stale = is_stale(&runs[runs.len().saturating_sub(RECENT)..], self.store.now());
        Ok(BranchState { state: lane_state(&places, is_stale), is_stale, places })
    }

    /// The tests whose state is red, but for those that the first run of a later environment had red too.
    async fn red_in(&self, stack: &Stack, successors: &[RunId]) -> Result<Counts> {
        if !stack.may_be_red() || (stack.layers().len() == 1 && successors.is_empty()) {
            return Ok(stack.top().run.counts.only(Status::is_red));
        }
        // Counting takes as long as the suite is large, and the overview asks each time.
        let layers = stack
            .layers()
            .iter()
            .map(|layer| (layer.run.id, layer.run.counts.executed(), layer.gist.problems.is_empty()));
        let key = (Vec::from_iter(layers), successors.to_vec());
        if let Some(known) = self.red_counts.lock().await.get(&key) {
            return Ok(known.clone());
        }
        let (states, later) =
            (self.test_states(&[stack]).await?, self.store.results(successors, Want::Statuses).await?);
        let own = states.of_stacks()[0];
        let is_taken_over = |test: TestId| later.values().any(|run| run.status(test).is_some_and(Status::is_red));
        let red = |test: TestId| own.status(test).filter(|status| status.is_red() && !is_taken_over(test));
        let counts: Counts = block_in_place(|| (0..own.span()).map(TestId::at).filter_map(red).collect());
        let mut known = self.red_counts.lock().await;
        if known.len() >= MOST_COUNTS_KEPT {
            known.clear();
        }
        Ok(known.entry(key).or_insert(counts).clone())
    }
}
