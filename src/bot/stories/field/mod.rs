//! Histories from a GPU project's life, each with the ending that a maintainer expects.

mod clocks;
mod crashes;
mod environments;
mod flakes;
mod fleets;
mod git;
mod guards;
mod lanes;
mod manual;
mod nested;
mod nights;
mod pools;
mod proof;
mod quarantine;
mod sameness;
mod speed;
mod suites;
mod team;
mod titles;
mod trials;

use super::reading::*;
use team::*;
