//! A small matrix product, summed in f32.

use super::Check;
use crate::canary::bench::Bench;
use crate::canary::device::{Build, Feature, GROUP};
use crate::canary::finding::{Finding, Sample, Worst};
use crate::canary::number::Type::{self, Bf16, F16, F32, I32};
use crate::model::Metric;
use anyhow::Result;

const SIDE: usize = GROUP;

pub fn checks() -> Vec<Check> {
    let check = |name: &str, ty: Type, needs, results_per_thread: usize| Check {
        tests: vec![(format!("matmul/{name}(type={ty})"), Metric::MaxEpsilons)],
        build: Build::new("matmul", ty),
        kernel: format!("{name}_{ty}"),
        needs,
        observe: Box::new(move |bench| observe(bench, ty, SIDE * SIDE / results_per_thread)),
    };
    vec![
        check("tiled", F32, None, 1),
        check("tensor_core", F16, Some(Feature::TensorCoresF16), 4),
        check("tensor_core", Bf16, Some(Feature::TensorCoresBf16), 4),
    ]
}

fn observe(bench: &mut Bench<'_>, ty: Type, threads: usize) -> Result<Vec<Finding>> {
    let mut matrix = || (0..SIDE * SIDE).map(|_| ty.nearest(bench.random.scaled(-3, 0))).collect::<Vec<f64>>();
    let (a, b) = (matrix(), matrix());
    // In any order, and even when truncated, each addition loses at most one epsilon of the terms' magnitudes.
    let mut worst = Worst::new(Metric::MaxEpsilons, SIDE as f64);
    for (at, actual) in bench.launch(&[(ty, &a), (ty, &b)], F32, SIDE * SIDE, threads)?.into_iter().enumerate() {
        let (row, column) = (at / SIDE, at % SIDE);
        let terms = (0..SIDE).map(|k| a[row * SIDE + k] * b[k * SIDE + column]);
        let (expected, magnitude) = terms.fold((0.0, 0.0), |(sum, magnitude), x| (sum + x, magnitude + x.abs()));
        let inputs = || vec![("row", I32, row as f64), ("column", I32, column as f64)];
        let error = (actual - expected).abs() / (magnitude * F32.ulp(1.0));
        worst.add(error, || Sample { inputs: inputs(), ty: F32, expected, actual });
    }
    Ok(vec![Finding::Worst(worst)])
}
