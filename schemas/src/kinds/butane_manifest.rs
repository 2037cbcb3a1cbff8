//! The MachineConfig that a Butane config of the variant `openshift` stands for.

use serde_json::{Value, json};

use super::{MachineConfig, Object};
use crate::butane::{self, Compression, Translation};
use crate::local::LocalFiles;
use crate::{Digest, limits};

/// Translates the config. If that fails, the object keeps its labels, so that its errors hold its pools back.
pub(super) fn decode(
    metadata: &Value,
    config: &Value,
    files: &LocalFiles,
) -> Object<MachineConfig> {
    let mut problems = Vec::new();
    let translation = butane::translate(config, files, Compression::Never, &mut problems);
    let translated = translation.as_ref().and_then(Translation::machine_config);
    let mut value = translated.unwrap_or_else(|| json!({}));
    value["metadata"] = metadata.clone();
    let mut object = Object::<MachineConfig>::decode(&value);
    let name = object.object_ref();
    let named = problems.into_iter().map(|problem| problem.of(&name));
    object.problems.extend(named);
    limits::truncate(&mut object.problems);
    object.digest = Digest::of_fields(&(object.digest, Digest::of(config), &object.problems));
    object.body.butane = translation.map(Box::new);
    object
}
