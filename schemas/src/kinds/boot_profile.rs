//! BootProfile: settings that many machines share.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::object::{Body, Unhashed};
use super::selector::Selector;
use super::settings::Settings;
use super::status::BootProfileStatus;
use super::{decode, templates};
use crate::json_schema::{Rule, require};
use crate::limits::Size;
use crate::local::LocalFiles;
use crate::{Diagnostic, Digest, Meta, Reason};

const SELECTS: Rule = Rule {
    cel: "has(self.selector) || has(self.hostSelector)",
    hint: "add a selector or a hostSelector; `selector: {}` selects every BootConfig of the namespace",
};

/// Which machines the profile is for, and what it gives them.
#[derive(Clone, Debug, Default, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = require(SELECTS))]
pub struct BootProfile {
    /// Selects BootConfigs of this namespace by their labels. {} selects all of them.
    pub(crate) selector: Option<Selector>,
    /// Selects machines by the labels of the BareMetalHost or Hardware that they were given. With selector,
    /// both must match.
    pub host_selector: Option<Selector>,
    /// The machines wait at 503 until they are approved. No other layer can waive this.
    pub(crate) require_approval: Option<bool>,
    /// The layer that it gives each machine that it selects.
    #[serde(flatten)]
    pub settings: Settings,
    /// The plain files that the settings name.
    #[serde(skip)]
    pub(crate) local_files: LocalFiles,
    #[serde(skip)]
    status: Unhashed<BootProfileStatus>,
}

impl BootProfile {
    /// Returns what the controller has found. It is empty in a folder, and under a CRD that has no status.
    pub fn status(&self) -> &BootProfileStatus {
        &self.status.0
    }

    /// Returns whether some of its settings can be judged only for a machine.
    pub fn has_templates(&self) -> bool {
        self.settings.templates.is_some()
    }

    /// Returns a digest of all but the content that it gives: its configs, files and sources. That content has no
    /// bearing on which machines it selects, or on their names and addresses.
    pub(crate) fn digest_without_content(&self) -> Digest {
        let settings = Settings {
            butane: None,
            ignition: None,
            ignition_from: None,
            files: None,
            size: Size::default(),
            templates: None,
            ..self.settings.clone()
        };
        let network = self.settings.templates.as_ref().map(|it| &it.network);
        Digest::of_fields(&(&self.selector, &self.host_selector, settings, network))
    }

    /// Returns the plain files that its settings name.
    pub fn local_files(&self) -> &LocalFiles {
        &self.local_files
    }
}

impl Body for BootProfile {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let mut profile: Self = decode::own_spec(object, problems);
        profile.status.0 = BootProfileStatus::deserialize(&object["status"]).unwrap_or_default();
        templates::prepare(&mut profile.settings, &object["spec"], problems);
        for (field, given) in [
            ("spec.selector", &mut profile.selector),
            ("spec.hostSelector", &mut profile.host_selector),
        ] {
            if let Some(selector) = given {
                selector.check(field, problems);
            }
            // Nobody can tell whom a broken selector was meant for, so its errors go to the whole namespace.
            if decode::is_reported(problems, field) {
                *given = None;
            }
        }
        if object["spec"]["selector"].is_null() && object["spec"]["hostSelector"].is_null() {
            let hint = "add one, or a hostSelector; `selector: {}` selects every BootConfig of the namespace";
            problems.push(Diagnostic::error(
                Reason::InvalidSelector,
                "spec.selector",
                "is missing",
                hint,
            ));
        }
        profile
    }
}
