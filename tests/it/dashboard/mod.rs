//! The dashboard: what its views say, who may see them, and how they behave in a browser.

mod alarms;
mod browser;
mod devices;
mod next_question;
mod routes;
mod sign_in;
mod speed;
mod truth;
mod upgrades;
mod views;

use crate::support::*;
use serde_json::{Value, json};

/// One field of each item in a list.
fn each(list: &Value, pointer: &str) -> Value {
    items(list)
        .iter()
        .map(|item| item.pointer(pointer).unwrap_or_else(|| panic!("no {pointer} in {item}")).clone())
        .collect()
}

/// The addresses that a page links to, as a browser resolves them.
fn links(page: &str, at: &url::Url) -> Vec<url::Url> {
    let targets = page
        .split(" href=\"")
        .skip(1)
        .map(|rest| quick_xml::escape::unescape(rest.split('"').next().unwrap()).unwrap());
    targets.map(|target| at.join(&target).unwrap()).filter(|url| url.origin() == at.origin()).collect()
}
