//! Turns a command's words into a process to start. Windows has its own ways to find a program and to quote.

use std::io;
use std::path::{Path, PathBuf};
use tokio::process::Command;

/// With `/S`, cmd takes the outer quotes off the rest of its line, and changes nothing else.
const CMD: [&str; 4] = ["cmd", "/D", "/S", "/C"];

patterns! {
    BARE_BASH = r"(?i)^bash(?:\.exe)?$";
    OF_WSL = r"(?i)[\\/](?:system32|windowsapps)[\\/]bash\.exe$";
    /// PATHEXT also has scripts that only a shell starts.
    STARTABLE = r"(?i)\.(?:exe|com|bat|cmd)$";
}

/// The words that have the system's shell run a line. `sh_flags` end in `c`.
fn shell_words(sh_flags: &str, line: &str) -> Vec<String> {
    if cfg!(windows) {
        // cmd would take a second line for the first one's arguments.
        let line = Vec::from_iter(line.lines().filter(|line| !line.trim().is_empty())).join(" && ");
        return CMD.into_iter().map(str::to_owned).chain([line]).collect();
    }
    ["sh", sh_flags, line].map(str::to_owned).into()
}

/// The words that have a shell run a build, and stop at its first error.
pub fn build_words(line: &str) -> Vec<String> {
    shell_words("-ec", line)
}

pub fn shell(line: &str) -> Command {
    let words = shell_words("-c", line);
    with_arguments(Command::new(&words[0]), &words)
}

/// `words` begin with the program.
pub fn command(words: &[String]) -> io::Result<Command> {
    let name = Path::new(&words[0]);
    // Left to itself, Rust looks in System32 before the PATH, and only for an .exe. Given a .cmd, it quotes for cmd.
    let program = match cfg!(windows) {
        true => choose(name, which::which_all(name).into_iter().flatten().collect())?,
        false => name.to_owned(),
    };
    Ok(with_arguments(Command::new(program), words))
}

/// The first on the PATH that Windows can start, and never WSL's bash, which would run the tests on another system.
fn choose(name: &Path, found: Vec<PathBuf>) -> io::Result<PathBuf> {
    let is_bare_bash = BARE_BASH.is_match(&name.to_string_lossy());
    let is_usable = |path: &PathBuf| {
        let path = path.to_string_lossy();
        STARTABLE.is_match(&path) && !(is_bare_bash && OF_WSL.is_match(&path))
    };
    match found.into_iter().find(is_usable) {
        Some(program) => Ok(program),
        None if is_bare_bash => {
            Err(io::Error::other("the PATH has no bash, or only WSL's; give the whole path of the one to use"))
        }
        None => Ok(name.to_owned()),
    }
}

#[cfg(not(windows))]
fn with_arguments(mut command: Command, words: &[String]) -> Command {
    command.args(&words[1..]);
    command
}

/// cmd does not read the `\"` that other programs do, so a line for it is passed as it is.
#[cfg(windows)]
fn with_arguments(mut command: Command, words: &[String]) -> Command {
    match words.split_last() {
        Some((line, shell)) if shell == CMD => command.args(&shell[1..]).raw_arg(format!("\"{line}\"")),
        _ => command.args(&words[1..]),
    };
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_bash_is_never_that_of_wsl() {
        let (wsl, git) = (r"C:\Windows\System32\bash.EXE", r"C:\Program Files\Git\bin\bash.exe");
        let chosen =
            |name: &str, found: &[&str]| choose(Path::new(name), found.iter().map(PathBuf::from).collect()).ok();
        assert_eq!(chosen("bash", &[wsl, git]), Some(git.into()));
        assert_eq!([chosen("bash", &[wsl]), chosen("bash", &[])], [None, None]);
        assert_eq!(chosen("js", &[r"C:\a\js.js", r"C:\b\js.cmd"]), Some(r"C:\b\js.cmd".into()));
        assert_eq!(chosen(wsl, &[wsl]), Some(wsl.into()));
        assert_eq!(chosen("absent", &[]), Some("absent".into()));
    }
}
