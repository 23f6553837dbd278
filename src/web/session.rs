//! The cookies of signing in.

use axum::http::{HeaderMap, HeaderName, header};

pub const SESSION: &str = "kernelwatch_session";
/// A sign-in that has gone to GitHub, and has not come back yet.
pub const ATTEMPT: &str = "kernelwatch_attempt";

pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

/// With no `seconds`, it removes the cookie.
pub fn set_cookie(public_url: &str, name: &str, value: &str, seconds: i64) -> (HeaderName, String) {
    let secure = if public_url.starts_with("https:") { "; Secure" } else { "" };
    (header::SET_COOKIE, format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))
}
