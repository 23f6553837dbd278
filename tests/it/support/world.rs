//! A real server on a scratch database, with a fake GitHub and one repository.

use super::{RUNTIME, Ran, items, kernelwatch, run, wait_until};
use crate::github::FakeGitHub;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sqlx::{AnyConnection, Connection, Executor};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use tempfile::TempDir;

pub const REPO: &str = "acme/kernels";
pub const WEBHOOK_SECRET: &str = "It's a Secret to Everybody";

#[derive(Clone, Copy, PartialEq)]
pub enum Database {
    Sqlite,
    Postgres,
}

impl Database {
    /// A new, empty database.
    pub fn create(self, dir: &Path) -> String {
        if self == Self::Sqlite {
            return format!(
                "sqlite://{}",
                tempfile::NamedTempFile::new_in(dir).unwrap().path().with_extension("db").display()
            );
        }
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let server = std::env::var("KERNELWATCH_TEST_POSTGRES").expect("KERNELWATCH_TEST_POSTGRES is not set");
        let name = format!("kernelwatch_test_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        sql(&server, &format!("DROP DATABASE IF EXISTS {name}"));
        sql(&server, &format!("CREATE DATABASE {name}"));
        let mut url: url::Url = server.parse().unwrap();
        url.set_path(&name);
        url.into()
    }
}

/// Runs a statement, and gives the first number that it returns.
pub fn sql(database: &str, statement: &str) -> Option<i64> {
    sqlx::any::install_default_drivers();
    RUNTIME.block_on(async {
        let mut db = AnyConnection::connect(database).await.unwrap();
        let rows = db.fetch_all(sqlx::AssertSqlSafe(statement)).await.unwrap();
        db.close().await.unwrap();
        rows.first().and_then(|row| sqlx::Row::try_get(row, 0).ok())
    })
}

/// A child that is killed when the test ends.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Starts `serve` and gives its URL.
pub fn start(command: &mut Command) -> (Process, String) {
    let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
    let mut line = String::new();
    BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    (process, line.split_whitespace().last().expect("the server did not start").to_owned())
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub body: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}

pub fn request(method: Method, url: &str) -> RequestBuilder {
    std::sync::LazyLock::force(&RUNTIME);
    let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().redirect(reqwest::redirect::Policy::none());
    client.build().unwrap().request(method, url)
}

pub fn try_send(request: RequestBuilder) -> reqwest::Result<Reply> {
    RUNTIME.block_on(async {
        let response = request.send().await?;
        Ok(Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.text().await?,
        })
    })
}

pub fn send(request: RequestBuilder) -> Reply {
    try_send(request).unwrap()
}

pub struct World {
    pub server: Option<Process>,
    pub url: String,
    pub token: String,
    pub database: String,
    pub github: FakeGitHub,
    /// The server's variables, which a restart keeps.
    pub variables: Vec<(&'static str, String)>,
    clock: AtomicU64,
    started: jiff::Timestamp,
    pub dir: TempDir,
}

impl World {
    /// A server with a token for the fake GitHub.
    pub fn new(database: Database) -> Self {
        let mut world = Self::stopped(database);
        world.variables.push(("KERNELWATCH_GITHUB_TOKEN", crate::github::TOKEN.to_owned()));
        world.restart();
        world
    }

    /// A server that is an App, installed on the repository.
    pub fn with_app(database: Database) -> Self {
        let mut world = Self::stopped(database);
        world.file("kernelwatch-app.json", world.github.state().credentials().to_string());
        world.github.state().app.installed = true;
        world.restart();
        world.caught_up();
        world
    }

    /// Waits for the round that a server makes when it starts.
    pub fn caught_up(&self) {
        let query = format!("SELECT COUNT(*) FROM repos WHERE caught_up > {}", self.started.as_microsecond());
        wait_until("the server has caught up", || sql(&self.database, &query) > Some(0));
        self.settle();
    }

    /// A repository, and a server that has not been started and has no credentials.
    pub fn stopped(database: Database) -> Self {
        Self::stopped_on(|dir| database.create(dir))
    }

    /// The same, on the database whose URL is made from the test's folder.
    pub fn stopped_on(database: impl FnOnce(&Path) -> String) -> Self {
        let (dir, github) = (tempfile::tempdir().unwrap(), FakeGitHub::start());
        let database = database(dir.path());
        let token = run(kernelwatch(dir.path()).args(["repo", "add", REPO, "--database", &database]))
            .ok()
            .out
            .trim()
            .to_owned();
        let variables = vec![
            ("KERNELWATCH_DATABASE", database.clone()),
            ("KERNELWATCH_GITHUB_API_URL", github.url.clone()),
            ("KERNELWATCH_GITHUB_PAUSE", "0".to_owned()),
            ("KERNELWATCH_WEBHOOK_SECRET", WEBHOOK_SECRET.to_owned()),
            ("KERNELWATCH_PUBLIC_URL", "https://ci.example.org".to_owned()),
        ];
        Self {
            server: None,
            url: String::new(),
            token,
            database,
            github,
            variables,
            clock: AtomicU64::new(0),
            started: jiff::Timestamp::now(),
            dir,
        }
    }

    /// A command that has the server's variables.
    pub fn admin(&self, arguments: &[&str]) -> Command {
        let mut command = kernelwatch(self.dir.path());
        command.envs(self.variables.iter().cloned()).args(arguments);
        command
    }

    pub fn replica(&self) -> (Process, String) {
        let log = std::fs::File::options().create(true).append(true).open(self.dir.path().join("server.log")).unwrap();
        start(self.admin(&["serve", "--listen", "127.0.0.1:0"]).stderr(log))
    }

