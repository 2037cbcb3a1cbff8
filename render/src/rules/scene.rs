//! What a rule looks at, and what it answers.

use kindling_schemas::ignition::Config;
use kindling_schemas::kinds::settings::Os;
use kindling_schemas::resolve::HostSettings;

use super::index::{Index, Node};
use crate::entries::EntryId;

/// The machine that a config is judged for.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    /// Without it, only the rules that hold on every image apply.
    pub(super) os: Option<Os>,
    pub(super) host: Option<&'a HostSettings>,
}

impl<'a> Target<'a> {
    /// A plain Ignition file does not say which image it is for.
    pub(crate) const UNKNOWN: Self = Self {
        os: None,
        host: None,
    };

    /// A machine with no settings.
    pub(crate) const DEFAULT: Self = Self {
        os: Some(Os::CoreOS),
        host: None,
    };

    pub(crate) fn of(host: &'a HostSettings) -> Self {
        Self {
            os: Some(host.os.as_ref().map_or(Os::CoreOS, |os| os.value)),
            host: Some(host),
        }
    }
}

/// A merged config, of which some entries are to be judged.
pub(super) struct Scene<'a> {
    pub(super) target: Target<'a>,
    /// The entries to judge.
    pub(super) judged: &'a Index,
    /// The pool's entries, which are only looked up. One that `judged` has too is out of date here.
    pub(super) pool: &'a Index,
    /// The merged config, which may lack the pool's files and units.
    pub(super) config: &'a Config,
    /// Whether the Machine Config Operator gives the machine an `ip=` argument.
    pub(super) operator_sets_ip: bool,
}

impl Scene<'_> {
    pub(super) fn node(&self, path: &str) -> Option<&Node> {
        let judged = self.judged.nodes.get(path);
        judged.or_else(|| self.pool.nodes.get(path))
    }
}

/// What a rule has found.
pub(super) struct Finding {
    /// The entry to blame.
    pub(super) entry: EntryId,
    /// The field of that entry.
    pub(super) field: &'static str,
    pub(super) message: String,
    pub(super) hint: String,
}

impl Finding {
    /// Makes a finding about where a node is.
    pub(super) fn at(node: &Node, message: String, hint: impl Into<String>) -> Self {
        Self {
            entry: node.entry.clone(),
            field: "",
            message,
            hint: hint.into(),
        }
    }
}

/// Returns the rest of `path`, if it is `directory` or lies below it. The rest is empty or starts with a slash.
pub(super) fn within<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(directory)?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}
