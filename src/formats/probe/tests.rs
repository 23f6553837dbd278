use crate::model::{Choice, Machine, Wanted};

fn machine(outputs: &[&str]) -> Machine {
    let mut machine = Machine::default();
    outputs.iter().for_each(|output| machine.absorb(super::read("probe", output.as_bytes())));
    machine
}

fn choice(outputs: &[&str]) -> Choice {
    machine(outputs).choose(Wanted::default())
}

fn rocminfo(cards: &[(&str, &str)]) -> String {
    let agent = |(arch, name): &(&str, &str)| {
        format!("Agent 2\n  Name: {arch}\n  Marketing Name: {name}\n  Device Type: GPU\n")
    };
    cards.iter().map(agent).collect()
}

fn rocm_smi(name: &str, arch: &str) -> String {
    format!("GPU[0]\t\t: Card Series: \t\t{name}\nGPU[0]\t\t: GFX Version: \t\t{arch}\n")
}

#[test]
fn amds_own_clinfo_gives_each_device() {
    let gpu = include_str!("../../../tests/fixtures/field/clinfo-amd.txt");
    let cpu =
        "  Device Type:\t\t CL_DEVICE_TYPE_CPU\n  Board name:\t\t\n  Name:\t\t AMD EPYC\n  Driver version:\t 1.2\n";
    let devices = machine(&[&format!("{gpu}{cpu}")]).devices;
    let read: Vec<_> =
        devices.iter().map(|d| (d.name.as_str(), d.arch.as_deref(), d.driver.as_deref(), d.is_gpu)).collect();
    let radeon = ("AMD Radeon RX 7800 XT", Some("gfx1101"), Some("3635.0 (HSA1.1,LC)"), true);
    assert_eq!(read, [radeon, ("AMD EPYC", None, Some("1.2"), false)]);
    assert_eq!(devices[0].platform.as_deref(), Some("AMD Accelerated Parallel Processing"));
}

#[test]
fn a_stepping_printed_in_decimal_is_mended() {
    for (printed, arch) in [
        ("gfx9010", "gfx90a"),
        ("gfx9008", "gfx908"),
        ("gfx9012", "gfx90c"),
        ("gfx11001", "gfx1101"),
        ("gfx1010", "gfx1010"),
        ("gfx942", "gfx942"),
    ] {
        assert_eq!(choice(&[&rocm_smi("Instinct", printed)]).environment.get("arch"), Some(arch));
    }
}

#[test]
fn a_placeholder_gives_way_to_another_tools_name_for_the_card() {
    for placeholder in ["AMD Radeon Graphics", "AMD Radeon(TM) Graphics", "0x75a3", ""] {
        for arch in ["gfx950", "N/A"] {
            let outputs = [&*rocminfo(&[("gfx950", placeholder)]), &rocm_smi("AMD Instinct MI355X", arch)];
            assert_eq!(choice(&outputs).name.as_deref(), Some("mi355x"));
            assert_eq!(machine(&outputs).listed().len(), 1);
        }
    }
}

#[test]
fn a_placeholder_does_not_take_another_cards_name() {
    let integrated = ("gfx1036", "AMD Radeon Graphics");
    assert_eq!(choice(&[&rocminfo(&[integrated])]).name.as_deref(), Some("amd-radeon-graphics"));
    for arch in ["gfx1100", "N/A"] {
        let outputs =
            [&*rocminfo(&[integrated, ("gfx1100", "Radeon RX 7900 XTX")]), &rocm_smi("Radeon RX 7900 XTX", arch)];
        assert!(choice(&outputs).doubt.unwrap().contains("amd-radeon-graphics, rx-7900-xtx"));
    }
}

#[test]
fn a_card_with_mig_instances_is_one_device() {
    let list = include_str!("../../../tests/fixtures/field/mig-list.txt");
    let query = include_str!("../../../tests/fixtures/field/mig-query.xml");
    let read: Vec<_> = machine(&[list, query]).devices.into_iter().map(|card| (card.name, card.driver)).collect();
    let [a100, h100, driver] = ["NVIDIA A100-SXM4-40GB", "NVIDIA H100 80GB HBM3", "550.90.07"].map(String::from);
    assert_eq!(read, [(a100, None), (h100, Some(driver))]);
}
