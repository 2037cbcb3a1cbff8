//! The merged setting `join`.

use std::collections::HashSet;

use super::layer::{SettingsLayer, last};
use super::machine::ResolvedMachine;
use super::origin::Given;
use crate::kinds::Settings;
use crate::kinds::join::{ExtraArgs, ImagePullPolicy, KubeadmSettings, NodeRegistration, Taint};
use crate::{Diagnostic, Reason};

const REGISTRATION: &str = "join.kubeadm.nodeRegistration";

/// How a machine joins its cluster.
pub enum JoinMethod<'a> {
    /// It runs `kubeadm join`.
    Kubeadm(Box<ResolvedKubeadm<'a>>),
    /// It boots from a managed pool, with a token of its own.
    OpenShift,
}

/// Each field of `join.kubeadm`, as the last layer that gives it has it.
pub struct ResolvedKubeadm<'a> {
    /// The name and key of the Secret with the kubeconfig.
    pub kubeconfig: Option<Given<(&'a str, &'a str)>>,
    /// The Node's name.
    pub name: Option<Given<&'a str>>,
    /// The container runtime's socket.
    pub cri_socket: Option<Given<&'a str>>,
    /// The Node's first taints.
    pub taints: Option<Given<&'a [Taint]>>,
    /// The name and value of each of the kubelet's flags. One with an empty value is not to be passed.
    pub kubelet_args: Vec<Given<(&'a str, &'a str)>>,
    /// The preflight checks whose errors are only warnings.
    pub ignore_preflight_errors: Option<Given<&'a [String]>>,
    /// When kubeadm pulls images.
    pub image_pull_policy: Option<Given<ImagePullPolicy>>,
    /// Whether kubeadm pulls images one at a time.
    pub image_pull_serial: Option<Given<bool>>,
}

impl ResolvedMachine {
    /// Returns the method that the last layer with a `join` names. The error is that it names none, or both.
    pub fn join(&self) -> Option<Result<Given<JoinMethod<'_>>, Diagnostic>> {
        merge(self.layers())
    }

    /// Does as [`Self::join`], but expands templates only if the method or the kubeconfig depends on one.
    pub(crate) fn join_references(&self) -> Option<Result<Given<JoinMethod<'_>>, Diagnostic>> {
        merge(self.layers_with_references())
    }
}

fn merge(layers: &[SettingsLayer]) -> Option<Result<Given<JoinMethod<'_>>, Diagnostic>> {
    let Given { value, origin } = last(layers, "join", |it| it.join.as_ref())?;
    Some(match (&value.kubeadm, &value.openshift) {
        (Some(_), None) => {
            let merged = Box::new(merge_kubeadm(layers));
            Ok(origin.join("kubeadm").gives(JoinMethod::Kubeadm(merged)))
        }
        (None, Some(_)) => Ok(origin.join("openshift").gives(JoinMethod::OpenShift)),
        _ => Err(origin.error(
            Reason::InvalidJoin,
            "must name one way to join",
            "give either `kubeadm: {}` or `openshift: {}`",
        )),
    })
}

fn kubeadm(settings: &Settings) -> Option<&KubeadmSettings> {
    settings.join.as_ref()?.kubeadm.as_ref()
}

fn registration(settings: &Settings) -> Option<&NodeRegistration> {
    kubeadm(settings)?.node_registration.as_ref()
}

fn last_registered<'a, T>(
    layers: &'a [SettingsLayer],
    field: &str,
    read: impl Fn(&'a NodeRegistration) -> Option<T>,
) -> Option<Given<T>> {
    last(layers, &format!("{REGISTRATION}.{field}"), |it| {
        read(registration(it)?)
    })
}

fn merge_kubeadm(layers: &[SettingsLayer]) -> ResolvedKubeadm<'_> {
    ResolvedKubeadm {
        kubeconfig: last(layers, "join.kubeadm.kubeconfigSecretRef", |it| {
            let reference = kubeadm(it)?.kubeconfig_secret_ref.as_ref()?;
            let key = reference.key.as_deref();
            Some((&*reference.name, key.unwrap_or(crate::join::KUBECONFIG_KEY)))
        }),
        name: last_registered(layers, "name", |it| it.name.as_deref()),
        cri_socket: last_registered(layers, "criSocket", |it| it.cri_socket.as_deref()),
        taints: last_registered(layers, "taints", |it| it.taints.as_deref()),
        kubelet_args: merge_kubelet_args(layers),
        ignore_preflight_errors: last_registered(layers, "ignorePreflightErrors", |it| {
            it.ignore_preflight_errors.as_deref()
        }),
        image_pull_policy: last_registered(layers, "imagePullPolicy", |it| it.image_pull_policy),
        image_pull_serial: last_registered(layers, "imagePullSerial", |it| it.image_pull_serial),
    }
}

/// A layer's flags replace the earlier ones of their names. Within one layer, a name may be repeated.
fn merge_kubelet_args(layers: &[SettingsLayer]) -> Vec<Given<(&str, &str)>> {
    let mut merged = Vec::<Given<(&str, &str)>>::new();
    for layer in layers {
        let origin = layer.origin.at(REGISTRATION).join("kubeletExtraArgs");
        let given = registration(layer.settings()).and_then(|it| it.kubelet_extra_args.as_ref());
        let own: Vec<_> = match given {
            None => continue,
            Some(ExtraArgs::List(list)) => origin
                .gives_each(list.iter().map(|arg| (&*arg.name, &*arg.value)))
                .collect(),
            Some(ExtraArgs::Map(map)) => (map.iter())
                .map(|(name, value)| origin.join(name).gives((&**name, &**value)))
                .collect(),
        };
        let names: HashSet<_> = own.iter().map(|arg| arg.value.0).collect();
        merged.retain(|arg| !names.contains(arg.value.0));
        merged.extend(own);
    }
    merged
}
