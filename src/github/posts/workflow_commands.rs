//! Annotations that a job makes by printing them, with no App.

use super::annotation::annotation;
use crate::model::text::{one_line, shorten};
use crate::model::{RepoName, Report, gist};
use crate::report::gate::RedTest;

/// Actions shows no more errors of one step.
const MOST_ERRORS: usize = 10;

/// A line for each test that blocks, and for each reason why the run is incomplete.
pub fn error_commands(report: &Report, red_tests: &[RedTest], repo: Option<&RepoName>) -> Vec<String> {
    let of_test = |red: &RedTest| {
        let (cases, test) = (report.devices.get(&red.device)?, &red.sought.test);
        let detail = cases.detail(cases.find(test)?);
        let place = repo.and_then(|repo| annotation(test, detail, repo));
        let place = place.map(|place| format!("file={},line={},", property(&place.path), place.line));
        let text = format!("{}\n{}", shorten(&gist(&detail.message), 2000), red.grounds);
        Some(error(&place.unwrap_or_default(), test, text.trim_start()))
    };
    let problems = report.problems.iter().take(3).map(|problem| error("", "The run is incomplete", problem));
    problems.chain(red_tests.iter().filter(|red| red.grounds.blocks()).filter_map(of_test)).take(MOST_ERRORS).collect()
}

fn error(place: &str, title: &str, text: &str) -> String {
    let lines = Vec::from_iter(text.lines().map(|line| data(&one_line(line))));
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
