//! A config as it was read from a user's text.

use kindling_schemas::FieldPath;
use kindling_schemas::butane::Translation;
use kindling_schemas::ignition::Config;

/// A config, and the way back to what the user wrote.
pub(crate) struct Document {
    pub(crate) config: Config,
    pub(crate) keys: Keys,
}

/// How the path of an entry leads to its key in a document.
pub(crate) enum Keys {
    Same,
    Butane(Box<Translation>),
    Unknown,
}

impl Keys {
    /// Returns the key of the entry at `path`, if that is known, for a document at the field `top`.
    pub(crate) fn find(&self, top: &FieldPath, path: &str) -> Option<FieldPath> {
        match self {
            Self::Same => Some(top.join(path)),
            Self::Butane(translation) => Some(top.join(translation.origin(path))),
            Self::Unknown => None,
        }
    }
}
