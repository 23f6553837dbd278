//! The queue: a table of leased jobs, merged by what they ask for.

use super::tokens::hash;
use super::{Store, Trigger, Write};
use crate::model::{RepoId, RunId};
use anyhow::Result;
use jiff::Timestamp;
use std::time::Duration;

/// GitHub's jobs wait on it and on each other, so they do not hold up judging.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::VariantArray, Eq, Hash)]
#[strum(serialize_all = "lowercase")]
pub enum Queue {
    Judging,
    GitHub,
}

/// A job that a worker has leased.
#[derive(Debug, Clone)]
pub struct Job {
    id: i64,
    generation: i64,
    pub repo: RepoId,
    pub task: String,
    pub failures: u32,
    /// How often it was begun before, and never ended: the process died meanwhile.
    pub unfinished_tries: u32,
    pub trigger: Option<Trigger>,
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
    pub set_aside: i64,
    /// How long the oldest has been due.
    pub late_seconds: i64,
}

type LeasedRow = (i64, i64, String, i64, i64, Option<i64>, Option<i64>);

impl Job {
    /// Short, so that a killed server's work is soon taken up. A worker renews it as it goes.
    pub const LEASE: Duration = Duration::from_secs(9);
    /// After so many, it is set aside.
    pub const MOST_UNFINISHED_TRIES: u32 = 3;
}

/// PostgreSQL indexes no more than about 2,700 bytes, so a longer task is merged by its hash.
const LONGEST_KEY: usize = 2000;

/// A job can be queued, due at once, between the reading of the clock and of the table.
const SOON: i64 = 1_000_000;

impl Write {
    /// A job that is waiting to be tried again keeps its time; any other runs at the earlier one.
    pub async fn enqueue(&mut self, repo: RepoId, queue: Queue, task: &str) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO jobs (repo, queue, task, due, run, attempt, long_task) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (repo, task) DO UPDATE SET generation = jobs.generation + 1,
             run = COALESCE(excluded.run, jobs.run), attempt = COALESCE(excluded.attempt, jobs.attempt),
             due = CASE WHEN jobs.failures = 0 AND excluded.due < jobs.due THEN excluded.due ELSE jobs.due END",
        );
        let (run, attempt) = self.trigger.map(|trigger| (trigger.run.0, i64::from(trigger.attempt))).unzip();
        let (key, long_task) =
            if task.len() > LONGEST_KEY { (hash(task), Some(task)) } else { (task.to_owned(), None) };
        let upsert = upsert.bind(repo.0).bind(queue.to_string()).bind(key).bind(self.now().as_microsecond());
        upsert.bind(run).bind(attempt).bind(long_task).execute(self.db()).await?;
        Ok(())
    }

    /// Ends the wait of a job that has failed or been set aside.
    pub async fn hasten(&mut self, repo: RepoId, task: &str) -> Result<()> {
        let update = sqlx::query("UPDATE jobs SET due = $1 WHERE repo = $2 AND task = $3 AND due > $1");
        update.bind(self.now().as_microsecond()).bind(repo.0).bind(task).execute(self.db()).await?;
        Ok(())
    }
}

impl Store {
    fn lease_end(&self) -> i64 {
        (self.now() + Job::LEASE).as_microsecond()
    }

    /// The job that has been due the longest, in the first repository after `last` that has any.
    async fn next_due(&self, queue: Queue, last: RepoId) -> Result<Option<i64>> {
        let next = sqlx::query_scalar(
            "SELECT id FROM jobs WHERE queue = $1 AND repo > $3 AND due <= $2 AND leased_until <= $2
             ORDER BY repo, due, id LIMIT 1",
        );
        Ok(next
            .bind(queue.to_string())
            .bind(self.now().as_microsecond())
            .bind(last.0)
            .fetch_optional(&self.pool)
            .await?)
    }

