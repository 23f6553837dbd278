//! The elementary functions, their host references and their documented bounds. docs/canary.md
//! names the sources.

use super::number::Type;
use super::promises::Promises;
use crate::model::Api;

pub struct Function {
    pub name: &'static str,
    /// For each argument, where the function is most used.
    pub ranges: &'static [(f64, f64)],
    /// Correctly rounded to f64, by code that shares nothing with a driver or the host's C library.
    pub reference: fn(f64, f64) -> f64,
    /// In ulp from the exact result, for f16, f32 and f64.
    opencl: [f64; 3],
    /// In ulp from the correctly rounded result, for f32 and f64.
    cuda: [f64; 2],
}

const fn function(
    name: &'static str,
    ranges: &'static [(f64, f64)],
    reference: fn(f64, f64) -> f64,
    opencl: [f64; 3],
    cuda: [f64; 2],
) -> Function {
    Function { name, ranges, reference, opencl, cuda }
}

pub const FUNCTIONS: &[Function] = &[
    function("exp", &[(-104.0, 90.0)], |x, _| pxfm::f_exp(x), [2.0, 3.0, 3.0], [2.0, 1.0]),
    function("exp2", &[(-151.0, 129.0)], |x, _| pxfm::f_exp2(x), [2.0, 3.0, 3.0], [2.0, 1.0]),
    function("exp10", &[(-46.0, 39.0)], |x, _| pxfm::f_exp10(x), [2.0, 3.0, 3.0], [2.0, 1.0]),
    function("expm1", &[(-20.0, 20.0)], |x, _| pxfm::f_expm1(x), [2.0, 3.0, 3.0], [1.0, 1.0]),
    function("log", &[(0.0, 4.0)], |x, _| pxfm::f_log(x), [2.0, 3.0, 3.0], [1.0, 1.0]),
    function("log2", &[(0.0, 4.0)], |x, _| pxfm::f_log2(x), [2.0, 3.0, 3.0], [1.0, 1.0]),
    function("log10", &[(0.0, 4.0)], |x, _| pxfm::f_log10(x), [2.0, 3.0, 3.0], [2.0, 1.0]),
    function("log1p", &[(-1.0, 3.0)], |x, _| pxfm::f_log1p(x), [2.0, 2.0, 2.0], [1.0, 1.0]),
    function("sin", &[(-100.0, 100.0)], |x, _| pxfm::f_sin(x), [2.0, 4.0, 4.0], [2.0, 2.0]),
    function("cos", &[(-100.0, 100.0)], |x, _| pxfm::f_cos(x), [2.0, 4.0, 4.0], [2.0, 2.0]),
    function("tan", &[(-100.0, 100.0)], |x, _| pxfm::f_tan(x), [2.25, 5.0, 5.0], [4.0, 2.0]),
    function("asin", &[(-1.0, 1.0)], |x, _| pxfm::f_asin(x), [2.0, 4.0, 4.0], [2.0, 2.0]),
    function("acos", &[(-1.0, 1.0)], |x, _| pxfm::f_acos(x), [2.0, 4.0, 4.0], [2.0, 2.0]),
    function("atan", &[(-10.0, 10.0)], |x, _| pxfm::f_atan(x), [2.0, 5.0, 5.0], [2.0, 2.0]),
    function("sinh", &[(-90.0, 90.0)], |x, _| pxfm::f_sinh(x), [2.0, 4.0, 4.0], [3.0, 2.0]),
    function("cosh", &[(-90.0, 90.0)], |x, _| pxfm::f_cosh(x), [2.0, 4.0, 4.0], [2.0, 1.0]),
    function("tanh", &[(-10.0, 10.0)], |x, _| pxfm::f_tanh(x), [2.0, 5.0, 5.0], [2.0, 1.0]),
    function("erf", &[(-6.0, 6.0)], |x, _| pxfm::f_erf(x), [4.0, 16.0, 16.0], [2.0, 2.0]),
    function("erfc", &[(-6.0, 28.0)], |x, _| pxfm::f_erfc(x), [4.0, 16.0, 16.0], [4.0, 5.0]),
    function("cbrt", &[(-8.0, 8.0)], |x, _| pxfm::f_cbrt(x), [2.0, 2.0, 2.0], [1.0, 1.0]),
    function("rsqrt", &[(0.0, 4.0)], |x, _| pxfm::f_rsqrt(x), [1.0, 2.0, 2.0], [2.0, 1.0]),
    function("pow", &[(0.0, 10.0), (-30.0, 30.0)], pxfm::f_pow, [4.0, 16.0, 16.0], [4.0, 2.0]),
    function("atan2", &[(-4.0, 4.0), (-4.0, 4.0)], pxfm::f_atan2, [2.0, 6.0, 6.0], [3.0, 2.0]),
    SQRT,
    DIVIDE,
];

