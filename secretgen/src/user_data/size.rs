//! Whether a platform will take a pointer. A cloud that refuses one fails the Machine for good.

use kindling_schemas::Reason;
use serde_json::Value;

use crate::condition::ConditionState;

/// Each row says where a part of a pointer is, what it is, and how to shrink it.
const PARTS: [(&str, &str, &str); 3] = [
    (
        "/ignition/security",
        "the CA bundle",
        "keep only the server's issuer in the bundle of --ca-from",
    ),
    (
        "/ignition/proxy",
        "the proxy settings",
        "shorten spec.proxy.noProxy",
    ),
    (
        "/storage",
        "the adopted Secret's own files",
        "move them to a BootProfile",
    ),
];

/// The most user data that a platform takes.
#[derive(Clone, Copy)]
pub(crate) struct SizeLimit {
    pub(crate) platform: &'static str,
    pub(crate) bytes: usize,
}

impl SizeLimit {
    /// The error is the Ready condition, and names the pointer's largest part.
    pub(crate) fn check(self, pointer: &str) -> Result<(), ConditionState> {
        let platform = self.platform;
        let limit = self.bytes;
        let size = pointer.len();
        if size <= limit {
            return Ok(());
        }
        let pointer: Value = serde_json::from_str(pointer).unwrap_or_default();
        let size_at = |path| {
            pointer
                .pointer(path)
                .map_or(0, |part| part.to_string().len())
        };
        let parts = PARTS.map(|(path, part, hint)| (size_at(path), part, hint));
        let rest = size.saturating_sub(parts.iter().map(|(bytes, ..)| bytes).sum());
        let rest = (
            rest,
            "the rest of the Secret's config",
            "move it to a BootProfile",
        );
        let (bytes, part, hint) = parts.into_iter().fold(rest, Ord::max);
        let message = format!(
            "the user data is {size} bytes, and {platform} takes at most {limit}. \
             Its largest part is {part}, with {bytes} bytes; {hint}"
        );
        Err(ConditionState::failed(Reason::UserDataTooLarge, message))
    }
}
