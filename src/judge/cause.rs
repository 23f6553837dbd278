//! Why a test is newly red: the machine, chance, an expectation, the code or the environment.

use super::baseline::Earlier;
use super::chance::Chance;
use super::context::Mode;
use super::environment::EnvironmentId;
use super::evidence::Fault;
use super::history::{HEAD, History, RunIndex, TestResult};
use super::old_code::OldCode;
use super::trials::OldTrials;
use super::witness::ControlEvidence;
use crate::model::{Cause, EnvironmentChange, LapsedExpectation, MissingRun, Reason, Sha, Stage, Status};

/// A cause, its reason, and the runs that they rest on.
pub struct Explanation {
    pub cause: Cause,
    pub reason: Reason,
    pub runs: Vec<RunIndex>,
}

fn explanation(cause: Cause, reason: Reason, runs: impl IntoIterator<Item = RunIndex>) -> Explanation {
    Explanation { cause, reason, runs: runs.into_iter().collect() }
}

impl<'a> History<'a> {
    /// The cause of a failure that shows nothing.
    pub fn explain_fault(&self, red: TestResult, fault: &Fault<'_>) -> Explanation {
        let reason = match fault {
            Fault::Incident(row) => Reason::Incident { victims: row.victims.len(), trigger: row.trigger.clone() },
            Fault::BadRunner(runner) => {
                self.case_against_runner(red).unwrap_or_else(|| Reason::OnBadRunner((*runner).to_owned()))
            }
        };
        explanation(Cause::Machine, reason, [red.run])
    }

    /// The cause of a red result that is evidence, and that the old code does not show.
    pub fn explain(&self, red: TestResult, chance: &Chance, old_code: OldCode) -> Explanation {
        if let Chance::Excused(reason, runs) = chance {
            return explanation(Cause::Flaky, reason.clone(), runs.iter().copied());
        }
        let without_trials = self.explain_by_runs(red, old_code);
        self.explain_by_trials(red, old_code.earlier(), &without_trials).unwrap_or(without_trials)
    }

    fn explain_by_runs(&self, red: TestResult, old_code: OldCode) -> Explanation {
        match old_code {
            OldCode::Unseen => explanation(Cause::Unknown, Reason::NoEarlierRun(self.stage()), []),
            OldCode::Live(old) | OldCode::Doubtful(old) => {
                let missing = MissingRun {
                    commit: self.old_commit(old.into()).clone(),
                    changes: self.changes_since(old.run, red),
                };
                explanation(
                    Cause::Unknown,
                    Reason::MayBeInherited { last: self.commit(old.run).clone(), missing },
                    [old.run],
                )
            }
            OldCode::Differs(before) => {
                let explained =
                    self.lapsed_expectation(red, before).unwrap_or_else(|| self.code_or_environment(red, before));
                let blames_code = matches!(explained.cause, Cause::Code | Cause::Both);
                match self.doubtful_runner(red).filter(|_| blames_code) {
                    Some(runner) => explanation(Cause::Unknown, Reason::MayBeRunner(runner.to_owned()), explained.runs),
                    None => explained,
                }
            }
        }
    }

    /// What trials of the old commit say, where that is more than `known`.
    fn explain_by_trials(&self, red: TestResult, before: Option<Earlier>, known: &Explanation) -> Option<Explanation> {
        let old = self
            .base()
            .or(before.map(|before| self.commit(before.run)))
            .filter(|old| *old != self.commit(HEAD))?
            .clone();
        // A PR that changes the environment may have changed the machine that its trials ran on.
        // And trials have the head's expectations, so one that it has removed does not show in them.
        let can_excuse = !self.run(HEAD).touches_environment && before.and_then(Earlier::status) != Some(Status::Xfail);
        match self.trials_of_old_code(red, &old)? {
            OldTrials::Clean(passes) => (known.cause == Cause::Unknown).then(|| {
                let clean = self.reported(passes[0], red.test).map(|result| result.status);
                let reason =
                    Reason::OldCodeDiffers { stage: self.stage(), old: old.clone(), before: clean, after: red.status };
                self.alone_or_with_environment(red, old, explanation(Cause::Code, reason, [passes[0]]))
            }),
            OldTrials::Red { failures, .. } if self.passes_only_elsewhere(red) => {
                Some(explanation(Cause::Machine, Reason::OnlyOnRunner(self.runner(red)?.to_owned()), failures))
            }
            OldTrials::Red { failures, .. }
                if self.control(red, &old) != ControlEvidence::BeyondChance && !self.has_witness(red) =>
            {
                let has_older_pass = self.control(red, &old) == ControlEvidence::TooFewPasses;
                let reason =
                    if has_older_pass { Reason::ControlUnfinished(old) } else { Reason::BaseTrialUnproven(old) };
                Some(explanation(Cause::Unknown, reason, [failures[0]]))
            }
            // The failure comes and goes in the new code, and the old code has it too.
            OldTrials::Red { failures, trials } if can_excuse && !self.attempts(red).clean.is_empty() => Some(
                explanation(Cause::Flaky, Reason::FlakyInOldCode { old, failures: failures.len(), trials }, failures),
            ),
            OldTrials::Red { failures, .. } => {
                let at_old = before.filter(|before| *self.commit(before.run) == old);
                let at_old = at_old.filter(|before| !before.result.is_some_and(|result| self.fails_alike(result, red)));
                Some(match at_old {
                    Some(own) if self.is_same_environment(own, red) => {
                        explanation(Cause::Unknown, Reason::OldCodeFailsNow { old }, [own.run, failures[0]])
                    }
                    _ if !can_excuse => return None,
                    Some(elsewhere) => {
                        let reason =
                            Reason::OldCodeDoesTheSame { old, changes: self.hard_changes_since(elsewhere.run, red) };
                        explanation(Cause::Environment, reason, [elsewhere.run, failures[0]])
                    }
                    None => explanation(Cause::Unknown, Reason::BaseFailsToo(old), [failures[0]]),
                })
            }
        }
    }

