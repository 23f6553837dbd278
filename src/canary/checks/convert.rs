//! Conversions between types, which both APIs define bit for bit.

use super::Check;
use crate::canary::bench::Bench;
use crate::canary::device::{Build, Feature};
use crate::canary::finding::{Finding, Grade, Sample, Tally};
use crate::canary::inputs::{Random, column, edges};
use crate::canary::number::Rounding::{self, Even, Zero};
use crate::canary::number::Type::{self, Bf16, F16, F32, F64, I32};
use crate::canary::number::identical;
use crate::model::Metric;
use anyhow::Result;

const CONVERSIONS: [(Type, Type, Rounding); 9] = [
    (F16, F32, Even),
    (F32, F16, Even),
    (F32, F16, Zero),
    (F32, I32, Even),
    (F32, I32, Zero),
    (I32, F32, Even),
    (F64, F32, Even),
    (F64, F16, Even),
    (F32, Bf16, Even),
];

pub fn checks() -> Vec<Check> {
    let check = |(from, to, rounding): (Type, Type, Rounding)| {
        let (variant, needs) = match (from, to) {
            (F64, _) => ("f64", Some(Feature::F64)),
            (_, Bf16) => ("bf16", Some(Feature::Bf16)),
            _ => ("base", None),
        };
        Check {
            tests: vec![(format!("convert/cast(from={from},to={to},round={rounding})"), Metric::Mismatches)],
            build: Build::new("convert", variant),
            kernel: format!("{from}_to_{to}_{rounding}"),
            needs,
            observe: Box::new(move |bench| observe(bench, from, to, rounding)),
        }
    };
    CONVERSIONS.map(check).into()
}

/// Ties of the narrower type and their neighbours, where a second rounding or a wrong mode shows.
fn inputs(from: Type, to: Type, random: &mut Random) -> Vec<f64> {
    if from == F16 {
        return column(|bits| from.decode(bits as u64));
    }
    // A device may flush f32 subnormals; the special/ tests watch that.
    let edges = [edges(from), edges(to), vec![to.largest() + to.ulp(to.largest()) / 2.0]].concat();
    let edges: Vec<f64> = edges.into_iter().map(|x| from.nearest(x)).filter(|x| !F32.is_subnormal(*x)).collect();
    let (low, high) = match (from, to) {
        (_, F16) => (-26, 16),
        (I32, _) | (_, I32) => (-2, 32),
        _ => (-125, 127),
    };
    column(|row| {
        let any = random.scaled(low, high);
        let tie = to.round(any, Zero) + (to.ulp(any) / 2.0).copysign(any);
        let near_tie = tie + random.integer(-1, 1) * from.ulp(tie);
        edges.get(row).copied().unwrap_or_else(|| from.nearest(if row % 2 == 0 { any } else { near_tie }))
    })
}

fn observe(bench: &mut Bench<'_>, from: Type, to: Type, rounding: Rounding) -> Result<Vec<Finding>> {
    let x = inputs(from, to, &mut bench.random);
    let mut tally = Tally::default();
    for (&x, actual) in x.iter().zip(bench.map(&[(from, &x)], to)?) {
        let expected = to.round(x, rounding);
        let sample = || Sample { inputs: vec![("x", from, x)], ty: to, expected, actual };
        tally.add(Grade::right_if(identical(actual, expected)), sample);
    }
    Ok(vec![Finding::Tally(tally)])
}
