//! The OpenAPI document: its routes, their parameters and replies, and the names of its schemas.

use super::{Release, outline};
use crate::support::{Database, World, items, text};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

pub const FILE: &str = "openapi.json";

/// An input may come to take more; a reply may not come to give less.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Input,
    Reply,
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(many) => many,
        one => std::slice::from_ref(one),
    }
}

/// The plain schemas that a schema stands for, however it spells them with references and alternatives.
fn alternatives<'a>(document: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let referred = schema["$ref"].as_str().map(|pointer| document.pointer(&pointer[1..]).unwrap());
    let listed = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|key| one_or_many(&schema[key]));
    let nested = referred.into_iter().chain(listed).flat_map(|inner| alternatives(document, inner));
    std::iter::once(schema).chain(nested).collect()
}

fn outline_of_schema(document: &Value, schema: &Value, direction: Direction, depth: usize) -> Value {
    // A schema may refer to itself.
    if depth > 12 {
        return Value::Null;
    }
    let inner = |schema: &Value| outline_of_schema(document, schema, direction, depth + 1);
    let (mut outline, mut types, mut values) = (json!({}), BTreeSet::new(), Vec::new());
    for plain in alternatives(document, schema) {
        types.extend(one_or_many(&plain["type"]).iter().map(text));
        values.extend(one_or_many(&plain["enum"]).iter().chain(plain.get("const")).filter(|value| !value.is_null()));
        for (name, field) in members(&plain["properties"]) {
            let key = format!(".{name}");
            outline[&key] = inner(field);
            if direction == Direction::Reply && one_or_many(&plain["required"]).contains(&json!(name)) {
                outline[&key]["always there"] = true.into();
            }
        }
        for (key, label) in [("items", "[]"), ("additionalProperties", ".*")] {
            if plain[key].is_object() {
                outline[label] = inner(&plain[key]);
            }
        }
        for (at, item) in one_or_many(&plain["prefixItems"]).iter().enumerate() {
            outline[format!("[{at}]")] = inner(item);
        }
    }
    let nullable = types.remove("null");
    if direction == Direction::Input {
        outline["type"] = json!(types);
    } else if !types.is_empty() {
        outline["type"] = Vec::from_iter(types).join(" or ").into();
        outline["never null"] = (!nullable).then_some(true).into();
    }
    outline["values"] = json!(values);
    outline
}

fn outline_of_operation(document: &Value, operation: &Value) -> Value {
    let mut parameters = Map::new();
    for parameter in items(&operation["parameters"]) {
        let mut outline = outline_of_schema(document, &parameter["schema"], Direction::Input, 0);
        outline["required"] = (parameter["required"] == true).into();
        parameters.insert(format!("{} in {}", text(&parameter["name"]), text(&parameter["in"])), outline);
    }
    let mut replies = Map::new();
    for (media_type, content) in members(&operation["responses"]["2XX"]["content"]) {
        replies.insert(media_type.clone(), outline_of_schema(document, &content["schema"], Direction::Reply, 0));
    }
    let bodies = Vec::from_iter(members(&operation["requestBody"]["content"]).map(|(media_type, _)| media_type));
    json!({"parameters": parameters, "body": bodies, "reply": replies})
}

/// Each operation under its route, such as `get /healthz`.
pub fn operations(document: &Value) -> impl Iterator<Item = (String, &Value)> {
    members(&document["paths"]).flat_map(|(path, methods)| {
        members(methods).map(move |(method, operation)| (format!("{method} {path}"), operation))
    })
}

fn outline_of(document: &Value) -> Value {
    let mut outline: Value =
        operations(document).map(|(route, operation)| (route, outline_of_operation(document, operation))).collect();
    // A generated client names its types after them.
    outline["schema names"] = members(&document["components"]["schemas"]).map(|(name, _)| name.clone()).collect();
    outline
}

fn today() -> Value {
    World::new(Database::Sqlite).get("/api/v1/openapi.json").json()
}

pub fn record(release: &Release) {
    release.write_json(FILE, &today());
}

pub fn check(release: &Release) {
    release.assert_unbroken(FILE, &outline::breaks(&outline_of(&release.read_json(FILE)), &outline_of(&today())));
}

#[test]
fn the_openapi_document_keeps_its_routes_parameters_and_schemas() {
    Release::all().iter().for_each(check);
}

#[test]
fn an_edit_of_the_document_is_a_break_unless_it_adds() {
    let document = json!({
        "paths": {"/run": {"get": {
            "parameters": [{"name": "page", "in": "query", "required": false, "schema": {"type": "integer"}}],
            "responses": {"2XX": {"content": {"json": {"schema": {"$ref": "#/components/schemas/Run"}}}}},
        }}},
        "components": {"schemas": {"Run": {
            "description": "A try", "type": "object", "required": ["status"],
            "properties": {"status": {"type": "string", "enum": ["pass"]}},
        }}},
    });
    for (from, to, said) in [
        ("/run", "/runs", "/get /run is gone"),
        ("page", "offset", "page in query is gone"),
        ("false", "true", "page in query is now required"),
        ("integer", "boolean", r#"type has lost "integer""#),
        ("status", "state", ".status is gone"),
        ("string", "integer", r#".status/type was "string", and is "integer""#),
        (r#""string""#, r#"["string","null"]"#, ".status/never null was true, and is null"),
        (r#"["status"]"#, "[]", ".status/always there is gone"),
        ("pass", "ok", r#"values has lost "pass""#),
        ("Run", "Attempt", r#"/schema names has lost "Run""#),
        (r#""pass""#, r#""pass","fail""#, ""),
        (r#""enum":["pass"]"#, r#""oneOf":[{"const":"pass","description":"Good"}]"#, ""),
        (r#""properties":{"#, r#""properties":{"id":{"type":"integer"},"#, ""),
        ("A try", "Reworded", ""),
    ] {
        let edited: Value = serde_json::from_str(&document.to_string().replace(from, to)).unwrap();
        assert_ne!(edited, document);
        let breaks = outline::breaks(&outline_of(&document), &outline_of(&edited)).join("\n");
        assert!(breaks.ends_with(said) && breaks.is_empty() == said.is_empty(), "{from} to {to}: {breaks}");
    }
}
