//! Whether `a * b + c` is rounded twice, as on the host, or once.

use super::Check;
use crate::canary::bench::Bench;
use crate::canary::device::{Build, Contraction, Feature};
use crate::canary::finding::{Finding, Grade, Sample, Tally};
use crate::canary::inputs::column;
use crate::canary::number::{Type, identical};
use crate::model::Metric;
use anyhow::Result;

#[derive(Clone, Copy, PartialEq)]
enum Fusing {
    Required,
    Allowed,
    Forbidden,
}

pub fn checks() -> Vec<Check> {
    let mut checks = Vec::new();
    for ty in [Type::F32, Type::F64] {
        let check = |id: String, kernel: &str, contraction, fusing| Check {
            tests: vec![(id, Metric::Mismatches)],
            build: Build { contraction, ..Build::new("contraction", ty) },
            kernel: kernel.to_owned(),
            needs: (ty == Type::F64).then_some(Feature::F64),
            observe: Box::new(move |bench| observe(bench, ty, fusing)),
        };
        checks.push(check(format!("rounding/fma(type={ty})"), "fused", Contraction::Default, Fusing::Required));
        for mode in [Contraction::Default, Contraction::On, Contraction::Off] {
            let fusing = if mode == Contraction::Off { Fusing::Forbidden } else { Fusing::Allowed };
            checks.push(check(
                format!("contraction/multiply_add(type={ty},mode={mode})"),
                "multiply_add",
                mode,
                fusing,
            ));
        }
    }
    checks
}

fn observe(bench: &mut Bench<'_>, ty: Type, fusing: Fusing) -> Result<Vec<Finding>> {
    let mut draw = || ty.nearest(bench.random.scaled(-4, 4));
    let (a, b) = (column(|_| draw()), column(|_| draw()));
    // Every other sum cancels, which leaves only the product's rounding error.
    let c = column(|row| if row % 2 == 0 { draw() } else { -ty.nearest(a[row] * b[row]) });
    let mut tally = Tally::default();
    for (row, actual) in bench.map(&[(ty, &a), (ty, &b), (ty, &c)], ty)?.into_iter().enumerate() {
        let (a, b, c) = (a[row], b[row], c[row]);
        let (fused, separate) = match (ty, a as f32, b as f32, c as f32) {
            (Type::F32, a, b, c) => (a.mul_add(b, c).into(), (a * b + c).into()),
            _ => (a.mul_add(b, c), a * b + c),
        };
        let expected = if fusing == Fusing::Required { fused } else { separate };
        let grade = if fusing == Fusing::Allowed && !identical(actual, expected) && identical(actual, fused) {
            Grade::Allowed("the compiler may fuse a multiply and an add")
        } else {
            Grade::right_if(identical(actual, expected))
        };
        tally.add(grade, || Sample { inputs: vec![("a", ty, a), ("b", ty, b), ("c", ty, c)], ty, expected, actual });
    }
    Ok(vec![Finding::Tally(tally)])
}
