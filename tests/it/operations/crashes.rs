//! Every acknowledged upload is there afterwards, whole, and no other is half there.

use super::ledger::{audit, audit_and_complete, send, upload};
use crate::support::notation::junit;
use crate::support::world::{self, REPO, request};
use crate::support::*;
use sqlx::{AnyConnection, Connection, Executor};
use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

on_both_databases!(the_server_is_killed_at_random_over_200_uploads);

/// Sends uploads from four threads, each once. `meanwhile` is called with how many have been tried.
fn under_load(
    count: usize,
    send: impl Fn(usize) -> Option<i64> + Sync,
    mut meanwhile: impl FnMut(usize),
) -> BTreeMap<usize, i64> {
    let (next, acknowledged) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for number in
                    std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|at| *at < count)
                {
                    let run = send(number);
                    acknowledged.lock().unwrap().extend(run.map(|run| (number, run)));
                }
            });
        }
        while next.load(Ordering::Relaxed) < count {
            meanwhile(next.load(Ordering::Relaxed));
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    acknowledged.into_inner().unwrap()
}

fn the_server_is_killed_at_random_over_200_uploads(database: Database) {
    let mut world = World::new(database);
    let (url, token, mut kill_at) = (Mutex::new(world.url.clone()), world.token.clone(), 5);
    let send = |number| upload(&{ url.lock().unwrap().clone() }, &token, number);
    let acknowledged = under_load(200, send, |tried| {
        if tried >= kill_at {
            std::thread::sleep(Duration::from_micros(fastrand::u64(..20_000)));
            let mut url = url.lock().unwrap();
            world.restart();
            (*url, kill_at) = (world.url.clone(), tried + fastrand::usize(8..20));
        }
    });
    assert!((20..200).contains(&acknowledged.len()), "{} were acknowledged", acknowledged.len());
    audit_and_complete(&world, &acknowledged, 200);
    // A job that three kills in a row have hit is set aside for ten minutes, which are skipped.
    wait_until("the queue is empty", || {
        world::sql(&world.database, "UPDATE jobs SET due = 0 WHERE set_aside = 1");
        world.get("/healthz").json()["backlog"] == 0
    });
    assert_eq!(world.posts("issue").iter().filter(|issue| issue["state"] == "open").count(), 1);
}

#[test]
#[ignore = "needs a PostgreSQL server, named by KERNELWATCH_TEST_POSTGRES"]
fn two_replicas_add_the_same_names_and_one_is_killed() {
    let world = World::new(Database::Postgres);
    world.github.state().push(7, "b", "a", false);
    let (second, second_url) = world.replica();
    let (mut second, urls) = (Some(second), [&world.url, &second_url]);
    let pr = |url: &str, device: usize| {
        let address = format!(
            "{url}/api/v1/repos/{REPO}/runs?suite=p&device=d{device}&pr=7&commit={}&base={}",
            sha("b"),
            sha("a")
        );
        world::try_send(request(reqwest::Method::POST, &address).bearer_auth(&world.token).body(junit("add fail")))
            .is_ok()
    };
    // Each upload goes to both at once, as when a client gives up on one too early.
    let (first_url, token) = (world.url.clone(), world.token.clone());
    let send = |number: usize| {
        let [one, other] = std::thread::scope(|scope| {
            urls.map(|url| scope.spawn(|| upload(url, &token, number))).map(|sent| sent.join().unwrap())
        });
        assert!(one.is_some() && other.is_none_or(|other| one == Some(other)));
        assert!(!number.is_multiple_of(8) || pr(&second_url, number) || pr(&first_url, number));
        one
    };
    let acknowledged = under_load(80, send, |tried| _ = second.take_if(|_| tried > 50));
    assert!(second.is_none());
    assert_eq!(world.posts("comment").len(), 1);
    let github = world.github.state();
    assert_eq!((github.issues.len(), github.bot_comments(7).len()), (1, 1));
    assert_has(&github.bot_comments(7)[0], &["on 10 of 10 lanes"]);
    drop(github);
    let of_pr = "SELECT id FROM runs WHERE pr = 7";
    assert_eq!(world.count(&format!("({of_pr}) AS found")), 10);
    world::sql(
        &world.database,
        &format!("DELETE FROM uploads WHERE id IN (SELECT upload FROM upload_runs WHERE run IN ({of_pr}))"),
    );
    world::sql(&world.database, "DELETE FROM runs WHERE pr = 7");
    assert_eq!(audit(&world, &acknowledged).len(), 80);
}

/// A PostgreSQL of the test's own, which it may crash.
struct Postgres(PathBuf);

impl Postgres {
    fn start(dir: &Path) -> (Self, String) {
        std::fs::set_permissions(dir, std::fs::Permissions::from_mode(0o755)).unwrap();
        let server = Self(dir.join("postgres"));
        let url = server.tell("start").ok().out.trim().to_owned();
        (server, url)
    }

    fn tell(&self, action: &str) -> Ran {
        run(Command::new(project(".ci/postgres")).arg(action).arg(&self.0))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.tell("stop");
    }
}

