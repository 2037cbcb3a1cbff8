//! Finds connection profiles that NetworkManager would skip, leaving the machine on DHCP or off the network.

use ignition_config::v3_6::File;

use crate::diagnostic::quoted;
use crate::ignition::at::At;
use crate::ignition::data::has_source;
use crate::{Diagnostic, Reason};

const FOLDER: &str = "/etc/NetworkManager/system-connections/";

pub(super) fn skipped(file: &File, at: &At) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let Some(name) = file.path.strip_prefix(FOLDER) else {
        return found;
    };
    // Certificates and keys are kept beside the profiles that name them.
    if [".pem", ".der", ".crt", ".key", ".p12", ".nmmeta"]
        .iter()
        .any(|end| name.ends_with(end))
    {
        return found;
    }
    let mut warn = |field, why: &str, hint: &str| {
        let message = format!("NetworkManager will skip {}, as {why}", quoted(&file.path));
        found.push(Diagnostic::warning(
            Reason::KeyfileSkipped,
            &at.key(field),
            message,
            hint,
        ));
    };
    // Ignition's default is 0644.
    if file.mode.map_or(has_source(file), |mode| mode & 0o077 != 0) {
        warn(
            "mode",
            "others than its owner have access to it",
            "set mode to 384 (octal 600)",
        );
    }
    if let Some(user) = &file.user
        && (user.id.is_some_and(|id| id != 0)
            || !matches!(user.name.as_deref(), None | Some("" | "root")))
    {
        warn("user", "root does not own it", "remove user");
    }
    if is_ignored(name) {
        let hint = format!("name it {FOLDER}NAME.nmconnection");
        warn(
            "path",
            "it is in a subfolder, or named like a hidden, backup or temporary file",
            &hint,
        );
    }
    found
}

fn is_ignored(name: &str) -> bool {
    let temporary =
        |end: &str| end.len() == 6 && end.bytes().all(|byte| byte.is_ascii_alphanumeric());
    name.starts_with('.')
        || name.ends_with('~')
        || name.contains('/')
        || name.rsplit_once('.').is_some_and(|(_, end)| temporary(end))
}
