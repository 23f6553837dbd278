//! Checks the fake's requests and replies against GitHub's OpenAPI description.
//!
//! Requests must be valid as they are. Replies may leave fields out, since the fake gives only those
//! that are read, but every field that they have must be GitHub's, with GitHub's type.

use super::{Reply, Request, State};
use crate::support::schema::Schema;

use serde_json::{Value, json};
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex};

static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let file = std::env::var_os("KERNELWATCH_TEST_OPENAPI").expect("KERNELWATCH_TEST_OPENAPI is not set");
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
});

/// What GitHub is known to answer, though its description omits it: moves, limits, faults and refusals.
const UNDESCRIBED: [u16; 10] = [301, 304, 307, 401, 403, 404, 410, 422, 429, 502];

fn resolve(value: &Value) -> &Value {
    value["$ref"].as_str().map_or(value, |pointer| resolve(DESCRIPTION.pointer(&pointer[1..]).unwrap()))
}

/// OpenAPI 3.0's dialect as draft 4, closed to unknown fields.
fn convert(schema: &Value, partial: bool) -> Value {
    let schema = resolve(schema);
    let mut converted = json!({});
    for (key, value) in schema.as_object().into_iter().flatten() {
        match key.as_str() {
            "properties" => {
                converted[key] = value
                    .as_object()
                    .unwrap()
                    .iter()
                    .map(|(name, each)| (name.clone(), convert(each, partial)))
                    .collect()
            }
            "items" | "additionalProperties" if value.is_object() => converted[key] = convert(value, partial),
            "anyOf" | "oneOf" | "allOf" if schema.get("properties").is_none() => {
                converted["anyOf"] = value.as_array().unwrap().iter().map(|each| convert(each, partial)).collect();
            }
            "required" if !partial => converted[key] = value.clone(),
            "type" | "enum" | "maxLength" | "maxItems" | "maxProperties" | "additionalProperties" => {
                converted[key] = value.clone()
            }
            _ => {}
        }
    }
    if converted["properties"].as_object().is_some_and(|fields| !fields.is_empty())
        && converted.get("additionalProperties").is_none()
    {
        converted["additionalProperties"] = json!(false);
    }
    if schema["nullable"] == true { json!({"anyOf": [converted, {"type": "null"}]}) } else { converted }
}

fn validate(name: String, holder: &Value, value: &Value, partial: bool) -> Result<(), String> {
    static VALIDATORS: LazyLock<Mutex<HashMap<String, Arc<Schema>>>> = LazyLock::new(Mutex::default);
    let schema = &resolve(holder)["content"]["application/json"]["schema"];
    let build = || Arc::new(Schema::new(boon::Draft::V4, convert(schema, partial)));
    let validator = VALIDATORS.lock().unwrap().entry(name.clone()).or_insert_with(build).clone();
    validator.check(value).map_err(|error| format!("{name}: {error}"))
}

impl State {
    /// Panics at an exchange that GitHub does not describe. Gives the operations that have succeeded.
    pub fn check_against_description(&self) -> BTreeSet<String> {
        let mut succeeded = BTreeSet::new();
        for (request, reply) in self.exchanges.iter().filter(|(request, _)| is_in_subset(request)) {
            let operation = check(request, reply).unwrap();
            succeeded.extend((!UNDESCRIBED.contains(&reply.status)).then_some(operation));
        }
        succeeded
    }
}

/// The subset of the description lacks the trees, past runs and their logs, and the writes that make a PR.
fn is_in_subset(request: &Request) -> bool {
    let is_write = request.method != "GET" && (request.path.contains("/git/") || request.path.contains("/pulls"));
    let is_of_past =
        request.path.ends_with("/logs") || (request.path.contains("/workflows/") && request.path.ends_with("/runs"));
    !is_write && !is_of_past && !request.path.contains("/git/trees/")
}

/// Gives the operation, such as `get /user`.
fn check(request: &Request, reply: &Reply) -> Result<String, String> {
    // A moved repository is addressed by its id, which the description does not list.
    let path = request.path.replace("/repositories/77", "/repos/owner/name");
    let (method, segments) = (request.method.as_str().to_lowercase(), path.split('/').collect::<Vec<_>>());
    let fits = |template: &str| {
        let parts: Vec<&str> = template.split('/').collect();
        let open_ended =
            (template.ends_with("{path}") || template.ends_with("/git/ref/{ref}")) && parts.len() < segments.len();
        (parts.len() == segments.len() || open_ended)
            && parts.iter().zip(&segments).all(|(part, segment)| part.starts_with('{') || part == segment)
    };
    let paths = DESCRIPTION["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(template, item)| fits(template) && item.get(&method).is_some());
    let (template, item) = paths
        .min_by_key(|(template, _)| template.matches('{').count())
        .ok_or(format!("no operation {method} {path}"))?;
    let (operation, name) = (&item[&method], format!("{method} {template}"));
    for (key, _) in &request.query {
        let mut parameters = operation["parameters"].as_array().into_iter().flatten().map(resolve);
        parameters
            .find(|parameter| parameter["name"] == *key && parameter["in"] == "query")
            .ok_or(format!("{name} has no parameter {key}"))?;
    }
    if !request.body.is_null() || operation["requestBody"]["required"] == true {
        validate(name.clone(), &operation["requestBody"], &request.body, false)?;
    }
    match operation["responses"].get(reply.status.to_string()) {
        _ if UNDESCRIBED.contains(&reply.status) => Ok(name),
        Some(_) if reply.body.is_null() => Ok(name),
        Some(response) => validate(format!("{name} {}", reply.status), response, &reply.body, true).map(|()| name),
        None => Err(format!("{name} never answers {}", reply.status)),
    }
}

#[test]
#[ignore = "needs GitHub's OpenAPI description, named by KERNELWATCH_TEST_OPENAPI"]
fn third_party_what_github_does_not_describe_is_caught() {
    let exchange = |method: &str, path: &str, body: Value, status: u16, answer: Value| {
        let request = Request {
            method: method.parse().unwrap(),
            path: format!("/repos/o/n{path}"),
            query: Vec::new(),
            bearer: String::new(),
            if_none_match: String::new(),
            body,
        };
        check(&request, &super::state::reply(status, answer)).map(drop)
    };
    assert_eq!(exchange("PATCH", "/issues/comments/1", json!({"body": "a"}), 200, json!({"id": 1})), Ok(()));
    // Some clients edit a comment so.
    assert!(exchange("POST", "/issues/comments/1", json!({"body": "a"}), 200, json!({"id": 1})).is_err());
    assert!(exchange("POST", "/issues", json!({"body": "no title"}), 201, json!({})).is_err());
    assert!(exchange("POST", "/issues", json!({"title": "a"}), 201, json!({"number": "1"})).is_err());
    assert!(exchange("POST", "/issues", json!({"title": "a"}), 201, json!({"made_up": 1})).is_err());
    assert!(exchange("POST", "/issues", json!({"title": "a"}), 200, json!({})).is_err());
}
