//! int8 quantisation of values that lie midway between two steps, where the last bit of a division
//! decides the result.

use super::Check;
use crate::canary::bench::Bench;
use crate::canary::device::Build;
use crate::canary::finding::{Finding, Grade, Sample, Tally};
use crate::canary::functions::DIVIDE;
use crate::canary::inputs::column;
use crate::canary::number::Type::{self, Bf16, F16, F32, I8};
use crate::model::Metric;
use anyhow::Result;

pub fn checks() -> Vec<Check> {
    let check = |from: Type| Check {
        tests: vec![(format!("quantise/int8_midpoint(from={from})"), Metric::Mismatches)],
        build: Build::new("quantise", "base"),
        kernel: format!("from_{from}"),
        needs: None,
        observe: Box::new(move |bench| observe(bench, from)),
    };
    [F16, Bf16, F32].map(check).into()
}

fn observe(bench: &mut Bench<'_>, from: Type) -> Result<Vec<Finding>> {
    let random = &mut bench.random;
    let x = column(|_| from.nearest(random.scaled(-10, 10)));
    // The midpoints go a little past the range of int8, to saturate.
    let scale = column(|row| F32.nearest(x[row].abs() / (random.integer(0, 130) + 0.5)));
    let exact = DIVIDE.must_round_correctly(F32, bench.promises);
    let limit = DIVIDE.limit(F32, bench.promises);
    let mut tally = Tally::default();
    for (row, actual) in bench.map(&[(from, &x), (F32, &scale)], I8)?.into_iter().enumerate() {
        let quotient = x[row] / scale[row];
        let (expected, slack) = (I8.nearest(F32.nearest(quotient)), limit * F32.ulp(quotient));
        let grade = if actual == expected {
            Grade::Right
        } else if !exact && (I8.nearest(quotient - slack)..=I8.nearest(quotient + slack)).contains(&actual) {
            Grade::Allowed("division need not be correctly rounded")
        } else {
            Grade::Wrong
        };
        let inputs = || vec![("x", from, x[row]), ("scale", F32, scale[row])];
        tally.add(grade, || Sample { inputs: inputs(), ty: I8, expected, actual });
    }
    Ok(vec![Finding::Tally(tally)])
}
