//! `kernelwatch canary`: without a device, on an OpenCL one, and as it ran on an H100.

use crate::support::*;
use serde_json::Value;
use std::path::{Path, PathBuf};
use tempfile::{TempDir, tempdir};

fn read(dir: &Path, report: impl AsRef<Path>) -> Value {
    run(kernelwatch(dir).args(["read", "--json"]).arg(report.as_ref())).json()
}

fn case<'a>(report: &'a Value, id: &str) -> &'a Value {
    items(&report["cases"]).iter().find(|case| case["id"] == id).unwrap_or_else(|| panic!("no test {id}"))
}

fn ids<'a>(report: &'a Value, status: Option<&str>) -> Vec<&'a str> {
    let cases = items(&report["cases"]).iter().filter(|case| status.is_none_or(|status| case["status"] == status));
    cases.map(|case| text(&case["id"])).collect()
}

fn h100(name: &str) -> PathBuf {
    fixture(&format!("canary/h100/{name}.xml"))
}

fn h100_report(name: &str) -> Value {
    read(tempdir().unwrap().path(), h100(name))
}

fn h100_news(base: &str, head: &str) -> (i32, Vec<String>) {
    let ran = run(kernelwatch(tempdir().unwrap().path()).args(["diff", "--json"]).args([h100(base), h100(head)]));
    let mut news = news(&ran.json());
    news.sort();
    (ran.code, news)
}

/// A folder with these files.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = tempdir().unwrap();
    files.iter().for_each(|(name, content)| std::fs::write(dir.path().join(name), content).unwrap());
    dir
}

/// Runs on the first OpenCL device, and reads the report.
fn opencl(dir: &TempDir, arguments: &[&str]) -> (Ran, Value) {
    let fixed = ["canary", "--api", "opencl", "--device", "0", "--junit", "report.xml"];
    (run(kernelwatch(dir.path()).args(fixed).args(arguments)), read(dir.path(), "report.xml"))
}

/// A folder with one kernel file, changed.
fn edited(file: &str, old: &str, new: &str) -> TempDir {
    let source = std::fs::read_to_string(project("runners/canary/opencl").join(file)).unwrap();
    assert_has(&source, &[old]);
    folder(&[(file, &source.replace(old, new))])
}

#[test]
fn with_no_device_it_says_what_to_do_and_replaces_an_old_report() {
    for (api, words) in [("opencl", ["no OpenCL", "install"]), ("cuda", ["no CUDA", "--api opencl"])] {
        let dir = folder(&[("report.xml", &std::fs::read_to_string(h100("cuda-13.0")).unwrap())]);
        // A name that no device has serves where drivers cannot be hidden.
        let ran = run(kernelwatch(dir.path())
            .args(["canary", "--api", api, "--device", "absent", "--junit", "report.xml"])
            .env("OCL_ICD_VENDORS", tempdir().unwrap().path())
            .env_remove("OCL_ICD_FILENAMES")
            .env("CUDA_VISIBLE_DEVICES", "-1"));
        ran.refused(if cfg!(target_os = "linux") { &words } else { &[] });
        let report = read(dir.path(), "report.xml");
        assert_eq!((&report["complete"], ids(&report, None).len()), (&false.into(), 0));
        assert_has(&report["problems"].to_string(), &["the canary could not run"]);
    }
}

#[test]
fn a_mistake_in_the_settings_is_named() {
    let settings = "[[canary.device]]\nname = '*'\ntolerances = [{ tests = '*', measurement = 'max_ulp', limit = -1 }]";
    let dir = folder(&[("settings.toml", settings)]);
    opencl(&dir, &["--settings", "settings.toml"]).0.refused(&["line 3", "tolerances[0].limit", "zero or more"]);
}

