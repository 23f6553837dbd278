//! Issues.

use super::findings::FindingRows;
use super::json::issue::{FindingJson, IssueJson};
use super::{Store, Write, blob};
use crate::model::{Card, Finding};
use crate::model::{FindingId, Issue, IssueId, IssueState, Lane, LaneId, Onset, QuarantinedTests, RepoId, TestId};
use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// An issue's unsettled findings in brief, so that a page need not read them all. Stored as JSON.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    /// By suite.
    pub tests: BTreeMap<String, BTreeSet<TestId>>,
    pub lanes: BTreeSet<Lane>,
    /// The lanes that have lost their coverage, or gone silent.
    #[serde(default)]
    pub outages: BTreeSet<Lane>,
    pub home: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quarantined: Vec<QuarantinedTests>,
}

impl Outline {
    fn of(issue: &Issue) -> Self {
        let mut outline = Self { home: issue.home, quarantined: issue.quarantined_tests(), ..Self::default() };
        for finding in issue.unsettled_findings() {
            outline.tests.entry(finding.onset.lane.suite.clone()).or_default().extend(finding.tests());
            outline.lanes.insert(finding.onset.lane.clone());
        }
        outline.outages.extend(issue.unsettled_outages().map(|outage| outage.lane.clone()));
        outline.lanes.extend(outline.outages.iter().cloned());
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

    /// The quarantines that are in force.
    pub async fn all_quarantines(&self, repo: RepoId) -> Result<Vec<QuarantinedTests>> {
        let all = self.outlines(repo).await?.into_iter().flat_map(|(_, outline)| outline.quarantined);
        Ok(all.filter(|quarantined| !quarantined.term.is_over(self.now())).collect())
    }

    /// Those on one lane.
    pub async fn quarantines(&self, repo: RepoId, lane: LaneId) -> Result<Vec<QuarantinedTests>> {
        let mut all = self.all_quarantines(repo).await?;
        if !all.is_empty() {
            let lane = self.lane(repo, lane).await?;
            all.retain(|quarantined| quarantined.lane == lane);
        }
        Ok(all)
    }

    /// The card of each issue that the bot has not closed, newest first.
    pub async fn cards(&self, repo: RepoId) -> Result<Vec<(IssueId, Card)>> {
        let query = sqlx::query_as("SELECT id, card FROM issues WHERE repo = $1 AND closed IS NULL ORDER BY id DESC");
        let rows: Vec<(i64, Option<String>)> = query.bind(repo.0).fetch_all(&self.pool).await?;
        let cached = rows.into_iter().map(|(id, card)| Some((IssueId(id), serde_json::from_str(&card?).ok()?)));
        match cached.collect() {
            Some(cards) => Ok(cards),
            None => Ok(self
                .issues(repo, Timestamp::MAX)
                .await?
                .iter()
                .rev()
                .filter_map(|issue| Some((issue.id?, Card::of(issue))))
                .collect()),
        }
    }

    /// Oldest first, leaving out those that the bot closed before a time.
    pub async fn issues(&self, repo: RepoId, closed_since: Timestamp) -> Result<Vec<Issue>> {
        load(&mut *self.pool.acquire().await?, repo, closed_since).await
    }

    /// The same, from memory if they were last remembered at this revision.
    pub async fn issues_at(&self, repo: RepoId, revision: i64, closed_since: Timestamp) -> Result<Vec<Issue>> {
        let is_live = |issue: &&Issue| !matches!(issue.state, IssueState::Closed(at) if at < closed_since);
        match self.memos.issues.get(&repo).as_deref() {
            Some((remembered, issues)) if *remembered == revision => {
                Ok(issues.iter().filter(is_live).cloned().collect())
            }
            _ => self.issues(repo, closed_since).await,
        }
    }

    /// `issues` are the live ones, as they have been committed at this revision.
    pub fn remember_issues(&self, repo: RepoId, revision: i64, issues: Vec<Issue>) {
        let bytes = |finding: &Finding| 1000 + finding.excerpt.len() + size_of_val(&finding.unnamed[..]);
        let bytes = issues.iter().flat_map(|issue| &issue.findings).map(bytes).sum();
        self.memos.issues.put(repo, Arc::new((revision, issues)), bytes);
    }
}

async fn load(db: &mut AnyConnection, repo: RepoId, closed_since: Timestamp) -> Result<Vec<Issue>> {
    // One statement sees one moment. An issue's own row has no finding's id, and so sorts before its findings.
    let query = sqlx::query_as(
        "WITH wanted AS (SELECT id, data FROM issues WHERE repo = $1 AND (closed IS NULL OR closed >= $2))
         SELECT id AS issue, CAST(0 AS BIGINT) AS finding, data AS packed, '' AS json FROM wanted
         UNION ALL SELECT issue, id, NULL, data FROM findings WHERE issue IN (SELECT id FROM wanted)
         ORDER BY issue, finding",
    );
    let rows: Vec<Row> = query.bind(repo.0).bind(closed_since.as_microsecond()).fetch_all(db).await?;
    tokio::task::spawn_blocking(move || rows.chunk_by(|a, b| a.0 == b.0).map(parse).collect()).await?
}

type Row = (i64, i64, Option<Vec<u8>>, String);

/// An issue from its own row and those of its findings.
fn parse(rows: &[Row]) -> Result<Issue> {
    let [(id, _, Some(packed), _), findings @ ..] = rows else { bail!("a finding has no issue") };
    let IssueJson { opened, state, overflow, onsets, outages, home, background, quarantine } = blob::to_value(packed)?;
    let onsets: BTreeMap<String, Arc<Onset>> =
        onsets.into_iter().map(|(digest, onset)| (digest, Arc::new(onset.into()))).collect();
    let finding = |(_, id, _, json): &Row| {
        let json: FindingJson = serde_json::from_str(json)?;
        let onset = onsets.get(&json.onset).context("a finding has no onset")?.clone();
        Ok(json.into_finding(FindingId(*id), onset))
    };
    let findings = findings.iter().map(finding).collect::<Result<_>>()?;
    Ok(Issue {
        id: Some(IssueId(*id)),
        opened,
        state: state.into(),
        overflow,
        findings,
        home,
        background,
        quarantine,
        outages: outages.into_iter().map(Into::into).collect(),
    })
}

#[derive(Debug, thiserror::Error)]
#[error("another worker changed the issues meanwhile")]
pub struct IssuesChanged;

impl Write {
    /// Fails if the issues have changed since they were read at `revision`.
    pub async fn claim_issues(&mut self, repo: RepoId, revision: i64) -> Result<()> {
        let update =
            sqlx::query("UPDATE repos SET issue_revision = issue_revision + 1 WHERE id = $1 AND issue_revision = $2");
        let changed = update.bind(repo.0).bind(revision).execute(self.db()).await?.rows_affected();
        ensure!(changed == 1, IssuesChanged);
        Ok(())
    }

