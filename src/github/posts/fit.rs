//! Keeps a post within GitHub's limit.

/// GitHub's limit is 65,536, and an edit over it can be dropped without a word.
const BODY_BYTES: usize = 59_000;

/// Renders with ever shorter lists until the text fits. `render` gets how many items a list may have.
pub fn fitted(render: impl Fn(usize) -> askama::Result<String>) -> askama::Result<String> {
    let mut body = String::new();
    for room in [20, 8, 3, 1, 0] {
        body = render(room)?.trim().to_owned();
        if body.len() <= BODY_BYTES {
            break;
        }
    }
    Ok(body)
}
