//! A view is loaded once and shown as a page or as JSON, so that the two cannot differ.

use super::App;
use super::access::Readable;
use super::problem::Problem;
use super::site::{Layout, Site};
use crate::store::StoredLane;
use askama::Template;
use axum::Json;
use axum::extract::{FromRequestParts, Query, State};
use axum::http::Uri;
use axum::http::request::Parts;
use axum::response::Html;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub trait View: Template + Serialize + JsonSchema + Send + Sized + 'static {
    /// Below `/OWNER/NAME`.
    const PATH: &'static str;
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
}

impl Visit {
    pub fn site(&self) -> Site {
        Site { repo: self.access.repo.name.clone() }
    }

    pub async fn lanes(&self) -> Result<Vec<StoredLane>, Problem> {
        Ok(self.app.bot.store.lanes(self.access.repo.id).await?)
    }

    pub async fn lane(&self, name: &str) -> Result<StoredLane, Problem> {
        let lanes = self.lanes().await?;
        let names: Vec<String> = lanes.iter().take(50).map(|lane| lane.lane.to_string()).collect();
        let unknown = || Problem::not_found(format!("There is no lane {name:?}. The lanes are: {}.", names.join(", ")));
        lanes.into_iter().find(|lane| lane.lane.to_string() == name).ok_or_else(unknown)
    }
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

pub async fn page<V: View>(
    State(app): State<App>,
    access: Readable,
    uri: Uri,
    Asked(query): Asked<V::Query>,
) -> Result<Html<String>, Problem> {
    let visit = Visit { app, access };
    let view = V::load(&visit, query).await?;
    let here = uri.path_and_query().map(ToString::to_string).unwrap_or_default();
    Ok(Html(Layout { title: view.title(), site: Some(visit.site()), here, content: view.render()? }.render()?))
}

pub async fn json<V: View>(
    State(app): State<App>,
    access: Readable,
    Asked(query): Asked<V::Query>,
) -> Result<Json<V>, Problem> {
    Ok(Json(V::load(&Visit { app, access }, query).await?))
}
