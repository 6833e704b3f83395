//! The names of the files that a run reads and writes.

pub(crate) const STATE: &str = "state/";
pub(crate) const BINDING_STATE: &str = "binding_state/";
pub(crate) const CREDENTIALS: &str = "credentials/";
const SINGLE_RESULTS: [&str; 7] =
    ["credentials.json", "dashboard_url", "error", "expires_at", "expose", "remove", "renew_before"];

/// Whether `name` can be a file name here and a key in a Kubernetes Secret.
pub fn is_file_name(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    is_plain && (1..=200).contains(&name.len()) && name != "." && !name.starts_with("..")
}

/// Whether `path` stays inside its folder, and any file system and any pod can hold it.
pub(crate) fn is_state_path(path: &str) -> bool {
    let is_name = |name: &str| !["", ".", ".."].contains(&name) && name.len() <= 255;
    let is_unreadable = |character: char| character.is_control() || character == char::REPLACEMENT_CHARACTER;
    path.len() <= 512 && !path.contains(is_unreadable) && path.split('/').all(is_name)
}

/// Whether a path in `BUNDLE_OUTPUT` means something when the run has ended.
pub fn is_result(path: &str) -> bool {
    SINGLE_RESULTS.contains(&path) || [STATE, BINDING_STATE, CREDENTIALS].iter().any(|folder| path.starts_with(folder))
}
