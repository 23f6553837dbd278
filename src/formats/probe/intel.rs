//! sycl-ls, icpx and xpu-smi.

use super::values::{arch, elements, field, first, json_field, known};
use crate::model::{Backend, Device, Machine, Tool};
use serde_json::Value;

patterns! {
    ICPX = r"oneAPI DPC\+\+/C\+\+ Compiler (?:for .*Version )?(\d[\d.]*)";
    /// A name may hold brackets, so the driver is the last pair.
    SUMMARY = r"(?m)^\[(?<backend>\w+):(?<kind>\w+)(?::\d+)?\](?:\[\w+:\d+\])? (?<platform>.*?), (?<rest>.*) \[(?<driver>[^\[\]]*)\]$";
    VERSIONED = r"^(.*?) +(OpenCL \d\.\d.*|\d+(?:\.\d+)+|gfx\S+)$";
    BLOCK = r"(?m)^\s+Type\s+:";
    XPU_CARD = r"(?m)^\|\s*\d+\s*\|";
}

pub fn read(text: &str, json: &Value, machine: &mut Machine) {
    machine.toolkits.extend(first(&ICPX, text).map(|version| (Tool::Icpx, version)));

    // `--verbose` describes the same devices again, in the same order.
    let mut blocks = BLOCK.split(text).skip(1);
    for line in SUMMARY.captures_iter(text) {
        let rest = line["rest"].trim();
        let (name, version) = VERSIONED.captures(rest).map_or((rest, ""), |found| found.extract::<2>().1.into());
        let backend = Backend::named_in(&line["backend"]).unwrap_or(Backend::Other);
        let stated = blocks.next().and_then(|block| field(block, "Architecture"));
        let implied = if matches!(backend, Backend::Cuda | Backend::Hip) { arch(version) } else { None };
        machine.devices.push(Device {
            arch: implied.or(stated.map(|stated| arch(&stated).unwrap_or(stated))),
            driver: known(&line["driver"]),
            platform: known(&line["platform"]),
            is_gpu: &line["kind"] == "gpu",
            ..Device::gpu(Tool::SyclLs, backend, name)
        });
    }

    let mut add = |name: Option<String>, driver: Option<String>| {
        machine.devices.push(Device { driver, ..Device::gpu(Tool::XpuSmi, Backend::Other, &name.unwrap_or_default()) });
    };
    for card in XPU_CARD.split(text).skip(1).map(|card| card.replace('|', "")) {
        add(field(&card, "Device Name"), field(&card, "Driver Version"));
    }
    for card in elements(&json["device_list"]).iter().chain([json]) {
        add(json_field(card, "device_name"), json_field(card, "driver_version"));
    }
}
