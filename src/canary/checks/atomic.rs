//! Atomic updates of a few bins by many threads. The values are integers, so a sum is exact in any
//! order and one lost update shows.

use super::Check;
use crate::canary::bench::Bench;
use crate::canary::device::{Build, Feature, GROUP};
use crate::canary::finding::{Finding, Grade, Sample, Tally};
use crate::canary::inputs::column;
use crate::canary::number::Type::{self, F32, I32, I64};
use crate::model::Metric;
use anyhow::Result;

type Update = fn(f64, f64) -> f64;

pub fn checks() -> Vec<Check> {
    let check = |name: &str, memory: &str, ty: Type, update: Update| Check {
        tests: vec![(format!("atomic/{name}(memory={memory},type={ty})"), Metric::Mismatches)],
        build: Build::new("atomic", if ty == I64 { "i64" } else { "base" }),
        kernel: format!("{name}_{memory}_{ty}"),
        needs: (ty == I64).then_some(Feature::Atomics64),
        observe: Box::new(move |bench| observe(bench, ty, update)),
    };
    let add: Update = |sum, x| sum + x;
    vec![
        check("add", "global", I32, add),
        check("add", "local", I32, add),
        check("max", "global", I32, f64::max),
        check("add", "global", F32, add),
        check("add", "global", I64, add),
    ]
}

fn observe(bench: &mut Bench<'_>, ty: Type, update: Update) -> Result<Vec<Finding>> {
    // A bin's sum stays exact in its type, and an i64 carries into its upper half.
    let largest = match ty {
        I64 => 1 << 36,
        I32 => 1 << 20,
        _ => 1 << 12,
    };
    let bins = column(|_| bench.random.integer(0, GROUP as i64 - 1));
    let x = column(|_| bench.random.integer(-largest, largest));
    let mut totals = [0.0; GROUP];
    bins.iter().zip(&x).for_each(|(bin, x)| totals[*bin as usize] = update(totals[*bin as usize], *x));
    let mut tally = Tally::default();
    for (bin, actual) in bench.accumulate(&[(I32, &bins), (ty, &x)], ty, GROUP)?.into_iter().enumerate() {
        let expected = totals[bin];
        let sample = || Sample { inputs: vec![("bin", I32, bin as f64)], ty, expected, actual };
        tally.add(Grade::right_if(actual == expected), sample);
    }
    Ok(vec![Finding::Tally(tally)])
}
