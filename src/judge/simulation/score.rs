//! Holds a life's final verdicts and issues against the truth.

use super::life::Life;
use super::world::commit_number;
use super::world::{FaultId, Origin};
use crate::model::{Cause, Change, Conclusion, Reason, Run};
use std::collections::BTreeMap;
use std::fmt;
use strum::VariantArray;

/// So many trunk runs show a lasting cause.
const LASTING: usize = 3;

#[derive(Clone, Copy, Default)]
pub struct Share {
    pub bad: usize,
    pub all: usize,
}

impl Share {
    fn count(&mut self, is_bad: bool) {
        *self = self.add(Self { bad: is_bad.into(), all: 1 });
    }

    fn add(self, other: Self) -> Self {
        Self { bad: self.bad + other.bad, all: self.all + other.all }
    }

    pub fn percent(self) -> f64 {
        100.0 * self.bad as f64 / self.all as f64
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} ({:.1}%)", self.bad, self.all, self.percent())
    }
}

/// What is really behind a failure that is called new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Truth {
    Code,
    /// The code, with one driver.
    Both,
    Environment,
    Machine,
    Flaky,
    /// Code that was there before.
    Inherited,
}

impl Truth {
    fn is(self, cause: Cause) -> bool {
        matches!(
            (self, cause),
            (Self::Code | Self::Both, Cause::Code)
                | (Self::Both, Cause::Both)
                | (Self::Environment, Cause::Environment)
                | (Self::Machine, Cause::Machine)
                | (Self::Flaky, Cause::Flaky)
        )
    }
}

#[derive(Default)]
pub struct Score {
    pub guilty: Share,
    pub on_lost_device: Share,
    pub innocent: Share,
    pub lasting: Share,
    /// Of the commits that verdicts name.
    pub wrong_culprits: Share,
    /// Of all the tests that ran, those in trials.
    tried_tests: Share,
    /// Of all builds, those for trials.
    tried_builds: Share,
    causes_with_issues: usize,
    issues: usize,
    causes: BTreeMap<(Truth, Cause), usize>,
}

fn truth(life: &Life, run: &Run, change: &Change, fault: FaultId) -> Truth {
    let old =
        run.role.base().or(change.evidence.as_ref().and_then(|evidence| Some(&evidence.compared_with.as_ref()?.1)));
    let is_old = old.is_some_and(|old| life.world.trunk[commit_number(old)].contains(&fault));
    let fault = &life.world.faults[fault];
    match fault.origin {
        Origin::Code if is_old && fault.rate < 1.0 => Truth::Flaky,
        Origin::CodeOn(_) if is_old => Truth::Environment,
        Origin::Code if is_old => Truth::Inherited,
        Origin::Code => Truth::Code,
        Origin::CodeOn(_) => Truth::Both,
        Origin::Driver(_) => Truth::Environment,
        Origin::Runner(_) | Origin::Device => Truth::Machine,
        Origin::Chance => Truth::Flaky,
    }
}

/// None for a failure that waits for its retest, or that shows nothing since its runner fails other tests.
fn given_cause(change: &Change) -> Option<Cause> {
    let evidence = change.evidence.as_ref()?;
    evidence.cause.filter(|_| !evidence.awaits_retest && !matches!(evidence.reason, Reason::OnBadRunner(_)))
}

impl Score {
    pub fn of(life: &Life) -> Self {
        let mut score = Self::default();
        score.count_runs(life);
        score.count_prs(life);
        score.count_issues(life);
        let own_tests: usize = life.uploads.iter().map(|upload| upload.job.cases.len()).sum();
        score.tried_tests = Share { bad: life.spent.tests, all: life.spent.tests + own_tests };
        score.tried_builds = Share { bad: life.spent.builds, all: life.spent.builds + life.uploads.len() };
        score
    }

    fn count_runs(&mut self, life: &Life) {
        let timeline = life.service.timeline();
        for run in life.service.runs.iter().filter(|run| run.role.branch().is_some() || run.role.pr().is_some()) {
            let verdict = life.service.verdict(run.id, &timeline);
            if life.uploads.iter().any(|upload| upload.run == run.id && upload.job.lost_device) {
                self.on_lost_device.count(verdict.conclusion == Conclusion::Success);
            }
            for (test, fault) in life.shown_in(run.id) {
                let new = verdict.changes.iter().find(|change| change.kind.is_new() && change.test.index() == test);
                if let Some(culprit) = new.and_then(|new| new.evidence.as_ref()?.culprit.as_ref()).map(commit_number) {
                    let has_fault = |commit: usize| life.world.trunk[commit].contains(&fault);
                    self.wrong_culprits.count(!has_fault(culprit) || has_fault(culprit - 1));
                }
                if let Some((change, cause)) = new.and_then(|new| Some((new, given_cause(new)?))) {
                    *self.causes.entry((truth(life, run, change, fault), cause)).or_default() += 1;
                }
            }
        }
    }

