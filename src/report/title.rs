//! An issue's title: what is still broken, where, and since what.

use super::subject::{Subject, subject};
use crate::model::count_tests;
use crate::model::text::{count, shorten};
use crate::model::{
    Cause, EnvironmentChange, Finding, Issue, Kind, Lane, Onset, Outage, Pattern, Sha, Status, Symptom,
};
use std::collections::BTreeSet;

/// With room for the marks that keep a name from being a mention.
const LONGEST: usize = 95;
/// What is left of a subject, however long the rest is.
const SHORTEST_SUBJECT: usize = 30;

patterns! {
    SIGNAL = r"\bSIG(?:SEGV|ABRT|BUS|FPE|ILL)\b|Subprocess aborted|Segmentation fault";
}

/// The title, for `findings` that are the issue's own. `is_spared_elsewhere` says that other devices ran the code,
/// and passed.
pub fn title(issue: &Issue, findings: &[&Finding], default_branch: &str, is_spared_elsewhere: bool) -> String {
    let (subject, rest, branch) = match (findings, &issue.outages[..]) {
        ([first, ..], _) if !issue.overflow => {
            let (subject, rest) = of_findings(findings, is_spared_elsewhere);
            (subject, rest, &first.onset.branch)
        }
        (_, [first, ..]) if !issue.overflow => {
            let (subject, rest) = of_outages(&issue.outages);
            (subject, rest, &first.branch)
        }
        _ => return format!("More new failures on trunk, from {}", issue.opened.strftime("%Y-%m-%d")),
    };
    let branch = if branch == default_branch { String::new() } else { format!(" ({})", shorten(branch, 24)) };
    let rest = shorten(&rest, LONGEST - SHORTEST_SUBJECT.min(subject.len()) - 1 - branch.len());
    format!("{} {rest}{branch}", end_of(&subject, LONGEST - 1 - rest.len() - branch.len()))
}

/// A long name loses its file and class first, and only then its end.
fn end_of(subject: &str, room: usize) -> String {
    let stem = &subject[..subject.find(['[', '(']).unwrap_or(subject.len())];
    let starts = stem
        .match_indices([':', '/'])
        .map(|(index, _)| index + 1)
        .filter(|start| !subject[*start..].starts_with([':', '/']));
    let is_one_name = !subject.starts_with(|c: char| c.is_ascii_digit());
    let starts: Vec<usize> = [0].into_iter().chain(starts.filter(|start| is_one_name && *start < stem.len())).collect();
    let start = starts.iter().find(|start| subject.len() - **start <= room).or(starts.last());
    shorten(subject[start.copied().unwrap_or(0)..].trim_start(), room)
}

fn of_findings(findings: &[&Finding], is_spared_elsewhere: bool) -> (String, String) {
    let names: Vec<&str> =
        BTreeSet::from_iter(findings.iter().map(|finding| finding.name.as_str())).into_iter().collect();
    let Subject { text: subject, is_plural } = subject(&names, count_tests(findings.iter().copied()));
    let verb = |one: &'static str, many: &'static str| if is_plural { many } else { one };
    let all = |is_so: fn(&Finding) -> bool| findings.iter().all(|finding| is_so(finding));
    let worst = findings.iter().filter_map(|finding| Some(finding.slowdown.as_ref()?.ratio)).fold(1.0, f64::max);
    let slower = format!("{} {:.0}% slower", verb("is", "are up to"), 100.0 * (worst - 1.0));
    let fails = match findings[0].kind {
        Kind::NewXpass => verb("is an XPASS", "XPASS"),
        Kind::Slower => &slower,
        _ if all(|finding| finding.status == Status::Timeout) => verb("times out", "time out"),
        _ if all(|finding| finding.status == Status::Error && SIGNAL.is_match(&finding.signature)) => {
            verb("crashes", "crash")
        }
        _ => verb("fails", "fail"),
    };
    let devices = devices(findings.iter().map(|finding| &finding.onset.lane));
    let has_one_pattern = findings.iter().all(|finding| finding.cause == findings[0].cause);
    let rest = match &findings[0].pattern {
        Pattern::OnRunner(runner) if has_one_pattern => format!("{fails} on a bad runner, {}", shorten(runner, 40)),
        Pattern::Flaky(_) if has_one_pattern => format!(
            "{} flaky on {devices}{}",
            verb("is", "are"),
            if findings[0].cause == Cause::Flaky { String::new() } else { since(findings) }
        ),
        _ => format!("{fails} on {devices}{}{}", if is_spared_elsewhere { " only" } else { "" }, since(findings)),
    };
    (subject, rest)
}

