//! Puts `#` for what differs between two runs of one fault.

use super::marks::{RELATIVE_INFINITY, marks};
use crate::model::pattern::Pattern;
use crate::model::text::one_line;
use regex::{Captures, RegexSet};
use std::borrow::Cow;
use std::sync::LazyLock;

/// How GoogleTest opens a comparison, and each of its values.
pub const EQUALITY: &str = "Expected equality of these values:";
pub const VALUE: &str = "Which is: ";

patterns! {
    COLOUR = r"(?:\x1b|#x1B|\\x1[bB]|\[NON-XML-CHAR-0x1B\])?\[[0-9;]+m";
    ADDRESS = r"0x[0-9a-f]{9,}";
    /// An operand whose value is a code, and not a measurement.
    NAMES_CODE = concat!(
        r"(?i-u:success|status|errno|errcode|error_code|(?:return|exit|ret)_?code|getlasterror)|\b(?:err|rc|ret)\b",
        r"|\b(?:cl|vk|ze|ur|cu|cuda|hip)[A-Z]\w+\("
    );
    /// Where an assertion names its operands: GoogleTest's come on later lines.
    ASSERTION = r"^(?:assert |(?:self\.)?assert\w+\(|(?:REQUIRE|CHECK)\()";
    INTEGERS_COMPARED = r"^(?:AssertionError: )?(?:assert )?-?\d+ [=!]= -?\d+$";
    /// How pytest says which call gave a number.
    EXPLAINED_INTEGER = r"^\+ +(?:where|and) +-?\d+ = [\w.]+\(?";
    /// What leads up to a negative or hexadecimal code, and what follows it.
    BEFORE_CODE = concat!(
        r"(?i)(?:error|fail|return|result|status|code)(?:.*(?:: ?| \(| with| ->)|\w*[ =:(]*) ?$",
        r"|\b(?:err|ret|rc|res|rv|hr)[ =:]+$|(?-i:\b(?:cl|vk|ze|ur)[A-Z])"
    );
    BEFORE_VALUE = r"(?i)\b(?:got|expected|actual|desired|value|index|offset|address|at|is|of|max|min|sum|diff\w*)\W*$|(?:\d|nan|inf) \($";
    AFTER_CODE = r"^(?:\.?$|[)\]:;]|[.,] [A-Za-z]| \(| [a-z]{2})";
    /// A backslash leads a path only after a drive's letter. Elsewhere it is an escape.
    PATH = concat!(
        r#"(?<lead>^|[\s'"(=])(?:(?<temporary>(?:[A-Za-z]:)?[^\s'"(=:]*[/\\]"#,
        r#"(?i:_?te?mp|var/folders|shm|torchinductor[\w-]*|\.?triton(?:_cache)?/[A-Z0-9]+|\.triton|kcache)[/\\][^\s'"):,]*)"#,
        r"|(?:/|[A-Za-z]:[/\\])(?:[\w.+@~-]+[/\\])+)"
    );
    NUMBER = concat!(
        // "max error 7" is a measurement, though "CUDA error 7" is a code.
        r"(?i-u)(?<measure>\b(?:max\w*|min\w*|abs\w*|rel\w*|mean|total|rms|ulp|largest|worst)[ _]err(?:or)?[ :=]*)[-+]?\d[\d.]*(?:e[-+]?\d+)?",
        r"|(?<code>\b(?:code|(?:return|exit|ret)_?code|status|errno|signal|returned|returns|xid|rc|(?:cu|vk|h)result|\w+error_t|(?:exited|failed) with",
        r"|(?:cu\w+|hip\w*|opencl|cl|vulkan|nccl|sycl|driver|runtime|api) error)[ :=(]*-?(?:0x[0-9a-f]+|[0-9a-f]{8}|\d+)(?:$|[ ):,;]|\.(?: |$))",
        r"|\b(?:error|err|failed)[ :=(]*-?(?:0x[0-9a-f]{1,8}|\d{1,4})(?:\.?$|[):;]|, | \(| at | in | from ))",
        r"|[-+]?\b(?:0x[0-9a-f]+(?:\.[0-9a-f]*)?(?:p[-+]?\d+)?|[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{8,}\b|\d+(?:[.,]\d+)*\.?(?:e[-+]?\d+)?)"
    );
    NUMBERS = r"#(?:[, ]+(?:#|\.\.\.))+";
    /// A size or a duration changes its unit as it grows.
    UNIT = r"# ?(?:[kKMGT]i?B|B|[Bb]ytes?|[nuµm]?s|secs?|seconds?)(?-u:\b)";

    /// PyTorch goes on to list the card's other processes.
    MEMORY_CENSUS = r"(?<keep>out of memory\.) Tried to allocate .*";
    SEED = r#"(?i-u)(?<keep>seed(?: is| was)?[ :='"]+)(?:0x)?[0-9a-f]+\b"#;
    WORKER = r"(?i-u)\b(?<keep>gw|rank|worker(?:_[tdp]p)?|enginecore(?:_dp)?|thread(?: t)?|process|pid|tid|stream|device|gpu|node|host|runner)[-_]?\d+\b";
    DATE = concat!(
        r"\b(?:\d{4}[-/]?\d\d[-/]?\d\d[T _-]\d\d[:-]?\d\d[:-]?\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?(?: [AP]M)?",
        r"|(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? +)?(?:\d\d?[ /-])?",
        r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:r?uary|ch|il|e|y|ust|(?:te|o|e)m?ber)?[ /-]+\d+",
        // glog's level and day, and a duration of several units
        r"|[IWEF]\d{3,8} \d\d:|\d\d:\d\d(?::\d\d)? [AP]M|(?:\d+h)?\d+m[\d.]+s)"
    );
    /// Which of its checks glibc trips over depends on the heap's layout.
    HEAP = r"^(?:double free or corruption|corrupted (?:double-linked|size)|(?:free|[mrec]+alloc\w*|munmap_chunk)\(\): ).*";
    /// NCCL and MPI put the host before each line. GitHub's hosts, PCI slots and pools' threads are as arbitrary.
    HOST = r"[\w.-]+(?<keep>:\d+:\d+ \[\d+\] )|^\[[\w.-]+:\d+\]|\bfv-az\d+|\b[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.\d|Executor-\d+_\d+";
    /// Kubernetes draws the ends of a pod's name from these letters.
    POD = r"\b(?:-[b-df-hj-np-tv-xz24-9]{6,10})?-[b-df-hj-np-tv-xz24-9]{5}\b";
    DATA_TYPE = r"^-\w{0,2}(?:fp|bf|tf|sm|gfx)\d";
    /// Compilers number what they generate.
    GENERATED_NAME = r"(?-u)\b(?<keep>triton_\w+_|cpp_fused_\w*_|buf|tmp|tmpxft_)\d\w*|\btmp[a-z0-9_]{8}\b";
    /// ggml has called one card `SYCL` and `SYCL0`, and numbers cards as it finds them.
    COMPARED_BACKEND = r"(?-u)\b[A-Za-z][\w.-]*(?<keep>=[\w.,+-]+ CPU=)";
    NUMBERED_BACKEND = r"(?-u)\b(?<keep>CUDA|SYCL|ROCm|Vulkan|MUSA|CANN|MTL)\d\b";
    /// ggml's older word for `ERR`.
    NMSE = r"(?-u)\bNMSE = ";
    /// "failed: 37, of 4096" is a count, though "failed: 37, " is a code.
    SHARE = r"(?i-u)\b\d+(?<keep>,? (?:out )?of \d| (?:errors|failures|mismatches)| \((?:tol|limit|max)|, (?:passed|skipped))";
    /// Values that are not written in digits alone: bytes, characters and rows of booleans. unittest leaves some out.
    DATA = concat!(
        r#"\bb(?:'(?:[^'\\]*\\x(?:[^'\\]|\\.)*|\\?.)'|"[^"]*\\x[^"]*")|'(?:\\\w+|\\?.)' \(\d[^)]*\)"#,
        r"|(?:(?:True|False)[, ]+)+(?:True|False),?|\[\d+ chars\]"
    );
    /// What numpy has reworded.
    OPERAND_NAMES = r"^x and y |^(?:[xy]|ACTUAL|DESIRED): | among violations";
}

