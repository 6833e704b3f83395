//! Where the state of an instance or a binding is stored.
//!
//! A little text stays in the record. Anything else goes into chunks, which only runs read and nobody changes.
//! A write that swaps a record's chunks first leaves a note that names both sets. Once the record has moved on from
//! the version in the note, anyone can tell which set is unused, so a crash at any point leaks none.
//! A slow writer may still add chunks after that, so the sweep keeps the note for [`SLOWEST_SWAP`]. Only a writer
//! that is slower still, and then cannot clean up after itself, leaves chunks for good.

use std::{collections::HashMap, pin::pin, sync::Mutex, time::Duration};

use bytes::{Buf, BufMut, Bytes};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::{Record, Records, Stored, Subject, keys};
use crate::{
    Fault, StateFiles, Values, ids, lock,
    store::{Selection, StoreError, Version},
};

const MAX_INLINE_BYTES: usize = 4 << 10;
const CHUNK_BYTES: usize = 512 << 10;
const CHUNKS_AT_ONCE: usize = 4;
const SLOWEST_SWAP: Duration = Duration::from_secs(300);

/// A state as its record holds it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum SavedState {
    Chunks(Chunks),
    /// Format 1 has only this, of any size.
    Inline(Values),
}

/// A random name, and how many chunks have it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Chunks(String, usize);

/// Any record, as far as its state goes.
#[derive(Deserialize)]
pub(crate) struct WithState {
    subject: StateField,
}

#[derive(Deserialize)]
struct StateField {
    #[serde(default)]
    state: SavedState,
}

/// The note of a write that replaces `version` of `record`.
#[derive(Serialize, Deserialize)]
struct Swap {
    record: String,
    version: String,
    chunks: Vec<Chunks>,
}

/// When this replica's sweep first saw each note. Another machine's clock would not tell a note's age.
#[derive(Default)]
pub(super) struct SeenSwaps(Mutex<HashMap<String, Instant>>);

/// A record with its state, or with the reason why that cannot be read.
pub(crate) type Loaded<T> = (Stored<T>, Result<StateFiles, String>);

impl Default for SavedState {
    fn default() -> Self {
        Self::Inline(Values::default())
    }
}

impl SavedState {
    fn chunks(&self) -> Option<&Chunks> {
        match self {
            Self::Chunks(chunks) => Some(chunks),
            Self::Inline(_) => None,
        }
    }

    pub(crate) fn has_inline(&self, path: &str) -> bool {
        matches!(self, Self::Inline(texts) if texts.contains_key(path))
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Inline(texts) if texts.is_empty())
    }

    /// Whether format 1 or an import left more in the record than belongs there.
    pub(crate) fn crowds_record(&self) -> bool {
        matches!(self, Self::Inline(texts) if texts.to_json().len() > MAX_INLINE_BYTES)
    }

    fn inline(files: &StateFiles) -> Option<Self> {
        let size: usize = files.iter().map(|(path, content)| path.len() + content.len()).sum();
        let texts = files.keys().map(|path| Some((path.as_str(), files.text(path)?)));
        let inline = Self::Inline((size <= MAX_INLINE_BYTES).then(|| texts.collect::<Option<_>>())??);
        Some(inline).filter(|inline| !inline.crowds_record())
    }
}

impl Chunks {
    fn keys(&self) -> impl Iterator<Item = String> + use<> {
        let Self(name, count) = self.clone();
        (0..count).map(move |index| keys::chunk(&name, index))
    }
}

impl WithState {
    /// The keys of the chunks that it points at.
    pub(crate) fn chunk_keys(&self) -> Vec<String> {
        self.subject.state.chunks().into_iter().flat_map(Chunks::keys).collect()
    }
}

/// Each path and each content, after its length in 4 bytes.
fn encode(files: &StateFiles) -> Vec<u8> {
    let mut encoded = Vec::new();
    for field in files.iter().flat_map(|(path, content)| [path.as_bytes(), content]) {
        encoded.put_u32(field.len() as u32);
        encoded.put_slice(field);
    }
    encoded
}

fn decode(mut encoded: Bytes) -> Option<StateFiles> {
    let field = |encoded: &mut Bytes| {
        let length = encoded.try_get_u32().ok()? as usize;
        (length <= encoded.len()).then(|| encoded.split_to(length))
    };
    let mut files = StateFiles::default();
    while !encoded.is_empty() {
        files.0.insert(String::from_utf8(field(&mut encoded)?.into()).ok()?, field(&mut encoded)?);
    }
    Some(files)
}

