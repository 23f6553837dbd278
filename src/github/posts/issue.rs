//! An issue's title and body. Neither names the latest run, so that they change only with the facts.

use super::background;
use super::fit::fitted;
use super::parts::script;
use super::parts::{bullets, expectations, square, table, topic_list};
use super::setting::{Setting, Witness};
use super::{Links, outage, quarantine};
use crate::github::markdown::{code, fence, prose, title};
use crate::model::text::count;
use crate::model::{
    Cause, EnvironmentChange, Finding, Issue, IssueState, Kind, Lane, Onset, Pattern, Policy, Post, PostKind,
    PostState, Standing, Status,
};
use crate::model::{count_tests, still_broken};
use crate::report::reproduce::Setup;
use crate::report::title;
use crate::report::topic::{Item, topics};
use askama::Template;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// The other devices' lanes that ran the code of the findings in their suite, and passed.
fn spared<'a>(findings: &[&Finding], witnesses: &'a [Witness<'_>]) -> Vec<&'a Lane> {
    let broken: HashSet<&Lane> = findings.iter().map(|finding| &finding.onset.lane).collect();
    let is_spared = |witness: &&Witness<'_>| {
        let mut in_suite = findings.iter().filter(|finding| finding.onset.lane.suite == witness.lane.suite).peekable();
        let is_opposite = |finding: &Finding, status: Status| match finding.kind {
            Kind::NewXpass => status == Status::Xfail,
            Kind::Slower => false,
            _ => status.is_passing(),
        };
        !broken.contains(witness.lane)
            && in_suite.peek().is_some()
            && in_suite.all(|finding| {
                witness.commits.contains(&finding.onset.first_bad.1.digest())
                    && finding
                        .tests()
                        .all(|test| witness.results.status(test).is_some_and(|status| is_opposite(finding, status)))
            })
    };
    witnesses.iter().filter(is_spared).map(|witness| witness.lane).collect()
}

#[derive(Template)]
#[template(path = "posts/issue.md", escape = "none")]
struct Body {
    lead: String,
    outages: Option<String>,
    topics: String,
    square: Option<String>,
    lanes: String,
    marker: Option<String>,
    disabled: Option<String>,
    fixed: Option<String>,
    excerpt: Option<String>,
    reproduction: String,
    expectations: Option<String>,
    background: String,
    closing: String,
}

pub fn issue(issue: &Issue, setting: &Setting<'_>) -> askama::Result<Post> {
    let Setting { witnesses, policy, links, .. } = *setting;
    let findings = issue.findings_to_tell();
    let broken = still_broken(&findings);
    // An open issue shows what is left to do.
    let shown = if issue.is_open() { &broken } else { &findings };
    let items: Vec<Item<'_>> = shown.iter().map(|finding| Item::of_finding(finding)).collect();
    let found = topics(items.clone());
    let spared = spared(&broken, witnesses);
    let all: Vec<&Lane> = BTreeSet::from_iter(findings.iter().map(|finding| &finding.onset.lane))
        .into_iter()
        .chain(spared.iter().copied())
        .collect();
    let body = fitted(|room| {
        if findings.is_empty() {
            return Ok(outage::body(issue, setting, room)? + &background::sections(issue, &[], setting, room));
        }
        let listed = |is_wanted: &dyn Fn(&Finding) -> bool| {
            let wanted = Vec::from_iter(findings.iter().copied().filter(|finding| is_wanted(finding)));
            (!wanted.is_empty()).then(|| test_list(&wanted, room))
        };
        let has_red = broken.iter().any(|finding| finding.clean_runs == 0);
        let is_fixed = |finding: &Finding| {
            (finding.standing.is_settled() && finding.standing != Standing::Accepted)
                || (has_red && finding.clean_runs > 0)
        };
        Body {
            lead: Vec::from_iter([lead(issue, shown, policy)].into_iter().chain(quarantine::notice(issue)))
                .join("\n\n"),
            background: background::sections(issue, shown, setting, room),
            outages: (!issue.outages.is_empty()).then(|| outage::list(&issue.outages, links, room)),
            topics: topic_list(&found, &all, links, room),
            square: findings.iter().find_map(|finding| finding.square.as_ref()).map(|cells| square(cells, links)),
            lanes: lanes(&findings, links, room),
            marker: marker(shown, witnesses, room),
            disabled: listed(&|finding| finding.standing == Standing::Disabled),
            fixed: if broken.len() < findings.len() && issue.is_open() { listed(&is_fixed) } else { None },
            excerpt: items.iter().find(|item| !item.excerpt.is_empty()).map(|item| fence(item.excerpt, "text")),
            reproduction: reproduction(&broken, room),
            expectations: if issue.is_open() { expectations(&items, room) } else { None },
            closing: if issue.is_open() {
                progress(&findings, &broken, policy) + &closing(&broken, policy)
            } else {
                String::new()
            },
        }
        .render()
    })?;
    let body = format!("{body}\n\n{}", links.help().trim_start()).trim_end().to_owned();
    let is_spared_elsewhere =
        spared.iter().any(|lane| broken.iter().all(|finding| finding.onset.lane.device != lane.device));
    let state = if issue.state == IssueState::Open { PostState::Open } else { PostState::Closed };
    Ok(Post {
        state,
        labels: policy.labels.clone(),
        ..Post::new(
            PostKind::Issue,
            title(&title::title(issue, &broken, setting.default_branch, is_spared_elsewhere)),
            body,
        )
    })
}

