//! The body of a lane issue.

use super::Links;
use super::parts::bullets;
use super::setting::Setting;
use crate::github::markdown::{code, fence, prose};
use crate::model::{Issue, IssueState, Outage, Standing, Symptom};
use askama::Template;

#[derive(Template)]
#[template(path = "posts/outage.md", escape = "none")]
struct Body {
    ending: Option<String>,
    is_silent: bool,
    lanes: String,
    commands: String,
}

/// A line for each outage.
pub fn list(outages: &[Outage], links: &Links, room: usize) -> String {
    let line = |Outage { lane, branch, symptom, since: (run, commit), started, standing }: &Outage| {
        let (lane, branch) = (code(&lane.to_string()), code(branch));
        let since = format!(
            "{} (`{}`, {})",
            links.to_run(&format!("run {run}"), *run),
            commit.short(),
            started.strftime("%Y-%m-%d")
        );
        let over = if standing.is_settled() { " That is over." } else { "" };
        match symptom {
            Symptom::NoCoverage(problem) => {
                format!("{lane} has had no coverage on {branch} since {since}: {}.{over}", prose(&problem.to_string()))
            }
            Symptom::Silence => {
                format!("{lane} has not reported on {branch} since {since}, while other lanes have.{over}")
            }
        }
    };
    bullets(outages.iter().map(line), outages.len(), room)
}

/// For an issue that has outages alone.
pub fn body(issue: &Issue, setting: &Setting<'_>, room: usize) -> askama::Result<String> {
    let is_silent = issue.outages.iter().all(|outage| outage.symptom == Symptom::Silence);
    let withdrawal =
        issue.standings().find_map(|standing| if let Standing::Withdrawn(why) = standing { Some(why) } else { None });
    let ending = matches!(issue.state, IssueState::Closed(_)).then(|| match withdrawal {
        Some(why) => format!("**Closed: withdrawn, not fixed.** {}", prose(&why.to_string())),
        None => format!("**Closed:** the lane {} again.", if is_silent { "reports" } else { "has coverage" }),
    });
    let command = |outage: &Outage| {
        let lane = shlex::try_quote(&outage.lane.to_string()).unwrap_or_default().into_owned();
        let is_default = is_silent || outage.branch == setting.default_branch;
        let branch = if is_default {
            String::new()
        } else {
            format!(" --branch {}", shlex::try_quote(&outage.branch).unwrap_or_default())
        };
        format!("kernelwatch lane {} {} {lane}{branch}", if is_silent { "retire" } else { "accept" }, setting.repo)
    };
    let commands = fence(&Vec::from_iter(issue.outages.iter().take(room.max(1)).map(command)).join("\n"), "sh");
    Body { ending, is_silent, lanes: list(&issue.outages, setting.links, room), commands }.render()
}
