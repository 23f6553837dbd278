//! What each engine knows of its own tables.

use super::Engine;
use anyhow::Result;
use sqlx::AnyConnection;

/// A table's columns, none if this schema lacks it, and the last id that it gave out.
pub(super) async fn describe(
    db: &mut AnyConnection,
    engine: Engine,
    table: &str,
) -> Result<(Vec<String>, Option<i64>)> {
    let (columns, last_id) = match engine {
        Engine::Sqlite => ("SELECT name FROM pragma_table_info($1)", "SELECT seq FROM sqlite_sequence WHERE name = $1"),
        Engine::Postgres => (
            "SELECT CAST(attname AS TEXT) FROM pg_attribute
             WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            "SELECT last_value FROM pg_sequences WHERE schemaname = current_schema() AND sequencename = $1 || '_id_seq'",
        ),
    };
    let last_id: Option<Option<i64>> = sqlx::query_scalar(last_id).bind(table).fetch_optional(&mut *db).await?;
    Ok((sqlx::query_scalar(columns).bind(table).fetch_all(db).await?, last_id.flatten()))
}

pub(super) async fn set_last_id(db: &mut AnyConnection, engine: Engine, table: &str, id: i64) -> Result<()> {
    let statement = match engine {
        Engine::Sqlite => {
            sqlx::query("DELETE FROM sqlite_sequence WHERE name = $1").bind(table).execute(&mut *db).await?;
            "INSERT INTO sqlite_sequence (name, seq) VALUES ($1, $2)"
        }
        Engine::Postgres => "SELECT setval(pg_get_serial_sequence($1, 'id'), GREATEST($2, 1))",
    };
    sqlx::query(statement).bind(table).bind(id).execute(db).await?;
    Ok(())
}
