//! Reductions across a sub-group (a warp) or a work-group. The values are small integers, so a sum
//! is exact in any order.

use super::Check;
use crate::canary::bench::Bench;
use crate::canary::device::{Build, Feature, GROUP};
use crate::canary::finding::{Finding, Grade, Sample, Tally};
use crate::canary::inputs::{COUNT, column};
use crate::canary::number::Type::{self, F32, I32};
use crate::model::Metric;
use anyhow::Result;

/// The result at a lane, from the group's values in order of lane.
type Reduction = fn(&[f64], usize) -> f64;

pub fn checks() -> Vec<Check> {
    let check = |name: &str, scope: &str, ty: Type, reduction: Reduction| Check {
        tests: vec![(format!("reduce/{name}(scope={scope},type={ty})"), Metric::Mismatches)],
        build: Build::new("reduce", scope),
        kernel: format!("{name}_{ty}"),
        needs: (scope == "subgroup").then_some(Feature::Subgroups),
        observe: Box::new(move |bench| observe(bench, ty, reduction)),
    };
    let sum: Reduction = |values, _| values.iter().sum();
    vec![
        check("sum", "subgroup", I32, sum),
        check("sum", "subgroup", F32, sum),
        check("max", "subgroup", I32, |values, _| values.iter().copied().fold(f64::MIN, f64::max)),
        check("prefix_sum", "subgroup", I32, |values, lane| values[..=lane].iter().sum()),
        check("sum", "workgroup", I32, sum),
    ]
}

fn observe(bench: &mut Bench<'_>, ty: Type, reduction: Reduction) -> Result<Vec<Finding>> {
    let x = column(|_| bench.random.integer(-100_000, 100_000));
    let written = bench.launch(&[(ty, &x)], ty, 3 * COUNT, COUNT)?;
    let (group, lane) = (|item: usize| (item / GROUP, written[3 * item] as i64), |item: usize| written[3 * item + 1]);
    let mut items: Vec<usize> = (0..COUNT).collect();
    items.sort_by_key(|item| (group(*item), lane(*item) as i64));
    let mut tally = Tally::default();
    for members in items.chunk_by(|a, b| group(*a) == group(*b)) {
        let values: Vec<f64> = members.iter().map(|item| x[*item]).collect();
        for (position, &item) in members.iter().enumerate() {
            let (expected, actual) = (reduction(&values, position), written[3 * item + 2]);
            let inputs = || vec![("item", I32, item as f64), ("lane", I32, lane(item))];
            let grade = Grade::right_if(lane(item) == position as f64 && actual == expected);
            tally.add(grade, || Sample { inputs: inputs(), ty, expected, actual });
        }
    }
    Ok(vec![Finding::Tally(tally)])
}
