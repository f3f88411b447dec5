//! A serde adapter that reads objects as people write them.
//!
//! Numbers and booleans pass for strings and the other way round, and a null is the empty value of
//! whatever was expected. In strict mode, a field that a struct does not know is an error.

use std::fmt;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeSeed, Deserializer, Error, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor};

/// Wraps a deserializer, or a seed so that it wraps the deserializer that it is given.
pub(crate) struct Lenient<T> {
    pub(crate) inner: T,
    pub(crate) strict: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Anything,
    Text,
    Flag,
    /// The lowest and the highest.
    Integer(i64, i64),
    Number,
    List,
    Map,
    Fields(&'static [&'static str]),
}

struct Coerce<V> {
    visitor: V,
    wanted: Wanted,
    strict: bool,
}

macro_rules! wanting {
    ($($wanted:expr => $($method:ident)+;)+) => {$($(
        #[inline(never)]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
            self.inner.deserialize_any(Coerce { visitor, wanted: $wanted, strict: self.strict })
        }
    )+)+};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Lenient<D> {
    type Error = D::Error;

    wanting! {
        Wanted::Anything => deserialize_any;
        Wanted::Text => deserialize_str deserialize_string;
        Wanted::Flag => deserialize_bool;
        Wanted::Integer(i32::MIN.into(), i32::MAX.into()) => deserialize_i32;
        Wanted::Integer(i64::MIN, i64::MAX) => deserialize_i64;
        Wanted::Integer(0, u16::MAX.into()) => deserialize_u16;
        Wanted::Integer(0, u32::MAX.into()) => deserialize_u32;
        Wanted::Number => deserialize_f64;
        Wanted::List => deserialize_seq;
        Wanted::Map => deserialize_map;
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u64 f32 char bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct enum identifier
    }

    // Inlined into one another, the models take far longer to compile.
    #[inline(never)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(Coerce { visitor, wanted: Wanted::Fields(fields), strict: self.strict })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_option(Coerce { visitor, wanted: Wanted::Anything, strict: self.strict })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_ignored_any(visitor)
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Lenient<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, inner: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(Lenient { inner, strict: self.strict })
    }
}

