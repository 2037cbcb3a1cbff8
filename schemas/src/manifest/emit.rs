//! Writes block YAML that means the same under YAML 1.1, which kubectl reads, and 1.2.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

use crate::ascii::is_alphanumeric_or;

/// Returns one document, with no `---`, that ends in a newline.
pub fn to_yaml(value: &Value) -> String {
    let options = serde_saphyr::ser_options! {
        folded_wrap_chars: usize::MAX,
    };
    // This cannot fail, because the options are valid and YAML can express any JSON.
    serde_saphyr::to_string_with_options(&QuotedUnlessPlain(value), options).unwrap_or_default()
}

/// Quotes more strings than YAML needs, such as a URL with an IPv6 address or a token that starts with a digit.
/// A served kubeconfig is written here, and its bytes must not differ between the replicas of two releases.
struct QuotedUnlessPlain<'a>(&'a Value);

impl Serialize for QuotedUnlessPlain<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if !text.contains('\n') && !is_plain(text) => {
                DoubleQuoted(text).serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Self)),
            Value::Object(map) => {
                serializer.collect_map(map.iter().map(|(key, value)| (key, Self(value))))
            }
            other => other.serialize(serializer),
        }
    }
}

fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && is_alphanumeric_or(text, " -_./:=+,()@;'")
}
