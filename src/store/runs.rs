//! Runs without their results, and the ancestry that orders them.

use super::json::run::RunJson;
use super::{Store, StoredRun, Write};
use crate::model::{LaneId, RepoId, Role, Run, RunId, Sha};
use anyhow::Result;
use jiff::Timestamp;

type Row = (i64, i64, i64, i64, i64, String);

fn parse(rows: Vec<Row>) -> Result<Vec<StoredRun>> {
    let stored = |(id, repo, lane, revision, received, info): Row| {
        let received = Timestamp::from_microsecond(received)?;
        let run = serde_json::from_str::<RunJson>(&info)?.into_run(RunId(id), received);
        Ok(StoredRun { repo: RepoId(repo), lane: LaneId(lane), revision, received, run })
    };
    rows.into_iter().map(stored).collect()
}

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as(concat!("SELECT id, repo, lane, revision, received, info FROM runs WHERE ", $rest))
    };
}

pub(super) fn pr_column(role: &Role) -> i64 {
    role.pr().unwrap_or(0) as i64
}

fn role_column(role: &Role) -> &'static str {
    match role {
        Role::Branch { .. } | Role::Control { .. } => "history",
        Role::Pr { .. } => "pr",
        Role::MergeGroup { .. } => "merge-group",
        Role::Trial { .. } => "trial",
    }
}

impl Store {
    /// The latest runs of PRs and merge groups on a lane that tested `base`, or were tested on it or on one of `near`.
    pub async fn proposals_near(&self, lane: LaneId, base: &Sha, near: &[&Sha]) -> Result<Vec<StoredRun>> {
        // A `Sha` is hexadecimal.
        let bases: Vec<String> = near.iter().chain([&base]).map(|sha| format!("'{sha}'")).collect();
        let columns = "SELECT id, repo, lane, revision, received, info FROM runs WHERE lane = $1";
        let sql = format!(
            "{columns} AND role IN ('pr', 'merge-group') AND sha = $2 UNION {columns} AND base IN ({}) ORDER BY id DESC LIMIT 200",
            bases.join(", ")
        );
        let query = sqlx::query_as(sqlx::AssertSqlSafe(sql)).persistent(false);
        parse(query.bind(lane.0).bind(base.as_str()).fetch_all(&self.pool).await?)
    }

    /// The PRs (by number) and merge groups (by commit) since a time that other ones can be evidence for:
    /// no branch has run their base on the lane, or their verdict has an unknown.
    pub async fn proposals_open_to_peers(&self, lane: LaneId, since: Timestamp) -> Result<Vec<(Option<u64>, Sha)>> {
        let query = sqlx::query_as(
            "SELECT DISTINCT pr, sha FROM runs own WHERE lane = $1 AND base IS NOT NULL AND received >= $2
             AND (NOT EXISTS (SELECT 1 FROM runs WHERE lane = $1 AND sha = own.base AND role = 'history')
               OR EXISTS (SELECT 1 FROM gists WHERE run = own.id AND has_unknown = 1))",
        );
        let rows: Vec<(i64, String)> = query.bind(lane.0).bind(since.as_microsecond()).fetch_all(&self.pool).await?;
        rows.into_iter().map(|(pr, sha)| Ok(((pr > 0).then_some(pr as u64), sha.parse()?))).collect()
    }