#[test]
fn an_h100_passes_on_both_apis_with_the_same_tests() {
    let reports = ["cuda-12.4", "cuda-13.0", "opencl", "opencl-correctly-rounded"].map(h100_report);
    for report in &reports {
        assert_eq!(report["complete"], true);
        assert!(ids(report, Some("fail")).is_empty() && ids(report, Some("error")).is_empty());
        assert_eq!(ids(report, None), ids(&reports[0], None));
    }
    assert_eq!(case(&reports[1], "matmul/tensor_core(type=bf16)")["status"], "pass");
    assert_eq!(case(&reports[2], "math/exp(type=f16)")["message"], "the device does not have cl_khr_fp16");
    assert_eq!(h100_news("cuda-12.4", "cuda-13.0"), (0, Vec::new()));
}

#[test]
fn nvrtc_13_made_fast_tanh_less_accurate() {
    let (code, news) = h100_news("cuda-12.4-fast-math", "cuda-13.0-fast-math");
    let expected = [
        "fixed special/tanh(type=f32)",
        "new-fail math/tanh(type=f16,via=f32) unknown",
        "new-fail math/tanh(type=f32) unknown",
    ];
    assert_eq!((code, news), (1, expected.map(String::from).into()));
    let errors = ["cuda-12.4-fast-math", "cuda-13.0-fast-math"].map(|name| {
        case(&h100_report(name), "math/tanh(type=f32)")["measurements"]["max_ulp"]["value"].as_f64().unwrap().round()
    });
    assert_eq!(errors, [2.0, 126.0]);
}

#[test]
fn correctly_rounded_division_removes_the_int8_midpoint_difference() {
    let report = h100_report("opencl");
    let (fixed, marked) =
        (h100_news("opencl", "opencl-correctly-rounded").1, h100_news("opencl-correctly-rounded", "opencl").1);
    for from in ["f16", "bf16", "f32"] {
        let id = format!("quantise/int8_midpoint(from={from})");
        assert_has(text(&case(&report, &id)["message"]), &["allowed: division need not be correctly rounded"]);
        assert!(fixed.contains(&format!("fixed {id}")) && marked.contains(&format!("marked {id}")), "{id}");
    }
}

#[test]
#[ignore = "needs an OpenCL device"]
fn opencl_passes_with_the_ids_of_the_kept_reports() {
    let (ran, report) = opencl(&folder(&[]), &[]);
    ran.ok();
    assert_eq!((&report["complete"], &report["filtered"]), (&true.into(), &false.into()));
    assert_eq!(ids(&report, None), ids(&h100_report("cuda-13.0"), None));
    for id in ["math/exp(type=f16,via=f32)", "math/pow(type=f32)", "atomic/add(memory=local,type=i32)"] {
        assert_eq!(case(&report, id)["status"], "pass");
    }
}

#[test]
#[ignore = "needs an OpenCL device"]
fn opencl_fails_a_wrong_function_until_a_tolerance_covers_it() {
    let dir = edited("math.cl", "UNARY(exp2)", "#undef exp2\n#define exp2(x) exp((x) * M_LN2_F)\nUNARY(exp2)");
    let arguments = ["--kernels", ".", "--only", "math/exp?(type=f32)", "--only", "math/exp(type=f32)"];
    let (ran, report) = opencl(&dir, &arguments);
    assert_eq!((ran.code, &report["filtered"]), (1, &true.into()));
    assert_eq!(ids(&report, Some("fail")), ["math/exp2(type=f32)"]);
    assert_eq!(ids(&report, Some("pass")), ["math/exp(type=f32)"]);
    assert_has(&ran.out, &["FAIL  math/exp2(type=f32)", "> 3 ulp at x = ", "expected", "got"]);

    let settings = "[[canary.device]]\nname = '*'\n\
                    tolerances = [{ tests = 'math/exp2(*', measurement = 'max_ulp', limit = 200 }]";
    std::fs::write(dir.path().join("settings.toml"), settings).unwrap();
    let (ran, tolerated) = opencl(&dir, &[&arguments[..], &["--settings", "settings.toml"]].concat());
    ran.ok();
    let [before, after] = [&report, &tolerated].map(|run| &case(run, "math/exp2(type=f32)")["measurements"]["max_ulp"]);
    assert_eq!((&after["value"], &after["limit"]), (&before["value"], &200.0.into()));
}

