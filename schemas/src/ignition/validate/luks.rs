//! Encrypted volumes and the ways to unlock them.

use ignition_config::v3_6::{Clevis, ClevisCustom, Luks, Tang};
use serde::de::IgnoredAny;

use super::check::{Check, filled, items, text};
use crate::Reason;
use crate::diagnostic::quoted;
use crate::ignition::at::At;
use crate::ignition::spec::Spec;

impl Check {
    pub(super) fn luks(&mut self, luks: &Luks, at: &At) {
        if luks.name.contains('/') {
            self.error(
                Reason::InvalidLuks,
                &at.key("name"),
                format!("{} has a slash", quoted(&luks.name)),
                "remove it",
            );
        }
        self.label_length(&luks.label, 47, "LUKS", at);
        self.path(text(&luks.device), &at.key("device"));
        self.distinct(&luks.open_options, &at.key("openOptions"));
        if let Some(key_file) = &luks.key_file {
            self.contents(key_file, &at.key("keyFile"));
        }
        if let Some(clevis) = &luks.clevis {
            self.clevis(clevis, &at.key("clevis"));
        }
        if luks
            .cex
            .as_ref()
            .is_some_and(|cex| cex.enabled == Some(true))
        {
            if luks
                .clevis
                .as_ref()
                .is_some_and(|clevis| has_custom_pin(clevis) || has_stock_pin(clevis))
            {
                self.conflict(
                    &at.key("cex"),
                    "the volume has both cex and clevis",
                    "keep one of them",
                );
            }
            if luks
                .key_file
                .as_ref()
                .is_some_and(|key_file| filled(&key_file.source))
            {
                self.conflict(
                    &at.key("cex"),
                    "the volume has both cex and a key file",
                    "keep one of them",
                );
            }
        }
    }

    fn clevis(&mut self, clevis: &Clevis, at: &At) {
        self.each(&clevis.tang, &at.key("tang"), Self::tang);
        let Some(custom) = &clevis.custom else { return };
        self.custom_pin(custom, &at.key("custom"));
        if (has_custom_pin(clevis) || self.spec == Spec::V3_2) && has_stock_pin(clevis) {
            self.conflict(
                at,
                "custom excludes tang, tpm2 and threshold",
                "keep either custom or the others",
            );
        }
    }

    fn custom_pin(&mut self, custom: &ClevisCustom, at: &At) {
        let needs_network = self.spec >= Spec::V3_3 && custom.needs_network == Some(true);
        if !(filled(&custom.pin) || filled(&custom.config) || needs_network) {
            return;
        }
        match text(&custom.pin) {
            "" => self.missing(
                &at.key("pin"),
                "the custom pin has no name",
                "give one, such as sss",
            ),
            "tpm2" | "tang" | "sss" => {}
            _ if self.spec >= Spec::V3_6 => {}
            pin => {
                let message = format!("{} is not a pin of spec {}", quoted(pin), self.spec);
                self.error(
                    Reason::InvalidLuks,
                    &at.key("pin"),
                    message,
                    "use tpm2, tang or sss, or spec 3.6.0",
                );
            }
        }
        if !filled(&custom.config) {
            self.missing(
                &at.key("config"),
                "the custom pin has no config",
                "give the pin's JSON",
            );
        }
    }

    fn tang(&mut self, tang: &Tang, at: &At) {
        self.web_url(text(&tang.url), &at.key("url"));
        if !filled(&tang.thumbprint) {
            let hint = "give the one that tang-show-keys prints";
            self.missing(
                &at.key("thumbprint"),
                "the Tang server has no thumbprint",
                hint,
            );
        }
        if filled(&tang.advertisement)
            && serde_json::from_str::<IgnoredAny>(text(&tang.advertisement)).is_err()
        {
            let hint = "give what the server answers at /adv";
            self.error(
                Reason::InvalidLuks,
                &at.key("advertisement"),
                "the advertisement is not JSON",
                hint,
            );
        }
    }
}

fn has_custom_pin(clevis: &Clevis) -> bool {
    clevis
        .custom
        .as_ref()
        .is_some_and(|custom| filled(&custom.pin))
}

fn has_stock_pin(clevis: &Clevis) -> bool {
    !items(&clevis.tang).is_empty()
        || clevis.tpm2 == Some(true)
        || clevis.threshold.unwrap_or(0) != 0
}
