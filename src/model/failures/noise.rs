//! What the old code's own repeats of a failure show to mean nothing: a host's name, a seed, a model's chatter.

use super::failure::{Failure, is_alarm};
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet};

/// With more lines that differ, two repeats are not lined up word by word.
const MOST_CHANGED_LINES: usize = 50;

/// A line's words, with `None` for each that varies.
type Pattern = Vec<Option<String>>;
type Lines = BTreeSet<String>;

#[derive(Debug, Default)]
pub struct Noise {
    patterns: Vec<Pattern>,
    /// The faces of a race: each has come and gone several times.
    passing_lines: Lines,
    /// If whole lines keep changing: those that every repeat has. Other lines count only if they tell of trouble.
    steady_lines: Option<Lines>,
}

impl Noise {
    /// What changes between most of the repeats, which are in order. What changed once was another failure.
    /// A line that tells of trouble is noise only once it has come or gone so many `switches`.
    pub fn learn(repeats: &[&Failure], switches: usize) -> Self {
        let repeats = Vec::from_iter(repeats.iter().filter_map(|repeat| repeat.lines.as_ref()));
        let is_most = |changes: usize| 2 * changes >= repeats.len().max(2);
        let mut changes: BTreeMap<Pattern, usize> = BTreeMap::new();
        for step in repeats.windows(2) {
            changed_words(step[0], step[1]).into_iter().for_each(|pattern| *changes.entry(pattern).or_default() += 1);
        }
        // A name of two words can keep one of them now and then.
        let count = |pattern: &Pattern| changes.iter().filter(|(own, _)| covers(pattern, own)).map(|(_, n)| n).sum();
        let mut patterns = Vec::from_iter(changes.keys().filter(|pattern| is_most(count(pattern))).cloned());
        patterns.sort_by_key(|pattern| pattern.iter().flatten().count());
        let mut by_words = Self { patterns, ..Self::default() };

        let (repeats, mut changes) =
            (Vec::from_iter(repeats.iter().map(|lines| by_words.remove(lines))), BTreeMap::new());
        for line in repeats.windows(2).flat_map(|step| step[0].symmetric_difference(&step[1])) {
            *changes.entry(line).or_insert(0) += 1;
        }
        by_words.passing_lines =
            changes.into_iter().filter(|(_, n)| *n >= switches).map(|(line, _)| line.clone()).collect();

        let plain = |lines: &Lines| Lines::from_iter(lines.iter().filter(|line| !is_alarm(line)).cloned());
        let plain = Vec::from_iter(repeats.iter().map(plain));
        let changes = plain.windows(2).filter(|step| step[0] != step[1]).count();
        let steady = plain.into_iter().reduce(|steady, next| &steady & &next).unwrap_or_default();
        let has_own_words = !steady.is_empty() || repeats.iter().all(|lines| lines.iter().any(|line| is_alarm(line)));
        Self { steady_lines: (changes > 1 && is_most(changes) && has_own_words).then_some(steady), ..by_words }
    }

    /// A failure's lines without the noise.
    pub fn remove(&self, lines: &Lines) -> Lines {
        let by_words = |line: &String| match self.patterns.iter().find(|pattern| fits(pattern, line)) {
            Some(pattern) => Vec::from_iter(pattern.iter().map(|word| word.as_deref().unwrap_or("*"))).join(" "),
            None => line.clone(),
        };
        let counts = |line: &String| self.steady_lines.as_ref().is_none_or(|all| all.contains(line) || is_alarm(line));
        let (passing, rest): (Lines, Lines) =
            lines.iter().map(by_words).partition(|line| self.passing_lines.contains(line));
        let rest = Lines::from_iter(rest.into_iter().filter(counts));
        // Any of the faces is not the same as none.
        if rest.is_empty() && !passing.is_empty() { ["*".to_owned()].into() } else { rest }
    }
}

patterns! {
    DATA_TYPE = r"(?:^|[._=-])(?:(?:b?f|fp|tf|b?float|u?int|[iu]|complex)(?:4|8|16|32|64|128)|i?q\d)";
}

/// The numbers that masks have left are error codes.
fn may_vary(word: &str) -> bool {
    let digits = word.trim_start_matches('-');
    !is_alarm(word) && !DATA_TYPE.is_match(word) && !digits.starts_with("0x") && digits.parse::<u64>().is_err()
}

fn fits(pattern: &Pattern, line: &str) -> bool {
    let mut words = line.split(' ');
    let has_its_words =
        pattern.iter().all(|own| words.next().is_some_and(|word| own.as_ref().is_none_or(|own| own == word)));
    has_its_words
        && words.next().is_none()
        && pattern.iter().zip(line.split(' ')).all(|(own, word)| own.is_some() || may_vary(word))
}

fn covers(wide: &Pattern, narrow: &Pattern) -> bool {
    wide.len() == narrow.len() && wide.iter().zip(narrow).all(|(wide, narrow)| wide.is_none() || wide == narrow)
}

