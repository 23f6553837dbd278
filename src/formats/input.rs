//! A report's bytes as UTF-8: unzipped, decoded and counted against the limits.

use crate::model::limits::{self, Limit};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use regex::bytes::Regex;
use std::cell::Cell;
use std::io::{self, BufRead, Cursor, Read};
use std::sync::LazyLock;

const BUFFER: usize = 64 << 10;

/// How many more unpacked bytes an upload may have.
#[derive(Debug)]
pub struct Budget(Cell<u64>);

impl Default for Budget {
    fn default() -> Self {
        Self(Cell::new(limits::UNPACKED_BYTES))
    }
}

impl Budget {
    pub fn spend(&self, bytes: u64) -> Result<(), Limit> {
        self.0.set(self.0.get().checked_sub(bytes).ok_or(Limit::UnpackedBytes)?);
        Ok(())
    }

    /// Spends a file's unpacked size without parsing it, so that a bomb is refused quickly.
    pub fn weigh(&self, file: impl Read, size: u64) -> Result<(), Limit> {
        let (true, unzipped) = unzip(file) else {
            return self.spend(size);
        };
        // A damaged file is the reader's to report.
        self.spend(io::copy(&mut unzipped.take(self.0.get() + 1), &mut io::sink()).unwrap_or(size))
    }
}

/// The first `count` bytes, and a reader that still starts with them.
fn look_ahead<'a>(mut file: impl Read + 'a, count: u64) -> (Vec<u8>, Box<dyn Read + 'a>) {
    let mut head = Vec::new();
    match file.by_ref().take(count).read_to_end(&mut head) {
        Ok(_) => (head.clone(), Box::new(Cursor::new(head).chain(file))),
        Err(error) => (head.clone(), Box::new(Cursor::new(head).chain(Failed(Some(error))))),
    }
}

/// Gives an error that was met while looking ahead, at its place in the stream.
struct Failed(Option<io::Error>);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

/// Whether the file is gzipped, and its bytes as they were before that.
pub fn unzip<'a>(file: impl Read + 'a) -> (bool, Box<dyn Read + 'a>) {
    let (head, file) = look_ahead(file, 2);
    if head == [0x1f, 0x8b] { (true, Box::new(MultiGzDecoder::new(file))) } else { (false, file) }
}

static DECLARED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^<\?xml[^>]*encoding=["']([\w-]+)["']"#).expect("a fixed pattern"));

/// Why the input ended before the file did.
#[derive(Debug)]
pub enum Stop {
    Limit(Limit),
    Damaged(io::Error),
}

/// Never fails: a fault ends the input and is kept in `stop`, so that readers keep what they have.
pub struct Input<'a> {
    text: Box<dyn Read + 'a>,
    budget: &'a Budget,
    buffer: Vec<u8>,
    start: usize,
    ended: bool,
    lines_before: usize,
    /// How much more the XML parser may take for one tag.
    pub allowance: u64,
    pub stop: Option<Stop>,
}

impl<'a> Input<'a> {
    pub fn new(file: impl Read + 'a, budget: &'a Budget) -> Self {
        let (head, bytes) = look_ahead(unzip(file).1, 100);
        let declared = DECLARED.captures(&head).and_then(|found| Encoding::for_label(&found[1]));
        let encoding = declared.map_or(UTF_8, Encoding::output_encoding);
        let text =
            DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_override(true).strip_bom(true).build(bytes);
        Self {
            text: Box::new(text),
            budget,
            buffer: Vec::new(),
            start: 0,
            ended: false,
            lines_before: 0,
            allowance: u64::MAX,
            stop: None,
        }
    }

    /// The unread bytes: at least `count`, unless the input ends first.
    pub fn peek(&mut self, count: usize) -> &[u8] {
        if self.buffer.len() - self.start < count && !self.ended {
            self.refill();
        }
        &self.buffer[self.start..]
    }

    fn refill(&mut self) {
        self.lines_before = self.line() - 1;
        self.buffer.drain(..self.start);
        self.start = 0;
        let read = self.text.by_ref().take(BUFFER as u64).read_to_end(&mut self.buffer);
        self.ended = !matches!(read, Ok(BUFFER));
        match read.map(|bytes| self.budget.spend(bytes as u64)) {
            Ok(Ok(())) => {}
            Ok(Err(limit)) => self.halt(limit),
            Err(error) => self.stop = Some(Stop::Damaged(error)),
        }
    }

    fn halt(&mut self, limit: Limit) {
        self.start = self.buffer.len();
        self.ended = true;
        self.stop = Some(Stop::Limit(limit));
    }

    /// Whether all that is left has been buffered.
    pub fn is_drained(&self) -> bool {
        self.ended
    }

    /// The line that reading has reached, counted from one.
    pub fn line(&self) -> usize {
        self.lines_before + memchr::memchr_iter(b'\n', &self.buffer[..self.start]).count() + 1
    }
}

impl Read for Input<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(into)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Input<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.allowance == 0 {
            self.halt(Limit::XmlTag);
        }
        Ok(self.peek(1))
    }

    fn consume(&mut self, count: usize) {
        self.start = (self.start + count).min(self.buffer.len());
        self.allowance = self.allowance.saturating_sub(count as u64);
    }
}