    /// Leases a job, or returns `None` if none is due and free. Repositories take turns, and `last` has just had its own.
    pub async fn lease(&self, queue: Queue, mut last: RepoId) -> Result<Option<Job>> {
        loop {
            let Some(id) = self.next_due(queue, last).await? else {
                if std::mem::take(&mut last) == RepoId::default() {
                    return Ok(None);
                }
                continue;
            };
            let mut write = self.write().await?;
            let take = sqlx::query_as(
                "UPDATE jobs SET leased_until = $1, leases = leases + 1 WHERE id = $2 AND leased_until <= $3 AND due <= $3 RETURNING generation, repo, COALESCE(long_task, task), failures, leases, run, attempt",
            );
            let taken: Option<LeasedRow> = take
                .bind(self.lease_end())
                .bind(id)
                .bind(self.now().as_microsecond())
                .fetch_optional(write.db())
                .await?;
            write.commit().await?;
            if let Some((generation, repo, task, failures, leases, run, attempt)) = taken {
                let trigger = Option::zip(run, attempt)
                    .map(|(run, attempt)| Trigger { run: RunId(run), attempt: attempt as u32 });
                return Ok(Some(Job {
                    id,
                    generation,
                    repo: RepoId(repo),
                    task,
                    failures: failures as u32,
                    unfinished_tries: leases as u32 - 1,
                    trigger,
                }));
            }
        }
    }

    /// Extends the job's lease, unless it was released.
    pub async fn renew(&self, job: &Job) -> Result<()> {
        let mut write = self.write().await?;
        let renew = sqlx::query("UPDATE jobs SET leased_until = $1 WHERE id = $2 AND leased_until > 0");
        renew.bind(self.lease_end()).bind(job.id).execute(write.db()).await?;
        write.commit().await
    }

    /// Records that a try has ended with the process alive, where its outcome could not be recorded.
    pub async fn mark_survived(&self, job: &Job) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("UPDATE jobs SET leases = leases - 1 WHERE id = $1 AND leases > 0")
            .bind(job.id)
            .execute(write.db())
            .await?;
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
            "UPDATE jobs SET leased_until = 0, failures = 0, leases = 0, set_aside = 0, error = NULL, due = CASE WHEN generation = $2 THEN $3 ELSE $4 END WHERE id = $1",
        );
        release
            .bind(job.id)
            .bind(job.generation)
            .bind(again.map_or(0, Timestamp::as_microsecond))
            .bind(self.now().as_microsecond())
            .execute(write.db())
            .await?;
        write.commit().await
    }

    /// Records a failure, and releases the job to be tried again at `until`.
    pub async fn postpone(&self, job: &Job, until: Timestamp, error: &str) -> Result<()> {
        let mut write = self.write().await?;
        let update = sqlx::query(
            "UPDATE jobs SET leased_until = 0, leases = 0, set_aside = 0, failures = failures + 1, due = $1, error = $2
             WHERE id = $3",
        );
        update.bind(until.as_microsecond()).bind(error.replace('\0', "")).bind(job.id).execute(write.db()).await?;
        write.commit().await
    }

    /// Releases a job that never ends, for one more try at `until`.
    pub async fn set_aside(&self, job: &Job, until: Timestamp, error: &str) -> Result<()> {
        let mut write = self.write().await?;
        let update = sqlx::query(
            "UPDATE jobs SET leased_until = 0, leases = $4 - 1, set_aside = 1, failures = failures + $4, due = $1, error = $2
             WHERE id = $3",
        );
        let update =
            update.bind(until.as_microsecond()).bind(error).bind(job.id).bind(i64::from(Job::MOST_UNFINISHED_TRIES));
        update.execute(write.db()).await?;
        write.commit().await
    }

    /// A repository's jobs, those that have failed most first.
    pub async fn queued(&self, repo: RepoId) -> Result<Vec<Queued>> {
        let query = sqlx::query_as(
            "SELECT COALESCE(long_task, task), due, failures, error FROM jobs WHERE repo = $1 ORDER BY failures DESC, due LIMIT 50",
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
            "SELECT queue, COUNT(*), COUNT(NULLIF(failures, 0)), MIN(due), COUNT(NULLIF(set_aside, 0)) FROM jobs
             WHERE due <= $1 OR failures > 0 GROUP BY queue",
        );
        let rows: Vec<(String, i64, i64, i64, i64)> =
            query.bind(self.now().as_microsecond() + SOON).fetch_all(&self.pool).await?;
        let backlog = |queue: &Queue| {
            let found = rows.iter().find(|row| row.0 == queue.to_string());
            let (jobs, failing, due) = found.map_or((0, 0, self.now().as_microsecond()), |row| (row.1, row.2, row.3));
            Backlog {
                queue: *queue,
                jobs,
                failing,
                set_aside: found.map_or(0, |row| row.4),
                late_seconds: (self.now().as_microsecond() - due).max(0) / 1_000_000,
            }
        };
        Ok(<Queue as strum::VariantArray>::VARIANTS.iter().map(backlog).collect())
    }
}
