//! An issue that stays open would name every test that ever passed through it. It only needs to count them.

use super::sameness::same_origin;
use crate::model::{Finding, Issue};
use std::collections::BTreeSet;

/// So many settled findings keep their names.
const KEPT: usize = 200;
const MOST_ARCHIVES: usize = 50;

/// Puts a finding in place of its tests in an issue's archive.
pub fn take_back(issue: &mut Issue, archive: usize, finding: Finding) {
    let (held, back) = (&mut issue.findings[archive], BTreeSet::from_iter(finding.tests()));
    held.unnamed.retain(|test| !back.contains(test));
    if back.contains(&held.test) {
        let Some(other) = held.unnamed.pop() else { return *held = Finding { id: held.id, ..finding } };
        held.test = other;
    }
    issue.findings.push(finding);
}

/// Of an open issue's settled findings, the oldest become one for each origin, which keeps their tests' ids.
pub fn archive_settled(issue: &mut Issue) {
    if !issue.is_open() {
        return;
    }
    let findings = &mut issue.findings;
    let is_named_and_settled = |finding: &Finding| finding.standing.is_settled() && !finding.is_archived;
    let surplus = findings.iter().filter(|finding| is_named_and_settled(finding)).count().saturating_sub(KEPT);
    let oldest = Vec::from_iter(findings.extract_if(.., |finding| is_named_and_settled(finding)).take(surplus));
    let mut archives = Vec::from_iter((0..findings.len()).filter(|index| findings[*index].is_archived));
    for finding in oldest.into_iter().filter(|finding| finding.standing.is_upheld()) {
        let Some(&index) = archives.iter().find(|index| same_origin(&findings[**index], &finding)) else {
            archives.push(findings.len());
            findings.push(Finding { is_archived: true, ..finding });
            continue;
        };
        let archive = &mut findings[index];
        archive.unnamed.extend(finding.tests());
        archive.unnamed.sort();
        if archive.signature != finding.signature {
            (archive.signature, archive.excerpt) = Default::default();
        }
    }
    // The day's overflow can have an origin for each run.
    archives.sort_by_key(|index| std::cmp::Reverse(findings[*index].unnamed.len()));
    let smallest = BTreeSet::from_iter(archives.into_iter().skip(MOST_ARCHIVES));
    smallest.into_iter().rev().for_each(|index| _ = findings.remove(index));
}
