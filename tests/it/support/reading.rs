//! Reads what the product said. The tests of the rules and of the binary share it.

use serde_json::Value;

#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, words: &[&str]) {
    for word in words {
        assert!(!text.contains(word), "{word:?} is in:\n{text}");
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

/// A verdict's changes as "KIND TEST CAUSE", without those that are still failing or added.
pub fn news(verdict: &Value) -> Vec<String> {
    let eventful = items(&verdict["changes"])
        .iter()
        .filter(|change| change["kind"] != "still-failing" && change["kind"] != "added");
    eventful
        .map(|c| {
            format!("{} {} {}", text(&c["kind"]), text(&c["test"]), c["cause"].as_str().unwrap_or_default())
                .trim()
                .to_owned()
        })
        .collect()
}
