//! Measurements from the messages of torch's `assert_close`, numpy's `assert_allclose` and gtest's `EXPECT_NEAR`.

use crate::model::Measurement;
use regex::Captures;
use std::collections::BTreeMap;

const ABSOLUTE: &str = "absolute_difference";
const RELATIVE: &str = "relative_difference";

patterns! {
    /// Tensors have a "Greatest" difference, scalars a plain one, and exact comparisons no limit.
    TORCH = concat!(
        r"(?:Greatest (?<kind>absolute|relative)|(?<scalar>Absolute|Relative)) difference: (?<value>\S+)",
        r"(?: at index (?:\([^)\n]*\)|\d+))?(?: \(up to (?<limit>\S+) allowed\))?"
    );
    NUMPY_HEADING = r"Not equal to tolerance rtol=(?<relative>[^\s,]+), atol=(?<absolute>\S+)|Arrays are not (?:almost equal to (?<decimals>\d+) decimals)?";
    /// numpy 2 added "among violations".
    NUMPY = r"Max (?<kind>absolute|relative) difference(?: among violations)?: (?<value>\S+)";
    GTEST = concat!(
        r"The difference between .* is (?<value>\S+), (?:which exceeds .*, )?where\n.*\n.*\n",
        r".* evaluates to (?<limit>\S+?)(?:\.(?:\s|$)| which is smaller)"
    );
}

/// The greatest difference of each kind that a message states, with its tolerance.
pub fn stated_in(message: &str) -> BTreeMap<&'static str, Measurement> {
    let mut greatest = BTreeMap::new();
    if !message.contains(" difference") {
        return greatest;
    }
    for (name, measured) in torch(message).chain(numpy(message)).chain(gtest(message)) {
        let held = greatest.entry(name).or_insert(measured);
        if measured.value > held.value {
            *held = measured;
        }
    }
    greatest
}

fn number(found: &Captures<'_>, group: &str) -> Option<f64> {
    found.name(group)?.as_str().parse().ok()
}

fn name_of(kind: &str) -> &'static str {
    if kind.eq_ignore_ascii_case("absolute") { ABSOLUTE } else { RELATIVE }
}

fn torch(message: &str) -> impl Iterator<Item = (&'static str, Measurement)> {
    TORCH.captures_iter(message).filter_map(|found| {
        let kind = found.name("kind").or(found.name("scalar"))?.as_str();
        Some((name_of(kind), Measurement::new(number(&found, "value")?, number(&found, "limit"))?))
    })
}

/// The tolerances are in the heading above the differences.
fn numpy(message: &str) -> impl Iterator<Item = (&'static str, Measurement)> {
    let mut heading = None;
    message.lines().filter_map(move |line| {
        heading = NUMPY_HEADING.captures(line).or(heading.take());
        let found = NUMPY.captures(line)?;
        let limit = heading.as_ref().and_then(|heading| numpy_limit(heading, &found["kind"]));
        Some((name_of(&found["kind"]), Measurement::new(number(&found, "value")?, limit)?))
    })
}

fn numpy_limit(heading: &Captures<'_>, kind: &str) -> Option<f64> {
    let decimals = if kind == "absolute" { number(heading, "decimals") } else { None };
    number(heading, kind).or(decimals.map(|decimals| 1.5 / 10f64.powf(decimals)))
}

fn gtest(message: &str) -> impl Iterator<Item = (&'static str, Measurement)> {
    GTEST
        .captures_iter(message)
        .filter_map(|found| Some((ABSOLUTE, Measurement::new(number(&found, "value")?, number(&found, "limit"))?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The absolute difference and then the relative one, each as value and limit.
    fn stated(message: &str) -> Vec<(f64, Option<f64>)> {
        stated_in(message).values().map(|measured| (measured.value, measured.limit)).collect()
    }

    #[test]
    fn torch_states_tensors_and_scalars() {
        let tensors = "E   Greatest absolute difference: 0.25 at index (1, 2) (up to 0.01 allowed)\n\
                       E   Greatest relative difference: inf at index (1, 2) (up to 0 allowed)";
        assert_eq!(stated(tensors), [(0.25, Some(0.01))]);
        let scalars =
            "Absolute difference: 1.0 (up to 1e-05 allowed)\nRelative difference: 0.5 (up to 1.3e-06 allowed)";
        assert_eq!(stated(scalars), [(1.0, Some(1e-5)), (0.5, Some(1.3e-6))]);
        assert_eq!(stated("Greatest absolute difference: 3 at index (0,)"), [(3.0, None)]);
        assert_eq!(stated("Greatest absolute difference: nan at index (0,) (up to 1e-05 allowed)"), []);
    }

    #[test]
    fn numpy_states_both_in_either_wording() {
        for among in ["", " among violations"] {
            let differences = format!("Max absolute difference{among}: 1.\nMax relative difference{among}: 1.e-03");
            let close = format!("Not equal to tolerance rtol=1e-07, atol=0.002\n\n{differences}");
            assert_eq!(stated(&close), [(1.0, Some(0.002)), (0.001, Some(1e-7))]);
            assert_eq!(stated(&format!("Arrays are not equal\n\n{differences}")), [(1.0, None), (0.001, None)]);
            let almost = format!("Arrays are not almost equal to 2 decimals\n\n{differences}");
            assert_eq!(stated(&almost), [(1.0, Some(0.015)), (0.001, None)]);
        }
    }

    #[test]
    fn gtest_gives_the_worst_of_its_checks() {
        let near = |difference: f64, limit: f64| {
            format!(
                "The difference between got and want is {difference}, which exceeds tol, where\n\
                 got evaluates to 1.25,\nwant evaluates to 1, and\ntol evaluates to {limit}."
            )
        };
        assert_eq!(stated(&[near(0.25, 0.125), near(4.0, 2.0), near(1.0, 0.5)].join("\n")), [(4.0, Some(2.0))]);
        assert_eq!(stated(&near(0.25, 0.125)), [(0.25, Some(0.125))]);
        let too_tight = "The difference between a and b is 512, where\na evaluates to 4.2e+18,\nb evaluates to 4.2e+18.\n\
                         The abs_error parameter 0.5 evaluates to 0.5 which is smaller than the minimum distance";
        assert_eq!(stated(too_tight), [(512.0, Some(0.5))]);
    }
}
