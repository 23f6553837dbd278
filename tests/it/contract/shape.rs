//! Compares samples of JSON by their fields and types, whatever their values.

use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// Objects that count by status or by kind of change, so that verdicts decide which keys they have.
const TALLIES: [&str; 2] = [".counts", ".changes"];

/// The types that were seen at each place, such as `.lanes[].run.id`.
#[derive(Default, Clone, PartialEq)]
pub struct Shape(BTreeMap<String, Place>);

#[derive(Default, Clone, PartialEq)]
struct Place {
    /// For a field, the place of its object.
    field_of: Option<String>,
    types: BTreeSet<&'static str>,
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "list",
        Value::Object(_) => "object",
    }
}

impl Shape {
    fn of(samples: &[Value]) -> Self {
        let mut shape = Self::default();
        samples.iter().for_each(|sample| shape.add(String::new(), None, sample));
        shape
    }

    fn add(&mut self, path: String, field_of: Option<&str>, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add(format!("{path}[]"), None, item)),
            Value::Object(counts) if TALLIES.iter().any(|tally| path.ends_with(tally)) => {
                counts.values().for_each(|count| self.add(format!("{path}.*"), None, count));
            }
            Value::Object(fields) => {
                fields.iter().for_each(|(name, field)| self.add(format!("{path}.{name}"), Some(&path), field));
            }
            _ => {}
        }
        let place = self.0.entry(path).or_default();
        place.field_of = field_of.map(str::to_owned);
        place.types.insert(type_of(value));
    }

    fn has_object_at(&self, path: &str) -> bool {
        self.0.get(path).is_some_and(|place| place.types.contains("object"))
    }
}

/// What readers of `then` would miss in `now`, a line each. An empty list or a null says nothing of what
/// would be in it, since another verdict can make it so.
pub fn breaks(then: &[Value], now: &[Value]) -> Vec<String> {
    let (then, now) = (Shape::of(then), Shape::of(now));
    let mut found = Vec::from_iter(now.0.is_empty().then(|| " has no sample today".to_owned()));
    for (path, old) in &then.0 {
        let Some(new) = now.0.get(path) else {
            let missed = old.field_of.as_ref().is_some_and(|object| now.has_object_at(object));
            found.extend(missed.then(|| format!("{path} is gone")));
            continue;
        };
        let is_known = |kind: &&str| old.types.contains(kind) || (*kind == "integer" && old.types.contains("float"));
        let retyped = match Vec::from_iter(new.types.iter().filter(|kind| **kind != "null")).as_slice() {
            [] => !old.types.contains("null"),
            kinds => old.types != BTreeSet::from(["null"]) && !kinds.iter().copied().all(is_known),
        };
        found.extend(retyped.then(|| format!("{path} was {:?}, and is {:?}", old.types, new.types)));
    }
    found
}

/// Samples under the name of the route or subcommand that gave them.
pub type Samples = BTreeMap<String, Vec<Value>>;

pub fn breaks_by_name(then: &Samples, now: &Samples) -> Vec<String> {
    let mut found = Vec::new();
    for (name, old) in then {
        let new = now.get(name).map_or(&[][..], Vec::as_slice);
        found.extend(breaks(old, new).into_iter().map(|line| format!("{name}: {line}")));
    }
    found
}

/// Leaves out each sample whose fields and types the others show too.
pub fn fewest(mut samples: Samples) -> Samples {
    for list in samples.values_mut() {
        let whole = Shape::of(list);
        list.sort_by_cached_key(|sample| sample.to_string().len());
        for at in (0..list.len()).rev() {
            let sample = list.remove(at);
            if Shape::of(list) != whole {
                list.insert(at, sample);
            }
        }
    }
    samples
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn after(now: Value) -> Vec<String> {
        let changes = json!([{"test": "add", "square": {"old": 1}}, {"test": "mul", "square": null}]);
        breaks(&[json!({"run": 1, "changes": changes, "counts": {"new-fail": 2}})], &[now])
    }

    #[test]
    fn a_field_that_is_removed_renamed_or_retyped_is_a_break() {
        let with = |run: Value, change: Value| after(json!({"run": run, "changes": [change], "counts": {}}));
        let same = json!({"test": "add", "square": null});
        assert_eq!(with(json!(1), json!({"test": "add"})), [".changes[].square is gone"]);
        assert_eq!(with(json!(1), json!({"name": "add", "square": null})), [".changes[].test is gone"]);
        assert_eq!(with(json!(1), json!({"test": "add", "square": {}})), [".changes[].square.old is gone"]);
        assert_eq!(with(json!("1"), same.clone()), [r#".run was {"integer"}, and is {"string"}"#]);
        assert_eq!(with(json!(1.5), same.clone()), [r#".run was {"integer"}, and is {"float"}"#]);
        assert_eq!(with(json!(null), same), [r#".run was {"integer"}, and is {"null"}"#]);
        assert_eq!(breaks(&[json!({})], &[]), [" has no sample today"]);
    }

    #[test]
    fn a_new_field_and_another_verdict_are_no_break() {
        let reworded = json!([{"test": "div", "square": null, "rule": "new"}]);
        assert_eq!(after(json!({"run": 2, "changes": reworded, "counts": {"fixed": 1}, "url": ""})), [""; 0]);
        assert_eq!(after(json!({"run": 2, "changes": [], "counts": {}})), [""; 0]);
    }
}
