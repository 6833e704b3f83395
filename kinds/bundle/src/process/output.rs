//! Reads what a run has written.

use std::{
    fs,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
};

use client_local::files::{open_regular, unless_missing};
use kind_support::{Exit, is_result};
use walkdir::WalkDir;

use super::workspace::Workspace;

const LITTLE_ROOM: u64 = 1 << 20;
const LOG_TAIL_BYTES: u64 = 64 << 10;

impl Workspace {
    /// The size and the name of each result. Anything but a regular file is left out.
    fn results(&self, exit: &mut Exit) -> Vec<(u64, String, PathBuf)> {
        let (output, mut results) = (self.path("output"), Vec::new());
        let name = |path: &std::path::Path| path.strip_prefix(&output).unwrap_or(path).to_string_lossy().into_owned();
        let entries = WalkDir::new(&output).min_depth(1).follow_links(true).into_iter();
        let may_hold_results = |entry: &walkdir::DirEntry| {
            let name = name(entry.path());
            is_result(&name) || is_result(&format!("{name}/"))
        };
        for (count, entry) in entries.filter_entry(may_hold_results).enumerate() {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                Ok((_, path)) if count > 8 * Exit::MAX_FILES => {
                    exit.leave_out(name(&path), "there are too many files to look at");
                    break;
                }
                Ok((metadata, _)) if metadata.is_dir() => {}
                Ok((metadata, path)) if metadata.is_file() => results.push((metadata.len(), name(&path), path)),
                Ok((_, path)) => exit.leave_out(name(&path), "it is not a regular file"),
                Err(error) => {
                    let path = error.path().map(name).filter(|name| is_result(name) || is_result(&format!("{name}/")));
                    path.into_iter().for_each(|name| exit.leave_out(name, "it cannot be read"));
                }
            }
        }
        results.sort_by_cached_key(|(size, name, _)| (*size > 4096, name.matches('/').count(), *size));
        results
    }

    pub(super) fn exit(&self) -> io::Result<Exit> {
        let mut exit = Exit { code: self.exit_code(), ..Exit::default() };
        if exit.code.is_none() {
            exit.interrupt("its process was killed, or its machine stopped, before it ended".to_owned());
        }
        let mut taken = 0;
        for (size, name, path) in self.results(&mut exit) {
            if !exit.has_room_for(&name, size, taken) {
                continue;
            }
            let mut bytes = Vec::new();
            match open_regular(&path).and_then(|file| file.take(size).read_to_end(&mut bytes)) {
                Ok(_) => drop(exit.files.insert(name, bytes.into())),
                Err(_) => exit.leave_out(name, "it cannot be read"),
            }
            taken += size;
        }
        let (mut tail, mut is_cut) = (Vec::new(), false);
        for mut log in ["log", "log.old"].iter().filter_map(|name| open_regular(&self.path(name)).ok()) {
            let (wanted, mut part) = (LOG_TAIL_BYTES - tail.len() as u64, Vec::new());
            is_cut |= log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(wanted)))? > 0;
            log.take(wanted).read_to_end(&mut part)?;
            tail.splice(..0, part);
        }
        exit.set_log(&tail, is_cut);
        Ok(exit)
    }

    /// The files in `folders` that the bundle wrote, with their sizes.
    fn written(&self, folders: &[&str]) -> Vec<(u64, PathBuf)> {
        let prepared = fs::metadata(self.path("lock")).and_then(|lock| lock.modified()).ok();
        let entries = folders.iter().flat_map(|folder| WalkDir::new(self.path(folder))).flatten();
        let file = |entry: walkdir::DirEntry| {
            let file = entry.metadata().ok().filter(|file| file.is_file() && file.modified().ok() > prepared)?;
            Some((file.len(), entry.into_path()))
        };
        entries.filter_map(file).collect()
    }

    /// The free bytes of the run's disk, and all of them.
    fn disk(&self) -> io::Result<(u64, u64)> {
        let disk = rustix::fs::statvfs(&self.0)?;
        Ok((disk.f_bavail.saturating_mul(disk.f_frsize), disk.f_blocks.saturating_mul(disk.f_frsize)))
    }

    /// Whether the disk is full, and largely by this run's doing. The store may be on it too.
    pub(super) fn fills_disk(&self) -> bool {
        let written = || self.written(&["output", "home", "bundle"]).iter().map(|(size, _)| size).sum::<u64>();
        self.disk().is_ok_and(|(free, all)| free < LITTLE_ROOM && written() > Exit::MAX_BYTES.min(all / 10))
    }

    /// Drops scratch files, and then the largest results, until the store has room for the others.
    pub(super) fn shed(&self) -> io::Result<()> {
        // First, so that what remains never passes for the whole result.
        unless_missing(fs::remove_file(self.path("exit")))?;
        self.written(&["home", "bundle"]).iter().for_each(|(_, path)| drop(fs::remove_file(path)));
        let mut results = self.written(&["output"]);
        results.sort();
        while self.disk()?.0 < LITTLE_ROOM + 4 * results.iter().map(|(size, _)| size).sum::<u64>()
            && let Some((_, path)) = results.pop_if(|(size, _)| *size > LOG_TAIL_BYTES)
        {
            fs::remove_file(path).ok();
        }
        Ok(())
    }
}
