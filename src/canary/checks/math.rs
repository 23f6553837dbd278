//! Elementary functions, division and square root.
//!
//! Accuracy and special values are separate tests, so that a device that flushes subnormals or
//! mishandles one infinity still shows a loss of accuracy as a new failure.

use super::Check;
use crate::canary::bench::{Bench, Input};
use crate::canary::device::{Build, Feature};
use crate::canary::finding::{Finding, Grade, Sample, Tally, Worst};
use crate::canary::functions::{FUNCTIONS, Function};
use crate::canary::inputs::arguments;
use crate::canary::number::{Type, identical};
use crate::model::Metric;
use anyhow::Result;

/// The type in memory, and the type that the function is computed in.
const PRECISIONS: [(Type, Type); 4] =
    [(Type::F16, Type::F16), (Type::F16, Type::F32), (Type::F32, Type::F32), (Type::F64, Type::F64)];

pub fn checks() -> Vec<Check> {
    PRECISIONS
        .into_iter()
        .flat_map(|(ty, via)| FUNCTIONS.iter().map(move |function| check(function, ty, via)))
        .collect()
}

fn check(function: &'static Function, ty: Type, via: Type) -> Check {
    let name = function.name;
    let (parameters, variant) = if ty == via {
        (format!("type={ty}"), ty.to_string())
    } else {
        (format!("type={ty},via={via}"), format!("{ty}_via_{via}"))
    };
    let id = |family: &str| format!("{family}/{name}({parameters})");
    let mut tests = vec![(id("math"), Metric::MaxUlp), (id("special"), Metric::Mismatches)];
    if function.is_basic() && ty == via {
        tests.push((id("rounding"), Metric::Mismatches));
    }
    let needs = match via {
        Type::F16 => Some(Feature::Half(name)),
        Type::F64 => Some(Feature::F64),
        _ => None,
    };
    let accuracy = id("math");
    Check {
        tests,
        build: Build::new("math", variant),
        kernel: format!("check_{name}"),
        needs,
        observe: Box::new(move |bench| {
            let mut limit = function.limit(via, bench.promises);
            if ty != via {
                // The wider function's error, and then one rounding.
                limit = limit * via.ulp(1.0) / ty.ulp(1.0) + 0.5;
            }
            let rules = Rules {
                function,
                ty,
                limit: bench.tolerance(&accuracy, Metric::MaxUlp).unwrap_or(limit),
                may_flush: ty == via && bench.promises.may_flush.contains(&ty),
                exact: function.must_round_correctly(via, bench.promises),
            };
            rules.observe(bench, function.is_basic() && ty == via)
        }),
    }
}

struct Rules {
    function: &'static Function,
    ty: Type,
    limit: f64,
    may_flush: bool,
    exact: bool,
}

impl Rules {
    fn observe(&self, bench: &mut Bench<'_>, with_rounding: bool) -> Result<Vec<Finding>> {
        let ty = self.ty;
        let columns = arguments(ty, self.function.ranges, &mut bench.random);
        let inputs: Vec<Input<'_>> = columns.iter().map(|column| (ty, column.as_slice())).collect();
        let (mut accuracy, mut special, mut rounding) =
            (Worst::new(Metric::MaxUlp, self.limit), Tally::default(), Tally::default());
        let (smallest, largest) = (ty.smallest_normal(), ty.largest());
        let normal = |value: f64| value.abs() >= smallest && value.abs() <= largest;
        for (row, actual) in bench.map(&inputs, ty)?.into_iter().enumerate() {
            // A function of one argument gets it twice.
            let (x, y) = (columns[0][row], columns[columns.len() - 1][row]);
            let expected = (self.function.reference)(x, y);
            let sample = || {
                let inputs = [("x", ty, x), ("y", ty, y)][..columns.len()].to_vec();
                Sample { inputs, ty, expected, actual }
            };
            // A result close to the subnormals can be computed as one, and then flushed.
            if !(normal(x) && normal(y) && normal(expected) && normal(expected / 2.0)) {
                special.add(self.special(x, y, expected, actual), sample);
                continue;
            }
            let error = ty.ulp_error(actual, expected);
            accuracy.add(error, sample);
            if with_rounding {
                rounding.add(self.rounding(expected, actual, error), sample);
            }
        }
        let rounding = with_rounding.then_some(Finding::Tally(rounding));
        Ok([Finding::Worst(accuracy), Finding::Tally(special)].into_iter().chain(rounding).collect())
    }

    fn rounding(&self, expected: f64, actual: f64, error: f64) -> Grade {
        if identical(actual, self.ty.nearest(expected)) {
            Grade::Right
        } else if !self.exact && error <= self.limit {
            Grade::Allowed("correct rounding is not promised")
        } else {
            Grade::Wrong
        }
    }

    fn special(&self, x: f64, y: f64, expected: f64, actual: f64) -> Grade {
        if self.conforms(x, y, expected, actual) {
            Grade::Right
        } else if self.may_flush && self.conforms_if_flushed(x, y, actual) {
            Grade::Allowed("subnormals may be flushed to zero")
        } else if x.is_infinite() && expected.abs() == 1.0 && self.ty.ulp_error(actual, expected) <= self.limit {
            // PoCL's tanh does this. It is no worse than the result for the largest finite input may be.
            Grade::Allowed("the value at infinity is within the bound, though C99 asks for an exact one")
        } else {
            Grade::Wrong
        }
    }

    fn conforms(&self, x: f64, y: f64, expected: f64, actual: f64) -> bool {
        // C99's annex F, which both APIs follow, prescribes these exactly: sin(-0), exp(0), tanh(inf).
        let at_limit = [x, y].iter().any(|input| *input == 0.0 || input.is_infinite());
        if at_limit && (expected == 0.0 || expected.abs() == 1.0) {
            return identical(actual, expected);
        }
        self.ty.ulp_error(actual, expected) <= self.limit
    }

    /// Any subnormal argument, and the result, may have become a zero of either sign.
    fn conforms_if_flushed(&self, x: f64, y: f64, actual: f64) -> bool {
        let ty = self.ty;
        let readings = |input: f64| if ty.is_subnormal(input) { vec![input, 0.0, -0.0] } else { vec![input] };
        let could_be_subnormal = ty.smallest_normal() + self.limit * ty.ulp(0.0);
        readings(x).into_iter().any(|x| {
            readings(y).into_iter().any(|y| {
                let expected = (self.function.reference)(x, y);
                self.conforms(x, y, expected, actual)
                    || (actual == 0.0 && expected != 0.0 && expected.abs() < could_be_subnormal)
            })
        })
    }
}