    /// The trials that were made for any of `runs`, by id.
    pub async fn trials_of(&self, runs: &[RunId]) -> Result<Vec<Run>> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let ids = super::list(runs.iter().map(|run| run.0));
        let sql =
            format!("SELECT id, repo, lane, revision, received, info FROM runs WHERE tried IN ({ids}) ORDER BY id");
        let rows = sqlx::query_as(sqlx::AssertSqlSafe(sql)).persistent(false).fetch_all(&self.pool).await?;
        Ok(parse(rows)?.into_iter().map(|stored| stored.run).collect())
    }

    /// The run with this id, if there is one.
    pub async fn run(&self, id: RunId) -> Result<Option<StoredRun>> {
        Ok(parse(select!("id = $1").bind(id.0).fetch_all(&self.pool).await?)?.pop())
    }

    /// A lane's branch and control runs that have changed since one of its revisions.
    pub(super) async fn history_since(&self, lane: LaneId, revision: i64) -> Result<Vec<StoredRun>> {
        parse(
            select!("lane = $1 AND role = 'history' AND revision > $2 ORDER BY id")
                .bind(lane.0)
                .bind(revision)
                .fetch_all(&self.pool)
                .await?,
        )
    }

    /// A PR's runs on every lane and commit, by id.
    pub async fn pr_runs(&self, repo: RepoId, pr: u64) -> Result<Vec<StoredRun>> {
        parse(select!("repo = $1 AND pr = $2 ORDER BY id").bind(repo.0).bind(pr as i64).fetch_all(&self.pool).await?)
    }

    /// Those on one lane.
    pub async fn pr_runs_on(&self, lane: LaneId, pr: u64) -> Result<Vec<StoredRun>> {
        let query = select!("repo = (SELECT repo FROM lanes WHERE id = $1) AND pr = $2 AND lane = $1 ORDER BY id");
        parse(query.bind(lane.0).bind(pr as i64).fetch_all(&self.pool).await?)
    }

    /// A lane's last few runs of PRs, newest first.
    pub async fn latest_pr_runs(&self, lane: LaneId) -> Result<Vec<StoredRun>> {
        parse(select!("lane = $1 AND role = 'pr' ORDER BY id DESC LIMIT 20").bind(lane.0).fetch_all(&self.pool).await?)
    }

    /// The lanes that have run on any PR.
    pub async fn lanes_of_prs(&self, repo: RepoId) -> Result<Vec<LaneId>> {
        let query = "SELECT id FROM lanes WHERE repo = $1 AND EXISTS (SELECT 1 FROM runs WHERE lane = lanes.id AND role = 'pr')";
        let ids = sqlx::query_scalar(query).bind(repo.0).fetch_all(&self.pool).await?;
        Ok(ids.into_iter().map(LaneId).collect())
    }

    /// The runs of the merge group at `commit`, by id.
    pub async fn merge_group_runs(&self, repo: RepoId, commit: &Sha) -> Result<Vec<StoredRun>> {
        parse(
            select!("repo = $1 AND pr = 0 AND role = 'merge-group' AND sha = $2 ORDER BY id")
                .bind(repo.0)
                .bind(commit.as_str())
                .fetch_all(&self.pool)
                .await?,
        )
    }

    /// The numbers of the PRs that have a run at `commit`.
    pub async fn prs_at(&self, repo: RepoId, commit: &Sha) -> Result<Vec<u64>> {
        let query = sqlx::query_scalar("SELECT DISTINCT pr FROM runs WHERE repo = $1 AND pr > 0 AND sha = $2");
        let numbers: Vec<i64> = query.bind(repo.0).bind(commit.as_str()).fetch_all(&self.pool).await?;
        Ok(numbers.into_iter().map(|pr| pr as u64).collect())
    }

    /// When the repository's last run came.
    pub async fn last_upload(&self, repo: RepoId) -> Result<Option<Timestamp>> {
        let query =
            sqlx::query_scalar("SELECT received FROM runs WHERE id = (SELECT MAX(id) FROM runs WHERE repo = $1)");
        super::time(query.bind(repo.0).fetch_optional(&self.pool).await?)
    }

    /// The merge groups with a run on a lane since a time.
    pub async fn active_merge_groups(&self, lane: LaneId, since: Timestamp) -> Result<Vec<Sha>> {
        let query = sqlx::query_scalar(
            "SELECT DISTINCT sha FROM runs WHERE lane = $1 AND role = 'merge-group' AND received >= $2",
        );
        let commits: Vec<String> = query.bind(lane.0).bind(since.as_microsecond()).fetch_all(&self.pool).await?;
        Ok(commits.iter().map(|sha| sha.parse()).collect::<Result<_, _>>()?)
    }
}

impl Write {
    /// A run as this transaction sees it.
    pub async fn run(&mut self, id: RunId) -> Result<Option<StoredRun>> {
        Ok(parse(select!("id = $1").bind(id.0).fetch_all(self.db()).await?)?.pop())
    }

    /// The runs on a lane that are at the same commit as `run`, and of the same PR.
    pub async fn runs_beside(&mut self, repo: RepoId, lane: LaneId, run: &Run) -> Result<Vec<StoredRun>> {
        let query = select!("repo = $1 AND pr = $2 AND sha = $3 AND lane = $4 AND role = $5 ORDER BY id");
        parse(
            query
                .bind(repo.0)
                .bind(pr_column(&run.role))
                .bind(run.commit.as_str())
                .bind(lane.0)
                .bind(role_column(&run.role))
                .fetch_all(self.db())
                .await?,
        )
    }

