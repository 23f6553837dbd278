//! nvidia-smi and nvcc. The CUDA version that nvidia-smi shows is the driver's ceiling, and is not read.

use super::values::{arch, first, known};
use crate::model::{Backend, Device, Machine, Slice, Tool};
use serde_json::Value;

patterns! {
    NVCC = r"Cuda compilation tools, release [\d.]+, V([\d.]+)";
    DRIVER = r"NVIDIA-SMI .*?(?:Driver|KMD) Version: *([^\s|]+)";
    ROW = r"(?m)^\|\s+\d+\s+(\S.*?)\s+(?:On|Off|N/A|TCC|WDDM|MCDM|ERR!)\s*\|\s+(?:[0-9A-Fa-f]+:[0-9A-Fa-f]{2}:|N/A)";
    /// The query's columns, when `noheader` left them unnamed.
    BARE_ROW = r"(?m)^\d+, [^,\n]+, \d{3}\.\d+(?:\.\d+)?(?:, [^,\n]+)?$";
    /// `nvidia-smi -L`, with the MIG instances under each card.
    LISTED = r"(?m)^GPU \d+: (.+) \(UUID: ([^)]+)\)$((?:\n +MIG .*)*)";
    SLICE = r"MIG (\S+) +Device +\d+: \(UUID: ([^)]+)\)";
    XML_DRIVER = r"<(?:driver|kmd)_version>(\d[^<]*)<";
    XML_NAME = r"<product_name>([^<]*)<";
    XML_UUID = r"<uuid>(GPU-[^<]*)<";
}

pub fn read(text: &str, _: &Value, machine: &mut Machine) {
    machine.toolkits.extend(first(&NVCC, text).map(|version| (Tool::Nvcc, version)));
    if text.contains("NVIDIA-SMI ") {
        let driver = first(&DRIVER, text);
        let rows = ROW.captures_iter(text).map(|row| Device::gpu(Tool::NvidiaSmi, Backend::Cuda, &row[1]));
        machine.devices.extend(rows.map(|device| Device { driver: driver.clone(), ..device }));
    }
    for card in LISTED.captures_iter(text) {
        let slices = SLICE
            .captures_iter(&card[3])
            .map(|found| Slice { profile: found[1].to_owned(), uuid: found[2].to_owned() });
        let (uuid, slices) = (known(&card[2]), slices.collect());
        machine.devices.push(Device { uuid, slices, ..Device::gpu(Tool::NvidiaList, Backend::Cuda, &card[1]) });
    }
    if text.contains("<nvidia_smi_log>") {
        let driver = first(&XML_DRIVER, text);
        machine.devices.extend(text.split("<gpu id=").skip(1).map(|card| Device {
            driver: driver.clone(),
            uuid: first(&XML_UUID, card),
            ..Device::gpu(Tool::NvidiaQuery, Backend::Cuda, &first(&XML_NAME, card).unwrap_or_default())
        }));
    }
    let is_header = |line: &&str| {
        let names: Vec<&str> = cells(line);
        names.contains(&"name") && names.iter().any(|name| ["index", "driver_version", "compute_cap"].contains(name))
    };
    let (header, rows): (&str, Vec<&str>) = match text.lines().find(is_header) {
        Some(header) => (header, text.lines().skip_while(|line| *line != header).skip(1).collect()),
        None => {
            ("index, name, driver_version, compute_cap", BARE_ROW.find_iter(text).map(|row| row.as_str()).collect())
        }
    };
    let header = cells(header);
    for row in rows.into_iter().map(cells).take_while(|row| row.len() > 1 && *row != header) {
        let column = |name: &str| known(row.get(header.iter().position(|title| *title == name)?)?);
        machine.devices.push(Device {
            arch: column("compute_cap").and_then(|capability| arch(&capability)),
            driver: column("driver_version"),
            uuid: column("uuid"),
            ..Device::gpu(Tool::NvidiaQuery, Backend::Cuda, &column("name").unwrap_or_default())
        });
    }
}

fn cells(line: &str) -> Vec<&str> {
    line.split(',').map(|cell| cell.trim().trim_matches('"').trim()).collect()
}
