//! What an API promises of a device's arithmetic, given the compiler flags.

use super::number::Type;
use crate::model::Api;

#[derive(Debug, Clone, PartialEq)]
pub struct Promises {
    pub api: Api,
    /// f32 division is correctly rounded.
    pub exact_division: bool,
    /// f32 square root is correctly rounded.
    pub exact_sqrt: bool,
    /// The types whose subnormals may be flushed to zero.
    pub may_flush: Vec<Type>,
}

impl Promises {
    /// `flushing` are the types for which the device does not claim `CL_FP_DENORM`.
    pub fn opencl(flags: &[String], flushing: &[Type]) -> Self {
        let has = |name: &str| flags.iter().any(|flag| flag == name);
        let exact = has("-cl-fp32-correctly-rounded-divide-sqrt");
        let flush_all = ["-cl-denorms-are-zero", "-cl-unsafe-math-optimizations", "-cl-fast-relaxed-math"];
        let may_flush = if flush_all.into_iter().any(has) { &[Type::F16, Type::F32, Type::F64] } else { flushing };
        Self { api: Api::OpenCl, exact_division: exact, exact_sqrt: exact, may_flush: may_flush.to_vec() }
    }

    pub fn cuda(flags: &[String]) -> Self {
        let fast = nvrtc_option(flags, "use_fast_math").is_some();
        let switch = |name, default| nvrtc_option(flags, name).map_or(default, |value| value == "true");
        Self {
            api: Api::Cuda,
            exact_division: switch("prec-div", !fast),
            exact_sqrt: switch("prec-sqrt", !fast),
            may_flush: switch("ftz", fast).then_some(Type::F32).into_iter().collect(),
        }
    }
}

/// The value of an option, which NVRTC takes with one dash or two. A bare option's is empty.
pub fn nvrtc_option<'a>(flags: &'a [String], name: &str) -> Option<&'a str> {
    flags.iter().rev().find_map(|flag| {
        let (key, value) = flag.split_once('=').unwrap_or((flag, ""));
        (key.trim_start_matches('-') == name).then_some(value)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_explicit_cuda_option_outranks_fast_math() {
        let promises = Promises::cuda(&["--prec-div=true", "-use_fast_math"].map(str::to_owned));
        assert_eq!((promises.exact_division, promises.exact_sqrt, promises.may_flush), (true, false, vec![Type::F32]));
        assert!(Promises::cuda(&[]).may_flush.is_empty());
    }
}
