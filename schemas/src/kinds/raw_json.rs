//! A free-form object inside a spec.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::text::Text;
use crate::template;

/// A JSON object. It is held as compact text, which takes a tenth of the memory of a tree of values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, JsonSchema)]
#[schemars(with = "Value", description = "")]
#[schemars(extend("type" = "object", "x-kubernetes-preserve-unknown-fields" = true))]
pub struct RawJson {
    text: Text,
    /// The entries that [`template::take_fixed_entries`] took out of `text` before its templates were expanded.
    fixed: Option<Text>,
}

impl RawJson {
    /// Parses the text.
    pub fn to_value(&self) -> Value {
        let mut value = parse(&self.text);
        if let Some(fixed) = &self.fixed {
            template::put_back(&mut value, parse(fixed));
        }
        value
    }

    /// Returns the config that other machines may have too: the entries that had no template, or else all of it.
    pub fn fixed_part(&self) -> Self {
        Self {
            text: self.fixed.as_ref().unwrap_or(&self.text).clone(),
            fixed: None,
        }
    }

    /// Returns the config that [`Self::fixed_part`] leaves out, if there is any.
    pub fn templated_part(&self) -> Option<Value> {
        let mut value = self.fixed.as_ref().map(|_| parse(&self.text))?;
        template::close_gaps(&mut value);
        Some(value)
    }

    /// Joins this expanded config with the entries that were taken out of it.
    pub(super) fn with_fixed_part(self, fixed: &Self) -> Self {
        let fixed = Some(fixed.text.clone());
        Self { fixed, ..self }
    }

    /// Returns the length of the text.
    pub fn size(&self) -> usize {
        let texts = self.fixed.iter().chain([&self.text]);
        texts.map(|text| text.as_str().len()).sum()
    }

    /// Returns whether both come from one parse.
    #[cfg(test)]
    pub(crate) fn shares_text_with(&self, other: &Self) -> bool {
        std::ptr::eq(self.text.as_str(), other.text.as_str())
    }

    /// Returns whether the object has no fields.
    pub fn is_empty(&self) -> bool {
        self.text.as_str() == "{}"
    }
}

fn parse(text: &Text) -> Value {
    // The text came from a value. Should it be too deep to read again, null is refused by every reader.
    serde_json::from_str(text.as_str()).unwrap_or_default()
}

impl From<&Value> for RawJson {
    fn from(value: &Value) -> Self {
        Self {
            text: value.to_string().into(),
            fixed: None,
        }
    }
}

impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Map::deserialize(deserializer).map(|map| Self::from(&Value::Object(map)))
    }
}
