//! One run and its verdict.

use crate::model::{Conclusion, EnvironmentChange, Judgement, Lane, RunId, Sha, Tally};
use crate::report::answer::Tested;
use crate::report::published::PublishedVerdict;
use crate::store::StoredUpload;
use crate::web::csv::{self, Table};
use crate::web::findings::Findings;
use crate::web::problem::Problem;
use crate::web::site::JudgedRun;
use crate::web::site::{RunSummary, Site, clipped};
use crate::web::view::{NoQuery, View, Visit};
use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/run.html")]
pub struct RunPage {
    #[serde(skip)]
    site: Site,
    #[serde(skip)]
    table: Table,
    lane: Lane,
    run: RunSummary,
    /// Its branch is not part of trunk.
    is_side_branch: bool,
    pr: Option<u64>,
    base: Option<Sha>,
    conclusion: Conclusion,
    changes: Tally,
    /// The changes in words, with why any new ones do not count.
    summary: String,
    /// Its lane never blocks a PR.
    advisory: bool,
    baseline: Option<RunId>,
    environment_changes: Vec<EnvironmentChange>,
    #[serde(flatten)]
    findings: Findings,
    /// Those that its job, or a search, has made for it.
    trials: Vec<RunSummary>,
    /// The lane's other runs of the same code: attempts, and other environments.
    siblings: Vec<Sibling>,
    command: Option<String>,
    workflow_run: Option<u64>,
    runners: Vec<String>,
    /// What the reports' format or the probes could not tell.
    notes: Vec<String>,
    /// The end of the command's output, when it ended badly.
    log_tails: Vec<String>,
    uploads: Vec<Upload>,
}

#[derive(Serialize, JsonSchema)]
struct Sibling {
    run: RunSummary,
    /// What sets its environment apart; empty for another attempt.
    contrast: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StoredUpload")]
struct Upload {
    id: i64,
    is_bundle: bool,
    /// False once retention has removed its bytes.
    kept: bool,
}

impl From<StoredUpload> for Upload {
    fn from(StoredUpload { id, is_bundle, kept }: StoredUpload) -> Self {
        Self { id, is_bundle, kept }
    }
}

/// Every change of the runs that speak for a commit.
pub async fn changes(visit: &Visit, judgements: &[Judgement]) -> Result<Table, Problem> {
    let ((bot, repo), mut rows) = (visit.parts(), Vec::new());
    if visit.export {
        for Judgement { lane, run, .. } in judgements.iter() {
            let mut verdict =
                bot.verdicts().verdict(repo, &visit.access.run(&visit.app, &run.id.to_string()).await?).await?;
            verdict.changes.truncate(visit.room(0).saturating_sub(rows.len()));
            let names = bot.store.names_of(repo.id, &lane.suite, verdict.tests()).await?;
            rows.extend(PublishedVerdict::new(verdict, Tally::default(), &names).changes.into_iter().map(|change| {
                [
                    lane.to_string(),
                    change.test,
                    change.kind.to_string(),
                    csv::cell(change.before),
                    csv::cell(change.after),
                    csv::cell(change.cause),
                    change.evidence,
                    change.signature,
                ]
            }));
        }
    }
    Ok(csv::table(["lane", "test", "kind", "before", "after", "cause", "evidence", "signature"], rows))
}

impl View for RunPage {
    const PATH: &'static str = "/runs/{id}";
    const SUMMARY: &'static str = "A run: its verdict, attempts, environment and reports";
    const TABLE: Option<fn(&Self) -> Table> = Some(|page| page.table.clone());
    type Query = NoQuery;

    async fn load(visit: &Visit, _: NoQuery) -> Result<Self, Problem> {
        let ((bot, repo), stored) = (visit.parts(), visit.access.run(&visit.app, visit.access.param("id")).await?);
        let (run, lane) = (&stored.run, bot.store.lane(repo.id, stored.lane).await?);
        let judged = [bot.verdicts().judgement(repo, &lane, &stored).await?];
        let (history, proposals) =
            (bot.store.history(repo.id, stored.lane).await?, bot.verdicts().sibling_runs(&stored).await?);
        let siblings = history
            .runs
            .iter()
            .map(|stored| &stored.run)
            .chain(&proposals)
            .rev()
            .filter(|other| other.same_code(run) && other.id != run.id);
        let tested = if run.role.pr().is_some() { Tested::Pr } else { Tested::Code };
        let distinct = |texts: &mut dyn Iterator<Item = &String>| {
            texts.cloned().collect::<BTreeSet<String>>().into_iter().take(20).collect()
        };
        let (findings, table) = (
            tokio::task::block_in_place(|| Findings::new(visit.site_of(run), &judged, tested)),
            changes(visit, &judged).await?,
        );
        let summary = JudgedRun::of_judgement(&judged[0]).summary;
        let [Judgement { verdict, tally, .. }] = judged;
        Ok(Self {
            site: visit.site_of(run),
            is_side_branch: visit.is_side_branch(run.role.branch()),
            trials: bot.store.trials_of(&[run.id]).await?.iter().take(100).map(RunSummary::of).collect(),
            table,
            summary,
            advisory: repo.policy.is_advisory(&lane),
            lane,
            run: RunSummary::of(run),
            pr: run.role.pr(),
            base: run.role.base().cloned(),
            conclusion: verdict.conclusion,
            changes: tally,
            baseline: verdict.baseline,
            environment_changes: verdict.environment_changes,
            findings,
            siblings: siblings
                .take(30)
                .map(|other| Sibling {
                    run: RunSummary::of(other),
                    contrast: other.environment.contrast(&run.environment),
                })
                .collect(),
            command: run.command.clone(),
            workflow_run: run.workflow_run,
            runners: distinct(&mut run.parts.iter().flat_map(|part| &part.runner)),
            notes: distinct(&mut run.parts.iter().flat_map(|part| &part.notes)),
            log_tails: run.parts.iter().filter_map(|part| part.log_tail.clone()).take(3).collect(),
            uploads: bot.store.uploads_of(run.id).await?.into_iter().map(Upload::from).collect(),
        })
    }

    fn title(&self) -> String {
        format!("{} {}", if self.run.trial_of.is_some() { "Trial" } else { "Run" }, self.run.id)
    }
}
