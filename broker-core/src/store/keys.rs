//! The encryption keys, and the envelope that they seal.
//!
//! An envelope is `chdl`, a format byte, an "unfinished" byte, a key number (4 bytes, big-endian),
//! a 24-byte nonce and XChaCha20-Poly1305 ciphertext. The first ten bytes and the record's key
//! are authenticated, so a record cannot be moved to another key.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use secrecy::{ExposeSecret, SecretString};

use super::{Unreadable, damage::Cause};
use crate::{Fault, SecretEntries, Secrets};

const MAGIC: &[u8; 4] = b"chdl";
/// The version of the envelope and of the records inside it.
const FORMAT: u8 = 2;

/// The secret in which the keys are kept. Its entries are named `1`, `2` and so on.
#[derive(Clone)]
pub struct Keys {
    secrets: Arc<dyn Secrets>,
    name: String,
}

impl Keys {
    /// The keys in the secret called `name`.
    pub fn new(secrets: Arc<dyn Secrets>, name: impl Into<String>) -> Self {
        Self { secrets, name: name.into() }
    }

    async fn entries(&self) -> Result<SecretEntries, Fault> {
        Ok(self.secrets.read(&self.name).await?.unwrap_or_default())
    }

    /// Reads the keys as they are now.
    pub async fn load(&self) -> Result<Keyring, Fault> {
        let entries = self.entries().await?;
        let entries = entries.iter().map(|(number, key)| (number.as_str(), key.expose_secret()));
        Keyring::new(entries, self.secrets.locate(&self.name))
    }

    /// Adds a key after those in `ring`. Of several callers with the same ring, one wins.
    pub async fn add_after(&self, ring: &Keyring) -> Result<Keyring, Fault> {
        let number = ring.newest().map_or(1, |newest| newest.saturating_add(1));
        let key = BASE64_STANDARD.encode(rand::random::<[u8; 32]>());
        self.secrets.add(&self.name, &number.to_string(), key.as_bytes()).await?;
        self.load().await
    }

    /// All keys as a JSON object, which [`Keyring::import`] reads.
    pub async fn export(&self) -> Result<SecretString, Fault> {
        let entries = self.entries().await?;
        if entries.is_empty() {
            return Err(Fault::new(format!("{} holds no encryption key", self.secrets.locate(&self.name))));
        }
        let texts = entries.iter().map(|(number, key)| (number, String::from_utf8_lossy(key.expose_secret())));
        Ok(texts.collect::<serde_json::Value>().to_string().into())
    }
}

/// A set of numbered keys. The highest number seals.
pub struct Keyring {
    ciphers: BTreeMap<u32, XChaCha20Poly1305>,
    origin: String,
}

/// What an envelope held.
pub(crate) struct Opened {
    pub(crate) json: Vec<u8>,
    pub(crate) unfinished: bool,
    pub(crate) key_number: u32,
}

fn header(format: u8, unfinished: bool, key_number: u32) -> Vec<u8> {
    [&MAGIC[..], &[format, unfinished.into()], &key_number.to_be_bytes()].concat()
}

