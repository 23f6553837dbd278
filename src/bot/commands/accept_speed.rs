//! Carries out `accept` for an issue's slowdowns.

use crate::bot::issues::review::Issues;
use crate::bot::jobs::task::Task;
use crate::model::text::count;
use crate::model::{Finding, Issue, IssueId, Standing, TestId, count_tests};
use crate::store::{Repo, StoredRun};
use anyhow::Result;

/// An older run is no longer reviewed for issues.
const MOST_RUNS: usize = 250;

fn is_open_slowdown(finding: &Finding) -> bool {
    finding.slowdown.is_some() && !finding.standing.is_settled()
}

/// Marks the slow runs, so that the judge reports them no more and counts from them, and settles the findings.
/// Returns what to answer, or `None` if the issue has no slowdown.
pub async fn accept_speed(issues: &Issues<'_>, repo: &Repo, id: IssueId, issue: &Issue) -> Result<Option<String>> {
    let (store, slowdowns) = (issues.store, Vec::from_iter(issue.findings.iter().filter(|one| is_open_slowdown(one))));
    if slowdowns.is_empty() {
        return Ok(None);
    }
    let mut marked = Vec::new();
    for lane in store.lanes(repo.id).await? {
        let history = store.history(repo.id, lane.id).await?;
        for stored in history.runs.iter().rev().filter(|stored| stored.run.is_timed).take(MOST_RUNS) {
            let is_since = |Finding { onset, .. }: &&Finding| {
                let since = onset.last_good.as_ref().unwrap_or(&onset.first_bad).0;
                onset.lane == lane.lane
                    && stored.run.role.branch() == Some(&onset.branch)
                    && (stored.run.id > since || stored.run.id >= onset.first_bad.0)
            };
            let tests: Vec<TestId> = slowdowns.iter().copied().filter(is_since).map(|finding| finding.test).collect();
            marked.extend((!tests.is_empty()).then(|| (lane.lane.clone(), StoredRun::clone(stored), tests)));
        }
    }
    // The findings go first, or a review that saw the marks alone would call them disproved.
    let settle = |issue: &mut Issue| {
        let accepted = issue.findings.iter_mut().filter(|finding| is_open_slowdown(finding));
        accepted.for_each(|finding| finding.standing = Standing::Accepted);
    };
    issues.amend_issue(repo, id, settle).await?;
    let mut write = store.write_in(repo.id).await?;
    for (lane, mut stored, tests) in marked {
        stored.run.accepted_speeds.extend(tests);
        stored.revision = write.touch_lane(repo.id, &lane, true).await?.1;
        write.save_run(&stored).await?;
    }
    Task::Issues.enqueue(&mut write, repo.id).await?;
    issues.outbox.commit(write).await?;
    Ok(Some(format!("The new speed of {} is normal from now on.", count(count_tests(slowdowns), "benchmark"))))
}
