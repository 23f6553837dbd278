//! Findings' rows. A finding keeps its row, and so its id, for as long as its issue holds it.

use super::json::issue::{FindingJson, OnsetJson};
use super::{Write, list};
use crate::model::{Finding, FindingId, IssueId, Onset};
use anyhow::Result;
use sqlx::AssertSqlSafe;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

/// How many rows one statement adds.
const BATCH: usize = 500;

/// An issue's findings, as they are stored.
pub(super) struct FindingRows {
    /// By digest.
    pub onsets: BTreeMap<String, OnsetJson>,
    /// Of each finding that differs from what is stored: its id, unless it is new, and its JSON.
    pub rows: Vec<(Option<FindingId>, String)>,
}

impl FindingRows {
    pub fn of(findings: &[Finding], stored: &[Finding]) -> Result<Self> {
        let stored: HashMap<Option<FindingId>, &Finding> = stored.iter().map(|finding| (finding.id, finding)).collect();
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
            if stored.get(&finding.id) != Some(&finding) {
                rows.push((finding.id, serde_json::to_string(&FindingJson::new(finding.clone(), digest))?));
            }
        }
        Ok(Self { onsets, rows })
    }
}

impl Write {
    /// Makes an issue's rows those of `findings`, which get their ids and the order that they are loaded in.
    pub(super) async fn save_findings(
        &mut self,
        issue: IssueId,
        rows: Vec<(Option<FindingId>, String)>,
        findings: &mut [Finding],
        stored: &[Finding],
    ) -> Result<()> {
        let (changed, new): (Vec<_>, Vec<_>) = rows.into_iter().partition(|(id, _)| id.is_some());
        for batch in changed.chunks(BATCH) {
            let ids = batch.iter().filter_map(|(id, _)| *id);
            let values =
                Vec::from_iter((1..).zip(ids).map(|(number, id)| format!("({id}, {issue}, ${number})"))).join(", ");
            let update = format!(
                "INSERT INTO findings (id, issue, data) VALUES {values}
                 ON CONFLICT (id) DO UPDATE SET issue = excluded.issue, data = excluded.data"
            );
            let update = sqlx::query(AssertSqlSafe(update)).persistent(false);
            batch.iter().fold(update, |update, (_, json)| update.bind(json)).execute(self.db()).await?;
        }
        let kept: HashSet<FindingId> = findings.iter().filter_map(|finding| finding.id).collect();
        let gone = Vec::from_iter(stored.iter().filter_map(|finding| finding.id).filter(|id| !kept.contains(id)));
        if !gone.is_empty() {
            let delete = format!("DELETE FROM findings WHERE id IN ({})", list(gone.iter().map(|id| id.0)));
            sqlx::query(AssertSqlSafe(delete)).persistent(false).execute(self.db()).await?;
        }
        let mut ids: Vec<i64> = Vec::new();
        for batch in new.chunks(BATCH) {
            let values: Vec<String> = (1..=batch.len()).map(|number| format!("({issue}, ${number})")).collect();
            let insert = format!("INSERT INTO findings (issue, data) VALUES {} RETURNING id", values.join(", "));
            let insert = sqlx::query_scalar::<_, i64>(AssertSqlSafe(insert)).persistent(false);
            ids.extend(batch.iter().fold(insert, |insert, (_, json)| insert.bind(json)).fetch_all(self.db()).await?);
        }
        // Ids rise from row to row, in whichever order they are returned.
        ids.sort_unstable();
        for (finding, id) in findings.iter_mut().filter(|finding| finding.id.is_none()).zip(ids) {
            finding.id = Some(FindingId(id));
        }
        findings.sort_by_key(|finding| finding.id);
        Ok(())
    }
}
