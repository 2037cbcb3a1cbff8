//! Text of any length that costs nothing to copy or to hash.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::Deserialize;

use crate::Digest;

/// A string with its digest. A profile's text is met again for each of its machines, and must not be read each time.
#[derive(Clone, PartialEq, Eq, Deserialize, derive_more::Debug)]
// Only the length is shown, because the text may hold credentials.
#[debug("{} bytes", self.as_str().len())]
#[serde(from = "String")]
pub(crate) struct Text(Arc<(Digest, Box<str>)>);

impl Text {
    pub(crate) fn as_str(&self) -> &str {
        &self.0.1
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(Arc::new((Digest::of_fields(&text), text.into())))
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.0.hash(state);
    }
}
