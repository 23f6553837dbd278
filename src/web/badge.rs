//! A lane's state as an image.

use super::pages::LaneState;
use super::problem::Problem;
use super::view::{Asked, Visit};
use crate::judge::decide::state::Condition;
use crate::model::text::{one_line, shorten};
use askama::Template;
use axum::http::header;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct BadgeQuery {
    /// suite/device, or suite/device/variant.
    lane: String,
    /// The default branch, if not given.
    branch: Option<String>,
}

#[derive(Template)]
#[template(path = "badge.svg", escape = "html")]
struct Badge {
    label: String,
    state: String,
    colour: &'static str,
}

fn width(text: &str) -> usize {
    text.chars().count() * 7 + 12
}

pub async fn badge(visit: Visit, Asked(query): Asked<BadgeQuery>) -> Result<impl IntoResponse, Problem> {
    let ((bot, repo), lane) = (visit.parts(), visit.lane(&query.lane).await?);
    let history = bot.store.history(repo.id, lane.id).await?;
    let now = LaneState::load(
        &visit,
        &lane.lane,
        &history.timeline(),
        query.branch.as_ref().unwrap_or(&repo.default_branch),
        0,
    )
    .await?;
    let (condition, state) =
        if lane.retired { (Condition::Stale, "retired".to_owned()) } else { (now.state, now.summary) };
    let colour = match condition {
        Condition::Success => "#1a7f37",
        Condition::Failure => "#c5221f",
        Condition::Known | Condition::Incomplete => "#9a5b00",
        Condition::Stale => "#636c76",
    };
    let badge = Badge {
        label: one_line(&shorten(&lane.lane.to_string(), 60)).replace(['\u{fffe}', '\u{ffff}'], ""),
        state,
        colour,
    };
    Ok(([(header::CONTENT_TYPE, "image/svg+xml")], badge.render()?))
}
