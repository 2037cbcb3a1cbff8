//! Versions of other projects' kinds that exist, and that Kindling cannot read.

use super::fault::Fault;
use super::tree::Node;
use crate::Reason;
use crate::kinds::Kind;

/// Each has other fields than the version that Kindling reads, so it is no slip that an edit of `apiVersion` fixes.
const UNSUPPORTED: [(Kind, &str); 1] = [(Kind::Hardware, "tinkerbell.org/v1alpha2")];

/// Refuses an object of such a version.
pub(super) fn check(node: &Node, api_version: &str, kind: &str) -> Result<(), Fault> {
    let is_it = |(known, version): &&(Kind, &str)| known.name() == kind && *version == api_version;
    let Some((kind, version)) = UNSUPPORTED.iter().find(is_it) else {
        return Ok(());
    };
    Err(Fault::new(
        Reason::InvalidManifest,
        Some(node.find("apiVersion")),
        &format!("{kind} of {version} is not supported, and has other fields"),
        &format!(
            "describe the host with the fields of {}, or in its BootConfig",
            kind.api_version()
        ),
    ))
}
