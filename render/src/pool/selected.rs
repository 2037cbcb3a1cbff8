//! Renders a pool from its selector, by the Machine Config Operator's rules.

use std::collections::{HashMap, HashSet};

use kindling_schemas::diagnostic::{has_errors, nearest};
use kindling_schemas::ignition::types::KernelArguments;
use kindling_schemas::ignition::{self, Config, Spec, json};
use kindling_schemas::kinds::{Body, MachineConfig, MachineConfigSpec};
use kindling_schemas::world::PoolInputs;
use kindling_schemas::{Diagnostic, FieldPath, Meta, Reason};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::machine_config;
use super::merger::Merger;
use crate::kernel_arguments::{self, without_repeats, words};
use crate::layering;
use crate::origin::Origins;

const ROLE: &str = "machineconfiguration.openshift.io/role";
const OTHER_KERNELS: [&str; 2] = ["realtime", "64k-pages"];
const EXTENSIONS: [&str; 7] = [
    "two-node-ha",
    "ipsec",
    "usbguard",
    "kerberos",
    "kernel-devel",
    "sandboxed-containers",
    "sysstat",
];

/// A MachineConfig's spec, and the name by which diagnostics blame it.
struct NamedSpec {
    name: String,
    spec: MachineConfigSpec,
}

/// Merges the MachineConfigs that the pool selects.
pub(super) fn render(
    inputs: &PoolInputs,
    origins: &mut Origins,
    problems: &mut Vec<Diagnostic>,
) -> Config {
    problems.extend_from_slice(&inputs.pool.problems);
    if inputs.machine_configs.is_empty() && !has_errors(problems) {
        let hint =
            format!("match the labels of at least one, such as matchLabels: {{{ROLE}: worker}}");
        let error = Diagnostic::error(
            Reason::PoolEmpty,
            "spec.machineConfigSelector",
            "selects no MachineConfig",
            hint,
        );
        problems.push(error.of(&inputs.pool));
    }
    // Those of the worker role come first, so that a custom pool's own win whatever their names.
    let mut sources = inputs.machine_configs.clone();
    sources.sort_by_key(|source| source.meta.label(ROLE) != Some("worker"));
    let mut merger = Merger::new(ignition::empty());
    let mut specs = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        problems.extend_from_slice(&source.problems);
        let mut found = Vec::new();
        if source.meta.labels.is_empty() && !has_errors(&source.problems) {
            let message = "a pool selects it, but it has no label";
            let hint = format!("add one, such as {ROLE}: worker");
            found.push(Diagnostic::error(
                Reason::Unlabelled,
                "metadata.labels",
                message,
                hint,
            ));
        }
        found.extend(check(&source.body));
        let value = source.body.config();
        let spec = source.body.spec();
        let mut layer = None;
        if value.is_object() {
            layer = machine_config::read(source, origins, &mut found);
            refuse_special_modes(value, &mut found);
        }
        let has_config = layer.is_some();
        let mut layer = layer.unwrap_or_default();
        found.extend(add_kernel_arguments(&spec, &mut layer));
        problems.extend(found.into_iter().map(|problem| problem.of(source)));
        if !has_config {
            kernel_arguments::merge(&mut merger.rest.kernel_arguments, layer.kernel_arguments);
        } else if index == 0 {
            // The operator does not merge the first config, which therefore keeps an empty `compression`.
            merger = Merger::new(layer);
        } else {
            merger.overlay(layer);
        }
        specs.push(NamedSpec {
            name: source.to_string(),
            spec,
        });
    }
    problems.extend(check_kernel_headers(&specs));
    machine_config::place(&sources, problems);
    let mut config = merger.finish();
    layering::overwrite_by_default(&mut config);
    config
}

/// Checks a MachineConfig that no pool selects, and adds its kernel arguments to its `config`.
pub(crate) fn apply_outside_pool(
    object: &Value,
    config: &mut Config,
    problems: &mut Vec<Diagnostic>,
) {
    // Nothing looks such a MachineConfig up, so its metadata is not read, and the caller names it.
    let source = MachineConfig::decode(object, &Meta::default(), problems);
    problems.extend(check(&source));
    problems.extend(add_kernel_arguments(&source.spec(), config));
}

/// Returns the pool's name with a hash of its MachineConfigs. The hash leaves out what the API server assigns, so
/// it is the same on every replica and after a restore.
pub(super) fn revision(inputs: &PoolInputs) -> String {
    let mut hasher = Sha256::new();
    for source in &inputs.machine_configs {
        let parts = json!([
            &*source.meta.key.name,
            source.meta.label(ROLE),
            source.body.object["spec"]
        ]);
        hasher.update(parts.to_string());
    }
    format!(
        "{}-{:.16}",
        inputs.pool.meta.key.name,
        hex::encode(hasher.finalize())
    )
}

