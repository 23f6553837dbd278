//! The part of a migration that SQL cannot do. Each conversion sees the tables as its own migration left them.
//! Like a migration, it is never edited once it is released.

mod findings;
mod keys;
mod lanes;
mod requests;
#[cfg(test)]
mod tests;
mod warnings;

use anyhow::Result;
use sqlx::AnyConnection;

/// Converts the rows to `schema`, whose migration has just run.
pub async fn convert(db: &mut AnyConnection, schema: i64) -> Result<()> {
    if schema == 2 {
        keys::convert(db).await?;
        warnings::convert(db).await?;
        findings::convert(db).await?;
        requests::convert(db).await?;
    }
    Ok(())
}
