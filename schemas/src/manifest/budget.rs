//! Limits on how much YAML is read, with aliases expanded.

use crate::limits::Size;

/// The largest file that is read, also with its aliases expanded.
pub const MAX_BYTES: usize = 64 << 20;
/// The most keys and values in one file, with its aliases expanded.
const MAX_NODES: usize = 4_000_000;

/// The bytes and nodes that one file, or several texts together, may expand to. A node is a key or a value.
///
/// A text costs its own length and nodes, and each alias costs those of its anchor again. The cost is counted
/// while parsing, so a text that passes a limit is refused before any alias is expanded.
#[derive(Clone, Debug)]
pub struct Budget {
    max_bytes: usize,
    max_nodes: usize,
    bytes: usize,
    nodes: usize,
}

impl Budget {
    /// Makes a budget of which nothing is spent.
    pub fn new(max_bytes: usize, max_nodes: usize) -> Self {
        Self {
            max_bytes,
            max_nodes,
            bytes: 0,
            nodes: 0,
        }
    }

    pub(super) fn for_file() -> Self {
        Self::new(MAX_BYTES, MAX_NODES)
    }

    /// Returns whether a text has passed a limit. Every later text is then refused too.
    pub fn is_exceeded(&self) -> bool {
        self.bytes > self.max_bytes || self.nodes > self.max_nodes
    }

    /// Returns what is spent.
    pub fn spent(&self) -> Size {
        Size {
            bytes: self.bytes,
            nodes: self.nodes,
        }
    }

    /// Adds to what is spent. The error names the limit that this passes.
    pub fn spend(&mut self, bytes: usize, nodes: usize) -> Result<(), String> {
        self.bytes = self.bytes.saturating_add(bytes);
        self.nodes = self.nodes.saturating_add(nodes);
        if self.bytes > self.max_bytes {
            let limit = match self.max_bytes {
                bytes if bytes.is_multiple_of(1 << 20) => format!("{} MiB", bytes >> 20),
                bytes if bytes.is_multiple_of(1 << 10) => format!("{} KiB", bytes >> 10),
                bytes => format!("{bytes} bytes"),
            };
            return Err(format!("the text expands past the limit of {limit}"));
        }
        if self.nodes > self.max_nodes {
            let limit = self.max_nodes;
            return Err(format!(
                "the text passes the limit of {limit} keys and values"
            ));
        }
        Ok(())
    }
}
