//! Moving every record between any two stores.
//!
//! A backup is JSON lines: a header, one line per record, and a count that shows a cut file.
//! Records stay sealed, so a backup is of no use without the keys.

use std::{
    io::{BufRead, Seek, Write},
    pin::pin,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::{
    During, Fault,
    record::{WithState, interrupted, keys},
    store::{Cause, Entry, Keyring, Plain, Selection, Unreadable, Vault, Version, entries, unless_raced},
};

const FORMAT: u32 = 2;
const CONCURRENT_WRITES: usize = 32;
/// Each record is written after those that it refers to, so reading in the opposite order finds
/// them all, even while a broker is serving.
const PREFIXES: [&str; 5] = [keys::IMPORTED, keys::BINDINGS, keys::INSTANCES, keys::SERVICES, keys::CATALOG];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    ChandlerBackup { format: u32 },
    Record { key: String, sealed: String },
    End { records: usize },
}

/// What a backup or a restore did.
#[derive(Debug, Default)]
pub struct Copied {
    /// How many records were copied and can be read.
    pub records: usize,
    /// The others.
    pub unreadable: Vec<Unreadable>,
    /// The records in which a restore failed an operation that had not started when the backup was taken.
    pub interrupted: Vec<String>,
    /// The records that a repair set back to the backup's copy.
    pub older: Vec<String>,
}

/// A record after the chunks of its state, all as they were at one moment. A chunk that is lost is noted.
async fn with_state(vault: &Vault, mut entry: Entry, lost: &mut Vec<Unreadable>) -> Result<Vec<Entry>, Fault> {
    loop {
        let has_state = entry.key.starts_with(keys::INSTANCES) || entry.key.starts_with(keys::BINDINGS);
        let record = if has_state { vault.examine(entry.clone()).await?.ok() } else { None };
        let keys = record.map(|record| record.parse::<WithState>()).transpose()?.map(|it| it.value.chunk_keys());
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for key in keys.unwrap_or_default() {
            match vault.store().get(&key).await? {
                Some(chunk) => found.push(chunk),
                None => missing.push(Unreadable::new(&key, Cause::Damaged, format!("record {key} is missing"))),
            }
        }
        if !missing.is_empty() {
            // A run may have replaced the state meanwhile.
            match vault.store().get(&entry.key).await? {
                None => return Ok(Vec::new()),
                Some(now) if now.version != entry.version => {
                    entry = now;
                    continue;
                }
                Some(_) => lost.extend(missing),
            }
        }
        found.push(entry);
        return Ok(found);
    }
}

/// Writes a backup. A record that cannot be read goes in as it is, since all that it lacks may be its key.
pub async fn save(vault: &Vault, mut output: impl Write) -> Result<Copied, Fault> {
    let mut write = |line: Line| {
        serde_json::to_writer(&mut output, &line).during("writing the backup")?;
        writeln!(output).during("writing the backup")
    };
    write(Line::ChandlerBackup { format: FORMAT })?;
    let (mut copied, mut lines) = (Copied::default(), 0);
    for prefix in PREFIXES {
        let mut stored = pin!(entries(vault.store(), Selection::Prefix(prefix)));
        while let Some(entry) = stored.try_next().await? {
            for entry in with_state(vault, entry, &mut copied.unreadable).await? {
                write(Line::Record { key: entry.key.clone(), sealed: BASE64_STANDARD.encode(&entry.value) })?;
                lines += 1;
                match vault.examine(entry).await? {
                    Ok(_) => copied.records += 1,
                    Err(unreadable) => copied.unreadable.push(unreadable),
                }
            }
        }
    }
    write(Line::End { records: lines })?;
    output.flush().during("writing the backup")?;
    Ok(copied)
}

pub(super) struct Opened {
    pub(super) key: String,
    pub(super) json: Vec<u8>,
    pub(super) unfinished: bool,
    /// What is written in place of `json`, if that has an operation that had not started.
    pub(super) settled: Option<Vec<u8>>,
}

/// Copies a backup that `ring` opens into a store, under that store's own key, and over any damaged record.
///
/// Nothing is written unless the file is complete and the store holds no different instance or binding of the same id.
/// Records that cannot be read are left out. It can be repeated.
pub async fn restore(vault: &Vault, ring: &Keyring, input: impl BufRead + Seek) -> Result<Copied, Fault> {
    copy(vault, ring, input, |_| true, Unreadable::is_damage).await
}