/// What the general rule for numbers would miss or mistake, and what stands for each.
static REWRITES: [(&Pattern, &str); 14] = [
    (&DATA, "#"),
    (&HEAP, "heap corruption"),
    (&DATE, "#"),
    (&HOST, "#${keep}"),
    (&MEMORY_CENSUS, "${keep}"),
    (&SEED, "${keep}#"),
    (&WORKER, "${keep}#"),
    (&GENERATED_NAME, "${keep}#"),
    (&COMPARED_BACKEND, "#${keep}"),
    (&NUMBERED_BACKEND, "${keep}"),
    (&NMSE, "ERR = "),
    (&SHARE, "#${keep}"),
    (&RELATIVE_INFINITY, "${keep}#"),
    (&OPERAND_NAMES, ""),
];

/// Most lines need none of them.
static ANY_REWRITE: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(REWRITES.iter().map(|(pattern, _)| pattern.regex().to_string())).expect("fixed patterns")
});

pub fn without_colour(message: &str) -> Cow<'_, str> {
    COLOUR.replace_all(message, "")
}

pub fn without_addresses(name: &str) -> Cow<'_, str> {
    ADDRESS.replace_all(name, "#")
}

/// Lines that follow one another, each without what varies.
pub fn mask_lines(lines: &[&str]) -> Vec<String> {
    let mut compares_codes = false;
    let masked = |(at, line): (usize, &&str)| {
        if line.ends_with(EQUALITY) {
            let mut operands = lines[at + 1..].iter().take(3).filter(|line| !line.starts_with(VALUE)).take(2);
            compares_codes = operands.any(|operand| NAMES_CODE.is_match(operand));
        }
        if ASSERTION.is_match(line) && !INTEGERS_COMPARED.is_match(line) {
            compares_codes = NAMES_CODE.is_match(line);
        }
        if let Some((code, arguments)) = explained_code(line) {
            return format!("{code}{}", mask(arguments));
        }
        match line.strip_prefix(VALUE) {
            None if compares_codes && INTEGERS_COMPARED.is_match(line) => (*line).to_owned(),
            Some(code) if compares_codes && is_gtest_code(code) => (*line).to_owned(),
            Some(words) if words.starts_with(|c: char| c.is_alphabetic()) || words.contains('"') => mask(line),
            Some(values) if marks(values).next().is_some() => mask(line),
            // Containers and dumps of bytes differ in more than their numbers.
            Some(_) => format!("{VALUE}#"),
            None => mask(line),
        }
    };
    lines.iter().enumerate().map(masked).collect()
}

