//! The parts of an issue that come from the repository: its commits, marks, trackers and owners.

use super::parts::{bullets, table};
use super::setting::Setting;
use crate::github::markdown::{code, fence, prose, whole_fence};
use crate::model::RepoName;
use crate::model::{Cause, Finding, Issue, Kind, MendPatch, Owners, Policy, Post, RangeCommit, SourceMark};
use std::collections::BTreeSet;

/// Those that touch a failing test's files come first.
fn commits(commits: &[RangeCommit], room: usize) -> Option<String> {
    let mut ranked = Vec::from_iter(commits);
    ranked.sort_by_key(|commit| !commit.touches_test);
    let row = |commit: &&RangeCommit| {
        let subject = code(&commit.subject) + if commit.touches_test { " **touches the test**" } else { "" };
        vec![
            commit.commit.to_string(),
            subject,
            code(&commit.author),
            commit.pr.map(|pr| format!("#{pr}")).unwrap_or_default(),
        ]
    };
    let shown = 2 * room.max(1);
    let more =
        commits.len().checked_sub(shown + 1).map(|more| format!("\n\nAnd {} more.", more + 1)).unwrap_or_default();
    let header = ["Commit", "Subject", "Author", "PR"].map(str::to_owned);
    (!commits.is_empty())
        .then(|| format!("#### Commits\n\n{}{more}", table(&header, ranked.iter().take(shown).map(row))))
}

/// A tracker has only a link's characters, and comes from trunk's own source.
pub fn tracked_at(trackers: &[String]) -> String {
    if trackers.is_empty() { String::new() } else { format!(", tracked at {}", trackers.join(" and ")) }
}

fn marks(issue: &Issue, shown: &[&Finding], setting: &Setting<'_>, room: usize) -> Option<String> {
    let passing =
        BTreeSet::from_iter(shown.iter().filter(|finding| finding.kind == Kind::NewXpass).map(|finding| &finding.name));
    let own = Vec::from_iter(
        issue.background.marks.iter().filter(|mark| mark.tests.iter().any(|test| passing.contains(test))),
    );
    let line = |mark: &&SourceMark| {
        let fate = if mark.fate.is_empty() { String::new() } else { format!(". It would be {}.", prose(&mark.fate)) };
        code(&format!("{}:{}", mark.file, mark.line)) + &tracked_at(&mark.trackers) + &fate
    };
    let command = mend_command(setting.server, setting.repo);
    let how = match setting.policy.open_prs {
        true => {
            format!("Comment `/kernelwatch mend` for a PR that removes those that no lane needs, or run:\n\n{command}")
        }
        false => format!("To remove those that no lane needs, run this in a checkout:\n\n{command}"),
    };
    let list = bullets(own.iter().map(line), own.len(), 2 * room);
    let patch = match &issue.background.patch {
        Some(whole) if room > 0 => patch(whole),
        _ => String::new(),
    };
    (!passing.is_empty() && issue.is_open())
        .then(|| format!("#### Marks\n\n{}", format!("{list}\n\n{how}{patch}").trim_start()))
}

fn patch(MendPatch { commit, text, is_whole }: &MendPatch) -> String {
    let (what, diff) = (if *is_whole { "The patch" } else { "The start of the patch" }, whole_fence(text, "diff"));
    let when = commit.as_ref().map(|commit| format!(", as of {}", commit.short())).unwrap_or_default();
    format!("\n\n<details>\n<summary>{what}{when}</summary>\n\n{diff}\n\n</details>")
}

/// `Post::body_for` fills in the issue's number.
pub fn mend_command(server: &str, repo: &RepoName) -> String {
    fence(&format!("kernelwatch mend --server {server} --repo {repo} --write {}", Post::OWN_NUMBER), "sh")
}

/// By the settings, and then by CODEOWNERS. What is down to a lane or a machine goes to the lane's owner alone.
fn owners<'a>(issue: &'a Issue, policy: &'a Policy) -> BTreeSet<&'a String> {
    let of_finding = |finding: &'a Finding| match Owners::of(
        &policy.owners,
        &finding.onset.lane,
        (finding.cause != Cause::Machine).then_some(&*finding.name),
    ) {
        [] if finding.cause != Cause::Machine => &issue.background.code_owners,
        listed => listed,
    };
    let of_outages = issue.outages.iter().flat_map(|outage| Owners::of(&policy.owners, &outage.lane, None));
    issue
        .findings
        .iter()
        .filter(|finding| finding.standing.is_upheld())
        .take(1000)
        .flat_map(of_finding)
        .chain(of_outages)
        .collect()
}

/// `shown` are the findings that the issue lists.
pub fn sections(issue: &Issue, shown: &[&Finding], setting: &Setting<'_>, room: usize) -> String {
    let (background, policy) = (&issue.background, setting.policy);
    let namesakes = if issue.home.is_some() { &[] } else { &background.namesakes[..] };
    let namesakes = namesakes.first().map(|first| {
        let all = Vec::from_iter(background.namesakes.iter().map(|number| format!("#{number}"))).join(", ");
        format!("Named in {all} too. If that tracks the same, `/kernelwatch link #{first}` moves these findings there.")
    });
    let name = |owner: &String| if policy.mention && !issue.is_backfill() { owner.clone() } else { code(owner) };
    let owners = Vec::from_iter(owners(issue, policy).into_iter().take(10).map(name));
    let owners = (!owners.is_empty()).then(|| format!("Owners: {}", owners.join(", ")));
    let all = [commits(&background.commits, room), marks(issue, shown, setting, room), namesakes, owners];
    all.into_iter().flatten().map(|section| format!("\n{section}\n")).collect()
}
