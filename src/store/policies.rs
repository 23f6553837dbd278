//! The settings files that the default branch's runs came with. The latest is the repository's policy.

use super::{Store, Write};
use crate::model::{RepoId, RunId, Sha};
use anyhow::Result;

impl Store {
    /// The settings file that is the policy. Empty if there is none.
    pub async fn settings_text(&self, repo: RepoId) -> Result<String> {
        Ok(sqlx::query_scalar("SELECT policy FROM repos WHERE id = $1").bind(repo.0).fetch_one(&self.pool).await?)
    }
}

impl Write {
    /// The commit whose settings file is the policy, with its rank; and the rank that `commit` was given before.
    pub async fn policy_ranks(&mut self, repo: RepoId, commit: &Sha) -> Result<(Option<(Sha, i64)>, Option<i64>)> {
        let held = sqlx::query_as(
            "SELECT sha, committed FROM policies JOIN runs ON id = run WHERE policies.repo = $1
             ORDER BY committed DESC, run DESC LIMIT 1",
        );
        let held: Option<(String, i64)> = held.bind(repo.0).fetch_optional(self.db()).await?;
        let own = sqlx::query_scalar(
            "SELECT MAX(committed) FROM policies JOIN runs ON id = run WHERE runs.repo = $1 AND role = 'history' AND sha = $2",
        );
        let own = own.bind(repo.0).bind(commit.as_str()).fetch_one(self.db()).await?;
        Ok((held.map(|(sha, rank)| anyhow::Ok((sha.parse()?, rank))).transpose()?, own))
    }

    /// Takes a valid settings file as the policy, unless a commit of a higher rank has given one. Returns whether it is
    /// another. The columns `committed` and `policy_time` hold ranks.
    pub async fn offer_policy(&mut self, repo: RepoId, run: RunId, text: &str, rank: i64) -> Result<bool> {
        let held: String =
            sqlx::query_scalar("SELECT policy FROM repos WHERE id = $1").bind(repo.0).fetch_one(self.db()).await?;
        let update = sqlx::query("UPDATE repos SET policy = $1, policy_time = $2 WHERE id = $3 AND policy_time <= $2");
        update.bind(text).bind(rank).bind(repo.0).execute(self.db()).await?;
        let insert = sqlx::query(
            "INSERT INTO policies (run, repo, committed, policy) VALUES ($1, $2, $3, $4)
             ON CONFLICT (run) DO UPDATE SET committed = excluded.committed, policy = excluded.policy",
        );
        insert.bind(run.0).bind(repo.0).bind(rank).bind(text).execute(self.db()).await?;
        let trim = sqlx::query(
            "DELETE FROM policies WHERE repo = $1
             AND committed < (SELECT committed FROM policies WHERE repo = $1 ORDER BY committed DESC LIMIT 1 OFFSET 500)",
        );
        trim.bind(repo.0).execute(self.db()).await?;
        Ok(held != text)
    }

    /// Whether `run`, which came with no settings file, shows that the file was deleted: its lane had one
    /// the last time, and no run of its commit has one.
    pub async fn shows_settings_deleted(&mut self, run: RunId) -> Result<bool> {
        let lanes_latest = sqlx::query_scalar(
            "SELECT policy FROM policies JOIN runs other ON other.id = policies.run
             JOIN runs own ON own.repo = policies.repo AND own.lane = other.lane
             WHERE own.id = $1 ORDER BY committed DESC, run DESC LIMIT 1",
        );
        let lanes_latest: Option<String> = lanes_latest.bind(run.0).fetch_optional(self.db()).await?;
        if lanes_latest.is_none_or(|text| text.is_empty()) {
            return Ok(false);
        }
        let commits_file = sqlx::query(
            "SELECT 1 FROM policies JOIN runs other ON other.id = policies.run
             JOIN runs own ON own.repo = other.repo AND own.sha = other.sha
             WHERE own.id = $1 AND other.role = 'history' AND policy <> '' LIMIT 1",
        );
        Ok(commits_file.bind(run.0).fetch_optional(self.db()).await?.is_none())
    }

    /// Goes back to the policy of the latest run that is left.
    pub async fn restore_policy(&mut self, repo: RepoId) -> Result<()> {
        let query = sqlx::query_as(
            "SELECT policy, committed FROM policies WHERE repo = $1 ORDER BY committed DESC, run DESC LIMIT 1",
        );
        let (text, rank): (String, i64) = query.bind(repo.0).fetch_optional(self.db()).await?.unwrap_or_default();
        let update = sqlx::query("UPDATE repos SET policy = $1, policy_time = $2 WHERE id = $3");
        update.bind(text).bind(rank).bind(repo.0).execute(self.db()).await?;
        Ok(())
    }
}
