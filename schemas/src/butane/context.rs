//! What the steps of one translation share.

use std::sync::Arc;

use super::local::{LocalFiles, relative};
use super::node::Node;
use super::version::{Feature, Version};
use crate::file_tree::TreeEntry;
use crate::limits::Size;
use crate::{Diagnostic, Reason};

/// The most that local files may bring into one config. A file counts each time that it is named. The nodes are
/// the entries of trees and the lines of key files.
const LOCAL_SIZE: Size = Size {
    bytes: 64 << 20,
    nodes: 20_000,
};

/// Whether the translator compresses what `inline`, `local` and `trees` bring in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// It uses gzip where that is shorter and the version allows it, as Butane does.
    WhereShorter,
    /// It compresses nothing, which costs less time, and which every Ignition spec can express.
    Never,
}

pub(super) struct Context<'a> {
    pub(super) version: Version,
    pub(super) compression: Compression,
    pub(super) problems: Vec<Diagnostic>,
    files: &'a dyn LocalFiles,
    /// What is left of [`LOCAL_SIZE`]. Once that is passed, no more is read.
    allowance: Option<Size>,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        version: Version,
        files: &'a dyn LocalFiles,
        compression: Compression,
    ) -> Self {
        Self {
            version,
            compression,
            problems: Vec::new(),
            files,
            allowance: Some(LOCAL_SIZE),
        }
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        self.version.has(feature)
    }

    pub(super) fn report(&mut self, problem: Diagnostic) {
        self.problems.push(problem);
    }

    /// Returns how much local files have brought in.
    pub(super) fn local_size(&self) -> Size {
        let spent = self.allowance.and_then(|left| LOCAL_SIZE.checked_sub(left));
        spent.unwrap_or(LOCAL_SIZE)
    }

    /// Reads the file that a value names.
    pub(super) fn file(&mut self, name: &Node) -> Option<Arc<[u8]>> {
        self.allowance?;
        if name.text("").is_empty() {
            let hint = "give the path of a file, or remove it";
            self.report(name.error(Reason::InvalidPath, "", "is empty", hint));
            return None;
        }
        let bytes = self
            .files
            .file(relative(name))
            .map_err(|error| self.report(error.under(&name.origin)))
            .ok()?;
        self.spend(name, bytes.len(), 0)?;
        Some(bytes)
    }

    /// Reads a file that must be text, without the byte-order mark that an editor may have given it.
    pub(super) fn text_file(&mut self, name: &Node) -> Option<String> {
        let bytes = self.file(name)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let message = "the file is not UTF-8 text";
            self.report(name.error(Reason::InvalidEncoding, "", message, "save it as UTF-8"));
            return None;
        }
        Some(text.into_owned())
    }

    /// Lists the folder that a value names. The caller spends what it uses of it.
    pub(super) fn tree(&mut self, name: &Node) -> Option<Vec<TreeEntry>> {
        self.allowance?;
        self.files
            .tree(relative(name))
            .map_err(|error| self.report(error.under(&name.origin)))
            .ok()
    }

    /// Counts what a local file brings in, and returns `None` past the limit.
    pub(super) fn spend(&mut self, cause: &Node, bytes: usize, nodes: usize) -> Option<()> {
        self.allowance = self.allowance?.checked_sub(Size { bytes, nodes });
        if self.allowance.is_none() {
            let message = format!(
                "with this, the config's local files pass their limit of {} MiB or {} entries",
                LOCAL_SIZE.bytes >> 20,
                LOCAL_SIZE.nodes
            );
            let hint = "serve large files from an https: URL";
            self.report(cause.error(Reason::LimitExceeded, "", message, hint));
        }
        self.allowance.map(drop)
    }
}