/// Restores only the records that are wanted, also over those whose encryption key is missing.
pub async fn restore_some(
    vault: &Vault,
    ring: &Keyring,
    input: impl BufRead + Seek,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Copied, Fault> {
    copy(vault, ring, input, is_wanted, Unreadable::is_lost).await
}

/// The store's record, unless it may be overwritten, and the version to replace.
async fn kept(
    vault: &Vault,
    key: &str,
    overwrites: fn(&Unreadable) -> bool,
) -> Result<(Option<Plain>, Option<Version>), Fault> {
    let Some(entry) = vault.get_sealed(key).await? else { return Ok((None, None)) };
    let version = Some(entry.version.clone());
    match vault.examine(entry).await? {
        Err(unreadable) if overwrites(&unreadable) => Ok((None, version)),
        examined => Ok((Some(examined?), version)),
    }
}

async fn copy(
    vault: &Vault,
    ring: &Keyring,
    mut input: impl BufRead + Seek,
    is_wanted: impl Fn(&str) -> bool,
    overwrites: fn(&Unreadable) -> bool,
) -> Result<Copied, Fault> {
    let check = |record: Opened| async move {
        let is_live_data = record.key.starts_with(keys::INSTANCES) || record.key.starts_with(keys::BINDINGS);
        match kept(vault, &record.key, overwrites).await?.0.map(|stored| stored.json) {
            Some(stored) if is_live_data && stored != record.json && Some(&stored) != record.settled.as_ref() => Err(
                Fault::new(format!("the store already holds a different {}; restore into an empty store", record.key)),
            ),
            _ => Ok(()),
        }
    };
    let write = |Opened { key, json, unfinished, settled }| async move {
        let json = settled.unwrap_or(json);
        if unless_raced(vault.put_json(&key, &json, unfinished, None).await)?.is_none()
            && let (None, damaged) = kept(vault, &key, overwrites).await?
        {
            vault.put_json(&key, &json, unfinished, damaged).await?;
        }
        Ok::<_, Fault>(())
    };

    let (mut copied, mut opens_any) = (Copied::default(), false);
    let note = |line: Result<Result<Opened, Unreadable>, Fault>| match line {
        Ok(Ok(record)) => {
            opens_any = true;
            is_wanted(&record.key).then(|| {
                copied.records += 1;
                copied.interrupted.extend(record.settled.as_ref().map(|_| record.key.clone()));
                Ok(record)
            })
        }
        Ok(Err(unreadable)) => {
            copied.unreadable.push(unreadable);
            None
        }
        Err(fault) => Some(Err(fault)),
    };
    futures::stream::iter(read(&mut input, ring)?.filter_map(note))
        .try_for_each_concurrent(CONCURRENT_WRITES, check)
        .await?;
    if let Some(first) = copied.unreadable.first().filter(|_| !opens_any) {
        return Err(Fault::new(first.to_string()));
    }
    // What is referred to goes in first, so that an interrupted restore leaves no orphan.
    for prefix in [keys::STATE].into_iter().chain(PREFIXES.into_iter().rev()) {
        input.rewind().during("reading the backup")?;
        let opened = read(&mut input, ring)?.filter_map(|line| line.map(Result::ok).transpose());
        let part = opened.filter(|record| !matches!(record, Ok(r) if !r.key.starts_with(prefix) || !is_wanted(&r.key)));
        futures::stream::iter(part).try_for_each_concurrent(CONCURRENT_WRITES, write).await?;
    }
    Ok(copied)
}

fn open(ring: &Keyring, key: String, sealed: &str) -> Result<Result<Opened, Unreadable>, Fault> {
    let Ok(sealed) = BASE64_STANDARD.decode(sealed) else { return Ok(Err(Unreadable::damaged(&key))) };
    Ok(match ring.open(&key, &sealed) {
        Ok(opened) => {
            let settled = if opened.unfinished { interrupted::settle(&key, &opened.json)? } else { None };
            Ok(Opened { key, json: opened.json, unfinished: opened.unfinished, settled })
        }
        Err(unreadable) => Err(unreadable),
    })
}

/// The outer error is the file's; the inner one is a single line's.
pub(super) fn read(
    mut input: impl BufRead,
    ring: &Keyring,
) -> Result<impl Iterator<Item = Result<Result<Opened, Unreadable>, Fault>>, Fault> {
    let mut line = Vec::new();
    input.read_until(b'\n', &mut line).during("reading the backup")?;
    match serde_json::from_slice(&line) {
        Ok(Line::ChandlerBackup { format: 1..=FORMAT }) => {}
        Ok(Line::ChandlerBackup { format }) => {
            return Err(Fault::new(format!("the backup has format {format}; use a newer release")));
        }
        _ => return Err(Fault::new("this is not a Chandler backup, or its first line is damaged")),
    }
    let (mut number, mut seen, mut last_garbled) = (1, 0, None);
    let mut next = move || {
        line.clear();
        input.read_until(b'\n', &mut line).during("reading the backup")?;
        number += 1;
        match serde_json::from_slice(&line) {
            Ok(Line::Record { key, sealed }) => {
                seen += 1;
                open(ring, key, &sealed).map(Some)
            }
            // Damage to a line's end changes the number of lines.
            Ok(Line::End { records }) if records == seen || last_garbled.is_some() => Ok(None),
            Err(_) if line.ends_with(b"\n") => {
                last_garbled = Some(number);
                Ok(Some(Err(Unreadable::new("", Cause::Damaged, format!("line {number} of the backup is damaged")))))
            }
            Err(_) if line.is_empty() && last_garbled == Some(number - 1) => Ok(None),
            _ => Err(Fault::new("the backup is incomplete")),
        }
    };
    Ok(std::iter::from_fn(move || next().transpose()).fuse())
}
