//! The tests. A check runs one kernel, and one or more tests judge its results.

mod atomic;
mod check;
mod contraction;
mod convert;
mod math;
mod matmul;
mod quantise;
mod reduce;
#[cfg(test)]
mod tests;

pub use check::Check;

/// Checks that share a build are neighbours.
pub fn all() -> Vec<Check> {
    let families = [
        math::checks,
        quantise::checks,
        contraction::checks,
        convert::checks,
        reduce::checks,
        atomic::checks,
        matmul::checks,
    ];
    families.into_iter().flat_map(|checks| checks()).collect()
}
