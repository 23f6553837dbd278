//! A repository on a bot with no GitHub, whose jobs run when the story asks for an outcome.

use super::notation::{flags, junit};
use super::reading::{news, text};
use crate::bot::jobs::worker;
use crate::bot::{Bot, Sender, Setup};
use crate::formats::bundle;
use crate::model::{Flags, Issue, Manifest, RepoId, RunId, Scope};
use crate::report::published::PublishedVerdict;
use crate::store::{Queue, Repo, RepoChanges, Store, StoredRun};
use clap::Parser;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::io::Write;
use std::sync::{Arc, LazyLock, Mutex};
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true)]
struct Line {
    #[command(flatten)]
    flags: Flags,
}

pub fn apply_flags(flags: impl IntoIterator<Item = String>, manifest: &mut Manifest) {
    Line::parse_from(flags).flags.apply(manifest).unwrap();
}

pub struct Project {
    bot: Arc<Bot>,
    repo: RepoId,
    now: Arc<Mutex<Timestamp>>,
    settings: RefCell<Option<String>>,
    _folder: tempfile::TempDir,
}

impl Project {
    /// Its clock starts on 2026-01-01, and each upload takes ten minutes.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let now = Arc::new(Mutex::new("2026-01-01T00:00:00Z".parse().unwrap()));
        let hands = now.clone();
        let store = RUNTIME.block_on(Store::scratch(folder.path(), Arc::new(move || *hands.lock().unwrap())));
        let repo = RUNTIME.block_on(store.add_repo(&"acme/kernels".parse().unwrap(), &RepoChanges::default())).unwrap();
        let (public_url, github_url) = ("https://ci.example.org".to_owned(), Some("https://github.com".to_owned()));
        let bot = Bot::new(store, Setup { public_url, github_url, ..Setup::default() });
        Self { bot, repo, now, settings: RefCell::default(), _folder: folder }
    }

    /// Lets time pass, once the work that is due has been done.
    pub fn wait_hours(&self, hours: i64) {
        self.settle();
        *self.now.lock().unwrap() += SignedDuration::from_hours(hours);
    }

    /// The settings file that later uploads carry.
    pub fn settings(&self, text: &str) {
        self.settings.replace(Some(text.to_owned()));
    }

    /// Later uploads carry none, as from a job with no checkout.
    pub fn no_settings(&self) {
        self.settings.replace(None);
    }

    /// Uploads a report as the run that `line` describes, and returns its id.
    #[track_caller]
    pub fn upload(&self, line: &str, report: impl AsRef<[u8]>) -> i64 {
        let mut manifest = Manifest::default();
        apply_flags(flags(line, self.now().as_second()), &mut manifest);
        self.send(&manifest, report)
    }

    /// Uploads a report under a manifest, and returns its run's id.
    #[track_caller]
    pub fn send(&self, manifest: &Manifest, report: impl AsRef<[u8]>) -> i64 {
        self.try_send(manifest, report).unwrap()
    }

    pub fn try_send(&self, manifest: &Manifest, report: impl AsRef<[u8]>) -> Result<i64, crate::bot::Refusal> {
        let settings = self.settings.borrow();
        let mut writer = bundle::Writer::new(tempfile::tempfile().unwrap(), manifest, settings.as_deref()).unwrap();
        writer.report("report.xml").unwrap().write_all(report.as_ref()).unwrap();
        let (repo, sender, flags) = (self.repo(), Sender::Token(Scope::All), Flags::default());
        let intake = self.bot.intake();
        let upload = intake.take_upload(&repo, &sender, "bundle".to_owned(), &flags, writer.finish().unwrap());
        let runs = RUNTIME.block_on(upload);
        self.tick();
        Ok(runs?[0].0)
    }

    pub fn now(&self) -> Timestamp {
        self.bot.store.now()
    }

    /// Lets ten minutes pass.
    pub fn tick(&self) {
        *self.now.lock().unwrap() += SignedDuration::from_mins(10);
    }

    /// Does what an administrator's command does.
    pub fn administer<T>(&self, command: impl AsyncFnOnce(&Bot, &Repo) -> anyhow::Result<T>) -> anyhow::Result<T> {
        self.settle();
        let repo = self.repo();
        RUNTIME.block_on(command(&self.bot, &repo))
    }

    /// The same, with cases in the story notation.
    #[track_caller]
    pub fn ran(&self, line: &str, cases: &str) -> i64 {
        self.upload(line, junit(cases))
    }

    /// Trunk commits `1f`, `2f` and so on, from `first`, one for each set of cases. Returns the last run.
    pub fn trunk(&self, lane: &str, first: usize, runs: &[&str]) -> i64 {
        let (device, rest) = lane.split_once(' ').unwrap_or((lane, ""));
        let ran = |(n, cases): (usize, &&str)| self.ran(&format!("{device} main@{n}f^{}f {rest}", n - 1), cases);
        (first..).zip(runs).map(ran).fold(0, |_, run| run)
    }

    /// Runs every job that is due. One that fails, fails the story, and so does a memory of issues that is not true.
    pub fn settle(&self) {
        RUNTIME.block_on(async {
            while worker::run_next_job(&self.bot, Queue::Judging).await.unwrap() {}
            let errors = self.bot.store.queued(self.repo).await.unwrap().into_iter().filter_map(|job| job.error);
            assert_eq!(Vec::from_iter(errors), [""; 0]);
            let (store, repo) = (&self.bot.store, self.bot.store.repo(self.repo).await.unwrap());
            let since = self.bot.issue_records().live_since(&repo);
            let remembered = store.issues_at(repo.id, repo.issue_revision, since).await.unwrap();
            assert_eq!(remembered, store.issues(repo.id, since).await.unwrap());
        });
    }

    /// Runs SQL behind the bot's back. Returns how many rows it changed.
    pub fn sql(&self, statement: &'static str) -> u64 {
        RUNTIME.block_on(self.bot.store.execute(statement))
    }

    /// Works with the bot while its jobs still wait.
    pub fn meanwhile<T>(&self, work: impl AsyncFnOnce(&Arc<Bot>) -> anyhow::Result<T>) -> T {
        RUNTIME.block_on(work(&self.bot)).unwrap()
    }

    pub fn repo(&self) -> Repo {
        RUNTIME.block_on(self.bot.store.repo(self.repo)).unwrap()
    }

    pub fn run(&self, run: i64) -> StoredRun {
        RUNTIME.block_on(self.bot.store.run(RunId(run))).unwrap().unwrap()
    }

    /// A run's verdict, as the API gives it.
    pub fn verdict(&self, run: i64) -> Value {
        let (repo, stored) = (self.repo(), self.run(run));
        RUNTIME.block_on(async {
            let verdict = self.bot.verdicts().verdict(&repo, &stored).await.unwrap();
            let suite = self.bot.store.lane(repo.id, stored.lane).await.unwrap().suite;
            let (tally, names) =
                (verdict.tally(), self.bot.store.names_of(repo.id, &suite, verdict.tests()).await.unwrap());
            json!(PublishedVerdict::new(verdict, tally, &names))
        })
    }

    /// A run's conclusion and its news, as "failure: new-fail add code".
    pub fn told(&self, run: i64) -> String {
        let verdict = self.verdict(run);
        format!("{}: {}", text(&verdict["conclusion"]), news(&verdict).join(", ")).trim_end_matches(": ").to_owned()
    }

    /// The posts of a kind, oldest first.
    pub fn posts(&self, kind: &str) -> Vec<Value> {
        self.settle();
        let stored = RUNTIME.block_on(self.bot.store.posts(self.repo, i64::MAX, 1000)).unwrap();
        let posts = stored.into_iter().rev().map(|post| post.wanted).filter(|post| post.kind.to_string() == kind);
        posts.map(|post| json!({"pr": post.pr, "state": post.state, "title": post.title, "body": post.body, "commit": post.commit, "conclusion": post.conclusion})).collect()
    }

    #[track_caller]
    pub fn comment(&self, pr: u64) -> String {
        let posts = self.posts("comment");
        text(&posts.iter().find(|post| post["pr"] == pr).expect("no comment")["body"]).to_owned()
    }

    /// A PR's check, as "failure: This PR brings 1 new FAIL, on 1 of 1 lane."
    #[track_caller]
    pub fn check(&self, pr: u64) -> String {
        let posts = self.posts("check");
        let check = posts.iter().find(|post| post["pr"] == pr).expect("no check");
        format!("{}: {}", check["conclusion"].as_str().unwrap_or("waiting"), text(&check["title"]))
    }

    /// Each issue's state, title and body.
    pub fn issues(&self) -> Vec<String> {
        let shown = |issue: &Value| ["state", "title", "body"].map(|key| text(&issue[key])).join("\n");
        self.posts("issue").iter().map(shown).collect()
    }

    pub fn stored_issues(&self) -> Vec<Issue> {
        self.settle();
        RUNTIME.block_on(self.bot.store.issues(self.repo, Timestamp::UNIX_EPOCH)).unwrap()
    }
}
