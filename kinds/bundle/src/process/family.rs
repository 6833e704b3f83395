//! All the processes that a run has started.

use std::{fs, time::Duration};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::workspace::Workspace;

/// The start of a variable that every process of a run inherits.
const MARK: &[u8] = b"BUNDLE_INPUT=";
/// One that is stuck in the kernel runs no more of its own code, so it is not awaited for ever.
const KILL_ROUNDS: usize = 250;
const KILL_PAUSE: Duration = Duration::from_millis(20);
/// How long they have to end by themselves.
const GRACE: Duration = Duration::from_secs(10);
/// A file in the workspace of a create that exited with 0. The broker may yet fail it, and then stops its processes.
pub(super) const CREATED: &str = "created";

/// The processes in a run's group, and those that left it but still have its variables. Only Linux shows the latter.
#[derive(Clone)]
pub(super) struct Family {
    mark: Vec<u8>,
    /// Known only if the run was seen alive: after a restart of the machine, its number may be someone else's.
    pub(super) group: Option<Pid>,
}

/// Names the processes that runs in a folder below `folder` have left. Only Linux shows them.
pub fn processes_below(folder: &std::path::Path) -> Vec<String> {
    let mark = [MARK, folder.as_os_str().as_encoded_bytes()].concat();
    let describe = |process: fs::DirEntry| {
        let name = fs::read_to_string(process.path().join("comm")).ok()?;
        Some(format!("process {} ({})", process.file_name().display(), name.trim()))
    };
    processes()
        .filter(|process| has_variable(process, |variable| variable.starts_with(&mark)))
        .filter_map(describe)
        .collect()
}

fn processes() -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir("/proc").into_iter().flatten().flatten()
}

fn has_variable(process: &fs::DirEntry, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
    fs::read(process.path().join("environ")).unwrap_or_default().split(|byte| *byte == 0).any(is_wanted)
}

impl Family {
    pub(super) fn of(workspace: &Workspace) -> Self {
        Self { mark: [MARK, workspace.path("input").as_os_str().as_encoded_bytes()].concat(), group: None }
    }

    /// Each process that has not ended, and whether it is in the group.
    fn members(&self) -> Vec<(Pid, bool)> {
        let member = |process: fs::DirEntry| {
            let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
            let stat = String::from_utf8_lossy(&fs::read(process.path().join("stat")).ok()?).into_owned();
            let [state, _, group] =
                stat.rsplit_once(") ")?.1.splitn(4, ' ').take(3).collect::<Vec<_>>().try_into().ok()?;
            let is_in_group = self.group.is_some() && group.parse().ok().and_then(Pid::from_raw) == self.group;
            let is_marked = || has_variable(&process, |variable| variable == self.mark);
            (state != "Z" && (is_in_group || is_marked())).then_some((pid, is_in_group))
        };
        processes().filter_map(member).collect()
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.members().is_empty()
    }

    pub(super) fn signal(&self, signal: Signal) {
        if let Some(group) = self.group {
            kill_process_group(group, signal).ok();
        }
        for (pid, _) in self.members().into_iter().filter(|(_, is_in_group)| !is_in_group) {
            kill_process(pid, signal).ok();
        }
    }

    /// Asks them to end, kills those that do not, and blocks until they are gone.
    pub(super) fn stop(&self, workspace: &Workspace) -> std::io::Result<()> {
        let asked = std::time::Instant::now();
        self.signal(Signal::TERM);
        while (workspace.is_running()? || self.is_alive()) && asked.elapsed() < GRACE {
            std::thread::sleep(5 * KILL_PAUSE);
        }
        self.kill();
        Ok(())
    }

    /// Blocks until they are gone.
    pub(super) fn kill(&self) {
        for _ in 0..KILL_ROUNDS {
            self.signal(Signal::KILL);
            if !self.is_alive() {
                break;
            }
            std::thread::sleep(KILL_PAUSE);
        }
    }
}
