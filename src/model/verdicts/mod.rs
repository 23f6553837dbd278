//! What the judge decides, and why.

pub mod kind;
pub mod reason;
pub mod remark;
pub mod speed;
pub mod verdict;
