//! What the end of a run means. Pods and local processes share all of it.

use std::collections::BTreeMap;

use broker_core::{
    Action, Failure, Job, MAX_STATE_BYTES, Outcome, Redactor, Results, StateChanges, Values,
    osb::{Expiry, FailureReason},
    some_of,
};
use bytes::Bytes;
use jiff::Timestamp;
use serde_json::Value;

use crate::paths::{BINDING_STATE, CREDENTIALS, STATE, is_file_name, is_state_path};

/// The exit code of an action that a bundle does not have.
pub const NOT_IMPLEMENTED: i32 = 8;
const MAX_QUOTED_BYTES: usize = 300;
/// Far more than is shown of a cause. Redacting takes many times the text's size in memory.
const MAX_TEXT_BYTES: usize = 64 << 10;

/// What is known of a run that has ended.
#[derive(Debug, Clone, Default)]
pub struct Exit {
    /// What it was last seen waiting for, such as `waiting for Job init`.
    pub obstacle: Option<String>,
    /// See [`Results::remark`].
    pub remark: Option<String>,
    /// The exit code, if the run exited by itself.
    pub code: Option<i32>,
    /// What the system says happened, such as `OOMKilled`, or nothing.
    pub reason: String,
    /// The content of `BUNDLE_OUTPUT`, by path.
    pub files: BTreeMap<String, Bytes>,
    /// The paths in `BUNDLE_OUTPUT` that could not be taken, by the reason.
    pub left_out: BTreeMap<&'static str, Vec<String>>,
    /// What went wrong after the run. It fails the run, and costs none of its results.
    pub mistakes: Vec<String>,
    /// The end of what it printed.
    pub log: String,
}

impl Exit {
    /// The most bytes of results that are read: a full state of an instance and of a binding, and the rest.
    pub const MAX_BYTES: u64 = 2 * MAX_STATE_BYTES as u64 + (1 << 20);
    /// The most files of results that are read.
    pub const MAX_FILES: usize = 25_000;

    /// Records that the run was ended from outside, which outranks whatever it said itself.
    pub fn interrupt(&mut self, reason: String) {
        (self.code, self.reason) = (None, reason);
    }

    /// Records that a result could not be taken. `why` completes "cannot be kept: ".
    pub fn leave_out(&mut self, path: String, why: &'static str) {
        self.left_out.entry(why).or_default().push(path);
    }

    /// Whether to read a result of this size, after `taken` bytes of others. If not, it is left out.
    pub fn has_room_for(&mut self, path: &str, size: u64, taken: u64) -> bool {
        let why = match size {
            _ if size > MAX_STATE_BYTES as u64 => "a file may have at most 16 MiB",
            _ if taken + size > Self::MAX_BYTES => "an instance's or a binding's state may have at most 16 MiB",
            _ if self.files.len() >= Self::MAX_FILES => "a state may have at most 10000 files",
            _ => return true,
        };
        self.leave_out(path.to_owned(), why);
        false
    }

    /// Takes the end of the output. If more came before it, the line that the cut may have split is dropped.
    pub fn set_log(&mut self, tail: &[u8], is_cut: bool) {
        let tail = String::from_utf8_lossy(tail);
        let whole_lines = tail.trim_end().find('\n').filter(|_| is_cut).map_or(0, |end| end + 1);
        self.log = tail[whole_lines..].to_owned();
    }

    /// Adds the URL of the run's exposed service: as the dashboard, and to any credentials that it returns.
    pub fn add_url(&mut self, url: String) {
        let has_credentials = self.files.keys().any(|path| path.starts_with("credentials"));
        for path in ["dashboard_url"].into_iter().chain(has_credentials.then_some("credentials/url")) {
            self.files.entry(path.to_owned()).or_insert_with(|| url.clone().into());
        }
    }

    /// `redactor`, which now also knows the credentials and state that this run wrote.
    pub fn with_own_secrets(&self, mut redactor: Redactor) -> Redactor {
        let is_secret = |path: &str| ["credentials", STATE, BINDING_STATE].iter().any(|start| path.starts_with(start));
        self.files.iter().filter(|(path, _)| is_secret(path)).for_each(|(path, bytes)| redactor.add_file(path, bytes));
        redactor
    }

