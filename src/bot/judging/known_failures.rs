//! Tells a job that cannot upload what fails on trunk too.

use super::searches::Searches;
use super::verdicts::Verdicts;
use crate::judge::runs::coverage::as_expected;
use crate::judge::search::TargetFailure;
use crate::model::{Cause, Change, Kind, LaneId, QuarantinedTests, Sha, Statuses};
use crate::report::orders::{FailuresOfRun, KnownFailures};
use crate::store::Store;
use crate::store::{Repo, StoredRun, Want};
use anyhow::Result;
use std::collections::BTreeMap;

const MOST_TESTS: usize = 10_000;
const MOST_ENVIRONMENTS: usize = 4;

pub struct TrunkFailures<'a> {
    pub store: &'a Store,
    pub searches: Searches<'a>,
    pub verdicts: Verdicts<'a>,
}

impl TrunkFailures<'_> {
    /// `commits` are a PR's base and its ancestors, nearest first.
    pub async fn known_failures(&self, repo: &Repo, lane: LaneId, commits: &[Sha]) -> Result<KnownFailures> {
        let history = self.store.history(repo.id, lane).await?;
        let whole = || {
            history.runs.iter().filter(|stored| {
                stored.run.is_whole() && stored.run.role.branch().is_some_and(|branch| repo.tracks(branch))
            })
        };
        let nearest = commits.iter().find(|commit| whole().any(|stored| stored.run.commit == **commit));
        let mut of_commit: Vec<&StoredRun> =
            whole().filter(|stored| Some(&stored.run.commit) == nearest).map(|stored| &**stored).collect();
        of_commit.sort_by_key(|stored| stored.run.order_in_commit());
        let mut runs: Vec<FailuresOfRun> = Vec::new();
        for stored in of_commit.into_iter().rev() {
            let is_same = |known: &FailuresOfRun| {
                repo.policy.soft_environment.same_environment(&known.environment, &stored.run.environment)
            };
            if runs.len() == MOST_ENVIRONMENTS || runs.iter().any(is_same) {
                continue;
            }
            let verdict = self.verdicts.verdict(repo, stored).await?;
            let is_red = |change: &&Change| {
                change.kind == Kind::StillFailing || (change.kind.is_new() && change.cause() != Some(Cause::Machine))
            };
            let tests = self
                .searches
                .sought(repo, stored, &Vec::from_iter(verdict.changes.iter().filter(is_red).take(MOST_TESTS)))
                .await?;
            runs.push(FailuresOfRun {
                run: stored.run.id,
                commit: stored.run.commit.clone(),
                environment: stored.run.environment.clone(),
                as_expected: as_expected(&stored.run.counts),
                tests,
            });
        }
        Ok(KnownFailures { runs, quarantined: self.quarantined(repo, lane).await? })
    }

    async fn quarantined(&self, repo: &Repo, lane: LaneId) -> Result<Vec<TargetFailure>> {
        let mut failures = Vec::new();
        for QuarantinedTests { lane, shown_in, tests, .. } in self.store.quarantines(repo.id, lane).await? {
            let tests = Vec::from_iter(tests.into_iter().take(MOST_TESTS - failures.len()));
            let results =
                self.store.results_of(&[shown_in], Want::Details, &tests).await?.remove(&shown_in).unwrap_or_default();
            let names = BTreeMap::from_iter(self.store.names_of(repo.id, &lane.suite, tests).await?);
            for (test, name) in names {
                let Some(status) = results.status(test) else { continue };
                failures.push(TargetFailure::of_result(name, status, results.detail(test)?));
            }
        }
        Ok(failures)
    }
}
