//! Loads what the states of tests and lanes rest on.

use super::verdicts::Verdicts;
use crate::judge::Timeline;
use crate::judge::decide::state::{EnvironmentState, LaneState, Stack, is_stale, lane_state, stacked};
use crate::judge::runs::attempts::earlier_attempts;
use crate::judge::runs::in_use::environments;
use crate::model::{Counts, Run, RunId, Status, Statuses, TestId};
use crate::store::Store;
use crate::store::{Packed, Repo, StoredRun, Want};
use anyhow::{Context, Result};
use moka::sync::Cache;
use std::collections::{BTreeMap, HashMap};
use tokio::task::block_in_place;

/// How far back the environments that run seldom are looked for.
pub const MOST_RUNS: usize = 500;
/// How many runs tell how often a lane runs.
const RECENT: usize = 10;
pub const MOST_RED_COUNTS: u64 = 5000;

/// How many tests are red in a stack, by each of its runs with how many tests ran and whether it has coverage.
pub type RedCounts = Cache<Vec<(RunId, usize, bool)>, Counts>;

/// One branch of one lane.
pub struct BranchState {
    /// `None` if it has no run.
    pub state: Option<LaneState>,
    /// Those that are in use, the latest last.
    pub environments: Vec<EnvironmentState>,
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

pub struct States<'a> {
    pub store: &'a Store,
    pub red_counts: &'a RedCounts,
    pub verdicts: Verdicts<'a>,
}

impl States<'_> {
    /// The stack of each list's last run. The lists are of one lane, and each of one environment.
    pub async fn stacks(&self, repo: &Repo, timeline: &Timeline<'_>, lists: &[Vec<&Run>]) -> Result<Vec<Stack>> {
        let lists = Vec::from_iter(lists.iter().map(|runs| stacked(runs, timeline)));
        let distinct =
            Vec::from_iter(BTreeMap::from_iter(lists.iter().flatten().map(|run| (run.id, *run))).into_values());
        let gists = self.verdicts.gists(repo, timeline, &distinct).await?;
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
        let lists = runs.iter().map(|run| [earlier_attempts(run, all, &repo.policy), vec![*run]].concat());
        self.stacks(repo, timeline, &Vec::from_iter(lists)).await
    }

    /// The same, for any one run.
    pub async fn attempt_stack(&self, repo: &Repo, stored: &StoredRun) -> Result<Stack> {
        let (history, siblings) =
            (self.store.history(repo.id, stored.lane).await?, self.verdicts.sibling_runs(stored).await?);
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

    /// The stack of each environment that a branch is in use in, the latest last.
    pub async fn stacks_in_use(&self, repo: &Repo, timeline: &Timeline<'_>, branch: &str) -> Result<Vec<Stack>> {
        let mut all = environments(&timeline.latest(branch, MOST_RUNS), &repo.policy);
        all.retain(|environment| environment.is_in_use);
        let stacks = self.stacks(repo, timeline, &Vec::from_iter(all.iter().map(|one| one.runs.clone()))).await?;
        let mut speaking = Vec::new();
        for (at, stack) in stacks.into_iter().enumerate() {
            let successor =
                all.get(at + 1).and_then(|next| next.runs.iter().find(|run| run.time > stack.top().run.time));
            match successor {
                Some(next) if all[at].is_replaced && self.has_taken_over(next.id, &stack).await? => {}
                _ => speaking.push(stack),
            }
        }
        Ok(speaking)
    }

    /// Whether a stack's failures have all come along to a run in the next environment, whose they are from then on.
    async fn has_taken_over(&self, successor: RunId, stack: &Stack) -> Result<bool> {
        if !stack.may_be_red() {
            return Ok(false);
        }
        let (states, later) =
            (self.test_states(&[stack]).await?, self.store.results(&[successor], Want::Statuses).await?);
        let (own, later) = (states.of_stacks()[0], &later[&successor]);
        let is_red = |run: &Packed, test: TestId| run.status(test).is_some_and(Status::is_red);
        Ok(block_in_place(|| (0..own.span()).map(TestId::at).all(|test| !is_red(own, test) || is_red(later, test))))
    }

    /// `has_outage` says that an issue is open for the lane's silence, or for its lack of coverage.
    pub async fn branch_state(
        &self,
        repo: &Repo,
        timeline: &Timeline<'_>,
        branch: &str,
        has_outage: bool,
    ) -> Result<BranchState> {
        let mut environments = Vec::new();
        for stack in self.stacks_in_use(repo, timeline, branch).await? {
            environments.push(EnvironmentState { red: self.red_in(&stack).await?, stack });
        }
        let is_stale = has_outage || is_stale(&timeline.latest(branch, RECENT), self.store.now());
        Ok(BranchState { state: lane_state(&environments, is_stale), environments })
    }

    /// The tests whose state is red.
    async fn red_in(&self, stack: &Stack) -> Result<Counts> {
        if !stack.may_be_red() || stack.layers().len() == 1 {
            return Ok(stack.top().run.counts.only(Status::is_red));
        }
        // Counting takes as long as the suite is large, and the overview asks each time.
        let layers = stack
            .layers()
            .iter()
            .map(|layer| (layer.run.id, layer.run.counts.executed(), layer.gist.problems.is_empty()));
        let key = Vec::from_iter(layers);
        if let Some(known) = self.red_counts.get(&key) {
            return Ok(known);
        }
        let states = self.test_states(&[stack]).await?;
        let own = states.of_stacks()[0];
        let red = |test: TestId| own.status(test).filter(|status| status.is_red());
        let counts: Counts = block_in_place(|| (0..own.span()).map(TestId::at).filter_map(red).collect());
        self.red_counts.insert(key, counts.clone());
        Ok(counts)
    }
}
