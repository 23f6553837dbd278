//! The one question: does this code, in this environment, have this failure?

use super::belief::{Shown, Tally};
use super::chance::{Odds, Scales};
use super::culprit::{Range, range};
use super::flakiness::{Flakiness, count_flips, flakiness};
use super::neighbours::{Neighbours, Point};
use super::odds::passes_to_disprove;
use super::presence::{Basis, Citation, Inferred, Lately, Missing, Presence};
use super::runner::{RunnerEvidence, runner_evidence};
use super::testimony::{Testimony, testimony};
use crate::judge::observe::{FailureId, Observation, RunIndex, Sample, Source, TestHistory, Why};
use crate::judge::runs::code::Code;
use crate::judge::runs::environment::EnvironmentId;
use crate::judge::thresholds::REPEATED;
use crate::model::{Flips, Policy};
use std::cell::OnceCell;

/// What can be inferred of one failure from its test's history.
pub struct Inference<'h> {
    history: &'h TestHistory,
    failure: FailureId,
    policy: &'h Policy,
    testimony: Testimony,
    pub flakiness: Flakiness,
    odds: Odds,
    /// Most failures are settled by the old code's own run.
    neighbours: OnceCell<Neighbours>,
}

impl<'h> Inference<'h> {
    pub fn new(history: &'h TestHistory, failure: FailureId, policy: &'h Policy) -> Self {
        let mut testimony = testimony(history, failure, policy);
        part_by_soft_keys(&mut testimony.admitted, failure);
        let mut flakiness = flakiness(&testimony.admitted, failure, &history.head, policy);
        let odds = match (flakiness.rate, history.strays) {
            _ if history.rules_out_chance => Odds::Never,
            (Some(rate), _) => Odds::Rate(rate),
            (None, Some(strays)) => {
                flakiness.flips = strays;
                Odds::Elsewhere
            }
            (None, None) => Odds::Once,
        };
        let mut inference = Self { history, failure, policy, testimony, flakiness, odds, neighbours: OnceCell::new() };
        if let Some(rate) = inference.rate_with_trials() {
            inference.odds = Odds::Rate(rate);
        }
        inference
    }

    /// How often the old code fails by chance, where trials of it add to what trunk's runs say.
    fn rate_with_trials(&self) -> Option<f64> {
        let head = &self.history.head;
        let of_old_code = self.samples().filter(|one| one.is_trial_of_old_code() && one.tried_for() == Some(head.code));
        let trials: Tally = of_old_code.map(|trial| Shown::of(trial.observation, self.failure)).collect();
        let (runs, tried) = (self.flakiness.flips.runs as f64, f64::from(trials.red + trials.clean));
        let pooled = self.flakiness.rate.map(|rate| (rate * runs + f64::from(trials.red)) / (runs + tried));
        // Trials stop at a failure, so their count errs low. One standard deviation makes up for that.
        let by_trials =
            |Flips { failures, runs, .. }: Flips| (failures as f64 + (failures as f64).sqrt()) / (runs + 1) as f64;
        let pooled = if self.odds == Odds::Never { None } else { pooled };
        [pooled, self.flips_in_old_code().map(by_trials)].into_iter().flatten().reduce(f64::max)
    }

    /// The same, without the failures that no run of a tracked branch has reported.
    pub fn as_reported(&self) -> Self {
        let has_reported = |job: RunIndex| {
            self.samples().any(|run| run.run == job && run.source == Source::Trunk && run.shows(self.failure))
        };
        let is_reported = |sample: &&Sample| match sample.source {
            Source::Trunk => true,
            Source::Trial { job, of } => of == sample.code && has_reported(job),
            Source::Other => !sample.shows(self.failure),
        };
        let testimony =
            Testimony { admitted: self.samples().filter(is_reported).copied().collect(), unproven: Vec::new() };
        Self { testimony, neighbours: OnceCell::new(), ..*self }
    }

    /// The result that is judged.
    pub fn head(&self) -> Citation {
        Citation::from(&self.history.head)
    }

    pub fn presence(&self, code: Code, environment: EnvironmentId) -> Inferred {
        let inferred = match self.scales().weigh(code, environment) {
            Some(own) => own,
            None if code.is_proposed() => Inferred::unknown(Missing::Run),
            None => self.by_neighbours(code, environment),
        };
        let is_own = |(trial, _): &&(Sample, Missing)| (trial.code, trial.environment) == (code, environment);
        match self.testimony.unproven.iter().rfind(is_own) {
            Some((trial, missing)) if inferred.presence != Presence::Present => {
                Inferred { red: vec![trial.into()], ..Inferred::unknown(*missing) }
            }
            _ => inferred,
        }
    }

    /// The same for the result that is judged.
    pub fn own_presence(&self) -> Inferred {
        self.presence(self.history.head.code, self.history.head.environment)
    }

