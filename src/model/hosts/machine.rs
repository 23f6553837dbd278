//! What the probes found on a host, and the part of it that bears on one lane.

use super::device::{Backend, Device, Tool, Vendor};
use crate::model::{Environment, Toolkit};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Default)]
pub struct Machine {
    /// A card is here once for each tool and backend that sees it.
    pub devices: Vec<Device>,
    pub toolkits: BTreeMap<Tool, String>,
    pub problems: Vec<String>,
}

/// What is known of the lane before the probe.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub device: Option<&'a str>,
    pub backend: Option<Backend>,
    pub toolkit: Option<Toolkit>,
}

#[derive(Debug, Default)]
pub struct Choice {
    /// The default for `--device`.
    pub name: Option<String>,
    pub devices: Vec<Device>,
    pub environment: Environment,
    /// Why no single device was chosen.
    pub doubt: Option<String>,
}

/// One card under one driver, however many tools saw it.
#[derive(Debug, Serialize)]
pub struct Listed {
    pub name: String,
    pub arch: Option<String>,
    pub driver: Option<String>,
    pub platform: Option<String>,
    pub backends: BTreeSet<Backend>,
    #[serde(skip)]
    seen_by: Vec<(Tool, Backend)>,
}

fn joined<'a>(values: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(values.collect::<BTreeSet<&str>>()).join(", ")
}

impl Machine {
    pub fn absorb(&mut self, other: Self) {
        self.devices.extend(other.devices);
        self.toolkits.extend(other.toolkits);
        self.problems.extend(other.problems);
    }

    /// The devices, with each placeholder replaced by the card's real name where some tool knows it.
    fn named_devices(&self) -> Vec<Device> {
        let named = |device: &Device| {
            let real_name = device.has_placeholder_name().then(|| self.real_name(device)).flatten();
            Device { name: real_name.unwrap_or(&device.name).to_owned(), ..device.clone() }
        };
        self.devices.iter().map(named).collect()
    }

    /// What the most trusted tool that can name this card calls it, unless two models fit.
    fn real_name(&self, card: &Device) -> Option<&str> {
        let kin = || self.devices.iter().filter(|other| other.is_gpu && other.vendor() == card.vendor());
        let is_only_model = |one: &Device| {
            kin()
                .filter(|other| other.tool == one.tool)
                .all(|other| (&other.name, &other.arch) == (&one.name, &one.arch))
        };
        let is_same_card = |other: &&Device| match (&card.arch, &other.arch) {
            (Some(own), Some(others)) => own == others,
            _ => is_only_model(card) && is_only_model(other),
        };
        let named =
            || kin().filter(|other| other.tool != card.tool && !other.has_placeholder_name()).filter(is_same_card);
        let best = named().min_by_key(|other| other.tool)?;
        named().all(|other| other.tool != best.tool || other.name == best.name).then_some(&best.name)
    }

    pub fn listed(&self) -> Vec<Listed> {
        let mut devices = self.named_devices();
        devices.sort_by_key(|device| device.tool);
        let mut listed: Vec<Listed> = Vec::new();
        for device in devices {
            let Device { name, arch, driver, platform, .. } = device.clone();
            let sighting = (device.tool, device.backend);
            let same = |held: &&mut Listed| {
                let named = name.strip_suffix("...").map_or(held.name == name, |start| held.name.starts_with(start));
                named && (held.driver == driver || driver.is_none()) && !held.seen_by.contains(&sighting)
            };
            match listed.iter_mut().find(same) {
                Some(held) => {
                    held.arch = held.arch.take().or(arch);
                    held.backends.insert(device.backend);
                    held.seen_by.push(sighting);
                }
                None => listed.push(Listed {
                    name,
                    arch,
                    driver,
                    platform,
                    backends: [device.backend].into(),
                    seen_by: vec![sighting],
                }),
            }
        }
        listed
    }

    /// Each vendor's cards as its most trusted tool tells them, so that installing another changes nothing.
    fn candidates(&self, backend: Option<Backend>) -> Vec<Device> {
        let devices = self.named_devices();
        let usable = || devices.iter().filter(|device| backend.is_none_or(|backend| device.backend == backend));
        let rank = |device: &Device| (device.backend, device.tool);
        let outranked = |device: &Device| {
            usable().any(|other| {
                (other.vendor(), other.is_gpu) == (device.vendor(), device.is_gpu) && rank(other) < rank(device)
            })
        };
        let completed = |device: &Device| {
            let twins =
                || usable().filter(|other| (other.backend, other.vendor()) == (device.backend, device.vendor()));
            let driver = twins().filter(|other| other.tool != Tool::SyclLs).find_map(|other| other.driver.clone());
            Device { driver: device.driver.clone().or(driver), ..device.clone() }
        };
        usable().filter(|device| !outranked(device)).map(completed).collect()
    }

