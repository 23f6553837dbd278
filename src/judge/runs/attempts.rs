//! Which runs are earlier tries of one job.

use crate::model::{Policy, Run};

/// Those of `others` that `run` tries again, and so inherits from.
///
/// They are in its environment. Only in a pool can a shard's retry land in another: in a matrix, which runs one attempt
/// in several environments, no job stands in for another.
pub fn earlier_attempts<'a>(run: &Run, others: &[&'a Run], policy: &Policy) -> Vec<&'a Run> {
    let siblings = || others.iter().copied().filter(|other| other.role == run.role && other.same_code(run));
    let is_same_attempt = |a: &Run, b: &Run| a.id != b.id && a.attempt == b.attempt && a.shares_workflow_run(b);
    let is_matrix =
        siblings().any(|one| is_same_attempt(one, run) || siblings().any(|other| is_same_attempt(one, other)));
    let is_earlier_try = |other: &&Run| {
        let is_here = policy.soft_environment.same_environment(&other.environment, &run.environment);
        other.order_in_commit() < run.order_in_commit()
            && !is_same_attempt(other, run)
            && (is_here || (!is_matrix && other.shares_workflow_run(run)))
    };
    siblings().filter(is_earlier_try).collect()
}
