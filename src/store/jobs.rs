//! The queue: a table of leased jobs, merged by what they ask for.

use super::{Store, Write, now};
use crate::model::RepoId;
use anyhow::Result;
use jiff::Timestamp;
use std::time::Duration;

/// GitHub's jobs wait on it and on each other, so they do not hold up judging.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Queue {
    Judging,
    GitHub,
}

#[derive(Debug, Clone)]
pub struct Job {
    id: i64,
    generation: i64,
    pub repo: RepoId,
    pub task: String,
    pub failures: u32,
}

/// A job, as people are shown it.
pub struct Queued {
    pub task: String,
    pub due: Timestamp,
    pub failures: i64,
    pub error: Option<String>,
}

/// The jobs of a queue that are due, running or being retried, without those set for later.
pub struct Backlog {
    pub queue: Queue,
    pub jobs: i64,
    pub failing: i64,
    /// How long the oldest has been due.
    pub late_seconds: i64,
}

impl Job {
    /// Short, so that a killed server's work is soon taken up. A worker renews it as it goes.
    pub const LEASE: Duration = Duration::from_secs(9);
}

/// A job can be queued, due at once, between the reading of the clock and of the table.
const SOON: i64 = 1_000_000;

fn lease_end() -> i64 {
    now() + Job::LEASE.as_micros() as i64
}

impl Write {
    /// A job that is waiting to be tried again keeps its time; any other runs at the earlier one.
    pub async fn enqueue(&mut self, repo: RepoId, queue: Queue, task: &str, due: Timestamp) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO jobs (repo, queue, task, due) VALUES ($1, $2, $3, $4)
             ON CONFLICT (repo, task) DO UPDATE SET generation = jobs.generation + 1,
             due = CASE WHEN jobs.failures = 0 AND excluded.due < jobs.due THEN excluded.due ELSE jobs.due END",
        );
        upsert.bind(repo.0).bind(queue.to_string()).bind(task).bind(due.as_microsecond()).execute(self.db()).await?;
        Ok(())
    }
}

impl Store {
    pub async fn lease(&self, queue: Queue) -> Result<Option<Job>> {
        loop {
            let next = sqlx::query_scalar(
                "SELECT id FROM jobs WHERE queue = $1 AND due <= $2 AND leased_until <= $2 ORDER BY due, id LIMIT 1",
            );
            let Some::<i64>(id) = next.bind(queue.to_string()).bind(now()).fetch_optional(&self.pool).await? else {
                return Ok(None);
            };
            let mut write = self.write().await?;
            let take = sqlx::query_as(
                "UPDATE jobs SET leased_until = $1 WHERE id = $2 AND leased_until <= $3 AND due <= $3 RETURNING generation, repo, task, failures",
            );
            let taken: Option<(i64, i64, String, i64)> =
                take.bind(lease_end()).bind(id).bind(now()).fetch_optional(write.db()).await?;
            write.commit().await?;
            if let Some((generation, repo, task, failures)) = taken {
                return Ok(Some(Job { id, generation, repo: RepoId(repo), task, failures: failures as u32 }));
            }
        }
    }

    pub async fn renew(&self, job: &Job) -> Result<()> {
        let mut write = self.write().await?;
        let renew = sqlx::query("UPDATE jobs SET leased_until = $1 WHERE id = $2 AND leased_until > 0");
        renew.bind(lease_end()).bind(job.id).execute(write.db()).await?;
        write.commit().await
    }

    /// Removes a job, or keeps it for `again`. One that was asked for while it ran runs again at once.
    pub async fn finish(&self, job: &Job, again: Option<Timestamp>) -> Result<()> {
        let mut write = self.write().await?;
        if again.is_none() {
            sqlx::query("DELETE FROM jobs WHERE id = $1 AND generation = $2")
                .bind(job.id)
                .bind(job.generation)
                .execute(write.db())
                .await?;
        }
        let release = sqlx::query(
            "UPDATE jobs SET leased_until = 0, failures = 0, error = NULL, due = CASE WHEN generation = $2 THEN $3 ELSE $4 END WHERE id = $1",
        );
        release
            .bind(job.id)
            .bind(job.generation)
            .bind(again.map_or(0, Timestamp::as_microsecond))
            .bind(now())
            .execute(write.db())
            .await?;
        write.commit().await
    }

    pub async fn postpone(&self, job: &Job, until: Timestamp, error: &str) -> Result<()> {
        let mut write = self.write().await?;
        let update = sqlx::query(
            "UPDATE jobs SET leased_until = 0, failures = failures + 1, due = $1, error = $2 WHERE id = $3",
        );
        update.bind(until.as_microsecond()).bind(error.replace('\0', "")).bind(job.id).execute(write.db()).await?;
        write.commit().await
    }

    /// A repository's jobs, those that have failed most first.
    pub async fn queued(&self, repo: RepoId) -> Result<Vec<Queued>> {
        let query = sqlx::query_as(
            "SELECT task, due, failures, error FROM jobs WHERE repo = $1 ORDER BY failures DESC, due LIMIT 50",
        );
        let rows: Vec<(String, i64, i64, Option<String>)> = query.bind(repo.0).fetch_all(&self.pool).await?;
        rows.into_iter()
            .map(|(task, due, failures, error)| {
                Ok(Queued { task, due: Timestamp::from_microsecond(due)?, failures, error })
            })
            .collect()
    }

    /// Every queue at one moment, so that a job that leads to one in another queue is never missed.
    pub async fn backlogs(&self) -> Result<Vec<Backlog>> {
        let query = sqlx::query_as(
            "SELECT queue, COUNT(*), COUNT(NULLIF(failures, 0)), MIN(due) FROM jobs
             WHERE due <= $1 OR failures > 0 GROUP BY queue",
        );
        let rows: Vec<(String, i64, i64, i64)> = query.bind(now() + SOON).fetch_all(&self.pool).await?;
        let backlog = |queue: &Queue| {
            let found = rows.iter().find(|row| row.0 == queue.to_string());
            let (jobs, failing, due) = found.map_or((0, 0, now()), |row| (row.1, row.2, row.3));
            Backlog { queue: *queue, jobs, failing, late_seconds: (now() - due).max(0) / 1_000_000 }
        };
        Ok(<Queue as strum::VariantArray>::VARIANTS.iter().map(backlog).collect())
    }
}
