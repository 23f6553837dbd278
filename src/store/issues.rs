//! Issues and their findings.

use super::{Store, Write, blob};
use crate::model::{Cause, Finding, Issue, IssueId, IssueState, Lane, RepoId, Standing, TestId};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::AnyExecutor;
use std::collections::{BTreeMap, BTreeSet};

/// An issue's unsettled findings in brief, so that a page need not read them all.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    /// By suite.
    pub tests: BTreeMap<String, BTreeSet<TestId>>,
    pub lanes: BTreeSet<Lane>,
    pub causes: BTreeSet<Cause>,
    /// How many findings are skipped or marked, and so not fixed.
    pub disabled: usize,
}

impl Outline {
    fn of(issue: &Issue) -> Self {
        let mut outline = Self::default();
        for finding in issue.findings.iter().filter(|finding| !finding.standing.is_settled()) {
            outline.tests.entry(finding.lane.suite.clone()).or_default().insert(finding.test);
            outline.lanes.insert(finding.lane.clone());
            outline.causes.insert(finding.cause);
            outline.disabled += usize::from(finding.standing == Standing::Disabled);
        }
        outline
    }
}

impl Store {
    /// The tests and lanes of each open issue.
    pub async fn outlines(&self, repo: RepoId) -> Result<Vec<(IssueId, Outline)>> {
        let query =
            sqlx::query_as("SELECT id, outline FROM issues WHERE repo = $1 AND closed IS NULL ORDER BY id DESC");
        let rows: Vec<(i64, Vec<u8>)> = query.bind(repo.0).fetch_all(&self.pool).await?;
        rows.into_iter().map(|(id, outline)| Ok((IssueId(id), blob::to_value(&outline)?))).collect()
    }

    /// Oldest first, leaving out those that the bot closed before a time.
    pub async fn issues(&self, repo: RepoId, closed_since: Timestamp) -> Result<Vec<Issue>> {
        load(&self.pool, repo, closed_since).await
    }
}

async fn load(db: impl AnyExecutor<'_>, repo: RepoId, closed_since: Timestamp) -> Result<Vec<Issue>> {
    let query =
        sqlx::query_as("SELECT id, data FROM issues WHERE repo = $1 AND (closed IS NULL OR closed >= $2) ORDER BY id");
    let rows: Vec<(i64, Vec<u8>)> = query.bind(repo.0).bind(closed_since.as_microsecond()).fetch_all(db).await?;
    let parse = |(id, data): (i64, Vec<u8>)| Ok(Issue { id: Some(IssueId(id)), ..blob::to_value(&data)? });
    tokio::task::spawn_blocking(move || rows.into_iter().map(parse).collect()).await?
}

impl Write {
    /// Fails if the issues have changed since they were read at `revision`.
    pub async fn claim_issues(&mut self, repo: RepoId, revision: i64) -> Result<()> {
        let update =
            sqlx::query("UPDATE repos SET issue_revision = issue_revision + 1 WHERE id = $1 AND issue_revision = $2");
        let changed = update.bind(repo.0).bind(revision).execute(self.db()).await?.rows_affected();
        ensure!(changed == 1, "another worker changed the issues meanwhile");
        Ok(())
    }

    /// Changes the findings of every issue, so that a review that is under way starts again.
    pub async fn amend_findings(&mut self, repo: RepoId, mut amend: impl FnMut(&mut Finding)) -> Result<()> {
        let update = sqlx::query("UPDATE repos SET issue_revision = issue_revision + 1 WHERE id = $1");
        update.bind(repo.0).execute(self.db()).await?;
        for before in load(self.db(), repo, Timestamp::UNIX_EPOCH).await? {
            let mut issue = before.clone();
            issue.findings.iter_mut().for_each(&mut amend);
            if issue != before {
                self.save_issue(repo, &issue).await?;
            }
        }
        Ok(())
    }

    pub async fn save_issue(&mut self, repo: RepoId, issue: &Issue) -> Result<IssueId> {
        let closed = match issue.state {
            IssueState::Closed(at) => Some(at.as_microsecond()),
            IssueState::Open | IssueState::ClosedByPerson(_) => None,
        };
        let (sql, key) = match issue.id {
            Some(id) => ("UPDATE issues SET closed = $2, data = $3, outline = $4 WHERE id = $1 RETURNING id", id.0),
            None => ("INSERT INTO issues (repo, closed, data, outline) VALUES ($1, $2, $3, $4) RETURNING id", repo.0),
        };
        Ok(IssueId(
            sqlx::query_scalar(sql)
                .bind(key)
                .bind(closed)
                .bind(blob::from_value(issue)?)
                .bind(blob::from_value(&Outline::of(issue))?)
                .fetch_one(self.db())
                .await?,
        ))
    }
}
