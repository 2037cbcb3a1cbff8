//! BootProfile: settings that many machines share.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Body, Selector, Settings, decode};
use crate::limits::Size;
use crate::{Diagnostic, Meta, crd};

/// Which machines the profile is for, and what it gives them.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BootProfile {
    /// Selects BootConfigs of this namespace by their labels. {} selects all of them.
    pub(crate) selector: Option<Selector>,
    /// Selects machines by the labels of the BareMetalHost or Hardware that they were given. With selector,
    /// both must match.
    pub host_selector: Option<Selector>,
    /// The machines wait at 503 until they are approved. No other layer can waive this.
    pub(crate) require_approval: Option<bool>,
    #[serde(flatten)]
    pub settings: Settings,
}

impl Body for BootProfile {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        static SCHEMA: LazyLock<Value> = LazyLock::new(crd::schema::<BootProfile>);
        let mut profile: Self = decode::spec(object, &SCHEMA, problems);
        profile.settings.size = Size::of(&object["spec"]);
        if let Some(selector) = &profile.selector {
            selector.check("spec.selector", problems);
        }
        if let Some(selector) = &profile.host_selector {
            selector.check("spec.hostSelector", problems);
        }
        if object["spec"]["selector"].is_null() && object["spec"]["hostSelector"].is_null() {
            let mend = "add one, or a hostSelector; `selector: {}` selects every BootConfig of the namespace";
            problems.push(Diagnostic::error(
                "InvalidSelector",
                "spec.selector",
                "is missing",
                mend,
            ));
        }
        // Nobody can tell whom a broken selector was meant for, so its errors go to the whole namespace.
        if problems
            .iter()
            .any(|problem| problem.field.starts_with("spec.selector"))
        {
            profile.selector = None;
        }
        if problems
            .iter()
            .any(|problem| problem.field.starts_with("spec.hostSelector"))
        {
            profile.host_selector = None;
        }
        profile
    }
}
