//! What became of each benchmark's speed. The table of causes is that of failures.

use super::baseline::Baseline;
use super::cause::{Circumstance, Diagnosis, diagnose};
use super::explain::Explainer;
use crate::judge::infer::Inference;
use crate::judge::observe::timings::{Contrast, Timings};
use crate::judge::observe::{FailureId, HEAD, Observer, RunIndex, TestHistory, TestResult};
use crate::judge::runs::code::Code;
use crate::judge::runs::position::Mode;
use crate::judge::speed::duel::Duel;
use crate::judge::speed::ranks::median;
use crate::judge::speed::screen::Usual;
use crate::judge::speed::steps::{Course, Lasting, Step};
use crate::judge::thresholds::{CHANCE_ON_TRUNK, FAR_SPREADS, LEAST_CHANGE, MOST_OF_STEP, REPEATED};
use crate::model::{
    Cause, Change, Evidence, Kind, Method, Note, Policy, Reason, SpeedChange, Stage, TestId, Timing, is_added,
};
use std::sync::Arc;

/// What a run shows of its benchmarks.
#[derive(Default)]
pub struct Speeds {
    pub changes: Vec<Change>,
    pub notes: Vec<Note>,
}

pub fn speeds<'o, 'a>(observer: &'o Observer<'a>, baseline: &'o Baseline<'o, 'a>, mode: Mode<'a>) -> Speeds {
    let (results, mut speeds) = (observer.results(), Speeds::default());
    if !results.run(HEAD).is_timed || results.run(HEAD).role.tried().is_some() {
        return speeds;
    }
    let stage = if mode == Mode::Trunk { Stage::Trunk } else { Stage::Proposed };
    let (is_pair, mut unscreened) = (matches!(mode, Mode::Local { .. }), Vec::new());
    for red in (0..results.entries[HEAD].results.span()).filter_map(|test| results.reported(HEAD, TestId::at(test))) {
        let Some(timings) = Timings::of(observer, red.test) else { continue };
        let duel = timings.oldest_tried().and_then(|old| Some((old, timings.duel(old, timings.own_code())?)));
        let explainer = Explainer { observer, red, stage };
        let judge = SpeedJudge { explainer, baseline, usual: timings.usual(), timings, duel, policy: results.policy };
        let change = if is_pair { judge.by_one_run_each() } else { judge.change() };
        if change.is_none() && !is_pair && judge.is_unscreened() {
            unscreened.push(red.test);
        }
        speeds.changes.extend(change);
    }
    speeds.notes.extend(is_pair.then_some(Note::OneRunEach));
    let old = baseline.run().map(|run| results.run(run).commit.clone());
    speeds.notes.extend((!unscreened.is_empty()).then_some(Note::Unscreened { benchmarks: unscreened, old }));
    speeds
}

struct SpeedJudge<'o, 'a> {
    explainer: Explainer<'o, 'a>,
    baseline: &'o Baseline<'o, 'a>,
    timings: Timings<'o, 'a>,
    usual: Option<Usual>,
    /// The head against the oldest code that its jobs have tried.
    duel: Option<(Code, Duel)>,
    policy: &'a Policy,
}

impl SpeedJudge<'_, '_> {
    /// By the best evidence that there is.
    fn change(&self) -> Option<Change> {
        let on_trunk = self.timings.place().and_then(|at| Some((at, Course::of(&self.timings.series)?)));
        let step = on_trunk.as_ref().and_then(|(at, course)| course.step_before(*at));
        let by_trunk = on_trunk.and_then(|(at, course)| self.by_trunk(&course, at, step.as_ref()));
        match &self.duel {
            Some((old, duel)) if duel.is_confirmed() => {
                self.by_trials(*old, duel).into_iter().chain(by_trunk).min_by_key(|change| !change.blocks())
            }
            // The step's first run has told of it.
            _ if step.is_some_and(|step| self.timings.is_at_new_speed(&step)) => by_trunk,
            _ => by_trunk.or_else(|| self.by_screen()).or_else(|| self.by_first_trial()),
        }
    }

