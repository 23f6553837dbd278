//! A route with its description, and the OpenAPI document that the routes make.

use super::app::App;
use axum::routing::MethodRouter;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

type Describe = fn(&mut SchemaGenerator) -> Schema;

pub struct Route {
    method: &'static str,
    pub path: String,
    pub handler: MethodRouter<App>,
    summary: &'static str,
    media_type: &'static str,
    query: Option<Describe>,
    reply: Option<Describe>,
    body: Option<&'static str>,
}

impl Route {
    pub fn get(
        path: impl Into<String>,
        media_type: &'static str,
        summary: &'static str,
        handler: MethodRouter<App>,
    ) -> Self {
        Self { method: "get", path: path.into(), handler, summary, media_type, query: None, reply: None, body: None }
    }

    /// `body` is the request's media type.
    pub fn post(path: &str, body: &'static str, summary: &'static str, handler: MethodRouter<App>) -> Self {
        Self { method: "post", body: Some(body), ..Self::get(path, "application/json", summary, handler) }
    }

    pub fn asking<Q: JsonSchema>(self) -> Self {
        Self { query: Some(Q::json_schema), ..self }
    }

    pub fn giving<T: JsonSchema>(self) -> Self {
        Self { reply: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    fn operation(&self, queries: &mut SchemaGenerator, replies: &mut SchemaGenerator) -> Value {
        let names = self.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<Value> = names
            .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
            .collect();
        let guarded = !parameters.is_empty();
        let query = self.query.map(|describe| describe(queries).to_value()).unwrap_or_default();
        for (name, schema) in query["properties"].as_object().into_iter().flatten() {
            let required = query["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
            parameters.push(json!({"name": name, "in": "query", "required": required, "description": schema["description"].as_str().unwrap_or_default(), "schema": schema}));
        }
        let schema = self.reply.map_or(json!({}), |describe| describe(replies).to_value());
        let mut operation = json!({
            "summary": self.summary,
            "parameters": parameters,
            "responses": {
                "2XX": {"description": "Done", "content": {self.media_type: {"schema": schema}}},
                "default": {"description": "The reason: under /api/v1 as {\"error\": TEXT}, elsewhere as a page"},
            },
        });
        if guarded {
            operation["security"] =
                if self.method == "get" { json!([{}, {"token": []}]) } else { json!([{"token": []}]) };
        }
        if let Some(body) = self.body {
            operation["requestBody"] = json!({"required": true, "content": {body: {}}});
        }
        operation
    }
}

pub fn document(routes: &[Route]) -> Value {
    let mut queries =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut replies = SchemaSettings::draft2020_12()
        .for_serialize()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let mut paths = json!({});
    for route in routes {
        paths[&route.path][route.method] = route.operation(&mut queries, &mut replies);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "kernelwatch", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "components": {"schemas": replies.take_definitions(true), "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    })
}
