//! What a test observed, and the result that follows from it.

use super::number::Type;
use crate::model::text::number;
use crate::model::{Case, Measurement, Metric, Status};

/// One result of a kernel.
#[derive(Debug, Clone)]
pub struct Sample {
    /// What tells it from the others, by name.
    pub inputs: Vec<(&'static str, Type, f64)>,
    pub ty: Type,
    /// It may be more precise than `ty`.
    pub expected: f64,
    pub actual: f64,
}

impl std::fmt::Display for Sample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let inputs: Vec<String> = self.inputs.iter().map(|(name, ty, x)| format!("{name} = {}", ty.show(*x))).collect();
        let (expected, actual) = (self.ty.show(self.ty.nearest(self.expected)), self.ty.show(self.actual));
        write!(f, "{}: expected {expected}, got {actual}", inputs.join(", "))
    }
}

pub enum Finding {
    Worst(Worst),
    Tally(Tally),
}

/// The largest error among results that need only be close.
pub struct Worst {
    metric: Metric,
    limit: f64,
    error: f64,
    sample: Option<Sample>,
}

impl Worst {
    pub fn new(metric: Metric, limit: f64) -> Self {
        Self { metric, limit, error: 0.0, sample: None }
    }

    pub fn add(&mut self, error: f64, sample: impl FnOnce() -> Sample) {
        let error = if error.is_nan() { f64::INFINITY } else { error };
        if self.sample.is_none() || error > self.error {
            (self.error, self.sample) = (error, Some(sample()));
        }
    }

    fn judge(self, id: &str, tolerance: Option<f64>) -> Case {
        let limit = tolerance.unwrap_or(self.limit);
        let mut case = match &self.sample {
            Some(sample) if self.error > limit => {
                let unit = if self.metric == Metric::MaxUlp { "ulp" } else { "epsilons" };
                let (error, limit) = (number(self.error), number(limit));
                Case::new(id, Status::Fail).with_message(format!("max error {error} > {limit} {unit} at {sample}"))
            }
            _ => Case::new(id, Status::Pass),
        };
        measure(&mut case, self.metric, self.error, Some(limit));
        // A pass has no message, so its worst input is kept as numbers.
        if let Some(sample) = self.sample {
            sample.inputs.iter().for_each(|(name, _, x)| measure(&mut case, format!("worst_{name}"), *x, None));
            measure(&mut case, "worst_expected", sample.expected, None);
            measure(&mut case, "worst_actual", sample.actual, None);
        }
        case
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grade {
    Right,
    /// Not what the host computes, for this reason that the API allows.
    Allowed(&'static str),
    Wrong,
}

impl Grade {
    pub fn right_if(right: bool) -> Self {
        if right { Self::Right } else { Self::Wrong }
    }
}

/// How many results differ from the host's, with the first of each grade.
#[derive(Default)]
pub struct Tally {
    total: usize,
    allowed: usize,
    wrong: usize,
    first_allowed: Option<(&'static str, Sample)>,
    first_wrong: Option<Sample>,
}

impl Tally {
    pub fn add(&mut self, grade: Grade, sample: impl FnOnce() -> Sample) {
        self.total += 1;
        match grade {
            Grade::Right => {}
            Grade::Allowed(reason) => {
                self.allowed += 1;
                self.first_allowed.get_or_insert_with(|| (reason, sample()));
            }
            Grade::Wrong => {
                self.wrong += 1;
                self.first_wrong.get_or_insert_with(sample);
            }
        }
    }

    /// A tolerance replaces the API's word on what is allowed, in both directions.
    fn judge(self, id: &str, tolerance: Option<f64>) -> Case {
        let (total, mismatches) = (self.total, self.allowed + self.wrong);
        let (status, message) = match (self.first_wrong, self.first_allowed) {
            _ if tolerance.is_some_and(|limit| mismatches as f64 <= limit) => (Status::Pass, String::new()),
            (Some(sample), _) => {
                (Status::Fail, format!("{} of {total} results are wrong, first at {sample}", self.wrong))
            }
            (None, Some((reason, sample))) => {
                let (status, verdict) = if tolerance.is_some() {
                    (Status::Fail, "over the set tolerance")
                } else {
                    (Status::Xfail, "allowed")
                };
                let counted = format!("{mismatches} of {total} results differ from the host's");
                (status, format!("{verdict}: {reason}; {counted}, first at {sample}"))
            }
            (None, None) => (Status::Pass, String::new()),
        };
        let mut case = Case::new(id, status).with_message(message);
        measure(&mut case, Metric::Mismatches, mismatches as f64, Some(tolerance.unwrap_or(0.0)));
        case
    }
}

impl Finding {
    pub fn judge(self, id: &str, tolerance: Option<f64>) -> Case {
        match self {
            Self::Worst(worst) => worst.judge(id, tolerance),
            Self::Tally(tally) => tally.judge(id, tolerance),
        }
    }
}

fn measure(case: &mut Case, name: impl ToString, value: f64, limit: Option<f64>) {
    case.detail.measurements.extend(Measurement::new(value, limit).map(|measured| (name.to_string(), measured)));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::signature;

    fn sample(actual: f64) -> Sample {
        Sample { inputs: vec![("x", Type::F16, 0.5)], ty: Type::F16, expected: 1.0001, actual }
    }

    fn worst(errors: &[f64], tolerance: Option<f64>) -> Case {
        let mut worst = Worst::new(Metric::MaxUlp, 2.0);
        errors.iter().for_each(|error| worst.add(*error, || sample(1.0 + error / 1024.0)));
        worst.judge("test", tolerance)
    }

    #[test]
    fn the_worst_error_is_held_to_the_limit_or_the_tolerance() {
        assert_eq!(worst(&[1.0, 2.0], None).status, Status::Pass);
        assert_eq!(worst(&[1.0, 2.0], Some(1.5)).status, Status::Fail);
        assert_eq!(worst(&[1.0, f64::NAN, 1.0], Some(1e300)).status, Status::Fail);
        let detail = worst(&[1.0, 4.0, 3.0], None).detail;
        let message = "max error 4 > 2 ulp at x = 0.5 (0x3800): expected 1.0 (0x3c00), got 1.0039063 (0x3c04)";
        assert_eq!(detail.message, message);
        assert_eq!(detail.measurements["max_ulp"], Measurement { value: 4.0, limit: Some(2.0) });
        assert_eq!(detail.measurements["worst_x"].value, 0.5);
    }

    #[test]
    fn a_larger_error_is_the_same_failure_and_nan_is_another() {
        let [small, large, nan] = [4.0, 512.0, f64::NAN].map(|error| signature(&worst(&[error], None).detail.message));
        assert_eq!(small, large);
        assert_ne!(small, nan);
    }

    #[test]
    fn an_allowed_difference_is_an_xfail_and_never_hides_a_wrong_result() {
        let (right, allowed, wrong) = (Grade::Right, Grade::Allowed("a reason"), Grade::Wrong);
        for (grades, tolerance, status) in [
            ([right, right], None, Status::Pass),
            ([right, allowed], None, Status::Xfail),
            ([allowed, wrong], None, Status::Fail),
            ([right, allowed], Some(0.0), Status::Fail),
            ([allowed, wrong], Some(1.0), Status::Fail),
            ([allowed, wrong], Some(2.0), Status::Pass),
        ] {
            let mut tally = Tally::default();
            grades.into_iter().for_each(|grade| tally.add(grade, || sample(2.0)));
            assert_eq!(tally.judge("test", tolerance).status, status, "{grades:?} {tolerance:?}");
        }
    }
}
