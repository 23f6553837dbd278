//! Google Benchmark's table. It has no last line, so a cut shows only inside a row or among one benchmark's rows.

use super::{Outcome, Row, add_cases, benchmarks, statistics};
use crate::formats::benchmarks::hold;
use crate::formats::crash::last_words;
use crate::formats::lines::LineReader;
use crate::formats::native::stop_short;
use crate::formats::{Fault, number};
use crate::model::Report;
use crate::model::text::Excerpt;

patterns! {
    /// It goes to standard error before the first benchmark starts. The header waits for the first result.
    CONTEXT = r"^Run on \(\d+ X \S+ MHz CPU";
    HEADER = r"^Benchmark +Time +CPU +Iterations";
    TIMED = r"^(\S.*?) +(-?[\d.,]+(?:e[+-]\d+)?|-?nan|-?inf) ([num]?s|%) +\S+ (?:[num]?s|%) +(\d+)(?: |$)";
    UNTIMED = r"^(\S.*?) +(ERROR OCCURRED|SKIPPED): '(.*)";
    COMPLEXITY = r"_(?:BigO|RMS) +\S+ \S+ +\S+ \S";
    CUT_ROW = r"^\S.*  [\d.]+(?: [num]?s? *[\d.]*(?: [num]?s?)?)?$";
}

const CUT_SHORT: &str = "the log is cut short, or the program crashed: Google Benchmark's table is unfinished";

pub fn opens(line: &str) -> bool {
    (line.starts_with("Run on (") && CONTEXT.is_match(line))
        || (line.starts_with("Benchmark ") && HEADER.is_match(line))
}

#[derive(Default)]
pub struct Console {
    header: String,
    rows: Vec<Row>,
    /// No row has followed the context or the header yet.
    awaits_row: bool,
    /// The last row's message has not reached its closing quote.
    is_in_message: bool,
    /// All that was printed since the last row.
    output: Excerpt,
    other_lines: usize,
    /// The last line is the start of a row.
    is_cut: bool,
}

impl Console {
    fn add_row(&mut self, name: &str, iterations: Option<u64>, outcome: Outcome) -> Result<(), Fault> {
        (self.awaits_row, self.is_in_message) = (false, false);
        self.forget_output();
        Ok(hold(&mut self.rows, Row { name: name.to_owned(), statistic: None, iterations, outcome })?)
    }

    fn forget_output(&mut self) {
        (self.output, self.other_lines, self.is_cut) = (Excerpt::default(), 0, false);
    }

    fn continue_message(&mut self, text: &str) {
        self.is_in_message = !text.ends_with('\'');
        self.output.push_line(text.strip_suffix('\'').unwrap_or(text));
        if !self.is_in_message
            && let Some(Outcome::Failed(message) | Outcome::Skipped(message)) =
                self.rows.last_mut().map(|row| &mut row.outcome)
        {
            *message = self.output.finish();
        }
    }

    /// Whether the last benchmark was repeated, and its statistics are not all there.
    fn lacks_statistics(&self) -> bool {
        let Some(rows) = benchmarks(&self.rows).next_back() else { return false };
        let is_repeated: bool = statistics::is_repeated(&rows[0].name)
            || rows[0].statistic.is_some()
            || rows.get(1).is_some_and(|second| second.iterations == rows[0].iterations);
        let has_run: bool = rows.iter().all(|row| matches!(row.outcome, Outcome::Ran(_)));
        is_repeated && has_run && !rows.iter().any(|row| row.statistic.as_deref() == Some("stddev"))
    }
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if opens(line) {
            // One process prints a header again only for other columns of counters.
            if CONTEXT.is_match(line) || line == self.header {
                self.finish(report)?;
            }
            (self.header, self.awaits_row) = (line.to_owned(), true);
        } else if let Some(row) = UNTIMED.captures(line) {
            let outcome = if &row[2] == "SKIPPED" { Outcome::Skipped } else { Outcome::Failed };
            self.add_row(&row[1], None, outcome(row[3].to_owned()))?;
            self.continue_message(&row[3]);
        } else if COMPLEXITY.is_match(line) {
            self.forget_output();
        } else if let Some(row) = TIMED.captures(line) {
            let time: Option<f64> = number::parse(&row[2]).ok().flatten();
            self.add_row(&row[1], row[4].parse().ok(), Outcome::ran(time, &row[3]))?;
        } else if self.is_in_message {
            self.continue_message(line);
        } else if !line.is_empty() && (self.awaits_row || !self.rows.is_empty()) {
            self.other_lines += 1;
            self.is_cut = self.other_lines == 1 && CUT_ROW.is_match(line);
            // The context and the rules are not a program's last words.
            if !self.awaits_row || last_words::status(line).is_some() {
                self.output.push_line(line);
            }
            if last_words::is_final(line) {
                self.finish(report)?;
            }
        }
        Ok(())
    }

    fn end_mid_line(&mut self) {
        self.is_cut |= self.other_lines == 1;
    }

    fn is_between_runs(&self) -> bool {
        true
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        statistics::mark(&mut self.rows);
        add_cases(&self.rows, report)?;
        let output: String = self.output.finish();
        let is_unfinished: bool = self.awaits_row || self.is_cut || self.is_in_message || self.lacks_statistics();
        *self = Self::default();
        if is_unfinished || last_words::status(&output).is_some() {
            stop_short(report, CUT_SHORT, None, output)?;
        }
        Ok(())
    }
}
