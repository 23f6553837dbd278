//! What a run reports of its tests.

pub mod benchmark_id;
pub mod case;
pub mod condense;
pub mod details;
pub mod id_list;
pub mod limits;
pub mod report;
pub mod results;
pub mod status;
pub mod table;
pub mod timing;
