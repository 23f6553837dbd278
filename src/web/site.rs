//! What all pages share: the frame, the URLs, and a run in brief.

use crate::model::{Conclusion, Counts, Environment, Lane, RepoName, Run, RunId, Sha, Tally};
use crate::store::Brief;
use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Template)]
#[template(path = "layout.html")]
pub struct Layout {
    pub title: String,
    pub site: Option<Site>,
    /// The page's own path and query.
    pub here: String,
    pub content: String,
}

impl Layout {
    pub fn bare(title: &str, content: String) -> Self {
        Self { title: title.to_owned(), site: None, here: String::new(), content }
    }
}

/// Makes one repository's URLs.
#[derive(Debug, Clone)]
pub struct Site {
    pub repo: RepoName,
}

impl Site {
    /// Pairs with an empty value are left out.
    pub fn url(&self, page: &str, query: &[(&str, &str)]) -> String {
        let pairs = query.iter().filter(|(_, value)| !value.is_empty());
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        format!("/{}{page}{}{query}", self.repo, if query.is_empty() { "" } else { "?" })
    }

    pub fn page(&self, page: &str) -> String {
        self.url(page, &[])
    }

    pub fn run(&self, run: &RunId) -> String {
        self.page(&format!("/runs/{run}"))
    }

    pub fn history(&self, lane: &Lane) -> String {
        self.url("/history", &[("lane", &lane.to_string())])
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunSummary {
    pub id: RunId,
    pub commit: Sha,
    /// The branch or PR.
    pub role: String,
    pub attempt: u32,
    pub started: String,
    pub environment: Environment,
    pub counts: Counts,
    pub complete: bool,
}

impl RunSummary {
    pub fn of(run: &Run) -> Self {
        Self {
            id: run.id,
            commit: run.commit.clone(),
            role: run.role.to_string(),
            attempt: run.attempt,
            started: run.started.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            environment: run.environment.clone(),
            counts: run.counts.clone(),
            complete: run.is_complete(),
        }
    }

    /// "2026-12-25 17:10".
    pub fn time(&self) -> String {
        self.started.replace('T', " ").chars().take(16).collect()
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct JudgedRun {
    #[serde(flatten)]
    pub run: RunSummary,
    pub conclusion: Conclusion,
    pub changes: Tally,
}

impl JudgedRun {
    pub fn of(run: &Run, brief: &Brief) -> Self {
        Self { run: RunSummary::of(run), conclusion: brief.verdict.conclusion, changes: brief.tally.clone() }
    }
}