    /// Changes every issue, so that a review that is under way starts again.
    pub async fn amend_issues(&mut self, repo: RepoId, mut amend: impl FnMut(&mut Issue)) -> Result<()> {
        let update = sqlx::query("UPDATE repos SET issue_revision = issue_revision + 1 WHERE id = $1");
        update.bind(repo.0).execute(self.db()).await?;
        for before in load(self.db(), repo, Timestamp::UNIX_EPOCH).await? {
            let mut issue = before.clone();
            amend(&mut issue);
            if issue != before {
                self.save_issue(repo, &mut issue, Some(&before)).await?;
            }
        }
        Ok(())
    }

    /// Inserts an issue, or updates one that is `stored`. What is new in it gets its id, and its own is returned.
    pub async fn save_issue(&mut self, repo: RepoId, issue: &mut Issue, stored: Option<&Issue>) -> Result<IssueId> {
        let closed = match issue.state {
            IssueState::Closed(at) => Some(at.as_microsecond()),
            IssueState::Open | IssueState::ClosedByPerson(_) => None,
        };
        let (sql, key) = match issue.id {
            Some(id) => {
                ("UPDATE issues SET closed = $2, data = $3, outline = $4, card = $5 WHERE id = $1 RETURNING id", id.0)
            }
            None => (
                "INSERT INTO issues (repo, closed, data, outline, card) VALUES ($1, $2, $3, $4, $5) RETURNING id",
                repo.0,
            ),
        };
        let stored = stored.map_or(&[][..], |stored| &stored.findings);
        let FindingRows { onsets, rows } = FindingRows::of(&issue.findings, stored)?;
        let outages = issue.outages.iter().cloned().map(Into::into).collect();
        let json = IssueJson {
            opened: issue.opened,
            state: issue.state.into(),
            overflow: issue.overflow,
            onsets,
            outages,
            home: issue.home,
            background: issue.background.clone(),
            quarantine: issue.quarantine.clone(),
        };
        let save = sqlx::query_scalar(sql).bind(key).bind(closed);
        let save = save
            .bind(blob::from_value(&json)?)
            .bind(blob::from_value(&Outline::of(issue))?)
            .bind(serde_json::to_string(&Card::of(issue))?);
        let id = IssueId(save.fetch_one(self.db()).await?);
        self.save_findings(id, rows, &mut issue.findings, stored).await?;
        issue.id = Some(id);
        Ok(id)
    }
}
