//! Small reports, written in a line.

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
