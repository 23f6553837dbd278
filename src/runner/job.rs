//! All that `kernelwatch run` does: runs the suite, uploads it, and settles what is new.

use super::budget::SettleBudget;
use super::checkout::Checkout;
use super::client::Client;
use super::client::NO_CREDENTIALS;
use super::console::say;
use super::execute::Ending;
use super::gate::{self, KnownByDevice};
use super::outcome::Outcome;
use super::search::Benchmark;
use super::search::settle::Settling;
use super::suite_run::{SuiteRun, replace_file};
use crate::formats::bundle;
use crate::model::{Conclusion, Manifest, Status};
use crate::report::orders::Orders;
use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::time::Duration;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub struct Job {
    pub run: SuiteRun,
    /// `None` with no server.
    pub client: Option<Client>,
    pub stop: CancellationToken,
}

impl Job {
    /// The client, if it may upload.
    fn client(&self) -> Option<&Client> {
        self.client.as_ref().filter(|client| client.has_credentials())
    }

    fn settling<'a>(&'a self, checkout: &'a mut Checkout, limit: Option<Duration>) -> Settling<'a> {
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        Settling { suite: &self.run.suite, checkout, deadline, stop: &self.stop }
    }

    /// Searches instead of running the suite, if the job was dispatched for that. Says whether it did.
    pub async fn search_if_ordered(&self, manifest: &Manifest, checkout: &mut Checkout) -> Result<bool> {
        let (Some(client), Some(repo), Some(request)) = (self.client(), &manifest.repo, manifest.request) else {
            return Ok(false);
        };
        let asked = client.get(&format!("/api/v1/repos/{repo}/requests/{request}/orders")).await;
        let orders: Orders = asked.with_context(|| format!("cannot fetch the orders of request {request}"))?;
        if orders.orders.is_empty() {
            return Ok(false);
        }
        ensure!(self.run.suite.build.is_some(), "request {request} is a search, which needs --build");
        let (manifest, ..) =
            self.run.probe(manifest.clone(), &self.run.suite.settings().environment.unwrap_or_default()).await;
        let limit = if let SettleBudget::Given(limit) = self.run.settle { Some(limit) } else { None };
        self.settling(checkout, limit).ordered(orders, &manifest, client).await.map(|()| true)
    }

    /// The run's own results are sent first, so nothing that happens to the settling loses them.
    pub async fn run(&self, manifest: Manifest, checkout: &mut Checkout) -> Result<Outcome> {
        let mut outcome = self.run.run(manifest, &self.stop).await?;
        let mut trunk = KnownByDevice::new();
        match &self.client {
            Some(client) if client.has_credentials() => outcome.send(client, self.run.bundle.is_some()).await,
            // A fork's job has no token, and leaves its bundle as an artifact.
            Some(client) => {
                say(&format!("not uploaded: {NO_CREDENTIALS}"));
                trunk = gate::ask(client, &outcome.manifest, &outcome.report).await;
            }
            None => {}
        }
        outcome.report.problems.extend(gate::shortfall(&outcome.manifest, &outcome.report, &trunk));
        if outcome.conclusion().is_none() {
            outcome.is_compared_with_trunk = !trunk.is_empty();
            outcome.red_tests = gate::red_tests(&outcome.manifest, &outcome.report, &trunk, &self.run.suite.settings());
        }
        // An expectation can make an XPASS of what the report has as a pass.
        let is_red =
            outcome.report.counts().matching(Status::is_red) > 0 || outcome.conclusion() == Some(Conclusion::Failure);
        let is_timed = Benchmark::all_in(&outcome.report).next().is_some();
        let is_open = (is_red || is_timed) && outcome.ending != Ending::Cancelled && !outcome.manifest.control;
        if is_open && outcome.settle_limit.is_some() {
            outcome.checkout_error = self.settle(&mut outcome, &trunk, checkout).await.err();
        }
        Ok(outcome)
    }

    async fn settle(&self, outcome: &mut Outcome, trunk: &KnownByDevice, checkout: &mut Checkout) -> Result<()> {
        let mut settling = self.settling(checkout, outcome.settle_limit);
        let (Some(client), Some(_)) = (self.client(), &outcome.stored) else {
            // Now, since a build may clean the checkout.
            let own = outcome.bundle.as_ref().and_then(|path| File::open(path).ok());
            let (targets, policy) = (gate::open_questions(&outcome.red_tests), self.run.suite.settings().policy);
            let policy = policy.unwrap_or_default();
            let last_clean = gate::last_clean(&outcome.manifest, trunk, &targets, &policy);
            let (settled, trials) = settling.by_itself(outcome, targets, last_clean).await?;
            // The trials travel in the bundle, if a server or a PR's check will read them.
            let are_wanted = !trials.is_empty() && (self.client.is_some() || outcome.manifest.base.is_some());
            if are_wanted
                && let Some((own, path)) = own.zip(outcome.bundle.as_ref())
                && let Err(error) = replace_file(path, |file| bundle::with_trials(own, &trials, file.as_file()))
            {
                say(&format!("the trials are not in the bundle: {error:#}"));
            }
            gate::take_in_trials(&mut outcome.red_tests, &settled, &policy);
            outcome.speeds = gate::speeds(&outcome.manifest, settled.duels, &policy);
            return Ok(());
        };
        let settled = settling.uploaded(outcome, client).await;
        outcome.fetch_verdicts(client).await;
        settled
    }
}
