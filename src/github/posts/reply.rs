//! What the bot answers to a command, in Markdown.

use super::parts::bullets;
use crate::github::markdown::{code, prose};
use crate::judge::decide::requests::Wanted;
use crate::judge::decide::requests::{Admission, Candidate, Selection};
use crate::model::text::count;
use crate::model::{Lane, Request};
use std::collections::BTreeSet;

fn lanes<'a>(lanes: impl IntoIterator<Item = &'a Lane>) -> String {
    let lanes: BTreeSet<&Lane> = lanes.into_iter().collect();
    bullets(lanes.iter().map(|lane| code(&lane.to_string())), lanes.len(), 60)
}

/// Why a command starts less than it asks for.
pub fn shortfall(selection: &Selection, candidates: &[Candidate], wanted: Wanted) -> Option<String> {
    let Selection { asks, unknown, unable } = selection;
    if !unknown.is_empty() {
        let unknown: Vec<String> = unknown.iter().take(5).map(|pattern| code(pattern)).collect();
        let real = lanes(candidates.iter().map(|candidate| &candidate.lane));
        return Some(format!(
            "No lane matches {}, so nothing was started. The lanes are:\n\n{real}",
            unknown.join(" or ")
        ));
    }
    let why = match (unable.is_empty(), wanted) {
        (true, _) => {
            return asks.is_empty().then(|| {
                "No lane is failing or incomplete. Add `all`, or a lane's name, to run it anyway.".to_owned()
            });
        }
        (false, Wanted::Search) => {
            "A search needs an earlier run that was good, and `control_workflow` in the default branch's `.github/kernelwatch.toml`. None was started for:"
        }
        (false, Wanted::Base) => {
            "A control run needs `control_workflow` in the default branch's `.github/kernelwatch.toml`. None was started for:"
        }
        (false, Wanted::Again) => "These lanes were uploaded with no `--job`, so there is no job to run again:",
    };
    Some(format!("{why}\n\n{}", lanes(unable)))
}

pub fn over_budget(admission: &Admission, per_hour: usize) -> Option<String> {
    let room = admission
        .room_at
        .map(|time| time.strftime(" There is room again at %H:%M UTC.").to_string())
        .unwrap_or_default();
    (admission.over_budget > 0).then(|| {
        format!(
            "The budget of {} an hour leaves out {}.{room}",
            count(per_hour, "job"),
            count(admission.over_budget, "job")
        )
    })
}

pub fn progress(requests: &[&Request]) -> String {
    bullets(requests.iter().map(|request| prose(&request.to_string())), requests.len(), 50)
}
