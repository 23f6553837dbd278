//! Findings' rows. A finding keeps its row, and so its id, for as long as its issue holds it.

use super::json::issue::{FindingJson, OnsetJson};
use super::{Write, list};
use crate::model::{Finding, FindingId, IssueId, Onset};
use anyhow::Result;
use sqlx::AssertSqlSafe;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// How many rows one statement adds.
const BATCH: usize = 500;

/// An issue's findings, as they are stored.
pub(super) struct FindingRows {
    /// By digest.
    pub onsets: BTreeMap<String, OnsetJson>,
    /// Each finding's id, unless it is new, and its JSON.
    pub rows: Vec<(Option<FindingId>, String)>,
}

impl FindingRows {
    /// A row of JSON for each finding, and their distinct onsets by digest.
    pub fn of(findings: &[Finding]) -> Result<Self> {
        let (mut onsets, mut rows) = (BTreeMap::new(), Vec::new());
        // Findings share their onset, which is digested once.
        let mut digests: HashMap<*const Onset, String> = HashMap::new();
        for finding in findings {
            let digest = match digests.entry(Arc::as_ptr(&finding.onset)) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => {
                    let onset = OnsetJson::from(Onset::clone(&finding.onset));
                    let digest = new.insert(onset.digest()?).clone();
                    onsets.insert(digest.clone(), onset);
                    digest
                }
            };
            let json = FindingJson::new(finding.clone(), digest);
            rows.push((finding.id, serde_json::to_string(&json)?));
        }
        Ok(Self { onsets, rows })
    }
}

impl Write {
    /// Makes an issue's rows equal to `rows`, and writes only those that differ.
    pub(super) async fn save_findings(&mut self, issue: IssueId, rows: Vec<(Option<FindingId>, String)>) -> Result<()> {
        let select = sqlx::query_as::<_, (i64, String)>("SELECT id, data FROM findings WHERE issue = $1");
        let mut stored: HashMap<i64, String> = select.bind(issue.0).fetch_all(self.db()).await?.into_iter().collect();
        let mut new = Vec::new();
        for (id, json) in rows {
            match id {
                None => new.push(json),
                Some(id) if stored.remove(&id.0).as_ref() == Some(&json) => {}
                Some(id) => {
                    let update = sqlx::query("UPDATE findings SET issue = $1, data = $2 WHERE id = $3");
                    update.bind(issue.0).bind(json).bind(id.0).execute(self.db()).await?;
                }
            }
        }
        if !stored.is_empty() {
            let delete = format!("DELETE FROM findings WHERE id IN ({})", list(stored.into_keys()));
            sqlx::query(AssertSqlSafe(delete)).persistent(false).execute(self.db()).await?;
        }
        for batch in new.chunks(BATCH) {
            let values: Vec<String> = (1..=batch.len()).map(|number| format!("({issue}, ${number})")).collect();
            let insert =
                sqlx::query(AssertSqlSafe(format!("INSERT INTO findings (issue, data) VALUES {}", values.join(", "))));
            batch.iter().fold(insert.persistent(false), |insert, json| insert.bind(json)).execute(self.db()).await?;
        }
        Ok(())
    }
}
