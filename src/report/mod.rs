//! What people and programs are shown: sentences, topics, grids and the published JSON. Everything here is pure.

pub mod answer;
pub mod cell;
pub mod comparison;
pub mod dtype;
pub mod gate;
pub mod grid;
mod group;
pub mod orders;
pub mod published;
pub mod reproduce;
pub mod rollout;
pub mod rollup;
mod sentences;
pub mod speed;
pub mod stage;
mod subject;
pub mod title;
pub mod topic;
pub mod trend;
pub mod upgrade;
