//! Reads what a pod has published and printed.

use std::{collections::BTreeMap, io::Read};

use broker_core::Fault;
use client_kubernetes::patiently;
use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kind_support::{Exit, is_result};
use kube::api::LogParams;

use super::{PodRun, in_background, manifest::CONTAINER_NAME};

/// The key that says in how many further Secrets the results came, as one tar archive.
const PARTS_KEY: &str = "parts";
const MAX_PARTS: usize = 64;
/// The last file of that archive, in which the entrypoint lists what it left out.
const UNSENT_FILE: &str = ".unsent";
const LOG_LINES: i64 = 400;
const LOG_TAIL_BYTES: usize = 64 << 10;

type Data = BTreeMap<String, Vec<u8>>;

/// Takes the files of archives that follow one another, and returns whether they were whole.
/// They are only read, so no name in them is ever a path here.
fn unpack(archives: &[u8], exit: &mut Exit) -> std::io::Result<bool> {
    let (mut archive, mut taken) = (tar::Archive::new(archives), 0);
    archive.set_ignore_zeros(true);
    let name = |path: &[u8]| String::from_utf8_lossy(path.strip_prefix(b"./").unwrap_or(path)).into_owned();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (path, mut bytes) = (name(&entry.path_bytes()), Vec::new());
        if path == UNSENT_FILE {
            entry.read_to_end(&mut bytes)?;
            for path in bytes.split(|byte| *byte == b'\n').map(name).filter(|path| is_result(path)) {
                exit.leave_out(path, "it is larger than 16 MiB, or is not a regular file");
            }
            return Ok(true);
        } else if let Some(original) = entry.link_name_bytes().filter(|_| is_result(&path)) {
            // Tar sends a file that has two names once.
            match exit.files.get(&name(&original)).cloned() {
                Some(content) => drop(exit.files.insert(path, content)),
                None => exit.leave_out(path, "it is a link to a file that was not kept"),
            }
        } else if is_result(&path) && exit.has_room_for(&path, entry.size(), taken) {
            taken += entry.size();
            if entry.read_to_end(&mut bytes).is_ok_and(|size| size as u64 == entry.size()) {
                exit.files.insert(path, bytes.into());
            } else {
                exit.leave_out(path, "the results are too large");
                break;
            }
        }
    }
    Ok(false)
}

impl PodRun<'_> {
    pub(super) async fn secret(&self, name: &str) -> Result<Option<Data>, Fault> {
        let secrets = self.sandbox.api::<Secret>();
        let secret = patiently("reading the bundle's results", || secrets.get_opt(name)).await?;
        let data = |secret: Secret| secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect();
        Ok(secret.map(data))
    }

    /// Adds the results to `exit`. A pod that was killed has only the state that it published while it ran.
    pub(super) async fn read_results(&self, mut exit: Exit) -> Result<Exit, Fault> {
        let name = self.name();
        let (mut published, state) = tokio::try_join!(self.secret(&name), self.program.other_results(self))?;
        if published.is_none() && exit.code != Some(0) {
            published = self.secret(&format!("{name}-early")).await?;
        }
        let mut published = published.unwrap_or_default();
        let parts = published.remove(PARTS_KEY).and_then(|count| String::from_utf8(count).ok()?.parse::<usize>().ok());
        let as_path =
            |key: String| if key == "fields" { "credentials.json".to_owned() } else { key.replacen('.', "/", 1) };
        let published = published.into_iter().map(|(key, value)| (as_path(key), value.into()));
        exit.files.extend(state.into_iter().chain(published));
        let Some(parts) = parts else { return Ok(exit) };

        let mut archive = Vec::new();
        for index in 0..parts.min(MAX_PARTS) {
            let Some(part) = self.secret(&format!("{name}-part-{index}")).await? else { break };
            archive.extend(part.into_values().flatten());
        }
        let unpack = move || {
            if !unpack(&archive, &mut exit).unwrap_or(false) {
                exit.leave_out("the rest".to_owned(), "the results are too large, or did not arrive whole");
            }
            exit
        };
        in_background(unpack).await
    }

    /// Adds the end of the log to `exit`, if it can be had.
    pub(super) async fn read_log(&self, exit: &mut Exit) {
        let options =
            LogParams { container: Some(CONTAINER_NAME.to_owned()), tail_lines: Some(LOG_LINES), ..Default::default() };
        let Ok(stream) = self.sandbox.api::<Pod>().log_stream(&self.name(), &options).await else { return };
        let (mut stream, mut tail, mut is_cut) = (std::pin::pin!(stream), Vec::new(), false);
        // The server's own limit would keep the start of long lines, and not their end.
        while (&mut stream).take(LOG_TAIL_BYTES as u64).read_to_end(&mut tail).await.is_ok_and(|read| read > 0) {
            is_cut |= tail.drain(..tail.len().saturating_sub(LOG_TAIL_BYTES)).len() > 0;
        }
        exit.set_log(&tail, is_cut);
    }
}