/// pytest's explanation of a code, and apart from it the call's arguments.
fn explained_code(line: &str) -> Option<(&str, &str)> {
    let found = EXPLAINED_INTEGER.find(line).filter(|found| NAMES_CODE.is_match(found.as_str()))?;
    Some(line.split_at(found.end()))
}

/// GoogleTest prints a scoped enumeration as its bytes.
fn is_gtest_code(value: &str) -> bool {
    value.parse::<i32>().is_ok() || value.starts_with("4-byte object ")
}

fn mask(line: &str) -> String {
    let line = one_line(line).replace("-nan", "nan");
    let line = without_numbers(&rewritten(without_pods(&without_folders(&line)).into_owned()));
    let words: Vec<&str> = line.split_whitespace().collect();
    NUMBERS.replace_all(&words.join(" "), "#").into_owned()
}

fn without_pods(line: &str) -> Cow<'_, str> {
    POD.replace_all(line, |found: &Captures<'_>| {
        if DATA_TYPE.is_match(&found[0]) { &found[0] } else { "-#" }.to_owned()
    })
}

fn without_folders(line: &str) -> Cow<'_, str> {
    if !line.contains(['/', '\\']) {
        return line.into();
    }
    PATH.replace_all(line, |found: &Captures<'_>| {
        format!("{}{}", &found["lead"], found.name("temporary").map_or("", |_| "#"))
    })
}

fn rewritten(line: String) -> String {
    if !ANY_REWRITE.is_match(&line) {
        return line;
    }
    let needed = ANY_REWRITE.matches(&line).into_iter().map(|index| REWRITES[index]);
    needed.fold(line, |line, (pattern, replacement)| pattern.replace_all(&line, replacement).into_owned())
}

/// Whether a number is one of OpenCL's and Vulkan's negative codes, or of Level Zero's hexadecimal ones.
fn is_api_code(before: &str, number: &str, after: &str) -> bool {
    let is_short = match number.strip_prefix("0x") {
        Some(digits) => digits.len() <= 8,
        None => number.parse::<i16>().is_ok_and(|code| code < 0),
    };
    let before = &before[before.floor_char_boundary(before.len().saturating_sub(120))..];
    is_short && AFTER_CODE.is_match(after) && BEFORE_CODE.is_match(before) && !BEFORE_VALUE.is_match(before)
}

/// Error codes stay.
fn without_numbers(line: &str) -> String {
    let (mut masked, mut end) = (String::with_capacity(line.len()), 0);
    for found in NUMBER.find_iter(line) {
        masked.push_str(&line[end..found.start()]);
        end = found.end();
        // Captures are slow, and only a match that starts with a word has any.
        let starts_with_word = found.as_str().starts_with(|c: char| c.is_ascii_alphabetic());
        let groups = starts_with_word.then(|| NUMBER.captures_at(line, found.start())).flatten();
        let group = |name: &str| Some(groups.as_ref()?.name(name)?.as_str());
        let is_code = group("code").is_some() || is_api_code(&line[..found.start()], found.as_str(), &line[end..]);
        masked.extend(if is_code { [found.as_str(), ""] } else { [group("measure").unwrap_or_default(), "#"] });
    }
    masked.push_str(&line[end..]);
    UNIT.replace_all(&masked, "#").into_owned()
}
