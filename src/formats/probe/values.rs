//! Finds values in a probe's output.

use crate::model::pattern::Pattern;
use serde_json::Value;

/// `None` for the ways in which tools say that they do not know.
pub fn known(value: &str) -> Option<String> {
    let value = value.trim();
    let bare = value.trim_matches(['[', ']']).to_ascii_lowercase();
    let unknown = ["", "n/a", "unknown", "not supported", "unknown error", "err!", "gpu requires reset"];
    (!unknown.contains(&bare.as_str()) && !value.starts_with('<')).then(|| value.to_owned())
}

/// The first group of a pattern's first match.
pub fn first(pattern: &Pattern, text: &str) -> Option<String> {
    known(pattern.captures(text)?.get(1)?.as_str())
}

/// The value on the first line that has `key`, then a colon or an equals sign.
pub fn field(text: &str, key: &str) -> Option<String> {
    let value = text.lines().find_map(|line| {
        let (name, value) = line.split_once([':', '='])?;
        name.trim().eq_ignore_ascii_case(key).then_some(value)
    });
    known(value?)
}

pub fn json_field(object: &Value, key: &str) -> Option<String> {
    match object.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))?.1 {
        Value::String(text) => known(text),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

pub fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// `8.6` as `sm_86`, and `gfx90a:xnack-` as `gfx90a`.
pub fn arch(text: &str) -> Option<String> {
    patterns! {
        CAPABILITY = r"^([1-9]\d?)\.(\d)$";
        NAMED = r"^(?:nvidia_gpu_|amd_gpu_)?(sm_\w+|gfx\w+)";
    }
    CAPABILITY
        .captures(text.trim())
        .map(|found| format!("sm_{}{}", &found[1], &found[2]))
        .or_else(|| first(&NAMED, text.trim()))
}
