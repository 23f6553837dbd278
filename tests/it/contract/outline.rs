//! Compares two outlines of an interface: trees of JSON that hold its names and types, and no prose.
//!
//! An object may gain keys, and a list members. Null promises nothing. `"required": true` marks an input
//! that must be given: it may become optional, and no input may become required or be added as required.

use serde_json::Value;

/// What users of `then` would miss in `now`, a line each.
pub fn breaks(then: &Value, now: &Value) -> Vec<String> {
    let mut found = Vec::new();
    compare("", then, now, &mut found);
    found
}

fn compare(place: &str, then: &Value, now: &Value, found: &mut Vec<String>) {
    match (then, now) {
        (Value::Null, _) => {}
        (Value::Object(then), Value::Object(now)) => {
            for (key, old) in then {
                match now.get(key) {
                    None => found.push(format!("{place}/{key} is gone")),
                    Some(new) if key == "required" && old.is_boolean() => {
                        found.extend((old == false && new == true).then(|| format!("{place} is now required")));
                    }
                    Some(new) => compare(&format!("{place}/{key}"), old, new, found),
                }
            }
            let demanded = now.iter().filter(|(key, new)| !then.contains_key(*key) && new["required"] == true);
            found.extend(demanded.map(|(key, _)| format!("{place}/{key} is new and required")));
        }
        (Value::Array(then), Value::Array(now)) => {
            found.extend(then.iter().filter(|old| !now.contains(old)).map(|old| format!("{place} has lost {old}")));
        }
        _ => found.extend((then != now).then(|| format!("{place} was {then}, and is {now}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn after(now: Value) -> Vec<String> {
        breaks(&json!({"api": {"type": "string", "required": false, "values": ["cuda"], "short": null}}), &now)
    }

    #[test]
    fn what_is_removed_renamed_retyped_or_required_is_a_break() {
        let api = |kind: &str, required: bool, value: &str| json!({"type": kind, "required": required, "values": [value], "short": null});
        let same = api("string", false, "cuda");
        assert_eq!(after(json!({})), ["/api is gone"]);
        assert_eq!(after(json!({"backend": same})), ["/api is gone"]);
        assert_eq!(
            after(json!({"api": api("integer", false, "cuda")})),
            [r#"/api/type was "string", and is "integer""#]
        );
        assert_eq!(after(json!({"api": api("string", false, "CUDA")})), [r#"/api/values has lost "cuda""#]);
        assert_eq!(after(json!({"api": api("string", true, "cuda")})), ["/api is now required"]);
        assert_eq!(after(json!({"api": same, "seed": {"required": true}})), ["/seed is new and required"]);
    }

    #[test]
    fn what_is_added_or_made_optional_is_no_break() {
        let wider = json!({"type": "string", "required": false, "values": ["hip", "cuda"], "short": "-a"});
        assert_eq!(after(json!({"api": wider, "seed": {"required": false}})), [""; 0]);
        assert_eq!(breaks(&json!({"api": {"required": true}}), &json!({"api": {"required": false}})), [""; 0]);
    }
}
