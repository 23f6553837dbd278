//! A project with a git history and a suite of 30 tests, so that a story says only what differs from a good day.
//!
//! A line is a commit's name, perhaps `^` and its parent's or base's, and then flags and `KEY=VALUE` pairs. Cases are
//! in the story notation, where `gone` leaves a test out.

use super::super::notation::junit;
use super::super::project::{Project, apply_flags};
use super::super::reading::{items, text};
use crate::model::RunId;
use crate::model::{Manifest, Sha};
use crate::store::StoredRun;
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use std::collections::HashMap;

pub const ULP: &str = "max error 9.5 ulp > 3 ulp";
pub const NAN: &str = "mismatch: got nan, expected 0.5";
pub const LOST: &str = "vkQueueSubmit failed: VK_ERROR_DEVICE_LOST";
pub const GEMM_FAILS: &str = "gemm fail max error 9.5 ulp > 3 ulp";
pub const FFT_FAILS: &str = "fft fail max error 9.5 ulp > 3 ulp";
pub const ATOMICS_FAILS: &str = "atomics fail max error 9.5 ulp > 3 ulp";

pub fn suite() -> Vec<String> {
    let named = "add argsort atomics conv fft gemm norm pool rope scan softmax topk".split(' ').map(str::to_owned);
    named.chain((0..18).map(|n| format!("z{n:02}"))).collect()
}

/// Every test fails from `first` on.
pub fn failing_from(first: &str, message: &str) -> String {
    suite().iter().skip_while(|test| *test != first).map(|test| format!("{test} fail {message};")).collect()
}

/// The tests at other places than the `wanted` ones are left out.
pub fn only(wanted: impl Fn(usize) -> bool) -> String {
    suite().iter().enumerate().filter(|(at, _)| !wanted(*at)).map(|(_, test)| format!("{test} gone;")).collect()
}

pub fn commit_named(name: &str) -> Sha {
    hex::encode(&Sha256::digest(name)[..20]).parse().unwrap()
}

/// A report as it is, or the suite with some cases changed. Of two cases for one test, the first counts.
pub fn report(cases: &str) -> String {
    if cases.starts_with(['<', '=']) {
        return cases.to_owned();
    }
    let name = |case: &str| case.split(' ').next().unwrap().to_owned();
    let given: Vec<&str> = cases.split(';').map(str::trim).filter(|case| !case.is_empty()).collect();
    let mut names = suite();
    names.extend(given.iter().map(|case| name(case)).filter(|test| !suite().contains(test)));
    let all = names.iter().map(|test| given.iter().copied().find(|case| name(case) == *test).unwrap_or(test));
    junit(&Vec::from_iter(all.filter(|case| !case.ends_with(" gone"))).join(";"))
}

pub struct Team {
    project: Project,
    /// Each commit's parent and time.
    commits: HashMap<String, (Option<String>, Timestamp)>,
    tips: HashMap<String, String>,
    attempts: HashMap<String, u32>,
}

impl std::ops::Deref for Team {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

fn split(line: &str) -> (&str, Option<&str>, &str) {
    let (commits, rest) = line.split_once(' ').unwrap_or((line, ""));
    let (commit, parent) = commits.split_once('^').map_or((commits, None), |(commit, parent)| (commit, Some(parent)));
    (commit, parent, rest)
}

impl Team {
    pub fn new() -> Self {
        let project = Project::new();
        project.settings("");
        Self { project, commits: HashMap::new(), tips: HashMap::new(), attempts: HashMap::new() }
    }

    /// Commits to `main` that no job runs.
    pub fn commit(&mut self, names: &str) {
        names.split(' ').for_each(|name| self.commit_to("main", name, None));
    }

    pub fn commit_to(&mut self, branch: &str, name: &str, parent: Option<&str>) {
        if !self.commits.contains_key(name) {
            let tip = self.tips.insert(branch.to_owned(), name.to_owned());
            self.commits.insert(name.to_owned(), (parent.map(str::to_owned).or(tip), self.now()));
            self.tick();
        }
    }

    fn ancestors(&self, name: &str) -> Vec<Sha> {
        let parent = |name: &str| self.commits[name].0.as_deref();
        std::iter::successors(parent(name), |name| parent(name)).take(100).map(commit_named).collect()
    }

    pub fn manifest(&self, commit: &str, base: Option<&str>, event: &str) -> Manifest {
        let mut manifest = Manifest {
            suite: Some("kernels".to_owned()),
            device: Some("h100".to_owned()),
            commit: Some(commit_named(commit)),
            committed: Some(self.commits[commit].1),
            ancestors: self.ancestors(commit),
            base: base.map(commit_named),
            base_committed: base.map(|base| self.commits[base].1),
            base_ancestors: base.map(|base| self.ancestors(base)).unwrap_or_default(),
            event: Some(event.to_owned()),
            started: Some(self.now()),
            ..Manifest::default()
        };
        manifest.environment.set("driver", "550.54.14");
        manifest
    }

