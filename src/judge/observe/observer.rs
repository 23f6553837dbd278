//! Turns the runs of a context into one test's history.

use super::alike::{Face, FailureIds};
use super::device_loss::has_lost_device;
use super::evidence::{Fault, Sieve};
use super::results::{HEAD, ResultsByRun, RunResults, TestResult};
use super::sample::{FailureId, Observation, RunIndex, Sample, Source, TestHistory, Why};
use super::strays::{has_strays, strays_beside};
use crate::judge::runs::code::Code;
use crate::judge::runs::context::{Context, Placement};
use crate::model::{Policy, Status, TestId};
use hashbrown::HashMap;
use std::cell::OnceCell;

/// A run with more new failures than this is blocked by them anyway.
const MOST_NEW_FAILURES: usize = 1000;

pub struct Observer<'a> {
    pub sieve: Sieve<'a>,
    pub placement: Placement<'a>,
    /// What each run's samples have in common. `None` for a run whose code has no known place.
    blanks: Vec<Option<Sample>>,
    runners: Vec<&'a str>,
    /// By run, its failures in tests that trunk has never failed.
    new_faces: Vec<OnceCell<HashMap<Face, Vec<TestId>>>>,
    is_pair: bool,
}

impl<'a> Observer<'a> {
    /// `results` must have every run of the context.
    pub fn new(context: &Context<'a>, results: &ResultsByRun<'a>, policy: &'a Policy) -> Self {
        let (results, placement) = (RunResults::new(context, results, policy), context.place());
        let mut blanks = vec![None; results.entries.len()];
        for (turn, &run) in results.by_time.iter().enumerate() {
            blanks[run] = blank(&results, &placement.codes, run).map(|blank| Sample { turn, ..blank });
        }
        let parts = context.runs().flat_map(|run| &run.parts);
        let mut runners = Vec::from_iter(parts.filter_map(|part| part.runner.as_deref()));
        runners.sort_unstable();
        runners.dedup();
        let may_all_fail = context.is_pair() && context.earlier[0].counts.matching(Status::is_passing) == 0;
        let new_faces = blanks.iter().map(|_| OnceCell::new()).collect();
        Self {
            sieve: Sieve::new(results, may_all_fail),
            placement,
            blanks,
            runners,
            new_faces,
            is_pair: context.is_pair(),
        }
    }

