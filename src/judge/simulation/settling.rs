//! What a job with `--settle` does after its upload: the real planner, on the runner that it has.

use super::service::Service;
use super::world::{FaultId, test_name};
use super::world::{World, commit_number, trunk_commit};
use crate::judge::search::orders::questions;
use crate::judge::search::{Audience, Bench, FARTHEST_CONTROL, Point, Search, TargetFailure};
use crate::judge::thresholds::PATIENCE;
use crate::model::{Change, Manifest, RunId, Sha};

/// What the trials have cost.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub tests: usize,
    pub builds: usize,
}

/// The job that settles.
pub struct Settler<'a> {
    pub world: &'a mut World,
    pub service: &'a mut Service,
    pub spent: &'a mut Spent,
    pub run: RunId,
    pub manifest: &'a Manifest,
    pub code: &'a [FaultId],
    pub runner: usize,
    /// Those of its shard.
    pub tests: &'a [usize],
    /// The failures of other shards and attempts are for their own jobs to settle.
    pub failed: &'a [usize],
}

impl Settler<'_> {
    pub fn settle(&mut self) {
        let (run, verdict) =
            (self.service.run(self.run).clone(), self.service.verdict(self.run, &self.service.timeline()));
        for question in questions(&run, &verdict) {
            let own = question.changes.iter().filter(|change| self.failed.contains(&change.test.index()));
            let sought = own.map(|change| {
                let test = change.test.index();
                (test, TargetFailure::of_change(change, test_name(test), self.service.detail(self.run, change)))
            });
            let older = match question.good.map(commit_number) {
                Some(base) if run.role.base().is_some() => base..base + 1,
                Some(good) => good..commit_number(&run.commit),
                None => 0..0,
            };
            let sought = Vec::from_iter(sought);
            self.search(
                &Vec::from_iter(older.map(trunk_commit).chain([run.commit.clone()])),
                &sought,
                question.last_clean(),
            );
        }
    }

    fn is_held_back(&mut self) -> bool {
        self.service.verdict(self.run, &self.service.timeline()).changes.iter().any(Change::blocks)
    }

    fn search(&mut self, commits: &[Sha], sought: &[(usize, TargetFailure)], last_clean: Option<&Sha>) {
        let bad_end = Point { commit: commits.len() as isize - 1, value: 0 };
        let mut search = Search::new(bad_end, sought.iter().map(|(_, sought)| sought.subject()).collect(), PATIENCE);
        search.audience = Audience::Server;
        let (mut built, base) = (bad_end, self.manifest.base.as_ref().map(commit_number));
        loop {
            let Some(next) = search.next(Bench { built: Some(built), build_price: 25.0 }) else {
                let older_commits =
                    base.unwrap_or(0).saturating_sub(last_clean.map_or(0, commit_number)).min(FARTHEST_CONTROL);
                if search.older_commits == older_commits || !search.needs_control() || !self.is_held_back() {
                    break;
                }
                search.older_commits = older_commits;
                continue;
            };
            self.spent.builds += usize::from(std::mem::replace(&mut built, next.point) != next.point);
            let control = || trunk_commit(base.unwrap_or(0) - built.commit.unsigned_abs());
            let commit = &usize::try_from(built.commit).map_or_else(|_| control(), |at| commits[at].clone());
            let code =
                if built == bad_end { self.code.to_vec() } else { self.world.trunk[commit_number(commit)].clone() };
            let alone = || Vec::from_iter(next.tests.iter().map(|test| sought[*test].0));
            let mut tests = if next.is_whole { self.tests.to_vec() } else { alone() };
            tests.sort_unstable();
            let manifest = Manifest {
                commit: Some(commit.clone()),
                trial_of: Some(self.run),
                filtered: !next.is_whole,
                shard: None,
                ..self.manifest.clone()
            };
            let ran = self.world.job(&code, self.runner, &tests);
            self.service.upload(&manifest, &ran);
            self.spent.tests += ran.cases.len();
            let shown = if built == bad_end { TargetFailure::shown_in } else { TargetFailure::shown_before };
            search
                .trials
                .push(next.made(|test| shown(&sought[test].1, &ran.cases, !ran.has_crashed, &self.service.policy)));
        }
        // The job's own build is made again.
        self.spent.builds += usize::from(built != bad_end);
    }
}