impl Keyring {
    fn new<'a>(entries: impl Iterator<Item = (&'a str, &'a [u8])>, origin: String) -> Result<Self, Fault> {
        let cipher = |(number, key): (&str, &[u8])| {
            let key = BASE64_STANDARD.decode(key.trim_ascii()).ok();
            let cipher = key.and_then(|key| XChaCha20Poly1305::new_from_slice(&key).ok());
            number.parse().ok().zip(cipher).ok_or_else(|| {
                Fault::new(format!(
                    "entry {number:?} of {origin} is no key: a key is named by a number and holds 32 bytes in base64"
                ))
            })
        };
        Ok(Self { ciphers: entries.map(cipher).collect::<Result<_, _>>()?, origin })
    }

    /// Reads what [`Keys::export`] wrote. `origin` names it in messages.
    pub fn import(exported: &str, origin: String) -> Result<Self, Fault> {
        let entries: BTreeMap<String, String> = serde_json::from_str(exported.trim_start_matches('\u{feff}'))
            .map_err(|_| Fault::new(format!("{origin} is not an export of keys")))?;
        Self::new(entries.iter().map(|(number, key)| (number.as_str(), key.as_bytes())), origin)
    }

    /// The number of the key that seals.
    pub fn newest(&self) -> Option<u32> {
        self.ciphers.keys().next_back().copied()
    }

    /// This ring with the keys of `older` as well, unless it has lost that one's newest key and has none in its place.
    pub(super) fn succeeding(mut self, older: &Self) -> Option<Self> {
        let is_sound = match older.newest() {
            Some(number) if self.ciphers.contains_key(&number) => {
                self.open("", &older.seal("", b"", false).ok()?).is_ok()
            }
            number => self.newest() >= number,
        };
        for (number, cipher) in &older.ciphers {
            self.ciphers.entry(*number).or_insert_with(|| cipher.clone());
        }
        is_sound.then_some(self)
    }

    pub(super) fn seal(&self, record: &str, plain: &[u8], unfinished: bool) -> Result<Bytes, Fault> {
        let (number, cipher) = self
            .ciphers
            .last_key_value()
            .ok_or_else(|| Fault::new(format!("{} holds no encryption key", self.origin)))?;
        let header = header(FORMAT, unfinished, *number);
        let nonce: [u8; 24] = rand::random();
        let payload = Payload { msg: plain, aad: &[&header, record.as_bytes()].concat() };
        let ciphertext =
            cipher.encrypt(&nonce.into(), payload).map_err(|_| Fault::new(format!("cannot encrypt {record}")))?;
        Ok([&header[..], &nonce, &ciphertext].concat().into())
    }

    /// The header is authenticated, so one that opens the record is the one that was written, whatever the stored one
    /// says. That is how a damaged header is told from a newer format or a missing key.
    pub(crate) fn open(&self, record: &str, sealed: &[u8]) -> Result<Opened, Unreadable> {
        let parts =
            sealed.split_first_chunk::<10>().and_then(|(header, rest)| Some((header, rest.split_first_chunk::<24>()?)));
        let opened = parts.and_then(|(&[.., format, unfinished, a, b, c, d], (nonce, ciphertext))| {
            let open = |(format, unfinished, key_number): (u8, bool, u32)| {
                let aad = &[&header(format, unfinished, key_number), record.as_bytes()].concat();
                let json =
                    self.ciphers.get(&key_number)?.decrypt(nonce.into(), Payload { msg: ciphertext, aad }).ok()?;
                Some(Opened { json, unfinished, key_number })
            };
            let stated = (format <= FORMAT).then_some((format, unfinished == 1, u32::from_be_bytes([a, b, c, d])));
            let possible = (1..=FORMAT).flat_map(|format| {
                self.ciphers.keys().flat_map(move |number| [(format, false, *number), (format, true, *number)])
            });
            stated.into_iter().chain(possible).find_map(open)
        });
        opened.ok_or_else(|| self.explain(record, sealed))
    }

    fn explain(&self, record: &str, sealed: &[u8]) -> Unreadable {
        let origin = &self.origin;
        let (cause, message) = match sealed.strip_prefix(MAGIC) {
            Some(&[format, ..]) if format > FORMAT => (
                Cause::Newer,
                format!(
                    "record {record} has format {format}, and this Chandler reads up to {FORMAT}; use a newer release"
                ),
            ),
            Some(&[1..=u8::MAX, _, a, b, c, d, ..]) => match u32::from_be_bytes([a, b, c, d]) {
                number if self.ciphers.contains_key(&number) => (
                    Cause::Mismatch(number),
                    format!(
                        "key {number} of {origin} does not open record {record}: it is the wrong key, or the record is damaged"
                    ),
                ),
                number => (
                    Cause::KeyMissing,
                    format!(
                        "record {record} is encrypted with key {number}, which is missing from {origin}; put that key back"
                    ),
                ),
            },
            _ => return Unreadable::damaged(record),
        };
        Unreadable::new(record, cause, message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ring(numbers: &[u8]) -> Keyring {
        let keys = numbers.iter().map(|number| (number.to_string(), BASE64_STANDARD.encode([*number; 32])));
        Keyring::import(&keys.collect::<serde_json::Value>().to_string(), "the test".to_owned()).unwrap()
    }

    #[test]
    fn a_flipped_bit_is_never_taken_for_a_newer_format_or_a_missing_key() {
        let ring = ring(&[1, 2]);
        let sealed = ring.seal("a", b"content", true).unwrap();
        for bit in 0..sealed.len() * 8 {
            let mut flipped = sealed.to_vec();
            flipped[bit / 8] ^= 1 << (bit % 8);
            let opened = ring.open("a", &flipped).map(|it| (it.json, it.unfinished, it.key_number));
            let expected = if bit < 80 { Ok((b"content".to_vec(), true, 2)) } else { Err(Cause::Mismatch(2)) };
            assert_eq!(opened.map_err(|unreadable| unreadable.cause), expected, "bit {bit}");
        }
    }

    #[test]
    fn a_record_of_a_newer_format_is_not_taken_for_damage() {
        let (ring, header) = (ring(&[1]), header(FORMAT + 1, false, 1));
        let payload = Payload { msg: b"content", aad: &[&header[..], b"a"].concat() };
        let ciphertext = ring.ciphers[&1].encrypt(&[0; 24].into(), payload).unwrap();
        let opened = ring.open("a", &[&header[..], &[0; 24], &ciphertext].concat());
        assert_eq!(opened.err().map(|unreadable| unreadable.cause), Some(Cause::Newer));
    }

    #[test]
    fn the_key_in_use_may_go_only_for_a_newer_one() {
        let sealed = ring(&[1]).seal("a", b"", false).unwrap();
        assert!(ring(&[2]).succeeding(&ring(&[1])).unwrap().open("a", &sealed).is_ok());
        assert!(ring(&[1]).succeeding(&ring(&[1, 2])).is_none());
        assert!(ring(&[]).succeeding(&ring(&[1])).is_none());
    }
}
