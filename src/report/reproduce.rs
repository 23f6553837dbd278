//! Shell commands that run one test again, or search for its culprit. All that came from an upload is quoted.

use crate::model::text::{one_line, shorten};
use crate::model::{Environment, Lane, Onset, Recipe, Run, Selection, Sha, plain_command};

patterns! {
    /// The keys that probes give are in lower case.
    VARIABLE = r"^[A-Z][A-Z0-9_]*$";
}

/// How a lane was run.
pub struct Setup<'a> {
    lane: &'a Lane,
    environment: &'a Environment,
    commit: &'a Sha,
    /// The trunk commit that a PR was merged with.
    base: Option<&'a Sha>,
    command: Option<&'a str>,
    recipe: &'a Recipe,
}

fn quote(word: &str) -> String {
    quote_lines(&one_line(word))
}

/// shlex leaves single quotes for each backslash, as fish needs, which makes a pattern unreadable. These are for `sh`.
fn quote_lines(word: &str) -> String {
    match word.contains('\\') && !word.contains('\'') {
        true => format!("'{word}'"),
        false => shlex::try_quote(word).unwrap_or_default().into_owned(),
    }
}

/// A script's line breaks stay, inside their quotes.
fn join(words: &[String]) -> String {
    let word = |word: &String| quote_lines(&Vec::from_iter(word.lines().map(one_line)).join("\n"));
    Vec::from_iter(words.iter().map(word)).join(" ")
}

impl<'a> Setup<'a> {
    pub fn of_run(lane: &'a Lane, run: &'a Run, shard: Option<u32>) -> Self {
        let (environment, base) = (run.environment_of(shard), run.role.pr().and(run.role.base()));
        Self { lane, environment, commit: &run.commit, base, command: run.command.as_deref(), recipe: &run.recipe }
    }

    pub fn of_onset(onset: &'a Onset) -> Self {
        let Onset { lane, environment, command, recipe, .. } = onset;
        Self { lane, environment, commit: onset.bad_commit(), base: None, command: command.as_deref(), recipe }
    }

    /// `None` if it was not recorded, or not whole.
    fn words(&self) -> Option<Vec<String>> {
        let usual = || self.recipe.selector?.usual_program();
        shlex::split(self.command.or_else(usual).filter(|command| !command.ends_with('…'))?)
            .map(|words| plain_command(&words))
    }

    fn build(&self) -> Option<&str> {
        self.recipe.build.as_deref().filter(|build| !build.ends_with('…'))
    }

    /// The machine as comments, its recorded variables, and the lines that get the code ready.
    pub fn preparation(&self) -> Vec<String> {
        let is_variable = |(key, value): &(&String, &String)| VARIABLE.is_match(key) && value.len() <= 200;
        let (variables, facts): (Vec<_>, Vec<_>) = self.environment.0.iter().partition(is_variable);
        let facts = facts.into_iter().take(12).map(|(key, value)| shorten(&format!("# {key}: {value}"), 100));
        let mut lines = Vec::from_iter(
            [format!("# on {}", self.lane.short_name())].into_iter().chain(facts).map(|line| one_line(&line)),
        );
        lines.extend(variables.into_iter().take(12).map(|(name, value)| format!("export {name}={}", quote(value))));
        lines.push(format!("git checkout {}", self.commit));
        lines.extend(self.base.map(|base| format!("git merge {base}")));
        lines.extend(self.build().map(|build| join(&["sh", "-c", build].map(str::to_owned))));
        lines
    }

    /// The line that runs one test, or else a comment that names it.
    pub fn test(&self, test: &str) -> String {
        let Some(words) = self.words() else { return one_line(&format!("# the test: {test}")) };
        match Selection::of_one(&words, self.recipe.selector, test) {
            Some(Selection { command, variable: None }) => join(&command),
            Some(Selection { command, variable: Some((name, value)) }) => {
                format!("{name}={} {}", quote(&value), join(&command))
            }
            None => format!(
                "printf '%s\\n' {} > only.txt && KERNELWATCH_TESTS=\"$PWD/only.txt\" {}",
                quote(test),
                join(&words)
            ),
        }
    }

    /// The search of the commits since `good`. What was not recorded is left in capitals.
    pub fn bisect(&self, good: &Sha, test: &str) -> String {
        let reports = self.recipe.reports.iter().map(|pattern| format!(" --report={}", quote(pattern)));
        let (build, command) =
            (quote(self.build().unwrap_or("BUILD")), self.words().map_or("COMMAND".to_owned(), |words| join(&words)));
        let (bad, test, reports) = (self.commit, quote(test), String::from_iter(reports));
        format!("kernelwatch bisect --good {good} --bad {bad} --test={test} --build={build}{reports} -- {command}")
    }
}