    /// The same for an environment's latest code, over all of its runs. A failure must stay away for a while to be absent.
    pub fn presence_lately(&self, environment: EnvironmentId) -> Lately {
        let is_here = |sample: &&Sample| sample.environment == environment && sample.is_run_of_commit();
        let runs = Vec::from_iter(self.samples().filter(is_here).filter(|run| !run.shows_nothing()).copied());
        let rows = runs.chunk_by(|a, b| a.shows(self.failure) == b.shows(self.failure));
        let rows = Vec::from_iter(rows.filter(|row| row[0].shows(self.failure)).map(<[Sample]>::len));
        let passes = runs.iter().rev().take_while(|run| !run.shows(self.failure)).count();
        let Flakiness { flips, rate } = flakiness(&runs, self.failure, &self.history.head, self.policy);
        let latest = runs.last().map(|latest| self.presence(latest.code, environment).presence);
        let (red, of) = (rows.iter().sum(), runs.chunk_by(|a, b| a.run == b.run).count());
        // Only a change of code can have fixed it.
        let (failures, since) = runs.split_at(runs.len() - passes);
        let went_by_itself =
            red >= REPEATED && failures.last().zip(since.first()).is_some_and(|(red, pass)| red.code == pass.code);
        let needed = match rate {
            Some(_) => passes_to_disprove(flips, self.policy),
            None if went_by_itself => passes_to_disprove(Flips { commits: 1, failures: red, runs: of }, self.policy),
            None => self.policy.clean_runs,
        };
        let presence = match latest {
            None => Presence::Unknown(Missing::Run),
            Some(_) if red == 0 || passes >= needed => Presence::Absent,
            Some(Presence::Present) if rows.len() == 1 || rate.is_some() => Presence::Present,
            Some(_) if rows.len() >= REPEATED || went_by_itself || count_flips(&runs) > 0 => {
                Presence::Sometimes { red, of, is_chance: red < REPEATED }
            }
            Some(own @ Presence::Sometimes { .. }) => own,
            Some(_) => Presence::Unknown(Missing::Repeat),
        };
        Lately { presence, red, of }
    }

    /// The run of old code that the head is compared with: the nearest that lacks the failure, in `environment` unless
    /// that has failed since.
    pub fn reference(&self, environment: EnvironmentId) -> Option<Citation> {
        let head = &self.history.head;
        let is_old = |sample: &&Sample| {
            let is_since =
                (sample.code, sample.environment) == (head.code, head.environment) && sample.turn > head.turn;
            sample.is_run_of_commit() && sample.code <= head.code && !is_since && !sample.shows_nothing()
        };
        let nearest_first = || self.samples().rev().filter(is_old);
        let lacks_failure = |sample: &&Sample| !sample.shows(self.failure);
        let is_last_word = |sample: &&Sample| {
            let has_stood = || self.scales().weigh(sample.code, environment).is_some_and(|own| own.presence.stands());
            lacks_failure(sample) || (sample.source == Source::Trunk && sample.code != head.code && has_stood())
        };
        let here = nearest_first().filter(|sample| sample.environment == environment).find(is_last_word);
        here.filter(lacks_failure).or_else(|| nearest_first().find(lacks_failure)).map(Citation::from)
    }

    /// Whether a commit's one failure may be chance: in another job's trial, or in a run that a pass has followed.
    pub fn may_be_flip(&self, red: Citation) -> bool {
        let (scales, head) = (self.scales(), self.history.head.code);
        let is_in_doubt = match red.is_trial {
            true => !self.samples().any(|trial| trial.run == red.run && trial.tried_for() == Some(head)),
            false => scales.row(red.code, red.environment).and_then(|row| row.next).is_some_and(Sample::is_clean),
        };
        is_in_doubt && !scales.has_repeated(red.code, red.environment)
    }

    /// Whether any run is of older code than the head.
    pub fn has_older_code(&self) -> bool {
        self.samples().any(|sample| sample.is_run_of_commit() && sample.code < self.history.head.code)
    }

    /// The environments in which the test has shown anything, those of the newest code first.
    pub fn environments(&self) -> Vec<EnvironmentId> {
        let mut seen = hashbrown::HashSet::new();
        let shown = self.samples().rev().filter(|sample| !sample.shows_nothing());
        shown.map(|sample| sample.environment).filter(|environment| seen.insert(*environment)).collect()
    }

