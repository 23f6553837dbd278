//! The checks against kernels that run on the host, with the faults that devices have.

use super::{Check, all};
use crate::canary::bench::{Bench, pack, unpack};
use crate::canary::device::Program;
use crate::canary::inputs::Random;
use crate::canary::number::Type::{self, F16, F32, F64, I8};
use crate::canary::promises::Promises;
use crate::model::Status::{self, Fail, Pass, Xfail};
use std::collections::HashSet;

impl<F: Fn(&[Vec<u8>], &mut [u8])> Program for F {
    fn launch(&self, _: &str, inputs: &[Vec<u8>], output: &mut [u8], _: usize) -> anyhow::Result<()> {
        self(inputs, output);
        Ok(())
    }
}

fn statuses(check: &Check, promises: &Promises, program: &dyn Program) -> Vec<Status> {
    let mut bench = Bench { program, kernel: "", promises, tolerances: &[], random: Random::new(1, check.name()) };
    check.run(&mut bench).unwrap().iter().map(|case| case.status).collect()
}

/// The statuses of the check that starts with `test`, when its kernel computes `function` for each row.
fn with(test: &str, promises: &Promises, (from, to): (Type, Type), function: impl Fn(&[f64]) -> f64) -> Vec<Status> {
    let check = all().into_iter().find(|check| check.name() == test).unwrap();
    statuses(&check, promises, &|inputs: &[Vec<u8>], output: &mut [u8]| {
        let columns: Vec<Vec<f64>> = inputs.iter().map(|bytes| unpack(from, bytes)).collect();
        let result = |row: usize| to.nearest(function(&columns.iter().map(|column| column[row]).collect::<Vec<_>>()));
        output.copy_from_slice(&pack(to, &(0..columns[0].len()).map(result).collect::<Vec<_>>()));
    })
}

fn strict() -> Promises {
    Promises::cuda(&[])
}

fn lax() -> Promises {
    Promises::opencl(&[], &[F32])
}

#[test]
fn ids_are_unique_and_a_kernel_that_writes_nothing_fails_every_test() {
    let mut ids = HashSet::new();
    for check in all() {
        assert!(check.tests.iter().all(|(id, _)| ids.insert(id.clone())), "{}", check.name());
        // One function stands for the others, which share its code.
        if check.build.file != "math" || check.kernel == "check_sqrt" {
            let found = statuses(&check, &lax(), &|_: &[Vec<u8>], _: &mut [u8]| {});
            assert_eq!(found, vec![Fail; check.tests.len()], "{}", check.name());
        }
    }
}

#[test]
fn one_bad_f16_input_among_all_is_found() {
    let exp = |bad: f64| with("math/exp(type=f16)", &lax(), (F16, F16), |x| if x[0] == bad { 1.0 } else { x[0].exp() });
    assert_eq!(exp(0.0), [Pass, Pass]);
    assert_eq!(exp(F16.decode(0x3123)), [Fail, Pass]);
    assert_eq!(exp(f64::INFINITY), [Pass, Fail]);
}

#[test]
fn flushing_is_allowed_only_where_the_api_says_so_and_excuses_nothing_else() {
    let tanh = |promises, function: &dyn Fn(f64) -> f64| {
        with("math/tanh(type=f32)", &promises, (F32, F32), |x| function(x[0]))
    };
    let flushed = |x: f64| if F32.is_subnormal(x) { 0.0 } else { x.tanh() };
    assert_eq!(tanh(lax(), &flushed), [Pass, Xfail]);
    assert_eq!(tanh(strict(), &flushed), [Pass, Fail]);
    assert_eq!(tanh(lax(), &|x| if x == 0.0 { 0.0 } else { flushed(x) }), [Pass, Fail]);
    assert_eq!(tanh(strict(), &|x| if x == f64::INFINITY { 0.99999994 } else { x.tanh() }), [Pass, Xfail]);
    assert_eq!(tanh(strict(), &|x| if x == f64::INFINITY { 0.999 } else { x.tanh() }), [Pass, Fail]);
    assert_eq!(tanh(lax(), &|x| if x.is_nan() { 1.0 } else { flushed(x) }), [Pass, Fail]);
}

#[test]
fn division_by_a_reciprocal_is_allowed_until_correct_rounding_is_promised() {
    let approximate = |x: &[f64]| {
        let reciprocal = F32.nearest(1.0 / x[1]);
        if (1e-30..1e30).contains(&reciprocal.abs()) { x[0] * reciprocal } else { x[0] / x[1] }
    };
    let divide = "math/divide(type=f32)";
    assert_eq!(with(divide, &strict(), (F32, F32), |x| x[0] / x[1]), [Pass, Pass, Pass]);
    assert_eq!(with(divide, &lax(), (F32, F32), approximate), [Pass, Pass, Xfail]);
    assert_eq!(with(divide, &strict(), (F32, F32), approximate)[2], Fail);

    let quantise = "quantise/int8_midpoint(from=f32)";
    assert_eq!(with(quantise, &strict(), (F32, I8), |x| F32.nearest(x[0] / x[1])), [Pass]);
    assert_eq!(with(quantise, &lax(), (F32, I8), |x| F32.nearest(approximate(x))), [Xfail]);
    assert_eq!(with(quantise, &strict(), (F32, I8), |x| F32.nearest(approximate(x))), [Fail]);
    assert_eq!(with(quantise, &strict(), (F32, I8), |x| F32.nearest(x[0] / x[1]).round()), [Fail]);
}

#[test]
fn fusing_is_allowed_unless_it_is_off_and_required_of_fma() {
    let tests = ["default", "off"].map(|mode| format!("contraction/multiply_add(type=f64,mode={mode})"));
    let all_three = |function: fn(&[f64]) -> f64| {
        [&tests[0], &tests[1], "rounding/fma(type=f64)"].map(|test| with(test, &lax(), (F64, F64), function)[0])
    };
    assert_eq!(all_three(|x| x[0] * x[1] + x[2]), [Pass, Pass, Fail]);
    assert_eq!(all_three(|x| x[0].mul_add(x[1], x[2])), [Xfail, Fail, Pass]);
}

#[test]
fn a_conversion_that_rounds_twice_is_found() {
    let test = "convert/cast(from=f64,to=f16,round=even)";
    assert_eq!(with(test, &lax(), (F64, F16), |x| x[0]), [Pass]);
    assert_eq!(with(test, &lax(), (F64, F16), |x| F32.nearest(x[0])), [Fail]);
}
