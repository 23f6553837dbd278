//! The runs of a context with their results, and how they stand to one another.

use super::cohort::Cohorts;
use super::context::{Context, Mode};
use super::coverage::UsualCount;
use super::environment::{EnvironmentId, SameEnvironment};
use super::incident::Incidents;
use crate::model::Likeness;
use crate::model::{Detail, Environment, Outcomes, Part, Policy, Problem, Run, RunId, Sha, Status, TestId};
use hashbrown::HashSet;
use std::cell::OnceCell;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

/// The results of each run that a verdict may read.
pub type ResultsByRun<'a> = HashMap<RunId, &'a dyn Outcomes>;

/// A run's index in `History::runs`.
pub type RunIndex = usize;
/// The run that is being judged.
pub const HEAD: RunIndex = 0;

/// A run with its results, and its links to the other runs in a `History`.
pub struct HistoryRun<'a> {
    pub run: &'a Run,
    pub results: &'a dyn Outcomes,
    pub environment: EnvironmentId,
    /// The shards whose environment is another than the run's, by their index.
    other_environments: Vec<(u32, EnvironmentId)>,
    /// It is a tracked branch's own, so what fails in it has been reported.
    pub is_on_trunk: bool,
    /// The other runs of the same code, in any environment, latest first.
    pub reruns: Vec<RunIndex>,
    pub usual_count: Option<UsualCount>,
    // Found on first use, since most runs are asked for a few statuses only.
    pub incidents: OnceCell<Incidents>,
    pub blamed_for_loss: OnceCell<HashSet<TestId>>,
    pub bad_runners: OnceCell<Vec<&'a str>>,
    pub problems: OnceCell<Vec<Problem>>,
    pub new_signatures: OnceCell<HashSet<String>>,
}

/// The runs of a `Context` with their results: all that the rules read.
pub struct History<'a> {
    pub runs: Vec<HistoryRun<'a>>,
    /// The runs of old code, oldest first.
    pub earlier: Range<RunIndex>,
    /// The trunk runs after the head or its base, oldest first.
    pub later: Range<RunIndex>,
    pub peers: Range<RunIndex>,
    pub trials: Range<RunIndex>,
    /// Trunk's head or a PR's base, and its ancestors, nearest first.
    pub ancestry: Vec<&'a Sha>,
    /// The earlier runs, the head if it is trunk's, and the later ones.
    pub line: Vec<RunIndex>,
    /// Trunk's runs, by when they began.
    pub trunk_by_time: Vec<RunIndex>,
    /// The id of the `(harness)` case, if any of the runs has it.
    harness_case: Option<TestId>,
    pub cohorts: RefCell<Cohorts>,
    pub mode: Mode<'a>,
    pub policy: &'a Policy,
}

/// A test's result, and where it comes from.
#[derive(Debug, Clone, Copy)]
pub struct TestResult {
    pub run: RunIndex,
    pub test: TestId,
    pub status: Status,
    pub environment: EnvironmentId,
}

impl TestResult {
    /// Whether it is the opposite of `red`: a pass to a failure, an XFAIL to an XPASS.
    pub fn contradicts(self, red: Self) -> bool {
        if red.status == Status::Xpass { self.status == Status::Xfail } else { self.status.is_passing() }
    }
}

