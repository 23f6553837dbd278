//! What the probe tools print. Each reader finds only its own tool's output, so all are tried.

mod amd;
mod clinfo;
mod intel;
mod nvidia;
mod vulkan;

use super::input::{Budget, Input};
use super::lines::Lines;
use crate::model::Machine;
use crate::model::text::shorten;
use regex::Regex;
use serde_json::Value;

patterns! {
    FAILURE = concat!(
        r"(?mi)^.*(?:Failed to initialize NVML|NVIDIA-SMI has failed|Unable to determine the device handle",
        r"|No devices were found|GPU is lost|GPU requires reset|ROCk module is NOT loaded|Driver not initialized",
        r"|No device discovered|No platforms found|Found no drivers|ERROR_INCOMPATIBLE_DRIVER|SYCL Exception",
        r"|^(?:Number of platforms|#PLATFORMS|Platforms:)\s+0$).*$"
    );
}

/// `name` is what problems call the output.
pub fn read(name: &str, output: &[u8]) -> Machine {
    let (budget, mut lines, mut text) = (Budget::default(), Lines::default(), String::new());
    let mut input = Input::new(output, &budget);
    while let Some(line) = lines.next(&mut input) {
        text.extend([line, "\n"]);
    }
    // Warnings may stand before and after it.
    let json = text
        .match_indices('{')
        .take(1)
        .find_map(|(at, _)| serde_json::Deserializer::from_str(&text[at..]).into_iter().next());
    let json: Value = json.and_then(Result::ok).unwrap_or_default();

    let mut machine = Machine::default();
    for reader in [nvidia::read, amd::read, intel::read, clinfo::read, vulkan::read] {
        reader(&text, &json, &mut machine);
    }
    machine.devices.retain(|device| known(&device.name).is_some());
    let said = FAILURE.find(&text).map(|line| line.as_str().split_whitespace().collect::<Vec<&str>>().join(" "));
    let found_nothing = machine.devices.is_empty() && machine.toolkits.is_empty();
    let silence = found_nothing.then(|| match text.lines().find(|line| !line.trim().is_empty()) {
        Some(first) => {
            format!("no device or toolkit is named in its output, which begins {:?}", shorten(first.trim(), 100))
        }
        None => "its output is empty".to_owned(),
    });
    machine.problems.extend(said.or(silence).map(|problem| format!("{name}: {}", shorten(&problem, 300))));
    machine
}

/// `None` for the ways in which tools say that they do not know.
fn known(value: &str) -> Option<String> {
    let value = value.trim();
    let bare = value.trim_matches(['[', ']']).to_ascii_lowercase();
    let unknown = ["", "n/a", "unknown", "not supported", "unknown error", "err!", "gpu requires reset"];
    (!unknown.contains(&bare.as_str()) && !value.starts_with('<')).then(|| value.to_owned())
}

/// The first group of a pattern's first match.
fn first(pattern: &Regex, text: &str) -> Option<String> {
    known(pattern.captures(text)?.get(1)?.as_str())
}

/// The value on the first line that has `key`, then a colon or an equals sign.
fn field(text: &str, key: &str) -> Option<String> {
    let value = text.lines().find_map(|line| {
        let (name, value) = line.split_once([':', '='])?;
        name.trim().eq_ignore_ascii_case(key).then_some(value)
    });
    known(value?)
}

fn json_field(object: &Value, key: &str) -> Option<String> {
    match object.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))?.1 {
        Value::String(text) => known(text),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// `8.6` as `sm_86`, and `gfx90a:xnack-` as `gfx90a`.
fn arch(text: &str) -> Option<String> {
    patterns! {
        CAPABILITY = r"^([1-9]\d?)\.(\d)$";
        NAMED = r"^(?:nvidia_gpu_|amd_gpu_)?(sm_\w+|gfx\w+)";
    }
    CAPABILITY
        .captures(text.trim())
        .map(|found| format!("sm_{}{}", &found[1], &found[2]))
        .or_else(|| first(&NAMED, text.trim()))
}
