//! The issues of trunk.

pub mod proof;
pub mod records;
pub mod research;
pub mod review;