impl Records {
    /// The inner error says that a chunk is missing or damaged.
    async fn read_state(&self, saved: &SavedState) -> Result<Result<StateFiles, String>, Fault> {
        let chunks = match saved {
            SavedState::Chunks(chunks) => chunks,
            SavedState::Inline(texts) => {
                let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                return Ok(Ok(texts.iter().map(|(path, value)| (path.as_str(), text(value))).collect()));
            }
        };
        let read = |key: String| async move { self.vault.store().get(&key).await.map(|entry| entry.ok_or(key)) };
        let (mut entries, mut encoded) =
            (futures::stream::iter(chunks.keys()).map(read).buffered(CHUNKS_AT_ONCE), vec![]);
        while let Some(entry) = entries.try_next().await? {
            // A store may answer without waiting, and decrypting a whole state at once would hold up every request.
            tokio::task::yield_now().await;
            match entry {
                Ok(entry) => match self.vault.examine(entry).await? {
                    Ok(chunk) => encoded.extend(chunk.json),
                    Err(damaged) if damaged.is_damage() => {
                        return Ok(Err(format!("record {} is damaged", damaged.key)));
                    }
                    Err(unreadable) => return Err(unreadable.into()),
                },
                Err(key) => return Ok(Err(format!("record {key} is missing"))),
            }
        }
        Ok(decode(encoded.into()).ok_or_else(|| "its chunks do not fit together".to_owned()))
    }

    /// Reads the state of `stored`, or of a later version if that has replaced it meanwhile.
    pub(crate) async fn load_state<T: Subject>(&self, mut stored: Stored<T>) -> Result<Option<Loaded<T>>, Fault> {
        loop {
            let files = self.read_state(stored.value.subject.state()).await?;
            if files.is_ok() {
                return Ok(Some((stored, files)));
            }
            match self.get::<T>(&T::key(&stored.value)).await? {
                Some(now) if now.version != stored.version => stored = now,
                Some(_) => {
                    let explain = |cause| format!("the saved state of the {} cannot be read: {cause}", T::NOUN);
                    return Ok(Some((stored, files.map_err(explain))));
                }
                None => return Ok(None),
            }
        }
    }

    /// Writes `record` in place of `previous`, with `files` as its state.
    /// The inner error says that the store took a small write, and then refused a chunk.
    pub(crate) async fn put_with_state<T: Subject>(
        &self,
        mut record: Record<T>,
        previous: &Stored<T>,
        files: &StateFiles,
    ) -> Result<Result<Stored<T>, Fault>, StoreError> {
        let inline = SavedState::inline(files);
        let encoded = if inline.is_some() { Vec::new() } else { encode(files) };
        let chunks = Chunks(ids::random(), encoded.len().div_ceil(CHUNK_BYTES));
        let parts: Vec<_> = chunks.keys().zip(encoded.chunks(CHUNK_BYTES)).collect();
        *record.subject.state_mut() = inline.unwrap_or(SavedState::Chunks(chunks));
        let new = record.subject.state().chunks().cloned();
        let write = async {
            for batch in parts.chunks(CHUNKS_AT_ONCE) {
                tokio::task::yield_now().await;
                let writes = batch.iter().map(|(key, part)| self.vault.put_json(key, part, false, None));
                match futures::future::join_all(writes).await.into_iter().find_map(Result::err) {
                    None => {}
                    Some(StoreError::Conflict) => return Err(StoreError::Conflict),
                    Some(StoreError::Fault(fault)) => {
                        // No record will name these, and they may take the last of the store's room.
                        self.discard_all(parts.iter().map(|(key, _)| key.clone()).collect()).await?;
                        return Ok(Err(fault));
                    }
                }
            }
            self.put(record, Some(previous)).await.map(Ok)
        };
        self.swapping(previous, new, write).await
    }

    /// Like [`put`](Self::put), but a state that crowds the record moves out, so that it blocks no request.
    pub(crate) async fn put_uncrowded<T: Subject>(
        &self,
        record: Record<T>,
        previous: Option<&Stored<T>>,
    ) -> Result<Stored<T>, StoreError> {
        match previous.filter(|_| record.subject.state().crowds_record()) {
            Some(previous) => {
                let files = self.read_state(record.subject.state()).await?.map_err(Fault::new)?;
                Ok(self.put_with_state(record, previous, &files).await??)
            }
            None => self.put(record, previous).await,
        }
    }

