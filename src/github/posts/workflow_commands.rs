//! Annotations that a job makes by printing them, with no App.

use crate::model::text::{one_line, shorten};
use crate::model::{Detail, Report, full_statement};
use crate::report::gate::RedTest;

/// Actions shows no more errors of one step.
const MOST_ERRORS: usize = 10;

/// A line for each test that blocks, and for each reason why the run is incomplete.
pub fn error_commands(
    report: &Report,
    red_tests: &[RedTest],
    source_line: impl Fn(&Detail) -> Option<(String, u32)>,
) -> Vec<String> {
    let of_test = |red: &RedTest| {
        let (cases, test) = (report.devices.get(&red.device)?, &red.sought.test);
        let detail = cases.detail(cases.find(test)?);
        let place = source_line(detail).map(|(file, line)| format!("file={},line={line},", property(&one_line(&file))));
        let text = format!("{}\n{}", shorten(&full_statement(&detail.message), 2000), red.grounds);
        Some(error(&place.unwrap_or_default(), test, text.trim_start()))
    };
    let problems = report.problems.iter().take(3).map(|problem| error("", "The run is incomplete", problem));
    problems.chain(red_tests.iter().filter(|red| red.grounds.blocks()).filter_map(of_test)).take(MOST_ERRORS).collect()
}

fn error(place: &str, title: &str, text: &str) -> String {
    // The log shows each line again, and may be read by another tool.
    let inert = |line: String| line.trim_start().strip_prefix("::").map_or(line.clone(), |rest| format!(": :{rest}"));
    let lines = Vec::from_iter(text.lines().map(|line| data(&inert(one_line(line)))));
    format!("::error {place}title={}::{}", property(&one_line(&shorten(title, 250))), lines.join("%0A"))
}

/// `text` is one line.
fn data(text: &str) -> String {
    text.replace('%', "%25").replace("##[", "## [")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_tests_own_text_ends_neither_a_property_nor_the_command() {
        let command = super::error("", "t.py::f[a,file=b]\n::stop-commands::x", "100%0A\r::add-mask::y\n##[error]z");
        let escaped = "title=t.py%3A%3Af[a%2Cfile=b] %3A%3Astop-commands%3A%3Ax::100%250A ::add-mask::y%0A## [error]z";
        assert_eq!(command, format!("::error {escaped}"));
    }
}
