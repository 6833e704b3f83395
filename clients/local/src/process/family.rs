//! All the processes that a run has started.

use std::{fs, time::Duration};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::workspace::Workspace;

/// One that is stuck in the kernel runs no more of its own code, so it is not awaited for ever.
const KILL_ROUNDS: usize = 250;
const KILL_PAUSE: Duration = Duration::from_millis(20);

/// The processes in a run's group, and those that left it but still have its variables. Only Linux shows the latter.
#[derive(Clone)]
pub(super) struct Family {
    mark: Vec<u8>,
    /// Known only if the run was seen alive: after a restart of the machine, its number may be someone else's.
    pub(super) group: Option<Pid>,
}

impl Family {
    pub(super) fn of(workspace: &Workspace) -> Self {
        Self { mark: [b"BUNDLE_INPUT=", workspace.path("input").as_os_str().as_encoded_bytes()].concat(), group: None }
    }

    /// Each process that has not ended, and whether it is in the group.
    fn members(&self) -> Vec<(Pid, bool)> {
        let member = |process: fs::DirEntry| {
            let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
            let stat = String::from_utf8_lossy(&fs::read(process.path().join("stat")).ok()?).into_owned();
            let [state, _, group] =
                stat.rsplit_once(") ")?.1.splitn(4, ' ').take(3).collect::<Vec<_>>().try_into().ok()?;
            let is_in_group = self.group.is_some() && group.parse().ok().and_then(Pid::from_raw) == self.group;
            let is_marked = || {
                let variables = fs::read(process.path().join("environ")).unwrap_or_default();
                variables.split(|byte| *byte == 0).any(|variable| variable == self.mark)
            };
            (state != "Z" && (is_in_group || is_marked())).then_some((pid, is_in_group))
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(member).collect()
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
