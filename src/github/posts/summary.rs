//! One run by itself, for a job summary.

use super::fit::fitted;
use super::parts::{bullets, expect_entry, table};
use super::speed;
use crate::github::markdown::{FENCE_BYTES, code, fence, prose};
use crate::judge::search::Blame;
use crate::mend::accept::telling_words;
use crate::model::text::count;
use crate::model::{Conclusion, Kind, Manifest, Report, Status, full_statement};
use crate::report::gate::{Grounds, RedTest, TriedSpeed};
use crate::report::published::{PublishedChange, PublishedVerdict};
use std::collections::HashMap;

const MOST_TIMINGS: usize = 50;

pub fn report_summary(report: &Report) -> askama::Result<String> {
    let timed = report.devices.values().flat_map(|cases| {
        (0..cases.len())
            .filter_map(|row| Some(vec![code(&cases.id(row)), prose(&cases.detail(row).timing.as_ref()?.to_string())]))
    });
    let (mut blocks, count) = (vec![own_summary(report, (&[], &[]), None)?], timed.clone().count());
    blocks.extend((count > 0).then(|| table(&["Benchmark", "Timing"].map(str::to_owned), timed.take(MOST_TIMINGS))));
    blocks.extend((count > MOST_TIMINGS).then(|| format!("And {} more.", count - MOST_TIMINGS)));
    Ok(blocks.join("\n\n"))
}

/// The same, under a verdict. A second answer could contradict that.
pub fn results_summary(report: &Report) -> askama::Result<String> {
    summary("The run's own results", report, &[], None)
}

/// A run with what its job knows of each red test. `gate` has the conclusion that the job exits by.
pub fn own_summary(
    report: &Report,
    (red_tests, speeds): (&[RedTest], &[TriedSpeed]),
    gate: Option<(Conclusion, &Manifest)>,
) -> askama::Result<String> {
    let answer = match speeds.iter().filter(|tried| tried.blocks).count() {
        slowed @ 1.. if red_tests.iter().all(|red| !red.grounds.blocks()) => {
            format!("✗ This change slows {}", count(slowed, "benchmark"))
        }
        _ => answer(report, red_tests, gate),
    };
    let results = summary(&answer, report, red_tests, gate.map(|(_, manifest)| manifest))?;
    Ok([vec![results], speed::of_trials(speeds)].concat().join("\n\n"))
}

fn summary(answer: &str, report: &Report, red_tests: &[RedTest], gated: Option<&Manifest>) -> askama::Result<String> {
    let counts = report.counts();
    let grounds: HashMap<(&Option<String>, &str), Grounds> =
        red_tests.iter().map(|red| ((&red.device, red.sought.test.as_str()), red.grounds)).collect();
    let all = report.devices.iter().flat_map(|(device, cases)| (0..cases.len()).map(move |row| (device, cases, row)));
    let echoes: HashMap<&Option<String>, _> =
        report.devices.iter().map(|(device, cases)| (device, cases.echoes())).collect();
    let listed = all.filter(|(device, cases, row)| {
        (cases.status(*row).is_red() || cases.status(*row) == Status::Flaky) && !echoes[device].contains(row)
    });
    let mut listed = Vec::from_iter(
        listed
            .map(|(device, cases, row)| (device, cases, row, grounds.get(&(device, cases.id(row).as_str())).copied())),
    );
    listed.sort_by_key(|(.., grounds)| !grounds.is_some_and(Grounds::blocks));
    let columns = if red_tests.is_empty() { 3 } else { 4 };
    fitted(|room| {
        let remarks = report.problems.iter().chain(&report.notes).map(|remark| prose(remark));
        let mut blocks = vec![
            format!("**{answer}: {counts}.**"),
            bullets(remarks, report.problems.len() + report.notes.len(), room),
        ];
        let rows = listed.iter().take(room * 5).map(|(device, cases, row, grounds)| {
            let on = device.as_deref().map(|device| format!(" on {}", code(device))).unwrap_or_default();
            let said = Some(full_statement(&cases.detail(*row).message)).filter(|said| !said.is_empty());
            let (test, evidence) = (code(&cases.id(*row)) + &on, grounds.map(|grounds| grounds.to_string()));
            [
                cases.status(*row).to_string(),
                test,
                said.as_deref().map(code).unwrap_or_default(),
                evidence.unwrap_or_default(),
            ][..columns]
                .to_vec()
        });
        let header = ["Status", "Test", "Message", "Evidence"].map(str::to_owned);
        blocks.extend((!listed.is_empty()).then(|| table(&header[..columns], rows)));
        blocks.extend(
            listed.len().checked_sub(room * 5).filter(|more| *more > 0).map(|more| format!("And {more} more.")),
        );
        blocks.extend(gated.and_then(|manifest| comparison(manifest, red_tests)));
        blocks.extend(entries_for_old_failures(red_tests));
        blocks.retain(|block| !block.is_empty());
        Ok(blocks.join("\n\n"))
    })
}

