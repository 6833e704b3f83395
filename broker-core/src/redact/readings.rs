//! A text with its disguises taken off. Decoding the text finds a secret however it was aligned, wrapped or quoted.

use std::ops::Range;

/// What shells add to a value, and what wrapping and URLs do to its spaces.
pub(super) fn is_filler(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'\'' | b'"' | b'\\' | b'$' | b'+')
}

/// One way to read a text.
#[derive(Default, Clone)]
pub(super) struct Reading {
    pub(super) bytes: Vec<u8>,
    /// Where in the text each byte came from.
    places: Vec<Range<usize>>,
    pub(super) form: Form,
}

#[derive(Default, Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// Words are as they were written.
    #[default]
    Spaced,
    WithoutFiller,
    /// Mostly noise, since all of the text is taken for base64.
    Decoded,
}

/// How many bytes an escape at the start of some text takes, and what it stands for.
type Escape = Option<(usize, Vec<u8>)>;

impl Reading {
    /// Every reading of `text` that differs from the others.
    pub(super) fn all(text: &str) -> Vec<Self> {
        let places = (0..text.len()).map(|at| at..at + 1).collect();
        let mut all = vec![Self { bytes: text.into(), places, form: Form::Spaced }];
        // Twice, for JSON inside JSON.
        for _ in 0..2 {
            all.extend(all.last().and_then(|last| last.unescaped(backslash)));
        }
        all.extend(all.last().and_then(|last| last.unescaped(percent)));
        let decoded: Vec<_> = all.iter().flat_map(|reading| (0..4).map(|skipped| reading.base64(skipped))).collect();
        let escaped_inside: Vec<_> = decoded.iter().filter_map(|reading| reading.unescaped(backslash)).collect();
        let bare: Vec<_> = all.iter().map(Self::without_filler).collect();
        all.into_iter().chain(bare).chain(decoded).chain(escaped_inside).collect()
    }

    /// The part of the text that `bytes` came from.
    pub(super) fn place_of(&self, bytes: Range<usize>) -> Range<usize> {
        self.places[bytes.start].start..self.places[bytes.end - 1].end
    }

    fn push(&mut self, byte: u8, place: Range<usize>) {
        self.bytes.push(byte);
        self.places.push(place);
    }

    /// `None` if it has no such escape.
    fn unescaped(&self, escape: fn(&[u8]) -> Escape) -> Option<Self> {
        let (mut plain, mut at) = (Self { form: self.form, ..Self::default() }, 0);
        while let Some(&byte) = self.bytes.get(at) {
            let Some((length, meaning)) = escape(&self.bytes[at..]) else {
                plain.push(byte, self.places[at].clone());
                at += 1;
                continue;
            };
            meaning.into_iter().for_each(|byte| plain.push(byte, self.place_of(at..at + length)));
            at += length;
        }
        (plain.bytes != self.bytes).then_some(plain)
    }

    fn without_filler(&self) -> Self {
        let kept = self.bytes.iter().copied().zip(self.places.iter().cloned()).filter(|(byte, _)| !is_filler(*byte));
        let (bytes, places) = kept.unzip();
        Self { bytes, places, form: Form::WithoutFiller }
    }

    fn base64(&self, skipped: usize) -> Self {
        let digits =
            self.bytes.iter().zip(&self.places).filter_map(|(byte, place)| Some((base64_digit(*byte)?, place)));
        let (mut decoded, mut last, mut start) = (Self { form: Form::Decoded, ..Self::default() }, 0u8, 0);
        for (count, (digit, place)) in digits.skip(skipped).enumerate() {
            if let shift @ 2.. = count % 4 * 2 {
                decoded.push((last << shift) | (digit >> (6 - shift)), start..place.end);
            }
            (last, start) = (digit, place.start);
        }
        decoded
    }
}

fn base64_digit(byte: u8) -> Option<u8> {
    match byte {
        b'A'..=b'Z' => Some(byte - b'A'),
        b'a'..=b'z' => Some(byte - b'a' + 26),
        b'0'..=b'9' => Some(byte - b'0' + 52),
        b'+' | b'-' => Some(62),
        b'/' | b'_' => Some(63),
        _ => None,
    }
}

fn number(text: &[u8], digits: Range<usize>, radix: u32) -> Option<u32> {
    text.get(digits)?.iter().try_fold(0, |sum, digit| Some(sum * radix + char::from(*digit).to_digit(radix)?))
}

fn byte(text: &[u8], digits: Range<usize>, radix: u32) -> Escape {
    Some((digits.end, vec![number(text, digits, radix)?.try_into().ok()?]))
}

fn percent(text: &[u8]) -> Escape {
    text.starts_with(b"%").then(|| byte(text, 1..3, 16))?
}

/// The escapes of JSON, Python, Go and the shell. A terminal's colours mean nothing.
fn backslash(text: &[u8]) -> Escape {
    let character = |length, code| Some((length, char::from_u32(code)?.to_string().into_bytes()));
    match text {
        [0x1b, b'[', rest @ ..] => Some((3 + rest.iter().take(16).position(u8::is_ascii_alphabetic)?, Vec::new())),
        [b'\\', b'u', _, _, _, _, b'\\', b'u', ..] if (0xd800..0xdc00).contains(&number(text, 2..6, 16)?) => {
            character(12, 0x10000 + ((number(text, 2..6, 16)? & 0x3ff) << 10) + (number(text, 8..12, 16)? & 0x3ff))
        }
        [b'\\', b'u', ..] => character(6, number(text, 2..6, 16)?),
        [b'\\', b'U', ..] => character(10, number(text, 2..10, 16)?),
        [b'\\', b'x', ..] => byte(text, 2..4, 16),
        [b'\\', b'0'..=b'3', ..] => byte(text, 1..4, 8),
        [b'\\', b'n', ..] => Some((2, vec![b'\n'])),
        [b'\\', b'r', ..] => Some((2, vec![b'\r'])),
        [b'\\', b't', ..] => Some((2, vec![b'\t'])),
        [b'\\', other, ..] if !other.is_ascii_alphanumeric() => Some((2, vec![*other])),
        _ => None,
    }
}
