//! One run by itself, for a job summary.

use super::fit::fitted;
use super::parts::{bullets, table};
use crate::github::markdown::{code, prose};
use crate::model::Kind;
use crate::model::{Report, Status, statement};
use crate::report::published::{PublishedChange, PublishedVerdict};

pub fn report_summary(report: &Report) -> askama::Result<String> {
    let counts = report.counts();
    let answer = match (report.is_complete(), counts.matching(Status::is_red)) {
        (false, _) => "◐ Incomplete",
        (true, 0) => "✓ Nothing failed",
        (true, _) => "✗ Not all tests did as expected",
    };
    let all = report.devices.iter().flat_map(|(device, cases)| (0..cases.len()).map(move |row| (device, cases, row)));
    let listed: Vec<_> =
        all.filter(|(_, cases, row)| cases.status(*row).is_red() || cases.status(*row) == Status::Flaky).collect();
    fitted(|room| {
        let remarks = report.problems.iter().chain(&report.notes).map(|remark| prose(remark));
        let mut blocks = vec![
            format!("**{answer}: {counts}.**"),
            bullets(remarks, report.problems.len() + report.notes.len(), room),
        ];
        let rows = listed.iter().take(room * 5).map(|(device, cases, row)| {
            let on = device.as_deref().map(|device| format!(" on {}", code(device))).unwrap_or_default();
            let said = Some(statement(&cases.detail(*row).message)).filter(|said| !said.is_empty());
            vec![cases.status(*row).to_string(), code(&cases.id(*row)) + &on, said.map(code).unwrap_or_default()]
        });
        blocks.extend((!listed.is_empty()).then(|| table(&["Status", "Test", "Message"].map(str::to_owned), rows)));
        blocks.extend(
            listed.len().checked_sub(room * 5).filter(|more| *more > 0).map(|more| format!("And {more} more.")),
        );
        blocks.retain(|block| !block.is_empty());
        Ok(blocks.join("\n\n"))
    })
}

/// The server's verdict on a run, in brief.
pub fn verdict_summary(verdict: &PublishedVerdict, url: &str) -> String {
    let PublishedVerdict { conclusion, counts, .. } = verdict;
    let entry = |change: &PublishedChange| {
        let cause = change.cause.map(|cause| format!(", cause: {cause}")).unwrap_or_default();
        format!("{} {}{cause}. {}", change.kind.label(), code(&change.test), prose(&change.evidence))
    };
    let news = verdict.changes.iter().filter(|change| change.kind.is_new()).map(entry);
    let list = bullets(news, counts.of(Kind::NewFail) + counts.of(Kind::NewXpass), 20);
    format!("**{} Verdict: [{conclusion}]({url}).** Against the baseline: {counts}.\n\n{list}", conclusion.glyph())
        .trim()
        .to_owned()
}