    /// Each upload of one job is its next attempt.
    #[track_caller]
    pub fn job(&mut self, mut manifest: Manifest, flags: &str, cases: &str) -> i64 {
        let flag = |word: &str| if word.starts_with("--") { word.to_owned() } else { format!("--env={word}") };
        apply_flags(flags.split_whitespace().map(flag), &mut manifest);
        manifest.environment.0.retain(|_, value| !value.is_empty());
        let Manifest { suite, device, commit, pr, branch, shard, .. } = &manifest;
        let attempts = self.attempts.entry(format!("{:?}", (suite, device, commit, pr, branch, shard))).or_default();
        *attempts += 1;
        manifest.attempt = Some(*attempts);
        self.send(&manifest, report(cases))
    }

    #[track_caller]
    pub fn trunk(&mut self, line: &str, cases: &str) -> i64 {
        self.branch("main", line, cases)
    }

    /// A run of each of the commits, one after the other. Returns the last.
    #[track_caller]
    pub fn trunks(&mut self, names: &str, flags: &str, cases: &str) -> i64 {
        names.split(' ').fold(0, |_, name| self.trunk(&format!("{name} {flags}"), cases))
    }

    #[track_caller]
    pub fn branch(&mut self, branch: &str, line: &str, cases: &str) -> i64 {
        let (commit, parent, flags) = split(line);
        self.commit_to(branch, commit, parent);
        let manifest = Manifest { branch: Some(branch.to_owned()), ..self.manifest(commit, None, "push") };
        self.job(manifest, flags, cases)
    }

    /// `line` starts with `BASE` or `HEAD^BASE`. The first head is called `prN`.
    #[track_caller]
    pub fn pr(&mut self, number: u64, line: &str, cases: &str) -> i64 {
        let (first, second, flags) = split(line);
        let (head, base) = second.map_or((format!("pr{number}"), first), |base| (first.to_owned(), base));
        let branch = format!("pr/{number}");
        self.commit_to(&branch, &head, (!self.tips.contains_key(&branch)).then_some(base));
        let manifest = self.manifest(&head, Some(base), "pull_request");
        self.job(Manifest { pr: Some(number), target: Some("main".to_owned()), ..manifest }, flags, cases)
    }

    #[track_caller]
    pub fn queue(&mut self, number: u64, commit: &str, base: &str, cases: &str) -> i64 {
        self.commit_to("queue", commit, Some(base));
        let branch = Some(format!("gh-readonly-queue/main/pr-{number}-{}", commit_named(base)));
        self.job(Manifest { branch, ..self.manifest(commit, Some(base), "merge_group") }, "", cases)
    }

    /// Trials of a commit for a run, one for each set of cases, which are all that they report.
    #[track_caller]
    pub fn trials(&mut self, run: i64, line: &str, each: &[&str]) {
        let (commit, _, flags) = split(line);
        for cases in each {
            let manifest =
                Manifest { trial_of: Some(RunId(run)), filtered: true, ..self.manifest(commit, None, "push") };
            self.job(manifest, flags, &junit(cases));
        }
    }

    /// A trial in which no filter left tests out.
    pub fn whole_trial(&mut self, run: i64, line: &str, cases: &str) {
        let (commit, _, flags) = split(line);
        self.job(Manifest { trial_of: Some(RunId(run)), ..self.manifest(commit, None, "push") }, flags, &junit(cases));
    }

    /// The name of the commit that a verdict blames for a test.
    pub fn culprit(&self, run: i64, test: &str) -> Option<&str> {
        let verdict = self.verdict(run);
        let culprit = items(&verdict["changes"]).iter().find(|change| change["test"] == test)?["culprit"].as_str()?;
        self.commits.keys().find(|name| commit_named(name).as_str() == culprit).map(String::as_str)
    }

    /// The last run of `main` as it stands.
    pub fn tip(&self) -> i64 {
        let StoredRun { repo, lane, .. } = self.run(1);
        let history = self.meanwhile(async |bot| bot.store.history(repo, lane).await);
        history.timeline().latest("main", 1)[0].id.0
    }

    /// Whether a test is red in an environment that `main` is in use in.
    pub fn has_red_in_use(&self) -> bool {
        let stacks = self.administer(async |bot, repo| {
            let history = bot.store.history(repo.id, bot.store.lanes(repo.id).await?[0].id).await?;
            bot.states().stacks_in_use(repo, &history.timeline(), "main").await
        });
        stacks.unwrap().iter().any(|stack| stack.may_be_red())
    }

    pub fn end(&self, run: i64) -> String {
        text(&self.verdict(run)["conclusion"]).to_owned()
    }

    /// A test's kind of change and its cause, as "new-fail code".
    #[track_caller]
    pub fn of(&self, run: i64, test: &str) -> String {
        let verdict = self.verdict(run);
        let change = items(&verdict["changes"]).iter().find(|change| change["test"] == test).expect("no change");
        format!("{} {}", text(&change["kind"]), change["cause"].as_str().unwrap_or_default()).trim().to_owned()
    }

    /// The conclusion of a PR's check, or "waiting".
    #[track_caller]
    pub fn gate(&self, pr: u64) -> String {
        self.check(pr).split(':').next().unwrap().to_owned()
    }

    /// Each issue as "open: TITLE".
    pub fn titles(&self) -> Vec<String> {
        self.issues().iter().map(|issue| Vec::from_iter(issue.lines().take(2)).join(": ")).collect()
    }

    /// Each issue's state.
    pub fn states(&self) -> Vec<String> {
        self.issues().iter().map(|issue| issue.lines().next().unwrap().to_owned()).collect()
    }
}
