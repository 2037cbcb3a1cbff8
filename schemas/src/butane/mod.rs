//! Translates Butane configs to Ignition: every stable version of `fcos`, `flatcar` and `openshift`.
//!
//! There is one translator. What differs between versions is in the tables of `version` and `keys`. Each value
//! remembers the key that gave it, so a problem of the result can be reported in the Butane config.

mod boot_device;
mod context;
mod grub;
pub(crate) mod keys;
mod local;
mod merge;
mod mount;
mod node;
mod partitions;
mod payload;
mod read;
mod translation;
mod trees;
mod variants;
mod version;

use serde_json::Value;

pub use self::context::Compression;
use self::context::Context;
pub use self::local::{LocalFiles, local_paths};
pub use self::read::read_template_output;
pub use self::translation::Translation;
use self::version::Version;
use crate::diagnostic::has_errors;
use crate::limits::{self, MACHINE_SIZE, Size};
use crate::{Diagnostic, Reason};

/// The key under which a folder's MachineConfig holds the `openshift` config that stands for it, until that is
/// translated with its local files.
pub(crate) const MANIFEST_KEY: &str = "kindling.dev/butane";

/// Returns whether a document that holds some kind of config is meant as Butane.
pub fn is_butane(config: &Value) -> bool {
    let has = |pointer| config.pointer(pointer).is_some();
    has("/variant") && !has("/kind") && (has("/version") || !has("/ignition/version"))
}

/// Translates a config, unless it has an error. The fields of the problems are the config's own.
///
/// The result has yet to pass Ignition's validation, whose problems [`Translation::place`] traces back.
pub fn translate(
    config: &Value,
    files: &dyn LocalFiles,
    compression: Compression,
    problems: &mut Vec<Diagnostic>,
) -> Option<Translation> {
    let version = check_size(config)
        .and_then(|()| Version::of(config))
        .map_err(|error| problems.push(error))
        .ok()?;
    let mut context = Context::new(version, files, compression);
    let translation = expand(config, &mut context);
    limits::truncate(&mut context.problems);
    problems.append(&mut context.problems);
    translation
}

fn check_size(config: &Value) -> Result<(), Diagnostic> {
    if MACHINE_SIZE.checked_sub(Size::of(config)).is_some() {
        return Ok(());
    }
    let message = format!("the config passes the limit of {MACHINE_SIZE}");
    let hint = "serve large files from an https: URL";
    Err(Diagnostic::error(Reason::LimitExceeded, "", message, hint))
}

/// Replaces each kind of sugar in Butane's order, which decides the order of the result's lists.
fn expand(config: &Value, context: &mut Context) -> Option<Translation> {
    let mut root = read::config(config, context.version, &mut context.problems);
    // A value of the wrong type is read as absent, which the later steps would report again.
    if has_errors(&context.problems) {
        return None;
    }
    variants::check_input(&root, context);
    partitions::check_input(&mut root, context);
    payload::expand(&mut root, context);
    mount::expand(&mut root, context);
    trees::expand(&mut root, context);
    boot_device::expand(&mut root, context);
    partitions::check_result(&root, context);
    grub::expand(&mut root, context);
    variants::finish(&mut root, context);
    (!has_errors(&context.problems)).then(|| Translation::new(root, context))
}