    /// A benchmark that the old code is known to lack has nothing to be compared with.
    fn is_unscreened(&self) -> bool {
        let old = self.baseline.earlier(self.explainer.red.test);
        let is_comparable = old.map_or(self.explainer.stage == Stage::Proposed, |old| old.status.is_some());
        is_comparable && !self.timings.has_own_history() && self.timings.oldest_tried().is_none()
    }

    fn measured(&self, old_level: f64, shift: f64, interval: Option<[f64; 2]>, method: Method) -> SpeedChange {
        SpeedChange::new(self.timings.timing.at_level(old_level), shift, interval, method)
    }

    fn by_trials(&self, old: Code, duel: &Duel) -> Option<Change> {
        let (step, before) = (Step { size: duel.shift.size(), spread: duel.spread? }, self.timings.before_head());
        let contrast = Contrast { step, new: before.end..before.end, old: before, cleared: Some(old) };
        let speed = duel.change(self.timings.timing);
        Some(self.confirmed(self.explain(&self.timings.history(&contrast), &contrast)?, speed, &contrast))
    }

    fn by_trunk(&self, course: &Course<'_>, at: usize, step: Option<&Lasting>) -> Option<Change> {
        let is_accepted = |at: usize| self.is_marked_accepted(self.timings.run_at(at));
        let step = step.filter(|step| self.timings.is_first_at_new_speed(&Contrast::from(*step)));
        if self.timings.is_on_passing_runner() {
            return self.across_cards(step?);
        }
        let is_large = step.is_some_and(|step| step.shift.size() >= self.policy.slower_limit());
        let creep = if is_large { None } else { course.creep_up_to(at, self.policy.slower_limit(), is_accepted) };
        match creep {
            Some(creep) => self.lasting(&creep, Method::SmallSteps(creep.shift.counts())),
            None => step.and_then(|step| self.lasting(step, Method::Runs(step.shift.counts()))),
        }
    }

    /// A pool may have moved to other cards, so only trials show that it was the code, or clear it.
    fn across_cards(&self, step: &Lasting) -> Option<Change> {
        if self.duel.as_ref().is_some_and(|(_, duel)| duel.is_whole() && !duel.is_promising()) {
            return None;
        }
        self.lasting(step, Method::Runs(step.shift.counts()))
    }

    fn lasting(&self, lasting: &Lasting, method: Method) -> Option<Change> {
        let (contrast, TestResult { run, test, .. }) = (Contrast::from(lasting), self.explainer.red);
        let runner = self.timings.usual_on_runner().and(self.explainer.observer.results().runner(run, test));
        let mut evidence = match (runner, method) {
            (Some(runner), _) if lasting.spared >= REPEATED => {
                let before = Some(self.timings.run_at(lasting.old.end - 1));
                let reason = Reason::SpeedOfRunner(runner.to_owned());
                Evidence { blocks: true, ..self.explainer.evidence(Cause::Machine, reason, Vec::new(), before) }
            }
            (_, Method::SmallSteps(_)) => self.explain(&self.timings.history_of_ends(&contrast), &contrast)?,
            _ => self.explain(&self.timings.history(&contrast), &contrast)?,
        };
        if evidence.cause == Some(Cause::Code) && self.timings.is_on_passing_runner() {
            (evidence.cause, evidence.reason) = (Some(Cause::Unknown), Reason::SpeedAcrossRunners);
        }
        let interval = Some(lasting.shift.interval_or_extremes(CHANCE_ON_TRUNK));
        let speed = self.measured(self.timings.old_level(&contrast), contrast.step.size, interval, method);
        Some(self.confirmed(evidence, speed, &contrast))
    }