    fn text(&self, path: &str) -> Option<String> {
        let bytes = self.files.get(path)?;
        Some(String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_TEXT_BYTES)]).trim().to_owned())
            .filter(|text| !text.is_empty())
    }

    fn folder<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a str, &'a Bytes)> {
        self.files.iter().filter_map(move |(path, bytes)| Some((path.strip_prefix(folder)?, bytes)))
    }

    /// Why the run failed, if its exit says that it did.
    fn cause(&self, job: &Job) -> Option<String> {
        let cause = match (self.text("error"), self.code) {
            (_, Some(0)) => return None,
            (_, None) => self.reason.clone(),
            (Some(message), Some(code)) => format!("{message} (exit code {code})"),
            (None, Some(NOT_IMPLEMENTED)) if job.binding.is_some() => return None,
            (None, Some(NOT_IMPLEMENTED)) => {
                format!("action not found: the bundle has no {} (exit code 8)", job.action)
            }
            (None, Some(code)) if self.reason.is_empty() => format!("the bundle failed with exit code {code}"),
            (None, Some(code)) => format!("the bundle failed with exit code {code}: {}", self.reason),
        };
        // In front, since a long cause is cut at its end.
        Some(self.obstacle.as_ref().map(|obstacle| format!("while {obstacle}: {cause}")).unwrap_or(cause))
    }
}

/// Reads the results of an exit. One that is wrong is noted, and costs no other.
struct Reader<'a> {
    exit: &'a Exit,
    mistakes: Vec<String>,
}

impl Reader<'_> {
    fn refuse(&mut self, paths: &[impl AsRef<str>], why: &str) {
        let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
        self.mistakes.extend((!paths.is_empty()).then(|| format!("{} cannot be kept: {why}", some_of(&paths))));
    }

    fn state(&mut self, folder: &str, removals: &[&str]) -> StateChanges {
        let (mut changes, mut misnamed) = (StateChanges::default(), Vec::new());
        for (path, bytes) in self.exit.folder(folder) {
            match is_state_path(path) {
                true => drop(changes.written.0.insert(path.to_owned(), bytes.clone())),
                false => misnamed.push(format!("{folder}{path}")),
            }
        }
        self.refuse(&misnamed, "a path must be UTF-8 text of at most 512 bytes, with no control character");
        changes.removed = removals.iter().filter_map(|line| removed_path(line, folder)).map(str::to_owned).collect();
        changes
    }

    fn credentials(&mut self) -> Option<Values> {
        let mut all = self.exit.files.get("credentials.json").and_then(|json| match serde_json::from_slice(json) {
            Ok(Value::Object(all)) => Some(Values(all)),
            _ => {
                self.mistakes.push("its credentials are not a JSON object".to_owned());
                None
            }
        });
        let (mut misnamed, mut binary) = (Vec::new(), Vec::new());
        for (name, bytes) in self.exit.folder(CREDENTIALS) {
            match std::str::from_utf8(bytes) {
                Ok(text) if is_file_name(name) => {
                    drop(all.get_or_insert_default().insert(name.to_owned(), text.into()))
                }
                Ok(_) => misnamed.push(format!("{CREDENTIALS}{name}")),
                Err(_) => binary.push(format!("{CREDENTIALS}{name}")),
            }
        }
        self.refuse(&misnamed, "the name of a credential may have only letters, digits, `.`, `_` and `-`");
        self.refuse(&binary, "a credential must be UTF-8 text");
        all.filter(|all| all.check_nesting("its credentials").map_err(|mistake| self.mistakes.push(mistake)).is_ok())
    }

    fn time(&mut self, path: &str) -> Option<Timestamp> {
        let time = self.exit.text(path)?.parse().ok();
        self.mistakes.extend(time.is_none().then(|| format!("its {path} is not an RFC 3339 time")));
        time
    }

    fn results(mut self, job: &Job) -> Results {
        self.exit.left_out.iter().for_each(|(why, paths)| self.refuse(paths, why));
        let list = self.exit.files.get("remove").map(|list| String::from_utf8_lossy(list)).unwrap_or_default();
        let (mut removals, strays): (Vec<_>, Vec<_>) = (list.lines().filter(|line| !line.trim().is_empty()))
            .partition(|line| removed_path(line, STATE).or(removed_path(line, BINDING_STATE)).is_some());
        if !strays.is_empty() {
            self.mistakes
                .push(format!("{} cannot be removed: it is not in {STATE} or {BINDING_STATE}", some_of(&strays)));
        }
        // What was to replace a removed file may be among the missing.
        if self.exit.code.is_none() || !self.exit.left_out.is_empty() {
            removals.clear();
        }
        let (state, binding_state) = (self.state(STATE, &removals), self.state(BINDING_STATE, &removals));
        if job.binding.is_none() && !binding_state.written.is_empty() {
            self.refuse(&[BINDING_STATE], "only a bind or an unbind has it");
        }
        let (expires_at, renew_before) = (self.time("expires_at"), self.time("renew_before"));
        let renew_before = renew_before.map(|renew| expires_at.map_or(renew, |end| renew.min(end)));
        Results {
            credentials: if job.action.deletes() { None } else { self.credentials() },
            shares_credentials: false,
            dashboard_url: self.exit.text("dashboard_url"),
            expiry: Expiry { expires_at, renew_before },
            state,
            binding_state,
            remark: self.exit.remark.clone(),
            not_kept: (!self.mistakes.is_empty()).then(|| self.mistakes.join("; ")),
        }
    }
}

