//! What a BootConfig or a BootProfile says about a machine.
//!
//! Every field is optional, so that a layer can leave it to another. The comments on the fields are what
//! `kubectl explain` shows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::file_setting::FileSetting;
use super::ipam::AddressFromPool;
use super::join::JoinSettings;
pub use super::netboot::Netboot;
use super::raw_json::RawJson;
use super::templates::Templates;
#[allow(deprecated)]
pub use crate::deprecated::Pointer;
use crate::ignition::Spec;
use crate::json_schema::{Rule, plain_enum, require, require_each};
use crate::lifetime::Lifetime;
use crate::limits::Size;

/// The settings of one layer.
#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
pub struct Settings {
    /// The machine's hostname, written to /etc/hostname.
    #[schemars(length(max = 1024), transform = require(HOSTNAME))]
    pub hostname: Option<String>,
    /// Which files time and network become. CoreOS (Fedora, RHEL and CentOS Stream CoreOS): chrony and
    /// NetworkManager. Flatcar: timesyncd and networkd. Default: CoreOS.
    pub os: Option<Os>,
    /// Where the machine gets its time from.
    pub time: Option<Time>,
    /// The machine's network.
    pub network: Option<Network>,
    /// Public SSH keys for the user core. The keys of all layers add up.
    #[schemars(length(max = 512), inner(length(max = 8192)))]
    #[schemars(transform = require_each(SSH_KEY))]
    pub ssh_authorized_keys: Option<Vec<String>>,
    /// An HTTP proxy, for Ignition's own fetches and for the host's services.
    pub proxy: Option<Proxy>,
    /// More root certificates for the host to trust, as PEM.
    #[schemars(transform = require(TRUST_BUNDLE))]
    pub trust_bundle: Option<String>,
    /// Kernel arguments, which need Ignition spec 3.3. Those of all layers add up.
    #[schemars(length(max = 1024), inner(length(max = 4096)))]
    #[schemars(transform = require_each(KERNEL_ARGUMENT))]
    pub kernel_arguments: Option<Vec<String>>,
    /// A Butane config of the variant fcos, flatcar or openshift. It is merged after ignitionFrom and before
    /// ignition.
    pub butane: Option<RawJson>,
    /// Files to write. They merge across layers by path.
    #[schemars(length(max = 1024))]
    pub(crate) files: Option<Vec<FileSetting>>,
    /// Any Ignition config, merged over the earlier layers by Ignition's rules.
    pub ignition: Option<RawJson>,
    /// Files, or Secrets and ConfigMaps of this namespace labelled kindling.dev/source: "true", that hold Ignition, Butane or a
    /// MachineConfig. They are merged in order, before this layer's ignition.
    #[schemars(length(max = 64), transform = require_each(ONE_SOURCE))]
    pub(crate) ignition_from: Option<Vec<IgnitionSource>>,
    /// Text, numbers and booleans by name, which templates read as values.NAME. They merge across layers by name.
    pub(crate) values: Option<RawJson>,
    /// The strings of this object's settings, and of the ConfigMaps and files in its ignitionFrom, are Jinja
    /// templates. Those of values, pointer, proxy, token and renderedConfig never are. Default: false.
    pub(crate) templated: Option<bool>,
    /// Which rendered config to serve while the Machine Config Operator updates the pool. Default: Current.
    pub(crate) rendered_config: Option<RenderedConfig>,
    /// Have the machine tell the server once it has started up, which sets the condition Booted. Default: false.
    pub(crate) report_boot: Option<bool>,
    /// How the machine starts from the network or from an ISO. It merges across layers field by field.
    pub netboot: Option<Netboot>,
    /// Gives the machine a short-lived token of its own, with which it joins its cluster.
    pub(crate) join: Option<JoinSettings>,
    /// How the pointer in the user-data Secret is written.
    pub pointer: Option<PointerSettings>,
    /// When the token ends. A shared token never ends by itself.
    pub(crate) token: Option<TokenSettings>,
    /// The size of the spec that these settings were decoded from.
    #[serde(skip)]
    pub(crate) size: Size,
    /// What is to be expanded for each machine, if the object is templated and has any template.
    #[serde(skip)]
    pub(crate) templates: Option<Templates>,
    /// The first setting that looks like a template, if the object says nothing of `templated`.
    #[serde(skip)]
    pub(crate) stray_template: Option<Box<str>>,
}

impl Settings {
    pub(crate) fn is_templated(&self) -> bool {
        self.templated == Some(true)
    }

