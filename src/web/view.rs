//! A view is loaded once and shown as a page, as JSON or as a table, so that they cannot differ.

use super::access::Readable;
use super::app::App;
use super::capacity::Permit;
use super::csv::{self, Table};
use super::problem::Problem;
use super::session;
use super::site::{Layout, Site};
use crate::bot::Bot;
use crate::model::{Card, IssueId, Role, Run};
use crate::store::{LaneHistory, Outline, Repo, StoredLane};
use askama::Template;
use axum::Json;
use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::{Uri, header};
use axum::response::{Html, IntoResponse};
use futures_util::{StreamExt, TryStreamExt};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

pub trait View: Template + Serialize + JsonSchema + Send + Sized + 'static {
    /// Below `/OWNER/NAME`.
    const PATH: &'static str;
    const SUMMARY: &'static str;
    const TABLE: Option<fn(&Self) -> Table> = None;
    type Query: DeserializeOwned + JsonSchema + Send;

    fn load(visit: &Visit, query: Self::Query) -> impl Future<Output = Result<Self, Problem>> + Send;
    fn title(&self) -> String;
}

#[derive(Deserialize, JsonSchema)]
pub struct NoQuery {}

/// A request for one of a repository's views.
pub struct Visit {
    pub app: App,
    pub access: Readable,
    uri: Uri,
    /// It is for a spreadsheet, where lists are not cut to fit a page.
    pub export: bool,
    is_signed_in: bool,
    cards: OnceCell<Vec<(IssueId, Card)>>,
    outlines: OnceCell<Vec<Outline>>,
    _place: Permit,
}

impl FromRequestParts<App> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        Ok(Self {
            cards: OnceCell::new(),
            outlines: OnceCell::new(),
            app: app.clone(),
            access: Readable::from_request_parts(parts, app).await?,
            uri: parts.uri.clone(),
            export: false,
            is_signed_in: session::cookie(&parts.headers, session::SESSION).is_some(),
            _place: app.capacity.view().await?,
        })
    }
}

impl Visit {
    /// Each open issue in brief, newest first.
    pub async fn cards(&self) -> Result<&[(IssueId, Card)], Problem> {
        let (bot, repo) = self.parts();
        Ok(self.cards.get_or_try_init(|| bot.store.cards(repo.id)).await?)
    }

    /// What each open issue is about. These grow with the number of red tests, and cards do not.
    pub async fn outlines(&self) -> Result<&[Outline], Problem> {
        let (bot, repo) = self.parts();
        let load =
            async || anyhow::Ok(bot.store.outlines(repo.id).await?.into_iter().map(|(_, outline)| outline).collect());
        Ok(self.outlines.get_or_try_init(load).await?)
    }

    pub fn parts(&self) -> (&Bot, &Repo) {
        (&self.app.bot, &self.access.repo)
    }

    pub fn site(&self) -> Site {
        let (setup, repo) = (&self.app.bot.setup, &self.access.repo);
        let mut site = Site::new(repo, setup.github_url.as_deref(), self.uri.query().unwrap_or_default());
        site.caption = setup.captions.iter().find(|(of, _)| *of == repo.name).map(|(_, caption)| *caption);
        site
    }

    /// For a page about a run. Its links stay on the run's branch, or on the one that its PR is for.
    pub fn site_of(&self, run: &Run) -> Site {
        let target = run.target.as_deref().filter(|target| self.access.repo.tracks(target));
        let branch = match &run.role {
            Role::Branch { branch } | Role::Control { branch } => Some(branch.as_str()),
            Role::Pr { .. } | Role::MergeGroup { .. } | Role::Trial { .. } => target,
        };
        self.site().on_branch(branch.unwrap_or_default())
    }

    pub fn is_side_branch(&self, branch: Option<&str>) -> bool {
        branch.is_some_and(|branch| !self.access.repo.tracks(branch))
    }

    /// How many items a list may have that on a page has `on_page`.
    pub fn room(&self, on_page: usize) -> usize {
        if self.export { 100_000 } else { on_page }
    }

    /// The lanes that are not retired and have branch or control runs. A PR alone can make one up.
    pub async fn histories(
        &self,
        wanted: impl Fn(&StoredLane) -> bool,
    ) -> Result<Vec<(StoredLane, LaneHistory)>, Problem> {
        let ((bot, repo), mut found) = (self.parts(), Vec::new());
        for lane in bot.store.lanes(repo.id).await?.into_iter().filter(|lane| !lane.retired && wanted(lane)) {
            let history = bot.store.history(repo.id, lane.id).await?;
            found.extend((!history.runs.is_empty()).then_some((lane, history)));
        }
        Ok(found)
    }

