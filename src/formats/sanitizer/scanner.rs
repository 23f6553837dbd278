//! Finds the sanitizers' reports among other output.

use super::reports::{REPORT_BYTES, Reports};
use crate::model::pattern::Pattern;
use aho_corasick::AhoCorasick;
use std::sync::LazyLock;

/// What compute-sanitizer starts each of its lines with.
const PREFIX: &str = "=========";

patterns! {
    /// Tests print rules of equals signs too, so only known words count. A report that is not known here still shows in
    /// the count.
    COMPUTE = r"(?x)(?:^|[^=])(?<line>={9}(?:
        \x20+(?<report>Invalid\x20(?:__|managed|PC|Address) | Uninitialized\x20(?:__|access) | Barrier\x20error
            | Program\x20hit\x20 | Leaked\x20\d | Unused\x20memory | Host\x20API\x20(?:\w+\x20)?memory\x20access
            | (?:Error:\x20|ERROR:\x20)?(?:Race\x20reported|Potential\x20\w+\x20(?:hazard|access))
            | Error:\x20process\x20didn't | Malloc/Free\x20(?:\w+\x20)?error | Internal\x20Sanitizer\x20Error
            | Fatal\x20UVM | Out-of-range\x20Shared | Misaligned\x20(?:Shared|PC|[Aa]ddress) | Illegal\x20[Ii]nstruction
            | Stack\x20overflow | Hardware\x20Stack | Trace/breakpoint\x20trap | Warp\x20(?:illegal|misaligned|out-of-range))
        | \x20(?<banner>COMPUTE-SANITIZER|CUDA-MEMCHECK)$
        | \x20(?:ERROR\x20SUMMARY:\x20|RACECHECK\x20SUMMARY:\x20.*\()(?<errors>\d+)\x20errors?(?:$|,)
        | \x20(?:[A-Z]+\x20SUMMARY:|Warning:|WARN(?:ING)?:|Target\x20application|Error:\x20Target\x20application)
        | (?<detail>\x20{4})
        | (?<blank>$)
    ))";
    /// A report that goes on to a line with `SUMMARY`. TSan calls all of its findings warnings.
    LONG = r"(?:==\d+== ?)?(?:ERROR: \w+Sanitizer|WARNING: (?:Thread|Memory)Sanitizer): (?:[a-z]|[A-Z]{3})";
    /// UBSan's, which is one line unless stack traces were asked for.
    SHORT = r"(?:[^\s:]+:\d+(?::\d+)?|<unknown>|\(\S+\+0x[0-9a-f]+\)): runtime error: ";
    FRAME = r"^\s*#\d+ ";
}

/// A quick look, which most lines and most logs fail.
pub fn may_be_in(text: &[u8]) -> bool {
    static SIGNS: LazyLock<AhoCorasick> =
        LazyLock::new(|| AhoCorasick::new(["========= ", "Sanitizer: ", ": runtime error: "]).expect("fixed words"));
    SIGNS.is_match(text)
}

/// Whether a finding is only compute-sanitizer's count of errors.
pub fn is_count(line: &str) -> bool {
    line.starts_with(PREFIX) && line.contains(" SUMMARY: ")
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Compute,
    Long,
    Short,
}

#[derive(Default)]
pub struct Scanner {
    open: Option<(Layout, String)>,
    findings: Reports,
    /// compute-sanitizer has reported something since its last count.
    has_reported: bool,
    /// Some line was a sanitizer's.
    pub has_spoken: bool,
    /// compute-sanitizer has greeted, and its count has not come.
    pub awaits_count: bool,
}

fn compute_line(line: &str) -> Option<regex::Captures<'_>> {
    // A title between two rules is not the sanitizer's.
    COMPUTE.captures(line).filter(|found| found.name("blank").is_some() || !line.ends_with("=="))
}

impl Scanner {
    pub fn may_own(&self, line: &str) -> bool {
        may_be_in(line.as_bytes()) || (self.has_spoken && line == PREFIX)
    }

    /// What a harness's reader is to see of a line. compute-sanitizer's can be told from all others, and are taken out.
    pub fn without_own<'a>(&self, line: &'a str) -> Option<&'a str> {
        match self.may_own(line).then(|| compute_line(line)?.name("line")).flatten() {
            Some(own) => Some(line[..own.start()].trim_end()).filter(|before| !before.is_empty()),
            None => Some(line),
        }
    }

    pub fn line(&mut self, line: &str) {
        if self.open.is_none() && !may_be_in(line.as_bytes()) {
            return;
        }
        if let Some(found) = compute_line(line) {
            return self.compute(&found, &line[found.name("line").map_or(0, |own| own.start())..]);
        }
        let start = |layout, pattern: &Pattern| Some((layout, pattern.find(line)?.start()));
        if let Some((layout, at)) = start(Layout::Long, &LONG).or_else(|| start(Layout::Short, &SHORT)) {
            return self.begin(layout, &line[at..]);
        }
        match self.open {
            Some((Layout::Long, _)) => {
                self.extend(line);
                if line.contains("SUMMARY: ") {
                    self.end();
                }
            }
            Some((Layout::Short, _)) if FRAME.is_match(line) => self.extend(line),
            Some((Layout::Short, _)) => self.end(),
            // The program's own output can come between compute-sanitizer's lines.
            Some((Layout::Compute, _)) | None => {}
        }
    }

    fn compute(&mut self, found: &regex::Captures<'_>, own: &str) {
        if found.name("detail").is_some() {
            return self.extend(own);
        }
        self.end();
        if found.name("report").is_some() {
            self.has_reported = true;
            self.begin(Layout::Compute, own);
        } else if found.name("banner").is_some() {
            (self.has_spoken, self.awaits_count) = (true, true);
        } else if let Some(errors) = found.name("errors") {
            if errors.as_str() != "0" && !self.has_reported {
                self.findings.push(own);
            }
            (self.has_spoken, self.has_reported, self.awaits_count) = (true, false, false);
        }
    }

    fn begin(&mut self, layout: Layout, line: &str) {
        self.end();
        (self.has_spoken, self.open) = (true, Some((layout, line.to_owned())));
    }

    fn extend(&mut self, line: &str) {
        if let Some((_, text)) = &mut self.open
            && text.len() <= REPORT_BYTES
        {
            text.extend(["\n", line]);
        }
    }

    fn end(&mut self) {
        if let Some((_, text)) = self.open.take() {
            self.findings.push(&text);
        }
    }

    pub fn has_findings(&self) -> bool {
        self.open.is_some() || !self.findings.is_empty()
    }

    /// The reports since the last call.
    pub fn take(&mut self) -> Reports {
        self.end();
        std::mem::take(&mut self.findings)
    }
}
