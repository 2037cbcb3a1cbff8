//! Warnings about what is meant for the machines, and has an effect only through another program.

use super::fault::{Fault, Position};
use super::tree::Node;
use crate::kind::group_of;
use crate::{Reason, Severity};

/// Returns whether OpenShift's operators make MachineConfigs of this kind.
fn is_operator_kind(group: &str, kind: &str) -> bool {
    match group {
        "config.openshift.io" => matches!(
            kind,
            "ClusterImagePolicy" | "Image" | "ImageDigestMirrorSet" | "ImageTagMirrorSet" | "Node"
        ),
        "machineconfiguration.openshift.io" => {
            matches!(kind, "ContainerRuntimeConfig" | "KubeletConfig")
        }
        "operator.openshift.io" => kind == "ImageContentSourcePolicy",
        "performance.openshift.io" => kind == "PerformanceProfile",
        _ => false,
    }
}

/// Returns the warning for an object that an operator would turn into a MachineConfig.
pub(super) fn needs_operator(node: &Node, api_version: &str, kind: &str) -> Option<Fault> {
    is_operator_kind(group_of(api_version), kind)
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
