//! rocminfo, rocm-smi, amd-smi and hipconfig.

use super::values::{arch, elements, field, first, json_field};
use crate::model::{Backend, Device, Machine, Tool};
use serde_json::Value;
use std::collections::BTreeMap;

patterns! {
    HIP = r"(?m)^HIP version *: *(\S+)";
    BARE_HIP = r"^\s*(\d+\.\d+\.\d{4,}-[0-9a-f]*)\s*$";
    ROCM = r"AMDSMI Tool:.*ROCm version: *([^\s|]+)";
    KERNEL_DRIVER = r"ROCk module version (\S+) is loaded";
    AGENT = r"(?m)^Agent \d+$";
    CARD_LINE = r"(?m)^GPU\[(\d+)\]\s*:(.*)$";
    CARD = r"(?m)^GPU: \d+$";
    /// Firmware sections have a VERSION too.
    DRIVER_SECTION = r"(?m)^\s*DRIVER:\n((?:.*: .*\n)*)";
    DECIMAL_STEPPING = r"^gfx(9|1\d)0(0\d|1[0-5])$";
}

pub fn read(text: &str, json: &Value, machine: &mut Machine) {
    machine
        .toolkits
        .extend(first(&HIP, text).or_else(|| first(&BARE_HIP, text)).map(|version| (Tool::Hipconfig, version)));
    machine.toolkits.extend(first(&ROCM, text).map(|version| (Tool::AmdSmi, version)));
    let mut add = |tool: Tool, name: Option<String>, target: Option<String>, driver: Option<String>| {
        let arch = target.and_then(|target| arch(&target)).map(with_hex_stepping);
        // A card that is newer than the tool has no product name.
        let name = name.or(arch.clone()).unwrap_or_default();
        machine.devices.push(Device { arch, driver, ..Device::gpu(tool, Backend::Hip, &name) });
    };

    for agent in AGENT.split(text).skip(1).filter(|agent| field(agent, "Device Type").as_deref() == Some("GPU")) {
        add(Tool::Rocminfo, field(agent, "Marketing Name"), field(agent, "Name"), first(&KERNEL_DRIVER, text));
    }

    let mut cards: BTreeMap<usize, String> = BTreeMap::new();
    for line in CARD_LINE.captures_iter(text) {
        cards.entry(line[1].parse().unwrap_or_default()).or_default().extend([&line[2], "\n"]);
    }
    for card in cards.values() {
        add(Tool::RocmSmi, field(card, "Card Series"), field(card, "GFX Version"), field(text, "Driver version"));
    }
    for (_, card) in json.as_object().into_iter().flatten().filter(|(key, _)| key.starts_with("card")) {
        let driver = json_field(&json["system"], "Driver version");
        add(Tool::RocmSmi, json_field(card, "Card Series"), json_field(card, "GFX Version"), driver);
    }

    for card in CARD.split(text).skip(1) {
        let section = first(&DRIVER_SECTION, card).unwrap_or_default();
        let driver = field(&section, "VERSION").or_else(|| field(&section, "DRIVER_VERSION"));
        add(Tool::AmdSmi, field(card, "MARKET_NAME"), field(card, "TARGET_GRAPHICS_VERSION"), driver);
    }
    for card in elements(&json["gpu_data"]).iter().chain([json]) {
        let asic = |key: &str| json_field(&card["asic"], key);
        add(Tool::AmdSmi, asic("market_name"), asic("target_graphics_version"), json_field(&card["driver"], "version"));
    }
}

/// Where the minor version is 0, some releases of rocm-smi and amd-smi print the stepping as two decimal digits:
/// `gfx9010` for `gfx90a`, and `gfx11001` for `gfx1101`.
fn with_hex_stepping(arch: String) -> String {
    let mended = DECIMAL_STEPPING
        .captures(&arch)
        .and_then(|found| Some(format!("gfx{}0{:x}", &found[1], found[2].parse::<u8>().ok()?)));
    mended.unwrap_or(arch)
}
