//! The runner's own lines on standard error.

use crate::model::text::one_line;

pub fn say(text: &str) {
    anstream::eprintln!("kernelwatch: {}", one_line(text));
}
