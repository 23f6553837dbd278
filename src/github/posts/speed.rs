//! The table of a PR's changes of speed.

use super::Links;
use super::parts::{bullets, table};
use crate::github::markdown::{code, fence, prose};
use crate::model::{Cause, Change, Judgement, Kind, Method, Reason, SpeedChange, Tests};
use crate::report::gate::TriedSpeed;
use crate::report::speed::extent;
use std::collections::BTreeSet;

const MOST_ROWS: usize = 10;
const UNCONFIRMED: &str =
    "What is unconfirmed never blocks. A job confirms it by trials, given a `--build` and time enough by `--settle`.";

struct Row<'a> {
    benchmark: &'a str,
    /// Its lane or device, where there are several.
    place: Option<String>,
    kind: Kind,
    cause: Option<Cause>,
    speed: &'a SpeedChange,
    blocks: bool,
    /// Markdown.
    method: String,
    why: Option<&'a Reason>,
}

/// The blocks of a comment. There are none if no speed has changed.
pub fn of_verdicts<'a>(judgements: &'a [Judgement], links: &Links, room: usize) -> Vec<String> {
    let row = |judgement: &'a Judgement, change: &'a Change| {
        let Reason::Speed { speed, why } = &change.evidence.as_ref()?.reason else { return None };
        Some(Row {
            benchmark: judgement.name(change.test),
            place: (judgements.len() > 1).then(|| judgement.lane.to_string()),
            kind: change.kind,
            cause: change.cause(),
            speed,
            blocks: change.blocks(),
            method: links.to_run(&speed.method.to_string(), judgement.run.id),
            why: why.as_deref(),
        })
    };
    let rows = judgements.iter().flat_map(|one| one.verdict.changes.iter().filter_map(move |change| row(one, change)));
    blocks(rows.collect(), room.clamp(1, MOST_ROWS))
}

/// The same for the summary of a job with no verdict.
pub fn of_trials(speeds: &[TriedSpeed]) -> Vec<String> {
    let rows = speeds.iter().map(|TriedSpeed { benchmark, device, kind, speed, blocks }| Row {
        benchmark,
        place: device.clone(),
        kind: *kind,
        cause: None,
        speed,
        blocks: *blocks,
        method: speed.method.to_string(),
        why: None,
    });
    blocks(rows.collect(), MOST_ROWS)
}

fn blocks(mut rows: Vec<Row<'_>>, room: usize) -> Vec<String> {
    if rows.is_empty() {
        return Vec::new();
    }
    rows.sort_by_key(|row| (!row.blocks, row.kind, row.speed.rank()));
    let hidden = rows.split_off(rows.len().min(room)).len();
    let header = ["Benchmark", "Result", "Time", "Before → after", "Measured by"].map(str::to_owned);
    let mut blocks = vec![table(&header, rows.iter().map(Row::cells))];
    blocks.extend((hidden > 0).then(|| format!("And {hidden} more.")));
    let remarks = BTreeSet::from_iter(rows.iter().filter_map(Row::remark));
    blocks.extend((!remarks.is_empty()).then(|| bullets(remarks.iter().cloned(), remarks.len(), room)));
    let blocking = BTreeSet::from_iter(rows.iter().filter(|row| row.blocks).map(|row| row.benchmark));
    blocks.extend((!blocking.is_empty()).then(|| to_accept(blocking)));
    blocks
}

impl Row<'_> {
    fn cells(&self) -> Vec<String> {
        let result = match (self.kind, self.cause) {
            (Kind::MaybeSlower | Kind::MaybeFaster, _) => "unconfirmed".to_owned(),
            _ if self.blocks => "**✗ slower**".to_owned(),
            _ if self.speed.is_accepted => "slower, accepted".to_owned(),
            (kind, Some(Cause::Code) | None) => kind.label().to_owned(),
            (kind, Some(cause)) => format!("{}, cause: {cause}", kind.label()),
        };
        let place = self.place.as_deref().map(|place| format!(" on {}", code(place))).unwrap_or_default();
        let timings = code(&format!("{} → {}", self.speed.before, self.speed.after()));
        vec![code(self.benchmark) + &place, result, extent(self.speed), timings, self.method.clone()]
    }

    fn remark(&self) -> Option<String> {
        let awaits_trials = self.kind == Kind::MaybeSlower && self.speed.method != Method::OneRunEach;
        self.why.map(|why| prose(&why.to_string())).or_else(|| awaits_trials.then(|| UNCONFIRMED.to_owned()))
    }
}

fn to_accept(benchmarks: BTreeSet<&str>) -> String {
    let entry = |name: &str| format!("[[expect]]\ntests = {}\nslower = true", Tests::setting_for(name));
    let entries = fence(&Vec::from_iter(benchmarks.into_iter().map(entry)).join("\n\n"), "toml");
    let advice = "Add this to `.github/kernelwatch.toml`. It holds for this change alone.";
    format!("<details><summary>To accept the slowdown</summary>\n\n{advice}\n\n{entries}\n\n</details>")
}