/// Turns each warning about a file's special mode bits into an error, because the operator refuses them.
fn refuse_special_modes(config: &Value, problems: &mut [Diagnostic]) {
    let list = FieldPath::from("spec.config.storage.files");
    let modes: HashMap<_, _> = json::items(&config["storage"]["files"])
        .iter()
        .enumerate()
        .map(|(index, file)| (list.index(index).join("mode"), &file["mode"]))
        .collect();
    for problem in problems {
        if problem.reason != Reason::SpecialModeIgnored || !problem.field_path().starts_with(&list)
        {
            continue;
        }
        let mode = modes
            .get(&problem.field_path())
            .map(ToString::to_string)
            .unwrap_or_default();
        let hint = match i64::from_str_radix(&mode, 8) {
            Ok(meant @ 0..=0o777) => format!("write {meant} if you meant octal {mode}"),
            _ => "use at most 511, which is octal 0777".into(),
        };
        let message = format!(
            "{}, and a MachineConfig allows no mode above 0777",
            problem.message
        );
        *problem = Diagnostic::error(Reason::InvalidMode, &problem.field, message, hint)
            .of(&problem.object);
    }
}

/// Returns errors for what the operator would refuse, and warnings for what only its daemon could apply.
fn check(source: &MachineConfig) -> Vec<Diagnostic> {
    let spec = source.spec();
    let config = source.config();
    let mut found = Vec::new();
    if let Ok(version) = Spec::deserialize(&config["ignition"]["version"])
        && version > Spec::V3_5
    {
        let message = format!("a MachineConfig cannot be of spec {version}");
        let hint = "write 3.5.0, or move the config to a BootProfile";
        found.push(Diagnostic::error(
            Reason::UnknownSpec,
            "spec.config.ignition.version",
            message,
            hint,
        ));
    }
    if !matches!(&*spec.kernel_type, "" | "default") && !has_other_kernel(&spec) {
        let message = format!("{:?} is no kernel type", spec.kernel_type);
        let hint = "write default, realtime or 64k-pages";
        found.push(Diagnostic::error(
            Reason::InvalidValue,
            "spec.kernelType",
            message,
            hint,
        ));
    }
    for (index, name) in items(&spec.extensions).enumerate() {
        // The operator checks extensions only in a MachineConfig that has a config.
        if config.is_object() && !EXTENSIONS.contains(&name) {
            let hint = match nearest(name, EXTENSIONS) {
                Some(meant) => format!("write {meant}"),
                None => format!("write one of {}", EXTENSIONS.join(", ")),
            };
            let field = format!("spec.extensions[{index}]");
            let message = format!("{name:?} is no extension");
            found.push(Diagnostic::error(
                Reason::InvalidValue,
                field,
                message,
                hint,
            ));
        }
    }
    let daemon_only = [
        ("spec.fips", spec.fips),
        ("spec.extensions", items(&spec.extensions).next().is_some()),
        ("spec.kernelType", has_other_kernel(&spec)),
        ("spec.osImageURL", !spec.os_image_url.is_empty()),
        (
            "spec.baseOSExtensionsContainerImage",
            !spec.extensions_image.is_empty(),
        ),
    ];
    for (field, _) in daemon_only.into_iter().filter(|(_, is_set)| *is_set) {
        let message = "has no effect: only the Machine Config Operator applies it, and it does not manage this pool";
        let hint = "build it into the boot image, and remove the field";
        found.push(Diagnostic::warning(
            Reason::NeedsOperator,
            field,
            message,
            hint,
        ));
    }
    found
}

fn items(list: &Option<Vec<String>>) -> impl Iterator<Item = &str> {
    list.iter().flatten().map(String::as_str)
}

fn has_other_kernel(spec: &MachineConfigSpec) -> bool {
    OTHER_KERNELS.contains(&&*spec.kernel_type)
}

fn check_kernel_headers(sources: &[NamedSpec]) -> Option<Diagnostic> {
    let kernel = sources
        .iter()
        .rfind(|source| has_other_kernel(&source.spec))?;
    let headers = sources
        .iter()
        .find(|source| items(&source.spec.extensions).any(|name| name == "kernel-devel"))?;
    let message = format!(
        "kernel-devel needs the default kernel, but {} asks for {}",
        kernel.name, kernel.spec.kernel_type
    );
    let hint = "remove one of the two";
    Some(
        Diagnostic::error(Reason::InvalidValue, "spec.extensions", message, hint).of(&headers.name),
    )
}

/// Moves a spec's kernel arguments into its Ignition config, because there is no daemon to apply them.
fn add_kernel_arguments(spec: &MachineConfigSpec, config: &mut Config) -> Vec<Diagnostic> {
    let given = || items(&spec.kernel_arguments).flat_map(words);
    if given().next().is_none() {
        return Vec::new();
    }
    let arguments = KernelArguments {
        should_exist: Some(without_repeats(given())),
        should_not_exist: None,
    };
    let unwanted: HashSet<_> = config
        .kernel_arguments
        .iter()
        .flat_map(|arguments| items(&arguments.should_not_exist))
        .collect();
    let conflict = |word: &str| {
        let message = format!("{word:?} is also in its kernelArguments.shouldNotExist");
        let hint = "remove one of the two";
        Diagnostic::error(Reason::InvalidValue, "spec.kernelArguments", message, hint)
    };
    let conflicts = given().filter(|word| unwanted.contains(word));
    let errors = conflicts.map(conflict).collect();
    kernel_arguments::merge(&mut config.kernel_arguments, Some(arguments));
    errors
}
