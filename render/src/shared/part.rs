//! Reads the part of a setting or a source that has no template.

use std::sync::Arc;

use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::ignition::{self, Config};
use kindling_schemas::kinds::RawJson;
use kindling_schemas::limits::MACHINE_SIZE;
use kindling_schemas::local::LocalFiles;
use kindling_schemas::manifest;
use kindling_schemas::resolve::ResolvedFile;
use kindling_schemas::template::{holds_template, take_fixed_entries};
use kindling_schemas::world::{MachineInputs, Source};
use serde_json::Value;

use super::entries::SharedEntries;
use crate::budget::Budget;
use crate::origin::Origins;
use crate::setting::Format;
use crate::{files, source};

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
        let mut spent = Budget::new(MACHINE_SIZE);
        let mut problems = Vec::new();
        let read = format.read(&mut json.to_value(), files, &mut spent, &mut problems);
        let config = read.filter(|_| !has_errors(&problems))?.config;
        Self::new(vec![SharedDocument::new(config, None)?], spent, json.size())
    }

    pub(super) fn of_source(source: &Source, is_templated: bool) -> Option<Self> {
        let mut spent = Budget::new(MACHINE_SIZE);
        let mut problems = Vec::new();
        let values = manifest::documents_within(source.bytes(), &mut spent.text).ok()?;
        spent.documents = values.len();
        let mut documents = Vec::new();
        for mut value in values {
            let mut templated = None;
            if is_templated && holds_template(&value) {
                let fixed = take_fixed_entries(&mut value)?;
                templated = Some(std::mem::replace(&mut value, fixed));
            }
            let read =
                source::document(&mut value, source, is_templated, &mut spent, &mut problems)?;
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

#[cfg(test)]
mod tests {
    use kindling_schemas::kinds::Kind;
    use kindling_schemas::world::{Change, PoolAccess};
    use kindling_schemas::{Key, World, names};
    use serde_json::json;

    use super::*;

    fn is_shared(text: &str) -> bool {
        let metadata = json!({"name": "m", "namespace": "lab", "labels": {names::SOURCE: "true"}});
        let spec = json!({"ignitionFrom": [{"configMapKeyRef": {"name": "m", "key": "text"}}]});
        let config_map = json!({"metadata": metadata, "data": {"text": text}});
        let config = json!({"metadata": metadata, "spec": spec});
        let mut world = World::new(PoolAccess {
            namespaces: Default::default(),
            everywhere: true,
        });
        world.apply([
            Change::Put(Kind::ConfigMap.decode(&config_map)),
            Change::Put(Kind::BootConfig.decode(&config)),
        ]);
        let inputs = world.inputs(world.get(&Key::new("lab", "m")).unwrap());
        SharedPart::of_source(&inputs.sources[0], false).is_some()
    }

    #[test]
    fn an_ignition_document_refuses_only_its_own_butane_keys() {
        let butane = "variant: fcos\nversion: 1.5.0\n";
        let ignition = "ignition:\n  version: 3.4.0\n";
        let unknown = "no_such_key: 1\n";
        assert!(is_shared(&format!("{butane}{unknown}---\n{ignition}")));
        assert!(!is_shared(&format!("{butane}---\n{ignition}{unknown}")));
    }
}
