//! A program that runs beside a test.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, ExitStatus},
    sync::{Mutex, MutexGuard, PoisonError},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::waiting::{eventually, until};

/// A program that is killed when this is dropped. A failing test shows the end of its log.
pub struct Process {
    child: Mutex<Child>,
    log: PathBuf,
}

impl Process {
    /// Starts it, with both of its outputs in the file `log`.
    pub fn spawn(mut command: Command, log: PathBuf) -> Self {
        let file = File::create(&log).unwrap();
        Self { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap().into(), log }
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Waits until it has printed `text`, and fails if it ends first.
    pub async fn wait_for_log(&self, text: &str) {
        until(&format!("{text:?} in the log"), || async {
            let (has_ended, is_logged) = (self.status().is_some(), self.log().contains(text));
            assert!(is_logged || !has_ended, "it ended without logging {text:?}");
            is_logged
        })
        .await;
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child().id()
    }

    /// How it ended, if it has.
    pub fn status(&self) -> Option<ExitStatus> {
        self.child().try_wait().unwrap()
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child()), signal).unwrap();
    }

    /// Asks it to end, and waits.
    pub async fn terminate(&self) -> ExitStatus {
        self.signal(Signal::TERM);
        eventually("the exit", || async { self.status() }).await
    }

    /// Signals it unless it has ended, and blocks until it has.
    pub(crate) fn stop(&self, signal: Signal) {
        if self.status().is_none() {
            self.signal(signal);
            self.child().wait().ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = self.child();
        child.kill().ok();
        child.wait().ok();
        if std::thread::panicking() {
            let log = self.log();
            let tail: Vec<_> = log.lines().filter(|line| !line.contains("\"served\"")).rev().take(15).collect();
            tail.iter().rev().for_each(|line| eprintln!("log: {line}"));
        }
    }
}
