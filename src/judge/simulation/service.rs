//! A server for one lane, in memory: it stores uploads and calls the rules as the bot does.

use super::world::{Job, TESTS, test_name};
use crate::judge::decide::issues::{Judged, Trunk, reconcile, review_window};
use crate::judge::decide::pull::{deciding, is_made_up_for};
use crate::judge::observe::prepare::summarise;
use crate::judge::observe::renames::Renames;
use crate::judge::{Context, Timeline, judge};
use crate::model::Change;
use crate::model::Detail;
use crate::model::{Commit, Conclusion, Issue, Lane, LaneId, Manifest, Outcomes, Policy, Report, Results};
use crate::model::{Run, RunId, TestId, Verdict};
use jiff::Timestamp;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

/// A verdict, with its fingerprint.
type Cached = (Vec<u8>, Arc<Verdict>);

#[derive(Default)]
pub struct Service {
    pub policy: Policy,
    /// A run's id is its index.
    pub runs: Vec<Run>,
    results: Vec<Results>,
    proposals: Vec<Run>,
    trials: Vec<Run>,
    commits: Vec<Commit>,
    verdicts: RefCell<HashMap<RunId, Cached>>,
    pub issues: Vec<Issue>,
}

impl Service {
    pub fn upload(&mut self, manifest: &Manifest, job: &Job) -> RunId {
        let (mut run, mut cases, mut report) =
            (Run::new(manifest, Timestamp::MAX).unwrap(), job.cases.clone(), Report::default());
        report.problems.extend(job.has_crashed.then(|| "the command crashed".to_owned()));
        report.filtered = manifest.filtered;
        run.add_part(manifest, &report, &mut cases);
        let awaiting = self.runs.iter().position(|stored| stored.awaits(&run, &self.policy.soft_environment));
        let index = awaiting.unwrap_or(self.runs.len());
        match awaiting {
            Some(index) => self.runs[index].join(run),
            None => {
                self.runs.push(Run { id: RunId(index as i64), ..run });
                self.results.push(Results::default());
            }
        }
        let ids = Vec::from_iter((0..cases.len()).map(|row| TestId(cases.id(row)[1..].parse().unwrap())));
        self.results[index].absorb(cases, ids.into_iter().map(Some));
        summarise(&mut self.runs[index], &self.results[index], &self.policy);
        let run = &self.runs[index];
        if run.role.tried().is_some() {
            self.trials.push(run.clone());
        } else if run.role.base().is_some() {
            self.proposals.retain(|other| other.id != run.id);
            self.proposals.push(run.clone());
        } else {
            let line = Vec::from_iter(std::iter::once(&run.commit).chain(&manifest.ancestors));
            let new = line.windows(2).filter(|pair| self.commits.iter().all(|known| known.sha != *pair[0]));
            self.commits
                .extend(Vec::from_iter(new.map(|pair| Commit { sha: pair[0].clone(), parent: pair[1].clone() })));
        }
        run.id
    }

    pub fn timeline(&self) -> Timeline<'_> {
        Timeline::new(
            self.runs.iter().filter(|run| run.role.base().is_none() && run.role.tried().is_none()),
            &self.commits,
        )
    }

    pub fn run(&self, id: RunId) -> &Run {
        &self.runs[id.0 as usize]
    }

    /// What the failure behind a change of a run said.
    pub fn detail(&self, run: RunId, change: &Change) -> &Detail {
        self.results[change.shown_in(run).0 as usize].detail(change.test)
    }

    pub fn verdict(&self, id: RunId, timeline: &Timeline<'_>) -> Arc<Verdict> {
        let run = self.run(id);
        let proposals = if run.role.base().is_some() { &self.proposals[..] } else { &[] };
        let context = Context::plan(run, timeline, proposals, "main", &self.policy).with_trials(&self.trials);
        let fingerprint = context.fingerprint();
        if let Some((_, verdict)) = self.verdicts.borrow().get(&id).filter(|(cached, _)| *cached == fingerprint) {
            return verdict.clone();
        }
        let results = context.runs().map(|run| (run.id, &self.results[run.id.0 as usize] as &dyn Outcomes)).collect();
        let verdict = Arc::new(judge(&context, &results, &Renames::default(), &self.policy));
        self.verdicts.borrow_mut().insert(id, (fingerprint, verdict.clone()));
        verdict
    }

    /// The conclusion of a PR's check.
    pub fn check(&self, pr: u64) -> Conclusion {
        let attempts: Vec<&Run> = self.proposals.iter().filter(|run| run.role.pr() == Some(pr)).collect();
        let (runs, timeline) =
            (Vec::from_iter(attempts.iter().map(|run| (LaneId(0), Run::clone(run)))), self.timeline());
        let deciding = deciding(&runs, &attempts[0].commit, &self.policy);
        let verdicts = Vec::from_iter(deciding.iter().map(|(_, run)| (*run, self.verdict(run.id, &timeline))));
        let judged = Vec::from_iter(verdicts.iter().map(|(run, verdict)| (*run, &**verdict)));
        let standing = judged.iter().filter(|one| !is_made_up_for(**one, &judged, &attempts, &self.policy));
        standing.map(|(_, verdict)| verdict.conclusion).max().unwrap()
    }

    /// Brings the issues up to date, after `news` has come in.
    pub fn review_issues(&mut self, news: RunId, now: Timestamp) {
        let mut issues = std::mem::take(&mut self.issues);
        let (lane, timeline) = (Lane::new("kernels", "h100", "").unwrap(), self.timeline());
        let runs =
            review_window(&timeline.latest("main", usize::MAX), |run| run.id == news, &issues, &self.policy).runs;
        let verdicts = Vec::from_iter(runs.iter().map(|run| self.verdict(run.id, &timeline)));
        let results = |run: &Run| &self.results[run.id.0 as usize];
        let judged = runs.iter().zip(&verdicts).map(|(run, verdict)| Judged {
            run,
            verdict,
            results: results(run),
            is_unseen: run.id == news,
        });
        let names = (0..TESTS).map(|test| (TestId::at(test), test_name(test))).collect();
        reconcile(
            &mut issues,
            &Trunk::new((&lane, "main"), &timeline, judged.collect(), &names, &[], &self.policy),
            now,
        );
        drop(timeline);
        self.issues = issues;
    }
}