fn removed_path<'a>(line: &'a str, folder: &str) -> Option<&'a str> {
    Some(line.strip_prefix(folder)?.trim_end_matches('/')).filter(|path| is_state_path(path))
}

/// The line of a log that most likely says what went wrong.
fn printed_error(log: &str) -> Option<&str> {
    const LOOKED_AT: usize = 10;
    // A shell's trace and Ansible's closing counts say nothing of the cause.
    let is_message = |line: &&str| !line.is_empty() && !line.starts_with('+') && !line.contains(" unreachable=");
    let last: Vec<_> = log.lines().rev().map(str::trim).filter(is_message).take(LOOKED_AT).collect();
    let is_error = |line: &&&str| ["error", "fatal"].iter().any(|word| line.to_lowercase().contains(word));
    let line = last.iter().find(is_error).or(last.first())?;
    Some(&line[..line.floor_char_boundary(MAX_QUOTED_BYTES)])
}

/// Turns an exit into an outcome whose cause and log hold none of the job's secrets.
///
/// `redactor` is called only if there is something to show. It reads all of the state, so this can take a while.
pub fn conclude(job: &Job, exit: &Exit, redactor: impl FnOnce() -> Redactor) -> Outcome {
    let mut results = Reader { exit, mistakes: exit.mistakes.clone() }.results(job);
    let is_not_implemented = exit.code == Some(NOT_IMPLEMENTED) && exit.text("error").is_none();
    let lacks_credentials = match job.action {
        Action::Bind => results.credentials.as_ref().is_none_or(|credentials| credentials.is_empty()),
        Action::Provision => job.service.offering.bindable && results.credentials.is_none(),
        _ => false,
    };
    let mut cause = exit.cause(job);
    if cause.is_none() && is_not_implemented {
        (results.credentials, results.shares_credentials) = (None, job.action == Action::Bind);
    } else if cause.is_none() && lacks_credentials && results.not_kept.is_none() {
        cause = Some("it finished without returning credentials".to_owned());
    }
    if cause.is_none() && results.not_kept.is_none() {
        return Ok(results);
    }
    let redactor = exit.with_own_secrets(redactor());
    let not_kept = results.not_kept.take().map(|mistakes| redactor.redact(&mistakes));
    if cause.is_none() && job.action.deletes() {
        return Ok(Results { not_kept, ..results });
    }
    let log = redactor.redact(&exit.log);
    let is_unexplained =
        exit.code.is_some_and(|code| code != 0 && code != NOT_IMPLEMENTED) && exit.text("error").is_none();
    let printed = printed_error(&log).filter(|_| is_unexplained).map(|line| format!(": {line}")).unwrap_or_default();
    let causes: Vec<_> = cause.map(|cause| redactor.redact(&cause) + &printed).into_iter().chain(not_kept).collect();
    // An update that failed midway may not have put its new credentials into effect.
    let credentials = results.credentials.filter(|_| job.action.creates() || exit.code == Some(0));
    let (state, binding_state) = (results.state, results.binding_state);
    let reason = is_not_implemented.then_some(FailureReason::NotImplemented);
    Err(Failure { log, reason, state, binding_state, credentials, ..Failure::new(causes.join("; and ")) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_printed_error_is_the_last_one_or_else_the_last_message() {
        for (log, expected) in [
            ("starting\nNo capacity in north\n\n", Some("No capacity in north")),
            ("+ create\nquota is used up\n+ exit 1\n", Some("quota is used up")),
            ("Error: no such zone\ncleaning up\n", Some("Error: no such zone")),
            ("fatal: [a]: no disk\nPLAY RECAP\na : ok=1 unreachable=0 failed=1\n", Some("fatal: [a]: no disk")),
            ("\n", None),
        ] {
            assert_eq!(printed_error(log), expected);
        }
    }

    #[test]
    fn a_line_that_a_cut_split_is_not_shown() {
        let mut exit = Exit::default();
        exit.set_log(b"ter2\nfailed\n", true);
        assert_eq!(exit.log, "failed\n");
    }
}
