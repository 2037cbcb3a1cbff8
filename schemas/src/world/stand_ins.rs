//! One machine that stands in for those of each MachineSet and BootConfigTemplate.
//!
//! It is rendered as any other, with made-up values for what only a real machine has. Nothing in an object can make
//! a machine a stand-in, so a server never has one.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::inputs::MachineInputs;
use super::objects::Objects;
use crate::diagnostic::has_errors;
use crate::kinds::{
    AnyObject, BootConfig, BootConfigTemplate, BootProfile, Kind, MachineSet, Object, RawJson,
    downcast,
};
use crate::resolve::{Origin, StandIn};
use crate::{Diagnostic, Key, ObjectRef, Reason, Severity};

/// The pattern of each stand-in, by the key of its BootConfig.
#[derive(Default)]
pub(super) struct StandIns(BTreeMap<Key, Pattern>);

struct Pattern {
    object: AnyObject,
    /// Whether its machines may be given a host. Under Cluster API, another object decides that.
    gets_host: bool,
}

impl StandIns {
    /// Notes every pattern, and returns the Machines and BootConfigs to add for them.
    pub(super) fn add_all(&mut self, objects: &Objects) -> Vec<AnyObject> {
        let sets = objects.all::<MachineSet>().map(|set| {
            let machine = set.body.machine.clone();
            let gets_host = set.body.machine.body.gets_host();
            (machine as AnyObject, set as AnyObject, gets_host)
        });
        let templates = objects.all::<BootConfigTemplate>().map(|template| {
            let config = template.body.config.clone();
            (config as AnyObject, template as AnyObject, true)
        });
        let mut added = Vec::new();
        for (made, object, gets_host) in sets.chain(templates) {
            let key = &made.meta().key;
            let is_real = |kind| objects.get_any(kind, key).is_some();
            if !self.0.contains_key(key) && !is_real(Kind::Machine) && !is_real(Kind::BootConfig) {
                self.0.insert(key.clone(), Pattern { object, gets_host });
                added.push(made);
            }
        }
        added
    }

    pub(super) fn pattern_of(&self, machine: &Key) -> Option<ObjectRef> {
        Some(self.0.get(machine)?.object.object_ref())
    }

    /// Adds the profiles that a stand-in requires, and that only a real machine's labels or host could match.
    pub(super) fn add_required(
        &self,
        objects: &Objects,
        config: &Object<BootConfig>,
        profiles: &mut Vec<Arc<Object<BootProfile>>>,
    ) {
        // Only a template can require any, and Cluster API adds labels of its own to each BootConfig.
        if self.0.contains_key(&config.meta.key) {
            let required = config.body.spec.required_profiles.iter().flatten();
            profiles
                .extend(required.filter_map(|name| objects.get(&config.meta.key.sibling(name))));
            profiles.sort_by(|a, b| a.meta.key.cmp(&b.meta.key));
            profiles.dedup_by(|a, b| a.meta.key == b.meta.key);
        }
    }

    /// Returns what is to be made up for a machine, if it is a stand-in.
    pub(super) fn describe(
        &self,
        objects: &Objects,
        config: &Object<BootConfig>,
    ) -> Option<StandIn> {
        let pattern = self.0.get(&config.meta.key)?;
        let mut host_values = BTreeMap::new();
        let profiles = objects
            .in_namespace(Kind::BootProfile, &config.meta.key.namespace)
            .filter_map(downcast::<BootProfile>);
        for profile in profiles.filter(|_| pattern.gets_host) {
            let body = &profile.body;
            let selects = body
                .selector
                .as_ref()
                .is_none_or(|it| it.matches(&config.meta.labels));
            if selects
                && body.host_selector.is_some()
                && let Some(Value::Object(values)) =
                    body.settings.values.as_ref().map(RawJson::to_value)
            {
                host_values.extend(values);
            }
        }
        Some(StandIn {
            has_host: pattern.gets_host,
            has_host_address: pattern.gets_host,
            has_unknown_labels: pattern.object.kind() == Kind::BootConfigTemplate,
            host_values,
            guesses_labels: true,
        })
    }

    /// Moves a stand-in's problems to its pattern, and takes back those that real machines may not have.
    pub(super) fn adjust(&self, objects: &Objects, inputs: &mut MachineInputs) {
        let Some(pattern) = self.0.get(&inputs.config.meta.key) else {
            return;
        };
        let own = inputs.config.to_string();
        let id = pattern.object.object_ref();
        let has_pools = objects.all_any(Kind::Pool).next().is_some();
        inputs
            .problems
            .retain(|it| it.reason != Reason::HostNotFound);
        for problem in inputs.problems.iter_mut().filter(|it| it.object == own) {
            // A repository of MachineSets and profiles leaves its pools to the cluster.
            if problem.reason == Reason::PoolNotFound && !has_pools {
                problem.severity = Severity::Warning;
                problem.mend =
                    "add the pool's manifests, if its config is to be checked too".into();
            }
            problem.object = id.to_string();
            problem.field = match id.kind {
                Kind::MachineSet => "spec.template".into(),
                _ => format!("spec.template.{}", problem.field),
            };
        }
        excuse_own_sources(inputs);
        inputs.problems.extend_from_slice(pattern.object.problems());
        if !pattern.gets_host {
            make_up_host_if_needed(inputs);
        }
    }
}

/// A source that a template names may exist for each real machine, and cannot for the stand-in.
fn excuse_own_sources(inputs: &mut MachineInputs) {
    let references = Vec::from_iter(inputs.resolved.templated_references());
    for problem in &mut inputs.problems {
        let is_its = |reference: &Origin| {
            problem.object_ref().as_ref() == Some(&reference.object)
                && reference.field().starts_with(&problem.field)
        };
        if problem.reason == Reason::SourceNotFound && references.iter().any(is_its) {
            problem.severity = Severity::Warning;
            problem.mend =
                "see that each real machine has its own, since it is left out for the stand-in"
                    .into();
        }
    }
}

/// Lets the templates of a platform without hosts be checked to their end, and warns that real machines will fail.
fn make_up_host_if_needed(inputs: &mut MachineInputs) {
    let errors = inputs.resolved.template_problems().to_vec();
    let with_host = inputs.resolved.with_stand_in(|it| it.has_host = true);
    let Some(with_host) = with_host.filter(|_| has_errors(&errors)) else {
        return;
    };
    let cured = errors
        .into_iter()
        .filter(|it| !with_host.template_problems().contains(it));
    inputs.problems.extend(cured.map(|error| Diagnostic {
        severity: Severity::Warning,
        ..error
    }));
    inputs.resolved = with_host;
}
