//! The one value from which every reader takes a machine's settings.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use jiff::SignedDuration;

use super::host::HostSettings;
use super::layer::{HasSettings, SettingsLayer, last};
use super::origin::{Given, Origin};
use crate::ignition::Spec;
use crate::kinds::settings::{Compression, RenderedConfig};
use crate::lifetime::Lifetime;
use crate::{FieldPath, ObjectRef};

/// A machine's layers, apart from its pool, and what they merge into.
///
/// It lives for one request or reconcile, so nothing merged is kept for a machine.
#[derive(Clone, Default)]
pub struct ResolvedMachine {
    layers: Vec<SettingsLayer>,
    host: OnceLock<Arc<HostSettings>>,
}

/// Each field of `proxy`, as the last layer that gives it has it.
pub struct ResolvedProxy<'a> {
    /// The `proxy` of the last layer that has one.
    pub origin: Origin,
    /// The proxy for http URLs. An empty one takes back an earlier layer's.
    pub http_proxy: Option<Given<&'a str>>,
    /// The proxy for https URLs. An empty one takes back an earlier layer's.
    pub https_proxy: Option<Given<&'a str>>,
    /// The hosts that are reached directly.
    pub no_proxy: Option<Given<&'a [String]>>,
}

impl ResolvedMachine {
    /// Adds a layer over the others. `root` is the field of `object` that holds the settings.
    pub fn push(
        &mut self,
        object: ObjectRef,
        root: impl Into<Cow<'static, str>>,
        holder: Arc<dyn HasSettings>,
    ) {
        let origin = Origin {
            layer: self.layers.len(),
            object,
            root: root.into(),
            setting: FieldPath::default(),
        };
        self.layers.push(SettingsLayer { origin, holder });
        self.host.take();
    }

    /// Returns the layers in the order of merging.
    pub fn layers(&self) -> &[SettingsLayer] {
        &self.layers
    }

    /// Returns the merged host settings. They are merged at the first call, since a request that finds its config
    /// rendered already does not need them.
    ///
    /// Rendering and the duplicate check both read this. So a step that changes merged settings, or adds
    /// addresses to the merged network, belongs here, after the merge.
    pub fn host(&self) -> &HostSettings {
        self.host
            .get_or_init(|| Arc::new(HostSettings::merge(&self.layers)))
    }

    /// Returns the proxy, if any layer mentions one.
    pub fn proxy(&self) -> Option<ResolvedProxy<'_>> {
        let layers = &self.layers;
        Some(ResolvedProxy {
            origin: last(layers, "proxy", |it| it.proxy.as_ref())?.origin,
            http_proxy: last(layers, "proxy.httpProxy", |it| {
                it.proxy.as_ref()?.http_proxy.as_deref()
            }),
            https_proxy: last(layers, "proxy.httpsProxy", |it| {
                it.proxy.as_ref()?.https_proxy.as_deref()
            }),
            no_proxy: last(layers, "proxy.noProxy", |it| {
                it.proxy.as_ref()?.no_proxy.as_deref()
            }),
        })
    }

    /// Returns the pointer's spec, if a layer gives one.
    pub fn pointer_spec(&self) -> Option<Given<Spec>> {
        last(&self.layers, "pointer.ignitionVersion", |it| {
            it.pointer.as_ref()?.ignition_version
        })
    }

    /// Returns the field that asks for a report of the boot, unless a later layer takes that back.
    pub fn report_boot(&self) -> Option<Origin> {
        let given = last(&self.layers, "reportBoot", |it| it.report_boot)?;
        given.value.then_some(given.origin)
    }

    pub(crate) fn pointer_compression(&self) -> Option<Given<Compression>> {
        last(&self.layers, "pointer.compression", |it| {
            it.pointer.as_ref()?.compression
        })
    }

    pub(crate) fn expires_after_fetch(&self) -> Lifetime {
        last(&self.layers, "token.expiresAfterFetch", |it| {
            it.token.as_ref()?.expires_after_fetch
        })
        .map_or(Lifetime::For(SignedDuration::from_hours(1)), |given| {
            given.value
        })
    }

    pub(crate) fn expires_after_issue(&self) -> Lifetime {
        last(&self.layers, "token.expiresAfterIssue", |it| {
            it.token.as_ref()?.expires_after_issue
        })
        .map_or(Lifetime::Never, |given| given.value)
    }

    pub(crate) fn rendered_config(&self) -> RenderedConfig {
        last(&self.layers, "renderedConfig", |it| it.rendered_config)
            .map_or(RenderedConfig::Current, |given| given.value)
    }
}
