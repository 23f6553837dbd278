//! A failure, pinned to the line that its report names.

use crate::model::text::{one_line, shorten};
use crate::model::{Annotation, Detail, RepoName, gist};

pub fn annotation(test: &str, detail: &Detail, repo: &RepoName) -> Option<Annotation> {
    let message = Some(gist(&detail.message)).filter(|message| !message.is_empty());
    Some(Annotation {
        path: in_checkout(detail.file.as_deref()?, repo.without_owner())?,
        line: detail.line.filter(|line| (1..=i32::MAX as u32).contains(line))?,
        title: one_line(&shorten(test, 250)),
        message: message.unwrap_or_else(|| "The report gives no message.".to_owned()).replace('\0', ""),
    })
}

/// Actions checks a repository out at `…/NAME/NAME`. Any other absolute path cannot be placed.
pub fn in_checkout(file: &str, name: &str) -> Option<String> {
    let file = one_line(file).replace('\\', "/");
    let mut path = file.split_once(&format!("/{name}/{name}/")).map_or(&*file, |(_, path)| path);
    while let Some(rest) = path.strip_prefix("./").or_else(|| path.strip_prefix("../")) {
        path = rest;
    }
    ((1..1000).contains(&path.len()) && !path.starts_with('/') && !path.contains(":/")).then(|| path.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_is_made_relative_to_the_checkout() {
        for file in ["tests/a.cu", "../../tests/a.cu", "/home/r/_work/k/k/tests/a.cu", r"D:\a\k\k\tests\a.cu"] {
            assert_eq!(super::in_checkout(file, "k").as_deref(), Some("tests/a.cu"));
        }
        assert_eq!(["/usr/include/a.h", r"C:\a.h", ""].map(|file| super::in_checkout(file, "k")), [None, None, None]);
    }
}