    /// How often the failure comes and goes in the old code, if trials have shown that it does.
    pub fn flips_in_old_code(&self) -> Option<Flips> {
        let head = &self.history.head;
        if !self.samples().any(Sample::is_trial) {
            return None;
        }
        let old = if head.code.is_proposed() {
            Code::commit(head.code.position)
        } else {
            self.reference(head.environment)?.code
        };
        let here = || self.samples().filter(|one| one.environment == head.environment);
        // The nearest old commit that has failed in a trial.
        let tried = here()
            .rfind(|one| one.code <= old && !one.code.is_proposed() && one.is_trial() && one.shows(self.failure))?;
        let of = |code: Code| here().filter(move |one| one.code == code);
        let failures = of(tried.code).filter(|one| one.shows(self.failure)).count();
        let passes = of(tried.code).filter(|one| one.is_clean()).count();
        let has_passed = passes > 0 || (tried.code == old && of(head.code).any(Sample::is_clean));
        (old != head.code && has_passed).then_some(Flips { commits: 1, failures, runs: failures + passes })
    }

    pub fn runner_evidence(&self) -> RunnerEvidence {
        let unproven = self.testimony.unproven.iter().map(|(trial, _)| trial);
        runner_evidence(&Vec::from_iter(self.samples().chain(unproven).copied()), self.failure, &self.history.head)
    }

    /// The commits after `good` that can have brought the failure of a head on trunk, if they are known.
    pub fn range(&self, good: Code) -> Option<Range> {
        let head = &self.history.head;
        let is_known = (self.history.first_known_ancestor..head.code.position).contains(&good.position);
        let is_contradicted = self.testimony.unproven.iter().any(|(trial, _)| trial.code == good);
        if head.code.is_proposed() || !is_known || is_contradicted {
            return None;
        }
        range(&self.scales(), good.position, head)
    }

    fn samples(&self) -> std::slice::Iter<'_, Sample> {
        self.testimony.admitted.iter()
    }

    fn scales(&self) -> Scales<'_> {
        Scales { samples: &self.testimony.admitted, failure: self.failure, odds: self.odds, policy: self.policy }
    }

    fn by_neighbours(&self, code: Code, environment: EnvironmentId) -> Inferred {
        let head = self.history.head.code;
        let neighbours = self.neighbours.get_or_init(|| Neighbours::new(self.points(), head));
        let has_skipped = |run: &Sample| run.code == code && run.observation == Observation::Nothing(Why::Skipped);
        let inferred =
            neighbours.infer(code.position, environment, head.is_proposed() && self.samples().any(has_skipped));
        // Later runs may have a proposal in them, so only trunk can learn from how they go on.
        let is_open = !head.is_proposed() && inferred.presence == Presence::Unknown(Missing::Run);
        match neighbours.pass_between_comings(code.position, environment) {
            Some(pass) if is_open && inferred.clean.is_empty() => Inferred {
                presence: Presence::Present,
                basis: Basis::FollowsEnvironment,
                red: Vec::new(),
                clean: vec![pass],
            },
            _ => inferred,
        }
    }

    /// Each piece of code whose own results settle the failure, in each environment.
    fn points(&self) -> Vec<Point> {
        let mut tested = Vec::from_iter(self.samples().map(|sample| (sample.code, sample.environment)));
        tested.sort_unstable();
        tested.dedup();
        let point = |(code, environment): (Code, EnvironmentId)| {
            let own = self.scales().weigh(code, environment)?;
            let cited = own.witness().filter(|cited| (cited.code, cited.environment) == (code, environment))?;
            match own.presence {
                Presence::Present => Some(Point { cited, is_red: true }),
                Presence::Absent | Presence::Sometimes { is_chance: true, .. } => Some(Point { cited, is_red: false }),
                Presence::Sometimes { is_chance: false, .. } | Presence::Unknown(_) => None,
            }
        };
        tested.into_iter().filter_map(point).collect()
    }
}

/// Soft keys tell environments apart once a failure has come with them at one commit, and for as long as it lasts.
fn part_by_soft_keys(samples: &mut [Sample], failure: FailureId) {
    let mut runs = Vec::from_iter(samples.iter().filter(|run| run.is_run_of_commit() && !run.shows_nothing()).copied());
    runs.sort_by_key(|run| run.environment);
    let came_with_keys = |at: &usize| {
        let (pass, red) = (&runs[at - 1], &runs[*at]);
        (pass.code, pass.environment) == (red.code, red.environment)
            && pass.exact_environment != red.exact_environment
            && (pass.is_clean() && red.shows(failure))
            && !runs[*at..].iter().any(|later| later.exact_environment == red.exact_environment && later.is_clean())
    };
    let Some(at) = (1..runs.len()).rfind(came_with_keys) else { return };
    let (pass, red) = (runs[at - 1], runs[at]);
    let is_before = |sample: &&mut Sample| {
        sample.environment == red.environment
            && sample.turn < red.turn
            && sample.exact_environment != red.exact_environment
    };
    samples
        .iter_mut()
        .filter(is_before)
        .filter(|sample| !sample.shows(failure))
        .for_each(|sample| sample.environment = pass.exact_environment);
}
