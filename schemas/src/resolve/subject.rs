//! The machine that templates are expanded for.

use std::sync::Arc;

use super::layer::SettingsLayer;
use super::values;
use crate::kinds::{AnyObject, BootConfig, Object, inventory};
use crate::template::Variables;
use crate::{Key, names};

/// All that templates may read of a machine, apart from its layers. The digests of these objects cover it.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) config: Arc<Object<BootConfig>>,
    pub(crate) host: Option<AnyObject>,
}

impl Subject {
    pub(super) fn key(&self) -> Key {
        self.config.meta.key.clone()
    }

    /// Returns the variables that do not depend on `hostname` and `network`.
    pub(super) fn variables(&self, layers: &[SettingsLayer]) -> Variables<'_> {
        let Object { meta, body, .. } = &*self.config;
        // Cluster API may name a BootConfig otherwise than its Machine.
        let name = meta
            .annotation(names::MACHINE_ENV)
            .unwrap_or(&meta.key.name);
        let values = values::of_layers(layers).into_iter();
        let host = self.host.as_ref();
        Variables {
            values: values
                .filter_map(|(name, mut given)| Some((name, given.pop()?.value)))
                .collect(),
            // All machines of a shared BootConfig would get one name.
            name: (!body.is_shared()).then_some(name),
            namespace: &meta.key.namespace,
            pool: body.pool(),
            labels: meta.labels.clone(),
            provider_id: host.and_then(|host| inventory::host_in(host)?.provider_id.as_deref()),
            host: host.map(|host| host.meta()),
            ..Variables::default()
        }
    }
}
