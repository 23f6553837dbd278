//! Notes whose output each report in a console is. The cases change only once their reader is done, since it checks
//! them against its harness's totals.

use super::{Findings, Scanner};
use crate::formats::Fault;
use crate::formats::lines::{LineReader, Speaker};
use crate::formats::native::pytest;
use crate::model::Report;
use std::collections::{BTreeMap, HashMap};

/// The findings of further tests go to `(harness)`.
const MOST_TESTS: usize = 10_000;

type Row = (Option<String>, usize);

#[derive(Default)]
pub struct Watch {
    pub scanner: Scanner,
    /// Whose the scanner's findings are, and how many cases each device had when the first came.
    owner: Option<(Speaker, BTreeMap<Option<String>, usize>)>,
    by_row: BTreeMap<Row, Findings>,
    by_name: BTreeMap<String, Findings>,
    unowned: Findings,
}

impl Watch {
    /// Hands a line to its reader.
    pub fn line(&mut self, line: &str, reader: &mut dyn LineReader, report: &mut Report) -> Result<(), Fault> {
        if self.owner.is_none() && !self.scanner.may_own(line) {
            return reader.line(line, report);
        }
        let Some(rest) = self.scanner.without_own(line) else {
            if reader.speaker() == Speaker::Nested {
                return reader.line(line, report);
            }
            self.scan(line, reader, report);
            return Ok(());
        };
        let is_whole = rest.len() == line.len() || reader.speaker() == Speaker::Nested;
        reader.line(if is_whole { line } else { rest }, report)?;
        self.scan(line, reader, report);
        Ok(())
    }

    /// Takes a line that comes before any harness.
    pub fn loose_line(&mut self, line: &str) {
        self.scanner.line(line);
        if self.owner.is_none() && self.scanner.has_findings() {
            self.owner = Some((Speaker::Harness, BTreeMap::new()));
        }
    }

    fn scan(&mut self, line: &str, reader: &dyn LineReader, report: &Report) {
        let speaker = reader.speaker();
        let has_ended = match &self.owner {
            Some((Speaker::NextCase, _)) => self.next_case(report).is_some() || speaker == Speaker::Harness,
            Some((owner, _)) => *owner != speaker,
            None => false,
        };
        if has_ended {
            self.settle(report);
        }
        if speaker == Speaker::Nested {
            return;
        }
        self.scanner.line(line);
        if self.owner.is_none() && self.scanner.has_findings() {
            let sizes = report.devices.iter().map(|(device, cases)| (device.clone(), cases.len()));
            self.owner = Some((speaker, sizes.collect()));
        }
    }

    fn next_case(&self, report: &Report) -> Option<Row> {
        let (_, sizes) = self.owner.as_ref()?;
        report.devices.iter().find_map(|(device, cases)| {
            let size = sizes.get(device).copied().unwrap_or(0);
            (cases.len() > size).then(|| (device.clone(), size))
        })
    }

    fn settle(&mut self, report: &Report) {
        let next_case = self.next_case(report);
        let has_room = self.by_row.len() + self.by_name.len() < MOST_TESTS;
        let held = match (self.owner.take(), next_case) {
            (Some((Speaker::NextCase, _)), Some(row)) if has_room => self.by_row.entry(row).or_default(),
            (Some((Speaker::Named(name), _)), _) if has_room => self.by_name.entry(name).or_default(),
            _ => &mut self.unowned,
        };
        held.append(Findings::take_from(&mut self.scanner));
    }

    /// Ends a reader, and fails its tests.
    pub fn finish(&mut self, reader: &mut dyn LineReader, report: &mut Report) -> Result<(), Fault> {
        reader.finish(report)?;
        if self.next_case(report).is_none()
            && let Some(place) = &mut report.unfinished
        {
            self.owner = None;
            let missing = Findings::take_from(&mut self.scanner).missing_from(&place.output);
            place.output = format!("{missing}\n{}", place.output).trim().to_owned();
        }
        self.settle(report);
        self.find_named(report);
        for ((device, row), findings) in std::mem::take(&mut self.by_row) {
            findings.fail_row(report, device.as_deref(), row)?;
        }
        Ok(())
    }

    fn find_named(&mut self, report: &Report) {
        if self.by_name.is_empty() {
            return;
        }
        // pytest heads captured output with a name that leaves out the file, and so may fit several tests.
        let mut rows: HashMap<String, Vec<Row>> = HashMap::new();
        for (device, cases) in &report.devices {
            for row in 0..cases.len() {
                let id = cases.id(row);
                if let Some(name) = [pytest::heading(&id), id].into_iter().find(|name| self.by_name.contains_key(name))
                {
                    rows.entry(name).or_default().push((device.clone(), row));
                }
            }
        }
        for (name, findings) in std::mem::take(&mut self.by_name) {
            match rows.get(&name).map(Vec::as_slice) {
                Some([row]) => self.by_row.entry(row.clone()).or_default().append(findings),
                _ => self.unowned.append(findings),
            }
        }
    }

    /// The findings that no test was running for.
    pub fn unowned(mut self) -> Findings {
        self.unowned.append(Findings::take_from(&mut self.scanner));
        self.unowned
    }
}
