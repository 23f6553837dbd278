//! What the tests share.

pub mod checkout;
pub mod notation;
mod reading;
pub mod schema;
pub mod world;

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use checkout::git;
pub use notation::sha;
pub use reading::*;
pub use world::{Database, World};

/// Runs each `fn(Database)` on SQLite and, when asked for, on PostgreSQL.
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn sqlite() {
                super::$name(crate::support::Database::Sqlite);
            }

            #[test]
            #[ignore = "needs a PostgreSQL server, named by KERNELWATCH_TEST_POSTGRES"]
            fn postgres() {
                super::$name(crate::support::Database::Postgres);
            }
        }
    )*};
}

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    tokio::runtime::Runtime::new().unwrap()
});

/// The binary, with nothing of the CI job or checkout that the tests run in.
pub fn kernelwatch(dir: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernelwatch"));
    for (name, _) in std::env::vars_os() {
        if ["GITHUB_", "KERNELWATCH_", "RUNNER_", "ACTIONS_", "CLICOLOR"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            command.env_remove(name);
        }
    }
    command
        .env("KERNELWATCH_RETRY", "2")
        .env_remove("CI")
        .current_dir(dir)
        .env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap());
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{self:?}");
        self
    }

    /// Asserts that the job could not be done, and that the reason has these words.
    #[track_caller]
    pub fn refused(self, words: &[&str]) {
        assert_eq!(self.code, 2, "{self:?}");
        assert_has(&self.err, words);
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code().unwrap_or(-1), out: text(&output.stdout), err: text(&output.stderr) }
}

#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        // It guards against a hang, and says nothing of speed: an unoptimised build on a busy machine must pass.
        assert!(start.elapsed() < Duration::from_secs(300), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(15));
    }
}

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn recorded(name: &str) -> String {
    std::fs::read_to_string(project(&format!("runners/recorded/{name}.xml"))).unwrap()
}

/// Material that may not be copied into the project.
pub fn shared(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("KERNELWATCH_SHARED").expect("KERNELWATCH_SHARED is not set")).join(path)
}

pub fn fixture(path: &str) -> PathBuf {
    project("tests/fixtures").join(path)
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> =
        entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// A tab-separated file's rows, without its header.
pub fn table(path: &Path) -> Vec<Vec<String>> {
    std::fs::read_to_string(path)
        .unwrap()
        .lines()
        .skip(1)
        .map(|row| row.split('\t').map(str::to_owned).collect())
        .collect()
}

/// Google Benchmark's JSON, from each benchmark's name and microseconds.
pub fn benchmarks(times: &[(&str, f64)]) -> String {
    let row = |(name, time): &(&str, f64)| serde_json::json!({"name": name, "iterations": 9, "real_time": time, "cpu_time": time, "time_unit": "us"});
    format!(
        r#"{{"context": {{"num_cpus": 1, "mhz_per_cpu": 1}}, "benchmarks": {}}}"#,
        serde_json::Value::from_iter(times.iter().map(row))
    )
}
