//! One project's life: commits, PRs, upgrades and rollbacks, with uploads that are late or lost.

use super::project::{Code, EXPECTED, FLAKE, FLAKY, Fault, Project, TESTS, Upload};
use crate::judge::{Context, ResultsByRun, Timeline, judge};
use crate::model::{Cause, Commit, Conclusion, Manifest, Outcomes, Run, RunId, Settings, Sha, Status, TestId, Verdict};
use std::collections::HashMap;

const COMMITS: u64 = 100;
const LOST: f64 = 0.05;
const LATE: f64 = 0.15;

/// A push to trunk, or a PR, in one environment.
pub struct Head {
    pub run: RunId,
    /// The verdicts that people saw while the evidence was still coming.
    pub early: Vec<Verdict>,
    pub retest: Option<RunId>,
}

pub struct Life {
    project: Project,
    pub uploads: Vec<Upload>,
    pub commits: Vec<Commit>,
    pub heads: Vec<Head>,
    /// Runs that the server has not got yet.
    late: Vec<Upload>,
    codes: HashMap<Sha, Code>,
}

/// Judges each of `heads` on all of `uploads`.
pub fn verdicts(uploads: &[Upload], commits: &[Commit], heads: &[RunId]) -> Vec<Verdict> {
    let policy = Settings::default();
    let timeline =
        Timeline::new(uploads.iter().map(|upload| &upload.run).filter(|run| run.role.pr().is_none()), commits);
    let results: ResultsByRun<'_> = uploads.iter().map(|it| (it.run.id, &it.results as &dyn Outcomes)).collect();
    let verdict = |id: &RunId| {
        let runs = || uploads.iter().map(|upload| &upload.run);
        let head = runs().find(|run| run.id == *id).unwrap();
        let proposals: Vec<Run> =
            runs().filter(|run| head.role.pr().is_some() && run.role == head.role).cloned().collect();
        judge(&Context::plan(head, &timeline, &proposals, "main", &policy), &results, &policy)
    };
    heads.iter().map(verdict).collect()
}

fn on_trunk(control: bool) -> Manifest {
    Manifest { branch: Some("main".into()), control, ..Manifest::default() }
}

impl Life {
    pub fn live(seed: u64) -> Self {
        let (uploads, commits, heads, late, codes) = Default::default();
        let mut life = Self { project: Project::new(seed), uploads, commits, heads, late, codes };
        let mut trunk = Code { sha: "0".parse().unwrap(), faults: [].into(), bound: 3 };
        let (mut toolkit, mut newest) = (1, 1);
        life.uploads.push(life.project.run(&trunk, toolkit, &on_trunk(false)));
        for number in 1..=COMMITS {
            life.codes.insert(trunk.sha.clone(), trunk.clone());
            // The runners change between two pushes, so a PR may meet the new toolkit first.
            if life.project.chance(0.12) {
                newest += 1;
                toolkit = life.release(newest, &trunk);
            } else if toolkit > 1 && life.project.chance(0.02) {
                toolkit -= 1;
            }

            life.propose(number, &trunk, toolkit, &mut newest);
            life.uploads.append(&mut life.late);

            let mut next = life.project.child(&trunk);
            let fixed: Vec<usize> = trunk.faults.keys().copied().filter(|_| life.project.chance(0.3)).collect();
            if life.project.chance(0.25) {
                life.plant(&mut next, toolkit, false);
            }
            next.faults.retain(|test, fault| !fixed.contains(test) || fault.origin == next.sha);
            if toolkit >= next.bound && life.project.chance(0.4) {
                next.bound = toolkit + 3;
            }
            life.commits.push(Commit { sha: next.sha.clone(), parent: trunk.sha.clone() });
            trunk = next;
            life.codes.insert(trunk.sha.clone(), trunk.clone());
            life.push(&trunk, toolkit);
        }
        life.uploads.append(&mut life.late);
        life
    }

    /// A new toolkit, which most often breaks a test.
    fn release(&mut self, toolkit: u32, code: &Code) -> u32 {
        let test = self.project.rng.usize(EXPECTED + 1..TESTS);
        if !code.faults.contains_key(&test) && self.project.chance(0.7) {
            self.project.broken_by.insert(toolkit, test);
        }
        toolkit
    }