fn of_outages(outages: &[Outage]) -> (String, String) {
    let open: Vec<&Outage> = outages.iter().filter(|outage| !outage.standing.is_settled()).collect();
    let shown = if open.is_empty() { outages.iter().collect() } else { open };
    let (subject, has) = match shown[..] {
        [only] => (only.lane.to_string(), "has"),
        _ => {
            (format!("{} on {}", count(shown.len(), "lane"), devices(shown.iter().map(|outage| &outage.lane))), "have")
        }
    };
    let trouble = if shown[0].symptom == Symptom::Silence { "sent no results" } else { "had no test coverage" };
    (subject, format!("{has} {trouble} since {}", shown[0].started.strftime("%Y-%m-%d")))
}

/// "H100 and H200", or "5 devices" where their names are too long.
fn devices<'a>(lanes: impl Iterator<Item = &'a Lane>) -> String {
    let lanes: BTreeSet<&Lane> = lanes.collect();
    let with_variants: BTreeSet<String> = lanes.iter().map(|lane| lane.short_name()).collect();
    let devices: BTreeSet<String> = lanes.iter().map(|lane| lane.device.clone()).collect();
    let list = |names: &BTreeSet<String>| match &Vec::from_iter(names.iter().map(String::as_str))[..] {
        [only] => Some(shorten(only, 32)),
        [first @ .., last] => Some(format!("{} and {last}", first.join(", "))).filter(|list| list.len() <= 32),
        [] => None,
    };
    list(&with_variants).or_else(|| list(&devices)).unwrap_or_else(|| count(devices.len(), "device"))
}

/// What brought the findings, with a space before it. A commit is named only when it is the culprit.
fn since(findings: &[&Finding]) -> String {
    let known = findings.iter().find(|finding| finding.cause != Cause::Unknown).unwrap_or(&findings[0]);
    let environment = || shorten(&EnvironmentChange::new_side(&known.onset.environment_changes), 32);
    let first = findings.iter().filter_map(|finding| finding.onset.date).min();
    let date = first.map(|first| first.strftime(" since %-d %B").to_string()).unwrap_or_default();
    let has_new_environment = !known.onset.environment_changes.is_empty();
    match (known.cause, suspects(findings).as_deref()) {
        (Cause::Environment, _) if has_new_environment => format!(" since {}", environment()),
        (Cause::Expectation, _) => " since an expectation lapsed".to_owned(),
        (Cause::Code | Cause::Both, Some([suspect]))
            if findings.iter().any(|finding| finding.culprit() == Some(suspect)) =>
        {
            format!(" since {}", suspect.short())
        }
        (Cause::Unknown, _) if has_new_environment => format!("{date}, with {}", environment()),
        _ => date,
    }
}

/// The commits that every lane's range has; or else, for separate breaks, those that any has. `None` if no range is
/// known whole.
fn suspects<'a>(findings: &[&'a Finding]) -> Option<Vec<&'a Sha>> {
    let mut onsets: Vec<&Onset> = findings.iter().map(|finding| &*finding.onset).collect();
    onsets.dedup_by(|a, b| a.range == b.range);
    let ranges: Vec<&[Sha]> = onsets.into_iter().filter_map(Onset::whole_range).collect();
    let in_all: Vec<&Sha> =
        ranges.first()?.iter().filter(|commit| ranges.iter().all(|range| range.contains(commit))).collect();
    let in_any = || BTreeSet::from_iter(ranges.iter().copied().flatten()).into_iter().collect();
    Some(if in_all.is_empty() { in_any() } else { in_all })
}