    fn stage(&self) -> Stage {
        if self.mode == Mode::Trunk { Stage::Trunk } else { Stage::Proposed }
    }

    /// How the environment of a red result differs from that of another run.
    pub fn changes_since(&self, other: RunIndex, red: TestResult) -> Vec<EnvironmentChange> {
        self.full_environment(red.run, red.test).changes_since(self.full_environment(other, red.test))
    }

    /// The same, without soft keys, which are a cause only at one commit.
    pub fn hard_changes_since(&self, other: RunIndex, red: TestResult) -> Vec<EnvironmentChange> {
        let [now, then] =
            [red.run, other].map(|run| self.policy.soft_environment.hard_part(self.full_environment(run, red.test)));
        let hard = now.changes_since(&then);
        let mut changes = self.changes_since(other, red);
        changes.retain(|change| hard.iter().any(|hard| hard.key == change.key));
        changes
    }

    fn lapsed_expectation(&self, red: TestResult, before: Earlier) -> Option<Explanation> {
        let old = self.detail(before.result.filter(|result| result.status == Status::Xfail)?).expected.as_ref()?;
        // An entry that was edited until it lapsed is a change of code.
        let now = self.detail(red).expected.as_ref().filter(|now| now.entry == old.entry)?;
        let lapsed = LapsedExpectation { entry: now.entry.clone(), lapse: now.lapsed.clone()? };
        Some(explanation(Cause::Expectation, Reason::ExpectationLapsed(lapsed), [before.run]))
    }

