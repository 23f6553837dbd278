//! Secrets that text alone gives away: passwords in URLs, authorization headers and well-known tokens.

use regex::bytes::{Regex, RegexBuilder};
use std::sync::LazyLock;

/// A quote, also as XML, JSON or Python's bytes write it.
const QUOTE: &str = r#"(?:b?\\*["']|&(?:quot|apos|#34|#39|#x27);)?"#;
const CREDENTIAL: &str = "[A-Za-z0-9._~+/=-]";

/// Each issuer's prefix, and the rest of its tokens. The lengths keep names such as `hf_Bert` out.
const TOKENS: [(&str, &str); 15] = [
    ("gh[pousr]_", "[A-Za-z0-9]{30,}"),
    ("github_pat_", r"\w{30,}"),
    ("gl(?:pat|rt|dt|ptt)-", r"[\w-]{20,}"),
    (r"(?:\b|\\n)hf_", "[A-Za-z0-9]{34,}"),
    ("pypi-AgE", r"[\w-]{30,}"),
    ("npm_", "[A-Za-z0-9]{30,}"),
    ("dckr_[po]at_", r"[\w-]{20,}"),
    ("nvapi-", r"[\w-]{30,}"),
    (r"\bsk-", r"(?:(?:proj|ant|svcacct)-[\w-]{20,}|[A-Za-z0-9]{40,})"),
    ("[sr]k_live_", "[A-Za-z0-9]{20,}"),
    ("xox[abeprs]-", "[A-Za-z0-9-]{20,}"),
    (r"\bA[KS]IA", r"[A-Z0-9]{16}\b"),
    ("AIza", r"[\w-]{35}"),
    ("eyJ", r"[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*"),
    ("kw_", "[0-9a-f]{32,}"),
];
/// What is left of a token that a harness has shortened, in the middle or at its end.
const CUT_SHORT: &str = r"[A-Za-z0-9]{8,}(?:\.\.\.|…)[A-Za-z0-9]{4,}|[A-Za-z0-9]{16,}(?:\.\.\.|…)";

/// The secret is the group that matched, or else the whole match. None takes in a quote or a tag of the report.
/// They are apart so that each starts with few literals, which a search can skip to.
pub static SHAPES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let tokens = TOKENS.map(|(prefix, rest)| format!("{prefix}(?:{rest}|{CUT_SHORT})")).join("|");
    let sources = [
        r#":(?://|\\/\\/)[^\s:/@"'<>\\]*:([^\s/"'<>\\]+)@|://([\w-]{20,})@"#.to_owned(),
        format!(
            r"(?i)(?:authorization|private-token|x-api-key|x-auth-token){QUOTE} *[:=,] *{QUOTE}(?:(?:basic|bearer|token) +({CREDENTIAL}{{6,}})|(?:[a-z]{{3,12}} +)?({CREDENTIAL}{{16,}}))"
        ),
        format!("Bearer ({CREDENTIAL}{{20,}})"),
        r"hooks\.slack\.com/[a-z]+/([\w/]{20,})|/api/webhooks/\d+/([\w-]{20,})".to_owned(),
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----((?:[A-Za-z0-9+/=\s]|\\[nr]|&#x?[0-9A-Fa-f]+;){40,})".to_owned(),
        tokens,
    ];
    let compile = |source: &String| RegexBuilder::new(source).unicode(false).build().expect("a fixed pattern");
    sources.iter().map(compile).collect()
});
