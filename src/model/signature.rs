//! The line that states a failure, without what differs from one run to the next.

use super::text::{one_line, shorten};
use regex::Captures;
use std::collections::BTreeSet;

patterns! {
    /// Lines with which harnesses frame a failure.
    FRAME = concat!(
        r"^(?:-+|\^+|Script:|Exit Code: .*|Command Output.*|(?i:fail|failed|failure|error):?|unknown file",
        r"|(?:# |: ')?RUN: .*|# executed command.*|# [.`]-.*|# (?:note|error): command .*|[+$] .*|error: command failed.*",
        r"|\S+:\d+:?|thread '.*' .*panicked at .*|note: run with .*|Traceback .*|[A-Za-z]*Error:?",
        r"|pid: \[.*|(?:start|end) time: .*)$"
    );
    STATES_FAILURE = concat!(
        r"(?i-u)error|fail|mismatch|assert|expected|exceed|differ|not equal|not close|exception|panic",
        r"|time[d ]*out|segmentation|abort|\blost\b|\bnan\b|\binf\b|!=| > "
    );
    /// What makes a failure another failure, wherever in the message it stands.
    TRAIT = concat!(
        r"(?-u)\b(?:(?i:nan|inf)|SIG(?:SEGV|ABRT|BUS|FPE|ILL|KILL)|Segmentation fault|(?:cuda|hip)Error[A-Z]\w+",
        r"|[A-Z_]+_ERROR_[A-Z_]+|CL_(?:INVALID|OUT_OF)_[A-Z_]+|Exit Code: (?:-\d+|1[3-9]\d))\b"
    );
    PATH = concat!(
        r#"(?<lead>^|[\s'"(=])(?:[A-Za-z]:)?"#,
        r#"(?:(?<temporary>[^\s'"(=:]*[/\\](?i:_?te?mp|var/folders)[/\\][^\s'"):,]*)|(?:[/\\][\w.+@~-]+)+[/\\])"#
    );
    NUMBER = concat!(
        // "max error 7" is a measurement, though "CUDA error 7" is a code.
        r"(?i-u)(?<measure>\b(?:max\w*|min\w*|abs\w*|rel\w*|mean|total|rms|ulp|largest|worst)[ _]err(?:or)?[ :=]*)[-+]?\d[\d.]*(?:e[-+]?\d+)?",
        r"|(?<code>\b(?:code|status|errno|signal|returned)[ :=(]*-?(?:0x[0-9a-f]+|\d+)(?:$|[ ):,;]|\.(?: |$))",
        r"|\b(?:error|err|failed|failed with)[ :=(]*-?(?:0x[0-9a-f]{1,8}|\d{1,4})(?:\.?$|[):;]|, | \(| at | in | from ))",
        r"|[-+]?\b(?:0x[0-9a-f]+(?:\.[0-9a-f]*)?(?:p[-+]?\d+)?|[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{12,}\b|\d+(?:[.,]\d+)*\.?(?:e[-+]?\d+)?)"
    );
    NUMBERS = r"#(?:[, ]+(?:#|\.\.\.))+";
    COLOUR = r"(?:\x1b|#x1B|\\x1[bB]|\[NON-XML-CHAR-0x1B\])?\[[0-9;]+m";
}

/// The lines that a test itself wrote.
fn own_lines(message: &str) -> impl Iterator<Item = &str> {
    let mut echo = false;
    message.lines().map(str::trim).filter_map(move |line| {
        // lit repeats each command under its RUN line.
        let repeated = std::mem::replace(&mut echo, line.starts_with("# RUN: at line"));
        let line = line.strip_prefix("# |").or_else(|| line.strip_prefix("E  ")).unwrap_or(line).trim();
        (!repeated && !line.is_empty() && !FRAME.is_match(line)).then_some(line)
    })
}

/// The line that states a failure, as it was written.
pub fn statement(message: &str) -> &str {
    let stated = own_lines(message).find(|line| STATES_FAILURE.is_match(line));
    let line = stated.or_else(|| own_lines(message).next()).unwrap_or_default();
    line.strip_prefix("Failed: ").unwrap_or(line)
}