/// Ours, closed, and the comment that shows its findings in a person's issue.
pub fn moved(post: Post, home: u64) -> (Post, Post) {
    let body = format!(
        "**{}**\n\n{}",
        crate::github::markdown::code(&post.title),
        post.body.replace("This issue closes by itself", "These findings count as fixed")
    );
    let comment = Post { issue: Some(home), ..Post::new(PostKind::Comment, post.title.clone(), body) };
    (
        Post {
            state: PostState::Closed,
            body: format!("**Moved to #{home},** where the findings are kept up to date."),
            ..post
        },
        comment,
    )
}

/// A line for each test, with its lanes.
fn test_list(findings: &[&Finding], room: usize) -> String {
    let mut seen = BTreeSet::new();
    let line = |one: &&Finding| {
        let has_it = |other: &&&Finding| {
            other.name == one.name
                || (other.onset.lane.suite == one.onset.lane.suite && other.unnamed.binary_search(&one.test).is_ok())
        };
        let lanes =
            BTreeSet::from_iter(findings.iter().filter(has_it).map(|other| code(&other.onset.lane.short_name())));
        let lanes = if lanes.len() > 3 { count(lanes.len(), "lane") } else { Vec::from_iter(lanes).join(" and ") };
        format!("{} on {lanes}", code(&one.name))
    };
    bullets(findings.iter().filter(|one| seen.insert(&one.name)).map(line), count_tests(findings.iter().copied()), room)
}

/// What has turned clean, and how far it is from closing.
fn progress(findings: &[&Finding], broken: &[&Finding], policy: &Policy) -> String {
    let names = |findings: &[&Finding]| count_tests(findings.iter().copied());
    match (
        broken.iter().map(|finding| finding.clean_runs).min().unwrap_or(0),
        names(findings).saturating_sub(names(broken)),
    ) {
        (0, 0) => String::new(),
        (0, clean) => format!("Clean again: {}. ", count(clean, "other test")),
        (runs, _) => format!("**{runs} of {} clean runs so far.** ", policy.clean_runs),
    }
}

