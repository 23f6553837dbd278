//! vulkaninfo.

use super::values::{field, first};
use crate::model::{Backend, Device, Machine, Tool};
use serde_json::Value;

patterns! {
    CARD = r"(?m)^GPU\d+:$";
    /// Not the compiler's, which follows in brackets.
    VERSION = r"^[^(]*?(\d+\.[\w.]+(?:-(?:devel|rc\d+))?)";
}

pub fn read(text: &str, _: &Value, machine: &mut Machine) {
    for card in CARD.split(text).skip(1) {
        let info = field(card, "driverInfo").unwrap_or_default();
        // llvmpipe's `driverVersion` can be 0.0.1, and the full listing repeats it as a number.
        let driver =
            first(&VERSION, &info).or_else(|| Some(field(card, "driverVersion")?.split(' ').next()?.to_owned()));
        machine.devices.push(Device {
            driver,
            platform: field(card, "driverName"),
            is_gpu: field(card, "deviceType").is_none_or(|kind| kind.ends_with("GPU")),
            ..Device::gpu(Tool::Vulkaninfo, Backend::Vulkan, &field(card, "deviceName").unwrap_or_default())
        });
    }
}
