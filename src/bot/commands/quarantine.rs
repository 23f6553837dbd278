//! Carries out `quarantine` and `unquarantine`.

use crate::bot::issues::review::Issues;
use crate::github::posts::quarantine;
use crate::model::{Issue, IssueId, Quarantine};
use crate::store::Repo;
use anyhow::Result;
use jiff::civil::Date;

/// Each returns what to answer, in Markdown.
pub struct QuarantineCommands<'a> {
    pub issues: &'a Issues<'a>,
    pub repo: &'a Repo,
    pub id: IssueId,
    pub issue: &'a Issue,
}

impl QuarantineCommands<'_> {
    /// `number` is the issue's on GitHub.
    pub async fn begin(&self, number: u64, by: &str, until: Option<Date>) -> Result<String> {
        let (findings, now) = (self.issue.findings_to_quarantine(), self.issues.store.now());
        let new = match findings.and_then(|findings| Quarantine::new(findings, number, by, until, now)) {
            Ok(new) => new,
            Err(why_not) => return Ok(format!("Nothing was done. {why_not}.")),
        };
        let quarantined = Issue { quarantine: Some(new.clone()), ..self.issue.clone() };
        self.issues.amend_issue(self.repo, self.id, |issue| issue.quarantine = Some(new)).await?;
        Ok(quarantine::notice(&quarantined).unwrap_or_default())
    }

    pub async fn lift(&self) -> Result<String> {
        if self.issue.quarantine.is_none() {
            return Ok("This issue is not quarantined, so nothing was done.".to_owned());
        }
        self.issues.amend_issue(self.repo, self.id, |issue| issue.quarantine = None).await?;
        Ok("The quarantine is lifted. These failures count again, on open PRs too.".to_owned())
    }
}
