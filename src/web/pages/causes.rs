//! One card for each cause, as the overview and triage list them.

use super::posts::{Heading, with_headings};
use crate::judge::runs::position::LONGEST_RANGE;
use crate::model::{Card, Cause, Lane, Patch, PostKey, QuarantineTerm, RunId, Search, Sha, Status};
use crate::report::stage::{Stage, Underway, stage};
use crate::store::Want;
use crate::web::problem::Problem;
use crate::web::view::Visit;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeSet;

/// So many cards have their range drawn.
pub const DRAWN: usize = 8;

#[derive(Serialize, JsonSchema)]
pub struct OpenIssue {
    pub issue: Heading,
    pub causes: BTreeSet<Cause>,
    pub tests: usize,
    pub lanes: usize,
    /// How many findings are skipped or marked, and so not fixed.
    pub disabled: usize,
    pub on: BTreeSet<Lane>,
    pub stage: Stage,
    /// Markdown, with no untrusted text.
    pub next_step: String,
    /// The clean runs in a row so far.
    pub clean_runs: usize,
    /// While it lasts, the issue's failures do not block PRs.
    pub quarantine: Option<QuarantineTerm>,
    /// The commits that a search has tried or still suspects, oldest first. Empty if there has been none.
    pub range: Vec<TriedCommit>,
}

#[derive(Serialize, JsonSchema)]
pub struct TriedCommit {
    pub commit: Sha,
    /// In how many trials the test was red, and in how many it was not.
    pub red: usize,
    pub clean: usize,
    pub suspect: bool,
    /// How many commits before it are left out.
    pub skipped: usize,
}

impl OpenIssue {
    pub fn devices(&self) -> BTreeSet<&String> {
        self.on.iter().map(|lane| &lane.device).collect()
    }

    pub fn next_step_html(&self) -> String {
        crate::github::markdown::to_html(&format!("**Next:** {}", self.next_step))
    }

    /// Newest first.
    pub async fn all(visit: &Visit) -> Result<Vec<Self>, Problem> {
        let (bot, repo) = visit.parts();
        let cards = with_headings(visit, visit.cards().await?.to_vec(), |card: &Card| card.home).await?;
        let (requests, mut found) = (bot.store.requests(repo.id, None).await?, Vec::new());
        for (id, issue, card) in cards.into_iter().take(visit.room(200)) {
            let is_searched =
                |search: &Search| requests.iter().any(|request| request.ask.search() == Some(search.bad.0));
            let mend = card.has_xpass
                && bot
                    .store
                    .post(repo.id, &PostKey::Pull(id, Patch::Mend))
                    .await?
                    .is_some_and(|post| post.refusal.is_none());
            let (stage, next_step) = stage(
                &card,
                bot.setup.number_to_mend(repo, id, issue.number),
                &Underway { search: card.search.as_ref().is_some_and(is_searched), mend },
                &repo.policy,
            );
            let range = match &card.search {
                Some(search) if found.len() < DRAWN => tried_commits(visit, search).await?,
                _ => Vec::new(),
            };
            let Card { lanes, causes, tests, disabled, clean_runs, quarantine, .. } = card;
            found.push(Self {
                issue,
                causes,
                tests,
                lanes: lanes.len(),
                disabled,
                on: lanes,
                stage,
                next_step,
                clean_runs,
                quarantine: quarantine.filter(|term| !term.is_over(bot.store.now())),
                range,
            });
        }
        Ok(found)
    }
}

async fn tried_commits(visit: &Visit, search: &Search) -> Result<Vec<TriedCommit>, Problem> {
    let (bot, repo) = visit.parts();
    let trials = bot.store.trials_of(&[search.bad.0]).await?;
    if trials.is_empty() {
        return Ok(Vec::new());
    }
    let wanted: Vec<(RunId, Want)> = trials.iter().map(|trial| (trial.id, Want::Statuses)).collect();
    let cases = bot.store.one_test(search.test, &wanted, BTreeSet::new()).await?;
    if cases.is_empty() {
        return Ok(Vec::new());
    }
    let history = bot.store.history(repo.id, visit.lane(&search.lane.to_string()).await?.id).await?;
    let timeline = history.timeline();
    let since_good = timeline.line(&search.bad.1).take_while(|commit| **commit != search.good).take(LONGEST_RANGE);
    let (mut range, mut skipped, mut is_slow) = (Vec::new(), 0, false);
    for commit in Vec::from_iter(since_good.chain([&search.good])).into_iter().rev() {
        let statuses = trials
            .iter()
            .filter(|trial| trial.commit == *commit)
            .filter_map(|trial| Some(cases.get(&trial.id)?.status));
        // One trial does not show a speed, so each has the one that the judge found for its commit.
        is_slow |= search.is_slowdown && search.left.first() == Some(commit);
        let suspect = search.left.contains(commit);
        let is_undecided = search.is_slowdown && suspect && !is_slow;
        let is_red =
            |status: &Status| is_slow || if search.is_xpass { *status == Status::Xpass } else { status.is_failing() };
        let (red, clean): (Vec<Status>, Vec<Status>) =
            statuses.filter(|status| status.ran() && !is_undecided).partition(is_red);
        if red.is_empty()
            && clean.is_empty()
            && !(suspect && search.left.len() <= 16)
            && ![&search.good, &search.bad.1].contains(&commit)
        {
            skipped += 1;
            continue;
        }
        range.push(TriedCommit {
            commit: commit.clone(),
            red: red.len(),
            clean: clean.len(),
            suspect,
            skipped: std::mem::take(&mut skipped),
        });
    }
    Ok(range)
}
