//! The tests that have started and have no verdict. Worker threads keep several open, and a test's own
//! `Verifying...` looks like the start of another.

use crate::model::Unfinished;
use crate::model::text::Excerpt;

/// Worker threads keep a few tests open at once, not thousands.
const OPEN_AT_ONCE: usize = 256;

struct OpenTest {
    name: String,
    /// What was printed while it was the newest.
    said: Excerpt,
    /// It began inside a test that has ended since, so it is likely just a step of that one.
    is_likely_step: bool,
}

#[derive(Default)]
pub struct OpenTests {
    tests: Vec<OpenTest>,
    /// What was printed since the last verdict, outside any test.
    between: Excerpt,
    /// Tests have been seen to overlap.
    is_threaded: bool,
}

impl OpenTests {
    pub fn start(&mut self, name: &str) {
        if self.tests.len() >= OPEN_AT_ONCE {
            let Some(step) = self.tests.iter().position(|test| test.is_likely_step) else { return };
            self.tests.remove(step);
        }
        self.tests.push(OpenTest { name: name.to_owned(), said: Excerpt::default(), is_likely_step: false });
    }

    pub fn output(&mut self, line: &str) {
        let newest = self.tests.last_mut().filter(|test| !test.is_likely_step);
        newest.map_or(&mut self.between, |test| &mut test.said).push_line(line);
    }

    pub fn newest(&self) -> Option<String> {
        self.tests.last().filter(|test| !test.is_likely_step).map(|test| test.name.clone())
    }

    /// The open test whose name ends a word, which may have another thread's output stuck to its front.
    pub fn ending(&self, word: &str) -> Option<&str> {
        let ends = |name: &&str| word.strip_suffix(name).is_some_and(|lead| lead.is_empty() || lead.ends_with('.'));
        self.tests.iter().map(|test| test.name.as_str()).filter(ends).max_by_key(|name| name.len())
    }

    /// Ends a test, and returns its output.
    pub fn close(&mut self, name: &str) -> String {
        self.between.finish();
        let Some(at) = self.tests.iter().rposition(|test| test.name == name) else { return String::new() };
        let mut closed = self.tests.remove(at);
        self.is_threaded |= closed.is_likely_step || self.tests[..at].iter().any(|test| !test.is_likely_step);
        if !self.is_threaded {
            for step in &mut self.tests[at..] {
                closed.said.push_line(&step.said.finish());
                step.is_likely_step = true;
            }
        }
        closed.said.finish()
    }

    /// Where the binary stopped. Of tests that ran at once, none can be blamed.
    pub fn stop(mut self, device: Option<String>) -> Unfinished {
        self.tests.retain(|test| self.is_threaded || !test.is_likely_step);
        let victim = if !self.is_threaded || self.tests.len() == 1 { self.tests.first() } else { None };
        let test = victim.map(|test| test.name.clone());
        let mut output = if self.tests.is_empty() { self.between } else { Excerpt::default() };
        self.tests.iter_mut().for_each(|test| output.push_line(&test.said.finish()));
        Unfinished { device, test, output: output.finish() }
    }
}