struct Word<'a> {
    text: &'a str,
    may_vary: bool,
}

/// The pattern of each line that both have but for a few words.
fn changed_words(old: &Lines, new: &Lines) -> BTreeSet<Pattern> {
    let [gone, come] = [(old, new), (new, old)].map(|(own, other)| Vec::from_iter(own.difference(other)));
    if gone.len().max(come.len()) > MOST_CHANGED_LINES {
        return BTreeSet::new();
    }
    let mut known: HashMap<&str, bool> = HashMap::new();
    let mut word = |text| Word { text, may_vary: *known.entry(text).or_insert_with(|| may_vary(text)) };
    let [gone, come] = [gone, come]
        .map(|lines| Vec::from_iter(lines.into_iter().map(|line| Vec::from_iter(line.split(' ').map(&mut word)))));
    let nearest = |old: &Vec<Word<'_>>| {
        let (_, new) = come
            .iter()
            .filter_map(|new| Some((count_steady_words(old, new)?, new)))
            .max_by_key(|(steady, _)| *steady)?;
        Some(old.iter().zip(new).map(|(old, new)| (old.text == new.text).then(|| old.text.to_owned())).collect())
    };
    gone.iter().filter_map(nearest).collect()
}

/// `None` unless at least half of the words stay, and the others may vary.
fn count_steady_words(old: &[Word<'_>], new: &[Word<'_>]) -> Option<usize> {
    if old.len() != new.len() {
        return None;
    }
    let mut steady = 0;
    for (old, new) in old.iter().zip(new) {
        if old.text == new.text {
            steady += 1;
        } else if !(old.may_vary && new.may_vary) {
            return None;
        }
    }
    (2 * steady >= old.len()).then_some(steady)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the last message is the one before it again, by what all the earlier ones teach.
    fn is_repeat(messages: &[impl AsRef<str>]) -> bool {
        let all = Vec::from_iter(messages.iter().map(|message| Failure::of(message.as_ref())));
        let noise = Noise::learn(&Vec::from_iter(&all[..all.len() - 1]), 3);
        let [old, new] = all.last_chunk().unwrap().each_ref().map(|one| noise.remove(one.lines.as_ref().unwrap()));
        old == new
    }

    fn on(host: &str) -> String {
        format!("worker {host}: the sum is off")
    }

    #[test]
    fn a_word_that_keeps_changing_is_noise_and_one_that_changed_once_is_not() {
        assert!(is_repeat(&["ash", "elm", "oak"].map(on)));
        assert!(is_repeat(&["ash", "elm", "elm", "fir", "oak"].map(on)));
        assert!(is_repeat(&["red ash", "red elm", "old fir", "old yew", "big oak"].map(on)));
        assert!(!is_repeat(&["ash", "oak"].map(on)));
        assert!(!is_repeat(&["ash", "ash", "elm", "oak"].map(on)));
        assert!(!is_repeat(&[on("ash"), on("elm"), "worker oak: the mean is off".to_owned()]));
    }

    #[test]
    fn codes_exceptions_types_and_nan_are_never_noise() {
        assert!(!is_repeat(&[700, 719, 701].map(|code| format!("the launch gave CUDA error {code}"))));
        assert!(!is_repeat(&["Key", "Type", "Value"].map(|kind| format!("{kind}Error: in the first rank"))));
        assert!(!is_repeat(&["float16", "bfloat16", "float32"].map(|dtype| format!("no kernel for {dtype}"))));
        assert!(!is_repeat(&["ash", "elm", "nan"].map(on)));
    }

    #[test]
    fn a_face_that_has_come_and_gone_three_times_is_noise_and_one_that_was_fixed_is_not() {
        let [abort, signal] = ["Subprocess aborted\ncorrupted size", "SIGSEGV"];
        let run = |faces: &[&str]| {
            is_repeat(&Vec::from_iter(
                faces
                    .iter()
                    .zip(["ash", "elm", "oak", "fir", "yew"])
                    .map(|(face, host)| format!("{face}\n{}", on(host))),
            ))
        };
        assert!(run(&[abort, signal, abort, signal, abort]));
        assert!(!run(&[abort, signal, abort, abort, signal]) && !run(&[abort, signal, abort, signal, "SIGBUS"]));
    }

    #[test]
    fn chatter_is_noise_but_hides_neither_a_new_error_nor_the_loss_of_a_steady_line() {
        let told = |story: &str, end: &str| format!("loading the model\n{story}\n{end}");
        let old = ["a fox ran", "once there was a mill", "so it rained on us all day"].map(|story| told(story, "off"));
        let with = |new: String| is_repeat(&[&old[..], &[new]].concat());
        assert!(with(told("the end", "off")));
        assert!(!with(told("the end", "off\nCUDA error: no kernel")) && !with(told("the end", "stuck")));
        assert!(!is_repeat(&["the corner is off", "too many registers are needed", "stuck", "no such tile"]));
    }
}
