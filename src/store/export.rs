//! Everything in a database as one file that either engine can read back: zstd around lines of JSON.
//! The format is permanent: see docs/architecture.md.

use super::restore::mark_restored;
use super::schema::{TooNew, latest_schema, schema};
use super::tables::{describe, set_last_id};
use super::{Engine, Store};
use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures_util::TryStreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Column, Row};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};

const FORMAT: u32 = 1;

/// Each comes after those that it refers to. `sessions` is left out, or a restore would undo a sign-out.
const TABLES: &str = "repos tokens commits names lanes runs policies results verdicts gists uploads upload_runs raw issues findings \
    posts pulls requests notices events jobs renames deleted_runs";

/// How many rows each table has.
pub type Rows = BTreeMap<String, u64>;

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    File,
    /// Standard output or input.
    Stream,
}

pub struct Imported {
    pub rows: Rows,
    pub store: Store,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case")]
enum Line {
    Kernelwatch {
        format: u32,
        schema: i64,
        /// When it began to be written, if to a stream.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        streamed: Option<Timestamp>,
    },
    /// `last_id` keeps the ids of deleted rows from being given out again.
    Table {
        name: String,
        columns: Vec<String>,
        last_id: Option<i64>,
    },
    Row(Vec<Option<Cell>>),
    End(Rows),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Cell {
    Number(i64),
    Text(String),
    Bytes { base64: String },
}

fn cell(row: &AnyRow, at: usize) -> Result<Option<Cell>> {
    if let Ok(number) = row.try_get::<Option<i64>, _>(at) {
        return Ok(number.map(Cell::Number));
    }
    if let Ok(text) = row.try_get(at) {
        return Ok(Some(Cell::Text(text)));
    }
    let bytes: Vec<u8> = row.try_get(at)?;
    Ok(Some(Cell::Bytes { base64: BASE64_STANDARD.encode(bytes) }))
}

/// Writes the database as it is at one moment, while servers go on using it. It is not migrated, so
/// a new version can take the backup that precedes an upgrade.
pub async fn export(url: &str, file: impl Write, medium: Medium) -> Result<Rows> {
    let store = Store::connect(url).await?;
    let snapshot = match store.engine {
        Engine::Sqlite => "BEGIN",
        Engine::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    };
    let mut zstd = zstd::Encoder::new(file, 1)?;
    zstd.include_checksum(true)?;
    if medium == Medium::Stream {
        // The flush waits for the reader, so an import at the other end has begun by then.
        zstd.write_all(b" ").and_then(|()| zstd.flush())?;
    }
    let streamed = (medium == Medium::Stream).then(Timestamp::now);
    let mut db = store.pool.begin_with(snapshot).await?;
    let schema = schema(&mut db).await?;
    ensure!(schema <= latest_schema(), TooNew("the database", schema));

    let (mut out, mut counts) = (BufWriter::new(zstd), Rows::new());
    let mut put = |line: Line| serde_json::to_writer(&mut out, &line).map_err(Into::into).and_then(|()| writeln!(out));
    put(Line::Kernelwatch { format: FORMAT, schema, streamed })?;
    for table in TABLES.split_whitespace() {
        let (columns, last_id) = describe(&mut db, store.engine, table).await?;
        if columns.is_empty() {
            continue;
        }
        let select = format!("SELECT {} FROM {table}", columns.join(", "));
        put(Line::Table { name: table.to_owned(), columns, last_id })?;
        let mut rows = sqlx::query(AssertSqlSafe(select)).fetch(&mut *db);
        let count = counts.entry(table.to_owned()).or_default();
        while let Some(row) = rows.try_next().await? {
            let cells = row.columns().iter().map(|column| cell(&row, column.ordinal())).collect::<Result<_>>()?;
            put(Line::Row(cells))?;
            *count += 1;
        }
    }
    put(Line::End(counts.clone()))?;
    let zstd = out.into_inner().map_err(std::io::IntoInnerError::into_error)?;
    zstd.finish()?.flush()?;
    db.rollback().await?;
    store.close().await;
    Ok(counts)
}

/// Fills an empty database, wholly or not at all. An older export is loaded into its own schema, and
/// then migrated. It is taken for a backup, unless it is piped from an export that has just begun.
pub async fn import(url: &str, file: impl Read, medium: Medium) -> Result<Imported> {
    let began = Timestamp::now();
    let parse = |line: std::io::Result<String>| anyhow::Ok(serde_json::from_str::<Line>(&line?)?);
    let mut lines = BufReader::new(zstd::Decoder::new(file)?).lines().map(parse);
    let Some(Ok(Line::Kernelwatch { format, schema: written, streamed })) = lines.next() else {
        bail!("it is not a whole file from `kernelwatch export`");
    };
    ensure!(format <= FORMAT && written <= latest_schema(), TooNew("it", written));
    let store = Store::connect(url).await?;
    store.migrate(written).await?;

    let mut write = store.write().await?;
    let used = sqlx::query("SELECT 1 FROM repos").fetch_optional(write.db()).await?.is_some();
    ensure!(
        !used && schema(write.db()).await? == written,
        "the database is in use already; give a new one with --database"
    );
    let (mut counts, mut table) = (Rows::new(), None);
    loop {
        match lines.next().unwrap_or_else(|| bail!("it has no end")).context("it is cut short or damaged")? {
            Line::Table { name, columns, last_id } => {
                // These names go into SQL.
                let known = TABLES.split_whitespace().any(|known| known == name);
                ensure!(
                    known && columns == describe(write.db(), store.engine, &name).await?.0,
                    "it has an unknown table"
                );
                if let Some(last_id) = last_id {
                    set_last_id(write.db(), store.engine, &name, last_id).await?;
                }
                counts.insert(name.clone(), 0);
                table = Some(name);
            }
            Line::Row(cells) if let Some(table) = &table => {
                insert(write.db(), table, cells).await?;
                counts.entry(table.clone()).and_modify(|count| *count += 1);
            }
            // Reading on to the end is what checks the checksum.
            Line::End(expected) if expected == counts && lines.next().is_none() => break,
            _ => bail!("it is damaged"),
        }
    }
    store.migrate_in(&mut write, latest_schema()).await?;
    // An export that began during the import can have missed nothing.
    let is_move =
        medium == Medium::Stream && streamed.is_some_and(|streamed| (began..=Timestamp::now()).contains(&streamed));
    if !is_move {
        mark_restored(&mut write, store.engine).await?;
    }
    write.commit().await?;
    Ok(Imported { rows: counts, store })
}

async fn insert(db: &mut AnyConnection, table: &str, cells: Vec<Option<Cell>>) -> Result<()> {
    // PostgreSQL wants a type even for a null that is bound.
    let mut bound = (1..).map(|number| format!("${number}"));
    let values: Vec<String> =
        cells.iter().map(|cell| cell.as_ref().and_then(|_| bound.next()).unwrap_or("NULL".to_owned())).collect();
    let mut query = sqlx::query(AssertSqlSafe(format!("INSERT INTO {table} VALUES ({})", values.join(", "))));
    for cell in cells.into_iter().flatten() {
        query = match cell {
            Cell::Number(number) => query.bind(number),
            Cell::Text(text) => query.bind(text),
            Cell::Bytes { base64 } => query.bind(BASE64_STANDARD.decode(base64)?),
        };
    }
    query.execute(db).await.map(drop).with_context(|| format!("cannot store a row of {table}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn no_table_is_left_out() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(&format!("sqlite://{}", dir.path().join("db").display())).await.unwrap();
        let query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE '%sql%' ORDER BY name";
        let mut listed: Vec<&str> = TABLES.split_whitespace().chain(["sessions"]).collect();
        listed.sort();
        assert_eq!(sqlx::query_scalar::<_, String>(query).fetch_all(&store.pool).await.unwrap(), listed);
    }
}
