//! Reads a layer's `butane` or `ignition`.

use kindling_schemas::Diagnostic;
use kindling_schemas::local::LocalFiles;
use serde_json::Value;

use crate::budget::Budget;
use crate::document::Document;
use crate::{butane, butane_keys, layering};

/// The two settings that hold a config.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Format {
    Butane { is_templated: bool },
    Ignition,
}

impl Format {
    /// Reads such a setting, or a part of it. The problems name the keys of `value`, and no object.
    pub(crate) fn read(
        self,
        value: &mut Value,
        files: &LocalFiles,
        budget: &mut Budget,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<Document> {
        match self {
            Self::Butane { is_templated } => {
                butane::read(value, is_templated, files, budget, problems)
            }
            Self::Ignition => {
                let earlier = problems.len();
                let parsed = layering::parse(value, "", &mut budget.gzip, problems);
                butane_keys::refuse(&mut problems[earlier..]);
                parsed
            }
        }
    }
}
