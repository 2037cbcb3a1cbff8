//! The objects that the certificates are planned from.

use std::sync::Arc;

use k8s_openapi::api::core::v1;
use kindling_schemas::kinds::{BootConfig, ConfigMap, Kind, Object};
use kindling_schemas::token::Issuance;
use kindling_schemas::{World, Write, names};
use serde_json::json;

use super::certificate::Bundle;
use super::tls_secret::TlsSecret;
use crate::metadata::managed;
use crate::options::Options;

/// This annotation of the CA's Secret and ConfigMap holds the [`Issuance::epoch`] of new tokens.
pub(super) const EPOCH: &str = "kindling.dev/epoch";

/// It borrows nothing, so certificates are checked and keys are generated with no lock held.
pub(crate) struct CertificateInputs {
    pub(super) ca: TlsSecret,
    pub(super) serving: TlsSecret,
    /// The ConfigMap in which Kindling publishes its CA.
    pub(super) published: Option<Arc<Object<ConfigMap>>>,
    /// The CAs that go into pointers.
    pub(crate) bundle: Option<Bundle>,
    pub(crate) boot_configs: Vec<Arc<Object<BootConfig>>>,
    /// This is false while the BootConfigs of some watched namespace cannot be read.
    pub(super) fleet_is_complete: bool,
}

impl CertificateInputs {
    pub(crate) fn gather(world: &World, options: &Options, fleet_is_complete: bool) -> Self {
        let source = options.bundle();
        let bundle = match source.kind {
            Kind::Secret => TlsSecret::read(world, source.object).certificates(&source.key),
            _ => world
                .get::<ConfigMap>(&source.object)
                .and_then(|map| Bundle::parse(map.body.data.get(&source.key)?)),
        };
        Self {
            ca: TlsSecret::read(world, options.ca_key()),
            serving: TlsSecret::read(world, options.serving_secret.clone()),
            published: world.get(&options.ca_key()),
            bundle,
            boot_configs: world.all().collect(),
            fleet_is_complete,
        }
    }

    /// Returns how each token that a machine may still boot with was issued.
    pub(super) fn live_issuances(&self) -> impl Iterator<Item = &Issuance> {
        self.boot_configs
            .iter()
            .flat_map(|config| config.body.live_issuances())
    }

    pub(super) fn published_annotation(&self, name: &str) -> Option<&str> {
        self.published.as_ref()?.meta.annotation(name)
    }

    /// Creates the ConfigMap in which Kindling publishes its CA.
    pub(super) fn create_published(
        &self,
        pem: Option<String>,
        annotation: Option<(&str, String)>,
    ) -> Write {
        let map = v1::ConfigMap {
            metadata: managed(annotation),
            data: pem.map(|pem| [(names::CA_BUNDLE_KEY.into(), pem)].into()),
            ..v1::ConfigMap::default()
        };
        Write::create(Kind::ConfigMap, &self.ca.key, json!(map))
    }
}

pub(super) fn parse_epoch(annotation: Option<&str>) -> i64 {
    annotation.and_then(|text| text.parse().ok()).unwrap_or(0)
}
