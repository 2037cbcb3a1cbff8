//! Expands the templates of a machine's layers.
//!
//! `hostname` and `network` come first. What they merge into gives `machine.hostname`, `machine.ip` and
//! `machine.addresses` to the other settings, and is all that the duplicate check needs.

use std::sync::Arc;

use serde_json::Value;

use super::host::HostSettings;
use super::layer::SettingsLayer;
use super::subject::Subject;
use crate::diagnostic::has_errors;
use crate::kinds::templates::{Templates, decode_expanded, may_hold_templates};
use crate::kinds::{RawJson, Settings};
use crate::template::{Expander, FUEL, NETWORK_FUEL, holds_template};
use crate::{Diagnostic, Reason, limits};

/// A machine's layers after one of the two stages.
#[derive(Clone)]
pub(super) struct Expansion {
    /// A setting whose template has failed is left out of its layer.
    pub(super) layers: Vec<SettingsLayer>,
    pub(super) problems: Vec<Diagnostic>,
    /// It is `None` if there is no machine to expand for, or if an earlier stage has failed.
    pub(super) expander: Option<Expander>,
    guesses_labels: bool,
}

impl Expansion {
    /// Expands `hostname` and `network`. A layer that has templates is left with only [`Templates::network`].
    pub(super) fn of_network(written: &[SettingsLayer], subject: Option<&Subject>) -> Self {
        let expander = subject.map(|subject| {
            let variables = subject.variables(written);
            Expander::new(subject.key(), &variables, NETWORK_FUEL)
        });
        let mut stage = Self::new(subject, expander, Vec::new());
        for layer in written {
            stage.push(layer, |stage, templates| {
                stage.decode(layer, &templates.network)
            });
        }
        stage
    }

    /// Expands the other settings, given the first stage and what its layers merge into.
    pub(super) fn of_rest(
        written: &[SettingsLayer],
        subject: Option<&Subject>,
        first: &Self,
        merged: &HostSettings,
    ) -> Self {
        // After an error there, names would be undefined here through no fault of their own. While an address is
        // awaited, `machine.ip` could even be another one.
        let awaited = merged.assigned.awaited.as_ref();
        let expander = subject
            .filter(|_| !has_errors(&first.problems) && awaited.is_none())
            .map(|subject| {
                let mut variables = subject.variables(written);
                let hostname = merged.hostname.as_ref();
                variables.hostname = hostname.map(|it| it.value.trim_end_matches('.').to_owned());
                variables.addresses = Some(subject.addresses(merged));
                Expander::new(subject.key(), &variables, FUEL)
            });
        let mut stage = Self::new(subject, expander, first.problems.clone());
        let unreported = awaited.filter(|it| !merged.network.problems.contains(it));
        stage.problems.extend(unreported.cloned());
        for (layer, early) in written.iter().zip(&first.layers) {
            stage.push(layer, |stage, templates| {
                let mut settings = stage.decode(layer, &templates.rest);
                templates.fixed.put_back(&mut settings, layer.settings());
                Settings {
                    hostname: early.settings().hostname.clone(),
                    network: early.settings().network.clone(),
                    ..settings
                }
            });
        }
        stage
    }

    fn new(
        subject: Option<&Subject>,
        expander: Option<Expander>,
        problems: Vec<Diagnostic>,
    ) -> Self {
        Self {
            layers: Vec::new(),
            problems,
            expander,
            guesses_labels: subject.is_none_or(Subject::guesses_labels),
        }
    }

    fn push(
        &mut self,
        layer: &SettingsLayer,
        expand: impl FnOnce(&mut Self, &Templates) -> Settings,
    ) {
        let mut expanded = layer.clone();
        if let Some(templates) = &layer.settings().templates {
            expanded.holder = Arc::new(expand(self, templates));
        }
        self.layers.push(expanded);
        limits::truncate(&mut self.problems);
    }

    fn decode(&mut self, layer: &SettingsLayer, json: &RawJson) -> Settings {
        let Value::Object(mut settings) = json.to_value() else {
            let error =
                layer
                    .origin
                    .error(Reason::LimitExceeded, "is nested too deeply", "flatten it");
            self.problems.push(error);
            return Settings::default();
        };
        settings.retain(|name, value| {
            if !may_hold_templates(name) || !holds_template(value) {
                return true;
            }
            let Some(expander) = &mut self.expander else {
                return false;
            };
            let guesses = expander.guesses();
            let errors = expander.expand(value);
            let origin = layer.origin.at(name.as_str());
            if !self.guesses_labels && expander.guesses() > guesses {
                let message = "is left out, since it reads a label that only a real machine has";
                let hint = "check it with a real machine and its host";
                self.problems
                    .push(origin.warning(Reason::UndefinedName, message, hint));
                return false;
            }
            let is_expanded = errors.is_empty();
            self.problems
                .extend(errors.into_iter().map(|error| origin.place(error)));
            is_expanded
        });
        let mut problems = Vec::new();
        let settings = decode_expanded(settings, &mut problems);
        if let Some(expander) = &self.expander {
            let place = |mut problem: Diagnostic| {
                problem.field = problem
                    .field_path()
                    .strip_prefix("spec")
                    .unwrap_or_default()
                    .into();
                layer.origin.place(expander.for_machine(problem))
            };
            self.problems.extend(problems.into_iter().map(place));
        }
        settings
    }
}
