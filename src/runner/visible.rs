//! Leaves out the cards that a job's variables hide from its tests, and that the vendors' tools list all the same.

use crate::model::{Backend, Device, Machine, Tool};
use std::collections::BTreeSet;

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

/// An empty list hides every card from NVIDIA's driver and from ROCr. HIP and the others take it for no list.
fn is_in_force(tool: Tool, name: &str, list: &str) -> bool {
    let is_nvidia = matches!(tool, Tool::NvidiaQuery | Tool::NvidiaSmi | Tool::NvidiaList);
    !list.is_empty() || is_nvidia || name == "ROCR_VISIBLE_DEVICES"
}

/// The card that has an id, or the start of one. A slice's id leaves that slice alone.
fn with_id(id: &str, cards: &[Device]) -> Option<Device> {
    cards.iter().find_map(|card| match card.slices.iter().find(|slice| slice.uuid.starts_with(id)) {
        Some(slice) => Some(Device { slices: vec![slice.clone()], ..card.clone() }),
        None => card.uuid.as_ref().is_some_and(|uuid| uuid.starts_with(id)).then(|| card.clone()),
    })
}

fn has_slices(cards: &[Device]) -> bool {
    cards.iter().any(|card| !card.slices.is_empty())
}

/// Whether it matters which of some NVIDIA cards, or which of their slices, a job gets.
fn are_unequal(cards: &[Device]) -> bool {
    let kinds = cards.iter().filter(|card| card.backend == Backend::Cuda).flat_map(|card| {
        let profiles = card.slices.iter().map(|slice| Some(&slice.profile));
        profiles.chain(card.slices.is_empty().then_some(None)).map(|profile| (&card.name, profile))
    });
    BTreeSet::from_iter(kinds).len() > 1
}

/// The cards that a list names, up to its first entry that names none. `None` if it has ids that the tool did not give.
fn named(list: &str, cards: &[Device]) -> Option<Vec<Device>> {
    let mut found = Vec::new();
    for entry in list.split(',').map(str::trim) {
        // Level Zero writes a card's tile after a dot.
        let card = match entry.split('.').next().unwrap_or_default().parse::<isize>() {
            Ok(index) => usize::try_from(index).ok().and_then(|index| cards.get(index)).cloned(),
            Err(_) if entry.is_empty() => None,
            Err(_) => Some(with_id(entry, cards)?),
        };
        let Some(card) = card else { break };
        found.push(card);
    }
    Some(found)
}

/// Only CUDA can tell which cards or slices a job gets, so all that it may are kept.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "it is ambiguous which of these unequal cards or MIG slices the tests get, and CUDA does not say; \
     list their UUIDs in CUDA_VISIBLE_DEVICES"
)]
pub struct Ambiguous;

/// `found` is what one tool has said.
pub fn keep(found: &mut Machine, variable: impl Fn(&str) -> Option<String>) -> Result<(), Ambiguous> {
    let Some(tool) = found.devices.first().map(|device| device.tool) else { return Ok(()) };
    let (mut cards, others): (Vec<Device>, Vec<Device>) =
        found.devices.iter().cloned().partition(|device| device.is_gpu);
    for list in ignored_by(tool)
        .iter()
        .filter_map(|names| names.iter().find_map(|name| variable(name).filter(|list| is_in_force(tool, name, list))))
    {
        // By default CUDA numbers the fastest card first, by a guess of its own.
        let is_in_bus_order = variable("CUDA_DEVICE_ORDER").as_deref() == Some("PCI_BUS_ID");
        let is_by_number = list.trim().starts_with(|c: char| c.is_ascii_digit());
        let is_sure =
            |listed: &Vec<Device>| is_in_bus_order || !is_by_number || [0, cards.len()].contains(&listed.len());
        // Nothing says whether a number counts cards or their slices.
        let listed = if is_by_number && has_slices(&cards) { None } else { named(&list, &cards) };
        match listed {
            Some(listed) if is_sure(&listed) || !are_unequal(&cards) => cards = listed,
            _ if are_unequal(&cards) => return Err(Ambiguous),
            _ => {}
        }
    }
    // Older drivers give a process one slice of those that it can see, and hide the cards that have none.
    let is_ambiguous = has_slices(&cards) && are_unequal(&cards);
    found.devices = [cards, others].concat();
    if is_ambiguous { Err(Ambiguous) } else { Ok(()) }
}