impl<'de, V: Visitor<'de>> Coerce<V> {
    fn scalar<E: Error>(
        self,
        value: impl ToString,
        found: Unexpected<'_>,
        visit: impl FnOnce(V) -> Result<V::Value, E>,
    ) -> Result<V::Value, E> {
        match (self.wanted, found) {
            (Wanted::Text, _) => self.visitor.visit_string(value.to_string()),
            (Wanted::Anything | Wanted::Flag, Unexpected::Bool(_)) => visit(self.visitor),
            (Wanted::Anything | Wanted::Number, Unexpected::Float(_)) => visit(self.visitor),
            (
                Wanted::Anything | Wanted::Number | Wanted::Integer(..),
                Unexpected::Signed(_) | Unexpected::Unsigned(_),
            ) => visit(self.visitor),
            _ => Err(E::invalid_type(found, &self)),
        }
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Coerce<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.wanted {
            Wanted::Anything => return self.visitor.expecting(f),
            Wanted::Text => "a string",
            Wanted::Flag => "true or false",
            Wanted::Integer(0, highest) => return write!(f, "a whole number from 0 to {highest}"),
            Wanted::Integer(..) => "a whole number",
            Wanted::Number => "a number",
            Wanted::List => "a list",
            Wanted::Map | Wanted::Fields(_) => "a map",
        })
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<V::Value, E> {
        self.scalar(value, Unexpected::Bool(value), |visitor| visitor.visit_bool(value))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<V::Value, E> {
        if matches!(self.wanted, Wanted::Integer(lowest, highest) if !(lowest..=highest).contains(&value)) {
            return Err(E::invalid_value(Unexpected::Signed(value), &self));
        }
        self.scalar(value, Unexpected::Signed(value), |visitor| visitor.visit_i64(value))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<V::Value, E> {
        if let Ok(value) = i64::try_from(value) {
            return self.visit_i64(value);
        }
        self.scalar(value, Unexpected::Unsigned(value), |visitor| visitor.visit_u64(value))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<V::Value, E> {
        if matches!(self.wanted, Wanted::Integer(..)) && value == (value as i64) as f64 {
            return self.visit_i64(value as i64);
        }
        self.scalar(value, Unexpected::Float(value), |visitor| visitor.visit_f64(value))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<V::Value, E> {
        match self.wanted {
            Wanted::Anything | Wanted::Text => self.visitor.visit_str(text),
            Wanted::Flag if let Ok(flag) = text.parse() => self.visitor.visit_bool(flag),
            Wanted::Integer(..) if let Ok(number) = text.parse() => self.visit_i64(number),
            Wanted::Number if let Ok(number) = text.parse() => self.visitor.visit_f64(number),
            // The text is not quoted: it may be a misplaced secret.
            _ => Err(E::invalid_type(Unexpected::Other("a string"), &self)),
        }
    }

    fn visit_unit<E: Error>(self) -> Result<V::Value, E> {
        match self.wanted {
            Wanted::Anything => self.visitor.visit_unit(),
            Wanted::Text => self.visitor.visit_str(""),
            Wanted::Flag => self.visitor.visit_bool(false),
            Wanted::Integer(..) | Wanted::Number => self.visitor.visit_u64(0),
            Wanted::List => self.visitor.visit_seq(SeqDeserializer::new(std::iter::empty::<()>())),
            Wanted::Map | Wanted::Fields(_) => {
                self.visitor.visit_map(MapDeserializer::new(std::iter::empty::<((), ())>()))
            }
        }
    }

    fn visit_none<E: Error>(self) -> Result<V::Value, E> {
        self.visitor.visit_none()
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        self.visitor.visit_some(Lenient { inner, strict: self.strict })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, inner: A) -> Result<V::Value, A::Error> {
        match self.wanted {
            Wanted::Anything | Wanted::List => self.visitor.visit_seq(Lenient { inner, strict: self.strict }),
            _ => Err(A::Error::invalid_type(Unexpected::Other("a list"), &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, inner: A) -> Result<V::Value, A::Error> {
        let known = match self.wanted {
            Wanted::Fields(fields) => self.strict.then_some(fields),
            Wanted::Anything | Wanted::Map => None,
            _ => return Err(A::Error::invalid_type(Unexpected::Other("a map"), &self)),
        };
        self.visitor.visit_map(Entries { inner, known, strict: self.strict })
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Lenient<A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, inner: S) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_element_seed(Lenient { inner, strict: self.strict })
    }
}

struct Entries<A> {
    inner: A,
    /// The only keys that may appear, if they are checked.
    known: Option<&'static [&'static str]>,
    strict: bool,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entries<A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        let Some(known) = self.known else { return self.inner.next_key_seed(seed) };
        match self.inner.next_key::<String>()? {
            None => Ok(None),
            Some(key) if known.contains(&key.as_str()) => seed.deserialize(key.into_deserializer()).map(Some),
            // Failing on the value rather than the key puts the key in the error's path.
            Some(key) => self.inner.next_value_seed(Refusal(unknown("field", &key, known))).map(|()| None),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, inner: S) -> Result<S::Value, A::Error> {
        self.inner.next_value_seed(Lenient { inner, strict: self.strict })
    }
}

struct Refusal(String);

impl<'de> DeserializeSeed<'de> for Refusal {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, _: D) -> Result<(), D::Error> {
        Err(D::Error::custom(self.0))
    }
}

/// Says that `word` is no known `what`, and names the nearest known one, or else all of them.
pub(crate) fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    let word: String = word.chars().take(80).collect();
    let distance = |each: &str| strsim::damerau_levenshtein(&word.to_lowercase(), &each.to_lowercase());
    match known.iter().min_by_key(|each| distance(each)).filter(|each| distance(each) <= each.len().div_ceil(3)) {
        Some(nearest) => format!("unknown {what} `{word}`; did you mean `{nearest}`?"),
        None => format!("unknown {what} `{word}`; expected one of {}", known.join(", ")),
    }
}
