//! What the probe tools print. Each reader finds only its own tool's output, so all are tried.

mod amd;
mod clinfo;
mod intel;
mod nvidia;
#[cfg(test)]
mod tests;
mod values;
mod vulkan;

use super::input::{Budget, Input};
use super::lines::Lines;
use crate::model::Machine;
use crate::model::text::shorten;
use serde_json::Value;
use values::known;

patterns! {
    FAILURE = concat!(
        r"(?mi)^.*(?:Failed to initialize NVML|NVIDIA-SMI has failed|Unable to determine the device handle",
        r"|No devices were found|GPU is lost|GPU requires reset|ROCk module is NOT loaded|Driver not initialized",
        r"|No device discovered|No platforms found|Found no drivers|ERROR_INCOMPATIBLE_DRIVER|SYCL Exception",
        r"|^(?:Number of platforms:?|#PLATFORMS|Platforms:)\s+0$).*$"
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
