//! clinfo, in its plain, `--raw` and `--json` forms, and AMD's program of the same name.

use super::values::{arch, elements, field, json_field, known};
use crate::model::{Backend, Device, Machine, Tool};
use serde_json::Value;
use std::collections::HashMap;

patterns! {
    RAW = r"^(?:\[[^\]]*/[\d*]+\])?\s+(CL_\w+)\s+(.*)$";
    PLAIN = r"^  (\S.*?)\s{2,}(.*)$";
    AMD_PLATFORM = r"(?m)^ *Platform Name:";
    AMD_DEVICE = r"(?m)^ *Device Type:";
}

/// The plain form's words for the other forms' keys.
const LABELS: [(&str, &str); 6] = [
    ("Platform Name", "CL_PLATFORM_NAME"),
    ("Device Name", "CL_DEVICE_NAME"),
    ("Driver Version", "CL_DRIVER_VERSION"),
    ("Device Type", "CL_DEVICE_TYPE"),
    ("Device Board Name (AMD)", "CL_DEVICE_BOARD_NAME_AMD"),
    ("Compute Capability (NV)", "capability"),
];

pub fn read(text: &str, json: &Value, machine: &mut Machine) {
    for (platform, devices) in elements(&json["platforms"]).iter().zip(elements(&json["devices"])) {
        machine.devices.extend(elements(&devices["online"]).iter().map(|object| {
            device(|key| match key {
                "CL_DEVICE_TYPE" => object.get(key).map(Value::to_string),
                _ => json_field(object, key).or_else(|| json_field(platform, key)),
            })
        }));
    }

    let (mut found, mut platform): (Vec<HashMap<&str, &str>>, &str) = (Vec::new(), "");
    // That last section names devices a second time.
    for line in text.lines().take_while(|line| !line.starts_with("NULL platform behavior")) {
        let labelled = PLAIN
            .captures(line)
            .map(|found| found.extract().1)
            .and_then(|[label, value]| LABELS.iter().find(|(known, _)| *known == label).map(|(_, key)| [*key, value]));
        match RAW.captures(line).map(|found| found.extract().1).or(labelled) {
            Some(["CL_PLATFORM_NAME", name]) => platform = name,
            Some([key @ "CL_DEVICE_NAME", name]) => found.push([(key, name), ("CL_PLATFORM_NAME", platform)].into()),
            Some([key, value]) => {
                found.last_mut().into_iter().for_each(|fields| _ = fields.entry(key).or_insert(value))
            }
            None => {}
        }
    }
    machine.devices.extend(found.iter().map(|fields| device(|key| known(fields.get(key)?))));
    machine.devices.extend(AMD_PLATFORM.split(text).skip(1).flat_map(amd_layout));
}

/// The devices of one platform. AMD's labels end in a colon, and a device opens with its type, not its name.
fn amd_layout(platform: &str) -> impl Iterator<Item = Device> {
    let opening_value = |section: &str| known(section.lines().next()?);
    AMD_DEVICE.split(platform).skip(1).map(move |section| {
        device(|key| match key {
            "CL_PLATFORM_NAME" => opening_value(platform),
            "CL_DEVICE_TYPE" => opening_value(section),
            "CL_DEVICE_NAME" => field(section, "Name"),
            "CL_DEVICE_BOARD_NAME_AMD" => field(section, "Board name"),
            "CL_DRIVER_VERSION" => field(section, "Driver version"),
            _ => None,
        })
    })
}

fn device(value: impl Fn(&str) -> Option<String>) -> Device {
    let name = value("CL_DEVICE_NAME").unwrap_or_default();
    let parts = value("CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV").zip(value("CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV"));
    let capability = parts.map(|(major, minor)| format!("{major}.{minor}")).or_else(|| value("capability"));
    Device {
        // On AMD the name is the architecture, and the product is the board.
        arch: arch(capability.as_ref().unwrap_or(&name)),
        driver: value("CL_DRIVER_VERSION"),
        platform: value("CL_PLATFORM_NAME"),
        is_gpu: value("CL_DEVICE_TYPE").is_none_or(|kind| kind.contains("GPU")),
        ..Device::gpu(Tool::Clinfo, Backend::Opencl, &value("CL_DEVICE_BOARD_NAME_AMD").unwrap_or(name))
    }
}
