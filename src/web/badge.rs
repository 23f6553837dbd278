//! A lane's state as an image.

use super::pages::LaneState;
use super::problem::Problem;
use super::view::{Asked, Visit};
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
    let (class, state) = LaneState::load(&visit, &lane, &bot.history(repo, lane.id).await?).await?.headline();
    let (class, state) = if lane.retired { ("stale", "retired".to_owned()) } else { (class, state) };
    let colour = match class {
        "success" => "#1a7f37",
        "failure" => "#c5221f",
        "known" | "incomplete" => "#9a5b00",
        _ => "#636c76",
    };
    let badge = Badge {
        label: one_line(&shorten(&lane.lane.to_string(), 60)).replace(['\u{fffe}', '\u{ffff}'], ""),
        state,
        colour,
    };
    Ok(([(header::CONTENT_TYPE, "image/svg+xml")], badge.render()?))
}
