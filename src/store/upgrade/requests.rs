//! Schema 2: requests' keys, threads and reasons, from the sentences and numbers that they were.

use super::findings::SET_ASIDE;
use super::keys::origin;
use super::lanes::lane_named;
use crate::model::{Environment, RequestKey, Thread};
use crate::store::blob;
use crate::store::json::request::{LapseReasonJson, RefusalReasonJson};
use crate::store::requests::key_hash;
use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::AnyConnection;
use std::collections::HashMap;

patterns! {
    FLAKE = r"(?s)^flake at (\w+) on (.+?), shard (\d+), with (.*)$";
    UNKNOWN_CAUSE = r"(?s)^unknown cause since (\w+) on (.*)$";
    COMMAND = r"(?s)^(.*), wish (\d+)$";
}

/// By how a sentence spelt them, which cannot be parsed: a value can have commas and spaces in it.
type Environments = HashMap<String, Environment>;

/// Rewrites each request with a typed key, thread and progress.
pub async fn convert(db: &mut AnyConnection) -> Result<()> {
    for repo in sqlx::query_scalar("SELECT DISTINCT repo FROM requests").fetch_all(&mut *db).await? as Vec<i64> {
        let environments = environments(db, repo).await?;
        let select = sqlx::query_as("SELECT id, data FROM requests WHERE repo = $1").bind(repo);
        for (id, data) in select.fetch_all(&mut *db).await? as Vec<(i64, String)> {
            let mut request: Value = serde_json::from_str(&data)?;
            let reason = request["reason"].take();
            let suite = request["lane"]["suite"].as_str().unwrap_or_default();
            // No run or finding is left that could ask again for one whose key is not found.
            let key =
                key(reason.as_str().unwrap_or_default(), suite, &environments).unwrap_or(RequestKey::Released(id));
            request["key"] = json!(key);
            request["thread"] = json!(thread(&request));
            request["progress"] = progress(request["progress"].take());
            let update = sqlx::query("UPDATE requests SET key = $1, data = $2 WHERE id = $3");
            update.bind(key_hash(&key)?).bind(request.to_string()).bind(id).execute(&mut *db).await?;
        }
    }
    Ok(())
}

/// Those of a repository's runs and findings.
async fn environments(db: &mut AnyConnection, repo: i64) -> Result<Environments> {
    #[derive(Deserialize)]
    struct InEnvironment {
        environment: Environment,
    }
    #[derive(Deserialize)]
    struct Issue {
        onsets: HashMap<String, InEnvironment>,
    }

    let mut environments = Environments::new();
    let mut add = |InEnvironment { environment }| {
        let pairs: Vec<String> = environment.0.iter().map(|(key, value)| format!("{key} {value}")).collect();
        environments.insert(pairs.join(", "), environment);
    };
    let mut runs = sqlx::query_scalar::<_, String>("SELECT info FROM runs WHERE repo = $1").bind(repo).fetch(&mut *db);
    while let Some(info) = futures_util::TryStreamExt::try_next(&mut runs).await? {
        add(serde_json::from_str(&info)?);
    }
    drop(runs);
    let issues = sqlx::query_scalar("SELECT data FROM issues WHERE repo = $1 AND (closed IS NULL OR closed <> $2)");
    for data in issues.bind(repo).bind(SET_ASIDE).fetch_all(db).await? as Vec<Vec<u8>> {
        blob::to_value::<Issue>(&data)?.onsets.into_values().for_each(&mut add);
    }
    Ok(environments)
}

fn key(reason: &str, suite: &str, environments: &Environments) -> Option<RequestKey> {
    if let Some(found) = FLAKE.captures(reason) {
        return Some(RequestKey::Flake {
            lane: lane_named(&found[2], suite)?,
            commit: found[1].parse().ok()?,
            environment: environments.get(&found[4])?.clone(),
            job: found[3].parse().ok()?,
        });
    }
    if let Some(found) = UNKNOWN_CAUSE.captures(reason) {
        // A lane's name can have " with " in it too.
        let (rest, with) = (&found[2], " with ");
        let mut splits = rest.match_indices(with).map(|(at, _)| (&rest[..at], &rest[at + with.len()..]));
        let (name, environment) = splits.find_map(|(name, spelt)| Some((name, environments.get(spelt)?.clone())))?;
        return Some(RequestKey::UnknownCause {
            lane: lane_named(name, suite)?,
            commit: found[1].parse().ok()?,
            environment,
        });
    }
    let found = COMMAND.captures(reason)?;
    Some(RequestKey::Command { origin: origin(&found[1])?, index: found[2].parse().ok()? })
}

fn thread(request: &Value) -> Thread {
    match request["thread"].as_u64().unwrap_or_default() {
        0 => Thread::Trunk,
        number if request["head"].is_null() => Thread::Issue(number),
        number => Thread::Pr(number),
    }
}

fn progress(old: Value) -> Value {
    if let Some(why) = old["lapsed"].as_str() {
        let why = match why {
            "the PR has a newer push" => LapseReasonJson::NewerPush,
            "the PR was closed" => LapseReasonJson::PrClosed,
            "no result came within a day" => LapseReasonJson::NoResultInADay,
            _ => LapseReasonJson::EndedWithNoResult,
        };
        return json!({"lapsed": why});
    }
    let Some(why) = old["refused"].as_str() else { return old };
    let why = match why {
        "no control_workflow is set" => RefusalReasonJson::NoControlWorkflow,
        "trunk has never run this lane" => RefusalReasonJson::LaneNotOnTrunk,
        "the commit is not on trunk" => RefusalReasonJson::CommitNotOnTrunk,
        "the job that the upload named is of another commit" => RefusalReasonJson::JobOfAnotherCommit,
        said => RefusalReasonJson::GitHub(said.to_owned()),
    };
    json!({"refused": why})
}
