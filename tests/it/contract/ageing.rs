//! Moves the times in a release's fixtures up to today, before today's binary sees them.
//!
//! The bot lets requests lapse after a day, and leaves PRs and closed issues alone after a month, so on old
//! rows an upgrade would pass by doing nothing. Times are known by their value, so this suits any schema.

use crate::support::RUNTIME;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use serde_json::{Value, json};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Column, Connection, Row};

/// Long enough to renew the hourly budget of retests, which could otherwise hide a request that is made twice.
const AGE: SignedDuration = SignedDuration::from_hours(2);

/// What is further than this from the recording was given by the story, and is not the clock's.
const NEAR: SignedDuration = SignedDuration::from_hours(48);

pub struct Ageing {
    recorded: Timestamp,
    shift: SignedDuration,
    time_in_json: Regex,
}

impl Ageing {
    pub fn new(recorded: Timestamp) -> Self {
        let time_in_json = Regex::new(r#""(\d{4}-\d\d-\d\dT[\d:.]+Z)""#).unwrap();
        Self { recorded, shift: (Timestamp::now() - AGE).duration_since(recorded), time_in_json }
    }

    fn moved(&self, time: Timestamp) -> Option<Timestamp> {
        (time.duration_since(self.recorded).abs() < NEAR).then(|| time + self.shift)
    }

    pub fn json(&self, text: &str) -> String {
        let replace = |found: &Captures<'_>| match found[1].parse().ok().and_then(|time| self.moved(time)) {
            Some(time) => format!("\"{time}\""),
            None => found[0].to_owned(),
        };
        self.time_in_json.replace_all(text, replace).into_owned()
    }

    /// `None` unless the blob is compressed JSON with a time in it.
    fn blob(&self, blob: &[u8]) -> Option<Vec<u8>> {
        let text = String::from_utf8(zstd::decode_all(blob).ok()?).ok()?;
        let moved = self.json(&text);
        (moved != text).then(|| zstd::bulk::compress(moved.as_bytes(), 1).unwrap())
    }

    /// The new value of a cell, written as in an export, if it has one.
    fn cell(&self, table: &str, column: &str, cell: &Value) -> Option<Value> {
        match cell {
            // No command has a lane's issues reviewed without changing its evidence.
            _ if (table, column) == ("lanes", "reviewed") => Some(json!(0)),
            Value::Number(number) => {
                Some(self.moved(Timestamp::from_microsecond(number.as_i64()?).ok()?)?.as_microsecond().into())
            }
            Value::String(text) => Some(self.json(text)).filter(|moved| moved != text).map(Value::from),
            _ => Some(json!({"base64": BASE64_STANDARD.encode(self.blob(&bytes_of(cell)?)?)})),
        }
    }

    pub fn export(&self, export: &[u8]) -> Vec<u8> {
        let (mut table, mut lines) = (Value::Null, String::new());
        for line in String::from_utf8(zstd::decode_all(export).unwrap()).unwrap().lines() {
            let mut line: Value = serde_json::from_str(line).unwrap();
            table = line.get("table").cloned().unwrap_or(table);
            for (at, cell) in line.get_mut("row").and_then(Value::as_array_mut).into_iter().flatten().enumerate() {
                let (name, column) = (table["name"].as_str().unwrap(), table["columns"][at].as_str().unwrap());
                *cell = self.cell(name, column, cell).unwrap_or_else(|| cell.clone());
            }
            lines += &format!("{line}\n");
        }
        zstd::encode_all(lines.as_bytes(), 1).unwrap()
    }

    pub fn sqlite(&self, url: &str) {
        sqlx::any::install_default_drivers();
        RUNTIME.block_on(async {
            let mut db = AnyConnection::connect(url).await.unwrap();
            let mut write = db.begin().await.unwrap();
            let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE '%sql%'";
            for table in sqlx::query_scalar::<_, String>(tables).fetch_all(&mut *write).await.unwrap() {
                self.table(&mut write, &table).await;
            }
            write.commit().await.unwrap();
            db.close().await.unwrap();
        });
    }

    async fn table(&self, db: &mut AnyConnection, table: &str) {
        let select = sqlx::query(AssertSqlSafe(format!("SELECT rowid, * FROM {table}")));
        for row in select.fetch_all(&mut *db).await.unwrap() {
            for column in &row.columns()[1..] {
                let Some(cell) = self.cell(table, column.name(), &cell_of(&row, column.ordinal())) else { continue };
                let (name, id) = (column.name(), row.get::<i64, _>(0));
                let update = sqlx::query(AssertSqlSafe(format!("UPDATE {table} SET {name} = $1 WHERE rowid = {id}")));
                let update = match cell {
                    Value::Number(number) => update.bind(number.as_i64()),
                    Value::String(text) => update.bind(text),
                    _ => update.bind(bytes_of(&cell)),
                };
                update.execute(&mut *db).await.unwrap();
            }
        }
    }
}

fn bytes_of(cell: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(cell["base64"].as_str()?).ok()
}

fn cell_of(row: &AnyRow, at: usize) -> Value {
    let number = row.try_get::<Option<i64>, _>(at).map(Value::from);
    let text = number.or_else(|_| row.try_get::<String, _>(at).map(Value::from));
    text.unwrap_or_else(|_| json!({"base64": BASE64_STANDARD.encode(row.get::<Vec<u8>, _>(at))}))
}

#[test]
fn the_clock_s_times_of_years_ago_become_recent_and_nothing_else_moves() {
    let recorded: Timestamp = "2020-06-01T12:00:00.5Z".parse().unwrap();
    let ageing = Ageing::new(recorded);
    let recent = recorded + ageing.shift;
    assert_eq!(Timestamp::now().duration_since(recent).as_hours(), 2);
    let moved = |cell: Value| ageing.cell("issues", "data", &cell);
    let text = |time: Timestamp| json!({"opened": time, "started": "2020-01-01T00:00:00Z"}).to_string();
    let blob =
        |time| json!({"base64": BASE64_STANDARD.encode(zstd::bulk::compress(text(time).as_bytes(), 1).unwrap())});
    assert_eq!(moved(json!(recorded.as_microsecond())), Some(json!(recent.as_microsecond())));
    assert_eq!(moved(json!(text(recorded))), Some(json!(text(recent))));
    assert_eq!(moved(blob(recorded)), Some(blob(recent)));
    assert_eq!([json!(3_000_000_001_u64), json!("check 7"), json!(null)].map(moved), [None, None, None]);
}
