//! Which lost name and which added name are one test's, by the names alone.

use hashbrown::HashMap;
use std::borrow::Cow;

patterns! {
    DEVICE = concat!(
        r"Device '[^']*'(?: on '[^']*')?(?: at 0x[0-9a-f]+)?",
        r"|\b(?:NVIDIA|Tesla|GeForce|AMD|Radeon|Intel|Apple|llvmpipe)(?:\([^()]*\))?(?:[ _](?:\([^()]*\)|[A-Z0-9][A-Za-z0-9]*))+",
        r"|\b(?i:cuda|hip|rocm|sycl|vulkan|opencl|xpu|gpu):?\d+\b|\bgfx[0-9a-f]{3,4}\b",
    );
    PARAMETER_NAME = r"\w+=";
    WORD = r"([A-Za-z])[A-Za-z_]*";
    /// What parts a file, a class or a group from the next. A file's extension stays with its name.
    SEPARATOR = r"\.(?:py|c|cc|cpp|cxx|cu|hip|cl|ll|mlir|test|sycl)\b|(\s*::\s*|[/\\.])";
}

/// How many levels of a name are looked at to tell moved tests apart.
const DEEPEST: usize = 4;

/// Pairs of indexes into `lost` and `added`. A name is paired only where one other fits it, and it alone fits that.
pub fn pair(lost: &[&str], added: &[&str]) -> Vec<(usize, usize)> {
    let mut unpaired =
        Unpaired { names: [lost, added].map(|names| names.iter().copied().enumerate().collect()), pairs: Vec::new() };
    unpaired.pair_by(|name| DEVICE.replace_all(name, ""));
    unpaired.pair_by(|name| with_parameters(name, |text| PARAMETER_NAME.replace_all(text, "").into_owned()));
    for levels in (1..=DEEPEST).rev() {
        unpaired.pair_by(|name| last_levels(name, levels).into());
    }
    // `float16` and `f16` are one value. `f16`, `bf16` and `f32` are three.
    unpaired.pair_by(|name| with_parameters(name, |text| WORD.replace_all(text, "$1").into_owned()));
    unpaired.pairs
}

/// The lost names and the added ones, each with its index.
type Sides<'a> = [Vec<(usize, &'a str)>; 2];

struct Unpaired<'a> {
    names: Sides<'a>,
    pairs: Vec<(usize, usize)>,
}

impl<'a> Unpaired<'a> {
    fn pair_by(&mut self, key: impl Fn(&'a str) -> Cow<'a, str>) {
        if self.names.iter().any(Vec::is_empty) {
            return;
        }
        let mut by_key: HashMap<Cow<'a, str>, Sides<'a>> = HashMap::new();
        for (side, names) in self.names.iter_mut().enumerate() {
            names.drain(..).for_each(|named| by_key.entry(key(named.1)).or_default()[side].push(named));
        }
        for [lost, added] in by_key.into_values() {
            if let ([(old, _)], [(new, _)]) = (&lost[..], &added[..]) {
                self.pairs.push((*old, *new));
            } else {
                self.names[0].extend(lost);
                self.names[1].extend(added);
            }
        }
    }
}

/// A name without its parameters, and those.
fn split_parameters(name: &str) -> (&str, &str) {
    name.split_at(name.find(['[', '(']).unwrap_or(name.len()))
}

fn with_parameters(name: &str, rewrite: impl Fn(&str) -> String) -> Cow<'_, str> {
    let (stem, parameters) = split_parameters(name);
    format!("{stem}{}", rewrite(parameters)).into()
}

/// A name's end, with its parameters. A level that is only a number, as in `Gemm.Big/0`, does not count.
fn last_levels(name: &str, levels: usize) -> &str {
    let (stem, _) = split_parameters(name);
    let starts = SEPARATOR.captures_iter(stem).filter_map(|found| Some(found.get(1)?.end()));
    let starts: Vec<usize> = starts.filter(|start| !stem[*start..].starts_with(|c: char| c.is_ascii_digit())).collect();
    &name[starts.len().checked_sub(levels).map_or(0, |index| starts[index])..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_paired(old: &str, new: &str) -> bool {
        !pair(&[old], &[new]).is_empty()
    }

    #[test]
    fn a_move_a_device_or_a_parameter_s_name_keeps_the_test() {
        let on = |device: &str| format!("test_sum[<context factory for <pyopencl.Device '{device}' on 'PoCL'>>-int32]");
        assert!(is_paired(&on("pthread-Xeon 8"), &on("cpu-skylake-Xeon 8")));
        for (old, new) in [
            ("k::gemm", "k::ops.gemm"),
            ("tests/test_a.py::test_gemm[f16]", "tests/ops/test_b.py::Gemm::test_gemm[f16]"),
            ("SYCL :: Matrix/joint.cpp", "SYCL :: Matrix/SG32/joint.cpp"),
            ("gemm[NVIDIA H100 PCIe-f16]", "gemm[NVIDIA H100 80GB HBM3-f16]"),
            ("ADD(type=f16,ne=[1,2])", "ADD(type_a=f16,shape=[1,2])"),
            ("gemm[float16-64]", "gemm[fp16-64]"),
        ] {
            assert!(is_paired(old, new), "{old} and {new}");
        }
    }

    #[test]
    fn another_name_or_value_is_another_test() {
        for (old, new) in [
            ("k::gemm", "k::conv"),
            ("SYCL :: Matrix/a.cpp", "SYCL :: Matrix/b.cpp"),
            ("Sizes/Gemm.Big/0", "Sizes/Conv.Small/0"),
            ("gemm[n=4096]", "gemm[n=16]"),
            ("gemm[f16]", "gemm[f32]"),
            ("gemm[f16]", "gemm[bf16]"),
            ("gemm[NVIDIA H100-f16]", "gemm[NVIDIA H100-f32]"),
        ] {
            assert!(!is_paired(old, new), "{old} and {new}");
        }
    }

    #[test]
    fn only_an_unambiguous_pair_is_made() {
        assert_eq!(pair(&["a::gemm"], &["b::gemm", "c::gemm"]), []);
        let mut pairs = pair(&["a::Add::basic", "a::Mul::basic"], &["b::Mul::basic", "b::Add::basic"]);
        pairs.sort_unstable();
        assert_eq!(pairs, [(0, 1), (1, 0)]);
    }
}