    pub async fn has_pr_run_at(&mut self, repo: RepoId, pr: u64, commit: &Sha) -> Result<bool> {
        let query = sqlx::query("SELECT 1 FROM runs WHERE repo = $1 AND pr = $2 AND sha = $3 LIMIT 1");
        Ok(query.bind(repo.0).bind(pr as i64).bind(commit.as_str()).fetch_optional(self.db()).await?.is_some())
    }

    /// Counts one more trial of a run as a change of it. Returns how many it has.
    pub async fn touch_tried(&mut self, tried: RunId, revision: i64) -> Result<i64> {
        sqlx::query("UPDATE runs SET revision = $1 WHERE id = $2")
            .bind(revision)
            .bind(tried.0)
            .execute(self.db())
            .await?;
        Ok(sqlx::query_scalar("SELECT COUNT(*) FROM runs WHERE tried = $1").bind(tried.0).fetch_one(self.db()).await?)
    }

    /// Adds a run, or replaces the one whose id it has.
    pub async fn save_run(&mut self, StoredRun { repo, lane, revision, received, run }: &StoredRun) -> Result<RunId> {
        let info = serde_json::to_string(&RunJson::from(run.clone()))?;
        sqlx::query("UPDATE lanes SET changes = changes + 1 WHERE id = $1").bind(lane.0).execute(self.db()).await?;
        if run.id != RunId::default() {
            let update = sqlx::query("UPDATE runs SET revision = $1, info = $2 WHERE id = $3");
            update.bind(revision).bind(info).bind(run.id.0).execute(self.db()).await?;
            return Ok(run.id);
        }
        let insert = sqlx::query_scalar(
            "INSERT INTO runs (repo, lane, pr, sha, received, revision, info, base, tried, role)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING id",
        );
        let insert = insert
            .bind(repo.0)
            .bind(lane.0)
            .bind(pr_column(&run.role))
            .bind(run.commit.as_str())
            .bind(received.as_microsecond());
        Ok(RunId(
            insert
                .bind(revision)
                .bind(info)
                .bind(run.role.base().map(Sha::to_string))
                .bind(run.role.tried().map(|run| run.0))
                .bind(role_column(&run.role))
                .fetch_one(self.db())
                .await?,
        ))
    }

    /// Whether the stored ancestry has the parent of `commit`.
    pub async fn knows_parent_of(&mut self, repo: RepoId, commit: &Sha) -> Result<bool> {
        let query = sqlx::query("SELECT 1 FROM commits WHERE repo = $1 AND sha = $2");
        Ok(query.bind(repo.0).bind(commit.as_str()).fetch_optional(self.db()).await?.is_some())
    }

    /// A commit and its first parents, nearest first, as far as they are known.
    pub async fn line_of(&mut self, repo: RepoId, commit: &Sha) -> Result<Vec<Sha>> {
        let query = sqlx::query_scalar(
            "WITH RECURSIVE line (sha, depth) AS (
                 SELECT CAST($2 AS TEXT), 0 UNION ALL
                 SELECT parent, depth + 1 FROM line JOIN commits ON repo = $1 AND commits.sha = line.sha WHERE depth < 1000
             ) SELECT sha FROM line ORDER BY depth",
        );
        let line: Vec<String> = query.bind(repo.0).bind(commit.as_str()).fetch_all(self.db()).await?;
        Ok(line.iter().map(|sha| sha.parse()).collect::<Result<_, _>>()?)
    }

    /// Records a line of first parents, newest first. What is already known stands. Returns whether any was new.
    pub async fn add_ancestry(&mut self, repo: RepoId, line: &[&Sha]) -> Result<bool> {
        let mut added = 0;
        for batch in line.windows(2).collect::<Vec<_>>().chunks(100) {
            // A `Sha` is hexadecimal.
            let values: Vec<String> =
                batch.iter().map(|pair| format!("({repo}, '{}', '{}')", pair[0], pair[1])).collect();
            let sql =
                format!("INSERT INTO commits (repo, sha, parent) VALUES {} ON CONFLICT DO NOTHING", values.join(", "));
            added += sqlx::query(sqlx::AssertSqlSafe(sql)).persistent(false).execute(self.db()).await?.rows_affected();
        }
        Ok(added > 0)
    }
}
