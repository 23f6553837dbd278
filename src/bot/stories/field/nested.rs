//! CTest runs a binary, and that runs cases.

use super::*;

const CASES: usize = 40;

/// How the binary `ops` fares. Its cases are `OP0` to `OP39`.
#[derive(Default, Clone, Copy)]
struct Ops<'a> {
    failing: &'a [usize],
    skipped: &'a [usize],
    /// The case that it dies in, and its last words.
    crash: Option<(usize, &'a str)>,
    is_verbose: bool,
}

fn failing(failing: &[usize]) -> Ops<'_> {
    Ops { failing, ..Ops::default() }
}

fn crashing(case: usize, words: &str) -> Ops<'_> {
    Ops { crash: Some((case, words)), ..Ops::default() }
}

fn case(number: usize) -> String {
    format!("ops: GPU0: OP{number}(type=f16)")
}

impl Ops<'_> {
    fn output(&self) -> String {
        let line = |case: usize| match (self.failing.contains(&case), self.skipped.contains(&case)) {
            (true, _) => format!("  OP{case}(type=f16): [OP{case}] NMSE = 0.0002 > 0.0001 FAIL\n"),
            (_, true) => format!("  OP{case}(type=f16): not supported [GPU0]\n"),
            _ => format!("  OP{case}(type=f16): OK\n"),
        };
        let (end, ending) = match self.crash {
            Some((case, words)) => (case, format!("  OP{case}(type=f16): {words}\n")),
            None if self.failing.is_empty() => (CASES, "1/1 backends passed\n".to_owned()),
            None => (CASES, "0/1 backends passed\n".to_owned()),
        };
        format!("Testing 1 devices\nBackend 1/1: GPU0\n{}{ending}", String::from_iter((0..end).map(line)))
    }

    fn log(&self) -> String {
        let result = match self.crash {
            Some(_) => "Subprocess aborted***Exception:",
            None if self.failing.is_empty() => "   Passed",
            None => "***Failed",
        };
        let (result, is_red) = (format!("2/2 Test #2: ops ....{result}  1.0 sec\n"), !result.contains("Passed"));
        let ops = match (self.is_verbose, is_red) {
            (true, _) => String::from_iter(self.output().lines().map(|line| format!("2: {line}\n"))) + &result,
            (false, true) => result + &self.output(),
            (false, false) => result,
        };
        format!(
            "=\nTest project /b\n    Start 1: rope\n1/2 Test #1: rope ....   Passed  0.1 sec\n    Start 2: ops\n{ops}\n\
             50% tests passed, {} tests failed out of 2\n",
            u8::from(is_red)
        )
    }
}

fn green() -> String {
    Ops::default().log()
}

#[test]
fn a_case_is_named_once_and_a_silent_pass_of_its_binary_fixes_it() {
    let mut team = Team::new();
    team.trunk("a", &green());
    let red = team.trunk("b", &failing(&[7]).log());
    assert_eq!(team.told(red), format!("failure: new-fail {} code", case(7)));
    assert_eq!(team.titles(), ["open: OP7(type=f16) fails on h100 since 1 January"]);
    assert_has(&team.issues()[0], &["./bin/ops -b GPU0 -o OP7 -p '^type=f16$'", "(ca97811) passes"]);
    team.trunk("c", &failing(&[7]).log());
    let fix = team.trunk("d", &green());
    assert_eq!(team.told(fix), format!("success: fixed {}", case(7)));
    team.trunks("e f", "", &green());
    assert_eq!(team.states(), ["closed"]);
}

#[test]
fn beside_a_case_that_stays_red_a_printed_pass_is_a_fix_and_a_skip_is_none() {
    let mut team = Team::new();
    team.trunk("a", &green());
    team.trunks("b c", "", &failing(&[1, 2, 3]).log());
    team.settle();
    team.trunks("d e f", "", &Ops { skipped: &[3], ..failing(&[1]) }.log());
    let [fixed, disabled] = [2, 3].map(|number| format!("\n\n- `{}` on `h100`\n", case(number)));
    assert_has(&team.issues()[0], &["open", &format!("#### Fixed{fixed}"), &format!("not fixed{disabled}")]);
}

#[test]
fn where_passes_are_printed_a_skipped_case_is_no_fix() {
    let verbose = |ops: Ops<'_>| Ops { is_verbose: true, ..ops }.log();
    let mut team = Team::new();
    team.trunk("a", &verbose(Ops::default()));
    team.trunks("b c", "", &verbose(failing(&[7])));
    team.settle();
    team.trunks("d e f", "", &verbose(Ops { skipped: &[7], ..Ops::default() }));
    assert_has(&team.issues()[0], &["open", "Disabled, not fixed"]);
}