// Their bounds are for where correct rounding is not promised.
const SQRT: Function = function("sqrt", &[(0.0, 4.0)], |x, _| x.sqrt(), [1.5, 3.0, 0.0], [1.0, 0.0]);
pub const DIVIDE: Function = function("divide", &[(-4.0, 4.0), (-4.0, 4.0)], |x, y| x / y, [1.0, 2.5, 0.0], [2.0, 0.0]);

impl Function {
    /// IEEE 754 has hosts round these correctly, so a device's result can be compared bit for bit.
    pub fn is_basic(&self) -> bool {
        [SQRT.name, DIVIDE.name].contains(&self.name)
    }

    pub fn must_round_correctly(&self, ty: Type, promises: &Promises) -> bool {
        match ty {
            Type::F64 => self.is_basic(),
            Type::F32 if self.name == SQRT.name => promises.exact_sqrt,
            Type::F32 if self.name == DIVIDE.name => promises.exact_division,
            _ => false,
        }
    }

    /// The most ulp that a conforming result can be from `reference`.
    pub fn limit(&self, ty: Type, promises: &Promises) -> f64 {
        // Half an ulp is added where the bound starts from a rounded result, or the reference is one.
        match (promises.api, ty) {
            _ if self.must_round_correctly(ty, promises) => 0.5,
            (Api::OpenCl, Type::F16) => self.opencl[0],
            (Api::OpenCl, Type::F32) => self.opencl[1],
            (Api::OpenCl, _) => self.opencl[2] + 0.5,
            // NVIDIA gives no figure for half.
            (Api::Cuda, Type::F16) => 1.0,
            (Api::Cuda, Type::F32) => self.cuda[0] + 0.5,
            (Api::Cuda, _) => self.cuda[1] + 0.5,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::number::identical;
    use super::*;

    #[test]
    fn the_references_agree_with_arbitrary_precision() {
        let rows = include_str!("../../tests/fixtures/canary/reference.tsv").lines().skip(1);
        let rows: Vec<Vec<&str>> = rows.map(|row| row.split('\t').collect()).collect();
        for function in FUNCTIONS {
            let own: Vec<_> = rows.iter().filter(|row| row[0] == function.name).collect();
            assert!(!own.is_empty(), "{} has no known values", function.name);
            for row in own {
                let [x, y, result] = [1, 2, 3].map(|at| row[at].parse::<f64>().unwrap());
                assert!(identical((function.reference)(x, y), result), "{row:?}");
            }
        }
    }

    #[test]
    fn limits_follow_the_api_and_the_flags() {
        let tanh = FUNCTIONS.iter().find(|function| function.name == "tanh").unwrap();
        let (opencl, cuda) = (Promises::opencl(&[], &[]), Promises::cuda(&[]));
        assert_eq!([Type::F16, Type::F32, Type::F64].map(|ty| tanh.limit(ty, &opencl)), [2.0, 5.0, 5.5]);
        assert_eq!([Type::F16, Type::F32, Type::F64].map(|ty| tanh.limit(ty, &cuda)), [1.0, 2.5, 1.5]);
        let fast = Promises::cuda(&["--use_fast_math".to_owned()]);
        assert_eq!([&opencl, &cuda, &fast].map(|promises| DIVIDE.limit(Type::F32, promises)), [2.5, 0.5, 2.5]);
        assert_eq!(tanh.limit(Type::F32, &fast), 2.5);
    }
}
