//! Opens lists, so that whatever the syntax and the wrapping, a reader gets one object at a time.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::error::{Fault, bare_message, find_field, lines_before};
use super::limits;

/// One object of the input.
#[derive(Clone, Copy, Debug)]
pub struct Document<'a> {
    /// Its own, or its typed list's.
    pub api_version: &'a str,
    /// Its own, or its typed list's.
    pub kind: &'a str,
    /// The object as JSON, each value as many lines down as it was written. An item of a typed list
    /// may lack `apiVersion` and `kind` here.
    pub json: &'a str,
    /// The line on which it starts.
    pub line: usize,
}

impl Document<'_> {
    /// Its kind and as much of its name as can be made out, for messages.
    pub fn title(&self) -> String {
        let text = |path| serde_json::from_str::<String>(find_field(self.json, path)).ok();
        match (text("metadata.namespace"), text("metadata.name")) {
            (Some(namespace), Some(name)) => format!("{} {namespace}/{name}", self.kind),
            (None, Some(name)) => format!("{} {name}", self.kind),
            (_, None) => self.kind.to_owned(),
        }
    }

    /// The line of a field, or of the nearest one above it.
    pub fn line_of(&self, path: &str) -> usize {
        self.line + lines_before(self.json, find_field(self.json, path))
    }
}

/// What a syntax reader finds.
pub enum Found<'a> {
    /// An object.
    Object(Document<'a>),
    /// A value that is no Kubernetes object, such as a chart's `values.yaml`, and why.
    NotAnObject(Fault),
    /// Something that was read, but perhaps not as its author meant.
    Warning(Fault),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header<'a> {
    #[serde(borrow)]
    api_version: Option<Cow<'a, str>>,
    #[serde(borrow)]
    kind: Option<Cow<'a, str>>,
    #[serde(borrow)]
    items: Option<&'a RawValue>,
    bayplan_recording: Option<IgnoredAny>,
}

impl<'a> Header<'a> {
    fn of(json: &'a str, line: usize) -> Result<Self, Fault> {
        serde_json::from_str(json).map_err(|error| {
            let message = format!("cannot tell this object's apiVersion and kind: {}", bare_message(&error));
            Fault::new(line + error.line().saturating_sub(1), message)
        })
    }

    /// The type of the items, if this is a typed list such as `PodList`.
    fn item_type(&self) -> Option<(&str, &str)> {
        let kind = self.kind.as_deref()?.strip_suffix("List").filter(|kind| !kind.is_empty())?;
        Some((self.api_version.as_deref()?, kind))
    }
}

/// Takes the values of one file from a syntax reader, which streams the items of a top-level list.
pub(crate) struct Lists<'a> {
    sink: &'a mut dyn FnMut(Found<'_>) -> Result<(), Fault>,
    /// What the top-level list that is being read said of itself before its items.
    list: Option<Header<'static>>,
    /// Items that name no kind, kept until their list has named its own.
    untyped: Vec<(String, usize)>,
}

impl<'a> Lists<'a> {
    pub(crate) fn new(sink: &'a mut dyn FnMut(Found<'_>) -> Result<(), Fault>) -> Self {
        Self { sink, list: None, untyped: Vec::new() }
    }

    /// A top-level value that is not a list.
    pub(crate) fn value(&mut self, json: &str, line: usize) -> Result<(), Fault> {
        self.open(json, line, None, 0)
    }

    /// Starts a top-level list. `envelope` is its other fields so far, as a JSON object.
    pub(crate) fn start_list(&mut self, envelope: &str, line: usize) -> Result<(), Fault> {
        if self.list.is_some() {
            return Err(Fault::new(line, "items: given twice; if a new list starts here, put `---` above it"));
        }
        let Header { api_version, kind, .. } = Header::of(envelope, line)?;
        let owned = |text: Cow<'_, str>| text.into_owned().into();
        self.list = Some(Header { api_version: api_version.map(owned), kind: kind.map(owned), ..Header::default() });
        Ok(())
    }

    /// An item of the top-level list.
    pub(crate) fn item(&mut self, json: &str, line: usize) -> Result<(), Fault> {
        if !json.starts_with('{') {
            return self.value(json, line);
        }
        let (header, list) = (Header::of(json, line)?, self.list.take().unwrap_or_default());
        if header.kind.is_some() || list.item_type().is_some() {
            self.open_object(json, line, &header, list.item_type(), 1)?;
        } else if self.untyped.len() < limits::OBJECTS {
            self.untyped.push((json.to_owned(), line));
        } else {
            return Err(Fault::new(line, format!("this list is past the limit of {} objects", limits::OBJECTS)));
        }
        self.list = Some(list);
        Ok(())
    }

    /// Ends a top-level list, whose other fields are now all in `envelope`.
    pub(crate) fn end_list(&mut self, envelope: &str, line: usize) -> Result<(), Fault> {
        let list = Header::of(envelope, line)?;
        self.list = None;
        let untyped = std::mem::take(&mut self.untyped);
        untyped.into_iter().try_for_each(|(json, line)| self.open(&json, line, list.item_type(), 1))
    }

    pub(crate) fn warn(&mut self, warning: Fault) -> Result<(), Fault> {
        (self.sink)(Found::Warning(warning))
    }

    fn open(&mut self, json: &str, line: usize, implied: Option<(&str, &str)>, depth: usize) -> Result<(), Fault> {
        match json {
            "null" | "{}" => Ok(()),
            _ if json.starts_with('{') => self.open_object(json, line, &Header::of(json, line)?, implied, depth),
            _ => {
                let start: String = json.chars().take(40).collect();
                let hint = if json.starts_with("\"//") { "; JSON has no comments" } else { "" };
                let message = format!("expected a Kubernetes object in YAML or JSON, found {start}{hint}");
                (self.sink)(Found::NotAnObject(Fault::new(line, message)))
            }
        }
    }

    fn open_object(
        &mut self,
        json: &str,
        line: usize,
        header: &Header<'_>,
        implied: Option<(&str, &str)>,
        depth: usize,
    ) -> Result<(), Fault> {
        if let Some(items) = header.items.and_then(|items| serde_json::from_str::<Vec<&RawValue>>(items.get()).ok()) {
            if depth >= limits::LIST_DEPTH {
                return Err(Fault::new(
                    line,
                    format!("lists nest past the limit of {}; flatten them", limits::LIST_DEPTH),
                ));
            }
            let (mut line, mut rest) = (line, json);
            for item in items.into_iter().map(RawValue::get) {
                line += lines_before(rest, item);
                rest = &json[item.as_ptr().addr() - json.as_ptr().addr()..];
                self.open(item, line, header.item_type(), depth + 1)?;
            }
            return Ok(());
        }
        let (implied_version, implied_kind) = implied.unzip();
        match (header.api_version.as_deref().or(implied_version), header.kind.as_deref().or(implied_kind)) {
            (_, Some("List")) => Ok(()),
            (Some(api_version), Some(kind)) => (self.sink)(Found::Object(Document { api_version, kind, json, line })),
            (None, Some(kind)) => {
                (self.sink)(Found::NotAnObject(Fault::new(line, format!("apiVersion: this {kind} has none; add it"))))
            }
            (_, None) if header.bayplan_recording.is_some() => {
                let message = "a recording must be one JSON object; use it as it was written";
                (self.sink)(Found::NotAnObject(Fault::new(line, message)))
            }
            (_, None) => {
                let message = "kind: missing; a Kubernetes object needs `apiVersion` and `kind`";
                (self.sink)(Found::NotAnObject(Fault::new(line, message)))
            }
        }
    }
}
