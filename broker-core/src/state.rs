//! The files that runs save for later runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
};

use bytes::Bytes;

/// The most bytes of state that one instance, or one binding, can hold.
pub const MAX_STATE_BYTES: usize = 16 << 20;
/// A file of up to this size is kept before others, since it likely names what the run made.
const SMALL_FILE_BYTES: usize = 4096;

/// What the runs of an instance or a binding have saved: bytes by path, with `/` between folders.
/// Debug output shows the paths and never the content.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct StateFiles(pub BTreeMap<String, Bytes>);

/// What a run wants changed in its state. Files that it does not name stay as they are.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StateChanges {
    /// Files and whole folders to remove. This happens first.
    pub removed: BTreeSet<String>,
    /// Files to save. Each replaces a file or a folder that is in its way.
    pub written: StateFiles,
}

/// The size of a state, or the limit on it. The limits on paths let a pod's spec name every file.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct StateSize {
    bytes: usize,
    files: usize,
    path_bytes: usize,
}

impl StateSize {
    pub(crate) const LIMIT: Self = Self { bytes: MAX_STATE_BYTES, files: 10_000, path_bytes: 384 << 10 };
    /// An unbind may have to record something in an instance that binds have filled.
    pub(crate) const LIMIT_FOR_DELETES: Self = Self { bytes: 20 << 20, files: 12_500, path_bytes: 480 << 10 };

    fn of<'a>(files: impl IntoIterator<Item = (&'a String, &'a Bytes)>) -> Self {
        files.into_iter().fold(Self::default(), |size, (path, content)| Self {
            bytes: size.bytes + content.len(),
            files: size.files + 1,
            path_bytes: size.path_bytes + path.len(),
        })
    }

    fn exchanging(self, old: Self, new: Self) -> Self {
        Self {
            bytes: self.bytes - old.bytes + new.bytes,
            files: self.files - old.files + new.files,
            path_bytes: self.path_bytes - old.path_bytes + new.path_bytes,
        }
    }

    /// The limit that growing from `before` passes. A state that is past one may always shrink.
    fn passed_limit(self, before: Self, limit: Self) -> Option<String> {
        if self.bytes > limit.bytes.max(before.bytes) {
            Some(format!("{} MiB", limit.bytes >> 20))
        } else if self.files > limit.files.max(before.files) {
            Some(format!("{} files", limit.files))
        } else if self.path_bytes > limit.path_bytes.max(before.path_bytes) {
            Some(format!("{} KiB of paths", limit.path_bytes >> 10))
        } else {
            None
        }
    }
}

impl StateFiles {
    /// The content of a file, if it is UTF-8 text.
    pub fn text(&self, path: &str) -> Option<&str> {
        std::str::from_utf8(self.get(path)?).ok()
    }

    /// The file at `path`, or all files in that folder.
    fn at<'a>(&'a self, path: &str) -> impl Iterator<Item = (&'a String, &'a Bytes)> + use<'a> {
        // `0` is the character after `/`.
        self.get_key_value(path).into_iter().chain(self.range(format!("{path}/")..format!("{path}0")))
    }

    fn in_the_way_of<'a>(&'a self, path: &'a str) -> impl Iterator<Item = (&'a String, &'a Bytes)> {
        path.match_indices('/').filter_map(|(end, _)| self.get_key_value(&path[..end])).chain(self.at(path))
    }

    fn remove_all(&mut self, paths: Vec<String>) {
        paths.iter().for_each(|path| drop(self.0.remove(path)));
    }

    /// Makes every change that fits, small files first. The error names the files that did not.
    ///
    /// A folder is not removed if a file that was to be in it does not fit, which would lose both versions.
    pub(crate) fn apply(&mut self, changes: &StateChanges, limit: StateSize) -> Result<(), String> {
        let (before, mut removed) = (self.clone(), changes.removed.clone());
        loop {
            let Some((limit, refused)) = self.apply_what_fits(&removed, &changes.written, limit) else { return Ok(()) };
            let count = removed.len();
            for path in &refused {
                path.match_indices('/').map(|(end, _)| &path[..end]).chain([*path]).for_each(|covering| {
                    removed.remove(covering);
                });
            }
            if removed.len() == count {
                return Err(format!("{} cannot be kept: the state would pass {limit}", some_of(&refused)));
            }
            self.clone_from(&before);
        }
    }

    /// Returns the limit that was in the way, and the files that would have passed it.
    fn apply_what_fits<'a>(
        &mut self,
        removed: &BTreeSet<String>,
        written: &'a Self,
        limit: StateSize,
    ) -> Option<(String, Vec<&'a str>)> {
        for path in removed {
            self.remove_all(self.at(path).map(|(path, _)| path.clone()).collect());
        }
        let growth = |(path, content): &(&String, &Bytes)| {
            let old = self.get(*path);
            (content.len() as i64 - old.map_or(0, |old| old.len() as i64), old.is_none())
        };
        let mut written: Vec<_> = written.iter().collect();
        // A file at the top is the likeliest to name what the run made.
        written.sort_by_cached_key(|file| (file.1.len() > SMALL_FILE_BYTES, file.0.matches('/').count(), growth(file)));
        written.sort_by_cached_key(|file| growth(file) > (0, false));

        let (mut size, mut refused, mut passed) = (StateSize::of(&self.0), Vec::new(), None);
        for (path, content) in written {
            let grown = size.exchanging(StateSize::of(self.in_the_way_of(path)), StateSize::of([(path, content)]));
            if let Some(limit) = grown.passed_limit(size, limit) {
                refused.push(path.as_str());
                passed.get_or_insert(limit);
                continue;
            }
            self.remove_all(self.in_the_way_of(path).map(|(path, _)| path.clone()).collect());
            self.0.insert(path.clone(), content.clone());
            size = grown;
        }
        Some((passed?, refused))
    }
}

