//! A PR: the verdict on its latest push, and all its runs.

use super::run::changes;
use crate::model::Proposed;
use crate::model::{Conclusion, EnvironmentChange, Lane, Run, Sha, Thread};
use crate::report::answer::{Tested, answer};
use crate::web::csv::Table;
use crate::web::findings::Findings;
use crate::web::problem::Problem;
use crate::web::site::{JudgedRun, RunSummary, Site, clipped};
use crate::web::view::{NoQuery, View, Visit};
use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/pull.html")]
pub struct PullPage {
    #[serde(skip)]
    site: Site,
    #[serde(skip)]
    table: Table,
    pr: u64,
    /// The latest push that has results, or else the head.
    commit: Sha,
    /// The head, if it is a newer push with no results yet.
    ahead: Option<Sha>,
    /// Null while lanes are awaited.
    conclusion: Option<Conclusion>,
    answer: String,
    #[serde(flatten)]
    findings: Findings,
    /// The runs that decide.
    lanes: Vec<Deciding>,
    awaited: Vec<String>,
    /// How the runs that were asked for stand, and results that could not be taken.
    requests: Vec<String>,
    /// Earlier attempts and pushes, newest first.
    earlier: Vec<Earlier>,
}

#[derive(Serialize, JsonSchema)]
struct Deciding {
    lane: Lane,
    run: JudgedRun,
    /// What sets its environment apart from the lane's other ones.
    contrast: String,
    /// It never blocks.
    advisory: bool,
}

#[derive(Serialize, JsonSchema)]
struct Earlier {
    lane: Lane,
    run: RunSummary,
    contrast: String,
}

/// A run's values of the keys in which it differs from some of the `others`.
fn contrast<'a>(run: &Run, others: impl Iterator<Item = &'a Run>) -> String {
    let all = Vec::from_iter(others.flat_map(Run::environments));
    let changes = run.environments().flat_map(|own| all.iter().flat_map(|other| own.changes_since(other)));
    let sides = BTreeSet::from_iter(changes.map(|change| EnvironmentChange::new_side(&[change])));
    Vec::from_iter(sides).join(", ")
}

impl View for PullPage {
    const PATH: &'static str = "/pulls/{pr}";
    const SUMMARY: &'static str = "A PR's verdict on every lane";
    const TABLE: Option<fn(&Self) -> Table> = Some(|page| page.table.clone());
    type Query = NoQuery;

    async fn load(visit: &Visit, _: NoQuery) -> Result<Self, Problem> {
        let (bot, repo) = visit.parts();
        let absent = || Problem::not_found(format!("PR {} has no runs here.", visit.access.param("pr")));
        let pr = u64::from(visit.access.param("pr").parse::<std::num::NonZeroU32>().map_err(|_| absent())?.get());
        let (runs, known) = (bot.store.pr_runs(repo.id, pr).await?, bot.store.pull(repo.id, pr).await?);
        let proposal = match (bot.proposals().latest_proposal(repo, &runs, &known).await?, known.heads.last()) {
            (Some(proposal), _) => proposal,
            (None, head) => {
                bot.proposals()
                    .proposal(
                        repo,
                        &runs,
                        Proposed { commit: head.ok_or_else(absent)?.clone(), pr: Some(pr) },
                        known.pushed.unwrap_or_default(),
                    )
                    .await?
            }
        };
        let (pull, judgements, lanes) = (proposal.pull(repo), &proposal.judgements, bot.store.lanes(repo.id).await?);
        if judgements.is_empty() && pull.awaited.is_empty() {
            return Err(absent());
        }
        let requests = bot.store.requests(repo.id, Some(Thread::Pr(pr))).await?;
        let requests =
            requests.iter().rev().filter(|request| request.thread == Thread::Pr(pr)).take(50).map(ToString::to_string);
        let earlier = runs
            .iter()
            .rev()
            .filter(|stored| judgements.iter().all(|each| each.run.id != stored.run.id))
            .take(100)
            .filter_map(|stored| {
                Some(Earlier {
                    lane: lanes.iter().find(|lane| lane.id == stored.lane)?.lane.clone(),
                    run: RunSummary::of(&stored.run),
                    contrast: contrast(
                        &stored.run,
                        runs.iter().filter(|other| other.lane == stored.lane).map(|other| &other.run),
                    ),
                })
            });
        let deciding = judgements.iter().map(|each| Deciding {
            lane: each.lane.clone(),
            run: JudgedRun::of_judgement(each),
            contrast: contrast(
                &each.run,
                judgements.iter().filter(|other| other.lane == each.lane).map(|other| &other.run),
            ),
            advisory: repo.policy.is_advisory(&each.lane),
        });
        let site = judgements.first().map_or_else(|| visit.site(), |first| visit.site_of(&first.run));
        Ok(Self {
            site: site.clone(),
            table: changes(visit, judgements).await?,
            pr,
            commit: proposal.commit.clone(),
            ahead: known.heads.last().filter(|head| **head != proposal.commit).cloned(),
            conclusion: pull.conclusion(),
            answer: answer(&pull, Tested::Pr),
            findings: tokio::task::block_in_place(|| Findings::new(site, judgements, Tested::Pr)),
            lanes: deciding.collect(),
            requests: proposal
                .notices
                .iter()
                .map(|notice| notice.message.clone())
                .chain(requests)
                .map(|said| said.replace('`', ""))
                .collect(),
            earlier: earlier.collect(),
            awaited: pull.awaited,
        })
    }

    fn title(&self) -> String {
        format!("PR {}", self.pr)
    }
}