    pub(crate) async fn delete_with_state<T: Subject>(&self, stored: &Stored<T>) -> Result<(), StoreError> {
        self.swapping(stored, None, self.delete(stored)).await
    }

    /// Does a write that takes `previous` off its chunks, and onto `new` ones.
    async fn swapping<T: Subject, R>(
        &self,
        previous: &Stored<T>,
        new: Option<Chunks>,
        write: impl Future<Output = Result<R, StoreError>>,
    ) -> Result<R, StoreError> {
        let chunks: Vec<_> = previous.value.subject.state().chunks().cloned().into_iter().chain(new).collect();
        if chunks.is_empty() {
            return write.await;
        }
        let (key, version) = (keys::swap(&ids::random()), previous.version.0.clone());
        let swap = Swap { record: T::key(&previous.value), version, chunks };
        self.vault.put(&key, &swap, false, None).await?;
        let written = write.await;
        if let Err(fault) = self.finish_swap(&key, &swap, true).await {
            tracing::debug!(%fault, "unused state is left to the sweep");
        }
        written
    }

    /// Removes the unused chunks, and then the note if its writer `is_done`.
    async fn finish_swap(&self, key: &str, swap: &Swap, is_done: bool) -> Result<(), Fault> {
        let record = self.vault.get::<WithState>(&swap.record).await?;
        if record.as_ref().is_some_and(|record| record.version == Version(swap.version.clone())) {
            return Ok(());
        }
        let in_use = record.as_ref().and_then(|record| record.value.subject.state.chunks());
        let unused: Vec<_> =
            swap.chunks.iter().filter(|chunks| Some(*chunks) != in_use).flat_map(Chunks::keys).collect();
        self.discard_all(unused).await?;
        if is_done { self.vault.discard(key).await } else { Ok(()) }
    }

    async fn discard_all(&self, keys: Vec<String>) -> Result<(), Fault> {
        let removals = futures::stream::iter(keys).map(|key| async move { self.vault.discard(&key).await });
        removals.buffer_unordered(CHUNKS_AT_ONCE).try_collect().await
    }

    /// Removes the chunks that interrupted writes left behind.
    pub(crate) async fn finish_swaps(&self) -> Result<(), Fault> {
        let mut notes = pin!(self.vault.scan(Selection::Prefix(keys::SWAPS)));
        let (earlier, mut seen) = (lock(&self.seen_swaps.0).clone(), HashMap::new());
        let mut result = Ok(());
        while let Some(note) = notes.try_next().await? {
            let finish = async {
                let note = note?;
                let since = earlier.get(&note.key).copied().unwrap_or_else(Instant::now);
                seen.insert(note.key.clone(), since);
                self.finish_swap(&note.key, &note.parse()?.value, since.elapsed() >= SLOWEST_SWAP).await
            };
            result = result.and(finish.await);
        }
        *lock(&self.seen_swaps.0) = seen;
        result
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        MemorySecrets,
        store::{Keys, MemoryStore, Vault},
    };

    #[tokio::test(start_paused = true)]
    async fn a_chunk_that_arrives_after_a_sweep_goes_with_the_next() {
        let secret = Keys::new(Arc::new(MemorySecrets::default()), "keys");
        let records = Records::new(Vault::open(Arc::new(MemoryStore::default()), secret).await.unwrap());
        let (note, chunk) = (keys::swap("note"), keys::chunk("late", 0));
        let exists = async |key: &str| records.vault.store().get(key).await.unwrap().is_some();
        let swap = Swap { record: keys::instance("gone"), version: "1".into(), chunks: vec![Chunks("late".into(), 1)] };
        records.vault.put(&note, &swap, false, None).await.unwrap();
        records.finish_swaps().await.unwrap();

        // The writer wakes from a pause, writes its chunk and dies.
        tokio::time::sleep(SLOWEST_SWAP / 2).await;
        records.vault.put_json(&chunk, b"state", false, None).await.unwrap();
        records.finish_swaps().await.unwrap();
        assert!(!exists(&chunk).await);

        tokio::time::sleep(SLOWEST_SWAP / 2).await;
        records.finish_swaps().await.unwrap();
        assert!(!exists(&note).await);
    }
}
