//! Schema 2: runs' warnings, from the sentences that they were.

use super::lanes::lane_named;
use crate::store::json::lapse::{LapseJson, LapsedExpectationJson};
use crate::store::json::run::{SettingsPartJson, WarningJson};
use anyhow::{Context, Result};
use serde_json::{Value, json};
use sqlx::AnyConnection;

patterns! {
    BROKEN = r"(?s)^\S+ is broken, so no expectation applies: line (\d+), key (.*?): (.*)$";
    UNMATCHED = r"(?s)^The expectation for (.*) matches no test on (.*)\.$";
    LAPSED = r"(?s)^The expectation for (.*) (?:does not apply|no longer applies): (.*)\.$";
}

/// Rewrites each run's warnings as `WarningJson`.
pub async fn convert(db: &mut AnyConnection) -> Result<()> {
    let select = sqlx::query_scalar(r#"SELECT id FROM runs WHERE info NOT LIKE '%"warnings":[]}'"#);
    for id in select.fetch_all(&mut *db).await? as Vec<i64> {
        let select =
            sqlx::query_as("SELECT info, suite FROM runs JOIN lanes ON lanes.id = runs.lane WHERE runs.id = $1");
        let (info, suite): (String, String) = select.bind(id).fetch_one(&mut *db).await?;
        let info = converted(&info, &suite).with_context(|| format!("run {id} is damaged"))?;
        sqlx::query("UPDATE runs SET info = $1 WHERE id = $2").bind(info).bind(id).execute(&mut *db).await?;
    }
    Ok(())
}

/// A sentence that is not known keeps its text, among the run's notes.
fn converted(info: &str, suite: &str) -> Result<String> {
    let mut run: Value = serde_json::from_str(info)?;
    let mut warnings = Vec::new();
    for sentence in serde_json::from_value::<Vec<String>>(run["warnings"].take())? {
        if let Some(warning) = warning(&sentence, suite) {
            warnings.push(warning);
        } else if let Some(notes) = run.pointer_mut("/parts/0/notes").and_then(Value::as_array_mut) {
            notes.push(sentence.into());
        }
    }
    run["warnings"] = json!(warnings);
    Ok(run.to_string())
}

fn warning(sentence: &str, suite: &str) -> Option<WarningJson> {
    if let Some(found) = BROKEN.captures(sentence) {
        let (line, key, message) = (found[1].parse().ok()?, found[2].into(), found[3].into());
        return Some(WarningJson::BrokenSettings { part: SettingsPartJson::Expectations, line, key, message });
    }
    if let Some(found) = UNMATCHED.captures(sentence) {
        let lane = lane_named(&found[2], suite)?;
        return Some(WarningJson::UnmatchedExpectation { entry: found[1].into(), lane });
    }
    lapsed_expectation(sentence).map(WarningJson::LapsedExpectation)
}

/// From a run's warning, or a finding's sentence.
pub fn lapsed_expectation(sentence: &str) -> Option<LapsedExpectationJson> {
    let found = LAPSED.captures(sentence)?;
    Some(LapsedExpectationJson { entry: found[1].into(), lapse: LapseJson::from_sentence(&found[2]).ok()? })
}
