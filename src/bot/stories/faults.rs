//! One fault does not spread.

use super::reading::*;
use super::*;
use crate::bot::Sender;
use crate::bot::jobs::task::Task;
use crate::bot::jobs::worker::{self, run_next_job};
use crate::formats::bundle;
use crate::model::{Conclusion, Flags, IssueId, LaneId, Manifest, PostKey, RepoId, Scope};
use crate::store::{Job, Queue, RepoChanges};
use std::io::{Cursor, Write};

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

#[test]
fn a_job_that_is_set_aside_holds_up_no_later_push() {
    let project = Project::new();
    project.ran("h100 main@a", "add");
    project.settle();
    project.ran("h100 pr7@b^a", "add");
    project.sql("UPDATE jobs SET leases = 3 WHERE task LIKE '%\"pr\"%'");
    project.meanwhile(async |bot| worker::work_off(bot).await);
    project.sql("UPDATE jobs SET due = due + 86400000000");
    let check = |project: &Project| {
        project.meanwhile(async |bot| {
            worker::work_off(bot).await?;
            Ok(bot.store.post(RepoId(1), &PostKey::Check { pr: 7 }).await?.unwrap().wanted.conclusion)
        })
    };
    project.ran("arc pr7@b^a", "add");
    assert_eq!(check(&project), Some(Conclusion::Incomplete));
    project.ran("h100 pr7@c^a", "add fail");
    assert_eq!(check(&project), Some(Conclusion::Failure));
}

#[test]
fn a_database_that_takes_neither_a_renewal_nor_an_ending_is_no_crash_of_the_job() {
    let project = Project::new();
    project.ran("h100 main@a", "add");
    project.settle();
    project.meanwhile(async |bot| bot.outbox().enqueue(RepoId(1), vec![Task::Issues]).await);
    project.sql(
        "CREATE TRIGGER no_renewal BEFORE UPDATE OF leased_until ON jobs WHEN NEW.leases = OLD.leases BEGIN SELECT RAISE(FAIL, 'down'); END;
         CREATE TRIGGER no_ending BEFORE DELETE ON jobs BEGIN SELECT RAISE(FAIL, 'down'); END",
    );
    let reviews = project.repo().issue_revision;
    // The job waits for longer than its lease lasts without a renewal.
    let slow = project.meanwhile(async |bot| {
        let alone = bot.running.write().await;
        let let_go = async {
            tokio::time::sleep(Job::LEASE / 3 + Job::LEASE / 30).await;
            drop(alone)
        };
        Ok(tokio::join!(run_next_job(bot, Queue::Judging), let_go).0)
    });
    assert!(slow.is_err() && project.repo().issue_revision == reviews + 1);
    for _ in 0..Job::MOST_UNFINISHED_TRIES {
        project.tick();
        assert!(project.meanwhile(async |bot| Ok(run_next_job(bot, Queue::Judging).await)).is_err());
    }
    project.sql("DROP TRIGGER no_renewal; DROP TRIGGER no_ending");
    project.tick();
    project.settle();
    assert_eq!(project.sql("DELETE FROM jobs"), 0);
}

#[test]
fn a_bundle_is_stored_with_all_of_its_trials_or_not_at_all() {
    let project = Project::new();
    let bundle = |commit: &str, report: &str, trials: &[Vec<u8>]| {
        let mut manifest = Manifest::default();
        project::apply_flags(notation::flags(&format!("h100 pr7@{commit}^a"), 0), &mut manifest);
        let mut writer = bundle::Writer::new(Cursor::new(Vec::new()), &manifest, None).unwrap();
        writer.report("report.xml").unwrap().write_all(report.as_bytes()).unwrap();
        for (number, trial) in trials.iter().enumerate() {
            writer.file(&format!("trials/{number}.zip")).unwrap().write_all(trial).unwrap();
        }
        writer.finish().unwrap().into_inner()
    };
    let (red, repo) = (notation::junit("add fail"), project.repo());
    let send = |last_trial: Vec<u8>| {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&bundle("b", &red, &[bundle("b", &red, &[]), last_trial])).unwrap();
        project.meanwhile(async |bot| {
            let (sender, flags) = (Sender::Token(Scope::All), Flags::default());
            Ok(bot.intake().take_upload(&repo, &sender, "bundle".to_owned(), &flags, file).await)
        })
    };
    let (whole, runs) = (bundle("c", &red, &[]), || project.sql("UPDATE runs SET pr = pr"));
    for damaged in [whole[..whole.len() / 2].to_vec(), bundle("c", "<html></html>", &[])] {
        assert!(send(damaged).is_err());
        assert_eq!(runs(), 0);
    }
    project.sql("CREATE TRIGGER full BEFORE INSERT ON runs WHEN (SELECT COUNT(*) FROM runs) = 2 BEGIN SELECT RAISE(FAIL, 'full'); END");
    assert!(send(whole.clone()).is_err() && runs() == 0);
    project.sql("DROP TRIGGER full");
    assert_eq!([send(whole.clone()).unwrap(), send(whole).unwrap()].concat().len(), 2);
    assert_eq!(runs(), 3);
}
