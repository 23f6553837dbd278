//! The life of issues: open, extend, revise, close, reopen and cap.

pub mod archive;
mod findings;
mod home;
pub mod named_tests;
pub mod outages;
mod sameness;
mod standing;
mod trunk;

use crate::model::{Finding, Issue, IssueState, Pattern, Standing, TestId};
use findings::{Current, follow_flake, is_open_flake, is_other_trouble};
use home::{add_unannounced, home, may_reopen, reopen};
use jiff::Timestamp;
use std::collections::HashMap;

pub use trunk::{Judged, Trunk, review_window};

/// Brings `issues`, oldest first, up to date with a lane. New ones are appended.
pub fn reconcile(issues: &mut Vec<Issue>, trunk: &Trunk<'_>, now: Timestamp) {
    let mut current = Current::of(trunk);
    let mut owners = revise_held(issues, &mut current, trunk);
    for finding in part_by_culprit(issues, trunk) {
        owners.remove(&finding.test);
        current.take_back(finding);
    }
    let settled = settled_findings(issues, trunk);
    let has_no_issue = |finding: &&Finding| !owners.contains_key(&finding.test) && !settled.contains_key(&finding.test);
    add_unannounced(issues, current.missed().filter(has_no_issue), trunk.policy, now);

    let archives = archives(issues, trunk);
    let mut joined: Option<(usize, Finding)> = None;
    for finding in current.into_open() {
        let has_same_trouble = |index: &usize| {
            let mut own =
                issues[*index].findings.iter().filter(|held| held.test == finding.test && trunk.has(&held.onset));
            own.any(|held| !is_other_trouble(trunk, held, &finding))
        };
        let owner = owners.get(&finding.test).copied().filter(has_same_trouble);
        // A flake shows in any environment, so one finding follows it through all of them.
        let is_its_flake =
            |held: &&mut Finding| held.test == finding.test && trunk.has(&held.onset) && is_open_flake(held);
        if is_open_flake(&finding)
            && let Some(held) = owner.and_then(|index| issues[index].findings.iter_mut().find(is_its_flake))
        {
            follow_flake(trunk, held, finding);
            continue;
        }
        let has_come_back = |(index, held): &&(usize, usize)| {
            let issue = &issues[*index];
            owner.is_none_or(|owner| owner == *index)
                && sameness::has_come_back(&finding, issue, &issue.findings[*held], trunk.policy, now)
                && may_reopen(issue, &finding, issues, trunk.policy, now)
        };
        if let Some(&(index, held)) = settled.get(&finding.test).into_iter().flatten().find(has_come_back) {
            owners.insert(finding.test, index);
            let issue = &mut issues[index];
            issue.findings[held] = Finding { id: issue.findings[held].id, ..finding };
            reopen(issue, now);
            continue;
        }
        let has_it = |(index, held): &&(usize, usize)| {
            let archive = &issues[*index].findings[*held];
            archive.is_archived
                && (archive.test == finding.test || archive.unnamed.binary_search(&finding.test).is_ok())
        };
        if let Some(&(index, held)) = archives.iter().filter(has_it).find(has_come_back) {
            owners.insert(finding.test, index);
            archive::take_back(&mut issues[index], held, finding);
            reopen(&mut issues[index], now);
            continue;
        }
        // Thousands of findings come from one run, and belong where the first of them went.
        let beside = joined.as_ref().filter(|(_, last)| sameness::same_origin(last, &finding)).map(|(index, _)| *index);
        let index = owner.or(beside).unwrap_or_else(|| {
            let index = home(issues, |issue| sameness::belongs(&finding, issue), trunk.policy, now);
            joined = Some((index, finding.clone()));
            index
        });
        owners.insert(finding.test, index);
        issues[index].findings.push(finding);
    }
    outages::reconcile_coverage(issues, trunk, now);
    close_settled(issues, now);
}

/// Updates the lane's unsettled findings, and takes their successors out of `current`.
/// Returns the issue that each test has: it gets no second one for the same trouble.
fn revise_held(issues: &mut [Issue], current: &mut Current<'_, '_>, trunk: &Trunk<'_>) -> HashMap<TestId, usize> {
    let mut owners = HashMap::new();
    let mut bad_runners: HashMap<String, usize> = HashMap::new();
    for (index, issue) in issues.iter_mut().enumerate() {
        let is_open = issue.is_open();
        for held in &mut issue.findings {
            let is_revised = trunk.has(&held.onset) && !held.standing.is_settled();
            if trunk.has(&held.onset) {
                trunk.follow_rename(held);
            }
            if is_revised && !trunk.is_dormant(&held.onset) {
                current.revise(held);
            }
            // What looked like several breaks can turn out to be one runner.
            if let Pattern::OnRunner(runner) = &held.pattern
                && is_open
                && !held.standing.is_settled()
                && *bad_runners.entry(runner.clone()).or_insert(index) != index
                && is_revised
            {
                current.release(held);
                continue;
            }
            // A finding that is disproved may only have begun earlier than was known.
            if is_open
                && is_revised
                && matches!(held.standing, Standing::Open | Standing::Disabled | Standing::Disproved(_))
            {
                owners.insert(held.test, index);
            }
        }
    }
    owners
}

/// Takes out the lane's findings whose culprit has turned out to be another than their issue's first.
fn part_by_culprit(issues: &mut [Issue], trunk: &Trunk<'_>) -> Vec<Finding> {
    let mut parted = Vec::new();
    for issue in issues.iter_mut().filter(|issue| issue.is_open() && !issue.overflow) {
        let Some(first) = issue.findings.iter().find(|finding| finding.onset.narrowing.is_some()).cloned() else {
            continue;
        };
        let leaves = |finding: &mut Finding| {
            trunk.has(&finding.onset) && finding.standing == Standing::Open && sameness::have_parted(&first, finding)
        };
        parted.extend(issue.findings.extract_if(.., leaves));
    }
    parted
}

/// Where the lane's findings are that keep no issue open, newest issue first.
fn settled_findings(issues: &[Issue], trunk: &Trunk<'_>) -> HashMap<TestId, Vec<(usize, usize)>> {
    let mut settled: HashMap<TestId, Vec<(usize, usize)>> = HashMap::new();
    for (index, issue) in issues.iter().enumerate().rev() {
        for (held, finding) in issue.findings.iter().enumerate() {
            if trunk.follows(finding) && (finding.standing.is_settled() || !issue.is_open()) {
                settled.entry(finding.test).or_default().push((index, held));
            }
        }
    }
    settled
}

/// Where the lane's archives are, newest issue first.
fn archives(issues: &[Issue], trunk: &Trunk<'_>) -> Vec<(usize, usize)> {
    let mut found = Vec::new();
    for (index, issue) in issues.iter().enumerate().rev() {
        let own = issue.findings.iter().enumerate().filter(|(_, held)| held.is_archived && trunk.has(&held.onset));
        found.extend(own.map(|(held, _)| (index, held)));
    }
    found
}

/// Closes each open issue in which all is settled.
pub fn close_settled(issues: &mut [Issue], now: Timestamp) {
    for issue in issues.iter_mut().filter(|issue| issue.is_open()) {
        if issue.standings().all(Standing::is_settled) {
            issue.state = IssueState::Closed(now);
        }
    }
}
