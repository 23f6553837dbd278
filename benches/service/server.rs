//! The real server, on loopback and a scratch database, and what the kernel says of it.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, Row};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const REPO: &str = "bench/cts";

#[derive(Clone)]
pub enum Database {
    Sqlite,
    /// A server on which the benchmark may make and drop the database `kernelwatch_bench`.
    Postgres(String),
}

/// Where a run belongs.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub suite: usize,
    pub device: usize,
    /// Counted from one along trunk. The toolkit changes every 120 commits.
    pub commit: usize,
    /// The run is of this PR, on top of `commit`.
    pub pr: Option<usize>,
    /// A runner that has a driver of its own.
    pub host: Option<usize>,
}

pub fn sha(commit: usize) -> String {
    format!("{:08x}{commit:032x}", (commit as u32).wrapping_mul(0x9e37_79b9))
}

impl Place {
    pub fn started(self) -> i64 {
        1_767_225_600 + 3600 * self.commit as i64
    }

    fn flags(self) -> Vec<String> {
        let Self { suite, device, commit, pr, host } = self;
        let role = match pr {
            Some(pr) => format!("commit={}&pr={pr}&base={}", sha(1_000_000 + pr), sha(commit)),
            None => format!("commit={}&branch=main&parent={}", sha(commit), sha(commit - 1)),
        };
        let lane = format!("suite=cts{suite}&device=gpu{device}&env=toolkit=12.{}", commit / 120);
        let host = host.map(|host| format!("&runner=host{host}&env=driver=500.{host}")).unwrap_or_default();
        format!("{lane}{host}&{role}&started={}", self.started()).split('&').map(str::to_owned).collect()
    }
}

pub struct Server {
    process: Child,
    url: String,
    token: String,
    database: String,
    http: reqwest::Client,
    pub dir: TempDir,
}

async fn sql(database: &str, statement: &str) -> Result<Option<i64>> {
    let mut db = AnyConnection::connect(database).await?;
    let rows = db.fetch_all(AssertSqlSafe(statement)).await.with_context(|| statement.to_owned())?;
    db.close().await?;
    Ok(rows.first().and_then(|row| row.try_get(0).ok()))
}

/// It has none of this shell's variables, so it has no credentials to send anything with.
fn kernelwatch(dir: &Path) -> Command {
    let other_build = std::env::var_os("KERNELWATCH_BIN");
    let mut command = Command::new(other_build.unwrap_or(env!("CARGO_BIN_EXE_kernelwatch").into()));
    command.current_dir(dir).env_clear().env("TMPDIR", dir).env("KERNELWATCH_LOG", "warn");
    command
}

impl Server {
    pub async fn start(database: &Database) -> Result<Self> {
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let database = match database {
            Database::Sqlite => format!("sqlite://{}", dir.path().join("bench.db").display()),
            Database::Postgres(server) => {
                sql(server, "DROP DATABASE IF EXISTS kernelwatch_bench WITH (FORCE)").await?;
                sql(server, "CREATE DATABASE kernelwatch_bench").await?;
                let mut url: url::Url = server.parse()?;
                url.set_path("kernelwatch_bench");
                url.into()
            }
        };
        let added =
            kernelwatch(dir.path()).args(["repo", "add", REPO, "--public", "--database", &database]).output()?;
        let serve = ["serve", "--listen", "127.0.0.1:0", "--database", &database];
        let mut process = kernelwatch(dir.path()).args(serve).stdout(Stdio::piped()).spawn()?;
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        Ok(Self {
            process,
            url: line.split_whitespace().last().context("the server did not start")?.to_owned(),
            token: String::from_utf8(added.stdout)?.trim().to_owned(),
            database,
            http: reqwest::Client::builder().tls_certs_only([]).no_proxy().build()?,
            dir,
        })
    }

    pub async fn sql(&self, statement: &str) -> Result<i64> {
        Ok(sql(&self.database, statement).await?.unwrap_or_default())
    }

    /// Sends a raw report, as curl does, and never again: any refusal is an error.
    pub async fn upload(&self, place: Place, report: String) -> Result<i64> {
        let url = format!("{}/api/v1/repos/{REPO}/runs?{}", self.url, place.flags().join("&"));
        let reply: Value = self.http.post(url).bearer_auth(&self.token).body(report).send().await?.json().await?;
        reply["run"].as_i64().with_context(|| format!("the upload was refused: {reply}"))
    }

    /// Sends a report in a bundle, with `kernelwatch upload`.
    pub fn upload_bundle(&self, place: Place, report: &Path) -> Result<i64> {
        let mut command = kernelwatch(self.dir.path());
        command.env("KERNELWATCH_TOKEN", &self.token).args(["upload", "--json", "--server", &self.url, "--repo", REPO]);
        let output = command.args(place.flags().iter().map(|flag| format!("--{flag}"))).arg(report).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice::<Value>(&output.stdout)?["run"].as_i64().context("no run")
    }

    /// A reply, with the milliseconds until its last byte.
    pub async fn timed(&self, path: &str) -> Result<(String, f64)> {
        let start = Instant::now();
        let reply = self.http.get(format!("{}{path}", self.url)).send().await?;
        let (status, body) = (reply.status(), reply.text().await?);
        ensure!(status == 200, "{path}: {status} {body}");
        Ok((body, start.elapsed().as_secs_f64() * 1000.0))
    }

    pub async fn json(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.timed(path).await?.0)?)
    }

    /// Waits until every verdict, issue and post is up to date.
    pub async fn settle(&self) -> Result<()> {
        let start = Instant::now();
        while self.json("/healthz").await?["backlog"] != 0 {
            ensure!(start.elapsed() < Duration::from_secs(600), "the queue did not empty");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    fn of_process(&self, file: &str) -> Result<String> {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.process.id())).context("the benchmark needs Linux")
    }

    /// User and system time of all threads so far, in milliseconds. It counts in steps of ten.
    pub fn cpu(&self) -> Result<f64> {
        let stat = self.of_process("stat")?;
        let ticks = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2);
        Ok(ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()? * 10.0)
    }

    pub fn peak_mib(&self) -> Result<f64> {
        let status = self.of_process("status")?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    /// The bytes on disk of the raw reports, and of all else with its indexes.
    pub async fn stored_bytes(&self) -> Result<[f64; 2]> {
        let query = |test: &str| match self.database.starts_with("sqlite") {
            true => format!("SELECT SUM(pgsize) FROM dbstat WHERE name {test} IN ('raw', 'sqlite_autoindex_raw_1')"),
            false => format!(
                "SELECT CAST(SUM(pg_total_relation_size(relid)) AS BIGINT) FROM pg_stat_user_tables WHERE relname {test} IN ('raw')"
            ),
        };
        Ok([self.sql(&query("")).await? as f64, self.sql(&query("NOT")).await? as f64])
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
