//! The secrets that are known, and where they are in a text. Any long part of one counts as the secret.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::readings::{Form, Reading, is_filler};

/// This much of a secret is hidden wherever it shows, so one that is cut or wrapped is still found.
const PART: usize = 20;
/// Shorter ones would be found by chance in noise.
pub(super) const SHORTEST: usize = 4;
/// Past this many parts only every so many are indexed, so that large files stay cheap.
const DENSE_PARTS: usize = 256 << 10;
const SPARSE_STEP: usize = 64;

#[derive(Default)]
pub(super) struct Known {
    short: HashSet<Vec<u8>>,
    /// Bit N of a first byte says that a short secret of length N begins so.
    short_lengths: HashMap<u8, u32>,
    long: Vec<Vec<u8>>,
    /// Which long secret has a part, and where.
    parts: HashMap<[u8; PART], (usize, usize)>,
}

impl Known {
    pub(super) fn add(&mut self, secret: &[u8]) {
        self.index(secret.to_vec());
        // A file that is this large was never a shell's word.
        if secret.len() < DENSE_PARTS && secret.iter().copied().any(is_filler) {
            let bare: Vec<_> = secret.iter().copied().filter(|byte| !is_filler(*byte)).collect();
            if bare.len() >= SHORTEST {
                self.index(bare);
            }
        }
    }

    fn index(&mut self, secret: Vec<u8>) {
        let Some(&first) = secret.first() else { return };
        if secret.len() < PART {
            *self.short_lengths.entry(first).or_default() |= 1 << secret.len();
            self.short.insert(secret);
            return;
        }
        let step = if self.parts.len() + secret.len() > DENSE_PARTS { SPARSE_STEP } else { 1 };
        for at in (0..=secret.len() - PART).step_by(step) {
            self.parts.extend(secret[at..].first_chunk().map(|part| (*part, (self.long.len(), at))));
        }
        self.long.push(secret);
    }

    /// The places in `text` that show a secret.
    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.short.is_empty() && self.long.is_empty() {
            return Vec::new();
        }
        let in_reading = |reading: &Reading| {
            let found = self.find_short(reading).chain(self.find_long(&reading.bytes));
            found.map(|found| reading.place_of(found)).collect::<Vec<_>>()
        };
        Reading::all(text).iter().flat_map(in_reading).collect()
    }

    fn find_short(&self, reading: &Reading) -> impl Iterator<Item = Range<usize>> {
        let Reading { bytes, form, .. } = reading;
        let starts = bytes.iter().enumerate().filter_map(|(at, first)| Some((at, *self.short_lengths.get(first)?)));
        let candidates = starts.flat_map(|(at, lengths)| {
            (1..PART).filter(move |length| lengths & (1 << length) != 0).map(move |length| at..at + length)
        });
        candidates.filter(move |found| {
            bytes.get(found.clone()).filter(|text| self.short.contains(*text)).is_some_and(|text| match form {
                _ if !fits_in_a_word(text) => true,
                Form::Spaced => stands_alone(bytes, found),
                Form::WithoutFiller => text.len() >= SHORTEST && reading.place_of(found.clone()).len() > text.len(),
                Form::Decoded => text.len() >= SHORTEST,
            })
        })
    }

    fn find_long(&self, text: &[u8]) -> Vec<Range<usize>> {
        let (mut found, mut at) = (Vec::new(), 0);
        while let Some(part) = text[at..].first_chunk() {
            let Some(&(number, offset)) = self.parts.get(part) else {
                at += 1;
                continue;
            };
            let (before, after) = self.long[number].split_at(offset);
            let floor = found.last().map_or(0, |last: &Range<usize>| last.end.min(at));
            let back = text[floor..at].iter().rev().zip(before.iter().rev()).take_while(|(a, b)| a == b).count();
            let end = at + text[at..].iter().zip(after).take_while(|(a, b)| a == b).count();
            found.push(at - back..end);
            at = end - PART + 1;
        }
        found
    }
}

/// Whether an ordinary word or number could hold it by chance.
fn fits_in_a_word(secret: &[u8]) -> bool {
    let is_plain = secret.iter().all(u8::is_ascii_alphabetic) || secret.iter().all(u8::is_ascii_digit);
    secret.len() < SHORTEST || (is_plain && secret.len() < 12)
}

/// Masking `admin` in `administrator` would tell what the secret is. `-padmin` is how MySQL takes one.
fn stands_alone(text: &[u8], found: &Range<usize>) -> bool {
    let joins = |own: u8, next: Option<&u8>| {
        next.is_some_and(|next| match found.len() {
            ..SHORTEST => next.is_ascii_alphanumeric(),
            _ => next.is_ascii_alphanumeric() && next.is_ascii_digit() == own.is_ascii_digit(),
        })
    };
    let before = &text[..found.start];
    (before.ends_with(b" -p") || !joins(text[found.start], before.last()))
        && !joins(text[found.end - 1], text.get(found.end))
}
