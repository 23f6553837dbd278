//! One fault does not spread.

use super::reading::*;
use super::*;
use crate::bot::jobs::task::Task;
use crate::bot::jobs::worker::run_next_job;
use crate::model::{IssueId, LaneId, RepoId};
use crate::store::{Queue, RepoChanges};

fn notices(project: &Project) -> String {
    let notices = project.administer(async |bot, repo| bot.store.notices(repo.id).await).unwrap();
    notices.iter().map(|notice| format!("{}: {}", notice.key, notice.message)).collect()
}

#[test]
fn a_damaged_run_is_named_and_shows_nothing_and_issues_go_on() {
    let damages = [
        "UPDATE results SET data = x'00' WHERE run = 2 AND kind = 0",
        "UPDATE results SET data = x'00' WHERE run = 2 AND kind = 1",
    ];
    for damage in damages {
        let project = Project::new();
        project.trunk("h100", 1, &["add; mul", "add fail; mul"]);
        project.trunk("arc", 1, &["add; mul"]);
        project.settle();
        assert_eq!(project.sql(damage), 1);
        project.sql("DELETE FROM verdicts");
        project.sql("UPDATE lanes SET reviewed = 0");
        project.ran("arc main@3f^2f", "add; mul");
        project.ran("arc main@4f^3f", "add; mul fail");
        let states =
            Vec::from_iter(project.issues().iter().map(|issue| issue.lines().take(2).collect::<Vec<_>>().join(": ")));
        assert_eq!(states, ["open: add fails on h100 only since 1 January", "open: mul fails on arc since 1 January"]);
        assert_has(&notices(&project), &["run 2: ", "damaged"]);
        assert_eq!(project.told(2), "incomplete");
        assert_eq!(project.told(project.ran("h100 pr7@b^2f", "add fail; mul")), "failure: new-fail add unknown");
    }
}

#[test]
fn a_job_that_loses_a_race_for_the_issues_starts_again_at_once() {
    let project = Project::new();
    project.trunk("h100", 1, &["add", "add fail"]);
    project.settle();
    project.sql("CREATE TRIGGER race BEFORE UPDATE OF issue_revision ON repos BEGIN SELECT RAISE(IGNORE); END");
    let repo = project.repo().id;
    project.meanwhile(async |bot| bot.outbox().enqueue(repo, vec![Task::Research(IssueId(1))]).await);
    let work = || project.meanwhile(async |bot| run_next_job(bot, Queue::GitHub).await);
    assert!((0..10).all(|_| work()));
    project.sql("DROP TRIGGER race");
    project.settle();
}

#[test]
fn a_job_that_keeps_killing_the_process_is_set_aside_and_its_check_is_not_green() {
    let project = Project::new();
    project.ran("h100 main@a", "add");
    project.ran("h100 pr7@b^a", "add");
    assert!(project.check(7).starts_with("success"));
    let repo = project.repo().id;
    project.meanwhile(async |bot| bot.outbox().enqueue(repo, vec![Task::Pr(7)]).await);
    let die = || {
        assert!(project.meanwhile(async |bot| bot.store.lease(Queue::Judging, RepoId::default()).await).is_some());
        project.tick();
    };
    let work = || project.meanwhile(async |bot| run_next_job(bot, Queue::Judging).await);
    let state = || {
        project.meanwhile(async |bot| {
            let check = bot.store.post(repo, &crate::model::PostKey::Check { pr: 7 }).await?.unwrap().wanted;
            let errors: String = bot.store.queued(repo).await?.into_iter().filter_map(|job| job.error).collect();
            Ok(format!("{:?} {errors} {}", check.conclusion, bot.metrics.text(&bot.store).await?))
        })
    };
    (0..3).for_each(|_| die());
    assert!(work() && !work());
    assert_has(&state(), &["Some(Incomplete) Set aside", r#"set_aside_jobs{queue="judging"} 1"#]);

    // It gets one more try, and then waits twice as long.
    project.tick();
    die();
    assert!(work());
    project.tick();
    assert!(!work());
    project.tick();
    assert!(work());
    assert_has(&state(), &["Some(Success)  #", r#"set_aside_jobs{queue="judging"} 0"#]);
}

#[test]
fn repositories_take_turns() {
    let project = Project::new();
    let busy = project.repo().id;
    project.meanwhile(async |bot| {
        let quiet = bot.store.add_repo(&"acme/quiet".parse()?, &RepoChanges::default()).await?;
        bot.outbox().enqueue(busy, (1..=50).map(Task::Pr).collect()).await?;
        bot.outbox().enqueue(quiet, vec![Task::Peers(LaneId(1))]).await?;
        assert!(run_next_job(bot, Queue::Judging).await? && run_next_job(bot, Queue::Judging).await?);
        assert_eq!([bot.store.queued(busy).await?.len(), bot.store.queued(quiet).await?.len()], [49, 0]);
        Ok(())
    });
}

#[test]
fn old_events_notices_and_ended_requests_go_but_not_what_holds_a_check_back() {
    let project = Project::new();
    project.sql(
        r#"INSERT INTO events VALUES (1, 'old', 0), (1, 'new', 1767225600000000);
           INSERT INTO requests (repo, thread, key, is_open, created, data) VALUES (1, 0, 'ended', 0, 0, ''), (1, 0, 'open', 1, 0, '');
           INSERT INTO pulls (repo, pr, heads, moved, closed) VALUES (1, 7, '["a","b"]', 0, NULL), (1, 8, '["c"]', 0, 1);
           INSERT INTO notices (repo, key, sha, message, created)
               VALUES (1, 'plain', NULL, '', 0), (1, 'old head', 'a', '', 0), (1, 'head', 'b', '', 0), (1, 'closed', 'c', '', 0)"#,
    );
    project.meanwhile(async |bot| bot.store.forget_old_records().await);
    let kept = "DELETE FROM events WHERE key = 'new'; DELETE FROM requests WHERE key = 'open'; DELETE FROM notices WHERE key = 'head'";
    assert_eq!(
        [project.sql(kept), project.sql("DELETE FROM events; DELETE FROM requests; DELETE FROM notices")],
        [3, 0]
    );
}
