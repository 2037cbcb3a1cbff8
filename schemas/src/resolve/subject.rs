//! The machine that templates are expanded for.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use serde_json::Value;

use super::host::HostSettings;
use super::layer::SettingsLayer;
use super::values;
use crate::kinds::{AnyObject, BootConfig, Object, inventory};
use crate::template::{Address, HostVariables, Labels, Variables};
use crate::{Key, Pairs, names};

/// All that templates may read of a machine, apart from its layers. The digests of these objects cover it.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) config: Arc<Object<BootConfig>>,
    pub(crate) host: Option<AnyObject>,
    pub(crate) stand_in: Option<StandIn>,
}

/// What is made up for a machine that stands in for those of a MachineSet or a BootConfigTemplate.
#[derive(Clone)]
pub(crate) struct StandIn {
    pub(crate) has_host: bool,
    /// Whether a host may give it a static address.
    pub(crate) has_host_address: bool,
    /// Whether the real machines have more labels than the pattern shows.
    pub(crate) has_unknown_labels: bool,
    /// The values of the profiles that may select its host.
    pub(crate) host_values: BTreeMap<String, Value>,
    /// Whether a setting that reads an unknown label is kept, with a made-up one.
    pub(crate) guesses_labels: bool,
}

impl Subject {
    pub(super) fn key(&self) -> Key {
        self.config.meta.key.clone()
    }

    pub(super) fn guesses_labels(&self) -> bool {
        self.stand_in.as_ref().is_none_or(|it| it.guesses_labels)
    }

    /// Returns the variables that do not depend on `hostname` and `network`.
    pub(super) fn variables(&self, layers: &[SettingsLayer]) -> Variables<'_> {
        let Object { meta, body, .. } = &*self.config;
        // Cluster API may name a BootConfig otherwise than its Machine.
        let name = meta
            .annotation(names::MACHINE_ENV)
            .unwrap_or(&meta.key.name);
        let stand_in = self.stand_in.as_ref();
        let mut values = stand_in
            .map(|it| it.host_values.clone())
            .unwrap_or_default();
        let given = values::of_layers(layers).into_iter();
        values.extend(given.filter_map(|(name, mut given)| Some((name, given.pop()?.value))));
        Variables {
            values,
            // All machines of a shared BootConfig would get one name.
            name: (!body.is_shared()).then_some(name),
            namespace: &meta.key.namespace,
            pool: body.pool(),
            labels: Labels {
                known: meta.labels.clone(),
                has_others: stand_in.is_some_and(|it| it.has_unknown_labels),
            },
            host: self.host_variables(),
            ..Variables::default()
        }
    }

    fn host_variables(&self) -> Option<HostVariables<'_>> {
        if self.stand_in.as_ref().is_some_and(|it| it.has_host) {
            return Some(HostVariables {
                name: "host-xxxxx",
                labels: Labels {
                    known: Pairs::default(),
                    has_others: true,
                },
                provider_id: Some("example://host-xxxxx"),
            });
        }
        let host = self.host.as_ref()?;
        Some(HostVariables {
            name: &host.meta().key.name,
            labels: Labels {
                known: host.meta().labels.clone(),
                has_others: false,
            },
            provider_id: inventory::host_in(host).and_then(|it| it.provider_id.as_deref()),
        })
    }

    /// Returns `machine.addresses`, given what `hostname` and `network` merge into.
    pub(super) fn addresses(&self, merged: &HostSettings) -> Vec<Address> {
        let mut addresses = merged.static_addresses();
        if addresses.is_empty() && self.stand_in.as_ref().is_some_and(|it| it.has_host_address) {
            addresses.push(Address {
                interface: "eth0".into(),
                ip: Ipv4Addr::new(192, 0, 2, 10).into(),
                prefix: 24,
            });
        }
        addresses
    }
}
