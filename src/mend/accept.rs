//! The narrowest expectations for failures that a team will live with.

use super::edit::line_end;
use crate::model::{Cause, Finding, Kind, Pattern, Settings, Standing, Tests, signature, statement, version};
use jiff::civil::Date;
use std::cmp::Ordering;

/// More want a pattern, which a person must choose.
pub const MOST_ENTRIES: usize = 100;

/// The words between a message's numbers, which the next failure will share.
pub fn telling_words(excerpt: &str) -> Option<String> {
    let stated = statement(excerpt);
    let masked = signature(stated);
    let words = masked.split('#').map(str::trim).filter(|words| words.len() > 3 && stated.contains(words));
    words.max_by_key(|words| words.len()).map(str::to_owned)
}

/// The versions that a failure came with.
fn bound(finding: &Finding) -> Option<String> {
    if !matches!(finding.cause, Cause::Environment | Cause::Both) {
        return None;
    }
    let bounds = finding.onset.environment_changes.iter().filter_map(|change| {
        let after = change.after.as_deref().filter(|after| version::is_version(after) && !after.contains(','))?;
        let operator = match change.before.as_deref().and_then(|before| version::compare(before, after)) {
            Some(Ordering::Less) => ">=",
            Some(Ordering::Greater) => "<=",
            Some(Ordering::Equal) | None => "==",
        };
        Some(format!("{} {operator} {after}", change.key))
    });
    Some(Vec::from_iter(bounds).join(", ")).filter(|bounds| !bounds.is_empty())
}

/// An entry for each failing test and lane that `settings` do not expect yet.
pub fn entries(
    findings: &[Finding],
    settings: &Settings,
    tracker: Option<&str>,
    today: Date,
    expires: Date,
) -> Vec<String> {
    let is_expected = |finding: &Finding| {
        settings.expectations.iter().flatten().any(|entry| {
            let is_in_force =
                entry.covers(&finding.onset.lane) && entry.lapse(&finding.onset.environment, today).is_none();
            is_in_force
                && entry.tests.matches(&finding.name)
                && (finding.excerpt.is_empty() || entry.describes(&finding.excerpt))
        })
    };
    let is_failing = |finding: &&Finding| {
        finding.kind == Kind::NewFail && finding.standing == Standing::Open && finding.cause != Cause::Machine
    };
    let entry = |finding: &Finding| {
        // Only the first finding with a signature has the message.
        let excerpt = findings.iter().find(|other| other.signature == finding.signature && !other.excerpt.is_empty());
        let fields = [
            ("tests", Some(Tests::setting_for(&finding.name))),
            ("lanes", Some(finding.onset.lane.to_string().into())),
            ("when", bound(finding).map(Into::into)),
            ("message", excerpt.and_then(|other| telling_words(&other.excerpt)).map(Into::into)),
            ("flaky", matches!(finding.pattern, Pattern::Flaky(_)).then(|| true.into())),
            ("issue", tracker.map(Into::into)),
        ];
        let lines: String = fields
            .into_iter()
            .filter_map(|(key, value): (&str, Option<toml::Value>)| Some(format!("{key} = {}\n", value?)))
            .collect();
        format!("[[expect]]\n{lines}expires = {expires}\n")
    };
    let mut entries = Vec::from_iter(
        findings.iter().filter(is_failing).filter(|finding| !is_expected(finding)).take(MOST_ENTRIES + 1).map(entry),
    );
    entries.sort();
    entries.dedup();
    entries
}

/// The settings with entries at their end. `None` if they could not be read then.
pub fn appended(settings: &[u8], entries: &[String]) -> Option<Vec<u8>> {
    let gap = if settings.is_empty() {
        ""
    } else if settings.ends_with(b"\n") {
        "\n"
    } else {
        "\n\n"
    };
    let text = std::str::from_utf8(settings).ok()?.to_owned()
        + &(gap.to_owned() + &entries.join("\n")).replace('\n', line_end(settings));
    Settings::parse(&text).expectations.is_ok().then(|| text.into_bytes())
}
