//! The folder of one run, which holds all that is known about it.

use std::{
    collections::BTreeMap,
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use broker_core::Action;
use bytes::Bytes;
use client_local::files::{make_private_folder, open_regular, unless_missing};
use rustix::process::Pid;
use tokio::process::{Child, Command};
use walkdir::WalkDir;

/// The broker's other variables may be its own credentials.
const INHERITED: [&str; 10] =
    ["PATH", "LANG", "LC_ALL", "TZ", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];
const FOLDERS: [&str; 7] = [
    "input/vars",
    "input/state",
    "input/binding_state",
    "output/credentials",
    "output/state",
    "output/binding_state",
    "home",
];
const MAX_PROGRESS_BYTES: u64 = 16 << 10;

#[derive(Clone)]
pub(super) struct Workspace(pub(super) PathBuf);

impl Workspace {
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn text(&self, name: &str, limit: u64) -> Option<String> {
        let mut bytes = Vec::new();
        open_regular(&self.path(name)).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub(super) fn exit_code(&self) -> Option<i32> {
        self.text("exit", 16)?.parse().ok()
    }

    pub(super) fn process_group(&self) -> Option<Pid> {
        self.text("pid", 16)?.parse().ok().filter(|pid| *pid > 1).and_then(Pid::from_raw)
    }

    pub(super) fn progress(&self) -> Option<String> {
        self.text("output/progress", MAX_PROGRESS_BYTES)
    }

    /// The run works in a copy of the bundle, so that no other run sees what it writes there.
    pub(super) fn prepare(&self, bundle: &Path, input: &BTreeMap<String, Bytes>) -> io::Result<()> {
        FOLDERS.iter().try_for_each(|folder| make_private_folder(&self.path(folder)))?;
        for (path, content) in input {
            let file = self.path("input").join(path);
            file.parent().map(make_private_folder).transpose()?;
            fs::write(file, content)?;
        }
        for entry in WalkDir::new(bundle) {
            let entry = entry?;
            let copy = self.path("bundle").join(entry.path().strip_prefix(bundle).map_err(io::Error::other)?);
            match entry.file_type() {
                kind if kind.is_dir() => make_private_folder(&copy)?,
                kind if kind.is_file() => drop(fs::copy(entry.path(), copy)?),
                _ => {}
            }
        }
        File::create(self.path("lock"))?;
        make_gate(&self.path("gate"))
    }

    /// A named pipe that is open for both reading and writing never makes its opener wait.
    fn gate(&self) -> io::Result<File> {
        File::options().read(true).write(true).open(self.path("gate"))
    }

    /// Starts the supervisor, which waits at its gate.
    pub(super) fn start(&self, action: Action) -> io::Result<Child> {
        let lock = File::open(self.path("lock"))?;
        lock.try_lock()?;
        Command::new("/bin/sh")
            .args(["-c", include_str!("supervisor.sh"), "chandler-run"])
            .arg(&self.0)
            .arg(action.name())
            .current_dir(self.path("bundle"))
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs(["HOME", "TMPDIR"].map(|name| (name, self.path("home"))))
            .stdin(lock)
            .stdout(self.gate()?)
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
    }

    /// Lets the bundle start. Only a supervisor that still waits hears it, so a repeat starts nothing.
    pub(super) fn open_gate(&self) -> io::Result<()> {
        unless_missing(self.gate())?.map_or(Ok(()), |mut gate| gate.write_all(b"\n"))
    }

    pub(super) fn is_supervised(&self) -> io::Result<bool> {
        let Some(lock) = unless_missing(open_regular(&self.path("lock")))? else { return Ok(false) };
        match lock.try_lock_shared() {
            Ok(()) => lock.unlock().map(|()| false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Whether the bundle runs, or is about to.
    pub(super) fn is_running(&self) -> io::Result<bool> {
        Ok(self.is_supervised()? && !self.path("exit").exists())
    }
}

#[cfg(not(target_vendor = "apple"))]
fn make_gate(path: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, Mode, mkfifoat};
    Ok(mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?)
}

#[cfg(target_vendor = "apple")]
fn make_gate(path: &Path) -> io::Result<()> {
    let made = std::process::Command::new("mkfifo").arg(path).status()?.success();
    if made { Ok(()) } else { Err(io::Error::other("mkfifo failed")) }
}

/// Removes a folder, even where the bundle made parts of it read-only.
pub(super) fn remove(folder: &Path) -> io::Result<()> {
    let inside = WalkDir::new(folder).follow_root_links(false).into_iter().flatten();
    for inner in inside.filter(|entry| entry.file_type().is_dir()) {
        unless_missing(fs::set_permissions(inner.path(), fs::Permissions::from_mode(0o700)))?;
    }
    unless_missing(fs::remove_dir_all(folder)).map(drop)
}
