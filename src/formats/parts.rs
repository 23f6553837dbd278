//! A failure's message can have several parts, such as subtests or a teardown's error. Each has a line with its name.

pub fn heading(name: &str) -> String {
    format!("___ {name} ___")
}

/// Adds a part that is always named, as a subtest is.
pub fn add_named(message: &mut String, name: &str, text: &str) {
    message.extend([if message.is_empty() { "" } else { "\n" }, &heading(name), "\n", text]);
}

/// Adds a part that needs its name only after another.
pub fn add(message: &mut String, name: &str, text: &str) {
    if message.trim().is_empty() { text.clone_into(message) } else { add_named(message, name, text) }
}
