//! The worked examples of docs/verdicts.md, played as they are written.

use super::*;

/// Plays a row such as `| PR | b, on a | toolkit 12.4 | fails |`, and returns its run.
fn play(team: &mut Team, row: &str) -> i64 {
    let [_, role, commits, place, result, _] = Vec::from_iter(row.split('|').map(str::trim))[..] else {
        panic!("{row}")
    };
    let cases = match result {
        "passes" => String::new(),
        "fails" => GEMM_FAILS.to_owned(),
        "fails, as marked" => "gemm xfail".to_owned(),
        "passes, though marked" => "gemm xpass".to_owned(),
        "loses the GPU" => failing_from("gemm", LOST),
        "skips, with most others" => suite()[4..].iter().map(|test| format!("{test} skip;")).collect(),
        other => panic!("{other}"),
    };
    let line = format!("{} {}", commits.replace(", on ", "^"), place.replace(' ', "="));
    match role {
        "PR" => team.pr(7, &line, &cases),
        "control" => team.trunk(&format!("{line} --control"), &cases),
        _ => team.trunk(&line, &cases),
    }
}

#[test]
fn each_worked_example_ends_as_the_manual_says() {
    let page = include_str!("../../../../docs/verdicts.md");
    let examples = Vec::from_iter(page.split("\n### ").filter(|section| section.contains("| Run | Commit |")));
    assert!(examples.len() >= 10);
    for example in examples {
        let mut team = Team::new();
        if let Some((_, rest)) = example.split_once("expect `gemm` to fail `") {
            team.settings(&format!("[[expect]]\ntests = 'gemm'\n{}", rest.split('`').next().unwrap()));
        }
        let run = example.lines().filter(|line| line.starts_with('|')).skip(2).fold(0, |_, row| play(&mut team, row));
        let cause = match team.of(run, "gemm").split_once(' ') {
            Some((_, cause)) => format!("and the cause `{cause}`"),
            None => "with no cause".to_owned(),
        };
        assert_has(example, &[&format!("The conclusion is `{}`, {cause}.", team.end(run))]);
    }
}
