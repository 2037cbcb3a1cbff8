//! What one machine may cost.
//!
//! Whoever writes to a watched namespace shares the daemons with every other tenant. So each limit here applies
//! to the sum of a machine's layers, and not to one object, which could be named many times.

use serde_json::Value;

use crate::{Diagnostic, Reason};

/// The most BootProfiles that may select one machine.
pub const MAX_PROFILES: usize = 128;
/// The most configs that one machine's `ignitionFrom` lists may bring in.
pub const MAX_SOURCES: usize = 128;
/// The most that a machine's BootConfig, profiles and sources may hold, with YAML aliases expanded.
pub const MACHINE_SIZE: Size = Size {
    bytes: 16 << 20,
    nodes: 200_000,
};
/// The most that the NMState of a machine's layers may hold. It is lower than [`MACHINE_SIZE`], because the
/// nmstate crate compares entries in pairs.
pub(crate) const NMSTATE_SIZE: Size = Size {
    bytes: 1 << 20,
    nodes: 30_000,
};
/// The most entries of one tree of local files, and the most files that one templated path may match.
pub const MAX_TREE_ENTRIES: usize = 10_000;
/// The most MiB that the gzip payloads of a machine's layers may decompress to.
pub const MAX_GZIP_MIB: u64 = 64;
/// The most hostnames and addresses of one machine, which the duplicate check keeps in memory.
pub const MAX_CLAIMS: usize = 1024;
/// The most addresses that one machine may take from pools.
pub(crate) const MAX_POOL_ADDRESSES: usize = 32;
/// The most problems that are kept for one object or one machine.
pub const MAX_PROBLEMS: usize = 100;

/// How large a JSON or YAML value is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{} MiB or {nodes} keys and values", bytes >> 20)]
pub struct Size {
    /// The length of its keys and strings.
    pub bytes: usize,
    /// The number of its keys and values.
    pub nodes: usize,
}

impl Size {
    /// Measures a value.
    pub fn of(value: &Value) -> Self {
        let mut size = Self::default();
        size.add(value);
        size
    }

    fn add(&mut self, value: &Value) {
        self.nodes += 1;
        match value {
            Value::String(text) => self.bytes += text.len(),
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::Object(map) => {
                for (key, item) in map {
                    self.nodes += 1;
                    self.bytes += key.len();
                    self.add(item);
                }
            }
            _ => {}
        }
    }

    /// Returns what is left of this allowance after `used`, or `None` if that does not fit.
    pub fn checked_sub(self, used: Self) -> Option<Self> {
        Some(Self {
            bytes: self.bytes.checked_sub(used.bytes)?,
            nodes: self.nodes.checked_sub(used.nodes)?,
        })
    }
}

/// Returns the error for the layer or source with which a machine passes [`MACHINE_SIZE`].
pub fn machine_too_large() -> Diagnostic {
    let message =
        format!("with this, a machine's layers and sources pass their limit of {MACHINE_SIZE}");
    let fix = "use fewer or smaller ones and fewer YAML aliases, and serve large files from an https: URL";
    Diagnostic::error(Reason::LimitExceeded, "", message, fix)
}

/// Returns the error for the source with which a machine passes [`MAX_SOURCES`].
pub fn too_many_sources() -> Diagnostic {
    let message =
        format!("with this, a machine's sources pass their limit of {MAX_SOURCES} configs");
    Diagnostic::error(Reason::LimitExceeded, "", message, "join some")
}

/// Keeps at most [`MAX_PROBLEMS`], errors before warnings, and adds one that says so if any is left out.
pub fn truncate(problems: &mut Vec<Diagnostic>) {
    if problems.len() <= MAX_PROBLEMS {
        return;
    }
    problems.sort_by_key(|problem| !problem.is_error());
    problems.truncate(MAX_PROBLEMS + 1);
    problems.shrink_to_fit();
    if let Some(last) = problems.last_mut() {
        let message = format!("there are more problems than the {MAX_PROBLEMS} that are listed");
        *last = Diagnostic {
            severity: last.severity,
            ..Diagnostic::error(Reason::TooManyProblems, "", message, "fix those first")
                .of(&last.object)
        };
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_and_values_are_counted() {
        let size = Size::of(&json!({"ab": ["cde", 1, null]}));
        assert_eq!((size.bytes, size.nodes), (5, 6));
    }

    #[test]
    fn no_number_of_warnings_displaces_an_error() {
        let mut problems = vec![Diagnostic::warning("Doubtful", "", "", ""); 5 * MAX_PROBLEMS];
        problems.push(Diagnostic::error("Bad", "", "", ""));
        truncate(&mut problems);
        assert_eq!(problems.len(), MAX_PROBLEMS + 1);
        assert_eq!(problems[0].reason, "Bad");
        let last = &problems[MAX_PROBLEMS];
        assert_eq!((last.reason, last.is_error()), ("TooManyProblems", false));
    }
}