    /// The code before the head: a PR's base, or else the commit that it is compared with.
    fn old_commit(&self, before: Earlier) -> &'a Sha {
        self.base().unwrap_or(self.commit(before.run))
    }

    /// What the old commit last showed in an environment.
    pub fn old_code_in(&self, environment: EnvironmentId, red: TestResult, before: Earlier) -> Option<Earlier> {
        let of_old_commit = self.earlier.clone().rev().filter(|run| self.commit(*run) == self.old_commit(before));
        let shown = of_old_commit.filter_map(|run| self.earlier_in(run, red.test));
        let mut there = shown.filter(|earlier| self.environment_of(*earlier) == environment);
        there.find(|earlier| earlier.status() != Some(Status::Skip) || earlier.run == before.run)
    }

    /// What the head's code shows in other environments, latest first.
    pub fn new_code_elsewhere(&self, red: TestResult) -> Vec<TestResult> {
        let reruns = self.runs[red.run].reruns.iter().copied().filter_map(|run| self.evidence(run, red.test));
        reruns.filter(|result| result.environment != red.environment && self.is_reliable(*result)).collect()
    }

    fn code_or_environment(&self, red: TestResult, before: Earlier) -> Explanation {
        if self.mode == (Mode::Local { commits: false }) {
            return explanation(Cause::Unknown, Reason::RawReports, []);
        }
        if self.commit(before.run) == self.commit(HEAD) {
            return self.at_one_commit(red, before);
        }
        let old = self.old_commit(before).clone();
        match self.old_code_in(red.environment, red, before).filter(|_| self.mode != Mode::Proposal { base: None }) {
            Some(here) if here.result.is_some_and(|result| self.fails_alike(result, red)) => {
                match self.is_same_environment(before, red) {
                    true => explanation(Cause::Unknown, Reason::OldCodeFailsNow { old }, [before.run, here.run]),
                    false => explanation(
                        Cause::Environment,
                        Reason::OldCodeDoesTheSame { old, changes: self.hard_changes_since(before.run, red) },
                        [before.run, here.run],
                    ),
                }
            }
            Some(here) => {
                let reason = Reason::OldCodeDiffers {
                    stage: self.stage(),
                    old: old.clone(),
                    before: here.status(),
                    after: red.status,
                };
                self.alone_or_with_environment(red, old, explanation(Cause::Code, reason, [here.run]))
            }
            None => self.without_old_code_here(red, before),
        }
    }

    fn is_same_environment(&self, before: Earlier, red: TestResult) -> bool {
        self.environment_of(before) == red.environment
    }

    fn at_one_commit(&self, red: TestResult, before: Earlier) -> Explanation {
        let is_local = matches!(self.mode, Mode::Local { .. });
        let changes = match self.is_same_environment(before, red) {
            true if is_local || self.came_with_soft_key(red) => self.changes_since(before.run, red),
            true => Vec::new(),
            false => self.hard_changes_since(before.run, red),
        };
        match changes.is_empty() {
            true => explanation(Cause::Unknown, Reason::SameCommitAndEnvironment, [before.run]),
            false => explanation(Cause::Environment, Reason::OnlyEnvironmentChanged(changes), [before.run]),
        }
    }

    /// The code is to blame, as `code` says; and the environment too, if the new code is clean in another.
    fn alone_or_with_environment(&self, red: TestResult, old: Sha, code: Explanation) -> Explanation {
        let clean = self.new_code_elsewhere(red).into_iter().find(|result| result.contradicts(red));
        let Some(clean) = clean.or_else(|| self.comes_and_goes_with_environment(red)) else { return code };
        let reason = Reason::NeedsCodeAndEnvironment {
            stage: self.stage(),
            old,
            changes: self.hard_changes_since(clean.run, red),
        };
        explanation(Cause::Both, reason, code.runs.into_iter().chain([clean.run]))
    }

    /// The old commit has no run in the failure's environment, so other runs must stand in for it.
    fn without_old_code_here(&self, red: TestResult, before: Earlier) -> Explanation {
        let old = self.old_commit(before).clone();
        let is_alike = |result: &TestResult| self.fails_alike(*result, red);
        let has_base = self.mode != Mode::Proposal { base: None };
        // On trunk, the code stays new for as long as the failure lasts.
        let afterwards = self.later_evidence(red).take_while(is_alike).filter(|_| self.mode == Mode::Trunk);
        let mut red_elsewhere = self.new_code_elsewhere(red).into_iter().filter(is_alike).chain(afterwards);
        let where_old_code_is_clean = red_elsewhere.find_map(|shown| {
            let there = self
                .old_code_in(shown.environment, red, before)
                .filter(|there| !there.result.as_ref().is_some_and(is_alike))?;
            Some([there.run, shown.run])
        });
        if let Some(runs) = where_old_code_is_clean.filter(|_| has_base) {
            return explanation(Cause::Code, Reason::ShowsInOldEnvironment { old }, runs);
        }
        if let Some(clean) = self.comes_and_goes_with_environment(red) {
            let reason = Reason::FollowsEnvironment(self.hard_changes_since(clean.run, red));
            return explanation(Cause::Environment, reason, [before.run, clean.run]);
        }
        if let Some(after) = self.pass_after_base(red, before).filter(|_| has_base) {
            let reason = Reason::PassesOnBothSides {
                before: self.commit(before.run).clone(),
                after: self.commit(after.run).clone(),
            };
            return self.alone_or_with_environment(red, old, explanation(Cause::Code, reason, [before.run, after.run]));
        }
        let missing = MissingRun { commit: old, changes: self.hard_changes_since(before.run, red) };
        let reason = match *self.commit(before.run) == missing.commit && has_base {
            true => Reason::CodeAndEnvironmentChanged(missing),
            false => Reason::BaselineBehindBase { baseline: self.commit(before.run).clone(), missing },
        };
        explanation(Cause::Unknown, reason, [before.run])
    }

    /// The pass that puts an untested base between two, unless another PR on it fails alike.
    fn pass_after_base(&self, red: TestResult, before: Earlier) -> Option<TestResult> {
        let is_clean_before =
            self.is_same_environment(before, red) && before.result.is_some_and(|result| result.contradicts(red));
        let is_contradicted = || self.peer_evidence(red).any(|peer| self.fails_alike(peer, red));
        let next = self.later_evidence(red).find(|next| next.environment == red.environment)?;
        (self.mode != Mode::Trunk && is_clean_before && next.contradicts(red) && !is_contradicted()).then_some(next)
    }

    /// A pass in another environment, if trunk's failure has twice come with its own and gone with another.
    fn comes_and_goes_with_environment(&self, red: TestResult) -> Option<TestResult> {
        let follows = |result: &TestResult| {
            if result.environment == red.environment { self.fails_alike(*result, red) } else { result.contradicts(red) }
        };
        let onwards = self.later_evidence(red).take_while(follows).filter(|_| self.mode == Mode::Trunk);
        let results: Vec<TestResult> = std::iter::once(red).chain(onwards).collect();
        let mut goings = results.windows(2).filter(|pair| !pair[0].contradicts(red) && pair[1].contradicts(red));
        goings.next().filter(|_| goings.next().is_some()).map(|pair| pair[1])
    }
}
