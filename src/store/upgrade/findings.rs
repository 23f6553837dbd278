//! Schema 2: findings, from their issue's JSON into rows.

use super::warnings::lapsed_expectation;
use crate::model::{IssueId, NoticeKey, PostKey};
use crate::store::blob;
use crate::store::json::issue::{FindingJson, IssueJson, OnsetJson};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::AnyConnection;
use std::collections::BTreeMap;

patterns! { RUN_DELETED = r"^Run (\d+), which showed it, was deleted\.$"; }

/// The closing time of a damaged issue. It is before 1970, so nothing loads the issue, and its bytes stay.
pub const SET_ASIDE: i64 = -1;

/// An issue as schema 2 stores it.
struct Converted {
    issue: Vec<u8>,
    findings: Vec<String>,
}

/// Moves each issue's findings into rows, and leaves their onsets in the issue.
pub async fn convert(db: &mut AnyConnection) -> Result<()> {
    for id in sqlx::query_scalar("SELECT id FROM issues ORDER BY id").fetch_all(&mut *db).await? as Vec<i64> {
        let data: Vec<u8> =
            sqlx::query_scalar("SELECT data FROM issues WHERE id = $1").bind(id).fetch_one(&mut *db).await?;
        match converted(&data) {
            Ok(converted) => save(db, id, converted).await?,
            Err(damage) => set_aside(db, id, &damage).await?,
        }
    }
    Ok(())
}

fn converted(data: &[u8]) -> Result<Converted> {
    let mut issue: Value = blob::to_value(data)?;
    ensure!(issue.is_object(), "it is not an issue");
    let (mut onsets, mut findings) = (BTreeMap::new(), Vec::new());
    for finding in serde_json::from_value::<Vec<Value>>(issue["findings"].take())? {
        let onset = OnsetJson::deserialize(&finding)?;
        let digest = onset.digest()?;
        findings.push(serde_json::to_string(&finding_row(finding, &digest)?)?);
        onsets.insert(digest, onset);
    }
    issue["onsets"] = json!(onsets);
    Ok(Converted { issue: blob::from_value(&IssueJson::deserialize(issue)?)?, findings })
}

async fn save(db: &mut AnyConnection, id: i64, Converted { issue, findings }: Converted) -> Result<()> {
    for finding in findings {
        let insert = sqlx::query("INSERT INTO findings (issue, data) VALUES ($1, $2)");
        insert.bind(id).bind(finding).execute(&mut *db).await?;
    }
    sqlx::query("UPDATE issues SET data = $1 WHERE id = $2").bind(issue).bind(id).execute(db).await?;
    Ok(())
}

/// Takes a damaged issue out of use, and says so in the log and in its repository's triage.
async fn set_aside(db: &mut AnyConnection, id: i64, damage: &anyhow::Error) -> Result<()> {
    let select = sqlx::query_as(
        "SELECT repos.id, repos.name, posts.remote FROM issues JOIN repos ON repos.id = issues.repo
         LEFT JOIN posts ON posts.issue = issues.id WHERE issues.id = $1",
    );
    let (repo, name, number): (i64, String, Option<i64>) = select.bind(id).fetch_one(&mut *db).await?;
    let on_github = number.map(|number| format!(" (#{number} on GitHub)")).unwrap_or_default();
    let message = format!("Issue {id} of {name}{on_github} could not be upgraded, and is no longer updated: {damage}");
    tracing::warn!(repo = name, issue = id, number, error = %damage, "a damaged issue was set aside");

    sqlx::query("UPDATE issues SET closed = $1 WHERE id = $2").bind(SET_ASIDE).bind(id).execute(&mut *db).await?;
    let key = serde_json::to_string(&NoticeKey::Post(PostKey::Issue(IssueId(id))))?;
    let notice = sqlx::query("INSERT INTO notices (repo, key, message, created) VALUES ($1, $2, $3, $4)");
    notice.bind(repo).bind(key).bind(message).bind(Timestamp::now().as_microsecond()).execute(db).await?;
    Ok(())
}

fn finding_row(mut finding: Value, onset: &str) -> Result<FindingJson> {
    finding["onset"] = json!(onset);
    finding["lapsed_expectation"] = json!(finding["sentence"].as_str().and_then(lapsed_expectation));
    if let Some(sentence) = finding["standing"]["withdrawn"].as_str() {
        finding["standing"] = match RUN_DELETED.captures(sentence) {
            Some(found) => json!({"run-deleted": found[1].parse::<i64>()?}),
            None => json!("lane-retired"),
        };
    }
    Ok(serde_json::from_value(finding)?)
}
