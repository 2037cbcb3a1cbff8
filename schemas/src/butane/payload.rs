//! `inline`, `local`, `contents_local` and `ssh_authorized_keys_local`.

use std::io::Read;

use flate2::read::GzEncoder;
use serde_json::Value;

use super::context::{Compression, Context};
use super::local::{Role, for_each_resource, for_each_unit};
use super::node::{Data, Node};
use super::version::Feature;
use crate::diagnostic::quoted;
use crate::ignition::{self, Spec, base64_url};
use crate::{Diagnostic, Reason};

pub(super) fn expand(root: &mut Node, context: &mut Context) {
    for_each_resource(root, |it, role| resource(it, role, context));
    for_each_unit(root, |it| unit(it, context));
    for user in root.items_mut("passwd.users") {
        ssh_keys(user, context);
    }
}

fn resource(resource: &mut Node, role: Role, context: &mut Context) {
    let mut given = vec!["source", "inline", "local"];
    given.retain(|key| resource.has(key));
    let inline = resource.take("inline");
    let local = resource.take("local");
    if let [first, second, ..] = given[..] {
        let is_first_version = !context.has(Feature::Since(Spec::V3_1));
        let blamed = if is_first_version { second } else { first };
        let message = format!("{first} and {second} exclude each other");
        let hint = "keep one of them";
        context.report(resource.error(Reason::ConflictingFields, blamed, message, hint));
    } else if let Some(inline) = &inline
        && let Data::Bytes(bytes) = &inline.data
    {
        if role == Role::Config {
            check_child(resource, bytes, context);
        }
        set_source(resource, bytes, inline, context);
    } else if let Some(local) = &local
        && let Some(bytes) = context.file(local)
    {
        set_source(resource, &bytes, local, context);
    }
}

/// Makes a resource hold these bytes, in their shortest encoding.
pub(super) fn set_source(resource: &mut Node, bytes: &[u8], sugar: &Node, context: &Context) {
    let escaped = ignition::data_url(bytes);
    if !context.has(Feature::Since(Spec::V3_1)) {
        return resource.set("source", sugar.generate(escaped));
    }
    let mut url = std::cmp::min_by_key(escaped, base64_url(bytes), String::len);
    // Bytes that the config says are compressed are so already.
    if resource.text("compression").is_empty() {
        // Even an empty one is written, lest a merge bring in the compression of other bytes.
        let mut compression = "";
        if context.compression == Compression::WhereShorter
            && context.has(Feature::AutoCompression)
            && let Some(gzipped) = gzip_url(bytes)
            && gzipped.len() + "gzip".len() < url.len()
        {
            (url, compression) = (gzipped, "gzip");
        }
        resource.set("compression", sugar.generate(compression));
    }
    resource.set("source", sugar.generate(url));
}

fn gzip_url(bytes: &[u8]) -> Option<String> {
    let mut gzipped = Vec::new();
    let mut encoder = GzEncoder::new(bytes, flate2::Compression::best());
    encoder.read_to_end(&mut gzipped).ok()?;
    Some(base64_url(&gzipped))
}

/// Checks an Ignition config that is written inline. As in Butane, one of another spec is left unchecked.
fn check_child(reference: &Node, bytes: &[u8], context: &mut Context) {
    let Ok(child) = serde_json::from_slice::<Value>(bytes) else {
        let hint = "write an Ignition config as JSON; Ignition cannot read YAML or Butane";
        let error = reference.error(Reason::InvalidSyntax, "inline", "is not JSON", hint);
        return context.report(error);
    };
    let spec = context.version.spec;
    let version = child["ignition"]["version"].as_str().unwrap_or_default();
    if version != spec.as_str() && is_version(version) {
        let message = format!(
            "the inline config is of spec {}, and this config is of {spec}",
            quoted(version)
        );
        let hint = format!("use spec {spec} there, or see that the boot image reads both");
        return context.report(reference.warning(Reason::NotChecked, "version", message, hint));
    }
    for problem in ignition::parse(&child).diagnostics {
        let message = match problem.field.as_str() {
            "" => problem.message.clone(),
            field => format!("at {field} of the inline config: {}", problem.message),
        };
        context.report(Diagnostic {
            field: reference.origin_of("inline"),
            message,
            ..problem
        });
    }
}

/// Whether the text is three numbers, perhaps with a suffix such as `-experimental`.
fn is_version(text: &str) -> bool {
    let numbers = text.split(['-', '+']).next().unwrap_or_default().split('.');
    numbers.clone().count() == 3 && numbers.map(str::parse::<u64>).all(|it| it.is_ok())
}

fn unit(unit: &mut Node, context: &mut Context) {
    let Some(name) = unit.take("contents_local") else {
        return;
    };
    if unit.has("contents") {
        let message = "contents and contents_local exclude each other";
        context.report(name.error(Reason::ConflictingFields, "", message, "keep one of them"));
    } else if !name.text("").is_empty()
        && let Some(text) = context.text_file(&name)
    {
        unit.set("contents", name.generate(text));
    }
}

fn ssh_keys(user: &mut Node, context: &mut Context) {
    let Some(names) = user.take("ssh_authorized_keys_local") else {
        return;
    };
    for name in names.items("") {
        let text = context.text_file(name).unwrap_or_default();
        for key in text.lines().filter(|line| !line.is_empty()) {
            if context.spend(name, 0, 1).is_none() {
                return;
            }
            user.push("sshAuthorizedKeys", name.generate(key));
        }
    }
}
