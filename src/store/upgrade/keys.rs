//! Schema 2: the keys of posts, notices, events and jobs, from the sentences that they were.

use crate::model::{EventKey, IssueId, NoticeKey, Origin, PostKey, PostKeyKind, Thread};
use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};
use sqlx::{AnyConnection, AssertSqlSafe};

/// Rewrites the keys of posts, notices, events and jobs as JSON.
pub async fn convert(db: &mut AnyConnection) -> Result<()> {
    let posts: Vec<(i64, String)> = sqlx::query_as("SELECT id, key FROM posts").fetch_all(&mut *db).await?;
    for (id, subject) in posts {
        let key = post_key(&subject).with_context(|| format!("post {id} has the unknown subject {subject:?}"))?;
        let issue = if let PostKey::Issue(issue) = key { Some(issue.0) } else { None };
        let update = sqlx::query("UPDATE posts SET key = $1, kind = $2, issue = $3 WHERE id = $4");
        let kind: &str = PostKeyKind::from(&key).into();
        update.bind(serde_json::to_string(&key)?).bind(kind).bind(issue).bind(id).execute(&mut *db).await?;
    }
    convert_column(db, "notices", "key", notice_key).await?;
    convert_column(db, "events", "key", event_key).await?;
    convert_column(db, "jobs", "task", task).await
}

async fn convert_column<K: Serialize>(
    db: &mut AnyConnection,
    table: &str,
    column: &str,
    parse: fn(&str) -> Option<K>,
) -> Result<()> {
    let select = AssertSqlSafe(format!("SELECT repo, {column} FROM {table}"));
    let rows: Vec<(i64, String)> = sqlx::query_as(select).fetch_all(&mut *db).await?;
    for (repo, old) in rows {
        let new = parse(&old).with_context(|| format!("{table} has the unknown {column} {old:?}"))?;
        let update = AssertSqlSafe(format!("UPDATE {table} SET {column} = $1 WHERE repo = $2 AND {column} = $3"));
        sqlx::query(update).bind(serde_json::to_string(&new)?).bind(repo).bind(old).execute(&mut *db).await?;
    }
    Ok(())
}

/// The value that follows `prefix`.
pub fn after<T: std::str::FromStr>(text: &str, prefix: &str) -> Option<T> {
    text.strip_prefix(prefix)?.parse().ok()
}

/// From "comment 12" or "press DELIVERY on 7".
pub fn origin(text: &str) -> Option<Origin> {
    if let Some(id) = after(text, "comment ") {
        return Some(Origin::Comment(id));
    }
    let (delivery, pr) = text.strip_prefix("press ")?.rsplit_once(" on ")?;
    Some(Origin::Press { delivery: delivery.to_owned(), pr: pr.parse().ok()? })
}

fn post_key(subject: &str) -> Option<PostKey> {
    after(subject, "comment ")
        .map(|pr| PostKey::Comment { pr })
        .or_else(|| after(subject, "check ").map(|pr| PostKey::Check { pr }))
        .or_else(|| after(subject, "check of merge ").map(|commit| PostKey::MergeCheck { commit }))
        .or_else(|| after(subject, "issue ").map(|id| PostKey::Issue(IssueId(id))))
        .or_else(|| after(subject, "runs for comment ").map(|comment| PostKey::Progress { comment }))
        .or_else(|| origin(subject.strip_prefix("reply to ")?).map(PostKey::Reply))
}

fn notice_key(subject: &str) -> Option<NoticeKey> {
    if let Some((run, attempt)) =
        subject.strip_prefix("an artifact of workflow run ").and_then(|rest| rest.split_once(", attempt "))
    {
        return Some(NoticeKey::Artifact { workflow_run: run.parse().ok()?, attempt: attempt.parse().ok()? });
    }
    after(subject, "request ").map(NoticeKey::Request).or_else(|| after(subject, "job ").map(NoticeKey::Job))
}

fn event_key(event: &str) -> Option<EventKey> {
    after(event, "artifact ")
        .map(EventKey::ArtifactFetched)
        .or_else(|| after(event, "merge group ").map(EventKey::MergeGroupMade))
        .or_else(|| origin(event.strip_prefix("obeyed ")?).map(EventKey::CommandCarriedOut))
        .or_else(|| origin(event).map(EventKey::CommandReceived))
}

/// A delivery is merged with its like by its text, so it is written through the key's own type.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Task {
    Deliver(PostKey),
    #[serde(untagged)]
    Other(Value),
}

fn task(text: &str) -> Option<Task> {
    let task: Value = serde_json::from_str(text).ok()?;
    if let Some(subject) = task["deliver"].as_str() {
        return post_key(subject).map(Task::Deliver);
    }
    let Some(order) = task.get("obey") else { return Some(Task::Other(task)) };
    let number = order["thread"].as_u64()?;
    let thread = if order["on_pr"].as_bool()? { Thread::Pr(number) } else { Thread::Issue(number) };
    let origin = origin(order["origin"].as_str()?)?;
    Some(Task::Other(
        json!({"order": {"origin": origin, "thread": thread, "login": order["login"], "commands": order["commands"]}}),
    ))
}
