//! Tests that have had several names.

use super::{Store, Write};
use crate::model::{Rename, RepoId, TestId};
use anyhow::Result;
use sqlx::AssertSqlSafe;

/// How many of a test's former names are followed.
const MOST_FORMER_IDS: usize = 10;

fn renames(rows: Vec<(i64, i64)>) -> Vec<Rename> {
    rows.into_iter().map(|(old, new)| Rename { old: TestId::at(old as usize), new: TestId::at(new as usize) }).collect()
}

impl Store {
    /// All the renames in a suite: those that trunk has shown, and those that a person has declared.
    pub async fn renames(&self, repo: RepoId, suite: &str) -> Result<Vec<Rename>> {
        let query = sqlx::query_as("SELECT old_test, new_test FROM renames WHERE repo = $1 AND suite = $2");
        Ok(renames(query.bind(repo.0).bind(suite).fetch_all(&self.pool).await?))
    }

    /// The renames that a person has declared in a suite.
    pub async fn declared_renames(&self, repo: RepoId, suite: &str) -> Result<Vec<Rename>> {
        let query = sqlx::query_as(
            "SELECT old_test, new_test FROM renames WHERE repo = $1 AND suite = $2 AND declared = 1 ORDER BY new_test, old_test",
        );
        Ok(renames(query.bind(repo.0).bind(suite).fetch_all(&self.pool).await?))
    }

    /// A test's id, and then those that it had before on trunk, latest first.
    pub async fn ids_of_test(&self, repo: RepoId, suite: &str, test: TestId) -> Result<Vec<TestId>> {
        let (mut ids, mut followed) = (vec![test], 0);
        while followed < ids.len().min(MOST_FORMER_IDS) {
            let query =
                sqlx::query_scalar("SELECT old_test FROM renames WHERE repo = $1 AND suite = $2 AND new_test = $3");
            let former: Vec<i64> =
                query.bind(repo.0).bind(suite).bind(ids[followed].index() as i64).fetch_all(&self.pool).await?;
            let unseen: Vec<TestId> =
                former.into_iter().map(|id| TestId::at(id as usize)).filter(|id| !ids.contains(id)).collect();
            ids.extend(unseen);
            followed += 1;
        }
        Ok(ids)
    }
}

impl Write {
    /// Records renames that trunk's verdicts have found.
    pub async fn add_found_renames(&mut self, repo: RepoId, suite: &str, renames: &[Rename]) -> Result<()> {
        for batch in renames.chunks(500) {
            let row = |rename: &Rename| format!("({repo}, $1, {}, {}, 0)", rename.new.index(), rename.old.index());
            let values = Vec::from_iter(batch.iter().map(row)).join(", ");
            let sql = format!(
                "INSERT INTO renames (repo, suite, new_test, old_test, declared) VALUES {values} ON CONFLICT DO NOTHING"
            );
            sqlx::query(AssertSqlSafe(sql)).persistent(false).bind(suite).execute(self.db()).await?;
        }
        Ok(())
    }

    /// Records a person's word that two ids are one test's, or takes it back.
    pub async fn declare_rename(&mut self, repo: RepoId, suite: &str, rename: Rename, is_declared: bool) -> Result<()> {
        let query = sqlx::query(match is_declared {
            true => {
                "INSERT INTO renames (repo, suite, new_test, old_test, declared) VALUES ($1, $2, $3, $4, 1)
                 ON CONFLICT (repo, suite, new_test, old_test) DO UPDATE SET declared = 1"
            }
            false => "DELETE FROM renames WHERE repo = $1 AND suite = $2 AND new_test = $3 AND old_test = $4",
        });
        let query = query.bind(repo.0).bind(suite).bind(rename.new.index() as i64).bind(rename.old.index() as i64);
        query.execute(self.db()).await?;
        let raise = sqlx::query("UPDATE repos SET rename_revision = rename_revision + 1 WHERE id = $1");
        raise.bind(repo.0).execute(self.db()).await?;
        Ok(())
    }
}
