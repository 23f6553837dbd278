//! Runs, and what an upload says of them.

pub mod access;
pub mod clock;
pub mod flags;
pub mod lane;
pub mod lit;
pub mod manifest;
pub mod nesting;
pub mod recipe;
pub mod run;
pub mod selector;
