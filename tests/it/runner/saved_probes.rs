//! `kernelwatch env --from`.

use crate::support::{assert_has, files_under, fixture, items, kernelwatch, run, table, text};
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn env(files: &[&str], flags: &str) -> Value {
    let mut command = kernelwatch(&fixture("logs"));
    command.args(["env", "--from"]).args(files);
    run(command.args(flags.split_whitespace()).arg("--json")).json()
}

fn of_text(output: impl AsRef<[u8]>) -> Value {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("saved"), output).unwrap();
    run(kernelwatch(dir.path()).args(["env", "--from", "saved", "--json"])).json()
}

fn devices(found: &Value) -> Vec<String> {
    let line = |device: &Value| ["name", "arch", "driver"].map(|key| device[key].as_str().unwrap_or("-")).join(" | ");
    items(&found["devices"]).iter().map(line).collect()
}

#[test]
fn every_sample_gives_its_expected_values() {
    let all = files_under(&fixture("logs"));
    let is_probe = |path: &&std::path::PathBuf| std::fs::read(path).unwrap().starts_with(b"device\tkey\t");
    let tables: Vec<_> = all.iter().filter(is_probe).collect();
    assert_eq!(tables.len(), 17);
    for expected in tables {
        let stem = expected.with_extension("").with_extension("");
        let sample = all.iter().find(|path| path.with_extension("") == stem).unwrap();
        let found = env(&[sample.to_str().unwrap()], "");
        let mut wanted: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
        table(expected)
            .into_iter()
            .for_each(|row| _ = wanted.entry(row[0].clone()).or_default().insert(row[1].clone(), row[2].clone()));
        let host = wanted.remove("-").unwrap_or_default();
        let line = |own: &BTreeMap<String, String>| {
            ["name", "arch", "driver"].map(|key| own.get(key).or(host.get(key)).map_or("-", String::as_str)).join(" | ")
        };
        let (mut wanted, mut listed): (Vec<String>, _) = (wanted.values().map(line).collect(), devices(&found));
        wanted.sort();
        listed.sort();
        assert_eq!(listed, wanted, "{sample:?}");
        assert_eq!(found["environment"]["toolkit"].as_str(), host.get("toolkit").map(String::as_str), "{sample:?}");
        assert_eq!(found["problems"], json!([]), "{sample:?}");
    }
}

#[test]
fn real_output_is_read() {
    for (file, device, name) in [
        ("h100.nvidia-smi.txt", "NVIDIA H100 80GB HBM3 | - | 580.178.04", "h100"),
        ("h200.nvidia-smi-query.csv", "NVIDIA H200 | sm_90 | 580.178.04", "h200"),
        ("h100.clinfo-raw.txt", "NVIDIA H100 80GB HBM3 | sm_90 | 580.178.04", "h100"),
        ("pocl-3.1.clinfo-raw.txt", "pthread-skylake-avx512-AMD EPYC | - | 3.1+debian", "epyc"),
        ("pocl-7.1.clinfo-raw.txt", "cpu-skylake-avx512-AMD EPYC | - | 7.1", "epyc"),
        ("intel-2025.1.1.clinfo-raw.txt", "AMD EPYC | - | 2025.19.4.0.18_160000.xmain-hotfix", "epyc"),
        ("sycl-ls-verbose.txt", "AMD EPYC | x86_64 | 2025.20.8.0.06_160000", "epyc"),
        ("vulkaninfo-summary.txt", "llvmpipe (LLVM 15.0.6, 256 bits) | - | 22.3.6", "llvmpipe"),
    ] {
        let found = env(&[&format!("../probes/{file}")], "");
        assert_eq!((devices(&found), text(&found["device"])), (vec![device.to_owned()], name));
        let saved = std::fs::read_to_string(fixture("probes").join(file)).unwrap().replace('\n', "\r\n");
        let from_powershell: Vec<u8> = format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(of_text(from_powershell), found);
    }
}

