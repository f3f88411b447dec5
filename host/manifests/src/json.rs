//! Streams JSON: one value or many, with the items of a list taken one at a time.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::error::{Fault, bare_message, newlines};
use super::lists::Lists;
use super::text::{Position, Text};

/// Whether `head`, which may stop anywhere, is JSON as far as it goes.
pub(crate) fn starts_well(head: &str) -> bool {
    let mut values = serde_json::Deserializer::from_str(head).into_iter::<IgnoredAny>();
    values.find_map(Result::err).is_none_or(|error| error.is_eof())
}

pub(crate) fn read(text: Text<'_>, position: &Position, lists: &mut Lists<'_>) -> Result<(), Fault> {
    let mut parser = serde_json::Deserializer::from_reader(text);
    let mut reader = Reader { position, lists, fault: None };
    loop {
        // `end` fails with a syntax error when another value follows, and consumes none of it.
        let outcome = match parser.end() {
            Ok(()) => return Ok(()),
            Err(error) if error.is_io() => Err(error),
            Err(_) => de::Deserializer::deserialize_any(&mut parser, &mut reader),
        };
        if let Err(error) = outcome {
            return Err(reader.fault.unwrap_or_else(|| syntax_fault(&error, position)));
        }
    }
}

fn syntax_fault(error: &serde_json::Error, position: &Position) -> Fault {
    let cause = bare_message(error);
    match error.classify() {
        serde_json::error::Category::Io => Fault::new(position.line(), cause),
        serde_json::error::Category::Eof => {
            Fault::new(error.line(), "the JSON stops in mid-value; was the file cut short?")
        }
        _ => Fault::new(error.line(), format!("not valid JSON at column {}: {cause}", error.column())),
    }
}

struct Reader<'a, 'b> {
    position: &'a Position,
    lists: &'a mut Lists<'b>,
    /// Why reading stopped, if not for the syntax. serde's errors cannot carry it.
    fault: Option<Fault>,
}

impl Reader<'_, '_> {
    fn pass_on<E: de::Error>(&mut self, outcome: Result<(), Fault>) -> Result<(), E> {
        self.position.end_object();
        outcome.map_err(|fault| {
            self.fault = Some(fault);
            E::custom("stopped")
        })
    }

    /// The line on which the value that was just read began.
    fn start_of(&self, value: &RawValue) -> usize {
        self.position.line().saturating_sub(newlines(value.get()))
    }

    fn items<'de, A: SeqAccess<'de>>(&mut self, mut items: A, envelope: &str) -> Result<(), A::Error> {
        let outcome = self.lists.start_list(envelope, self.position.line());
        self.pass_on(outcome)?;
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            let outcome = self.lists.item(item.get(), self.start_of(&item));
            self.pass_on(outcome)?;
        }
        Ok(())
    }
}

impl<'de> Visitor<'de> for &mut Reader<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a Kubernetes object or a list of them")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        self.items(items, "{}")?;
        let outcome = self.lists.end_list("{}", self.position.line());
        self.pass_on(outcome)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let first_line = self.position.line();
        let (mut json, mut line, mut is_list) = (String::from("{"), first_line, false);
        while let Some(key) = fields.next_key::<String>()? {
            if key == "items" {
                is_list |= fields.next_value_seed(Items { reader: self, envelope: format!("{json}}}") })?;
                continue;
            }
            let value: Box<RawValue> = fields.next_value()?;
            if json.len() > 1 {
                json.push(',');
            }
            if !is_list {
                json.extend((line..self.start_of(&value)).map(|_| '\n'));
                line = self.position.line();
            }
            json.extend([serde_json::Value::from(key).to_string().as_str(), ":", value.get()]);
        }
        json.push('}');
        let outcome =
            if is_list { self.lists.end_list(&json, first_line) } else { self.lists.value(&json, first_line) };
        self.pass_on(outcome)
    }
}

/// The value of a top-level `items`. It yields whether that made the object a list.
struct Items<'r, 'a, 'b> {
    reader: &'r mut Reader<'a, 'b>,
    envelope: String,
}

impl<'de> DeserializeSeed<'de> for Items<'_, '_, '_> {
    type Value = bool;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_, '_, '_> {
    type Value = bool;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of objects in `items`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<bool, A::Error> {
        self.reader.items(items, &self.envelope).map(|()| true)
    }

    fn visit_unit<E: de::Error>(self) -> Result<bool, E> {
        Ok(true)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<bool, A::Error> {
        IgnoredAny::deserialize(de::value::MapAccessDeserializer::new(fields)).map(|_| false)
    }
}