fn answer(report: &Report, red_tests: &[RedTest], gate: Option<(Conclusion, &Manifest)>) -> String {
    let broken = red_tests.iter().filter(|red| red.grounds == Grounds::Judged(Blame::NewCode)).count();
    match (gate, report.is_complete(), report.counts().matching(Status::is_red)) {
        (Some((Conclusion::Incomplete, _)), ..) | (None, false, _) => "◐ Incomplete".to_owned(),
        (_, _, 0) => "✓ Nothing failed".to_owned(),
        (Some((Conclusion::Success, _)), ..) => "✓ Nothing is newly broken".to_owned(),
        (Some((_, manifest)), ..) if broken > 0 && manifest.pr.is_some() => {
            format!("✗ This PR breaks {}", count(broken, "test"))
        }
        (Some((Conclusion::Failure, _)) | None, ..) => "✗ Not all tests did as expected".to_owned(),
    }
}

/// Which commit the evidence calls the base, or what it takes to run that.
fn comparison(manifest: &Manifest, red_tests: &[RedTest]) -> Option<String> {
    let base = code(manifest.base.as_ref()?.short());
    let is_open = red_tests.iter().any(|red| red.grounds == Grounds::Judged(Blame::Unknown));
    match (&manifest.build, is_open) {
        _ if red_tests.is_empty() => None,
        (None, true) => Some(format!(
            "The base, {base}, was not run. With a `build`, the job runs it, and fails only for what is new."
        )),
        (Some(_), true) => Some(format!("The base is {base}. The step's log says how far its trials came.")),
        (_, false) => Some(format!("The base is {base}.")),
    }
}

/// With no server, nothing but an expectation excuses a test that has never passed.
fn entries_for_old_failures(red_tests: &[RedTest]) -> Option<String> {
    let is_old = |red: &&RedTest| red.grounds == Grounds::Judged(Blame::Unproven) && red.sought.status.is_failing();
    let mut text = String::new();
    for RedTest { sought, lane, .. } in red_tests.iter().filter(is_old) {
        let entry = expect_entry(&sought.test, lane.as_ref(), telling_words(&sought.message).as_deref());
        if text.len() + entry.len() <= FENCE_BYTES {
            text += &entry;
        }
    }
    let intro = "If the base really fails so, add this to `.github/kernelwatch.toml`:";
    (!text.is_empty()).then(|| format!("{intro}\n\n{}", fence(text.trim(), "toml")))
}

/// The server's verdict on a run, in brief.
pub fn verdict_summary(verdict: &PublishedVerdict, url: &str) -> String {
    let PublishedVerdict { conclusion, counts, .. } = verdict;
    let entry = |change: &PublishedChange| {
        let cause = change.cause.map(|cause| format!(", cause: {cause}")).unwrap_or_default();
        let culprit =
            change.culprit.as_ref().map(|commit| format!(", culprit: {}", commit.short())).unwrap_or_default();
        let quarantine = change.quarantine.as_ref().map(|term| prose(&format!("It is {term}."))).unwrap_or_default();
        format!(
            "{} {}{cause}{culprit}. {} {quarantine}",
            change.kind.label(),
            code(&change.test),
            prose(&change.evidence)
        )
        .trim_end()
        .to_owned()
    };
    let is_news = |kind: Kind| kind.is_new() || kind.is_of_speed();
    let news = verdict.changes.iter().filter(|change| is_news(change.kind)).map(entry);
    let list = bullets(news, counts.0.iter().filter(|(kind, _)| is_news(**kind)).map(|(_, tests)| tests).sum(), 20);
    let summary = verdict.summary();
    format!("**{} Verdict: [{conclusion}]({url}).** Against the baseline: {summary}.\n\n{list}", conclusion.glyph())
        .trim()
        .to_owned()
}
