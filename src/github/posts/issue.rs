//! An issue's title and body. Neither names the latest run, so that they change only with the facts.

use super::parts::{bullets, expectations, square, table, topic_list};
use super::{Links, fitted};
use crate::github::markdown::{code, fence, prose, title};
use crate::judge::topic::{Item, Topic, topics};
use crate::model::text::{count, shorten};
use crate::model::{
    Cause, EnvironmentChange, Finding, Issue, IssueState, Kind, Lane, Outcomes, Post, PostKind, PostState, Settings,
    Standing, Status,
};
use askama::Template;
use std::collections::{BTreeMap, BTreeSet};

/// The latest trunk run of a lane, which may or may not show what an issue is about.
pub struct Witness<'a> {
    pub lane: &'a Lane,
    pub results: &'a dyn Outcomes,
}

#[derive(Template)]
#[template(path = "posts/issue.md", escape = "none")]
struct Body {
    lead: String,
    topics: String,
    square: Option<String>,
    lanes: String,
    marker: Option<String>,
    disabled: Option<String>,
    excerpt: Option<String>,
    reproduction: String,
    expectations: Option<String>,
    clean_runs: usize,
}

pub fn issue(issue: &Issue, witnesses: &[Witness<'_>], policy: &Settings, links: &Links) -> askama::Result<Post> {
    let upheld = |finding: &&Finding| finding.standing.is_upheld();
    let findings: Vec<&Finding> = match issue.findings.iter().any(|finding| upheld(&finding)) {
        true => issue.findings.iter().filter(upheld).collect(),
        false => issue.findings.iter().collect(),
    };
    let items: Vec<Item<'_>> = findings.iter().map(|finding| Item::of_finding(finding)).collect();
    let found = topics(items.clone());
    let all: Vec<&Lane> = witnesses.iter().map(|witness| witness.lane).collect();
    let body = fitted(|room| {
        let disabled: Vec<&&Finding> =
            findings.iter().filter(|finding| finding.standing == Standing::Disabled).collect();
        let named =
            disabled.iter().map(|finding| format!("{} on {}", code(&finding.name), code(&finding.lane.place())));
        Body {
            lead: lead(issue, &findings, policy),
            topics: topic_list(&found, &all, links, room),
            square: findings.iter().find_map(|finding| finding.square.as_ref()).map(|cells| square(cells, links)),
            lanes: lanes(&findings, links, room),
            marker: marker(&findings, witnesses, room),
            disabled: (!disabled.is_empty()).then(|| bullets(named, disabled.len(), room)),
            excerpt: items.iter().find(|item| !item.excerpt.is_empty()).map(|item| fence(item.excerpt, "text")),
            reproduction: findings.first().map(|finding| reproduction(finding)).unwrap_or_default(),
            expectations: expectations(&items, room),
            clean_runs: policy.clean_runs,
        }
        .render()
    })?;
    let state = if issue.state == IssueState::Open { PostState::Open } else { PostState::Closed };
    Ok(Post {
        state,
        labels: policy.labels.clone(),
        ..Post::new(PostKind::Issue, heading(issue, &findings, &items, &all), body)
    })
}

fn heading(issue: &Issue, findings: &[&Finding], items: &[Item<'_>], all: &[&Lane]) -> String {
    let (Some(whole), Some(first), false) = (Topic::whole(items), findings.first(), issue.overflow) else {
        return format!("More new failures on trunk, from {}", issue.opened.strftime("%Y-%m-%d"));
    };
    let plain = |text: &str| shorten(text, 90);
    let all: Vec<&Lane> = all.iter().copied().filter(|lane| lane.suite == first.lane.suite).collect();
    let since = match first.cause {
        // Later evidence can give the findings of one issue different causes.
        cause if findings.iter().any(|other| other.cause != cause && other.cause != Cause::Unknown) => {
            "with several causes".to_owned()
        }
        Cause::Environment => format!("after {}", shorten(&EnvironmentChange::list(&first.environment_changes), 60)),
        Cause::Expectation => "no longer expected".to_owned(),
        _ => format!("since {}", first.first_bad.1.short()),
    };
    title(&format!("{}, {}, {since}", whole.headline(&plain), whole.whereabouts(&all, &plain)))
}

fn lead(issue: &Issue, findings: &[&Finding], policy: &Settings) -> String {
    let tests = |kind: Kind| {
        findings
            .iter()
            .filter(|finding| finding.kind == kind)
            .map(|finding| &finding.name)
            .collect::<BTreeSet<_>>()
            .len()
    };
    let what: Vec<String> = [Kind::NewFail, Kind::NewXpass]
        .into_iter()
        .filter(|kind| tests(*kind) > 0)
        .map(|kind| format!("{} {}", tests(kind), kind.label()))
        .collect();
    let causes: BTreeSet<Cause> = findings.iter().map(|finding| finding.cause).collect();
    let causes: Vec<String> = causes
        .iter()
        .map(|cause| if *cause == Cause::Both { "both code and environment".to_owned() } else { cause.to_string() })
        .collect();
    let branch = findings.first().map(|finding| code(&finding.branch)).unwrap_or_default();
    let mut lead = format!("**{} on {branch}. Cause: {}.**", what.join(" and "), causes.join(", "));
    if issue.overflow {
        lead +=
            &format!(" The day's limit of {} was reached, so these share one.", count(policy.issues_per_day, "issue"));
    }
    match (issue.state, findings.first().map(|finding| &finding.standing)) {
        (IssueState::Closed(_), Some(Standing::Disproved(reason))) => {
            format!("**Closed: not a regression.** {}\n\n{lead}", prose(reason))
        }
        (IssueState::Closed(_), Some(Standing::Withdrawn(reason))) => {
            format!("**Closed: withdrawn, not fixed.** {}\n\n{lead}", prose(reason))
        }
        (IssueState::Closed(_), Some(Standing::Fixed(changes))) => {
            let with = if changes.is_empty() {
                String::new()
            } else {
                format!(", after {}", prose(&EnvironmentChange::list(changes)))
            };
            format!("**Closed: fixed.** Clean for {}{with}.\n\n{lead}", count(policy.clean_runs, "run"))
        }
        _ => lead,
    }
}

fn lanes(findings: &[&Finding], links: &Links, room: usize) -> String {
    let mut by_run: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    findings.iter().for_each(|finding| by_run.entry((&finding.lane, finding.first_bad.0)).or_default().push(finding));
    let row = |same: &Vec<&Finding>| {
        let Finding { lane, last_good, first_bad: (bad_run, bad), environment_changes: changes, .. } = same[0];
        let range = match last_good {
            Some((_, good)) if good == bad => "same commit".to_owned(),
            Some((_, good)) => links.range(good, bad),
            None => "unknown".to_owned(),
        };
        let good = last_good
            .as_ref()
            .map_or("none".to_owned(), |(run, commit)| links.to_run(&format!("`{}`", commit.short()), *run));
        let changes =
            if changes.is_empty() { "unchanged".to_owned() } else { prose(&EnvironmentChange::list(changes)) };
        let left = same.iter().filter(|finding| !finding.standing.is_settled()).count();
        let tests = if left == same.len() { left.to_string() } else { format!("{left} of {}", same.len()) };
        vec![
            code(&lane.to_string()),
            tests,
            good,
            links.to_run(&format!("`{}`", bad.short()), *bad_run),
            range,
            changes,
        ]
    };
    let header = ["Lane", "Tests open", "Last good", "First bad", "Commits", "Environment"].map(str::to_owned);
    table(&header, by_run.values().take(room * 3).map(row))
}

/// Where the XFAIL markers of tests that now pass may go.
fn marker(findings: &[&Finding], witnesses: &[Witness<'_>], room: usize) -> Option<String> {
    let passing: Vec<&&Finding> =
        findings.iter().filter(|finding| finding.kind == Kind::NewXpass && !finding.standing.is_settled()).collect();
    let suite = &passing.first()?.lane.suite;
    let shown: BTreeSet<&Lane> = passing.iter().map(|finding| &finding.lane).collect();
    let fails = |witness: &&Witness<'_>| {
        let statuses = passing
            .iter()
            .filter(|finding| finding.lane.suite == *suite)
            .filter_map(|finding| witness.results.status(finding.test));
        witness.lane.suite == *suite
            && statuses.into_iter().any(|status| status == Status::Xfail || status.is_failing())
    };
    let keep: BTreeSet<&Lane> = witnesses.iter().filter(fails).map(|witness| witness.lane).collect();
    let names = |lanes: &mut dyn Iterator<Item = &&Lane>| {
        lanes.take(room.max(1)).map(|lane| code(&lane.place())).collect::<Vec<String>>().join(", ")
    };
    Some(match (keep.is_empty(), names(&mut shown.difference(&keep))) {
        (true, _) => "The XFAIL marker can go on all devices: no lane still fails.".to_owned(),
        (false, free) if free.is_empty() => {
            format!("The XFAIL marker is still needed for some of these tests on {}.", names(&mut keep.iter()))
        }
        (false, free) => format!(
            "The XFAIL marker can go on {free}. Keep it on {}, where a test still fails.",
            names(&mut keep.iter())
        ),
    })
}

fn reproduction(finding: &Finding) -> String {
    let mut lines = vec![format!("# on {}", finding.lane.place())];
    lines.extend(finding.environment.0.iter().take(12).map(|(key, value)| shorten(&format!("# {key}: {value}"), 100)));
    lines.push(format!("git checkout {}", finding.first_bad.1));
    let lines = lines.iter().map(|line| crate::model::text::one_line(line));
    let last = [finding.command.clone(), Some(crate::model::text::one_line(&format!("# the test: {}", finding.name)))];
    fence(&lines.chain(last.into_iter().flatten()).collect::<Vec<String>>().join("\n"), "sh")
}