    /// The lanes that a person means by a name or a pattern, such as `kernels/h100` or `h100`. There is at least one.
    pub async fn lanes(&self, name: &str) -> Result<Vec<StoredLane>, Problem> {
        let (mut lanes, name) = (self.app.bot.store.lanes(self.access.repo.id).await?, name.trim());
        let unknown = unknown("lane", name, lanes.iter().map(|lane| &lane.lane));
        if let Some(exact) = lanes.iter().position(|lane| lane.lane.to_string() == name) {
            return Ok(vec![lanes.swap_remove(exact)]);
        }
        lanes.retain(|lane| lane.lane.goes_by(name));
        if lanes.is_empty() { Err(unknown) } else { Ok(lanes) }
    }

    pub async fn lane(&self, name: &str) -> Result<StoredLane, Problem> {
        let several = |lanes: Vec<StoredLane>| {
            let names = Vec::from_iter(lanes.iter().take(50).map(|lane| lane.lane.to_string())).join(", ");
            Problem::bad_request(format!("“{name}” can mean several lanes: {names}."))
        };
        <[StoredLane; 1]>::try_from(self.lanes(name).await?).map(|[only]| only).map_err(several)
    }
}

/// Loads a few lanes side by side, so that one is unpacked while the next is fetched. The order is kept.
pub async fn each_lane<T>(loads: Vec<impl Future<Output = Result<T, Problem>>>) -> Result<Vec<T>, Problem> {
    futures_util::stream::iter(loads).buffered(3).try_collect().await
}

/// Says what there is instead.
pub fn unknown(what: &str, name: &str, known: impl IntoIterator<Item = impl ToString>) -> Problem {
    let known: Vec<String> = known.into_iter().take(50).map(|each| each.to_string()).collect();
    let instead =
        if known.is_empty() { "There are none yet".to_owned() } else { format!("There are: {}", known.join(", ")) };
    Problem::not_found(format!("There is no {what} “{name}”. {instead}."))
}

/// The URL's query, refused with a reason. A form's empty fields count as not given.
pub struct Asked<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<App> for Asked<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Problem> {
        let given: Vec<&str> = parts
            .uri
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| pair.split_once('=').is_none_or(|(_, value)| !value.is_empty()))
            .collect();
        let uri: Uri = format!("/?{}", given.join("&")).parse().map_err(Problem::bad_request)?;
        let reason = |error: axum::extract::rejection::QueryRejection| {
            error.body_text().replace("Failed to deserialize query string", "The URL's query is wrong")
        };
        Query::try_from_uri(&uri).map(|Query(query)| Self(query)).map_err(|error| Problem::bad_request(reason(error)))
    }
}

pub async fn page<V: View>(visit: Visit, Asked(query): Asked<V::Query>) -> Result<Html<String>, Problem> {
    let view = V::load(&visit, query).await?;
    let (path, query) = (visit.uri.path(), visit.uri.query().map(|query| format!("?{query}")).unwrap_or_default());
    let mut twins = vec![("JSON", format!("/api/v1/repos{path}{query}"))];
    twins.extend(V::TABLE.map(|_| ("CSV", format!("{path}/table.csv{query}"))));
    Ok(Html(
        Layout {
            title: view.title(),
            site: Some(visit.site()),
            section: V::PATH,
            twins,
            content: view.render()?,
            is_signed_in: visit.is_signed_in,
        }
        .render()?,
    ))
}

pub async fn json<V: View>(visit: Visit, Asked(query): Asked<V::Query>) -> Result<Json<V>, Problem> {
    Ok(Json(V::load(&visit, query).await?))
}

pub async fn table<V: View>(visit: Visit, Asked(query): Asked<V::Query>) -> Result<impl IntoResponse, Problem> {
    let view = V::load(&Visit { export: true, ..visit }, query).await?;
    let bytes = tokio::task::block_in_place(|| csv::write(&V::TABLE.map(|table| table(&view)).unwrap_or_default()))?;
    Ok(([(header::CONTENT_TYPE, "text/csv; charset=utf-8"), (header::CONTENT_DISPOSITION, "attachment")], bytes))
}
