//! Running a program to its end.

use std::{
    io::Write,
    process::{Command, Stdio},
};

/// A program that has ended.
#[derive(Debug)]
pub struct Ran {
    /// Its exit code, unless a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// Runs a program with no input.
pub fn run(command: &mut Command) -> Ran {
    run_with_input(command, "")
}

/// Runs a program with `input` as its standard input.
pub fn run_with_input(command: &mut Command, input: &str) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Ran {
    /// Its standard output, provided that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts that it failed without a panic, and named `cause`.
    #[track_caller]
    pub fn fails_with(self, cause: &str) -> Self {
        assert!(matches!(self.code, Some(1..=100)) && self.stderr.contains(cause), "expected {cause:?} in {self:#?}");
        self
    }
}
