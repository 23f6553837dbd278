//! Benchmarks on a pool of two real H200s, `a` and `b`, whose recorded timings are drawn at random.

use crate::bot::commands::accept_speed::accept_speed;
use crate::bot::stories::notation::{flags, sha};
use crate::bot::stories::project::{Project, apply_flags};
use crate::bot::stories::reading::*;
use crate::formats::write_junit;
use crate::judge::speed::tests::recordings::{Card, cards};
use crate::model::{Case, Manifest, Report, RunId, Status, Timing};
use std::cell::{Cell, RefCell};

const KERNELS: [&str; 3] = ["gemm/f32", "newton/f32", "gelu/f32"];

struct Pool {
    project: Project,
    cards: [Card; 2],
    random: RefCell<fastrand::Rng>,
    /// Trunk's commits are `1f`, `2f` and so on.
    tip: Cell<usize>,
}

impl std::ops::Deref for Pool {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Pool {
    fn empty() -> Self {
        Self { project: Project::new(), cards: cards(), random: fastrand::Rng::with_seed(7).into(), tip: Cell::new(0) }
    }

    /// After 20 steady runs.
    fn new() -> Self {
        let pool = Self::empty();
        pool.pushes(20, "driver=1", |_| 0.0);
        pool
    }

    /// One process, in which `gemm` takes so many percent more.
    fn process(&self, runner: &str, percent: f64) -> Vec<u8> {
        let (card, mut report, mut bytes) = (&self.cards[usize::from(runner == "b")], Report::default(), Vec::new());
        let levels = card.draw("same", &mut self.random.borrow_mut());
        for (name, more) in KERNELS.into_iter().zip([percent, 0.0, 0.0]) {
            let timing = Timing::seconds(levels[card.kernel(name)].exp() * (1.0 + more / 100.0));
            report.push(None, Case::new(name, Status::Pass).with_timing(timing)).unwrap();
        }
        write_junit(&report, &mut bytes).unwrap();
        bytes
    }

    fn run_on(&self, runner: &str, place: &str, percent: f64) -> i64 {
        self.upload(&format!("h200 {place} --runner={runner}"), self.process(runner, percent))
    }

    fn push(&self, runner: &str, environment: &str, percent: f64) -> i64 {
        let tip = self.tip.replace(self.tip.get() + 1);
        self.run_on(runner, &format!("main@{}f^{tip}f {environment}", tip + 1), percent)
    }

    /// On the runners by turns. Returns the first run.
    fn pushes(&self, count: usize, environment: &str, percent: impl Fn(&str) -> f64) -> i64 {
        let push = |_| {
            let runner = ["a", "b"][self.tip.get() % 2];
            (self.push(runner, environment, percent(runner)), self.settle()).0
        };
        Vec::from_iter((0..count).map(push))[0]
    }

    fn pr(&self, pr: u64, rest: &str, percent: f64) -> i64 {
        self.run_on("a", &format!("pr{pr}@{pr}a^{}f {rest}", self.tip.get()), percent)
    }

    /// So many trials for a run, of each commit at its speed.
    fn trials(&self, run: i64, turns: &[(usize, &str, f64)]) {
        let job = self.run(run).run;
        let runner = job.runner(None).unwrap();
        for (_, commit, percent) in turns.iter().flat_map(|turn| vec![turn; turn.0]) {
            let mut trial =
                Manifest { trial_of: Some(RunId(run)), environment: job.environment.clone(), ..Manifest::default() };
            apply_flags(
                flags(&format!("h200 main@{commit} --filtered --runner={runner}"), self.now().as_second()),
                &mut trial,
            );
            trial.branch = None;
            self.send(&trial, self.process(runner, *percent));
        }
    }

    fn duel(&self, run: i64, old: (&str, f64), new: (&str, f64)) {
        self.trials(run, &[(4, new.0, new.1), (8, old.0, old.1), (4, new.0, new.1)]);
    }

