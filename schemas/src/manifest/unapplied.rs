//! Warnings about what is meant for the machines, and has an effect only through another program.

use super::fault::{Fault, Position};
use super::tree::Node;
use crate::kind::group_of;
use crate::{Reason, Severity};

/// The API groups and kinds of which OpenShift's operators make MachineConfigs.
const OPERATOR_KINDS: [(&str, &str); 9] = [
    ("config.openshift.io", "ClusterImagePolicy"),
    ("config.openshift.io", "Image"),
    ("config.openshift.io", "ImageDigestMirrorSet"),
    ("config.openshift.io", "ImageTagMirrorSet"),
    ("config.openshift.io", "Node"),
    (
        "machineconfiguration.openshift.io",
        "ContainerRuntimeConfig",
    ),
    ("machineconfiguration.openshift.io", "KubeletConfig"),
    ("operator.openshift.io", "ImageContentSourcePolicy"),
    ("performance.openshift.io", "PerformanceProfile"),
];

/// Returns the warning for an object that an operator would turn into a MachineConfig.
pub(super) fn needs_operator(node: &Node, api_version: &str, kind: &str) -> Option<Fault> {
    OPERATOR_KINDS
        .contains(&(group_of(api_version), kind))
        .then(|| {
            warning(
                Reason::NeedsOperator,
                node.find("kind"),
                &format!("this {kind} has no effect on a pool that Kindling renders: only OpenShift's operators apply it"),
                "put the files that it stands for in a MachineConfig",
            )
        })
}

/// Returns the warning for a file of this name, if kustomize reads it.
pub fn kustomization(file_name: &str) -> Option<Fault> {
    matches!(file_name, "kustomization.yaml" | "kustomization.yml").then(|| {
        warning(
            Reason::NeedsKustomize,
            Position::START,
            "Kindling reads each manifest as it is, without the resources, patches and generators of this file",
            "build the folder first with `kubectl kustomize`, and give Kindling the output",
        )
    })
}

pub(super) fn warning(reason: Reason, position: Position, message: &str, hint: &str) -> Fault {
    let mut fault = Fault::new(reason, Some(position), message, hint);
    fault.diagnostic.severity = Severity::Warning;
    fault
}