    fn by_screen(&self) -> Option<Change> {
        let (levels, duel) = (self.timings.own_levels(), self.duel.as_ref().map(|(_, duel)| duel));
        let is_suspect = |level: f64| self.usual.is_none_or(|usual| usual.suspects(level, self.policy));
        if let Some(duel) = duel.filter(|duel| duel.is_promising() && is_suspect(levels[0])) {
            return Some(self.suspect(duel.change(self.timings.timing), None));
        }
        let usual = self.usual?;
        let level = median(levels.iter().copied());
        if !is_suspect(levels[0]) || !is_suspect(level) {
            return None;
        }
        let method = Method::Screen([usual.runs, levels.len()]);
        let speed = self.measured(usual.level, level - usual.level, Some(usual.interval(level)), method);
        match duel.filter(|duel| duel.is_whole()) {
            Some(_) => self.shared_with_old_code(speed, usual),
            None => Some(self.suspect(speed, None)),
        }
    }

    /// Where the job has had to screen its run itself, and its duel is not over.
    fn by_first_trial(&self) -> Option<Change> {
        if self.timings.has_own_history() || self.duel.as_ref().is_some_and(|(_, duel)| duel.is_whole()) {
            return None;
        }
        self.against_one_run(&self.timings.timing.at_level(self.timings.tried_level()?))
    }

    /// The trials find the old code as fast as the new, and both may be slower than this runner used to be.
    fn shared_with_old_code(&self, speed: SpeedChange, usual: Usual) -> Option<Change> {
        let is_large = speed.shift() >= self.policy.slower_limit().max(FAR_SPREADS * usual.spread);
        if !is_large || self.timings.usual_on_runner().is_none() {
            return None;
        }
        let (step, before) = (Step { size: speed.shift(), spread: usual.spread }, self.timings.before_head());
        let contrast = Contrast { step, new: before.end..before.end, old: before, cleared: None };
        let evidence = self.explain(&self.timings.history(&contrast), &contrast)?;
        let is_explained = matches!(evidence.cause, Some(Cause::Environment | Cause::Machine));
        Some(match is_explained || self.baseline.replaced.is_some() {
            true => self.confirmed(evidence, speed, &contrast),
            false => self.suspect(speed, Some(Reason::OldCodeIsAsSlow)),
        })
    }

    fn by_one_run_each(&self) -> Option<Change> {
        let results = self.explainer.observer.results();
        let old = results.reported(results.earlier.start, self.explainer.red.test)?;
        self.against_one_run(results.detail(old).timing.as_ref()?)
    }

    fn against_one_run(&self, old: &Timing) -> Option<Change> {
        Some(self.suspect(SpeedChange::by_one_run_each(old, self.timings.timing, self.policy)?, None))
    }

    /// `None` if the old code is at the new speed already.
    fn explain(&self, history: &TestHistory, contrast: &Contrast) -> Option<Evidence> {
        let (results, test) = (self.explainer.observer.results(), self.explainer.red.test);
        let inference = Inference::new(history, FailureId::JUDGED, self.policy);
        let replaced = self.baseline.replaced.map(|run| results.environment(run, test));
        let Diagnosis::New(new) = diagnose(&inference, replaced, Circumstance::None) else { return None };
        let blocks = new.blocks(self.explainer.stage == Stage::Trunk || replaced.is_some());
        let mut evidence = self.explainer.new_failure(&inference, &new, new.reference.map(|old| old.run), blocks);
        // Samples tell on which side of a step a commit is. Only trials against its parent show that it is the step.
        let suspect = new.range.map(|range| [range.last_good, range.first_bad].map(Code::commit));
        let duel = suspect.and_then(|[parent, commit]| self.timings.duel(parent, commit));
        let is_the_step = |duel: &Duel| duel.is_confirmed() && duel.shift.size() / contrast.step.size >= MOST_OF_STEP;
        evidence.culprit.take_if(|_| !duel.as_ref().is_some_and(is_the_step));
        evidence.narrowing.take_if(|_| duel.is_some_and(|duel| duel.is_whole() && !is_the_step(&duel)));
        Some(Evidence { square: None, ..evidence })
    }

