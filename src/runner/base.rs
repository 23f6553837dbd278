//! The trunk commit that a PR's checkout contains. The event's own `base.sha` can be older or newer than that.

use super::git;
use super::search::commits;
use crate::model::Sha;

/// What a `pull_request` event says.
pub struct PullEvent<'a> {
    pub head: &'a Sha,
    pub base: &'a Sha,
    /// GitHub's test merge.
    pub merge: Option<Sha>,
    pub target: Option<&'a str>,
    /// How many commits the PR has.
    pub commits: Option<usize>,
}

pub struct TestedBase {
    pub base: Sha,
    /// The merge of the base and the PR, if that is what is tested.
    pub merge: Option<Sha>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the PR's head is checked out, and the clone does not show where it left its base branch; \
     give actions/checkout `fetch-depth: 0`, or give --base"
)]
pub struct UnknownForkPoint;

pub fn tested_base(event: &PullEvent<'_>) -> Result<TestedBase, UnknownForkPoint> {
    let checked_out = git::head();
    if checked_out.as_ref() == Some(event.head) {
        return fork_point(event).map(|base| TestedBase { base, merge: None }).ok_or(UnknownForkPoint);
    }
    // A job can also make a merge of its own, in either direction.
    let merged = checked_out.iter().chain(&event.merge).find_map(|merge| match &git::parents(merge)[..] {
        [base, head] | [head, base] if head == event.head => {
            Some(TestedBase { base: base.clone(), merge: Some(merge.clone()) })
        }
        _ => None,
    });
    Ok(merged.unwrap_or_else(|| TestedBase { base: event.base.clone(), merge: None }))
}

/// The newest commit of the base branch that the head contains. A shallow clone is deepened if it must be.
fn fork_point(event: &PullEvent<'_>) -> Option<Sha> {
    let by_ancestry = || {
        let branch = event.target.and_then(|target| git::resolve(&format!("refs/remotes/origin/{target}")));
        let tips = Vec::from_iter(git::resolve(event.base.as_str()).into_iter().chain(branch));
        // A branch that has merged the PR since, as in a late re-run, contains all of it.
        let not_merged = |tip: &&Sha| git::merge_base(event.head, &[tip]).as_ref() != Some(event.head);
        git::merge_base(event.head, &Vec::from_iter(tips.iter().filter(not_merged)))
    };
    let by_count = || {
        (0..event.commits?).try_fold(event.head.clone(), |commit, _| match &git::parents(&commit)[..] {
            [parent] => Some(parent.clone()),
            _ => None,
        })
    };
    by_ancestry().or_else(by_count).or_else(|| commits::deepen_until(&[event.head, event.base], by_ancestry))
}
