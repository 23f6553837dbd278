//! The one comment on the merged PR that a proved culprit came with.

use super::Links;
use super::parts::script;
use crate::github::markdown::{code, fence};
use crate::model::count_tests;
use crate::model::text::count;
use crate::model::{Finding, Issue, Kind, Post, PostKind};
use crate::report::reproduce::Setup;

/// `number` is that of the issue on GitHub, and `author` is to be mentioned.
pub fn culprit(
    issue: &Issue,
    finding: &Finding,
    pr: u64,
    number: Option<u64>,
    author: Option<&str>,
    links: &Links,
) -> Post {
    let (onset, setup) = (&finding.onset, Setup::of_onset(&finding.onset));
    let others = count_tests(issue.still_red().filter(|other| other.onset.range == onset.range)) - 1;
    let others = if others > 0 { format!(" and {}", count(others, "other test")) } else { String::new() };
    let what = match &finding.slowdown {
        Some(slowdown) => &format!("{:.0}% slower", 100.0 * (slowdown.ratio - 1.0)),
        None if finding.kind == Kind::NewXpass => "XPASS",
        None => "fail",
    };
    let proof = match onset.narrowing.as_ref().filter(|part| part.trials > 0) {
        Some(part) => format!("A search of {} names it.", count(part.trials, "trial")),
        None => "The commit before it is clean, and a later run shows the same.".to_owned(),
    };
    let greeting = author.map(|author| format!("@{author}: ")).unwrap_or_default();
    let tracked = number.map(|number| format!(" #{number} tracks it.")).unwrap_or_default();
    let (commit, test, lane) = (onset.bad_commit(), code(&finding.name), code(&onset.lane.to_string()));
    let mut blocks = vec![format!(
        "{greeting}**This PR's commit {commit} makes {test}{others} {what} on {lane}.** {proof}{tracked}{}",
        links.help()
    )];
    blocks.extend((!finding.excerpt.is_empty()).then(|| fence(&finding.excerpt, "text")));
    blocks.extend(["To reproduce:".to_owned(), script(setup.preparation(), [setup.test(&finding.name)])]);
    Post { pr: Some(pr), ..Post::new(PostKind::Comment, "What a merged PR has broken".to_owned(), blocks.join("\n\n")) }
}
