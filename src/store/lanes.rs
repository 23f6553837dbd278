//! Lanes.

use super::{Store, Write, time};
use crate::model::{Lane, LaneId, RepoId, RunId};
use anyhow::{Result, bail};
use jiff::Timestamp;
use sqlx::AnyExecutor;

/// A lane, with its id and its state in the database.
#[derive(Debug, Clone)]
pub struct StoredLane {
    pub id: LaneId,
    pub lane: Lane,
    /// Raised when the lane's trunk history changes.
    pub revision: i64,
    /// Raised when any of its runs changes, also a PR's.
    pub changes: i64,
    /// The revision that issues are up to date with.
    pub reviewed: i64,
    /// It is no longer run, and so is left out wherever lanes are gathered.
    pub retired: bool,
}

async fn load(db: impl AnyExecutor<'_>, repo: RepoId) -> Result<Vec<StoredLane>> {
    let query = sqlx::query_as(
        "SELECT id, suite, device, variant, revision, reviewed, retired, changes FROM lanes WHERE repo = $1",
    );
    type Row = (i64, String, String, String, i64, i64, i64, i64);
    let rows: Vec<Row> = query.bind(repo.0).fetch_all(db).await?;
    let mut lanes: Vec<StoredLane> = rows
        .into_iter()
        .map(|(id, suite, device, variant, revision, reviewed, retired, changes)| StoredLane {
            retired: retired != 0,
            id: LaneId(id),
            lane: Lane { suite, device, variant },
            revision,
            reviewed,
            changes,
        })
        .collect();
    // The two databases collate differently.
    lanes.sort_by(|a, b| a.lane.cmp(&b.lane));
    Ok(lanes)
}

impl Store {
    /// The lane with this id, or an error if the repository has none.
    pub async fn lane(&self, repo: RepoId, id: LaneId) -> Result<Lane> {
        let query = sqlx::query_as("SELECT suite, device, variant FROM lanes WHERE repo = $1 AND id = $2");
        let (suite, device, variant) = query.bind(repo.0).bind(id.0).fetch_one(&self.pool).await?;
        Ok(Lane { suite, device, variant })
    }

    /// The suite that a run is of.
    pub async fn suite_of(&self, run: RunId) -> Result<String> {
        let query = sqlx::query_scalar("SELECT suite FROM lanes WHERE id = (SELECT lane FROM runs WHERE id = $1)");
        Ok(query.bind(run.0).fetch_one(&self.pool).await?)
    }

    /// How many runs a lane has, and when the last was received.
    pub async fn activity(&self, lane: LaneId) -> Result<(i64, Option<Timestamp>)> {
        let query = sqlx::query_as("SELECT COUNT(*), MAX(received) FROM runs WHERE lane = $1");
        let (runs, last) = query.bind(lane.0).fetch_one(&self.pool).await?;
        Ok((runs, time(last)?))
    }

    /// Ordered by name.
    pub async fn lanes(&self, repo: RepoId) -> Result<Vec<StoredLane>> {
        load(&self.pool, repo).await
    }
}

impl Write {
    /// The repository's lanes, as this transaction sees them.
    pub async fn lanes(&mut self, repo: RepoId) -> Result<Vec<StoredLane>> {
        load(self.db(), repo).await
    }

    /// The lane's id and revision. It is made if it is new.
    pub async fn touch_lane(&mut self, repo: RepoId, lane: &Lane, history_changes: bool) -> Result<(LaneId, i64)> {
        let upsert = sqlx::query_as(
            "INSERT INTO lanes (repo, suite, device, variant, revision) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (repo, suite, device, variant) DO UPDATE SET revision = lanes.revision + $5
             RETURNING id, revision",
        );
        let upsert = upsert
            .bind(repo.0)
            .bind(&lane.suite)
            .bind(&lane.device)
            .bind(&lane.variant)
            .bind(i64::from(history_changes));
        let (id, revision) = upsert.fetch_one(self.db()).await?;
        Ok((LaneId(id), revision))
    }