    /// Returns the items of `network.addressesFromPools`.
    pub(crate) fn addresses_from_pools(&self) -> &[AddressFromPool] {
        self.network
            .as_ref()
            .and_then(|network| network.addresses_from_pools.as_deref())
            .unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct IgnitionSource {
    /// A key of a Secret. Give one of secretKeyRef, configMapKeyRef and file.
    pub(crate) secret_key_ref: Option<KeyReference>,
    /// A key of a ConfigMap.
    pub(crate) config_map_key_ref: Option<KeyReference>,
    /// A file, relative to this manifest. It works only in a folder, and not on a cluster.
    pub(crate) file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
pub(crate) struct KeyReference {
    /// The object's name.
    pub(crate) name: String,
    /// The key that holds the content.
    pub(crate) key: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub(crate) enum RenderedConfig {
    Current,
    Newest,
}

/// Where the machine gets its time from.
#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Time {
    /// Names or addresses of NTP servers.
    #[schemars(length(max = 256), inner(length(max = 1024)))]
    #[schemars(transform = require_each(TIME_SOURCE))]
    pub servers: Option<Vec<String>>,
    /// Names of NTP pools, each of which resolves to several servers.
    #[schemars(length(max = 256), inner(length(max = 1024)))]
    #[schemars(transform = require_each(TIME_SOURCE))]
    pub pools: Option<Vec<String>>,
    /// Keep the time servers that DHCP offers. Default: true.
    #[serde(rename = "useDHCP")]
    pub use_dhcp: Option<bool>,
    /// Authenticate the servers and pools with Network Time Security. Default: false.
    pub nts: Option<bool>,
    /// Hold the kubelet until the clock is synchronised, for at most this long, such as 2m. Default: 0s.
    #[schemars(extend("pattern" = "^([0-9]{1,9}[smhd])+$"))]
    pub wait_for_sync: Option<String>,
}

/// The family of operating systems that the files are written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[schemars(transform = plain_enum)]
pub enum Os {
    /// Fedora, RHEL and CentOS Stream CoreOS, with chrony and NetworkManager.
    CoreOS,
    /// Flatcar, with timesyncd and networkd.
    Flatcar,
}

/// An HTTP proxy.
#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Proxy {
    /// The proxy for http URLs, such as http://proxy.example.com:3128.
    #[schemars(transform = require(PROXY_URL))]
    pub http_proxy: Option<String>,
    /// The proxy for https URLs.
    #[schemars(transform = require(PROXY_URL))]
    pub https_proxy: Option<String>,
    /// Hosts, domains and address ranges to reach directly.
    pub no_proxy: Option<Vec<String>>,
}

/// The machine's network.
#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Network {
    /// The desired state, in NMState's format. Interfaces merge across layers by name, and routes add up.
    pub nmstate: Option<RawJson>,
    /// Interfaces to match by MAC address, whatever the kernel calls them.
    #[schemars(length(max = 1024))]
    pub interfaces: Option<Vec<InterfaceMatch>>,
    /// Addresses to claim from pools of Cluster API's IPAM, on a cluster only. Those of all layers add up.
    #[schemars(length(max = 32))]
    pub addresses_from_pools: Option<Vec<AddressFromPool>>,
    /// Host inventory sets this. Its matches neither replace another layer's nor give way to them.
    #[serde(skip)]
    pub interfaces_add_up: bool,
    /// Your own NetworkManager keyfiles, by name. They are checked and passed through.
    pub keyfiles: Option<BTreeMap<String, String>>,
}

/// Ties an interface of the NMState to a MAC address.
#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
pub struct InterfaceMatch {
    /// The interface's name in nmstate.
    pub name: String,
    /// Its MAC address, such as 52:54:00:aa:bb:cc.
    #[schemars(length(max = 256), transform = require(MAC_ADDRESS))]
    pub mac_address: String,
}

/// How the pointer is written.
#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PointerSettings {
    /// The pointer's Ignition spec, which must not be newer than the boot image's. Default: 3.2.0.
    #[schemars(with = "Option<String>", extend("enum" = Spec::ALL))]
    pub ignition_version: Option<Spec>,
    /// With gzip, the machine fetches its config compressed, which needs a pointer of spec 3.1.0 or later.
    /// Default: none.
    pub(crate) compression: Option<Compression>,
}

/// How a machine fetches its config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(transform = plain_enum)]
pub enum Compression {
    /// The config is sent as it is.
    None,
    /// The config is sent as gzip.
    Gzip,
}

impl Compression {
    /// Every compression.
    pub const ALL: [Self; 2] = [Self::None, Self::Gzip];
    /// How a pointer's URL asks for gzip.
    pub const GZIP_QUERY: &str = "compression=gzip";

    /// Returns whether a pointer of this spec can declare it.
    pub fn suits(self, spec: Spec) -> bool {
        self == Self::None || spec >= Spec::V3_1
    }
}

#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TokenSettings {
    /// How long after Ignition's first fetch, such as 30m. Never also keeps the token after the Node has
    /// joined, for a host that boots from the network every time. Default: 1h.
    pub(crate) expires_after_fetch: Option<Lifetime>,
    /// How long after it was issued, approved or rearmed, fetched or not. Default: Never.
    pub(crate) expires_after_issue: Option<Lifetime>,
}

const HOSTNAME: Rule = Rule {
    cel: "size(self) <= (self.endsWith('.') ? 65 : 64) && \
          self.matches('^(?i)[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[.]?$')",
    hint: "use at most 64 letters, digits, hyphens and dots, as in worker-0.example.com",
};
const TIME_SOURCE: Rule = Rule {
    cel: r"self.matches('^(?i)([-\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')",
    hint: "give one name or address in each item, with no port or options",
};
const MAC_ADDRESS: Rule = Rule {
    cel: "self.matches('^(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$')",
    hint: "write six pairs of hex digits, as in 52:54:00:aa:bb:cc",
};
const SSH_KEY: Rule = Rule {
    cel: "self.matches('(ssh|ecdsa|sk)-')",
    hint: "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\"",
};
const PROXY_URL: Rule = Rule {
    cel: r"self.matches('^\\s*(https?://\\S+)?\\s*$')",
    hint: "write it as http://HOST:PORT",
};
const TRUST_BUNDLE: Rule = Rule {
    cel: "self.trim() == '' || self.contains('-----BEGIN CERTIFICATE') && !self.contains('PRIVATE KEY')",
    hint: "paste only PEM certificates, and never a key",
};
const KERNEL_ARGUMENT: Rule = Rule {
    cel: r"!self.contains('\n')",
    hint: "give each argument as one list item, with no line break",
};
pub(super) const ONE_SOURCE: Rule = Rule {
    cel: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) + (has(self.file) ? 1 : 0) == 1",
    hint: "give either secretKeyRef or configMapKeyRef, or else file",
};
