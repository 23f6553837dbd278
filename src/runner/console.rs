//! The lines that we print. In Actions, text from a report must not act as a workflow command in them.

use crate::model::text::one_line;
use std::io::{self, Write};
use std::sync::LazyLock;

pub static IS_IN_ACTIONS: LazyLock<bool> = LazyLock::new(|| std::env::var_os("GITHUB_ACTIONS").is_some());

patterns! {
    /// Actions takes `::` at the start of a line, after any space. Colours are dropped after this is checked.
    COMMAND_AT_START = r"(?m)((?:^|\r)(?:[\s&&[^\n]]|\x1b\[[0-9;]*m)*:):";
}

/// One of the runner's own lines, on standard error.
pub fn say(text: &str) {
    // After a hang-up there is no terminal, and the checkout must still be put back.
    _ = writeln!(Inert::text(anstream::stderr()), "kernelwatch: {}", one_line(text));
}

/// In Actions, breaks up whatever its runner would take for a command. It writes whole lines.
pub struct Inert<W: Write> {
    out: W,
    line: Vec<u8>,
    /// What stands for `##[`, the older form, which counts anywhere in a line.
    older_form: &'static str,
}

impl<W: Write> Inert<W> {
    pub fn text(out: W) -> Self {
        Self { out, line: Vec::new(), older_form: "## [" }
    }

    /// The JSON keeps its value, since `##[` can only be inside a string.
    pub fn json(out: W) -> Self {
        Self { out, line: Vec::new(), older_form: r"##\u005b" }
    }

    fn write_held(&mut self, length: usize) -> io::Result<()> {
        let text = String::from_utf8_lossy(&self.line[..length]).replace("##[", self.older_form);
        self.line.drain(..length);
        self.out.write_all(COMMAND_AT_START.replace_all(&text, "$1 :").as_bytes())
    }
}

impl<W: Write> Write for Inert<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !*IS_IN_ACTIONS {
            return self.out.write(bytes);
        }
        let held = self.line.len();
        self.line.extend_from_slice(bytes);
        memchr::memrchr(b'\n', bytes).map_or(Ok(()), |end| self.write_held(held + end + 1)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.line.is_empty() {
            self.write_held(self.line.len())?;
        }
        self.out.flush()
    }
}