    /// Moves the lane's clock on to `time`, unless it is past that. Returns what it shows.
    pub async fn advance_clock(&mut self, lane: LaneId, time: Timestamp) -> Result<Timestamp> {
        let update = sqlx::query_scalar(
            "UPDATE lanes SET clock = CASE WHEN clock < $1 THEN $1 ELSE clock END WHERE id = $2 RETURNING clock",
        );
        Ok(Timestamp::from_microsecond(update.bind(time.as_microsecond()).bind(lane.0).fetch_one(self.db()).await?)?)
    }

    /// Records the size of a run. Returns the sum of the largest sizes on the suite's lanes.
    pub async fn note_size(&mut self, repo: RepoId, lane: LaneId, suite: &str, tests: usize) -> Result<usize> {
        let update = sqlx::query("UPDATE lanes SET most_tests = $1 WHERE id = $2 AND most_tests < $1");
        update.bind(tests as i64).bind(lane.0).execute(self.db()).await?;
        let sum =
            sqlx::query_scalar("SELECT CAST(SUM(most_tests) AS BIGINT) FROM lanes WHERE repo = $1 AND suite = $2");
        let sum: i64 = sum.bind(repo.0).bind(suite).fetch_one(self.db()).await?;
        Ok(sum as usize)
    }

    /// Retires a lane or brings it back. A change raises its revision.
    pub async fn set_retired(&mut self, lane: LaneId, retired: bool) -> Result<()> {
        let update =
            sqlx::query("UPDATE lanes SET retired = $1, revision = revision + 1 WHERE id = $2 AND retired <> $1");
        update.bind(i64::from(retired)).bind(lane.0).execute(self.db()).await?;
        Ok(())
    }

    /// Gives a lane's runs to the lane of another name, which is made if it is new. Returns its id.
    pub async fn move_lane(&mut self, repo: RepoId, from: &StoredLane, to: &Lane) -> Result<LaneId> {
        let exists = self.lanes(repo).await?.iter().any(|stored| stored.lane == *to);
        if !exists {
            let rename = sqlx::query(
                "UPDATE lanes SET suite = $1, device = $2, variant = $3, revision = revision + 1 WHERE id = $4",
            );
            rename.bind(&to.suite).bind(&to.device).bind(&to.variant).bind(from.id.0).execute(self.db()).await?;
            return Ok(from.id);
        }
        let (id, revision) = self.touch_lane(repo, to, true).await?;
        // Two devices' runs of one commit would become attempts, and a failure on one of them a flake.
        let shared = sqlx::query_as(
            "SELECT a.id, b.id FROM runs a JOIN runs b ON a.repo = b.repo AND a.pr = b.pr AND a.sha = b.sha
             WHERE a.lane = $1 AND b.lane = $2 ORDER BY a.id LIMIT 1",
        );
        if let Some::<(i64, i64)>((a, b)) = shared.bind(from.id.0).bind(id.0).fetch_optional(self.db()).await? {
            bail!(
                "runs {a} and {b} are of one commit, so these look like two devices; if they are one, delete either run first"
            );
        }
        if !from.retired {
            self.set_retired(id, false).await?;
        }
        let update = sqlx::query("UPDATE runs SET lane = $1, revision = $2 WHERE lane = $3");
        update.bind(id.0).bind(revision).bind(from.id.0).execute(self.db()).await?;
        let keep = sqlx::query(
            "INSERT INTO deleted_runs SELECT repo, $1, pr, sha FROM deleted_runs WHERE lane = $2 ON CONFLICT DO NOTHING",
        );
        keep.bind(id.0).bind(from.id.0).execute(self.db()).await?;
        sqlx::query("DELETE FROM lanes WHERE id = $1").bind(from.id.0).execute(self.db()).await?;
        Ok(id)
    }

    /// Records that issues are up to date with the revision in `lane`.
    pub async fn mark_reviewed(&mut self, lane: &StoredLane) -> Result<()> {
        sqlx::query("UPDATE lanes SET reviewed = $1 WHERE id = $2")
            .bind(lane.revision)
            .bind(lane.id.0)
            .execute(self.db())
            .await?;
        Ok(())
    }
}
