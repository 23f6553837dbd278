//! Which variables hold secrets, and which parts of them.

use wildmatch::WildMatch;

/// Anywhere in a name.
const SECRET_PARTS: [&str; 6] = ["TOKEN", "SECRET", "KEY", "PASSWORD", "JIT_CONFIG", "JITCONFIG"];
/// As whole words of a name, since `AUTHOR` and `PATH` start like two of them.
const PASSWORD_WORDS: [&str; 4] = ["PASS", "PASSWD", "PASSPHRASE", "PWD"];
const SECRET_WORDS: [&str; 8] = ["AUTH", "PAT", "CRED", "CREDS", "CREDENTIAL", "CREDENTIALS", "WEBHOOK", "COOKIE"];
/// Variables with these words hold ids in hex, which are random and no secret.
const ID_WORDS: [&str; 9] = ["SHA", "COMMIT", "REV", "REVISION", "HASH", "DIGEST", "UUID", "DEVICE", "DEVICES"];
const PATH_WORDS: [&str; 5] = ["FILE", "PATH", "DIR", "FOLDER", "SOCK"];
/// A compiler's pass is no password.
const COMPILER_WORDS: [&str; 5] = ["LLVM", "MLIR", "NIR", "OPT", "SPIRV"];
/// Reports are made of these. Masking a password such as `test` would leave no report to read.
const REPORT_WORDS: &str = "testsuites testcase classname failures errors skipped message properties property value \
                            system-out system-err passed failed status timestamp hostname encoding version";
/// Masking the value of `MAX_TOKENS=4096` or `TOKENIZERS_PARALLELISM=false` would rename tests.
const SHORTEST: usize = 6;
const SHORTEST_IF_SURE: usize = 4;

patterns! {
    PATH = r"^(?:-[A-Za-z])?(?:~|\.\.?|/[A-Za-z]?[a-z0-9_.-]+|[A-Za-z]:)[/\\]";
    /// A device's UUID or an image's digest.
    PUBLIC_ID = r"(?:GPU|MIG)-[0-9a-fA-F-]{16,}|sha256:[0-9a-f]{64}";
    COMMIT = r"\b(?:[0-9a-f]{64}|[0-9a-f]{40})\b";
    UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";
    URL_PASSWORD = r"://[^\s:/@]*:([^\s/]+|\d*[^\s\d/]\S*)@";
    CONNECTION_PASSWORD = r"(?i)\b(?:password|pwd)=([^\s;&]+)";
    /// Hex, Base64 and their kin.
    ENCODED = r"[A-Za-z0-9+/_-]{16,}";
    RUN = r"[A-Za-z0-9]{16,}";
    /// What people and code generators make names of: words, dimensions and data types.
    READABLE = r"(?x) [A-Z]?[a-z]{0,3}[aeiouy][a-z]+ | [A-Z]?[a-z]{2,3}[aeiouy] | [A-Z]{0,3}[AEIOUY][A-Z]{2,}
                 | \d{1,5}(?:x\d{1,5})+ | (?i:bf|fp|tf|sm|[fhisumnkq])(?:128|256|16|32|64|80|90|8) | e[2-5]m[1-3] | [_/-]";
    PLAIN_WORDS = r"^[a-z _.*-]*$";
}

/// A value, or a part of one, that must not leave the machine.
#[derive(Debug, PartialEq)]
pub struct Secret {
    pub text: String,
    /// The parts of it that are so unlike other text that any piece of one is a piece of the secret.
    pub random_parts: Vec<String>,
}

/// What tells a secret from other values.
pub struct Rules<'a> {
    /// Patterns of names, from the settings.
    pub secret_names: &'a [String],
    /// Whether a hash is one of the repository's commits.
    pub is_commit: &'a dyn Fn(&str) -> bool,
    /// Whether a path is there on this machine.
    pub exists: &'a dyn Fn(&str) -> bool,
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| words.iter().any(|known| word.eq_ignore_ascii_case(known)))
}

fn is_listed(name: &str, patterns: &[String]) -> bool {
    patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern).matches(name))
}

/// Whether a variable is a secret by its name alone, whatever it holds.
pub fn is_secret_name(name: &str, secret_names: &[String]) -> bool {
    let capitals = name.to_ascii_uppercase();
    SECRET_PARTS.iter().any(|part| capitals.contains(part))
        || (has_word(name, &PASSWORD_WORDS) && !has_word(name, &COMPILER_WORDS) && name != "PWD")
        || is_listed(name, secret_names)
}

