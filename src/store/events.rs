//! What has been acted on, so that a webhook that comes twice acts once.

use super::{Store, Write, time};
use crate::model::{EventKey, RepoId};
use anyhow::Result;
use jiff::Timestamp;

impl Store {
    /// When an event was recorded, if it was.
    pub async fn event_time(&self, repo: RepoId, event: &EventKey) -> Result<Option<Timestamp>> {
        let query = sqlx::query_scalar("SELECT received FROM events WHERE repo = $1 AND key = $2");
        time(query.bind(repo.0).bind(serde_json::to_string(event)?).fetch_optional(&self.pool).await?)
    }
}

impl Write {
    /// False if the event has been recorded before.
    pub async fn record_event(&mut self, repo: RepoId, event: &EventKey) -> Result<bool> {
        let insert = sqlx::query("INSERT INTO events (repo, key, received) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        Ok(insert
            .bind(repo.0)
            .bind(serde_json::to_string(event)?)
            .bind(self.now().as_microsecond())
            .execute(self.db())
            .await?
            .rows_affected()
            > 0)
    }
}
