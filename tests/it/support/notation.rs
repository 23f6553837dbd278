//! The story notation: a run, and its report, in a line each. The tests of the rules and of the binary share it.

use quick_xml::escape::escape;

/// JUnit from cases such as `a; b fail 7 ulp; c skip`: a name, a status and a message.
pub fn junit(cases: &str) -> String {
    let case = |text: &str| {
        let mut words = text.trim().splitn(3, ' ');
        let (name, status, message) =
            (words.next().unwrap(), words.next().unwrap_or("pass"), escape(words.next().unwrap_or("wrong result")));
        let result = match status {
            "pass" => String::new(),
            "fail" => format!(r#"<failure message="{message}"/>"#),
            "error" => format!(r#"<error message="{message}"/>"#),
            "timeout" | "xpass" => format!(r#"<failure type="{status}"/>"#),
            "skip" | "xfail" => format!(r#"<skipped type="{status}"/>"#),
            "flaky" => format!(r#"<flakyFailure message="{message}"/>"#),
            other => panic!("no status {other}"),
        };
        format!(r#"<testcase name="{}">{result}</testcase>"#, escape(name))
    };
    format!(
        "<testsuite name=\"s\">{}</testsuite>",
        cases.split(';').filter(|text| !text.trim().is_empty()).map(case).collect::<String>()
    )
}

/// A commit named by a few hex digits.
pub fn sha(name: &str) -> String {
    format!("{name:0<40}")
}

/// The flags in a line such as `h100/fast-math pr7@b^a toolkit=13.0 --attempt=2`: a lane, whose
/// suite is `kernels`; a branch, `control` or `prN` with a commit and its parent or base; and the rest.
/// `started` is in seconds since 1970.
pub fn flags(line: &str, started: i64) -> Vec<String> {
    let mut words = line.split_whitespace();
    let (lane, place) = (words.next().unwrap(), words.next().unwrap());
    let (device, variant) = lane.split_once('/').unwrap_or((lane, ""));
    let (role, commits) = place.split_once('@').unwrap();
    let (commit, parent) =
        commits.split_once('^').map_or((commits, None), |(commit, parent)| (commit, Some(sha(parent))));
    let mut flags =
        vec![format!("--device={device}"), format!("--variant={variant}"), format!("--commit={}", sha(commit))];
    match role.strip_prefix("pr") {
        Some(pr) => flags.extend([format!("--pr={pr}"), format!("--base={}", parent.unwrap())]),
        None if role == "control" => flags.extend(["--branch=main".to_owned(), "--control".to_owned()]),
        None => flags
            .extend([format!("--branch={role}")].into_iter().chain(parent.map(|parent| format!("--parent={parent}")))),
    }
    if !line.contains("--suite") {
        flags.push("--suite=kernels".to_owned());
    }
    if !line.contains("--started") {
        flags.push(format!("--started={started}"));
    }
    flags.extend(words.map(|word| if word.starts_with("--") { word.to_owned() } else { format!("--env={word}") }));
    flags
}