/// A token is random if it is long, and a good part of it reads as nothing.
fn is_random(token: &str) -> bool {
    let unreadable = READABLE.replace_all(token, "").len();
    let has_long_run =
        RUN.is_match(token) || (token.len() >= 24 && token.matches(['_', '-', '/']).count() * 10 <= token.len());
    // Names such as `TestVOP3ClampMAD` are mostly acronyms.
    let is_test_name = token.starts_with("test") || token.starts_with("Test");
    has_long_run && !is_test_name && unreadable * 5 >= token.len() && !token.bytes().all(|byte| byte.is_ascii_digit())
}

impl Rules<'_> {
    /// The secrets in one variable.
    pub fn secrets_of(&self, name: &str, value: &str) -> Vec<Secret> {
        // A key of many lines may be printed with other line ends, or indented.
        value.lines().map(str::trim).flat_map(|line| self.secrets_in_line(name, line)).collect()
    }

    fn secrets_in_line(&self, name: &str, line: &str) -> Vec<Secret> {
        let is_named = self.is_secret_by_name(name, line);
        // A secret can start as a path does.
        let may_have_paths = !is_named || has_word(name, &PATH_WORDS) || (self.exists)(line);
        let private = self.without_public_parts(line, may_have_paths);
        let tokens = ENCODED.find_iter(&private).map(|token| token.as_str().trim_start_matches('/'));
        let mut random_parts =
            Vec::from_iter(tokens.filter(|token| is_random(token) || (is_named && RUN.is_match(token))));
        random_parts.extend(UUID.find_iter(&private).map(|uuid| uuid.as_str()));
        let secret = |text: &str, parts: &[&str]| Secret {
            text: text.to_owned(),
            random_parts: parts.iter().map(|part| (*part).to_owned()).collect(),
        };
        let mut secrets = Vec::new();
        if is_listed(name, self.secret_names) || (is_named && !private.trim().is_empty()) {
            secrets.extend(is_named.then(|| secret(line, &random_parts)));
        } else if !has_word(name, &["FILTER"]) {
            let is_id =
                |part: &str| has_word(name, &ID_WORDS) && part.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
            secrets.extend(random_parts.iter().filter(|part| !is_id(part)).map(|part| secret(part, &[part])));
        }
        // A password such as `postgres` is masked in its URL only, or it would be in every name that has the word.
        let passwords = URL_PASSWORD.captures_iter(line).chain(CONNECTION_PASSWORD.captures_iter(line));
        let passwords = passwords.map(|found| found.extract::<1>().1[0]);
        let is_image = line.contains("@sha256:");
        for password in
            passwords.filter(|password| !is_image && password.len() >= SHORTEST && !PLAIN_WORDS.is_match(password))
        {
            let decoded = percent_encoding::percent_decode_str(password).decode_utf8_lossy();
            secrets.extend([secret(password, &[]), secret(&decoded, &[])]);
        }
        secrets
    }

    fn is_secret_by_name(&self, name: &str, line: &str) -> bool {
        let capitals = name.to_ascii_uppercase();
        let is_sure = ["TOKEN", "SECRET", "PASSWORD"].iter().any(|word| capitals.ends_with(word))
            || is_listed(name, self.secret_names);
        let is_common = ["true", "false"].iter().any(|word| line.eq_ignore_ascii_case(word))
            || REPORT_WORDS.split(' ').any(|word| word.contains(&line.to_ascii_lowercase()));
        let is_long_enough = line.len() >= if is_sure { SHORTEST_IF_SURE } else { SHORTEST } && !is_common;
        let may_be_secret = has_word(name, &SECRET_WORDS) && !PLAIN_WORDS.is_match(line);
        is_long_enough && (may_be_secret || is_secret_name(name, self.secret_names))
    }

    /// Blanks the paths, device ids, digests and commits, which reports need.
    fn without_public_parts(&self, line: &str, may_have_paths: bool) -> String {
        let line = PUBLIC_ID.replace_all(line, " ");
        let line =
            COMMIT.replace_all(
                &line,
                |found: &regex::Captures<'_>| {
                    if (self.is_commit)(&found[0]) { " ".to_owned() } else { found[0].to_owned() }
                },
            );
        let words = line
            .split_inclusive([' ', ';', ',', '='])
            .filter(|word| !may_have_paths || !PATH.is_match(word.trim_start_matches(['"', '\''])));
        words.collect()
    }
}