    /// Plants a fault in `code`. Returns whether it needs the toolkit too.
    fn plant(&mut self, code: &mut Code, toolkit: u32, in_pr: bool) -> bool {
        let (kind, any) = (self.project.rng.usize(..10), self.project.rng.usize(EXPECTED + 1..TESTS));
        let known = code.faults.keys().next().copied().unwrap_or(any);
        let (test, status, message) = match kind {
            0 if in_pr => (FLAKY, Status::Fail, FLAKE),
            1 if in_pr => (FLAKY, Status::Fail, "illegal address"),
            2 => (known, Status::Fail, "max error nan ulp"),
            3 => (any, Status::Xpass, ""),
            4 => (any, Status::Error, "Segmentation fault"),
            _ => (any, Status::Fail, "max error 7 ulp"),
        };
        // No evidence can tell a fault from the same failure in the last run of the code before it.
        let same_toolkit = |it: &&Upload| it.run.environment.get("toolkit") == Some(&toolkit.to_string());
        let trunk = || self.uploads.iter().filter(|it| it.run.role.pr().is_none());
        let pushes = || trunk().filter(|it| it.run.role.branch().is_some());
        let latest =
            [pushes().filter(same_toolkit).max_by_key(|it| it.run.started), pushes().max_by_key(|it| it.run.started)];
        let shown = |it: &Upload| {
            it.results.status(TestId::at(test)) == Some(status)
                && it.results.detail(TestId::at(test)).message == message
        };
        let held = code.faults.get(&test).is_some_and(|fault| fault.message == message);
        if held || latest.into_iter().flatten().chain(&self.late).any(shown) {
            return false;
        }
        let needs = (kind == 5 && in_pr && toolkit > 1 && !code.faults.contains_key(&test)).then_some(toolkit);
        code.faults.insert(test, Fault { origin: code.sha.clone(), status, message, needs });
        needs.is_some()
    }

    fn push(&mut self, code: &Code, toolkit: u32) {
        let upload = self.project.run(code, toolkit, &on_trunk(false));
        if self.project.chance(LATE) {
            self.heads.push(Head { run: upload.run.id, early: Vec::new(), retest: None });
            self.late.push(upload);
        } else if !self.project.chance(LOST) {
            self.follow_up(upload, code, toolkit, &on_trunk(false));
        }
    }

    fn propose(&mut self, number: u64, base: &Code, mut toolkit: u32, newest: &mut u32) {
        let mut code = self.project.child(base);
        let mut place = Manifest { pr: Some(number), base: Some(base.sha.clone()), ..Manifest::default() };
        if self.project.chance(0.04) {
            *newest += 1;
            toolkit = self.release(*newest, base);
            place.changed.push("Dockerfile".into());
        } else if self.project.chance(0.5) && self.plant(&mut code, toolkit, true) {
            // Such a fault is met in a matrix of toolkits.
            self.uploads.push(self.project.run(&code, toolkit - 1, &place));
        }
        let upload = self.project.run(&code, toolkit, &place);
        self.follow_up(upload, &code, toolkit, &place);
    }

    /// Stores a run, and makes the runs that its verdict asks for.
    fn follow_up(&mut self, upload: Upload, code: &Code, toolkit: u32, place: &Manifest) {
        let mut head = Head { run: upload.run.id, early: Vec::new(), retest: None };
        self.uploads.push(upload);
        let first = verdicts(&self.uploads, &self.commits, &[head.run]).remove(0);

        let asked = first.changes.iter().any(|change| change.awaits_retest() || change.cause() == Some(Cause::Machine));
        // People also retest half of the red runs, whatever is wrong with them.
        if asked || (first.conclusion == Conclusion::Failure && self.project.chance(0.5)) {
            let again = self.project.run(code, toolkit, &Manifest { attempt: Some(2), ..place.clone() });
            head.retest = Some(again.run.id);
            self.uploads.push(again);
            head.early.extend(verdicts(&self.uploads, &self.commits, head.retest.as_slice()));
        }
        let unknown = first.changes.iter().find(|change| change.cause() == Some(Cause::Unknown));
        let old = unknown
            .and_then(|change| place.base.clone().or(change.evidence.as_ref()?.compared_with.clone().map(|it| it.1)));
        if let Some(old) = old {
            self.uploads.push(self.project.run(&self.codes[&old], toolkit, &on_trunk(true)));
        }
        head.early.insert(0, first);
        self.heads.push(head);
    }
}
