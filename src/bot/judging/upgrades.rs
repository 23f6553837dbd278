//! Loads the recent runs that an upgrade is judged by.

use super::verdicts::Verdicts;
use crate::judge::decide::recent::RecentRuns;
use crate::judge::decide::upgrade::{Setback, Shift, Upgrade};
use crate::judge::decide::upgrade_speed::SpeedSides;
use crate::judge::{ResultsByRun, Timeline};
use crate::model::{Conclusion, Environment, Gist, Kind, Run, SpeedChange, TestId, statement};
use crate::report::upgrade::{Sides, Versions};
use crate::store::Store;
use crate::store::{Packed, Repo, Want};
use anyhow::Result;
use std::collections::HashMap;
use tokio::task::block_in_place;

/// What an upgrade does to one lane.
pub struct UpgradeShifts {
    /// Each with what its new failure says.
    pub tests: HashMap<TestId, (Shift, String)>,
    pub speeds: HashMap<TestId, (Kind, SpeedChange)>,
    pub lost_coverage: Option<Setback>,
    pub scattered_failures: Option<Setback>,
}

pub struct Upgrades<'a> {
    pub store: &'a Store,
    pub verdicts: Verdicts<'a>,
}

impl Upgrades<'_> {
    pub async fn upgrade_shifts(
        &self,
        repo: &Repo,
        timeline: &Timeline<'_>,
        versions: &Versions<'_>,
        sides: &Sides<'_>,
    ) -> Result<UpgradeShifts> {
        let [old, new] = [&sides.old, &sides.new].map(|runs| RecentRuns::new(runs, &repo.policy));
        let is_recent = |run: &&Run| old.runs.iter().chain(&new.runs).any(|own| own.id == run.id);
        let all = Vec::from_iter(timeline.runs().iter().copied().filter(is_recent));
        let gists = self.verdicts.gists(repo, timeline, &all).await?;
        let runs_that = |is_wanted: fn(&Gist) -> bool| {
            all.iter().zip(&gists).filter(|(_, gist)| is_wanted(gist)).map(|(run, _)| run.id).collect()
        };
        let cut_short = runs_that(|gist| !gist.problems.is_empty());
        let failed = runs_that(|gist| gist.conclusion == Conclusion::Failure && gist.tally.of(Kind::NewFail) > 0);
        let packed = self.store.results(&Vec::from_iter(all.iter().map(|run| run.id)), Want::Details).await?;
        let is_new_version = &|environment: &Environment| versions.is_new(environment);
        let upgrade = Upgrade { old, new, all, cut_short, failed, is_new_version, policy: &repo.policy };
        let tests = block_in_place(|| {
            let sets = Packed::status_sets(&Vec::from_iter(packed.values()));
            let eventful = (0..).map(TestId).zip(sets).filter(|(_, set)| set.is_mixed() || !set.is_quiet());
            let eventful = Vec::from_iter(eventful.map(|(test, _)| test));
            Packed::read_all(&packed, |results: &ResultsByRun<'_>| {
                let said = |test: TestId, shift: Shift| {
                    shift.failure.map(|(_, run)| statement(&results[&run].detail(test).message).to_owned())
                };
                let shifts = upgrade.shifts(results, &eventful).into_iter();
                shifts.map(|(test, shift)| (test, (shift, said(test, shift).unwrap_or_default()))).collect()
            })
        })?;
        Ok(UpgradeShifts {
            tests,
            speeds: self.speeds(repo, &SpeedSides::new(&sides.old, &sides.new, timeline.runs())).await?,
            lost_coverage: upgrade.lost_coverage(),
            scattered_failures: upgrade.scattered_failures(),
        })
    }

    async fn speeds(&self, repo: &Repo, sides: &SpeedSides<'_>) -> Result<HashMap<TestId, (Kind, SpeedChange)>> {
        let runs = Vec::from_iter(sides.old.iter().chain(&sides.new).map(|run| run.id));
        let packed = self.store.results(&runs, Want::Details).await?;
        let changes = block_in_place(|| Packed::read_all(&packed, |results| sides.changes(results, &repo.policy)))?;
        Ok(changes.into_iter().map(|(test, kind, speed)| (test, (kind, speed))).collect())
    }
}