#[test]
#[ignore = "needs an OpenCL device"]
fn opencl_fails_a_wrong_kernel_of_each_other_kind() {
    for (file, old, new, test) in [
        ("quantise.cl", "-128.0f", "-127.0f", "quantise/int8_midpoint(from=bf16)"),
        (
            "contraction.cl",
            "a[i] * b[i] + c[i]",
            "fma(a[i], b[i], c[i])",
            "contraction/multiply_add(type=f32,mode=off)",
        ),
        ("convert.cl", "vstore_half_rte", "vstore_half_rtz", "convert/cast(from=f32,to=f16,round=even)"),
        ("reduce.cl", "stride > 0", "stride > 1", "reduce/sum(scope=workgroup,type=i32)"),
        ("atomic.cl", "function(out", "if (i != 77) function(out", "atomic/add(memory=global,type=f32)"),
        // Inputs cut to the 10 fraction bits of TF32.
        ("matmul.cl", "left[y][k] *", "as_float(as_int(left[y][k]) & ~0x1fff) *", "matmul/tiled(type=f32)"),
    ] {
        let (ran, report) = opencl(&edited(file, old, new), &["--kernels", ".", "--only", test]);
        assert_eq!((ran.code, ids(&report, Some("fail"))), (1, vec![test]), "{ran:?}");
    }
}

#[test]
#[ignore = "needs an OpenCL device"]
fn opencl_gets_the_flags_and_a_kernel_that_does_not_build_is_an_error() {
    let dir = edited("matmul.cl", "#define TILE 8", "#define TILE SIDE");
    std::fs::write(dir.path().join("settings.toml"), "[[canary.device]]\nname = '*'\nflags = '-DSIDE=8'").unwrap();
    let arguments = ["--kernels", ".", "--only", "matmul/tiled*", "--settings", "settings.toml"];
    opencl(&dir, &arguments).0.ok();
    let (ran, report) = opencl(&dir, &[&arguments[..], &["--flags=-DOTHER"]].concat());
    assert_eq!((ran.code, ids(&report, Some("error"))), (1, vec!["matmul/tiled(type=f32)"]));
    assert_has(text(&report["cases"][0]["message"]), &["CL_BUILD_PROGRAM_FAILURE", "SIDE"]);
}

#[test]
#[ignore = "needs an OpenCL device"]
fn opencl_is_never_green_when_nothing_was_tested() {
    let settings =
        "[[canary.device]]\nname = '*'\ntolerances = [{ tests = 'atomic/*', measurement = 'max_ulp', limit = 1 }]";
    let dir = folder(&[("settings.toml", settings)]);
    opencl(&dir, &["--flags=--no-such-flag"]).0.refused(&["cannot build an empty kernel", "--no-such-flag"]);
    opencl(&dir, &["--only", "tanh"]).0.refused(&["no test matches \"tanh\""]);
    opencl(&dir, &["--kernels", "."]).0.refused(&["none of the kernel files", "math.cl"]);
    opencl(&dir, &["--settings", "settings.toml"]).0.refused(&["\"atomic/*\" matches no test that measures max_ulp"]);
    let (ran, report) = opencl(&dir, &["--only", "matmul/tensor_core*"]);
    assert_eq!((ran.code, &report["complete"]), (1, &false.into()));
}

#[test]
#[ignore = "needs an OpenCL device"]
fn opencl_goes_through_run_to_a_stored_verdict_with_no_report_named() {
    let world = World::new(Database::Sqlite);
    let verdict = |place: &str, flags: &str| {
        let mut command = world.runner("run");
        command.args(world.flags(place)).args(["--json", "--", env!("CARGO_BIN_EXE_kernelwatch"), "canary"]);
        command.args(["--api=opencl", "--device=0", "--only=math/exp(type=f32)", "--junit=out[1].xml", flags]);
        world.verdict(run(&mut command).json()["run"].as_i64().unwrap())
    };
    assert_eq!(verdict("pocl main@a", "--flags=")["conclusion"], "success");
    let flagged = verdict("pocl main@a", "--flags=-cl-mad-enable");
    assert_eq!(
        flagged["environment_changes"],
        serde_json::json!([{"key": "flags", "before": null, "after": "-cl-mad-enable"}])
    );
}
