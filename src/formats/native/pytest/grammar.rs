//! The lines on which pytest names a test or gives its outcome.

use crate::model::Status;
const WORD: &str = concat!(
    r"(?<word>PASSED|FAILED|ERROR|XFAIL|XPASS|SKIPPED|RERUN|\('RERUN', \{.*?\}\)",
    r"|SUB(?:PASS|FAIL|SKIP|XFAIL|XPASS)[A-Z]*(?: ?\[.*?\])?(?: ?\(.*?\))?",
    // The plugin pytest-subtests describes the subtest first.
    r"|(?:\[.*?\] |\(.*?\) )+(?<subtest>SUB(?:PASS|FAIL|SKIP|XFAIL|XPASS)))",
);
/// PyTorch's conftest puts it after every outcome word.
const DURATION: &str = r"(?: \[(?<seconds>\d+\.\d+)s\])?";
/// The right-hand column, in each `console_output_style`.
const PROGRESS: &str = r"\[ *\d+(?:%|/\d+)\]|[\d.]+[um]?s$|\d+[hm] \d+[ms]$";
const ID: &str = r"[^\s\[]+\.\w+::[^\s\[]+";

patterns! {
    STARTS_WITH_ID = &format!("^{ID}");
    /// A parameter can hold anything, so the outcome after it is the surest sign of its end.
    ID_AND_OUTCOME = &format!(r"^({ID}\[.*?\]\S*)(?: <- \S+)? {WORD}{DURATION}(?: \(.*)?(?: +(?:{PROGRESS}))?$");
    /// Under `-vv`, the file from which a test is inherited.
    ORIGIN = r"^<- \S+ ?";
    LEADING = &format!(r"^{WORD}{DURATION}(?: \(.*?\))?(?: +(?<progress>{PROGRESS})(?<rest>.*)| \(.*)?$");
    /// Output that is not captured need not end its line.
    TRAILING = &format!(r"{WORD}{DURATION}(?: \(.*\))?(?: +(?<progress>{PROGRESS}))?$");
    GLUED = r"^(?<word>PASSED|FAILED)(?<rest>[A-Za-z].*)$";
    OUTCOME_FIRST = &format!(
        r"^(?:\[gw\d+\] (?:(?:\[[ \d%/]+\]|[\d.]+[um]?s) +)?)?{WORD}{DURATION} (?:at (?:setup|teardown) of )?(?<rest>[^\s\[]+(?:\.py|::).*)$"
    );
    /// A worker's outcome or its end, which xdist prints without regard for what is on the line already.
    FROM_WORKER = &format!(r"\[gw\d+\] (?:node down: |\[[ \d%/]+\] {WORD})");
    SUBTEST_COUNT = r"^[Cc]ontains \d+ failed subtests?$";
    GAVE_UP = r"^(?:=+ xdist: )?(maximum crashed workers reached: \d+|worker gw\d+ crashed and worker restarting disabled)";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Word {
    Passed,
    Failed,
    Error,
    Xfail,
    Xpass,
    Skipped,
    Rerun,
    /// A subtest that did not fail, which says nothing of its test.
    Subtest,
    SubtestXfail,
}

impl Word {
    /// Its test goes on.
    pub fn is_of_subtest(self) -> bool {
        matches!(self, Self::Subtest | Self::SubtestXfail)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    pub word: Word,
    pub seconds: Option<f32>,
    /// It stands beside something that only pytest prints, so it is not the test's own output.
    pub is_certain: bool,
}

impl Outcome {
    fn of(found: &regex::Captures<'_>) -> Self {
        let word = match found.name("subtest").map_or(&found["word"], |word| word.as_str()) {
            "PASSED" => Word::Passed,
            "ERROR" => Word::Error,
            "XFAIL" => Word::Xfail,
            "XPASS" => Word::Xpass,
            "SKIPPED" => Word::Skipped,
            word if word == "FAILED" || word.starts_with("SUBFAIL") => Word::Failed,
            word if word.starts_with("SUBXFAIL") => Word::SubtestXfail,
            word if word.starts_with("SUB") => Word::Subtest,
            _ => Word::Rerun,
        };
        let seconds = found.name("seconds").and_then(|seconds| seconds.as_str().parse().ok());
        Self { word, seconds, is_certain: seconds.is_some() || found.name("progress").is_some() }
    }
}

/// The length of the name at the start of a text: up to the first space outside brackets.
pub fn name_length(text: &str) -> usize {
    let mut depth = 0_usize;
    let is_end = |c: char| {
        depth = match c {
            '[' => depth + 1,
            ']' => depth.saturating_sub(1),
            _ => depth,
        };
        c == ' ' && depth == 0
    };
    let end = text.find(is_end);
    end.or_else(|| if depth > 0 { text.find("] ").map(|at| at + 1) } else { None }).unwrap_or(text.len())
}

/// The node id with which `-v` starts a test's line, and the rest of the line.
pub fn started(line: &str) -> Option<(&str, &str)> {
    if !line.contains("::") || !STARTS_WITH_ID.is_match(line) {
        return None;
    }
    let length = ID_AND_OUTCOME.captures(line).map_or_else(|| name_length(line), |found| found[1].len());
    let rest = line[length..].trim_start();
    Some((&line[..length], &rest[ORIGIN.find(rest).map_or(0, |origin| origin.end())..]))
}

/// The outcome in what follows a test's id, on its line or a later one, and the output that follows the outcome.
pub fn outcome(text: &str) -> Option<(Outcome, &str)> {
    let trailing = || {
        let found = TRAILING.captures(text)?;
        let follows_space = text[..found.get(0)?.start()].ends_with(' ');
        (Outcome::of(&found).is_certain || !follows_space).then_some(found)
    };
    let found = LEADING.captures(text).or_else(trailing).or_else(|| GLUED.captures(text))?;
    Some((Outcome::of(&found), found.name("rest").map_or("", |rest| rest.as_str())))
}

/// A line of the summary or of an xdist worker: the outcome, the node id and the message.
pub fn outcome_first(line: &str) -> Option<(Outcome, &str, &str)> {
    let found = OUTCOME_FIRST.captures(line)?;
    let text = found.name("rest")?.as_str();
    // A parameter can hold the separator too.
    let parameters = text.find('[').unwrap_or(text.len());
    let is_outside = |(at, _): &(usize, &str)| *at < parameters || text[..*at].ends_with(']');
    let (id, message) =
        text.match_indices(" - ").find(is_outside).map_or((text, ""), |(at, _)| (&text[..at], &text[at + 3..]));
    Some((Outcome::of(&found), id, message))
}

/// Parts a line from the xdist worker's line that ends it.
pub fn split_worker_line(line: &str) -> Option<(&str, &str)> {
    let start = line.contains("[gw").then(|| FROM_WORKER.find(line))??.start();
    Some((line[..start].trim_end(), &line[start..]))
}

/// What pytest says of a test in which only subtests failed.
pub fn only_counts_subtests(message: &str) -> bool {
    SUBTEST_COUNT.is_match(message)
}

/// The problem, if the line says that xdist will not replace a crashed worker.
pub fn gave_up(line: &str) -> Option<String> {
    Some(format!("xdist gave up, so some tests may not have run: {}", &GAVE_UP.captures(line)?[1]))
}

/// How xdist's message for a crash starts.
pub const WORKER_CRASHED: &str = "worker 'gw";

/// What pytest's message for a failed test says it really was.
pub fn failure(message: &str) -> Option<Status> {
    let message = message.strip_prefix("Failed: ").map_or((false, message), |rest| (true, rest));
    match message {
        (_, text) if text.starts_with("[XPASS(") || text.starts_with("Unexpected success") => Some(Status::Xpass),
        (true, text) if text.starts_with("Timeout >") || text.starts_with("Timeout (>") => Some(Status::Timeout),
        (false, text) if text.starts_with(WORKER_CRASHED) => Some(Status::Error),
        _ => None,
    }
}
