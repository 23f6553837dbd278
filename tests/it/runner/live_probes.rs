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