    fn is_marked_accepted(&self, run: RunIndex) -> bool {
        self.explainer.observer.results().run(run).accepted_speeds.contains(&self.explainer.red.test)
    }

    /// An entry of the settings accepts only the change that brings it, so it cannot be forgotten there.
    fn is_accepted(&self, evidence: &Evidence) -> bool {
        let results = self.explainer.observer.results();
        let compared = evidence.compared_with.as_ref().and_then(|(run, _)| results.index_of(*run));
        let old = if self.explainer.stage == Stage::Trunk { compared } else { self.baseline.run() };
        let entry = results.detail(self.explainer.red).expected.as_ref().map(|expected| &expected.entry);
        let old = old.map_or(&[][..], |old| &results.run(old).expectations);
        let is_new = |entry: &String| is_added(entry, old, &results.run(HEAD).expectations);
        self.is_marked_accepted(HEAD) || entry.is_some_and(is_new)
    }

    fn confirmed(&self, mut evidence: Evidence, mut speed: SpeedChange, contrast: &Contrast) -> Change {
        let (shift, limit) = (speed.shift(), self.policy.slower_limit());
        speed.is_accepted = shift > 0.0 && self.is_accepted(&evidence);
        evidence.blocks &= speed.blocks(self.policy);
        if evidence.blocks && self.explainer.stage == Stage::Trunk {
            // Nearer the old speed than the new, and within the limit or the noise.
            let margin = (shift / 2.0).min(limit.max(2.0 * contrast.step.spread)).max(LEAST_CHANGE.min(limit / 2.0));
            let old_levels = self.timings.old_levels_by_runner(contrast).into_iter();
            let back_at = |(runner, level): (&str, f64)| (runner.to_owned(), speed.before.at_level(level + margin));
            speed.recovery = old_levels.map(back_at).collect();
        }
        evidence.reason =
            Reason::Speed { speed: Box::new(speed), why: in_words_of_speed(evidence.reason).map(Box::new) };
        self.listed(Kind::of_speed(shift > 0.0, true), evidence)
    }

    fn suspect(&self, speed: SpeedChange, why: Option<Reason>) -> Change {
        let results = self.explainer.observer.results();
        let kind = Kind::of_speed(speed.ratio > 1.0, false);
        let old = self.baseline.earlier(self.explainer.red.test).map(|old| results.run(old.run));
        let evidence = Evidence {
            compared_with: old.map(|old| (old.id, old.commit.clone())),
            ..Evidence::new(Reason::Speed { speed: Box::new(speed), why: why.map(Box::new) })
        };
        self.listed(kind, evidence)
    }

    fn listed(&self, kind: Kind, evidence: Evidence) -> Change {
        let TestResult { test, status, .. } = self.explainer.red;
        Change { test, kind, before: Some(status), after: Some(status), evidence: Some(Arc::new(evidence)) }
    }
}

/// Most reasons speak of passes and failures. Where the measurement says it all, there is none.
fn in_words_of_speed(reason: Reason) -> Option<Reason> {
    match reason {
        Reason::OnlyEnvironmentChanged(_)
        | Reason::OldCodeDoesTheSame { .. }
        | Reason::FollowsEnvironment(_)
        | Reason::CodeAndEnvironmentChanged(_)
        | Reason::BaselineBehindBase { .. }
        | Reason::SpeedAcrossRunners
        | Reason::SpeedOfRunner(_) => Some(reason),
        Reason::OnlyOnRunner(runner) => Some(Reason::SpeedOfRunner(runner)),
        Reason::OldCodeFailsNow { .. }
        | Reason::BaseTrialUnproven(_)
        | Reason::ControlUnfinished(_)
        | Reason::SameCommitAndEnvironment => Some(Reason::OldCodeIsAsSlow),
        _ => None,
    }
}
