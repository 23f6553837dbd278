//! Allows for what a backup cannot know: all that happened after it.

use super::Engine;
use super::Write;
use super::tables::{describe, set_last_id};
use crate::model::EventKey;
use anyhow::Result;

/// Links, branches and running jobs on GitHub name ids that were given out after the backup.
const NAMED_ON_GITHUB: [&str; 3] = ["runs", "issues", "requests"];
const SKIPPED_IDS: i64 = 1_000_000;

/// Suspends every token, skips the ids that may be in use, and records the time in each repository.
pub(super) async fn mark_restored(write: &mut Write, engine: Engine) -> Result<()> {
    sqlx::query("UPDATE tokens SET suspended = 1").execute(write.db()).await?;
    for table in NAMED_ON_GITHUB {
        let (_, last_id) = describe(write.db(), engine, table).await?;
        set_last_id(write.db(), engine, table, last_id.unwrap_or(0) + SKIPPED_IDS).await?;
    }
    let key = serde_json::to_string(&EventKey::Restored)?;
    sqlx::query("DELETE FROM events WHERE key = $1").bind(&key).execute(write.db()).await?;
    let insert = sqlx::query("INSERT INTO events (repo, key, received) SELECT id, $1, $2 FROM repos");
    insert.bind(&key).bind(write.now().as_microsecond()).execute(write.db()).await?;
    Ok(())
}
