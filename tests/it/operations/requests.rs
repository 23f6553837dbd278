//! Clients that stall or go away, too many of them, a signal, and what the server tells of it all.

use super::ledger::{audit, query, report, send, upload};
use crate::support::world::{self, Process, REPO};
use crate::support::*;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

on_both_databases!(a_client_that_stalls_or_drops_leaves_nothing_and_holds_up_nobody, sigterm_lets_an_upload_finish);

/// An upload of which the server has accepted the head, and has half the body.
struct Half(TcpStream, String);

impl Half {
    fn send(world: &World, number: usize) -> Self {
        let (mut stream, mut body) =
            (TcpStream::connect(world.url.trim_start_matches("http://")).unwrap(), report(number));
        let head = format!(
            "POST /api/v1/repos/{REPO}/runs?{} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\
             Expect: 100-continue\r\nConnection: close\r\n\r\n",
            query(number),
            world.token,
            body.len()
        );
        stream.write_all(head.as_bytes()).unwrap();
        let mut go_on = [0; 25];
        stream.read_exact(&mut go_on).unwrap();
        assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");
        let rest = body.split_off(body.len() / 2);
        stream.write_all(body.as_bytes()).unwrap();
        Self(stream, rest)
    }

    fn reply(self) -> String {
        std::io::read_to_string(self.0).unwrap()
    }

    fn finish(mut self) -> String {
        self.0.write_all(self.1.as_bytes()).unwrap();
        self.reply()
    }
}

fn a_client_that_stalls_or_drops_leaves_nothing_and_holds_up_nobody(database: Database) {
    let world = World::new(database);
    let stalled = Half::send(&world, 0);
    drop(Half::send(&world, 1));
    wait_until("the drop is noticed", || world.get("/metrics").body.contains(r#"/runs",status="400"} 1"#));
    let acknowledged = BTreeMap::from([(2, upload(&world.url, &world.token, 2).unwrap())]);
    assert_eq!(audit(&world, &acknowledged), acknowledged);
    assert_has(&stalled.finish(), &["200 OK"]);
    assert_eq!(Vec::from_iter(audit(&world, &acknowledged).into_keys()), [0, 2]);
}

#[test]
#[ignore = "waits ten seconds"]
fn a_client_that_trickles_is_cut_off() {
    let world = World::new(Database::Sqlite);
    let mut half = Half::send(&world, 0);
    for byte in half.1.bytes().take(4) {
        std::thread::sleep(std::time::Duration::from_secs(2));
        half.0.write_all(&[byte]).unwrap();
    }
    assert_has(&half.reply(), &["408", "slower than 16 KiB a second"]);
    assert_eq!(world.count("uploads"), 0);
}

#[test]
fn one_repository_s_uploads_leave_places_for_the_others() {
    let mut world = World::stopped(Database::Sqlite);
    world.variables.push(("KERNELWATCH_MAX_UPLOADS", "2".to_owned()));
    world.restart();
    let token = world.command("repo add acme/other").ok().out.trim().to_owned();
    let slow = Half::send(&world, 0);
    assert_eq!(send(&world.url, &world.token, 1).unwrap().status, 429);
    let url = format!("{}/api/v1/repos/acme/other/runs?{}", world.url, query(1));
    assert_eq!(world::send(world::request(reqwest::Method::POST, &url).bearer_auth(token).body(report(1))).status, 200);
    assert_has(&slow.finish(), &["200 OK"]);
}

fn sigterm_lets_an_upload_finish(database: Database) {
    let mut world = World::new(database);
    let (half, mut server) = (Half::send(&world, 0), world.server.take().unwrap());
    run(Command::new("sh").args(["-c", &format!("kill -TERM {}", server.0.id())])).ok();
    wait_until("no more is taken", || TcpStream::connect(world.url.trim_start_matches("http://")).is_err());
    assert_has(&half.finish(), &["200 OK"]);
    assert!(server.0.wait().unwrap().success());
    world.restart();
    assert_eq!(audit(&world, &BTreeMap::new()).len(), 1);
}

#[test]
fn an_overloaded_server_names_a_time_and_the_uploader_comes_back() {
    let mut world = World::stopped(Database::Sqlite);
    world.variables.push(("KERNELWATCH_MAX_UPLOADS", "1".to_owned()));
    world.restart();
    let first = Half::send(&world, 0);
    let refused = send(&world.url, &world.token, 1).unwrap();
    assert_eq!((refused.status, refused.headers["retry-after"].to_str().unwrap()), (429, "2"));
    assert_eq!(world.get(&format!("/{REPO}")).status, 200);

    let mut uploader = world.runner("upload");
    uploader.arg(world.file("r.xml", report(1))).args(world.flags("h100 main@a"));
    let mut uploader = Process(uploader.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let mut said = BufReader::new(uploader.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_has(&said.find(|line| line.contains("busy")).unwrap(), &["429", "trying again in 2.0 s"]);
    first.finish();
    assert!(uploader.0.wait().unwrap().success());
    assert_eq!(world.count("runs"), 2);
}

#[test]
fn metrics_and_the_log_count_the_work_and_keep_secrets() {
    let mut world = World::stopped(Database::Sqlite);
    world
        .variables
        .extend([("KERNELWATCH_LOG_FORMAT", "json".to_owned()), ("KERNELWATCH_LOG", "kernelwatch=debug".to_owned())]);
    world.restart();
    let run = world.ran("h100 main@a", "add; mul; div skip");
    world.get("/no/such");
    world.settle();
    let metrics = world.get("/metrics").body;
    assert_has(
        &metrics,
        &[
            "kernelwatch_results_total 3\n",
            "kernelwatch_database_up 1\n",
            r#"kernelwatch_requests_total{route="/api/v1/repos/{owner}/{name}/runs",status="200"} 1"#,
            r#"kernelwatch_request_seconds_count{route="/{owner}/{name}"} 1"#,
            r#"kernelwatch_jobs_total{queue="judging",outcome="done"} 2"#,
            r#"kernelwatch_backlog{queue="judging"} 0"#,
        ],
    );
    assert_lacks(&metrics, &["acme", "no/such"]);
    world.server = None;
    let lines: Vec<serde_json::Value> = world.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "upload stored" && line["run"] == run && line["repo"] == REPO));
    assert!(lines.iter().any(|line| line["path"] == "/no/such" && line["status"] == 404));
}

#[test]
fn every_command_has_an_example_and_completes() {
    let world = World::stopped(Database::Sqlite);
    let (mut commands, completions) = (vec![String::new()], world.command("completions bash").ok().out);
    let mut leaves = 0;
    while let Some(command) = commands.pop() {
        let help = world.command(&format!("{command}--help")).ok().out;
        let Some((_, listed)) = help.split_once("Commands:\n") else {
            assert_has(&help, &["Example"]);
            assert_has(&completions, &[command.split(' ').nth_back(1).unwrap()]);
            leaves += 1;
            continue;
        };
        let names = listed.lines().map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        commands.extend(names.map(|name| format!("{command}{name} ")));
    }
    assert!(leaves > 20);
}