    /// Starts the server anew on another database.
    pub fn move_to(&mut self, database: String) {
        self.variables.push(("KERNELWATCH_DATABASE", database.clone()));
        self.database = database;
        self.restart();
    }

    /// Runs an administrator's command line.
    pub fn command(&self, line: &str) -> Ran {
        run(&mut self.admin(&line.split(' ').collect::<Vec<_>>()))
    }

    /// Kills the server, if it runs, and starts another.
    pub fn restart(&mut self) {
        self.server = None;
        self.started = jiff::Timestamp::now();
        let (server, url) = self.replica();
        (self.server, self.url) = (Some(server), url);
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.dir.path().join("server.log")).unwrap_or_default()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// The settings file that later uploads carry.
    pub fn settings(&self, text: &str) {
        self.file(".github/kernelwatch.toml", text);
    }

    /// A runner's command, which has the token and the server's address.
    pub fn runner(&self, subcommand: &str) -> Command {
        let mut command = kernelwatch(self.dir.path());
        command.env("KERNELWATCH_TOKEN", &self.token).args([subcommand, "--server", &self.url, "--repo", REPO]);
        command
    }

    /// The flags of a line in the story notation. Each run starts ten minutes after the one before.
    pub fn flags(&self, line: &str) -> Vec<String> {
        super::notation::flags(line, 1_767_225_600 + 600 * self.clock.fetch_add(1, Ordering::Relaxed) as i64)
    }

    /// The PR that a line names is opened, if GitHub has none of its number.
    pub fn try_upload(&self, line: &str, report: impl AsRef<[u8]>) -> Ran {
        if let Some(found) = regex::Regex::new(r" pr(\d+)@(\w+)\^(\w+)").unwrap().captures(line) {
            let (number, mut github) = (found[1].parse().unwrap(), self.github.state());
            if !github.pulls.contains_key(&number) {
                github.push(number, &found[2], &found[3], false);
            }
        }
        run(self.runner("upload").arg(self.file("report.xml", report)).arg("--json").args(self.flags(line)))
    }

    #[track_caller]
    pub fn upload(&self, line: &str, report: impl AsRef<[u8]>) -> i64 {
        self.try_upload(line, report).ok().json()["run"].as_i64().unwrap()
    }

    /// Uploads the cases that `junit` describes.
    #[track_caller]
    pub fn ran(&self, line: &str, cases: &str) -> i64 {
        self.upload(line, super::notation::junit(cases))
    }

    /// An upload as plain curl makes it.
    pub fn post(&self, query: &str) -> RequestBuilder {
        request(Method::POST, &format!("{}/api/v1/repos/{REPO}/runs?{query}", self.url)).bearer_auth(&self.token)
    }

    pub fn get(&self, path: &str) -> Reply {
        send(request(Method::GET, &format!("{}{path}", self.url)).bearer_auth(&self.token))
    }

    /// One of the repository's views, as JSON.
    #[track_caller]
    pub fn view(&self, path: &str) -> Value {
        self.get(&format!("/api/v1/repos/{REPO}{path}")).json()
    }

    #[track_caller]
    pub fn verdict(&self, run: i64) -> Value {
        self.get(&format!("/api/v1/runs/{run}/verdict")).json()
    }

    /// Waits until the queue has done all that is due.
    #[track_caller]
    pub fn settle(&self) {
        wait_until("the queue is empty", || self.get("/healthz").json()["backlog"] == 0);
    }

    /// The posts of a kind, oldest first, once the queue has settled.
    #[track_caller]
    pub fn posts(&self, kind: &str) -> Vec<Value> {
        self.settle();
        items(&self.view("/posts")["posts"]).iter().rev().filter(|post| post["kind"] == kind).cloned().collect()
    }

    pub fn count(&self, table: &str) -> i64 {
        sql(&self.database, &format!("SELECT COUNT(*) FROM {table}")).unwrap()
    }

    /// A webhook, ready to be sent.
    pub fn webhook_request(&self, event: &str, body: &str, secret: &str) -> RequestBuilder {
        let signature =
            Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body).finalize().into_bytes();
        let request = request(Method::POST, &format!("{}/github/webhook", self.url)).header("x-github-event", event);
        request.header("x-hub-signature-256", format!("sha256={}", hex::encode(signature))).body(body.to_owned())
    }

    pub fn webhook_signed(&self, event: &str, body: &str, secret: &str) -> Reply {
        send(self.webhook_request(event, body, secret))
    }

    #[track_caller]
    pub fn webhook(&self, event: &str, mut payload: Value) {
        if payload.get("repository").is_none() {
            payload["repository"] = self.github.state().repository();
        }
        let reply = self.webhook_signed(event, &payload.to_string(), WEBHOOK_SECRET);
        assert_eq!(reply.status, 202, "{}", reply.body);
    }

    /// A person comments, and GitHub tells us. Gives the webhook's payload.
    #[track_caller]
    pub fn say(&self, login: &str, thread: u64, body: &str) -> Value {
        let (comment, issue) = {
            let mut github = self.github.state();
            let is_issue = github.issues.iter().any(|issue| issue["number"] == thread);
            (
                github.add_comment(thread, login, body),
                if is_issue { json!({"number": thread}) } else { json!({"number": thread, "pull_request": {}}) },
            )
        };
        let payload = json!({"action": "created", "issue": issue, "comment": comment});
        self.webhook("issue_comment", payload.clone());
        payload
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.server = None;
        if std::thread::panicking() {
            eprintln!("server log:\n{}", self.log());
        } else {
            super::assert_lacks(
                &self.log(),
                &[
                    "panicked",
                    &self.token,
                    crate::github::TOKEN,
                    crate::github::app::INSTALLATION_TOKEN,
                    "PRIVATE KEY",
                    "signature=",
                    WEBHOOK_SECRET,
                ],
            );
        }
    }
}
