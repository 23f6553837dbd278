//! `kernelwatch env` on a host with made-up tools.

use super::Host;
use crate::support::{assert_has, run};
use serde_json::json;

#[test]
fn a_probe_that_hangs_or_fails_does_not_spoil_the_others() {
    let dir = tempfile::tempdir().unwrap();
    let host = Host::h100(dir.path());
    host.tool("clinfo", "sleep 600 & sleep 600");
    host.tool("rocminfo", "echo 'ROCk module is NOT loaded, possibly no GPU devices'; exit 1");
    let ran = run(&mut host.kernelwatch("env --json --probe-timeout 3"));
    let found = ran.json();
    assert_eq!((ran.code, &found["device"], &found["environment"]["toolkit"]), (1, &json!("h100"), &json!("13.0.88")));
    assert!(found["environment"]["kernel"].is_string());
    assert_has(
        &found["problems"].to_string(),
        &["clinfo timed out after 3 s", "rocminfo exited with 1: ROCk module is NOT"],
    );
}

#[test]
fn the_settings_add_libraries_variables_and_flags() {
    let dir = tempfile::tempdir().unwrap();
    for (name, content) in [
        (
            "mkl/include/mkl_version.h",
            "#define __INTEL_MKL__ 2025\n#define __INTEL_MKL_MINOR__ 0\n#define __INTEL_MKL_UPDATE__ 2\n",
        ),
        ("math/lib/cmake/oneMath/oneMathConfigVersion.cmake", "set(PACKAGE_VERSION \"0.5.0\")\n"),
        ("build/CMakeCache.txt", "CMAKE_CUDA_FLAGS_DEBUG:STRING=-g\r\nCMAKE_CUDA_FLAGS:STRING=--use_fast_math\r\n"),
        (
            "settings.toml",
            "[environment]\ntoolkit = 'none'\nlibraries = ['onemkl', 'onemath', 'onednn']\ncmake = ['CMAKE_CUDA_FLAGS']\n\
             variables = ['GGML_F16', 'UNSET', 'HF_TOKEN']\ncommands = { torch = 'echo 2.9', triton = 'exit 3' }",
        ),
    ] {
        std::fs::create_dir_all(dir.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(dir.path().join(name), content).unwrap();
    }
    let mut command = Host::h100(dir.path()).kernelwatch("env --json --settings settings.toml");
    command.envs([("MKLROOT", "mkl"), ("oneMath_ROOT", "math"), ("GGML_F16", "1"), ("HF_TOKEN", "hf_secret")]);
    let mut found = run(command.env_remove("DNNLROOT")).json();
    found["environment"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !["os", "kernel", "gpu", "arch", "driver"].contains(&&**key));
    assert_eq!(
        found["environment"],
        json!({"onemkl": "2025.2", "onemath": "0.5.0", "CMAKE_CUDA_FLAGS": "--use_fast_math", "GGML_F16": "1", "torch": "2.9"})
    );
    assert_has(
        &found["problems"].to_string(),
        &["DNNLROOT is not set", "HF_TOKEN is not recorded", "triton is not recorded"],
    );
}

/// A host whose nvidia-smi has these cards, each with its MIG profiles.
fn with_cards<'a>(dir: &'a std::path::Path, cards: &[(&str, &[&str])]) -> Host<'a> {
    let (mut query, mut list) = ("index, name, driver_version, compute_cap, uuid\n".to_owned(), String::new());
    for (index, (name, profiles)) in cards.iter().enumerate() {
        query += &format!("{index}, NVIDIA {name}, 570.86, 9.0, GPU-{index}a\n");
        list += &format!("GPU {index}: NVIDIA {name} (UUID: GPU-{index}a)\n");
        for (slice, profile) in profiles.iter().enumerate() {
            list += &format!("  MIG {profile:11} Device {slice:2}: (UUID: MIG-{index}{slice}b)\n");
        }
    }
    let host = Host::bare(dir);
    host.tool("nvidia-smi", &format!("if [ $1 = -L ]; then echo '{list}'; else echo '{query}'; fi"));
    host
}

/// The card, the slice, and whether that is said to be ambiguous.
fn recorded(host: &Host<'_>, variables: &[(&str, &str)]) -> String {
    let mut command = host.kernelwatch("env --json");
    command.env_remove("CUDA_VISIBLE_DEVICES").env_remove("CUDA_DEVICE_ORDER").envs(variables.iter().copied());
    let found = run(&mut command).json();
    let ambiguous = found["problems"].to_string().contains("ambiguous").then_some("ambiguous");
    let said = [found["environment"]["gpu"].as_str(), found["environment"]["mig"].as_str(), ambiguous];
    Vec::from_iter(said.into_iter().flatten()).join("; ")
}

#[test]
fn a_number_does_not_pick_among_unequal_cards_unless_their_order_is_known() {
    let dir = tempfile::tempdir().unwrap();
    let host = with_cards(dir.path(), &[("T4", &[]), ("L40S", &[])]);
    assert_eq!(recorded(&host, &[("CUDA_VISIBLE_DEVICES", "0")]), "ambiguous");
    assert_eq!(recorded(&host, &[("CUDA_VISIBLE_DEVICES", "0"), ("CUDA_DEVICE_ORDER", "PCI_BUS_ID")]), "NVIDIA T4");
    assert_eq!(recorded(&host, &[("CUDA_VISIBLE_DEVICES", "GPU-1a")]), "NVIDIA L40S");
}

#[test]
fn a_mig_slice_is_part_of_the_environment() {
    let (mixed, even) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let host = with_cards(mixed.path(), &[("A30", &["2g.12gb", "1g.6gb"])]);
    assert_eq!(recorded(&host, &[("CUDA_VISIBLE_DEVICES", "MIG-01b")]), "NVIDIA A30; 1g.6gb");
    assert_eq!(recorded(&host, &[]), "NVIDIA A30; 1g.6gb, 2g.12gb; ambiguous");
    let host = with_cards(even.path(), &[("A30", &["1g.6gb"; 4])]);
    assert_eq!(
        [&[][..], &[("CUDA_VISIBLE_DEVICES", "1")]].map(|variables| recorded(&host, variables)),
        ["NVIDIA A30; 1g.6gb"; 2]
    );
}
