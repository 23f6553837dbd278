//! The lines that pytest-sugar prints in place of pytest's.

use super::grammar::{Outcome, Word};

patterns! {
    /// With `-v` it starts with a test, and else with a file. It is printed again whenever it changes.
    PROGRESS = r"^ (?:(?<file>\S+?)(?:::(?<test>.+))? (?<symbols>[✓⨯ₓsxXR?]+))?[ ✓⨯ₓsxXR?]*?\d+%(?:$| [ ▏▎▍▌▋▊▉█]*(?<rest>.*))";
    WORKER = r"^\[gw\d+\] [A-Za-z]+ \S+\.py$";
    RESULTS = r"^Results \([\d.:hms ]+\):$";
    COUNT = r"^ +(\d+ (?:x?passed|x?failed|error|skipped|rerun|deselected))$";
}

pub fn opens(line: &str) -> bool {
    line.starts_with("Test session starts (platform: ")
}

pub struct Progress<'a> {
    pub id: Option<String>,
    pub outcomes: Vec<Outcome>,
    /// Output that follows the bar on its line.
    pub rest: &'a str,
}

pub fn progress(line: &str) -> Option<Progress<'_>> {
    if WORKER.is_match(line) {
        return Some(Progress { id: None, outcomes: Vec::new(), rest: "" });
    }
    let found = line.contains('%').then(|| PROGRESS.captures(line))??;
    let id = found.name("test").map(|test| {
        let (path, parameters) = test.as_str().split_at(test.as_str().find('[').unwrap_or(test.len()));
        format!("{}::{}{parameters}", &found["file"], path.replace('.', "::"))
    });
    let word = |symbol| match symbol {
        '✓' => Word::Passed,
        '⨯' => Word::Failed,
        's' => Word::Skipped,
        'x' => Word::Xfail,
        'X' => Word::Xpass,
        'R' => Word::Rerun,
        _ => Word::Error,
    };
    let symbols = found.name("symbols").map_or("", |symbols| symbols.as_str()).chars();
    let outcomes = symbols.map(|symbol| Outcome { word: word(symbol), seconds: None, is_certain: true }).collect();
    Some(Progress { id, outcomes, rest: found.name("rest").map_or("", |rest| rest.as_str()) })
}

pub fn starts_totals(line: &str) -> bool {
    line.starts_with("Results (") && RESULTS.is_match(line)
}

/// One of the totals, such as `2 passed`.
pub fn count(line: &str) -> Option<&str> {
    Some(COUNT.captures(line)?.get(1)?.as_str())
}