/// The first few of some paths, for a message.
pub fn some_of(paths: &[&str]) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<_> =
        paths.iter().take(SHOWN).map(|path| format!("{:?}", &path[..path.floor_char_boundary(200)])).collect();
    match paths.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

impl StateChanges {
    /// Gives up the large files, or all if there is none, and returns their paths. Nothing is then removed.
    pub(crate) fn shed(&mut self) -> Vec<String> {
        let has_large = self.written.values().any(|content| content.len() > SMALL_FILE_BYTES);
        let shed = self.written.0.extract_if(.., |_, content| !has_large || content.len() > SMALL_FILE_BYTES);
        shed.map(|(path, _)| path).chain(std::mem::take(&mut self.removed)).collect()
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.written.is_empty()
    }
}

impl std::fmt::Debug for StateFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.keys()).finish()
    }
}

impl Deref for StateFiles {
    type Target = BTreeMap<String, Bytes>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K: Into<String>, V: Into<Vec<u8>>> FromIterator<(K, V)> for StateFiles {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(files: I) -> Self {
        Self(files.into_iter().map(|(path, content)| (path.into(), content.into().into())).collect())
    }
}

impl<K: Into<String>, V: Into<Vec<u8>>, const N: usize> From<[(K, V); N]> for StateChanges {
    fn from(files: [(K, V); N]) -> Self {
        Self { written: files.into_iter().collect(), ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL: StateSize = StateSize { bytes: 1 << 20, files: 3, path_bytes: 1 << 10 };

    fn state(paths: &[&str]) -> StateFiles {
        paths.iter().map(|path| (*path, "old")).collect()
    }

    #[test]
    fn a_removal_takes_a_file_or_a_folder_and_nothing_with_a_like_name() {
        let mut files = state(&["a/b", "a/c/d", "a.b", "a0", "ab", "e"]);
        let changes =
            StateChanges { removed: ["a", "e", "absent"].map(str::to_owned).into(), ..[("a/new", "")].into() };
        files.apply(&changes, StateSize::LIMIT).unwrap();
        assert_eq!(Vec::from_iter(files.keys()), ["a.b", "a/new", "a0", "ab"]);
    }

    #[test]
    fn a_folder_stays_if_what_replaces_its_content_does_not_fit() {
        let mut files = state(&["a/big", "b"]);
        let written = StateChanges::from([("a/big", "x".repeat(2 << 20))]);
        let changes = StateChanges { removed: ["a", "b"].map(str::to_owned).into(), ..written };
        assert!(files.apply(&changes, SMALL).unwrap_err().starts_with(r#""a/big" cannot be kept"#));
        assert_eq!(files, state(&["a/big"]));
    }

    #[test]
    fn shedding_takes_the_large_files_and_then_the_rest() {
        let mut changes = StateChanges::from([("big", "x".repeat(5000)), ("handle", "h".to_owned())]);
        assert_eq!(changes.shed(), ["big"]);
        assert_eq!(changes.shed(), ["handle"]);
        assert!(changes.is_empty());
    }

    #[test]
    fn a_file_and_a_folder_replace_each_other() {
        let mut files = state(&["a/b", "c"]);
        files.apply(&[("a", ""), ("c/d", "")].into(), StateSize::LIMIT).unwrap();
        assert_eq!(Vec::from_iter(files.keys()), ["a", "c/d"]);
    }

    #[test]
    fn what_does_not_fit_is_named_and_keeps_its_old_content() {
        let mut files = state(&["dump"]);
        let refusal = files.apply(&[("dump", vec![0; 1 << 20]), ("handle", b"h-1".to_vec())].into(), SMALL);
        assert_eq!(refusal.unwrap_err(), "\"dump\" cannot be kept: the state would pass 1 MiB");
        assert_eq!((files.text("dump"), files.text("handle")), (Some("old"), Some("h-1")));
    }

    #[test]
    fn a_file_that_shrinks_makes_room_for_the_others() {
        let mut files: StateFiles = [("deep/dump", vec![0; 1 << 20])].into_iter().collect();
        files.apply(&[("deep/dump", vec![0; 8192]), ("handle", vec![1])].into(), SMALL).unwrap();
    }

    #[test]
    fn a_state_past_its_limit_can_change_but_not_grow() {
        let mut files = state(&["a", "b", "c", "d"]);
        let refusal = files.apply(&[("a", "new"), ("e", "new")].into(), SMALL);
        assert_eq!(refusal.unwrap_err(), "\"e\" cannot be kept: the state would pass 3 files");
        assert_eq!(files.text("a"), Some("new"));
    }
}
