//! Gives Butane's translator the files that were read for a config.

use std::sync::Arc;

use super::{LocalFiles, TreeEntry};
use crate::{Diagnostic, butane};

impl butane::LocalFiles for LocalFiles {
    fn file(&self, path: &str) -> Result<Arc<[u8]>, Diagnostic> {
        Ok(LocalFiles::file(self, path)?.bytes.clone())
    }

    fn tree(&self, path: &str) -> Result<Vec<TreeEntry>, Diagnostic> {
        let all = LocalFiles::tree(self, path)?.iter();
        let below = all.filter(|entry| !entry.path.is_empty());
        Ok(below.cloned().collect())
    }
}
