//! The FAILURES and ERRORS sections, which say more than the summary's one line.

use super::grammar::name_length;
use crate::model::text::Excerpt;
use std::collections::{HashMap, VecDeque};

/// Later failures keep the summary's message.
const KEPT: usize = 100_000;

patterns! {
    HEADING = r"^_+ (?:ERROR (?<phase>at setup of|at teardown of|collecting) )?(?<name>.*[^_ ].*) _+$";
    /// Captured output follows, or a plugin's remark.
    SUBHEADING = r"^-+ .+ -+$";
    WORKER = r"^\[gw\d+\] \w+ -- Python ";
}

#[derive(Default)]
pub struct Tracebacks {
    /// By whether it is an error, and by the heading, which leaves out the test's file.
    by_heading: HashMap<(bool, String), VecDeque<String>>,
    count: usize,
    current: Option<((bool, String), Excerpt)>,
}

impl Tracebacks {
    pub fn line(&mut self, line: &str) {
        if let Some(heading) = line.starts_with('_').then(|| HEADING.captures(line)).flatten() {
            self.end();
            // A subtest's description follows its test's name.
            let name = &heading["name"][..name_length(&heading["name"])];
            let key = (heading.name("phase").is_some(), name.to_owned());
            self.current = (self.count < KEPT).then(|| (key, Excerpt::default()));
        } else if SUBHEADING.is_match(line) {
            self.end();
        } else if let Some((_, text)) = self.current.as_mut()
            && !WORKER.is_match(line)
        {
            text.push_line(line);
        }
    }

    pub fn end(&mut self) {
        let Some((key, mut text)) = self.current.take() else { return };
        self.count += 1;
        self.by_heading.entry(key).or_default().push_back(text.finish());
    }

    /// The next message under a test's heading, laid out as in pytest's JUnit: the exception, then the traceback.
    pub fn take(&mut self, id: &str, is_error: bool) -> Option<String> {
        let name = id.split_once("::").map_or(id.to_owned(), |(_, name)| {
            let (path, parameters) = name.split_at(name.find('[').unwrap_or(name.len()));
            path.replace("::", ".") + parameters
        });
        let traceback = self.by_heading.get_mut(&(is_error, name))?.pop_front().filter(|text| !text.is_empty())?;
        Some(format!("{}\n{traceback}", exception(&traceback)).trim_start().to_owned())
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
