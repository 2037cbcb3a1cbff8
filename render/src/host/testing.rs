//! Renders settings given as JSON, and decodes the result for tests to compare.

use std::collections::BTreeMap;
use std::sync::Arc;

use kindling_schemas::kinds::{Kind, Settings};
use kindling_schemas::resolve::ResolvedMachine;
use kindling_schemas::{Diagnostic, Key, ObjectRef};
use serde_json::Value;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Host {
    /// Mode and text, by path.
    pub(super) files: BTreeMap<String, (i64, String)>,
    pub(super) keys: Vec<String>,
    pub(super) parts: Vec<(usize, String)>,
    pub(super) problems: Vec<Diagnostic>,
}

/// Each layer's object is named for its index.
pub(super) fn resolved(layers: impl IntoIterator<Item = Value>) -> ResolvedMachine {
    let mut machine = ResolvedMachine::default();
    for (index, layer) in layers.into_iter().enumerate() {
        let object = ObjectRef::new(Kind::BootProfile, Key::cluster(&index.to_string()));
        let settings: Settings = serde_json::from_value(layer).unwrap();
        machine.push(object, "spec", Arc::new(settings));
    }
    machine
}

pub(super) fn rendered(layers: impl IntoIterator<Item = Value>) -> Host {
    let mut host = Host::default();
    for part in super::render(&resolved(layers), None, &mut host.problems) {
        host.parts
            .push((part.origin.layer, part.origin.field().into()));
        for file in part
            .config
            .storage
            .and_then(|storage| storage.files)
            .unwrap_or_default()
        {
            let bytes = kindling_schemas::ignition::decode(&file.contents.unwrap())
                .unwrap()
                .unwrap();
            host.files.insert(
                file.path,
                (file.mode.unwrap(), String::from_utf8(bytes).unwrap()),
            );
        }
        for user in part
            .config
            .passwd
            .and_then(|passwd| passwd.users)
            .unwrap_or_default()
        {
            assert_eq!(user.name, "core");
            host.keys.extend(user.ssh_authorized_keys.unwrap());
        }
    }
    host
}

impl Host {
    pub(super) fn errors(&self) -> Vec<String> {
        self.places(true)
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        self.places(false)
    }

    fn places(&self, errors: bool) -> Vec<String> {
        let chosen = self
            .problems
            .iter()
            .filter(|problem| problem.is_error() == errors);
        chosen
            .map(|problem| format!("{} {}", problem.object_ref().unwrap().key, problem.field))
            .collect()
    }
}
