//! The recent runs of a lane's PRs, in brief.

use super::Store;
use crate::model::{Gist, LaneId, RunId, Sha};
use anyhow::Result;
use jiff::Timestamp;

pub struct ActiveRun {
    pub id: RunId,
    pub pr: u64,
    pub base: Sha,
    pub received: Timestamp,
    /// Of its last verdict.
    pub gist: Option<Gist>,
    pub has_unknown: bool,
}

type Row = (i64, i64, String, i64, Option<String>, Option<i64>);

impl Store {
    /// The runs of PRs on a lane since a time.
    pub async fn active_pr_runs(&self, lane: LaneId, since: Timestamp) -> Result<Vec<ActiveRun>> {
        // Format 1 has no base here, and the PR's own commit is unknown to trunk, like a base that it has never seen.
        let query = sqlx::query_as(
            "SELECT id, pr, COALESCE(base, sha), received, gist, has_unknown FROM runs LEFT JOIN gists ON run = id
             WHERE lane = $1 AND role = 'pr' AND received >= $2 ORDER BY pr",
        );
        let rows: Vec<Row> = query.bind(lane.0).bind(since.as_microsecond()).fetch_all(&self.pool).await?;
        let parse = |(id, pr, base, received, gist, has_unknown): Row| {
            Ok(ActiveRun {
                id: RunId(id),
                pr: pr as u64,
                base: base.parse()?,
                received: Timestamp::from_microsecond(received)?,
                gist: gist.and_then(|gist| serde_json::from_str(&gist).ok()),
                has_unknown: has_unknown == Some(1),
            })
        };
        rows.into_iter().map(parse).collect()
    }
}