impl<'a> History<'a> {
    /// `results` must have every run of the context.
    pub fn new(context: &Context<'a>, results: &ResultsByRun<'a>, policy: &'a Policy) -> Self {
        let all: Vec<&'a Run> = context.runs().collect();
        let mut same = SameEnvironment::new(policy);
        let is_local = matches!(context.mode, Mode::Local { .. });
        let mut runs = Vec::new();
        for (index, &run) in all.iter().enumerate() {
            let is_rerun = |other: &RunIndex| !is_local && *other != index && all[*other].same_code(run);
            let mut reruns: Vec<RunIndex> = (0..all.len()).filter(is_rerun).collect();
            reruns.sort_by_key(|other| std::cmp::Reverse(all[*other].order_in_commit()));
            let environment = same.id(&run.environment);
            let other_environment = |part: &'a Part| Some((part.shard.index, same.id(part.environment.as_ref()?)));
            runs.push(HistoryRun {
                run,
                results: results[&run.id],
                environment,
                other_environments: run.parts.iter().filter_map(other_environment).collect(),
                is_on_trunk: context.on_trunk.contains(&run.id),
                reruns,
                usual_count: context.usual_counts.get(&run.id).copied(),
                incidents: OnceCell::new(),
                blamed_for_loss: OnceCell::new(),
                bad_runners: OnceCell::new(),
                problems: OnceCell::new(),
                new_signatures: OnceCell::new(),
            });
        }
        let earlier = 1..1 + context.earlier.len();
        let later = earlier.end..earlier.end + context.later.len();
        let peers = later.end..later.end + context.peers.len();
        let trials = runs.len() - context.trials.len()..runs.len();
        let line = earlier.clone().chain((context.mode == Mode::Trunk).then_some(HEAD)).chain(later.clone()).collect();
        let mut trunk_by_time: Vec<RunIndex> = (0..runs.len()).filter(|index| runs[*index].is_on_trunk).collect();
        trunk_by_time.sort_by_key(|index| all[*index].order_in_commit());
        let harness_case = all.iter().find_map(|run| run.harness_case);
        Self {
            runs,
            earlier,
            later,
            peers,
            trials,
            ancestry: context.ancestry.clone(),
            line,
            trunk_by_time,
            harness_case,
            cohorts: RefCell::default(),
            mode: context.mode,
            policy,
        }
    }

    /// The run at an index.
    pub fn run(&self, index: RunIndex) -> &'a Run {
        self.runs[index].run
    }

    /// The commit that a run tested.
    pub fn commit(&self, index: RunIndex) -> &'a Sha {
        &self.run(index).commit
    }

    /// The commit that proposed code was tested on.
    pub fn base(&self) -> Option<&'a Sha> {
        if let Mode::Proposal { base } = self.mode { base } else { None }
    }

    /// One more than the highest test id in any run.
    pub fn span(&self) -> usize {
        self.runs.iter().map(|entry| entry.results.span()).max().unwrap_or(0)
    }

    /// What the run itself reported. A harness that ends well has passed the `(harness)` case.
    pub fn reported(&self, run: RunIndex, test: TestId) -> Option<TestResult> {
        let entry = &self.runs[run];
        let ended_well = || (self.is_harness_case(test) && entry.run.is_whole()).then_some(Status::Pass);
        let status = entry.results.status(test).or_else(ended_well)?;
        let on_other_host = || {
            let shard = self.part(run, test)?.shard.index;
            entry.other_environments.iter().find(|(index, _)| *index == shard).map(|(_, environment)| *environment)
        };
        let environment = if entry.other_environments.is_empty() { None } else { on_other_host() };
        Some(TestResult { run, test, status, environment: environment.unwrap_or(entry.environment) })
    }

    /// Whether a test is the `(harness)` case.
    pub fn is_harness_case(&self, test: TestId) -> bool {
        Some(test) == self.harness_case
    }

    /// A result's message and measurements.
    pub fn detail(&self, result: TestResult) -> &'a Detail {
        self.runs[result.run].results.detail(result.test)
    }

    /// The same in brief, if it was stored.
    pub fn likeness(&self, result: TestResult) -> Option<Likeness> {
        self.runs[result.run].results.likeness(result.test)
    }

    /// The shard that ran a test. Only failures record it, so a pass is taken to be where the head has the test.
    pub fn part(&self, run: RunIndex, test: TestId) -> Option<&'a Part> {
        if let [only] = &self.run(run).parts[..] {
            return Some(only);
        }
        let position = [run, HEAD].into_iter().find_map(|run| self.runs[run].results.detail(test).position)?;
        self.run(run).part_at(position)
    }

    /// The machine that a result comes from.
    pub fn runner(&self, result: TestResult) -> Option<&'a str> {
        self.run(result.run).runner(None).or_else(|| self.part(result.run, result.test)?.runner.as_deref())
    }

    /// The whole environment that a test ran in, soft keys included.
    pub fn full_environment(&self, run: RunIndex, test: TestId) -> &'a Environment {
        let is_uniform = self.runs[run].other_environments.is_empty();
        let of_shard = if is_uniform { None } else { self.part(run, test).and_then(|part| part.environment.as_ref()) };
        of_shard.unwrap_or(&self.run(run).environment)
    }

    /// A run's incidents.
    pub fn incidents(&self, run: RunIndex) -> &Incidents {
        let entry = &self.runs[run];
        entry.incidents.get_or_init(|| Incidents::find(entry.run, entry.results, self.policy))
    }
}
