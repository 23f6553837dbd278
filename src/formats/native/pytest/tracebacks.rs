//! The FAILURES and ERRORS sections, which say more than the summary's one line.

use super::grammar::{WORKER_CRASHED, name_length, only_counts_subtests};
use crate::formats::lines::Speaker;
use crate::formats::parts;
use crate::model::text::Excerpt;
use std::collections::{HashMap, VecDeque};

/// Later failures keep the summary's message.
const KEPT: usize = 100_000;
const OUTPUTS_KEPT: usize = 2000;

patterns! {
    HEADING = r"^[_―]+ (?<title>(?:ERROR (?<phase>at setup of|at teardown of|collecting) )?(?<name>.*[^_ ].*)) [_―]+$";
    /// Captured output follows, or a plugin's remark.
    SUBHEADING = r"^-+ .+ -+$";
    CAPTURED = r"^-+ Captured std(?:out|err) call -+$";
    EXIT_CODE = r"CalledProcessError: |ProcessExitedException: ";
    WORKER = r"^\[gw\d+\] \w+ -- Python ";
}

/// In the order of a message's parts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Failure,
    Subtest,
    Error,
}

struct Heading {
    kind: Kind,
    /// The test's name, without its file.
    name: String,
    title: String,
}

#[derive(Default)]
pub struct Tracebacks {
    /// The title and the text of each.
    by_heading: HashMap<(Kind, String), VecDeque<(String, String)>>,
    count: usize,
    heading: Option<Heading>,
    /// `None` once the captured output has begun.
    text: Option<Excerpt>,
    /// The exception says only that a child failed, so the captured output belongs to it.
    is_only_exit_code: bool,
    /// The headings are those of passing tests, with only their output.
    pub is_in_passes: bool,
    /// The captured output that is being printed.
    captured: Excerpt,
    /// That of each failure, by its test's heading.
    outputs: HashMap<String, String>,
    /// xdist's words for each test whose worker died, by its id.
    pub crashed: HashMap<String, String>,
}

/// A test's name as it stands above its traceback.
pub fn heading(id: &str) -> String {
    id.split_once("::").map_or(id.to_owned(), |(_, name)| {
        let (path, parameters) = name.split_at(name.find('[').unwrap_or(name.len()));
        path.replace("::", ".") + parameters
    })
}

impl Tracebacks {
    pub fn line(&mut self, line: &str) {
        if let Some(heading) = line.starts_with(['_', '―']).then(|| HEADING.captures(line)).flatten() {
            self.end();
            // A subtest's description follows its test's name.
            let (name, description) = heading["name"].split_at(name_length(&heading["name"]));
            let kind = match heading.name("phase") {
                Some(_) => Kind::Error,
                None if description.is_empty() => Kind::Failure,
                None => Kind::Subtest,
            };
            self.heading = Some(Heading { kind, name: name.to_owned(), title: heading["title"].to_owned() });
            self.is_only_exit_code = false;
            self.text = (!self.is_in_passes).then(Excerpt::default);
        } else if SUBHEADING.is_match(line) {
            match &mut self.text {
                Some(text) if self.is_only_exit_code && CAPTURED.is_match(line) => {
                    text.push_line(&parts::heading("output"))
                }
                _ => {
                    self.end_text();
                    self.capture(&format!("[{}]", line.trim_matches(['-', ' '])));
                }
            }
        } else if let Some(text) = &mut self.text
            && !WORKER.is_match(line)
        {
            self.is_only_exit_code |= line.starts_with("E ") && EXIT_CODE.is_match(line);
            text.push_line(line);
        } else if self.text.is_none() {
            self.capture(line);
        }
    }

    fn capture(&mut self, line: &str) {
        if self.heading.is_some() && !self.is_in_passes && self.outputs.len() < OUTPUTS_KEPT {
            self.captured.push_line(line);
        }
    }

    pub fn take_output(&mut self, id: &str) -> Option<String> {
        self.outputs.remove(&heading(id))
    }

    pub fn speaker(&self) -> Option<Speaker> {
        let name = &self.heading.as_ref()?.name;
        Some(if self.text.is_some() { Speaker::Nested } else { Speaker::Named(name.clone()) })
    }

    pub fn end(&mut self) {
        self.end_text();
        let captured = self.captured.finish();
        if let Some(heading) = self.heading.take()
            && captured.contains("[Captured ")
        {
            // A teardown's error repeats all that came before.
            self.outputs.insert(heading.name, captured);
        }
    }

    fn end_text(&mut self) {
        let Some((mut text, Heading { kind, name, title })) = self.text.take().zip(self.heading.as_ref()) else {
            return;
        };
        let text = text.finish();
        self.count += 1;
        if self.count > KEPT {
            return;
        }
        let crash = text.lines().next().filter(|line| line.starts_with(WORKER_CRASHED));
        match crash.and_then(|line| Some((line, line.split_once(" while running ")?.1))) {
            Some((line, id)) => _ = self.crashed.insert(id.trim_matches(['\'', '"']).to_owned(), line.to_owned()),
            None => self.by_heading.entry((*kind, name.clone())).or_default().push_back((title.clone(), text)),
        }
    }

    /// All that is under a test's headings, each part laid out as in pytest's JUnit: the exception, then the traceback.
    /// Also whether that is only errors. Where tests of several files share the name, each takes no more than `most`.
    pub fn take(&mut self, id: &str, most: usize) -> Option<(String, bool)> {
        let (name, mut message) = (heading(id), String::new());
        let (mut left, mut has_failure) = (most, false);
        for (kind, most_of_kind) in [(Kind::Failure, 1), (Kind::Subtest, usize::MAX), (Kind::Error, 2)] {
            let Some(held) = self.by_heading.get_mut(&(kind, name.clone())) else { continue };
            for (title, text) in held.drain(..held.len().min(most_of_kind).min(left)) {
                left -= 1;
                has_failure |= kind != Kind::Error;
                if !text.is_empty() && !only_counts_subtests(&text) {
                    let add = if kind == Kind::Subtest { parts::add_named } else { parts::add };
                    add(&mut message, &title, format!("{}\n{text}", exception(&text)).trim_start());
                }
            }
        }
        (!message.is_empty()).then_some((message, !has_failure))
    }
}

/// The last exception of a traceback: pytest marks its lines, and in a native one they follow the last frame.
fn exception(traceback: &str) -> String {
    let is_marked = |line: &&str| *line == "E" || line.starts_with("E  ");
    let mut marked: Vec<&str> =
        traceback.lines().rev().skip_while(|line| !is_marked(line)).take_while(is_marked).collect();
    marked.reverse();
    if !marked.is_empty() {
        return marked.iter().map(|line| line[1..].trim_start()).collect::<Vec<_>>().join("\n");
    }
    let after_frames = traceback.rsplit_once("\n  File \"").map_or("", |(_, rest)| rest);
    after_frames.lines().skip(1).find(|line| !line.starts_with(' ')).unwrap_or_default().to_owned()
}