/// Keeps the cards that CUDA shows, by its `names` for them, such as `NVIDIA H200 MIG 1g.18gb`.
pub fn keep_shown_by_cuda(found: &mut Machine, names: &str) -> Result<(), Ambiguous> {
    let shown = |line: &str| {
        let (name, profile) = line.split_once(" MIG ").map_or((line, None), |(name, profile)| (name, Some(profile)));
        found.devices.iter().filter(|card| card.name == name).find_map(|card| match profile {
            None => card.slices.is_empty().then(|| card.clone()),
            Some(profile) => {
                with_id(&card.slices.iter().find(|slice| slice.profile == profile)?.uuid, std::slice::from_ref(card))
            }
        })
    };
    let cards: Option<Vec<Device>> = names.lines().map(shown).collect();
    found.devices = cards.filter(|cards| !cards.is_empty()).ok_or(Ambiguous)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visible(tool: Tool, variables: &[(&str, &str)]) -> String {
        let card =
            |name: &str| Device { uuid: Some(format!("GPU-{name}123")), ..Device::gpu(tool, Backend::Hip, name) };
        let mut machine = Machine { devices: ["a", "b", "c"].map(card).into(), ..Machine::default() };
        keep(&mut machine, |name| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.to_string()))
            .unwrap();
        machine.devices.into_iter().map(|device| device.name).collect()
    }

    #[test]
    fn a_list_has_numbers_or_ids_and_ends_at_its_first_wrong_number() {
        let lists = ["1", "2, 0", "GPU-b1", "0,7,1", "-1", "MIG-1234", ""];
        assert_eq!(
            lists.map(|list| visible(Tool::NvidiaQuery, &[("CUDA_VISIBLE_DEVICES", list)])),
            ["b", "ca", "b", "a", "", "abc", ""]
        );
    }

    #[test]
    fn cuda_says_which_of_unequal_cards_and_slices_it_shows() {
        let slice = |profile: &str| crate::model::Slice { profile: profile.into(), uuid: format!("MIG-{profile}") };
        let card = |name: &str, slices| Device { slices, ..Device::gpu(Tool::NvidiaQuery, Backend::Cuda, name) };
        let shown = |names: &str| {
            let devices = vec![card("T4", vec![]), card("A30", vec![slice("2g.12gb"), slice("1g.6gb")])];
            let mut machine = Machine { devices, ..Machine::default() };
            keep_shown_by_cuda(&mut machine, names).map(|()| machine.devices)
        };
        assert_eq!(shown("T4\n"), Ok(vec![card("T4", vec![])]));
        assert_eq!(shown("A30 MIG 1g.6gb\n"), Ok(vec![card("A30", vec![slice("1g.6gb")])]));
        assert_eq!(["", "L4", "A30"].map(shown), [Err(Ambiguous), Err(Ambiguous), Err(Ambiguous)]);
    }

    #[test]
    fn hip_counts_among_what_rocr_leaves() {
        let both = [("ROCR_VISIBLE_DEVICES", "1,2"), ("HIP_VISIBLE_DEVICES", "1"), ("CUDA_VISIBLE_DEVICES", "0")];
        assert_eq!([Tool::AmdSmi, Tool::Rocminfo, Tool::Clinfo].map(|tool| visible(tool, &both)), ["c", "b", "abc"]);
        let empty = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
        assert_eq!(empty.map(|name| visible(Tool::AmdSmi, &[(name, "")])), ["", "abc", "abc"]);
    }
}
