//! Issues and their findings.

use super::{Store, Write, blob};
use crate::model::{Issue, IssueId, IssueState, RepoId};
use anyhow::{Result, ensure};
use jiff::Timestamp;

impl Store {
    /// Oldest first, leaving out those that the bot closed before a time.
    pub async fn issues(&self, repo: RepoId, closed_since: Timestamp) -> Result<Vec<Issue>> {
        let query = sqlx::query_as(
            "SELECT id, data FROM issues WHERE repo = $1 AND (closed IS NULL OR closed >= $2) ORDER BY id",
        );
        let rows: Vec<(i64, Vec<u8>)> =
            query.bind(repo.0).bind(closed_since.as_microsecond()).fetch_all(&self.pool).await?;
        let parse = |(id, data): (i64, Vec<u8>)| Ok(Issue { id: Some(IssueId(id)), ..blob::to_value(&data)? });
        tokio::task::spawn_blocking(move || rows.into_iter().map(parse).collect()).await?
    }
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

    pub async fn save_issue(&mut self, repo: RepoId, issue: &Issue) -> Result<IssueId> {
        let closed = match issue.state {
            IssueState::Closed(at) => Some(at.as_microsecond()),
            IssueState::Open | IssueState::ClosedByPerson(_) => None,
        };
        let (sql, key) = match issue.id {
            Some(id) => ("UPDATE issues SET closed = $2, data = $3 WHERE id = $1 RETURNING id", id.0),
            None => ("INSERT INTO issues (repo, closed, data) VALUES ($1, $2, $3) RETURNING id", repo.0),
        };
        Ok(IssueId(
            sqlx::query_scalar(sql).bind(key).bind(closed).bind(blob::from_value(issue)?).fetch_one(self.db()).await?,
        ))
    }
}