/// What will close the issue.
fn closing(findings: &[&Finding], policy: &Policy) -> String {
    let runs = count(policy.clean_runs, "clean run");
    match findings.first().map(|finding| &finding.pattern) {
        Some(pattern) if findings.iter().all(|finding| finding.kind == Kind::Slower) => format!(
            "{}This issue closes by itself once the speed is back for {}. Comment `/kernelwatch accept` to take the new speed as normal.",
            if matches!(pattern, Pattern::OnRunner(_)) { "No commit is to blame. " } else { "" },
            count(policy.clean_runs, "run")
        ),
        Some(Pattern::Flaky(_)) => {
            "This issue closes by itself once the test has passed too often in a row to be flaky still.".to_owned()
        }
        Some(Pattern::OnRunner(runner)) => format!(
            "No commit is to blame. Mend {0}, or take it out of the pool: until then, runs on it give no verdict. This issue closes by itself after {runs} on {0}, or {1} without a run there.",
            code(runner),
            count(policy.retire_days.into(), "day")
        ),
        Some(Pattern::Always) | None => format!("This issue closes by itself after {runs} on every lane above."),
    }
}

fn lead(issue: &Issue, findings: &[&Finding], policy: &Policy) -> String {
    let tests = |kind: Kind| count_tests(findings.iter().copied().filter(|finding| finding.kind == kind));
    let what: Vec<String> =
        Kind::BLOCKING.into_iter().filter(|kind| tests(*kind) > 0).map(|kind| kind.counted(tests(kind))).collect();
    let causes: BTreeSet<Cause> = findings.iter().map(|finding| finding.cause).collect();
    let causes: Vec<String> = causes
        .iter()
        .map(|cause| if *cause == Cause::Both { "both code and environment".to_owned() } else { cause.to_string() })
        .collect();
    let branch = findings.first().map(|finding| code(&finding.onset.branch)).unwrap_or_default();
    let mut lead = format!("**{} on {branch}. Cause: {}.**", what.join(" and "), causes.join(", "));
    let searched = findings.iter().filter_map(|finding| Some((finding, finding.onset.narrowing.as_ref()?.trials)));
    if let Some((finding, trials)) =
        searched.filter(|(_, trials)| *trials > 0).min_by_key(|(finding, _)| finding.onset.range.len())
    {
        lead += &match finding.culprit() {
            Some(culprit) => format!(" A search of {} names {culprit} as the culprit.", count(trials, "trial")),
            None => format!(
                " A search of {} leaves {}.",
                count(trials, "trial"),
                count(finding.onset.range.len(), "commit")
            ),
        };
    }
    if issue.overflow {
        lead +=
            &format!(" The day's limit of {} was reached, so these share one.", count(policy.issues_per_day, "issue"));
    }
    // The whole is fixed only if each part is.
    let unfixed = findings.iter().find(|finding| !matches!(finding.standing, Standing::Fixed(_)));
    match (issue.state, unfixed.or(findings.first()).map(|finding| &finding.standing)) {
        (IssueState::Closed(_), Some(Standing::Disproved(reason))) => {
            format!("**Closed: not a regression.** {}\n\n{lead}", prose(&reason.to_string()))
        }
        (IssueState::Closed(_), Some(Standing::Accepted)) => {
            format!("**Closed: the new speed is accepted.**\n\n{lead}")
        }
        (IssueState::Closed(_), Some(Standing::Withdrawn(reason))) => {
            format!("**Closed: withdrawn, not fixed.** {}\n\n{lead}", prose(&reason.to_string()))
        }
        (IssueState::Closed(_), Some(Standing::Fixed(changes))) => {
            let with = if changes.is_empty() {
                String::new()
            } else {
                format!(", after {}", prose(&EnvironmentChange::list(changes)))
            };
            let is_flaky = findings.iter().all(|finding| finding.cause == Cause::Flaky);
            let time = if is_flaky { "too long to be flaky still".to_owned() } else { count(policy.clean_runs, "run") };
            format!("**Closed: fixed.** Clean for {time}{with}.\n\n{lead}")
        }
        _ => lead,
    }
}

