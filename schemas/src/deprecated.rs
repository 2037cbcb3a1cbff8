//! The names of earlier releases. Each is re-exported at its old path.

#![allow(deprecated)]

use std::sync::Arc;

use crate::kinds::settings::PointerSettings;
use crate::kinds::{Kind, Settings};
use crate::resolve::{Claimed, ResolvedMachine};
use crate::token::{Issuance, TokenState};
use crate::world::concern::Concern;
use crate::world::inputs::MachineInputs;
use crate::world::state::World;
use crate::{Diagnostic, Key, ObjectRef, ignition};

/// The earlier name of [`Issuance`].
#[deprecated(note = "use `Issuance`")]
pub type Mint = Issuance;

/// The earlier name of [`PointerSettings`].
#[deprecated(note = "use `PointerSettings`")]
pub type Pointer = PointerSettings;

impl TokenState {
    /// The earlier name of [`TokenState::live_issuances`].
    #[deprecated(note = "use `live_issuances`")]
    pub fn live_mints(&self) -> impl Iterator<Item = &Issuance> {
        self.live_issuances()
    }
}

/// The earlier name of [`ignition::downgrade`].
#[deprecated(note = "use `downgrade`")]
pub fn lower(
    config: &ignition::Config,
    spec: ignition::Spec,
) -> Result<serde_json::Value, Vec<crate::Diagnostic>> {
    ignition::downgrade(config, spec)
}

/// The earlier name of [`ignition::parse_and_lint`].
#[deprecated(note = "use `parse_and_lint`")]
pub fn parse_and_inspect(value: &serde_json::Value) -> ignition::Parsed {
    ignition::parse_and_lint(value)
}

/// The kinds of host inventory.
#[deprecated(note = "use `kinds::inventory_kinds`")]
pub const HOST_KINDS: [Kind; 3] = [Kind::BareMetalHost, Kind::Hardware, Kind::NmStateConfig];

/// One object's settings.
#[deprecated(note = "use `resolve::SettingsLayer`")]
pub struct Layer<'a> {
    /// The object, as a diagnostic names it.
    pub object: String,
    /// Where in that object the settings are, such as `spec`.
    pub field: &'a str,
    /// The settings.
    pub settings: &'a Settings,
}

/// Something that only one machine can have.
#[deprecated(note = "use `resolve::HostSettings::claims`")]
pub struct Claim {
    /// What is claimed.
    pub what: Claimed,
    /// The position of the layer that gives it.
    pub layer: usize,
}

/// Returns what the layers claim once they are merged.
#[deprecated(note = "use `resolve::HostSettings::claims`")]
pub fn claims(layers: &[Layer<'_>]) -> Vec<Claim> {
    ResolvedMachine::from(layers)
        .host()
        .claims()
        .into_iter()
        .map(|claim| Claim {
            what: claim.value,
            layer: claim.origin.layer,
        })
        .collect()
}

impl From<&[Layer<'_>]> for ResolvedMachine {
    fn from(layers: &[Layer<'_>]) -> Self {
        let mut machine = Self::default();
        for layer in layers {
            let unnamed = || ObjectRef::new(Kind::BootConfig, Key::cluster(&layer.object));
            let object = ObjectRef::parse(&layer.object).unwrap_or_else(unnamed);
            machine.push(
                object,
                layer.field.to_owned(),
                Arc::new(layer.settings.clone()),
            );
        }
        machine
    }
}

impl MachineInputs {
    /// Returns the layers above the pool's.
    #[deprecated(note = "use `resolved().layers()`")]
    pub fn layers(&self) -> Vec<Layer<'_>> {
        self.resolved()
            .layers()
            .iter()
            .map(|layer| Layer {
                object: layer.origin.object.to_string(),
                field: &layer.origin.root,
                settings: layer.settings(),
            })
            .collect()
    }

    /// Returns the first problem that leaves one of these fields of a spec unknown.
    #[deprecated(note = "use `pointer_problem` or `token_problem`")]
    pub fn unreadable(&self, fields: &[&str]) -> Option<&Diagnostic> {
        self.problems.iter().find(|problem| {
            Concern::of(problem) == Some(Concern::Selection)
                || fields.iter().any(|field| problem.field.starts_with(field))
        })
    }
}

impl World {
    /// Returns the errors of input that could not be read as objects.
    #[deprecated(note = "use `load_errors`")]
    pub fn faults(&self) -> &[Diagnostic] {
        self.load_errors()
    }

    /// Replaces the errors of input that could not be read as objects.
    #[deprecated(note = "use `set_load_errors`")]
    pub fn set_faults(&mut self, faults: Vec<Diagnostic>) {
        self.set_load_errors(faults);
    }
}
