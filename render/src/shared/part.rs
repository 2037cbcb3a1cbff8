//! Reads the part of a setting or a source that has no template.

use std::sync::Arc;

use kindling_schemas::butane::{is_butane, read_template_output};
use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::ignition::{self, Config};
use kindling_schemas::kinds::RawJson;
use kindling_schemas::limits::MACHINE_SIZE;
use kindling_schemas::local::LocalFiles;
use kindling_schemas::resolve::ResolvedFile;
use kindling_schemas::template::{holds_template, take_fixed_entries};
use kindling_schemas::world::{MachineInputs, Source};
use kindling_schemas::{Diagnostic, manifest};
use serde_json::Value;

use super::entries::SharedEntries;
use crate::budget::Budget;
use crate::origin::Origins;
use crate::{butane, butane_keys, files, layering, source};

/// The two settings that hold a config.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Format {
    Butane { is_templated: bool },
    Ignition,
}

impl Format {
    /// Reads a part of such a setting. The problems are those of a config with no other entries.
    pub(crate) fn read(
        self,
        mut value: Value,
        files: &LocalFiles,
        budget: &mut Budget,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<Config> {
        let mut found = Vec::new();
        let config = match self {
            Self::Butane { is_templated } => {
                if is_templated {
                    read_template_output(&mut value);
                }
                butane::read(&value, files, budget, &mut found).map(|(config, _)| config)
            }
            Self::Ignition => {
                let parsed = layering::parse(&value, "", &mut budget.gzip, &mut found);
                butane_keys::refuse(&mut found);
                parsed.map(|(config, _)| config)
            }
        };
        problems.extend(found);
        config
    }
}

/// What one setting or source gives to every machine that has it. It has no error.
pub(crate) struct SharedPart {
    pub(crate) documents: Vec<SharedDocument>,
    /// What reading it has cost, which counts against each machine's limits.
    pub(crate) spent: Budget,
    /// The length of its text, with that of the files which it names.
    pub(super) bytes: usize,
}

/// One config of a [`SharedPart`].
pub(crate) struct SharedDocument {
    pub(crate) entries: Arc<SharedEntries>,
    /// The config without those entries. It is small, so each machine merges a copy.
    pub(crate) rest: Config,
    /// The part of a source's document that each machine must expand and read, with gaps for the fixed entries.
    pub(crate) templated: Option<Value>,
}

impl SharedDocument {
    fn new(mut config: Config, templated: Option<Value>) -> Option<Self> {
        Some(Self {
            entries: Arc::new(SharedEntries::take_from(&mut config)?),
            rest: config,
            templated,
        })
    }
}

impl SharedPart {
    pub(super) fn of_setting(json: &RawJson, format: Format, files: &LocalFiles) -> Option<Self> {
        let (mut spent, mut problems) = (Budget::new(MACHINE_SIZE), Vec::new());
        let config = format.read(json.to_value(), files, &mut spent, &mut problems);
        let config = config.filter(|_| !has_errors(&problems))?;
        Self::new(vec![SharedDocument::new(config, None)?], spent, json.size())
    }

    pub(super) fn of_source(source: &Source, is_templated: bool) -> Option<Self> {
        let (mut spent, mut problems) = (Budget::new(MACHINE_SIZE), Vec::new());
        let values = manifest::documents_within(source.bytes(), &mut spent.text).ok()?;
        spent.documents = values.len();
        let mut documents = Vec::new();
        for mut value in values {
            let mut templated = None;
            if is_templated && holds_template(&value) {
                let fixed = take_fixed_entries(&mut value)?;
                templated = Some(std::mem::replace(&mut value, fixed));
            }
            if is_templated && is_butane(&value) {
                read_template_output(&mut value);
            }
            let read = source::document(&value, &source.local_files(), &mut spent, &mut problems)?;
            if has_errors(&problems)
                || spent.exceeded().is_some()
                || source::is_pointer(&read.config, source)
            {
                return None;
            }
            documents.push(SharedDocument::new(read.config, templated)?);
        }
        Self::new(documents, spent, 0)
    }

    pub(super) fn of_files(
        items: &[&ResolvedFile],
        inputs: &MachineInputs,
        bytes: usize,
    ) -> Option<Self> {
        let mut problems = Vec::new();
        let mut configs = files::render(items, inputs, &mut Origins::default(), &mut problems);
        if has_errors(&problems) {
            return None;
        }
        let config = configs
            .pop()
            .map_or_else(ignition::empty, |(config, _)| config);
        let documents = vec![SharedDocument::new(config, None)?];
        Self::new(documents, Budget::new(MACHINE_SIZE), bytes)
    }

    /// `bytes` is the length of the text that `spent` has not counted.
    fn new(documents: Vec<SharedDocument>, spent: Budget, bytes: usize) -> Option<Self> {
        (!documents.is_empty() && spent.exceeded().is_none()).then(|| Self {
            documents,
            bytes: bytes + spent.text.spent().bytes,
            spent,
        })
    }
}