/// Says that an environment has not changed, and what tells it from another of its lane.
fn unchanged<'a>(onset: &Onset, mut all: impl Iterator<Item = &'a Onset>) -> String {
    let other = all.find(|other| other.environment != onset.environment && other.lane == onset.lane);
    let differences = other.map(|other| onset.environment.changes_since(&other.environment)).unwrap_or_default();
    let own = differences.iter().filter_map(|change| Some(format!("{} {}", change.key, change.after.as_ref()?)));
    own.fold("unchanged".to_owned(), |said, own| format!("{said}, {}", code(&own)))
}

fn lanes(findings: &[&Finding], links: &Links, room: usize) -> String {
    let mut by_run: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    findings
        .iter()
        .for_each(|finding| by_run.entry((finding.onset.first_bad.0, &finding.onset.range)).or_default().push(finding));
    let mut rows = Vec::from_iter(by_run.into_values());
    rows.sort_by_key(|same| &same[0].onset.lane);
    let row = |same: &Vec<&Finding>| {
        let onset = &*same[0].onset;
        let Onset { lane, last_good, first_bad: (bad_run, _), environment_changes: changes, .. } = onset;
        let bad = onset.bad_commit();
        let range = match onset.good_commit() {
            Some(good) if good == bad => "same commit".to_owned(),
            Some(good) => links.range(good, bad),
            None => "unknown".to_owned(),
        };
        let good = last_good.as_ref().zip(onset.good_commit());
        let good =
            good.map_or("none".to_owned(), |((run, _), commit)| links.to_run(&format!("`{}`", commit.short()), *run));
        let changes = match changes.is_empty() {
            true => unchanged(onset, rows.iter().map(|other| &*other[0].onset)),
            false => prose(&EnvironmentChange::list(changes)),
        };
        let left = count_tests(same.iter().copied().filter(|finding| !finding.standing.is_settled()));
        let all = count_tests(same.iter().copied());
        let tests = if left == all { left.to_string() } else { format!("{left} of {all}") };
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
    table(&header, rows.iter().take(room * 3).map(row))
}

/// Where the XFAIL markers of tests that now pass may go.
fn marker(findings: &[&Finding], witnesses: &[Witness<'_>], room: usize) -> Option<String> {
    let passing: Vec<&&Finding> =
        findings.iter().filter(|finding| finding.kind == Kind::NewXpass && !finding.standing.is_settled()).collect();
    let suite = &passing.first()?.onset.lane.suite;
    let shown: BTreeSet<&Lane> = passing.iter().map(|finding| &finding.onset.lane).collect();
    let fails = |witness: &&Witness<'_>| {
        let statuses = passing
            .iter()
            .filter(|finding| finding.onset.lane.suite == *suite)
            .flat_map(|finding| finding.tests())
            .filter_map(|test| witness.results.status(test));
        witness.lane.suite == *suite
            && statuses.into_iter().any(|status| status == Status::Xfail || status.is_failing())
    };
    let keep: BTreeSet<&Lane> = witnesses.iter().filter(fails).map(|witness| witness.lane).collect();
    let names = |lanes: &mut dyn Iterator<Item = &&Lane>| {
        lanes.take(room.max(1)).map(|lane| code(&lane.short_name())).collect::<Vec<String>>().join(", ")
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

/// One command for each of the first few tests of a lane, and the search of its range.
fn reproduction(findings: &[&Finding], room: usize) -> String {
    let Some(first) = findings.first() else { return String::new() };
    let (onset, setup) = (&first.onset, Setup::of_onset(&first.onset));
    let tests = findings.iter().filter(|finding| finding.onset.lane == onset.lane).take(room.max(1));
    let mut blocks = vec![script(setup.preparation(), tests.map(|finding| setup.test(&finding.name)))];
    let has_range = matches!(first.cause, Cause::Code | Cause::Both | Cause::Unknown)
        && (onset.range.len() > 1 || onset.period.is_some());
    if let Some(good) = onset.good_commit()
        && has_range
    {
        blocks.push("To find the commit, comment `/bisect`, or run:".to_owned());
        blocks.push(script(Vec::new(), [setup.bisect(good, &first.name)]));
    }
    blocks.join("\n\n")
}
