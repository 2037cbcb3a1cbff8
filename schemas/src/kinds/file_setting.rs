//! An item of the `files` setting. The comments on the fields are what `kubectl explain` shows.

use schemars::JsonSchema;
use serde::Deserialize;

use super::settings::{IgnitionSource, ONE_SOURCE};
use super::text::Text;
use crate::json_schema::{Rule, require};

#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = require(ONE_CONTENT))]
pub(crate) struct FileSetting {
    /// The file's absolute path on the machine.
    #[schemars(length(max = 4096), transform = require(ABSOLUTE))]
    pub(crate) path: String,
    /// The file's text. Give this or contentFrom, unless the item only changes an earlier layer's mode or owner.
    #[schemars(with = "Option<String>")]
    pub(crate) content: Option<Text>,
    /// Where the file's bytes are kept. A Secret or ConfigMap needs the label kindling.dev/source: "true".
    #[schemars(transform = require(ONE_SOURCE))]
    pub(crate) content_from: Option<IgnitionSource>,
    /// The file's mode in octal, as 0644 or "0644". Default: 0644, or 0600 for a Secret's content.
    pub(crate) mode: Option<Mode>,
    /// The file's owner, as USER or USER:GROUP, by name or number. Default: root.
    pub(crate) owner: Option<String>,
}

/// A file's mode as it was written.
#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "a file's mode must be a number such as 0644, or text such as \"0644\""
)]
#[schemars(with = "serde_json::Value", extend("x-kubernetes-int-or-string" = true))]
pub enum Mode {
    /// The mode's value. YAML has already read `0644` as octal.
    Number(i64),
    /// Text that should be octal digits.
    Text(String),
}

const ABSOLUTE: Rule = Rule {
    cel: "self.startsWith('/')",
    hint: "give an absolute path, such as /etc/motd",
};
const ONE_CONTENT: Rule = Rule {
    cel: "!(has(self.content) && has(self.contentFrom))",
    hint: "give either content or contentFrom",
};
