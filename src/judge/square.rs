//! Old and new code on the old and new environment.

use super::baseline::Earlier;
use super::context::Mode;
use super::history::{HEAD, History, TestResult};
use crate::model::{EnvironmentChange, Square};

impl History<'_> {
    /// `None` unless two commits and two environments are in play.
    pub fn square(&self, red: TestResult, before: Earlier) -> Option<Square> {
        if self.commit(before.run) == self.commit(HEAD) || self.mode == (Mode::Local { commits: false }) {
            return None;
        }
        let elsewhere = self.new_code_elsewhere(red);
        let clean = elsewhere.iter().find(|result| result.contradicts(red)).map(|result| Earlier::from(*result));
        let on_trunk = self.earlier.clone().rev().find(|run| self.runs[*run].is_on_trunk);
        let beside_control =
            on_trunk.filter(|_| !self.runs[before.run].is_on_trunk).map(|run| Earlier { run, result: None });
        let mut others = [Some(before), clean, beside_control].into_iter().flatten();
        let other = others.find(|other| self.environment_of(*other) != red.environment)?;

        let old_cell =
            |environment| self.old_code_in(environment, red, before).map(|cell| (self.run(cell.run).id, cell.status()));
        let new_cell = |result: &TestResult| (self.run(result.run).id, Some(result.status));
        let (there, changes) = (self.environment_of(other), self.hard_changes_since(other.run, red));
        Some(Square {
            old_environment: EnvironmentChange::old_side(&changes),
            new_environment: EnvironmentChange::new_side(&changes),
            old_code: [old_cell(there), old_cell(red.environment)],
            new_code: [elsewhere.iter().find(|result| result.environment == there).map(new_cell), Some(new_cell(&red))],
        })
    }
}