#[test]
#[ignore = "needs Debian's PostgreSQL programs"]
fn postgres_crashes_and_comes_back() {
    let dir = tempfile::tempdir().unwrap();
    let (postgres, url) = Postgres::start(dir.path());
    let mut world = World::stopped_on(|_| url);
    world.restart();
    let mut crashes = vec![45, 30, 15];
    let send = |number| upload(&world.url, &world.token, number);
    let acknowledged =
        under_load(80, send, |tried| _ = crashes.pop_if(|at| tried > *at).map(|_| postgres.tell("restart").ok()));
    assert!(crashes.len() < 3);
    audit_and_complete(&world, &acknowledged, 80);
    assert_eq!(world.posts("issue").iter().filter(|issue| issue["state"] == "open").count(), 1);
}

#[test]
#[ignore = "needs Debian's PostgreSQL programs"]
fn with_postgres_down_the_health_check_and_the_log_name_it() {
    let dir = tempfile::tempdir().unwrap();
    let (postgres, url) = Postgres::start(dir.path());
    let mut world = World::stopped_on(|_| url);
    world.restart();
    postgres.tell("stop").ok();
    let health = world.get("/healthz");
    assert_eq!((health.status, &*health.body), (503, r#"{"error":"the PostgreSQL database does not answer"}"#));
    assert_has(&world.log(), &["PostgreSQL at 127.0.0.1:", "does not answer"]);
}

/// SQLite has no server to restart. What comes nearest is another program that takes the file, and dies.
#[test]
fn sqlite_is_held_by_a_writer_that_never_commits() {
    let world = World::new(Database::Sqlite);
    let (send, mut holds) = (|number| upload(&world.url, &world.token, number), vec![10]);
    let acknowledged = under_load(24, send, |tried| {
        if holds.pop_if(|at| tried > *at).is_some() {
            sqlx::any::install_default_drivers();
            let mut other = RUNTIME.block_on(AnyConnection::connect(&world.database)).unwrap();
            RUNTIME
                .block_on(other.execute("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE; DELETE FROM results"))
                .unwrap();
            assert_eq!(world.get(&format!("/{REPO}/posts")).status, 200);
            std::thread::sleep(Duration::from_millis(500));
        }
    });
    assert_eq!((holds.len(), audit(&world, &acknowledged).len()), (0, 24));
}

/// A small file system in memory.
struct Disk(tempfile::TempDir);

impl Disk {
    fn mount() -> Self {
        let disk = Self(tempfile::tempdir().unwrap());
        run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=96m", "tmpfs"]).arg(disk.0.path())).ok();
        disk
    }

    fn fill(&self, leaving: u64) -> tempfile::NamedTempFile {
        let mut ballast = tempfile::NamedTempFile::new_in(self.0.path()).unwrap();
        let full = std::io::copy(&mut std::io::repeat(1), &mut ballast).unwrap_err();
        assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
        ballast.as_file().set_len(ballast.as_file().metadata().unwrap().len() - leaving).unwrap();
        ballast
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        run(Command::new("umount").arg("--lazy").arg(self.0.path()));
    }
}

fn fill_the_disk(disk: &Disk, mut world: World) {
    world.variables.push(("TMPDIR", disk.0.path().display().to_string()));
    world.restart();
    let (mut acknowledged, mut numbers) = (BTreeMap::new(), 0..2000);
    acknowledged.insert(0, upload(&world.url, &world.token, numbers.next().unwrap()).unwrap());
    world.settle();
    world::sql(&world.database, "DELETE FROM verdicts");
    // With no room the upload cannot be received; with a little, it is the database that runs out.
    for leaving in [0, 40 << 10, 200 << 10] {
        let (ballast, mut refusals) = (disk.fill(leaving), 0);
        while refusals < 3 {
            let number = numbers.next().expect("the disk never filled");
            let reply = send(&world.url, &world.token, number).unwrap();
            match reply.status {
                200 => _ = acknowledged.insert(number, reply.json()["run"].as_i64().unwrap()),
                status => {
                    assert_eq!((status, reply.headers.contains_key("retry-after")), (503, true), "{}", reply.body);
                    assert_has(&reply.body, &["is full", "try again"]);
                    refusals += 1;
                }
            }
        }
        // Verdicts that are not cached yet are judged, and cannot be.
        let pages = ["", "/triage", "/matrix", "/posts"].map(|page| format!("/{REPO}{page}"));
        for page in pages.into_iter().chain(acknowledged.values().map(|run| format!("/{REPO}/runs/{run}"))) {
            assert_eq!(world.get(&page).status, 200, "{page}");
        }
        // Deleting it is not enough: while another test forks, the child holds the file open, and so its room.
        ballast.as_file().set_len(0).unwrap();
        let number = numbers.next().unwrap();
        acknowledged.insert(number, upload(&world.url, &world.token, number).unwrap());
    }
    assert_has(&world.log(), &["No space left", "error returned from database"]);
    audit_and_complete(&world, &acknowledged, numbers.start);
    world.settle();
}

#[test]
#[ignore = "needs the right to mount a file system"]
fn on_a_mounted_disk_sqlite_runs_out_of_room() {
    let disk = Disk::mount();
    fill_the_disk(&disk, World::stopped_on(|_| Database::Sqlite.create(disk.0.path())));
}

#[test]
#[ignore = "needs the right to mount a file system, and Debian's PostgreSQL programs"]
fn on_a_mounted_disk_postgres_runs_out_of_room() {
    let disk = Disk::mount();
    let (_postgres, url) = Postgres::start(disk.0.path());
    fill_the_disk(&disk, World::stopped_on(|_| url));
}
