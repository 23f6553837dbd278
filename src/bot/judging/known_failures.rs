//! Tells a job that cannot upload what fails on trunk too.

use super::searches::Searches;
use super::verdicts::Verdicts;
use crate::judge::runs::coverage::as_expected;
use crate::model::{Cause, Change, Kind, LaneId, Sha};
use crate::report::orders::{FailuresOfRun, KnownFailures};
use crate::store::Store;
use crate::store::{Repo, StoredRun};
use anyhow::Result;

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
        Ok(KnownFailures { runs })
    }
}