/// A short piece of a message that has its statement in it.
pub fn gist(message: &str) -> String {
    let at = message.find(statement(message)).filter(|at| *at > 1000).unwrap_or(0);
    shorten(&message[at..], 1500)
}

pub fn signature(message: &str) -> String {
    let message = COLOUR.replace_all(message, "");
    let mut signature = mask(statement(&message));
    let exit = message.lines().filter(|line| line.starts_with("Exit Code: ")).take(1);
    let traits: BTreeSet<&str> =
        own_lines(&message).chain(exit).flat_map(|line| TRAIT.find_iter(line).map(|found| found.as_str())).collect();
    for found in traits {
        if !signature.contains(found) {
            signature = format!("{signature} [{found}]");
        }
    }
    signature.trim().to_owned()
}

fn mask(line: &str) -> String {
    let line = one_line(&shorten(line, 2000)).replace("-nan", "nan");
    let line = PATH.replace_all(&line, |found: &Captures<'_>| {
        format!("{}{}", &found["lead"], found.name("temporary").map_or("", |_| "<tmp>"))
    });
    let line = NUMBER.replace_all(&line, |found: &Captures<'_>| match found.name("code") {
        Some(code) => code.as_str().to_owned(),
        None => format!("{}#", found.name("measure").map_or("", |words| words.as_str())),
    });
    let words: Vec<&str> = line.split_whitespace().collect();
    shorten(&NUMBERS.replace_all(&words.join(" "), "#"), 300)
}

#[cfg(test)]
mod tests {
    use super::signature;

    #[test]
    fn what_varies_between_runs_is_masked() {
        for (a, b) in [
            ("exp f32: max error 7.729 ulp > 3 ulp", "exp f32: max error 12 ulp > 3 ulp"),
            ("max error 7", "max error 9"),
            ("error: 37 of 100 values differ", "error: 4 of 100 values differ"),
            ("[MUL_MAT] ERR = 0.000310 > 0.0001", "[MUL_MAT] ERR = 1.2e+03 > 0.0001"),
            ("fault at 0x7ffe12 in /tmp/pytest-of-ci/pytest-3/a.so", "fault at 0x55aa in /tmp/tmpx_9/b.so"),
            (r"cannot open C:\Users\ci\Temp\k1.bin", r"cannot open C:\Users\ci\Temp\zz.bin"),
            ("got [1.5, -2, 3], expected 0", "got [7], expected -1"),
            ("/work/1/src/a.cu:12: assertion failed", "/home/ci/src/a.cu:40: assertion failed"),
            ("\x1b[1;31mFAIL\x1b[0m after 12ms", "FAIL after 130ms"),
        ] {
            assert_eq!(signature(a), signature(b));
        }
    }

    #[test]
    fn dtypes_codes_and_non_numbers_are_kept() {
        for (a, b) in [
            ("exp f16: 7 ulp > 3 ulp", "exp f32: 7 ulp > 3 ulp"),
            ("max error 7 ulp", "max error nan ulp"),
            ("mismatch: got inf", "mismatch: got NaN"),
            ("CUDA error 700", "CUDA error 719"),
            ("clFinish failed: -5", "clFinish failed: -36"),
            ("exit code 1", "exit code 139"),
            (
                "Expected equality of these values:\n  got\n  Which is: 2",
                "Expected equality of these values:\n  got\n  Which is: nan",
            ),
            ("Exit Code: 1\n\n# | starting", "Exit Code: -11\n\n# | starting"),
        ] {
            assert_ne!(signature(a), signature(b));
        }
    }

    #[test]
    fn a_transcript_gives_the_line_that_states_the_failure() {
        let lit = "Exit Code: 1\n\nCommand Output (stdout):\n--\n# RUN: at line 1\nclang -Werror a.cpp\n\
                   # executed command: clang -Werror a.cpp\n# .---command stdout---\n# | max_ulp=1 PASS\n\
                   # | [EXP] inf mismatch: SYCL0=inf CPU=1.442383 FAIL\n# `---\n# error: command failed with exit status: 1";
        assert_eq!(signature(lit), "[EXP] inf mismatch: SYCL0=inf CPU=# FAIL");
    }
}
