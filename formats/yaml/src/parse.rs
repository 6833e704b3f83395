//! Builds the tree from parser events, within limits.

use std::{borrow::Cow, collections::HashMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{Event, Options, Parser, ScalarStyle, ScanError, StrInput, Tag};
use semver::Version;

use super::{Error, Kind, MERGE_KEY, Node, dialect, slips};

const MAX_DEPTH: usize = 64;
/// Bounds the memory of a document, which its size does not: a value can take 2 bytes in a file and 700 as JSON.
pub const MAX_VALUES: usize = 1_000_000;
/// For what becomes one catalog entry, which has no room for more.
pub const MAX_SERVICE_VALUES: usize = 250_000;
/// How many bytes of values anchors and aliases may copy.
const MAX_COPIED: usize = 16 << 20;
/// How much may be read again after mending.
const MAX_REREAD: usize = 16 << 20;
/// The depth of a chart's list of versions in an index.
const VERSIONS_DEPTH: usize = 2;

/// Finds the version of one release in an index.
pub type VersionOf<'a> = &'a dyn Fn(&Node) -> Option<Version>;

/// Reads a text that holds one document. An empty text is null.
pub fn parse(text: &str) -> Result<Node, Error> {
    parse_within(text, MAX_VALUES)
}

/// Reads the first document of a text, and nothing after it.
pub fn parse_first(text: &str) -> Result<Node, Error> {
    parse_leniently(text).map(|(root, _)| root)
}

/// Reads each document of a text that is not empty.
pub fn parse_all(text: &str) -> Result<Vec<Node>, Error> {
    let rules = Rules { max_values: MAX_VALUES, ..Rules::default() };
    read(text, rules, |reader| std::iter::from_fn(|| reader.document().transpose()).collect())
}

/// As [`parse`], with a limit of the caller's on the number of values.
pub fn parse_within(text: &str, max_values: usize) -> Result<Node, Error> {
    read(text, Rules { max_values, ..Rules::default() }, |reader| reader.only_document())
}

/// Reads all that the Automation Broker read, with a warning for what that leaves out.
pub fn parse_leniently(text: &str) -> Result<(Node, Vec<Error>), Error> {
    let text = &dialect::without_unicode_line_ends(text);
    read(text, Rules { max_values: MAX_SERVICE_VALUES, is_lenient: true, version_of: None }, |reader| {
        let root = reader.first_document()?;
        let mut warnings = std::mem::take(&mut reader.warnings);
        let extra = reader.document().map_or_else(|error| Some(error.line), |extra| extra.map(|extra| extra.line));
        warnings.extend(extra.map(|line| Error::at(line, "ignored: only the first document is read")));
        Ok((root, warnings))
    })
}

/// Reads an index of releases. Each list of versions keeps only its newest, so that old ones cost no memory.
pub fn parse_newest(text: &str, max_values: usize, version_of: VersionOf) -> Result<Node, Error> {
    let rules = Rules { max_values, is_lenient: false, version_of: Some(version_of) };
    read(text, rules, |reader| reader.only_document())
}

#[derive(Clone, Copy, Default)]
struct Rules<'a> {
    max_values: usize,
    is_lenient: bool,
    version_of: Option<VersionOf<'a>>,
}