#[test]
fn the_tools_other_forms_are_read() {
    for (output, device) in [
        (
            "| NVIDIA-SMI 610.43.02   KMD Version: 610.43.02   CUDA UMD Version: 13.3 |\n\
             |   0  NVIDIA GeForce RTX 40...  WDDM  | 00000000:01:00.0  On |  N/A |",
            "NVIDIA GeForce RTX 40... | - | 610.43.02",
        ),
        ("0, Tesla T4, 470.82.01, [N/A]", "Tesla T4 | - | 470.82.01"),
        ("name, driver_version\nNVIDIA B200, 570.86.10", "NVIDIA B200 | - | 570.86.10"),
        (
            "INFO: Output filtered by X\n[hip:gpu] AMD HIP BACKEND, AMD MI210 gfx90a:xnack- [HIP 60140.9]",
            "AMD MI210 | gfx90a | HIP 60140.9",
        ),
        ("[ext_oneapi_cuda:gpu:0] NVIDIA CUDA BACKEND, Tesla T4 0.0 [CUDA 11.4]", "Tesla T4 | - | CUDA 11.4"),
        (
            "[level_zero:gpu:0] Intel(R) Level-Zero, Intel(R) Graphics [0x56a0] 1.3 [1.3.2]",
            "Intel(R) Graphics [0x56a0] | - | 1.3.2",
        ),
        (
            "[AMD/0]  CL_DEVICE_NAME  gfx1100:xnack-\n[AMD/0]  CL_DEVICE_BOARD_NAME_AMD  Radeon RX 7900",
            "Radeon RX 7900 | gfx1100 | -",
        ),
        (
            "WARNING: low power\n{\"card0\": {\"Card series\": \"MI250\", \"GFX Version\": \"N/A\"}, \"system\": {\"Driver version\": \"6.7.0\"}}",
            "MI250 | - | 6.7.0",
        ),
        (
            "GPU: 0\n  ASIC:\n    MARKET_NAME: MI300X\n  VBIOS:\n    VERSION: 22.040\n  DRIVER:\n    VERSION: N/A\n",
            "MI300X | - | -",
        ),
        (r#"{"device_list": [{"device_name": "Intel(R) Flex 170"}]}"#, "Intel(R) Flex 170 | - | -"),
        (
            "GPU0:\n\tdriverVersion = 550.54.14.0\n\tdeviceName = NVIDIA L4\n\tdriverInfo = 550.54.14",
            "NVIDIA L4 | - | 550.54.14",
        ),
    ] {
        assert_eq!(devices(&of_text(output)), [device], "{output}");
    }
    assert_eq!(of_text("6.2.41133-dd7f95766")["environment"], json!({"toolkit": "6.2.41133-dd7f95766"}));
}

#[test]
fn a_failed_probe_is_a_problem_and_gives_no_value() {
    for (output, said) in [
        ("Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 580.1", "version mismatch"),
        ("Number of platforms        0", "Number of platforms 0"),
        ("bash: nvcc: command not found", "command not found"),
        ("", "empty"),
    ] {
        let found = of_text(output);
        assert_eq!((&found["devices"], &found["environment"]), (&json!([]), &json!({})));
        assert_has(text(&found["problems"][0]), &[said]);
    }
}

#[test]
fn an_environment_holds_only_what_bears_on_its_device() {
    let own = ["../probes/h100.nvidia-smi-query.csv", "../probes/nvcc-version.txt"];
    let h100 = json!({"gpu": "NVIDIA H100 80GB HBM3", "arch": "sm_90", "driver": "580.178.04", "toolkit": "13.0.88"});
    assert_eq!(env(&own, "")["environment"], h100);

    let unrelated =
        ["icpx.txt", "hipconfig.txt", "../probes/pocl-7.1.clinfo-raw.txt", "../probes/vulkaninfo-summary.txt"];
    let same_card = ["../probes/h100.clinfo-raw.txt", "../probes/h100.nvidia-smi.txt"];
    let crowded = [&unrelated[..], &same_card, &own].concat();
    assert_eq!(env(&crowded, "")["environment"], h100);
    assert_eq!(devices(&env(&crowded, "")).len(), 3);
    assert_eq!(env(&crowded, "--backend opencl")["environment"].get("toolkit"), None);
    assert_eq!(
        env(&crowded, "--device pocl")["environment"],
        json!({"gpu": "cpu-skylake-avx512-AMD EPYC", "driver": "7.1"})
    );
}

#[test]
fn among_several_cards_the_lane_decides() {
    let files = ["sycl-ls-new.txt", "icpx.txt", "nvcc.txt"];
    let undecided = env(&files, "");
    assert_eq!((&undecided["device"], &undecided["environment"]), (&json!(null), &json!({})));
    assert_has(text(&undecided["notes"][0]), &["arc-x310, example-t10", "--device"]);

    let driver_and_toolkit =
        |flags| ["driver", "toolkit"].map(|key| text(&env(&files, flags)["environment"][key]).to_owned());
    assert_eq!(driver_and_toolkit("--device arc-x310"), ["1.6.32001.400000", "2025.1.2"]);
    assert_eq!(driver_and_toolkit("--device arc-x310-nightly --backend opencl"), ["24.48.32001.4", "2025.1.2"]);
    assert_eq!(driver_and_toolkit("--device t10"), ["CUDA 12.6", "12.4.117"]);
}
