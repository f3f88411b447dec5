//! One object of any kind, and how it is parsed.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::kind::for_each_kind;
use crate::lenient::Lenient;
use crate::model::View;
use crate::{Kind, Meta};

/// Why an object could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}{}{cause}", if path.is_empty() { "" } else { ": " })]
pub struct ParseError {
    /// The field at fault, such as `spec.containers[0].resources.requests.cpu`; empty for the whole object.
    pub path: String,
    /// What is wrong with it, and what would be right.
    pub cause: String,
}

impl ParseError {
    pub(crate) fn new(path: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { path: path.into(), cause: cause.into() }
    }
}

macro_rules! declare_object {
    ($($kind:ident($type:ty) $table:ident $api_version:literal $plural:literal $namespaced:literal,)+) => {
        /// What a plan needs of one object. It never holds commands, environment values or Secrets.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Object {
            $(#[doc = concat!("A `", stringify!($kind), "`.")] $kind(Arc<$type>),)+
        }

        impl Object {
            /// Its kind.
            pub fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind,)+ }
            }

            /// Its metadata.
            pub fn meta(&self) -> &Meta {
                match self { $(Self::$kind(object) => &object.meta,)+ }
            }

            /// Its metadata, to change.
            pub fn meta_mut(&mut self) -> &mut Meta {
                match self { $(Self::$kind(object) => &mut Arc::make_mut(object).meta,)+ }
            }

            /// Parses JSON text as an object of `kind`. Its own `apiVersion` and `kind` are not read.
            pub fn from_json(kind: Kind, text: &str) -> Result<Self, ParseError> {
                match kind { $(Kind::$kind => view(kind, text).map(Self::$kind),)+ }
            }
        }
    };
}
for_each_kind!(declare_object);

impl Object {
    /// Reads a JSON value as an object of `kind`. Its own `apiVersion` and `kind` are not read.
    pub fn from_value(kind: Kind, value: &Value) -> Result<Self, ParseError> {
        // Every further deserializer would compile all the models once more.
        Self::from_json(kind, &value.to_string())
    }

    /// `NAMESPACE/NAME`, or `NAME` for a kind without namespaces.
    pub fn key(&self) -> String {
        self.meta().key()
    }
}

fn view<T: View>(kind: Kind, text: &str) -> Result<Arc<T>, ParseError> {
    let mut object: T = read(text, kind.is_ours())?;
    object.meta_mut().settle(kind.namespaced())?;
    object.finish(kind)?;
    Ok(Arc::new(object))
}

fn read<T: DeserializeOwned>(text: &str, strict: bool) -> Result<T, ParseError> {
    let mut json = serde_json::Deserializer::from_str(text);
    if let Ok(object) = T::deserialize(Lenient { inner: &mut json, strict }) {
        return json.end().map(|()| object).map_err(|error| ParseError::new("", error.to_string()));
    }
    // Tracking the path slows parsing down, so the text is read again with it only after a failure.
    let (mut json, mut track) = (serde_json::Deserializer::from_str(text), serde_path_to_error::Track::new());
    let outcome =
        T::deserialize(Lenient { inner: serde_path_to_error::Deserializer::new(&mut json, &mut track), strict });
    outcome.map_err(|error| {
        let (path, cause) = (track.path().to_string(), error.to_string());
        // The position is within this object's text, which would mislead a reader of the whole file.
        let position = format!(" at line {} column {}", error.line(), error.column());
        ParseError::new(path.trim_start_matches('.'), cause.strip_suffix(&position).unwrap_or(&cause))
    })
}
