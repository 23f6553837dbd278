//! Puts `#` for what differs between two runs of one fault.

use crate::model::text::{one_line, shorten};
use regex::{Captures, Regex};
use std::borrow::Cow;
use std::sync::LazyLock;

patterns! {
    PATH = concat!(
        r#"(?<lead>^|[\s'"(=])(?:[A-Za-z]:)?"#,
        r#"(?:(?<temporary>[^\s'"(=:]*[/\\](?i:_?te?mp|var/folders|torchinductor[\w-]*|\.triton|kcache)[/\\][^\s'"):,]*)|(?:[/\\][\w.+@~-]+)+[/\\])"#
    );
    NUMBER = concat!(
        // "max error 7" is a measurement, though "CUDA error 7" is a code.
        r"(?i-u)(?<measure>\b(?:max\w*|min\w*|abs\w*|rel\w*|mean|total|rms|ulp|largest|worst)[ _]err(?:or)?[ :=]*)[-+]?\d[\d.]*(?:e[-+]?\d+)?",
        r"|(?<code>\b(?:code|status|errno|signal|returned)[ :=(]*-?(?:0x[0-9a-f]+|[0-9a-f]{8}|\d+)(?:$|[ ):,;]|\.(?: |$))",
        r"|\b(?:error|err|failed|failed with)[ :=(]*-?(?:0x[0-9a-f]{1,8}|\d{1,4})(?:\.?$|[):;]|, | \(| at | in | from ))",
        r"|[-+]?\b(?:0x[0-9a-f]+(?:\.[0-9a-f]*)?(?:p[-+]?\d+)?|[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{8,}\b|\d+(?:[.,]\d+)*\.?(?:e[-+]?\d+)?)"
    );
    NUMBERS = r"#(?:[, ]+(?:#|\.\.\.))+";
    /// A size or a duration changes its unit as it grows.
    UNIT = r"# ?(?:[kKMGT]i?B|B|[Bb]ytes?|[nuµm]?s|secs?|seconds?)(?-u:\b)";

    /// PyTorch goes on to list the card's other processes.
    MEMORY_CENSUS = r"(?<keep>out of memory\.) Tried to allocate .*";
    SEED = r#"(?i-u)(?<keep>seed(?: is| was)?[ :='"]+)(?:0x)?[0-9a-f]+\b"#;
    WORKER = r"(?i-u)\b(?<keep>gw|rank|worker|thread|process|pid|tid|stream|device|gpu)[-_]?\d+\b";
    /// Compilers number what they generate.
    GENERATED_NAME = r"(?-u)\b(?<keep>triton_\w+_|cpp_fused_\w*_|buf|tmp|tmpxft_)\d\w*";
    /// ggml has called one card `SYCL` and `SYCL0`, and numbers cards as it finds them.
    COMPARED_BACKEND = r"(?-u)\b[A-Za-z][\w.-]*(?<keep>=[\w.,+-]+ CPU=)";
    NUMBERED_BACKEND = r"(?-u)\b(?<keep>CUDA|SYCL|ROCm|Vulkan|MUSA|CANN|MTL)\d\b";
    /// ggml's older word for `ERR`.
    NMSE = r"(?-u)\bNMSE = ";
    /// "failed: 37, of 4096" is a count, though "failed: 37, " is a code.
    SHARE = r"(?-u)\b\d+(?<keep>,? (?:out )?of \d)";
    /// numpy's older wording.
    OPERAND_NAMES = r"^x and y ";
}

/// It means only that an expected value was zero.
pub static RELATIVE_INFINITY: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"(?i-u)(?<keep>(?:\b|_)rel(?:ative)?[ ._]*(?:diff|err)\w*(?: among violations| is| of)?[ :=]*)inf\b";
    Regex::new(words).expect("a fixed pattern")
});

/// What the general rule for numbers would miss or mistake, and what stands for each.
static REWRITES: [(&LazyLock<Regex>, &str); 10] = [
    (&MEMORY_CENSUS, "${keep}"),
    (&SEED, "${keep}#"),
    (&WORKER, "${keep}#"),
    (&GENERATED_NAME, "${keep}#"),
    (&COMPARED_BACKEND, "#${keep}"),
    (&NUMBERED_BACKEND, "${keep}"),
    (&NMSE, "ERR = "),
    (&SHARE, "#${keep}"),
    (&OPERAND_NAMES, ""),
    (&RELATIVE_INFINITY, "${keep}#"),
];

pub fn mask(line: &str) -> String {
    let line = one_line(&shorten(line, 2000)).replace("-nan", "nan");
    let line = without_numbers(&rewritten(without_folders(&line).into_owned()));
    let words: Vec<&str> = line.split_whitespace().collect();
    shorten(&NUMBERS.replace_all(&words.join(" "), "#"), 300)
}

fn without_folders(line: &str) -> Cow<'_, str> {
    PATH.replace_all(line, |found: &Captures<'_>| {
        format!("{}{}", &found["lead"], found.name("temporary").map_or("", |_| "#"))
    })
}

fn rewritten(line: String) -> String {
    REWRITES.iter().fold(line, |line, (pattern, replacement)| match pattern.is_match(&line) {
        true => pattern.replace_all(&line, *replacement).into_owned(),
        false => line,
    })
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
        masked.extend(group("code").map_or([group("measure").unwrap_or_default(), "#"], |code| [code, ""]));
    }
    masked.push_str(&line[end..]);
    UNIT.replace_all(&masked, "#").into_owned()
}