fn read<T>(text: &str, rules: Rules, take: impl Fn(&mut Reader) -> Result<T, Error>) -> Result<T, Error> {
    let (mut text, mut reread) = (Cow::Borrowed(text.trim_start_matches('\u{feff}')), 0);
    loop {
        let mut reader = Reader::new(&text, rules);
        let result = take(&mut reader);
        reread += text.len() + reader.spent.copied;
        let stumble = reader.stumble.take().filter(|_| result.is_err() && reread <= MAX_REREAD);
        drop(reader);
        match stumble.and_then(|error| dialect::mend(&text, &error)) {
            Some(mended) => text = mended.into(),
            None => return result,
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    rules: Rules<'a>,
    anchors: HashMap<usize, Node>,
    spent: Spent,
    warnings: Vec<Error>,
    stumble: Option<ScanError>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, rules: Rules<'a>) -> Self {
        let mut options = Options::default();
        (options.emit_comments, options.bom_inside_document_as_content) = (false, rules.is_lenient);
        let (parser, spent) = (Parser::new_from_str_with_options(text, options), Spent::default());
        Self { text, parser, rules, anchors: HashMap::new(), spent, warnings: Vec::new(), stumble: None }
    }

    fn next(&mut self) -> Result<(Event<'a>, usize), Error> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => Err(slips::explain(self.text, self.stumble.insert(error))),
            None => Ok((Event::StreamEnd, 0)),
        }
    }

    fn only_document(&mut self) -> Result<Node, Error> {
        let first = self.first_document()?;
        match self.document()? {
            Some(extra) => Err(Error::at(extra.line, "a second document starts here, and only one is read")),
            None => Ok(first),
        }
    }

    fn first_document(&mut self) -> Result<Node, Error> {
        Ok(self.document()?.unwrap_or(Node { line: 1, kind: Kind::Scalar { text: String::new(), plain: true } }))
    }

    /// The next document that is not empty.
    fn document(&mut self) -> Result<Option<Node>, Error> {
        loop {
            match self.next()?.0 {
                Event::DocumentStart(..) => match self.node(0)? {
                    Some(root) if root.is_null() => {}
                    root => return Ok(root),
                },
                Event::StreamEnd => return Ok(None),
                _ => {}
            }
        }
    }

    /// The next value, or `None` at the end of the enclosing collection.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Error> {
        let (event, line) = self.next()?;
        if !event.is_node() {
            return Ok(None);
        }
        check_depth(depth, line)?;
        let (kind, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                (scalar(text.into_owned(), style, tag.as_deref(), line)?, anchor)
            }
            Event::SequenceStart(_, anchor, _) => (Kind::List(self.items(depth + 1)?), anchor),
            Event::MappingStart(_, anchor, _) => (Kind::Map(self.entries(depth + 1)?), anchor),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).ok_or_else(|| Error::at(line, "an alias refers to itself"))?;
                // The value itself is counted by the collection that takes it.
                self.spent.values += self.spent.copy(node, depth, line)? - 1;
                return Ok(Some(node.clone()));
            }
            _ => return Ok(None),
        };
        let node = Node { line, kind };
        if anchor != 0 {
            self.spent.copy(&node, depth, line)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn count(&mut self, line: usize) -> Result<(), Error> {
        self.spent.values += 1;
        if self.spent.values > self.rules.max_values {
            return Err(Error::at(line, format!("there are more than {} values", self.rules.max_values)));
        }
        Ok(())
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, Error> {
        let version_of = self.rules.version_of.filter(|_| depth == VERSIONS_DEPTH + 1);
        let (mut items, mut newest) = (Vec::new(), None);
        let (before, mut kept) = (self.spent.values, self.spent.values);
        while let Some(item) = self.node(depth)? {
            self.count(item.line)?;
            match version_of.map(|version_of| version_of(&item)) {
                None => items.push(item),
                Some(version) => {
                    if version.is_some() && version >= newest {
                        (items, newest, kept) = (vec![item], version, before + self.spent.values - kept);
                    }
                    self.spent.values = kept;
                }
            }
        }
        Ok(items)
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<(String, Node)>, Error> {
        let mut entries = Vec::new();
        while let Some(Node { line, kind }) = self.node(depth)? {
            self.count(line)?;
            let value = self.node(depth)?.ok_or_else(|| Error::at(line, "this key has no value"))?;
            match kind {
                Kind::Scalar { text, plain } if text == MERGE_KEY && plain != value.can_be_merged() => {
                    return Err(Error::at(line, "`<<` merges keys with values, and then has no quotes"));
                }
                Kind::Scalar { text, .. } => entries.push((text, Node { line, ..value })),
                _ if self.rules.is_lenient => self.warnings.push(Error::at(line, format!("ignored: {KEY_IS_TEXT}"))),
                _ => return Err(Error::at(line, KEY_IS_TEXT)),
            }
        }
        Ok(entries)
    }
}

const KEY_IS_TEXT: &str = "a key must be text; quote a value that starts with `{{`";

/// A tag outranks the quotes.
fn scalar(text: String, style: ScalarStyle, tag: Option<&Tag>, line: usize) -> Result<Kind, Error> {
    Ok(match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default()).as_deref() {
        None => Kind::Scalar { text, plain: style == ScalarStyle::Plain },
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.split_ascii_whitespace().collect::<String>()).ok();
            let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            Kind::Scalar { text: text.ok_or_else(|| Error::at(line, "expected text in base64"))?, plain: false }
        }
        Some(tag) => Kind::Scalar { text, plain: ["int", "float", "bool", "null", "merge"].contains(&tag) },
    })
}

fn check_depth(depth: usize, line: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return Err(Error::at(line, format!("values are nested more than {MAX_DEPTH} deep")));
    }
    Ok(())
}

#[derive(Default)]
struct Spent {
    values: usize,
    copied: usize,
}

impl Spent {
    /// Counts a copy of `node`, placed at `depth`, against the limits. Returns the number of its values.
    fn copy(&mut self, node: &Node, depth: usize, line: usize) -> Result<usize, Error> {
        check_depth(depth, line)?;
        self.copied += size_of::<Node>();
        let mut values = 1;
        match &node.kind {
            Kind::Scalar { text, .. } => self.copied += text.len(),
            Kind::List(items) => {
                for item in items {
                    values += self.copy(item, depth + 1, line)?;
                }
            }
            Kind::Map(entries) => {
                for (key, value) in entries {
                    self.copied += key.len();
                    values += self.copy(value, depth + 1, line)?;
                }
            }
        }
        if self.copied > MAX_COPIED {
            return Err(Error::at(line, format!("aliases expand to more than {} MiB", MAX_COPIED >> 20)));
        }
        Ok(values)
    }
}