    fn titles(&self) -> Vec<String> {
        self.issues().iter().map(|issue| Vec::from_iter(issue.lines().take(2)).join(": ")).collect()
    }
}

#[test]
fn a_suspect_blocks_only_once_trials_confirm_it() {
    let pool = Pool::new();
    let pr = pool.pr(1, "driver=1", 12.0);
    assert_eq!(pool.told(pr), "success: maybe-slower gemm/f32");
    assert_has(&pool.comment(1), &["| `gemm/f32` | unconfirmed | +1", "1 run against trunk's last 10", "never blocks"]);
    pool.trials(pr, &[(4, "1a", 12.0), (8, "20f", 0.0)]);
    assert_eq!(pool.told(pr), "success: maybe-slower gemm/f32", "drift could have done that");
    pool.trials(pr, &[(4, "1a", 12.0)]);
    assert_eq!(pool.told(pr), "failure: slower gemm/f32 code");
    let change = &pool.verdict(pr)["changes"][0];
    let [low, ratio, high] =
        [&change["interval"][0], &change["ratio"], &change["interval"][1]].map(|n| n.as_f64().unwrap());
    assert!(low < 1.12 && 1.12 < high && (ratio - 1.12).abs() < 0.005, "{change}");
    assert_eq!(pool.check(1), "failure: This PR brings 1 slower benchmark, on 1 of 1 lane.");
    assert_has(&pool.comment(1), &["**✗ slower**", "8 trials against 8 of the old code", "slower = true"]);
    assert_eq!(
        pool.told(pool.pr(1, "driver=1 --attempt=2", 0.0)),
        "failure: slower gemm/f32 code",
        "a retest erases nothing"
    );
}

#[test]
fn trials_clear_a_spike_and_list_a_small_change_or_a_gain() {
    let pool = Pool::new();
    for (pr, run, real, told) in [
        (1, 9.0, 0.0, "success"),
        (2, 3.0, 3.0, "success: slower gemm/f32 code"),
        (3, -20.0, -20.0, "success: faster gemm/f32 code"),
    ] {
        let run = pool.pr(pr, "driver=1", run);
        pool.duel(run, ("20f", 0.0), (&format!("{pr}a"), real));
        assert_eq!(pool.told(run), told);
    }
    assert_eq!(pool.check(2), "success: This PR breaks nothing on 1 lane. It slows 1 benchmark.");
}

#[test]
fn the_check_is_not_green_while_the_job_measures() {
    let pool = Pool::new();
    let mut manifest = Manifest { settles_for: Some(1800), ..Manifest::default() };
    apply_flags(flags("h200 pr1@1a^20f driver=1 --runner=a --workflow-run=5", pool.now().as_second()), &mut manifest);
    let pr = pool.send(&manifest, pool.process("a", 8.0));
    assert_eq!(pool.check(1), "waiting: No verdict yet: a job is measuring speed.");
    pool.wait_hours(1);
    assert_eq!(
        (pool.check(1).starts_with("success"), pool.told(pr).as_str()),
        (true, "success: maybe-slower gemm/f32")
    );
}

#[test]
fn an_entry_accepts_the_slowdown_of_the_change_that_adds_it_and_no_later_one() {
    let pool = Pool::new();
    pool.settings("[[expect]]\ntests = 'gemm/*'\nslower = true");
    let pr = pool.pr(1, "driver=1", 10.0);
    pool.duel(pr, ("20f", 0.0), ("1a", 10.0));
    assert_eq!(pool.told(pr), "success: slower gemm/f32 code");
    pool.pushes(12, "driver=1", |_| 10.0);
    assert_eq!(pool.titles(), [""; 0]);
    let later = pool.pr(2, "driver=1", 20.0);
    pool.duel(later, ("32f", 10.0), ("2a", 20.0));
    assert_eq!(pool.told(later), "failure: slower gemm/f32 code");
    assert_eq!(
        pool.told(pool.ran("h200 pr3@3a^32f driver=1", "gemm/f32 fail; newton/f32; gelu/f32")),
        "failure: new-fail gemm/f32 code"
    );
}

#[test]
fn a_pr_is_not_blamed_where_its_base_is_as_slow() {
    let pool = Pool::new();
    let on_busy_card = pool.pr(1, "driver=1", 9.0);
    pool.duel(on_busy_card, ("20f", 9.0), ("1a", 9.0));
    assert_eq!(pool.told(on_busy_card), "success: maybe-slower gemm/f32");
    assert_has(&pool.comment(1), &["The old code takes the same"]);

    pool.run_on("a", "control@20f^19f driver=2", 9.0);
    let upgraded = pool.pr(2, "driver=2", 9.0);
    pool.duel(upgraded, ("20f", 9.0), ("2a", 9.0));
    assert_eq!(pool.told(upgraded), "success: slower gemm/f32 environment");

    let own_upgrade = pool.pr(3, "driver=3 --changed=Dockerfile", 9.0);
    pool.duel(own_upgrade, ("20f", 9.0), ("3a", 9.0));
    assert_has(&pool.told(own_upgrade), &["failure: slower gemm/f32"]);
}

#[test]
fn with_no_history_the_verdict_says_that_speed_is_not_judged_until_the_base_is_tried() {
    let pool = Pool::empty();
    pool.pushes(2, "", |_| 0.0);
    let pr = pool.pr(1, "", 30.0);
    assert_has(&pool.verdict(pr)["notes"].to_string(), &["The speed of 3 benchmarks is not judged"]);
    pool.duel(pr, ("2f", 0.0), ("1a", 30.0));
    assert_eq!((pool.told(pr).as_str(), items(&pool.verdict(pr)["notes"]).len()), ("failure: slower gemm/f32 code", 0));
}

#[test]
fn a_step_that_lasts_has_one_issue_which_closes_when_the_speed_is_back() {
    let pool = Pool::new();
    pool.pushes(2, "driver=1", |_| 8.0);
    pool.pushes(6, "driver=1", |_| 0.0);
    assert_eq!(pool.titles(), [""; 0], "two slow runs do not last");
    let first = pool.pushes(4, "driver=1", |_| 8.0);
    assert_eq!(pool.titles(), [""; 0], "after two spikes it takes two more");
    pool.pushes(1, "driver=1", |_| 8.0);
    assert_eq!(
        (pool.told(first).as_str(), pool.told(first + 1).as_str()),
        ("failure: slower gemm/f32 code", "success")
    );
    // Long enough for the fast runs to leave every window.
    pool.pushes(55, "driver=1", |_| 8.0);
    assert_eq!(pool.titles(), ["open: gemm/f32 is 8% slower on h200 since 1 January"]);
    assert_eq!(pool.stored_issues()[0].findings[0].onset.range, [sha("29f").parse().unwrap()]);
    assert_eq!(pool.told(pool.pr(1, "driver=1", 8.0)), "success");
    pool.pushes(3, "driver=1", |_| 0.0);
    assert_has(&pool.issues()[0], &["closed\n", "**Closed: fixed.**"]);
}

#[test]
fn two_steps_are_two_issues() {
    let pool = Pool::new();
    pool.pushes(6, "driver=1", |_| 10.0);
    pool.pushes(6, "driver=1", |_| 32.0);
    let slower = |percent| format!("open: gemm/f32 is {percent}% slower on h200 since 1 January");
    assert_eq!(pool.titles(), [slower(10), slower(20)]);
}

#[test]
fn a_nightly_job_proves_the_culprit_against_its_parent() {
    let pool = Pool::new();
    let mut manifest = Manifest::default();
    apply_flags(flags("h200 main@24f^23f driver=1 --runner=a", pool.now().as_second()), &mut manifest);
    manifest.ancestors = ["23f", "22f", "21f", "20f"].map(|name| sha(name).parse().unwrap()).into();
    let night = pool.send(&manifest, pool.process("a", 8.0));
    pool.duel(night, ("20f", 0.0), ("24f", 8.0));
    pool.trials(night, &[(2, "22f", 0.0), (2, "23f", 8.0)]);
    assert_eq!(pool.titles(), ["open: gemm/f32 is 8% slower on h200 since 1 January"]);
    pool.duel(night, ("22f", 0.0), ("23f", 8.0));
    assert_eq!(pool.titles(), ["open: gemm/f32 is 8% slower on h200 since 23f0000"]);
    pool.tip.set(24);
    pool.pushes(12, "driver=1", |_| 8.0);
    assert_eq!(pool.titles(), ["open: gemm/f32 is 8% slower on h200 since 23f0000"]);
}

#[test]
fn an_upgrade_that_costs_time_is_the_environment_and_a_rollback_ends_it() {
    let pool = Pool::new();
    let first = pool.run_on("a", "main@20f^19f driver=2", 8.0);
    pool.run_on("b", "main@20f^19f driver=2", 8.0);
    pool.pushes(8, "driver=2", |_| 8.0);
    assert_eq!(pool.told(first), "failure: slower gemm/f32 environment");
    assert_eq!(pool.titles(), ["open: gemm/f32 is 8% slower on h200 since driver 2"]);
    pool.pushes(8, "driver=1", |_| 0.0);
    assert_has(&pool.titles()[0], &["closed"]);
}

#[test]
fn an_upgrade_that_comes_with_a_commit_is_unknown_until_trials_run_the_old_code() {
    let pool = Pool::new();
    let first = pool.pushes(4, "driver=2", |_| 8.0);
    assert_eq!(pool.told(first), "failure: slower gemm/f32 unknown");
    pool.duel(first, ("20f", 8.0), ("21f", 8.0));
    assert_eq!((pool.told(first).as_str(), pool.titles().len()), ("failure: slower gemm/f32 environment", 1));
}

#[test]
fn one_card_that_slows_is_the_machine_and_a_new_slow_one_is_nothing() {
    let pool = Pool::new();
    (0..8).for_each(|_| _ = (pool.push("c", "driver=1", 9.0), pool.pushes(2, "driver=1", |_| 0.0)));
    assert_eq!(pool.titles(), [""; 0]);
    let first = pool.pushes(12, "driver=1", |runner| if runner == "a" { 9.0 } else { 0.0 });
    assert_eq!(pool.told(first), "failure: slower gemm/f32 machine");
    assert_eq!(pool.titles(), ["open: gemm/f32 is 9% slower on a bad runner, a"]);
    pool.pushes(6, "driver=1", |_| 0.0);
    assert_has(&pool.titles()[0], &["closed"]);
}

#[test]
fn small_steps_add_up_to_an_issue_and_an_accepted_speed_is_the_new_normal() {
    let pool = Pool::new();
    pool.pushes(12, "driver=1", |_| 2.5);
    pool.pushes(12, "driver=1", |_| 4.0);
    assert_eq!(pool.titles(), [""; 0]);
    pool.pushes(12, "driver=1", |_| 6.5);
    assert_eq!(pool.titles().len(), 1);
    assert_has(&pool.issues()[0], &["open\n", "several small steps", "Cause: code", "`/kernelwatch accept`"]);

    let issue = &pool.stored_issues()[0];
    let reply = pool.administer(async |bot, repo| accept_speed(&bot.issues(), repo, issue.id.unwrap(), issue).await);
    assert_eq!(reply.unwrap().unwrap(), "The new speed of 1 benchmark is normal from now on.");
    assert_has(&pool.issues()[0], &["closed\n", "the new speed is accepted"]);
    pool.wait_hours(40 * 24);
    pool.pushes(20, "driver=1", |_| 9.0);
    assert_eq!(pool.titles().len(), 1);
    pool.pushes(4, "driver=1", |_| 20.0);
    assert_has(&pool.titles()[1], &["open: gemm/f32 is 10% slower"]);
}

#[test]
fn a_neighbour_that_speeds_a_kernel_up_for_a_while_leaves_no_slowdown_behind() {
    let pool = Pool::new();
    pool.pushes(5, "driver=1", |_| -40.0);
    pool.pushes(14, "driver=1", |_| 0.0);
    assert_eq!(pool.titles(), [""; 0]);
}

#[test]
fn runners_with_a_new_name_for_each_job_are_one_pool() {
    let pool = Pool::empty();
    (0..24).for_each(|nth| _ = pool.push(&format!("pod-{nth}"), "", if nth < 20 { 0.0 } else { 15.0 }));
    assert_eq!(pool.titles(), ["open: gemm/f32 is 15% slower on h200 since 1 January"]);
    (24..27).for_each(|nth| _ = pool.push(&format!("pod-{nth}"), "", 0.0));
    assert_has(&pool.titles()[0], &["closed"]);
}

#[test]
fn a_tests_duration_is_no_benchmark() {
    let project = Project::new();
    let run = |nth: usize, seconds: f64| {
        let report = format!(r#"<testsuite><testcase name="gemm" time="{seconds}"/></testsuite>"#);
        project.upload(&format!("h200 main@{nth}f^{}f", nth - 1), report)
    };
    let runs = Vec::from_iter((1..=20).map(|nth| run(nth, if nth < 14 { 1.0 } else { 9.0 })));
    assert_eq!((project.told(runs[13]).as_str(), project.issues().len()), ("success", 0));
}

#[test]
fn a_slowdown_that_is_reverted_and_soon_lands_again_has_another_issue() {
    let pool = Pool::new();
    for (runs, percent) in [(4, 30.0), (4, 0.0), (8, 30.0)] {
        pool.pushes(runs, "driver=1", |_| percent);
    }
    let title = |state| format!("{state}: gemm/f32 is 30% slower on h200 since 1 January");
    assert_eq!(pool.titles(), [title("closed"), title("open")]);
}

#[test]
fn an_upgrade_soon_after_a_slowdown_does_not_hide_it() {
    let pool = Pool::new();
    let first = pool.pushes(2, "driver=1", |_| 30.0);
    pool.pushes(12, "driver=2", |_| 30.0);
    assert_eq!((pool.told(first).as_str(), pool.titles().len()), ("failure: slower gemm/f32 code", 1));
}

#[test]
fn a_step_across_runners_that_come_and_go_is_not_blamed_on_the_code_and_trials_clear_it() {
    let pool = Pool::empty();
    let runs = Vec::from_iter((0..20).map(|nth| pool.push(&format!("pod{nth}"), "", if nth < 15 { 0.0 } else { 9.0 })));
    assert_eq!(pool.told(runs[15]), "failure: slower gemm/f32 unknown");
    pool.duel(runs[15], ("15f", 9.0), ("16f", 9.0));
    assert_eq!(pool.told(runs[15]), "success");
}

#[test]
fn an_issue_closes_on_the_runner_that_has_replaced_the_others() {
    let pool = Pool::new();
    pool.pushes(4, "driver=1", |_| 30.0);
    for (percent, state) in [(30.0, "open"), (-5.0, "closed")] {
        (0..4).for_each(|_| _ = pool.push("c", "driver=1", percent));
        assert!(pool.titles()[0].starts_with(state));
    }
}

#[test]
fn a_failure_of_a_slow_benchmark_has_an_issue_of_its_own() {
    let pool = Pool::new();
    pool.pushes(4, "driver=1", |_| 30.0);
    let failing = r#"<testsuite><testcase name="gemm/f32"><failure message="wrong"/></testcase></testsuite>"#;
    let others = KERNELS[1..].iter().map(|name| format!(r#"<testcase name="{name}"/></testsuite>"#));
    let report = others.fold(failing.to_owned(), |report, case| report.replace("</testsuite>", &case));
    pool.upload("h200 main@25f^24f driver=1 --runner=a", report.into_bytes());
    assert_eq!(pool.titles().len(), 2);
}

#[test]
fn a_job_that_confirms_a_slowdown_stands_until_more_have_cleared_it() {
    let pool = Pool::new();
    let attempt = |attempt: usize, base: f64| {
        let run = pool.pr(1, &format!("driver=1 --attempt={attempt}"), 50.0);
        pool.duel(run, ("20f", base), ("1a", 50.0));
        pool.told(run).starts_with("failure")
    };
    assert_eq!([attempt(1, 50.0), attempt(2, 0.0), attempt(3, 50.0)], [false, true, false]);
}

#[test]
fn a_faster_card_or_driver_is_no_screen() {
    let pool = Pool::new();
    let is_doubted = |run: i64| pool.verdict(run).to_string().contains("is not judged");
    let known = is_doubted(pool.pr(1, "driver=1", 0.0));
    let on_new_card = is_doubted(pool.run_on("c", "pr2@2a^20f driver=1", 0.0));
    assert_eq!([known, on_new_card, is_doubted(pool.pr(3, "driver=2", 0.0))], [false, true, true]);
}
