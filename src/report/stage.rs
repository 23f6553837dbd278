//! How far a cause has been followed, and what to do next.

use crate::model::text::count;
use crate::model::{Card, Cause, Policy};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
#[schemars(rename = "CauseStage")]
pub enum Stage {
    Unknown,
    Bisecting,
    #[strum(serialize = "cause known")]
    CauseKnown,
    #[strum(serialize = "culprit found")]
    CulpritFound,
    #[strum(serialize = "mend offered")]
    MendOffered,
    Recovering,
}

/// What the bot has under way for an issue.
pub struct Underway {
    pub search: bool,
    pub mend: bool,
}

/// `number` is the issue's, as `mend --issue` takes it.
pub fn stage(card: &Card, number: Option<u64>, underway: &Underway, policy: &Policy) -> (Stage, String) {
    let has = |cause: Cause| card.causes.contains(&cause);
    let suspects = card.search.as_ref().map_or(0, |search| search.left.len());
    let known = |next: &str| (Stage::CauseKnown, next.to_owned());
    match (&card.culprit, &card.bad_runner) {
        _ if card.clean_runs > 0 => (
            Stage::Recovering,
            format!("{} of {} clean runs. It closes by itself.", card.clean_runs, policy.clean_runs),
        ),
        _ if card.has_xpass && underway.mend => {
            (Stage::MendOffered, "Review the PR that removes the outdated marks.".to_owned())
        }
        _ if card.has_xpass && policy.open_prs => {
            (Stage::MendOffered, "Comment `/kernelwatch mend` on the issue for a PR that removes the marks.".to_owned())
        }
        _ if card.has_xpass => {
            let issue = number.map(|number| format!(" --write --issue {number}")).unwrap_or_default();
            (Stage::MendOffered, format!("Run `kernelwatch mend{issue}` in a checkout, as the issue shows."))
        }
        (Some(culprit), _) => (Stage::CulpritFound, format!("Fix or revert `{}`.", culprit.short())),
        _ if underway.search => {
            (Stage::Bisecting, format!("A job is searching {}. Wait for it.", count(suspects, "commit")))
        }
        (_, Some(_)) => known("Mend the runner, or take it out of the pool. No commit is to blame."),
        _ if card.causes.is_empty() => {
            known("Look at the lane's runner and its latest job. It gives no verdicts until then.")
        }
        _ if suspects > 1 => (
            if has(Cause::Unknown) { Stage::Unknown } else { Stage::CauseKnown },
            format!("Comment `/bisect` on the issue to search the {suspects} commits."),
        ),
        _ if has(Cause::Unknown) => {
            (Stage::Unknown, "Comment `/bisect` on the issue, to run the old code in the new environment.".to_owned())
        }
        _ if suspects == 1 => {
            known("One commit is suspect. Comment `/bisect` on the issue to rule out chance and the machine.")
        }
        _ if has(Cause::Environment) => {
            known("Roll the upgrade back, or comment `/kernelwatch accept` on the issue to live with it.")
        }
        _ if has(Cause::Expectation) => known("Fix the tests, or renew their expectation."),
        _ if has(Cause::Flaky) => known("Fix the race, or comment `/kernelwatch accept` on the issue to expect it."),
        _ => known("The issue has a command that reproduces it."),
    }
}