    pub fn results(&self) -> &RunResults<'a> {
        &self.sieve.results
    }

    /// The history of a red or flaky result's test, in which its failure is `FailureId::JUDGED`.
    pub fn history(&self, judged: TestResult) -> TestHistory {
        let (results, mut ids, mut samples) = (self.results(), FailureIds::new(self.results(), judged), Vec::new());
        let strays = strays_beside(results, judged);
        for blank in self.blanks[..results.distant.start].iter().flatten() {
            let sample = self.located(*blank, judged.test);
            let observation = self.observe(&sample, judged, &mut ids);
            samples.push(Sample { observation, ..sample });
            if sample.status == Some(Status::Flaky) && judged.status != Status::Xpass {
                samples.push(Sample { observation: Observation::Clean, ..sample });
            } else if observation == Observation::Clean
                && strays.is_none()
                && self.has_struck_elsewhere(&sample, judged)
            {
                samples.push(Sample { observation: Observation::Red(FailureId::JUDGED), ..sample });
            }
        }
        let has_ever_run =
            samples.iter().any(|old| results.earlier.contains(&old.run) && old.status.is_some_and(Status::ran));
        for skip in samples.iter_mut().filter(|sample| sample.observation == Observation::Nothing(Why::Skipped)) {
            if !has_ever_run && results.earlier.contains(&skip.run) && self.sieve.problems(skip.run).is_empty() {
                skip.observation = Observation::Exempt;
            }
        }
        let head = *samples.iter().find(|sample| sample.run == judged.run).expect("a judged run has a place");
        TestHistory { rules_out_chance: self.is_pair, strays, ..self.placed_history(head, samples) }
    }

    /// A history with what is known of the head's code.
    pub(super) fn placed_history(&self, head: Sample, samples: Vec<Sample>) -> TestHistory {
        TestHistory {
            first_known_ancestor: self.placement.first_known_ancestor,
            head_touches_environment: self.results().run(HEAD).touches_environment,
            ..TestHistory::new(head, samples)
        }
    }

    /// Where and when each run with benchmarks ran a test. They observe nothing yet.
    pub(super) fn samples_of_timed_runs(&self, test: TestId) -> impl Iterator<Item = Sample> {
        let timed = self.blanks.iter().flatten().filter(|blank| self.results().run(blank.run).is_timed);
        timed.map(move |blank| self.located(*blank, test))
    }

    /// A run's sample, with the status of a test and the host of its shard.
    fn located(&self, blank: Sample, test: TestId) -> Sample {
        let (results, run) = (self.results(), blank.run);
        let runner = results.runner(run, test).and_then(|name| self.runners.binary_search(&name).ok());
        let mut sample = Sample { runner, status: results.reported(run, test).map(|result| result.status), ..blank };
        if results.run(run).environments().nth(1).is_some() {
            sample.environment = results.environment(run, test);
            sample.exact_environment = results.environments.exact_id(results.exact_environment(run, test));
        }
        sample
    }

    fn observe(&self, sample: &Sample, judged: TestResult, ids: &mut FailureIds<'_, '_>) -> Observation {
        let Some(status) = sample.status else { return self.observe_absence(sample, judged) };
        let result = TestResult { run: sample.run, test: judged.test, status };
        // A trial is made to see whether a test does it again.
        let loses_it_again = sample.is_trial() && self.results().incidents(sample.run).is_first_to_lose(judged.test);
        if matches!(self.sieve.fault(result), Some(Fault::BadRunner(_)))
            || (self.sieve.fault(result).is_some() && !loses_it_again)
        {
            return Observation::Nothing(Why::Machine);
        }
        // An expectation makes an XPASS only of a whole run's pass.
        let would_be_xpass = || sample.is_trial() && self.results().detail(judged).expected.is_some();
        match (judged.status, status) {
            (_, Status::Skip) => Observation::Nothing(Why::Skipped),
            (Status::Xpass, Status::Xpass) => Observation::Red(FailureId::JUDGED),
            (Status::Xpass, Status::Pass) if would_be_xpass() => Observation::Red(FailureId::JUDGED),
            (Status::Xpass, Status::Pass | Status::Flaky) => Observation::Exempt,
            (Status::Xpass, _) if loses_it_again => Observation::Nothing(Why::Machine),
            (Status::Xpass, _) | (_, Status::Pass | Status::Xpass) => Observation::Clean,
            (_, Status::Xfail) => Observation::Exempt,
            _ if sample.is_trial_of_old_code() && self.was_expected(judged.test) => {
                Observation::Nothing(Why::OtherExpectations)
            }
            (_, Status::Fail | Status::Error | Status::Timeout | Status::Flaky) => {
                ids.id(result).map_or(Observation::Nothing(Why::Unread), Observation::Red)
            }
        }
    }

    fn observe_absence(&self, sample: &Sample, judged: TestResult) -> Observation {
        let results = self.results();
        let shard = |run: RunIndex| results.part(run, judged.test).map(|part| part.shard);
        let is_exhaustive = match sample.source {
            Source::Trial { job, .. } => {
                let has_ended = results.run(sample.run).parts.iter().all(|part| part.problems.is_empty());
                has_ended && !sample.is_alone && shard(sample.run) == shard(job)
            }
            Source::Trunk | Source::Other => self.sieve.is_exhaustive(sample.run),
        };
        let was_reached = is_exhaustive && !results.is_cut_short(sample.run, judged.test);
        if was_reached { Observation::Exempt } else { Observation::Nothing(Why::NotReached) }
    }

    /// Whether the old code's latest result of a test is an XFAIL.
    fn was_expected(&self, test: TestId) -> bool {
        let latest = self.results().earlier.clone().rev().find_map(|run| self.sieve.evidence(run, test));
        latest.is_some_and(|result| result.status == Status::Xfail)
    }

    /// Whether an attempt of proposed code, in which the judged test passed, has its failure at another test.
    /// A stray write strikes another test each time, and so can a fault that loses the device.
    fn has_struck_elsewhere(&self, pass: &Sample, judged: TestResult) -> bool {
        let results = self.results();
        if !pass.code.is_proposed() || !results.entries[judged.run].reruns.contains(&pass.run) {
            return false;
        }
        if results.incidents(judged.run).is_first_to_lose(judged.test) {
            return has_lost_device(results, pass.run);
        }
        if has_strays(results, judged, judged.run) && has_strays(results, judged, pass.run) {
            return true;
        }
        let has_moved =
            |other: &TestId| results.reported(judged.run, *other).is_some_and(|there| there.status.is_passing());
        self.is_new_to_trunk(judged.test)
            && self.new_faces(pass.run).get(&Face::of(results, judged)).is_some_and(|tests| tests.iter().any(has_moved))
    }

    fn is_new_to_trunk(&self, test: TestId) -> bool {
        let results = self.results();
        !results.line.iter().any(|old| results.entries[*old].results.status(test).is_some_and(Status::is_failing))
    }

    fn new_faces(&self, run: RunIndex) -> &HashMap<Face, Vec<TestId>> {
        self.new_faces[run].get_or_init(|| {
            let tests = (0..self.results().entries[run].results.span()).map(TestId::at);
            let failures = tests.filter_map(|test| self.sieve.evidence(run, test));
            let new = failures.filter(|result| result.status.is_failing() && self.is_new_to_trunk(result.test));
            let mut by_face: HashMap<Face, Vec<TestId>> = HashMap::new();
            for failure in new.take(MOST_NEW_FAILURES) {
                by_face.entry(Face::of(self.results(), failure)).or_default().push(failure.test);
            }
            by_face
        })
    }
}

fn blank(results: &RunResults<'_>, codes: &[Option<Code>], index: RunIndex) -> Option<Sample> {
    let entry = &results.entries[index];
    let mut sample = Sample::new(index, codes[index]?, entry.environment, Observation::Nothing(Why::NotReached));
    sample.exact_environment = results.environments.exact_id(&entry.run.environment);
    sample.began = entry.run.began();
    if let Some(job) = entry.run.role.tried().and_then(|tried| results.index_of(tried)) {
        sample.source = Source::Trial { job, of: codes[job]? };
        sample.is_alone = entry.run.is_filtered() && !results.run(job).is_filtered();
    } else if entry.is_on_trunk {
        sample.source = Source::Trunk;
    }
    Some(sample)
}
