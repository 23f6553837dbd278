//! Measurements from the messages of assertions that compare numbers: torch's, numpy's, pytest's, unittest's and gtest's.

use crate::model::Measurement;
use regex::Captures;
use std::collections::BTreeMap;

const ABSOLUTE: &str = "absolute_difference";
const RELATIVE: &str = "relative_difference";
/// What was to stay under a bound.
const VALUE: &str = "value";
const NUMBER: &str = r"[-+]?\d[\d.]*(?:e[-+]?\d+)?";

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
    /// `assertLess` and `assertLessEqual`, a plain `assert`, and `EXPECT_LT` and `EXPECT_LE`.
    OVER_BOUND = &format!(
        r"(?m)(?:Error: |Failed: |^(?:E +)?assert |: assert |\) <=? \(.*\), actual: |^){}(?: not less than (?:or equal to )?| <=? | vs ){}(?:$| :)",
        python_number("value"),
        python_number("limit")
    );
    /// `assertAlmostEqual`, with `delta` or with `places`.
    ALMOST_EQUAL = &format!(r" within (?:(?<limit>{NUMBER}) delta|(?<places>\d+) places) \((?<value>{NUMBER}) difference\)");
    /// `pytest.approx`, on either side of `==`, and in a row of its table.
    APPROX = &format!(
        r"(?:(?:assert|Obtained:|\|) +{}\s+(?:==|(?:E +)?Expected:|\|) (?<wanted>{NUMBER}) ± (?<limit>{NUMBER}))|assert (?<left>{NUMBER}) ± (?<left_limit>{NUMBER}) == {}",
        python_number("got"),
        python_number("right")
    );
}

/// numpy 2 and torch wrap a scalar in its type.
fn python_number(group: &str) -> String {
    format!(r"(?:(?:np\.\w+|tensor)\()?(?<{group}>{NUMBER})(?:(?:, [^()\n]*)?\))?")
}

/// The greatest difference of each kind that a message states, with its tolerance.
pub fn stated_in(message: &str) -> BTreeMap<&'static str, Measurement> {
    let mut greatest = BTreeMap::new();
    let with = |signs: &[&str]| if signs.iter().any(|sign| message.contains(sign)) { message } else { "" };
    let (differences, bounds) = (with(&[" difference"]), with(&[" not less than ", " < ", " <= "]));
    if differences.is_empty() && bounds.is_empty() && !message.contains('±') {
        return greatest;
    }
    let of_libraries = torch(differences).chain(numpy(differences)).chain(gtest(differences));
    let of_harnesses = almost_equal(differences).chain(approx(with(&["±"]))).chain(over_bound(bounds));
    for (name, measured) in of_libraries.chain(of_harnesses) {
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

fn over_bound(message: &str) -> impl Iterator<Item = (&'static str, Measurement)> {
    OVER_BOUND.captures_iter(message).filter_map(|found| {
        let (value, limit) = (number(&found, "value")?, number(&found, "limit")?);
        // Quoted source can have a comparison that holds.
        (value >= limit).then_some((VALUE, Measurement::new(value, Some(limit))?))
    })
}

fn almost_equal(message: &str) -> impl Iterator<Item = (&'static str, Measurement)> {
    ALMOST_EQUAL.captures_iter(message).filter_map(|found| {
        let limit = number(&found, "limit").or(number(&found, "places").map(|places| 0.5 / 10f64.powf(places)));
        Some((ABSOLUTE, Measurement::new(number(&found, "value")?, limit)?))
    })
}

fn approx(message: &str) -> impl Iterator<Item = (&'static str, Measurement)> {
    APPROX.captures_iter(message).filter_map(|found| {
        let either = |groups: [&str; 2]| groups.into_iter().find_map(|group| number(&found, group));
        let difference = (either(["got", "right"])? - either(["wanted", "left"])?).abs();
        Some((ABSOLUTE, Measurement::new(difference, either(["limit", "left_limit"]))?))
    })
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
    fn a_bound_gives_the_value_that_passed_it() {
        for message in [
            "AssertionError: 1001 not less than or equal to 1000",
            "E   AssertionError: np.float32(1001.0) not less than 1000 : too many",
            "assert 1001 <= 1000\ndef test():\n    assert 1 < 2\n>   assert count <= 1000\nE   assert 1001 <= 1000",
            "E       AssertionError: assert tensor(1001., device='cuda:0') < 1000.0",
            "k.cc:4\nExpected: (count) <= (most), actual: 1001 vs 1000",
        ] {
            assert_eq!(stated(message), [(1001.0, Some(1000.0))], "{message}");
        }
        assert_eq!(stated("Expected: (count) >= (least), actual: 3 vs 1000\nif a < b"), []);
    }

    #[test]
    fn approximate_equality_gives_the_difference() {
        for message in [
            "assert 1.5 == 1.0 ± 1.0e-02\n  \n  comparison failed\n  Obtained: 1.5\n  Expected: 1.0 ± 1.0e-02",
            "E   assert 1.0 ± 0.01 == np.float64(0.5)",
            "E     Index | Obtained | Expected  \nE     0     | 2.25     | 2.0 ± 0.01\nE     1     | 1.5      | 1.0 ± 0.01",
            "AssertionError: 1.5 != 1.0 within 0.01 delta (0.5 difference)",
        ] {
            assert_eq!(stated(message), [(0.5, Some(0.01))], "{message}");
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