    fn count_prs(&mut self, life: &Life) {
        for (number, pr) in (1..).zip(&life.prs) {
            let Some(bug) = pr.bug else {
                if pr.trunk_had_coverage {
                    self.innocent.count(pr.got_through == Some(false));
                }
                continue;
            };
            // A bug that never showed cannot be caught, and a race that showed once looks like any flake.
            let showing = || pr.runs.iter().filter(|run| life.shown_in(**run).any(|(_, fault)| fault == bug));
            let is_of_runner =
                |(_, fault): (usize, FaultId)| matches!(life.world.faults[fault].origin, Origin::Runner(_));
            let on_good_runners = showing().filter(|run| !life.shown_in(**run).any(is_of_runner)).count();
            let is_race = life.world.faults[bug].rate < 1.0;
            if on_good_runners > 1 || (!is_race && showing().count() > 0) {
                self.guilty.count(life.service.check(number) == Conclusion::Success);
            }
        }
    }

    fn count_issues(&mut self, life: &Life) {
        let mut times_shown: BTreeMap<FaultId, usize> = BTreeMap::new();
        let on_trunk = life.service.runs.iter().filter(|run| run.role.branch().is_some());
        on_trunk
            .flat_map(|run| life.shown_in(run.id))
            .for_each(|(_, fault)| *times_shown.entry(fault).or_default() += 1);
        let lasts = |fault: &FaultId| !matches!(life.world.faults[*fault].origin, Origin::Chance | Origin::Device);
        for (fault, _) in times_shown.iter().filter(|(fault, times)| **times >= LASTING && lasts(fault)) {
            self.lasting.count(!life.issues_of.contains_key(fault));
        }
        self.causes_with_issues = life.issues_of.len();
        let untraced =
            (0..life.service.issues.len()).filter(|issue| life.issues_of.values().all(|of| !of.contains(issue)));
        self.issues = life.issues_of.values().map(|issues| issues.len()).sum::<usize>() + untraced.count();
    }

    pub fn add(mut self, other: Self) -> Self {
        other.causes.into_iter().for_each(|(cell, count)| *self.causes.entry(cell).or_default() += count);
        Self {
            guilty: self.guilty.add(other.guilty),
            on_lost_device: self.on_lost_device.add(other.on_lost_device),
            innocent: self.innocent.add(other.innocent),
            lasting: self.lasting.add(other.lasting),
            wrong_culprits: self.wrong_culprits.add(other.wrong_culprits),
            tried_tests: self.tried_tests.add(other.tried_tests),
            tried_builds: self.tried_builds.add(other.tried_builds),
            causes_with_issues: self.causes_with_issues + other.causes_with_issues,
            issues: self.issues + other.issues,
            causes: self.causes,
        }
    }

    fn failures(&self, wanted: impl Fn(Truth, Cause) -> bool) -> usize {
        self.causes.iter().filter(|((truth, cause), _)| wanted(*truth, *cause)).map(|(_, count)| count).sum()
    }

    pub fn unknown(&self) -> Share {
        Share { bad: self.failures(|_, cause| cause == Cause::Unknown), all: self.failures(|_, _| true) }
    }

    pub fn wrong_causes(&self) -> Share {
        let wrong = self.failures(|truth, cause| cause != Cause::Unknown && !truth.is(cause));
        Share { bad: wrong, all: self.failures(|_, cause| cause != Cause::Unknown) }
    }

    pub fn issues_per_cause(&self) -> f64 {
        self.issues as f64 / self.causes_with_issues as f64
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Guilty PRs that end green: {}", self.guilty)?;
        writeln!(f, "Green runs on a lost or absent device: {}", self.on_lost_device)?;
        writeln!(f, "Wrong causes: {}", self.wrong_causes())?;
        writeln!(f, "Innocent PRs still blocked: {}", self.innocent)?;
        writeln!(f, "Lasting causes with no issue: {}", self.lasting)?;
        writeln!(f, "Issues for each cause: {:.2}", self.issues_per_cause())?;
        writeln!(f, "Wrong culprits: {}", self.wrong_culprits)?;
        writeln!(f, "Tests that ran in trials: {}", self.tried_tests)?;
        writeln!(f, "Builds for trials: {}", self.tried_builds)?;
        writeln!(f, "Unknown: {}\n", self.unknown())?;
        let causes = || Cause::VARIANTS.iter().filter(|cause| **cause != Cause::Expectation);
        writeln!(f, "| Planted, and given as |{}", String::from_iter(causes().map(|cause| format!(" {cause} |"))))?;
        for truth in [Truth::Code, Truth::Both, Truth::Environment, Truth::Machine, Truth::Flaky, Truth::Inherited] {
            let cells = causes().map(|cause| format!(" {} |", self.causes.get(&(truth, *cause)).unwrap_or(&0)));
            writeln!(f, "| {truth} |{}", String::from_iter(cells))?;
        }
        Ok(())
    }
}
