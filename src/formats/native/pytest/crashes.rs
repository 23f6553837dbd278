//! Why xdist's workers died. They all write to one console, so a dump goes to the test that its frames name.

use crate::formats::crash::last_words;
use crate::model::text::Excerpt;

const KEPT: usize = 1000;

patterns! {
    START = r"Fatal Python error: |Windows fatal exception: ";
    THREAD = r"^(?:Current thread|Thread|Stack) (?:0x|\(most)";
    FRAME = r#"^  (?:File "|<no Python frame>|Garbage-collecting|\.\.\.$)"#;
}

#[derive(Default)]
struct Dump {
    /// What the runtime said before it aborted, and the signal.
    cause: String,
    /// The other threads are wherever chance had them.
    current_thread: Excerpt,
    other_threads: Excerpt,
    is_in_current: bool,
}

#[derive(Default)]
pub struct Crashes {
    open: Option<Dump>,
    last_words: Vec<String>,
    /// Since the last dump or outcome.
    output: Excerpt,
    /// Dumps whose worker has not been reported down.
    unreported: usize,
}

impl Crashes {
    pub fn text(&mut self, text: &str) {
        if let Some(start) = START.find(text) {
            self.end_dump();
            self.unreported += 1;
            let before = last_words::in_tail(&self.output.finish()).unwrap_or_default();
            let cause = format!("{before}\n{}", &text[start.start()..]).trim_start().to_owned();
            self.open = Some(Dump { cause, ..Dump::default() });
        } else if let Some(dump) = &mut self.open
            && (THREAD.is_match(text) || FRAME.is_match(text))
        {
            if THREAD.is_match(text) {
                dump.is_in_current = !text.starts_with("Thread");
            }
            if dump.is_in_current { dump.current_thread.push_line(text) } else { dump.other_threads.push_line(text) }
        } else {
            self.output.push_line(text);
        }
    }

    /// What was printed so far is not the last words of a worker.
    pub fn test_ended(&mut self) {
        self.output = Excerpt::default();
    }

    pub fn worker_died(&mut self) {
        let words = last_words::in_tail(&self.output.finish());
        match self.unreported {
            0 => words.into_iter().for_each(|words| self.keep(words)),
            _ => self.unreported -= 1,
        }
    }

    fn keep(&mut self, words: String) {
        if self.last_words.len() < KEPT {
            self.last_words.push(words);
        }
    }

    fn end_dump(&mut self) {
        let Some(mut dump) = self.open.take() else { return };
        let current = dump.current_thread.finish();
        let stack = if current.contains("  File ") { current } else { dump.other_threads.finish() };
        self.keep(format!("{}\n{stack}", dump.cause));
    }

    /// The last words for each of the tests whose workers died.
    pub fn of_tests(mut self, ids: &[&str]) -> Vec<String> {
        self.end_dump();
        let mut take_named = |id: &&str| {
            let function = id.split('[').next()?.rsplit("::").next()?;
            let frame = format!(" in {function}");
            let at = self.last_words.iter().position(|words| words.lines().any(|line| line.ends_with(&frame)))?;
            Some(self.last_words.remove(at))
        };
        let named: Vec<Option<String>> = ids.iter().map(&mut take_named).collect();
        // A crash in a fixture names no test.
        let mut others = self.last_words.into_iter();
        named.into_iter().map(|words| words.or_else(|| others.next()).unwrap_or_default()).collect()
    }
}
