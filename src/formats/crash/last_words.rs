//! Tells from the end of a console whether its program died or hung there.

use crate::model::{Policy, Status};
use std::sync::LazyLock;

patterns! {
    /// What a program, its runtime or its driver prints as it dies.
    DYING = concat!(
        r"(?m)Segmentation fault|Bus error|Illegal instruction|Floating point exception|core dumped",
        r"|(?-u:\b)SIG(?:SEGV|ABRT|BUS|FPE|ILL|KILL|IOT)(?-u:\b)|Fatal Python error|Windows fatal exception|^INTERNALERROR>",
        r"|terminate called|terminating (?:due to|with) uncaught|Assertion .* failed|Assertion failed: |panicked at ",
        r"|double free|(?:free|malloc|munmap_chunk)\(\): |corrupted (?:size|double-linked)|stack smashing detected",
        r"|ERROR: \w+Sanitizer|process didn't terminate successfully|LLVM ERROR: |Abort was called at|Unhandled exception",
        // ggml
        r"|GGML_ASSERT|GGML_ABORT|ggml_abort|ggml\S*:\d+: fatal error|(?-u:\b)(?:CUDA|ROCm|MUSA|SYCL) error(?-u:\b)|Exception caught at file",
    );
    /// What a shell or a CI service says of a program that has died.
    DEAD = concat!(
        r"(?m)(?:^|: line \d+: +\d+ |\]: \*\*\* .*\] )",
        r"(?:Segmentation fault|Aborted|Abort trap|Killed|Bus error|Illegal instruction|Floating point exception|Trace/\w+ trap)",
        r"(?:$|: \d+|  | \(core dumped\))|\(core dumped\)$|exit (?:code|status):? (?:13[2-79]|-(?:[4-9]|11))(?-u:\b)",
    );
    TIMED_OUT = concat!(
        // pytest-timeout, Python's faulthandler, coreutils' timeout and PyTorch's run_test.py
        r"(?m)\+{3} Timeout \+{3}|Timeout \(\d+:\d\d:[\d.]+\)!|exit (?:code|status):? 124(?-u:\b)|^timeout: sending signal|returning 124$",
        // Actions, Jenkins, GitLab and Slurm
        r"|##\[error\].*(?:has timed out|exceeded the maximum execution time)|Cancelling nested steps due to timeout",
        r"|^Build timed out|execution took longer than|DUE TO TIME LIMIT",
    );
    END_OF_STEP = r"(?m)^##\[error\]";
}

/// A repository's own list is not known to a reader.
static DEFAULT_POLICY: LazyLock<Policy> = LazyLock::new(Policy::default);

/// `Timeout` or `Error`, or `None` if nothing in the text says that the program stopped.
pub fn status(text: &str) -> Option<Status> {
    if TIMED_OUT.is_match(text) {
        return Some(Status::Timeout);
    }
    let died = DYING.is_match(text) || DEAD.is_match(text) || DEFAULT_POLICY.device_error(text).is_some();
    died.then_some(Status::Error)
}

/// Whether nothing after this line can come from the program.
pub fn is_final(line: &str) -> bool {
    DEAD.is_match(line) || END_OF_STEP.is_match(line)
}

/// The output without that of whatever ran after the program.
pub fn without_sequel(output: &str) -> &str {
    let mut end = 0;
    for line in output.split_inclusive('\n') {
        end += line.len();
        if is_final(line.trim_end()) {
            break;
        }
    }
    &output[..end]
}

/// The words of a death near the end of a console in which we cannot tell one test's output from another's.
pub fn in_tail(tail: &str) -> Option<String> {
    const NEAR_END: usize = 100;
    let lines: Vec<&str> = tail.lines().collect();
    let near_end = &lines[lines.len().saturating_sub(NEAR_END)..];
    near_end.iter().position(|line| status(line).is_some()).map(|first| near_end[first..].join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_death_and_a_hang_are_told_from_ordinary_output() {
        let (died, hung) = (Some(Status::Error), Some(Status::Timeout));
        for (text, expected) in [
            ("Killed", died),
            ("ci/run.sh: line 4:  3747 Killed                  pytest -v", died),
            ("make[1]: *** [Makefile:3: check] Aborted", died),
            ("##[error]Process completed with exit code 139.", died),
            ("Got exit code -11 (SIGSEGV)", died),
            ("libc++abi: terminating due to uncaught exception of type std::bad_alloc", died),
            ("level_zero backend failed with error: 20 (UR_RESULT_ERROR_DEVICE_LOST)", died),
            ("/src/ggml-cuda/fattn.cu:70: fatal error", died),
            ("##[error]The action 'Test' has timed out after 30 minutes.", hung),
            ("Command took >30min, returning 124", hung),
            ("##[error]The operation was canceled.", None),
            ("##[error]Process completed with exit code 130.", None),
            ("Aborted transactions: 0\nKilled 3 workers\ntimeout: 1.0s", None),
        ] {
            assert_eq!(status(text), expected, "{text}");
        }
    }

    #[test]
    fn what_ran_afterwards_is_cut_off() {
        assert_eq!(without_sequel("bad\nAborted (core dumped)\nnext: nan\n"), "bad\nAborted (core dumped)\n");
        assert_eq!(status(without_sequel("##[error]The operation was canceled.\nSegmentation fault")), None);
    }
}
