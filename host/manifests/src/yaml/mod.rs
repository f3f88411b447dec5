//! Streams YAML: document by document, with the items of a list taken one at a time.
//!
//! This works on the parser's events, because a deserializer can neither hand over the items of one
//! huge document with their lines nor keep the spelling of a number that should be a string. The parser
//! leaves aliases and merge keys to whoever takes its events.

mod node;

use std::collections::HashMap;
use std::iter;
use std::rc::Rc;

use indexmap::IndexMap;
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, ScanError, Span};

use self::node::{Node, Value, is_null};
use super::error::Fault;
use super::limits;
use super::lists::Lists;
use super::text::{Position, Text};

const MERGE_KEY: &str = "<<";
const TEMPLATE_HINT: &str =
    "this looks like a Helm template; render it first: `helm template CHART | bayplan ... -f -`";

/// Web pages and chat put these in place of spaces. YAML takes them for letters, so fields would be lost.
const NO_BREAK_SPACE: char = '\u{a0}';
const NO_BREAK_HINT: &str = "the text has no-break spaces (U+00A0); replace them with ordinary ones";
/// What a text that holds one of these probably is, if it fails to parse.
const LIKELY_CAUSES: [(&str, &str); 4] = [
    ("```", "take the Markdown code fence away"),
    ("\u{a0}", NO_BREAK_HINT),
    ("\n\t", "indent with spaces"),
    ("{{", TEMPLATE_HINT),
];

pub(crate) fn is_valid(text: &str) -> bool {
    Parser::new_from_str(text).all(|event| event.is_ok())
}

pub(crate) fn read(mut text: Text<'_>, position: &Position, lists: &mut Lists<'_>) -> Result<(), Fault> {
    let hint = LIKELY_CAUSES.iter().find(|(sign, _)| text.head().contains(sign)).map(|(_, hint)| *hint);
    let characters = iter::from_fn(|| {
        text.next_char().map_err(|error| ErrorKind::InputDecoding { message: error.to_string() }).transpose()
    });
    let mut options = granit_parser::Options::default();
    options.set_emit_comments(false);
    let mut events = Parser::new_from_fallible_iter_with_options(characters, options);
    let mut reader = Reader { events: &mut events, position, lists, hint, anchors: HashMap::new(), alias_bytes: 0 };
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(()),
            (Event::DocumentStart(..), _) => reader.document()?,
            _ => {}
        }
    }
}

struct Reader<'a, 'b> {
    events: &'a mut dyn Iterator<Item = Result<(Event<'static>, Span), ScanError>>,
    position: &'a Position,
    lists: &'a mut Lists<'b>,
    /// One of [`LIKELY_CAUSES`].
    hint: Option<&'static str>,
    anchors: HashMap<usize, Node>,
    alias_bytes: usize,
}

/// The fields of a mapping that is being read.
#[derive(Default)]
struct Fields {
    own: IndexMap<Rc<str>, Node>,
    /// Those that its merge keys bring.
    merged: IndexMap<Rc<str>, Node>,
}

impl Fields {
    /// Of two mappings that are merged in, the earlier wins.
    fn merge(&mut self, source: &Node) -> Result<(), Fault> {
        let Value::Mapping(more) = &source.value else {
            return Err(Fault::new(source.line, "`<<` must refer to a mapping, or to a list of mappings"));
        };
        for (key, value) in more.iter() {
            self.merged.entry(key.clone()).or_insert_with(|| value.clone());
        }
        Ok(())
    }

    fn to_node(&self, line: usize) -> Result<Node, Fault> {
        let merged = self.merged.iter().filter(|(key, _)| !self.own.contains_key(*key));
        let all: Rc<[_]> = merged.chain(&self.own).map(|(key, value)| (key.clone(), value.clone())).collect();
        let (size, height) = measure(all.iter().map(|(key, value)| (key.len() + 3, value)), line)?;
        Ok(Node { value: Value::Mapping(all), line, size, height })
    }
}

