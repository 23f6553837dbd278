//! Tells a job what to search for.

use super::verdicts::Verdicts;
use crate::judge::search::TargetFailure;
use crate::judge::search::orders::{Question, SpeedQuestion, questions, speed_question};
use crate::model::{Change, RunId, TestId, Verdict};
use crate::report::orders::{Orders, SearchOrder};
use crate::store::Store;
use crate::store::{Repo, StoredRun, Want};
use anyhow::Result;

pub struct Searches<'a> {
    pub store: &'a Store,
    pub verdicts: Verdicts<'a>,
}

impl Searches<'_> {
    /// What the job of a run can settle itself.
    pub async fn orders(&self, repo: &Repo, stored: &StoredRun) -> Result<Orders> {
        let verdict = self.verdicts.verdict(repo, stored).await?;
        let mut orders = Vec::new();
        for question in questions(&stored.run, &verdict) {
            orders.push(self.order(repo, stored, &question).await?);
        }
        orders.extend(self.speed_order(repo, stored, &verdict).await?);
        Ok(Orders { orders })
    }

    /// What a dispatched job is to search for. It runs trunk's code alone, so a PR's failures are sought up to its base.
    pub async fn orders_of_request(&self, repo: &Repo, request: u64) -> Result<Orders> {
        let searched = self.store.request(repo.id, request).await?.and_then(|request| request.ask.search());
        let Some(stored) = self.store.run(searched.unwrap_or_default()).await? else { return Ok(Orders::default()) };
        let verdict = self.verdicts.verdict(repo, &stored).await?;
        let mut orders = Vec::new();
        for mut question in questions(&stored.run, &verdict) {
            question.changes.retain(|change| !change.is_excused_by_older_run());
            if question.changes.is_empty() {
                continue;
            }
            let mut order = self.order(repo, &stored, &question).await?;
            if let Some(base) = stored.run.role.base() {
                let tested = question.changes[0].evidence.as_ref().and_then(|evidence| evidence.compared_with.clone());
                (order.good, order.bad) =
                    (tested.map(|(_, commit)| commit).filter(|commit| commit != base), base.clone());
            }
            orders.push(order);
        }
        if stored.run.role.base().is_none() {
            orders.extend(self.speed_order(repo, &stored, &verdict).await?);
        }
        Ok(Orders { orders })
    }

    async fn order(&self, repo: &Repo, stored: &StoredRun, question: &Question<'_>) -> Result<SearchOrder> {
        let (lane, tests) =
            (self.store.lane(repo.id, stored.lane).await?, self.sought(repo, stored, &question.changes).await?);
        Ok(SearchOrder {
            run: stored.run.id,
            lane,
            good: question.good.cloned(),
            bad: stored.run.commit.clone(),
            last_clean: question.last_clean().cloned(),
            tests,
            suspects: Vec::new(),
            unscreened: Vec::new(),
        })
    }

    async fn speed_order(&self, repo: &Repo, stored: &StoredRun, verdict: &Verdict) -> Result<Option<SearchOrder>> {
        let Some(SpeedQuestion { good, suspects, unscreened }) = speed_question(&stored.run, verdict) else {
            return Ok(None);
        };
        let order = self.order(repo, stored, &Question { good: Some(good), changes: Vec::new() }).await?;
        let names = self.store.names_of(repo.id, &order.lane.suite, [&suspects, unscreened].concat()).await?;
        let named = |tests: &[TestId]| tests.iter().filter_map(|test| names.get(test).cloned()).collect();
        Ok(Some(SearchOrder { suspects: named(&suspects), unscreened: named(unscreened), ..order }))
    }

    /// The red results behind some of a run's changes.
    pub async fn sought(&self, repo: &Repo, stored: &StoredRun, changes: &[&Change]) -> Result<Vec<TargetFailure>> {
        let (mut runs, tests): (Vec<RunId>, Vec<TestId>) =
            changes.iter().map(|change| (change.shown_in(stored.run.id), change.test)).unzip();
        runs.sort_unstable();
        runs.dedup();
        let suite = self.store.lane(repo.id, stored.lane).await?.suite;
        let results = self.store.results_of(&runs, Want::Details, &tests).await?;
        let mut names = self.store.names_of(repo.id, &suite, tests).await?;
        let sought = |change: &&Change| {
            let detail = results[&change.shown_in(stored.run.id)].detail(change.test)?;
            Ok(TargetFailure::of_change(change, names.remove(&change.test).unwrap_or_default(), detail))
        };
        changes.iter().map(sought).collect()
    }
}
