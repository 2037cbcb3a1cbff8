//! What the variants `flatcar` and `openshift` require, forbid and add.

use std::collections::HashSet;

use super::context::Context;
use super::node::{Data, Node};
use super::version::Feature;
use crate::Reason;

const ROLE: &str = "machineconfiguration.openshift.io/role";
const CEX_KEY: &str = "rd.luks.key=/etc/luks/cex.key";
const FIPS_CIPHER: [&str; 2] = ["--cipher", "aes-cbc-essiv:sha256"];

pub(super) fn check_input(root: &Node, context: &mut Context) {
    if context.has(Feature::MachineConfig) {
        check_metadata(root, context);
        check_openshift_section(root, context);
    }
}

/// The limits apply to what the sugar has generated, too.
pub(super) fn finish(root: &mut Node, context: &mut Context) {
    if context.has(Feature::NoClevis) {
        for volume in root.items("storage.luks") {
            forbid(volume, "clevis", "Clevis", "use a key_file", context);
        }
    }
    if context.has(Feature::FipsCipher) {
        add_fips_cipher(root);
    }
    if context.has(Feature::MachineConfig) {
        check_sections(root, context);
        for file in root.items("storage.files") {
            check_file(file, context);
        }
        for user in root.items("passwd.users") {
            check_user(user, context);
        }
    }
}

fn check_metadata(root: &Node, context: &mut Context) {
    if root.text("metadata.name").is_empty() {
        let message = "the MachineConfig has no name";
        context.report(root.error(Reason::MissingField, "metadata.name", message, "give one"));
    }
    let role = match root.get("metadata.labels").map(|labels| &labels.data) {
        Some(Data::Object(labels)) => labels.get(ROLE),
        _ => None,
    };
    if role.is_none_or(|role| role.text("").is_empty()) {
        let message = "the MachineConfig has no role";
        let hint = format!("add a label such as {ROLE}: worker");
        context.report(root.error(Reason::MissingField, "metadata.labels", message, hint));
    }
}

fn check_openshift_section(root: &Node, context: &mut Context) {
    const ARGUMENTS: &str = "openshift.kernel_arguments";
    const KERNEL: &str = "openshift.kernel_type";
    if !matches!(root.text(KERNEL), "" | "default" | "realtime") {
        let message = "this is no kernel type";
        let hint = "write default or realtime";
        context.report(root.error(Reason::InvalidValue, KERNEL, message, hint));
    }
    for list in [ARGUMENTS, "openshift.extensions"] {
        let mut seen = HashSet::new();
        for item in root.items(list) {
            if !seen.insert(item.text("")) {
                let message = "an earlier entry has the same value";
                context.report(item.error(Reason::Duplicate, "", message, "keep one of them"));
            }
        }
    }
    let is_cex_root = |it: &Node| it.text("name") == "root" && it.is_true("cex.enabled");
    let uses_cex = root.is_true("boot_device.luks.cex.enabled")
        || root.items("storage.luks").iter().any(is_cex_root);
    if uses_cex
        && !root
            .items(ARGUMENTS)
            .iter()
            .any(|argument| argument.text("") == CEX_KEY)
    {
        let message = "a root volume with cex needs the kernel argument that names its key";
        let hint = format!("add {CEX_KEY}");
        context.report(root.error(Reason::MissingField, ARGUMENTS, message, hint));
    }
}

/// The default cipher of LUKS is not allowed in FIPS mode.
fn add_fips_cipher(root: &mut Node) {
    let fips = root.get("openshift.fips").filter(|fips| fips.is_true(""));
    let Some(fips) = fips.cloned() else {
        return;
    };
    for volume in root.items_mut("storage.luks") {
        let has_cipher = volume.items("options").iter().any(|option| {
            let option = option.text("");
            matches!(option, "--cipher" | "-c") || option.starts_with("--cipher=")
        });
        if !has_cipher {
            for option in FIPS_CIPHER {
                volume.push("options", fips.generate(option));
            }
        }
    }
}

fn check_sections(root: &Node, context: &mut Context) {
    const ELSEWHERE: &str = "remove it, or give it in a config of the variant fcos";
    for (path, what, hint) in [
        ("storage.directories", "directories", ELSEWHERE),
        ("storage.links", "links", ELSEWHERE),
        ("passwd.groups", "groups", ELSEWHERE),
        (
            "kernelArguments",
            "kernel arguments here",
            "move them to openshift.kernel_arguments",
        ),
    ] {
        forbid(root, path, what, hint, context);
    }
    for filesystem in root.items("storage.filesystems") {
        if let format @ ("btrfs" | "none") = filesystem.text("format") {
            let what = format!("the format {format}");
            forbid(filesystem, "format", &what, "use xfs or ext4", context);
        }
    }
}

fn check_file(file: &Node, context: &mut Context) {
    let version = context.version;
    let mut forbid = |path, what, hint| forbid(file, path, what, hint, context);
    forbid("append", "appending to a file", "remove it");
    forbid("contents.httpHeaders", "HTTP headers", "remove them");
    if !file.text("contents.source").starts_with("data:") {
        forbid("contents.source", "remote files", "use inline or local");
    }
    if version.has(Feature::NoCompression) && !file.text("contents.compression").is_empty() {
        let hint = "remove it, or set version to 4.10.0 or later";
        forbid("contents.compression", "compression", hint);
    }
    if version.has(Feature::NoSpecialModes) && file.int("mode") & !0o777 != 0 {
        let hint = "write at most 0777, with the leading zero that makes it octal";
        forbid("mode", "a mode above 0777", hint);
    }
}

fn check_user(user: &Node, context: &mut Context) {
    if user.text("name") != "core" {
        let message = format!("{} allows no user but core", context.version);
        context.report(user.error(Reason::NotExpressible, "name", message, "write core"));
    }
    let Data::Object(fields) = &user.data else {
        return;
    };
    for key in fields.keys() {
        let hint = match key.as_str() {
            "name" | "sshAuthorizedKeys" => continue,
            "passwordHash" if !context.has(Feature::NoPassword) => continue,
            "passwordHash" => "set version to 4.13.0 or later",
            _ => "remove it",
        };
        forbid(user, key, "this field of a user", hint, context);
    }
}

/// Reports the value at this path, if there is one.
fn forbid(parent: &Node, path: &str, what: &str, hint: &str, context: &mut Context) {
    if parent.has(path) {
        let message = format!("{} does not support {what}", context.version);
        context.report(parent.error(Reason::NotExpressible, path, message, hint));
    }
}
