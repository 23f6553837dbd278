//! What the judge decides, and why.

pub mod reason;
pub mod remark;
pub mod verdict;