    pub fn choose(&self, wanted: Wanted<'_>) -> Choice {
        let all = self.candidates(wanted.backend);
        let having =
            |test: &dyn Fn(&Device) -> bool| -> Vec<Device> { all.iter().filter(|d| test(d)).cloned().collect() };
        let devices = [
            having(&|device| wanted.device.is_some_and(|name| device.answers_to(name))),
            having(&|device| device.is_gpu),
            // Where a probe failed, the CPU may be all that is left of a GPU machine.
            having(&|_| self.problems.is_empty()),
        ];
        let mut devices = devices.into_iter().find(|devices| !devices.is_empty()).unwrap_or_default();
        if devices.iter().any(|device| device.is_gpu) {
            devices.retain(|device| device.is_gpu);
        }
        let names: BTreeSet<Option<String>> = devices.iter().map(Device::stable_name).collect();
        let doubt = match (names.len(), wanted.device) {
            (0, _) => Some("no probe found the device, so its model and driver are unknown".to_owned()),
            (1, _) => None,
            (_, given) => {
                let names = joined(names.iter().flatten().map(String::as_str));
                devices.retain(|_| given.is_some());
                Some(format!("there are several devices ({names}); name one with --device"))
            }
        };
        let mut environment = Environment::default();
        let toolkit = self.toolkit(&devices, wanted);
        // Only one of the tools that see a card lists its slices.
        let is_chosen = |card: &&Device| devices.iter().any(|chosen| chosen.name == card.name);
        let slices = self.devices.iter().filter(is_chosen).flat_map(|card| &card.slices);
        for (key, value) in [
            ("gpu", joined(devices.iter().map(|device| device.name.as_str()))),
            ("arch", joined(devices.iter().filter_map(|device| device.arch.as_deref()))),
            ("driver", joined(devices.iter().filter_map(|device| device.driver.as_deref()))),
            (
                "driver_name",
                joined(devices.iter().filter(|d| d.backend == Backend::Vulkan).filter_map(|d| d.platform.as_deref())),
            ),
            ("toolkit", toolkit),
            ("mig", joined(slices.map(|slice| slice.profile.as_str()))),
        ] {
            environment.0.extend((!value.is_empty()).then(|| (key.to_owned(), value)));
        }
        Choice {
            name: if doubt.is_none() { names.into_iter().next().flatten() } else { None },
            devices,
            environment,
            doubt,
        }
    }

    fn toolkit(&self, devices: &[Device], wanted: Wanted<'_>) -> String {
        let version = |toolkit: Toolkit| {
            let tools: &[Tool] = match toolkit {
                Toolkit::Nvcc => &[Tool::Nvcc],
                Toolkit::Hip => &[Tool::Hipconfig, Tool::AmdSmi],
                Toolkit::Icpx => &[Tool::Icpx],
                Toolkit::None => &[],
            };
            tools.iter().find_map(|tool| self.toolkits.get(tool)).map(String::as_str)
        };
        // OpenCL and Vulkan kernels are built by the driver, except that SYCL also runs on Intel's OpenCL.
        let usual = |device: &Device| match (device.vendor(), wanted.backend) {
            (_, Some(Backend::Vulkan)) | (Vendor::Nvidia | Vendor::Amd, Some(Backend::Opencl)) | (Vendor::Other, _) => {
                Toolkit::None
            }
            (Vendor::Nvidia, _) => Toolkit::Nvcc,
            (Vendor::Amd, _) => Toolkit::Hip,
            (Vendor::Intel, _) => Toolkit::Icpx,
        };
        let installed: Vec<&str> =
            [Toolkit::Nvcc, Toolkit::Hip, Toolkit::Icpx].into_iter().filter_map(version).collect();
        match (wanted.toolkit, wanted.backend, &installed[..]) {
            (Some(toolkit), ..) => joined(version(toolkit).into_iter()),
            (None, Some(Backend::Cuda), _) => joined(version(Toolkit::Nvcc).into_iter()),
            (None, Some(Backend::Hip), _) => joined(version(Toolkit::Hip).into_iter()),
            (None, None, [only]) if self.devices.is_empty() => (*only).to_owned(),
            _ => joined(devices.iter().map(usual).filter_map(version)),
        }
    }
}
