//! Leaves out the cards that a job's variables hide from its tests, and that the vendors' tools list all the same.

use crate::model::{Backend, Device, Machine, Tool};

/// The variables that a tool ignores, in the order in which they apply. The other tools go through the runtime.
fn ignored_by(tool: Tool) -> &'static [&'static [&'static str]] {
    const HIP: &[&str] = &["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
    match tool {
        Tool::NvidiaQuery | Tool::NvidiaSmi | Tool::NvidiaList => &[&["CUDA_VISIBLE_DEVICES"]],
        Tool::AmdSmi | Tool::RocmSmi => &[&["ROCR_VISIBLE_DEVICES"], HIP],
        Tool::Rocminfo => &[HIP],
        Tool::XpuSmi => &[&["ZE_AFFINITY_MASK"]],
        Tool::Vulkaninfo => &[&["GGML_VK_VISIBLE_DEVICES"]],
        Tool::Nvcc | Tool::Hipconfig | Tool::Clinfo | Tool::SyclLs | Tool::Icpx => &[],
    }
}

/// The cards that a list names, up to its first entry that names none. `None` if it has ids that the tool did not give.
fn named(list: &str, cards: &[Device]) -> Option<Vec<Device>> {
    let mut found = Vec::new();
    for entry in list.split(',').map(str::trim) {
        // Level Zero writes a card's tile after a dot.
        let card = match entry.split('.').next().unwrap_or_default().parse::<isize>() {
            Ok(index) => usize::try_from(index).ok().and_then(|index| cards.get(index)),
            Err(_) if entry.is_empty() => None,
            Err(_) => Some(cards.iter().find(|card| card.uuid.as_ref().is_some_and(|uuid| uuid.starts_with(entry)))?),
        };
        let Some(card) = card else { break };
        found.push(card.clone());
    }
    Some(found)
}

/// `found` is what one tool has said.
pub fn keep(found: &mut Machine, variable: impl Fn(&str) -> Option<String>) {
    let Some(tool) = found.devices.first().map(|device| device.tool) else { return };
    let (mut cards, others): (Vec<Device>, Vec<Device>) =
        std::mem::take(&mut found.devices).into_iter().partition(|device| device.is_gpu);
    for list in ignored_by(tool)
        .iter()
        .filter_map(|names| names.iter().find_map(|name| variable(name).filter(|list| !list.is_empty())))
    {
        let are_unequal = cards.iter().any(|card| card.backend == Backend::Cuda && card.name != cards[0].name);
        if are_unequal && !list.starts_with("GPU-") && variable("CUDA_DEVICE_ORDER").as_deref() != Some("PCI_BUS_ID") {
            found.problems.push(
                "CUDA may number these unequal cards otherwise than nvidia-smi; set CUDA_DEVICE_ORDER=PCI_BUS_ID"
                    .to_owned(),
            );
        }
        cards = named(&list, &cards).unwrap_or(cards);
    }
    found.devices = [cards, others].concat();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visible(tool: Tool, variables: &[(&str, &str)]) -> String {
        let card =
            |name: &str| Device { uuid: Some(format!("GPU-{name}123")), ..Device::gpu(tool, Backend::Hip, name) };
        let mut machine = Machine { devices: ["a", "b", "c"].map(card).into(), ..Machine::default() };
        keep(&mut machine, |name| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.to_string()));
        machine.devices.into_iter().map(|device| device.name).collect()
    }

    #[test]
    fn a_list_has_numbers_or_ids_and_ends_at_its_first_wrong_number() {
        let lists = ["1", "2, 0", "GPU-b1", "0,7,1", "-1", "MIG-1234", ""];
        assert_eq!(
            lists.map(|list| visible(Tool::NvidiaQuery, &[("CUDA_VISIBLE_DEVICES", list)])),
            ["b", "ca", "b", "a", "", "abc", "abc"]
        );
    }

    #[test]
    fn hip_counts_among_what_rocr_leaves() {
        let both = [("ROCR_VISIBLE_DEVICES", "1,2"), ("HIP_VISIBLE_DEVICES", "1"), ("CUDA_VISIBLE_DEVICES", "0")];
        assert_eq!([Tool::AmdSmi, Tool::Rocminfo, Tool::Clinfo].map(|tool| visible(tool, &both)), ["c", "b", "abc"]);
    }
}
