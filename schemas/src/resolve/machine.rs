//! The one value from which every reader takes a machine's settings.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use jiff::SignedDuration;
use serde_json::Value;

use super::assignments::Assignments;
use super::expansion::Expansion;
use super::host::HostSettings;
use super::layer::{HasSettings, SettingsLayer, last};
use super::origin::{Given, Origin};
use super::subject::{StandIn, Subject};
use super::values;
use crate::ignition::Spec;
use crate::kinds::settings::{Compression, RenderedConfig};
use crate::lifetime::Lifetime;
use crate::local::LocalFiles;
use crate::template::Expander;
use crate::{Diagnostic, FieldPath, ObjectRef, Reason};

/// A machine's layers, apart from its pool, and what they merge into.
///
/// It lives for one request or reconcile, so nothing merged is kept for a machine. Templates are expanded and
/// settings are merged at their first use, since a request that finds its config rendered already needs neither.
#[derive(Clone, Default)]
pub struct ResolvedMachine {
    /// The layers as they are written.
    layers: Vec<SettingsLayer>,
    /// Without one, a setting that has a template is left out.
    subject: Option<Subject>,
    pub(crate) assignments: Assignments,
    derived: Derived,
}

/// What follows from the layers, in the order in which it is worked out.
#[derive(Clone, Default)]
struct Derived {
    network_layers: OnceLock<Expansion>,
    network: OnceLock<Arc<HostSettings>>,
    layers: OnceLock<Expansion>,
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
    /// Makes a machine that has no layers yet. Its templates are expanded for the `subject`.
    pub(crate) fn new(subject: Option<Subject>, assignments: Assignments) -> Self {
        Self {
            subject,
            assignments,
            ..Self::default()
        }
    }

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
            derived_from: holder.derived_from(),
            setting: FieldPath::default(),
        };
        self.layers.push(SettingsLayer { origin, holder });
        self.derived = Derived::default();
    }

    /// Returns a copy with a change to what is made up for it, if the machine is a stand-in.
    pub(crate) fn with_stand_in(&self, change: impl FnOnce(&mut StandIn)) -> Option<Self> {
        let mut subject = self.subject.clone()?;
        change(subject.stand_in.as_mut()?);
        Some(Self {
            layers: self.layers.clone(),
            ..Self::new(Some(subject), self.assignments.clone())
        })
    }

    /// Returns the layers in the order of merging, with their templates expanded. A setting whose template fails
    /// is left out, and [`Self::template_problems`] says why.
    pub fn layers(&self) -> &[SettingsLayer] {
        self.expansion().map_or(&self.layers, |it| &it.layers)
    }

    /// Returns the layers as they are written, templates and all.
    pub(crate) fn written_layers(&self) -> &[SettingsLayer] {
        &self.layers
    }

    /// Returns the plain files that the layer at this position names.
    pub fn local_files(&self, layer: usize) -> LocalFiles {
        self.layers
            .get(layer)
            .map(|it| it.holder.local_files())
            .unwrap_or_default()
    }

    /// Returns layers that tell which Secrets, ConfigMaps and files the machine needs. Templates are expanded for
    /// this only if a reference has one.
    pub(crate) fn layers_with_references(&self) -> &[SettingsLayer] {
        if self.templated_references().next().is_some() {
            self.layers()
        } else {
            &self.layers
        }
    }

    /// Returns the fields whose templates decide which Secret, ConfigMap or file is meant.
    pub(crate) fn templated_references(&self) -> impl Iterator<Item = Origin> {
        self.layers.iter().flat_map(|layer| {
            let fields = layer
                .settings()
                .templates
                .iter()
                .flat_map(|it| &it.references);
            fields.map(|field| layer.origin.at(field.clone()))
        })
    }

    /// Returns a warning for each layer whose author has probably forgotten `templated`.
    pub(crate) fn stray_templates(&self) -> impl Iterator<Item = Diagnostic> {
        self.layers.iter().filter_map(|layer| {
            let setting = layer.settings().stray_template.as_deref()?;
            Some(layer.origin.at(setting).warning(
                Reason::NotTemplated,
                "looks like a template, but is used as it is",
                "add templated: true, or templated: false to keep the text",
            ))
        })
    }

    /// Returns the errors of the layers' templates. With any, the machine must not be served.
    pub fn template_problems(&self) -> &[Diagnostic] {
        let expansion = self.subject.as_ref().and_then(|_| self.expansion());
        expansion.map_or(&[], |it| &it.problems)
    }

    /// Returns what expands the sources of templated layers, with the fuel that the layers have left. It is `None`
    /// if no layer is templated, or if the machine has an error that leaves its variables unknown.
    pub fn source_expander(&self) -> Option<Expander> {
        self.expansion()?.expander.clone()
    }

    /// Returns what each layer gives for each of the `values`, in the order of merging. The last one counts.
    pub fn values(&self) -> BTreeMap<String, Vec<Given<Value>>> {
        values::of_layers(&self.layers)
    }

    /// Returns the merged host settings.
    pub fn host(&self) -> &HostSettings {
        self.derived.host.get_or_init(|| self.merge(self.layers()))
    }

    /// Returns merged settings of which only the hostname and the network are sure to be whole. No other
    /// template is expanded for them.
    pub(crate) fn name_and_network(&self) -> &HostSettings {
        if !self.is_templated() {
            return self.host();
        }
        let merge = || self.merge(&self.network_layers().layers);
        self.derived.network.get_or_init(merge)
    }

    /// Rendering, templates and the duplicate check all read what this returns.
    fn merge(&self, layers: &[SettingsLayer]) -> Arc<HostSettings> {
        Arc::new(HostSettings::merge(layers, &self.assignments))
    }

    fn is_templated(&self) -> bool {
        self.layers.iter().any(SettingsLayer::is_templated)
    }

    fn network_layers(&self) -> &Expansion {
        let expand = || Expansion::of_network(&self.layers, self.subject.as_ref());
        self.derived.network_layers.get_or_init(expand)
    }

    fn expansion(&self) -> Option<&Expansion> {
        let expand = || {
            let (first, merged) = (self.network_layers(), self.name_and_network());
            Expansion::of_rest(&self.layers, self.subject.as_ref(), first, merged)
        };
        self.is_templated()
            .then(|| self.derived.layers.get_or_init(expand))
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