impl Reader<'_, '_> {
    fn next(&mut self) -> Result<(Event<'static>, usize), Fault> {
        match self.events.next() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => Err(self.syntax_fault(&error)),
            None => Ok((Event::StreamEnd, 0)),
        }
    }

    fn syntax_fault(&self, error: &ScanError) -> Fault {
        let hint = match error.kind() {
            ErrorKind::InputDecoding { message } => return Fault::new(error.marker().line(), message),
            ErrorKind::RecursionLimitExceeded => return too_deep(error.marker().line()),
            ErrorKind::TabNotAllowed | ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation => {
                "indent with spaces"
            }
            ErrorKind::UnknownAnchor => "define the anchor earlier in the same document",
            _ => self.hint.unwrap_or("check the indentation, quotes and brackets here and just above"),
        };
        let column = error.marker().col() + 1;
        Fault::new(error.marker().line(), format!("not valid YAML at column {column}: {}; {hint}", error.info()))
    }

    fn document(&mut self) -> Result<(), Fault> {
        self.anchors.clear();
        let (event, line) = self.next()?;
        let mut is_list = false;
        let node = match event {
            Event::SequenceStart(..) => {
                self.items("{}", line)?;
                return self.lists.end_list("{}", line);
            }
            Event::MappingStart(..) => {
                let mut fields = Fields::default();
                while let Some(key) = self.key()? {
                    match self.next()? {
                        (Event::SequenceStart(..), _) if &*key.0 == "items" => {
                            is_list = true;
                            self.items(&fields.to_node(line)?.to_json(), key.1)?;
                        }
                        (event, line) => {
                            let value = self.node(event, line, 1)?;
                            self.add_field(&mut fields, key, value, true)?;
                        }
                    }
                }
                fields.to_node(line)?
            }
            event => self.node(event, line, 0)?,
        };
        let json = node.to_json();
        if json != "null" {
            self.position.end_object();
        }
        if is_list { self.lists.end_list(&json, line) } else { self.lists.value(&json, line) }
    }

    fn items(&mut self, envelope: &str, line: usize) -> Result<(), Fault> {
        self.lists.start_list(envelope, line)?;
        loop {
            let item = match self.next()? {
                (Event::SequenceEnd, _) => return Ok(()),
                (event, line) => self.node(event, line, 0)?,
            };
            self.position.end_object();
            self.lists.item(&item.to_json(), item.line)?;
        }
    }

    /// The next key of a mapping and its line, or none at the mapping's end.
    fn key(&mut self) -> Result<Option<(Rc<str>, usize)>, Fault> {
        match self.next()? {
            (Event::MappingEnd, _) => Ok(None),
            (event @ (Event::Scalar(..) | Event::Alias(_)), line) => match self.node(event, line, 0)?.value {
                Value::Plain(key) | Value::Text(key) => Ok(Some((key, line))),
                _ => Err(Fault::new(line, "this alias is used as a key, but is not a string")),
            },
            // `{{ .Values.name }}` parses, as a mapping whose key is a mapping.
            (Event::MappingStart(..), line) => Err(Fault::new(line, TEMPLATE_HINT)),
            (_, line) => Err(Fault::new(line, "a key must be a string; put quotes round it")),
        }
    }

    /// Reads the value that `event` starts, `depth` levels below its object.
    fn node(&mut self, event: Event<'static>, line: usize, depth: usize) -> Result<Node, Fault> {
        if depth > limits::DEPTH {
            return Err(too_deep(line));
        }
        let (node, anchor) = match event {
            Event::Alias(anchor) => return self.alias(anchor, line),
            Event::Scalar(text, ScalarStyle::Plain, ..) if hides_syntax(&text) => {
                return Err(Fault::new(line, NO_BREAK_HINT));
            }
            Event::Scalar(text, style, anchor, tag) => {
                let tag = tag.as_ref().and_then(|tag| tag.core_suffix());
                let is_plain =
                    tag.map_or(style == ScalarStyle::Plain, |tag| matches!(tag, "int" | "float" | "bool" | "null"));
                let value =
                    if is_plain { Value::Plain(text.as_ref().into()) } else { Value::Text(text.as_ref().into()) };
                (Node { value, line, size: text.len() + 3, height: 0 }, anchor)
            }
            Event::SequenceStart(_, anchor, _) => {
                let mut items = Vec::new();
                loop {
                    match self.next()? {
                        (Event::SequenceEnd, _) => break,
                        (event, line) => items.push(self.node(event, line, depth + 1)?),
                    }
                }
                let (size, height) = measure(items.iter().map(|item| (0, item)), line)?;
                (Node { value: Value::Sequence(items.into()), line, size, height }, anchor)
            }
            Event::MappingStart(_, anchor, _) => {
                let mut fields = Fields::default();
                while let Some(key) = self.key()? {
                    let (event, line) = self.next()?;
                    let value = self.node(event, line, depth + 1)?;
                    self.add_field(&mut fields, key, value, depth == 0)?;
                }
                (fields.to_node(line)?, anchor)
            }
            _ => return Err(Fault::new(line, "the YAML stops in mid-value; was the file cut short?")),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, line: usize) -> Result<Node, Fault> {
        let Some(node) = self.anchors.get(&anchor) else {
            return Err(Fault::new(line, "this alias refers to a value that holds it, or to a whole list of objects"));
        };
        self.alias_bytes += node.size;
        if self.alias_bytes > limits::ALIAS_BYTES {
            let limit = limits::ALIAS_BYTES >> 20;
            return Err(Fault::new(
                line,
                format!("this file's aliases expand past the limit of {limit} MiB; split it"),
            ));
        }
        Ok(Node { line, ..node.clone() })
    }

    fn add_field(
        &mut self,
        fields: &mut Fields,
        key: (Rc<str>, usize),
        value: Node,
        at_top: bool,
    ) -> Result<(), Fault> {
        let (key, line) = key;
        if &*key == MERGE_KEY {
            return match &value.value {
                Value::Sequence(sources) => sources.iter().try_for_each(|source| fields.merge(source)),
                _ => fields.merge(&value),
            };
        }
        // A scalar that is left out is marked wherever the parser next stopped.
        let value =
            if matches!(&value.value, Value::Plain(text) if is_null(text)) { Node { line, ..value } } else { value };
        match fields.own.insert(key.clone(), value) {
            None => Ok(()),
            Some(_) if at_top => {
                Err(Fault::new(line, format!("{key}: given twice; if a new object starts here, put `---` above it")))
            }
            Some(_) => {
                self.lists.warn(Fault::new(line, format!("{key}: given twice; this one counts, as with kubectl")))
            }
        }
    }
}

/// The size and height of a collection, from each part's key size and value.
fn measure<'a>(parts: impl Iterator<Item = (usize, &'a Node)>, line: usize) -> Result<(usize, usize), Fault> {
    let (size, height) =
        parts.fold((2, 1), |(size, height), (key, node)| (size + key + node.size, height.max(node.height + 1)));
    if size > limits::OBJECT_BYTES {
        let limit = limits::OBJECT_BYTES >> 20;
        return Err(Fault::new(
            line,
            format!("this value, with any aliases expanded, is past the limit of {limit} MiB"),
        ));
    }
    if height > limits::DEPTH { Err(too_deep(line)) } else { Ok((size, height)) }
}

/// Whether an unquoted scalar has a no-break space where a space would have been syntax.
fn hides_syntax(text: &str) -> bool {
    text.split_once(NO_BREAK_SPACE).is_some_and(|(before, _)| matches!(before, "" | "-") || before.ends_with(':'))
}

fn too_deep(line: usize) -> Fault {
    Fault::new(line, format!("values nest past the limit of {} levels", limits::DEPTH))
}
