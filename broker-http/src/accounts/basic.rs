//! Basic authentication.

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use broker_core::Fault;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::reloading::Reloading;

/// A hash of `username:password`. Comparing hashes hides even the password's length.
pub(super) struct Fingerprint([u8; 32]);

impl Fingerprint {
    fn of(username: &str, password: &str) -> Self {
        Self(Sha256::digest(format!("{username}:{password}")).into())
    }

    pub(super) fn of_header(encoded: &str) -> Option<Self> {
        Some(Self(Sha256::digest(BASE64_STANDARD.decode(encoded).ok()?).into()))
    }

    fn matches(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

pub(super) enum Basic {
    Fixed(Fingerprint),
    Files(Reloading<Fingerprint>),
}

impl Basic {
    pub(super) fn fixed(username: &str, password: &str) -> Self {
        Self::Fixed(Fingerprint::of(username, password))
    }

    pub(super) fn files(folder: &Path) -> Result<Self, Fault> {
        let empty = Fault::new(format!("the files username and password in {} must hold text", folder.display()));
        let build = move |contents: &[Vec<u8>]| {
            // Editors and `echo` add these, and no client can type them.
            let mut lines = contents.iter().map(|bytes| {
                let text =
                    std::str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
                Some(text).filter(|text| !text.is_empty())
            });
            let both = lines.next().flatten().zip(lines.next().flatten());
            both.map(|(username, password)| Fingerprint::of(username, password)).ok_or_else(|| empty.clone())
        };
        Reloading::new(vec![folder.join("username"), folder.join("password")], build).map(Self::Files)
    }

    pub(super) fn accepts(&self, presented: &Fingerprint) -> bool {
        match self {
            Self::Fixed(expected) => expected.matches(presented),
            Self::Files(files) => files.current().is_some_and(|expected| expected.matches(presented)),
        }
    }
}