#[test]
fn an_old_crash_is_not_new_at_another_case_unless_that_is_much_earlier() {
    const OLD: &str = "a.cpp:9: GGML_ASSERT(rows) failed";
    let mut team = Team::new();
    team.trunk("a", &green());
    team.trunk("b", &crashing(30, OLD).log());
    let again = team.trunk("c", &crashing(34, OLD).log());
    assert_eq!((team.end(again), team.of(again, &case(34))), ("success".into(), "still-failing".into()));
    assert_has(&team.verdict(again)["notes"].to_string(), &["ops stopped after 34 cases"]);
    assert_eq!(team.titles(), ["open: ops crashes on h100 since 1 January"]);
    let changed = [
        crashing(25, OLD),
        crashing(4, OLD),
        crashing(30, "a.cpp:9: GGML_ASSERT(columns) failed"),
        Ops { failing: &[2], ..crashing(30, OLD) },
    ];
    let ends = Vec::from_iter((1..).zip(changed).map(|(pr, ops)| {
        let run = team.pr(pr, "c", &ops.log());
        team.end(run)
    }));
    assert_eq!(ends, ["success", "failure", "failure", "failure"]);
}

#[test]
fn a_crash_neither_fixes_the_cases_behind_it_nor_shares_their_issue() {
    let mut team = Team::new();
    team.trunk("a", &green());
    team.trunks("b c", "", &failing(&[35]).log());
    for commit in 0..25 {
        team.trunk(&format!("d{commit}"), &crashing(30, "CUDA error: an illegal memory access was encountered").log());
        team.settle();
    }
    assert_eq!((team.states(), team.end(team.tip())), (vec!["open".to_owned(); 2], "success".into()));
    assert!(!team.issues()[0].contains("Disabled"));
    team.trunks("e f g", "", &green());
    assert_eq!(team.states(), ["closed"; 2]);
}

#[test]
fn a_crash_that_takes_most_of_the_usual_count_leaves_no_coverage() {
    let verbose = |ops: Ops<'_>| Ops { is_verbose: true, ..ops }.log();
    for (reached, end) in [(25, "success"), (8, "incomplete")] {
        let mut team = Team::new();
        team.trunk("a", &verbose(Ops::default()));
        let run = team.trunks("b c", "", &verbose(crashing(reached, "a.cpp:9: fatal error")));
        assert_eq!(team.end(run), end);
    }
}

/// Twenty runs of trunk, in which `ops` fails three times, at another case each time.
fn with_strays() -> Team {
    let mut team = Team::new();
    for commit in 0..20 {
        team.trunk(&format!("c{commit}"), &if commit % 6 == 3 { failing(&[commit]).log() } else { green() });
        team.settle();
    }
    team
}

#[test]
fn a_binary_that_fails_at_another_case_each_time_is_one_flaky_test() {
    let mut team = with_strays();
    assert_eq!(team.titles(), ["closed: OP3(type=f16) fails on h100 since 1 January", "open: ops is flaky on h100"]);
    team.pr(1, "c19", &failing(&[30]).log());
    assert_eq!(team.gate(1), "incomplete");
    team.pr(1, "c19", &green());
    assert_eq!(team.gate(1), "success");
    team.trunks("d e", "", &failing(&[31]).log());
    assert_eq!(team.titles()[2], "open: OP31(type=f16) fails on h100 since 1 January");
}

#[test]
fn a_flaky_binary_excuses_no_case_twice_nor_many_cases_nor_every_attempt() {
    let mut team = with_strays();
    let attempts: [&[&[usize]]; 3] = [&[&[30], &[30], &[]], &[&[30, 31, 32]], &[&[30], &[31], &[32], &[33], &[]]];
    for (pr, attempts) in (1..).zip(attempts) {
        attempts.iter().for_each(|cases| _ = team.pr(pr, "c19", &failing(cases).log()));
        assert_eq!(team.gate(pr), "failure", "{attempts:?}");
    }
}

#[test]
fn an_expectation_of_a_case_covers_the_binary_that_it_fails() {
    let mut team = Team::new();
    team.trunk("a", &green());
    team.settings("[[expect]]\ntests = 'ops: *OP7(*'");
    let runs = [team.pr(1, "a", &failing(&[7]).log()), team.pr(2, "a", &failing(&[7, 8]).log())];
    assert_eq!(runs.map(|run| team.end(run)), ["success", "failure"]);
}

#[test]
fn julia_s_sets_show_on_red_days_alone_and_are_not_lost_on_green_ones() {
    let heading = "=\nTest Summary: | Pass  Fail  Total\n";
    let green = format!("{heading}all           |   31           31\n");
    let sets = String::from_iter((10..40).map(|set| format!("  set{set}       |    1            1\n")));
    let red = format!("{heading}all           |   30     1     31\n{sets}  fft         |          1      1\n");
    let mut team = Team::new();
    team.trunk("a", &green);
    let broken = team.trunk("b", &red);
    team.trunk("c", &red);
    assert_eq!((team.told(broken), team.states()), ("failure: new-fail all: fft code".into(), vec!["open".into()]));
    let fix = team.trunk("d", &green);
    team.trunks("e f", "", &green);
    assert_eq!((team.told(fix), team.states()), ("success: fixed all: fft".into(), vec!["closed".into()]));
}
