//! Renders a pool from its selector, by the Machine Config Operator's rules.

use std::collections::{HashMap, HashSet};

use kindling_schemas::diagnostic::{has_errors, nearest};
use kindling_schemas::ignition::{self, Config, Spec};
use kindling_schemas::kinds::{Body, Kind, MachineConfig, Object};
use kindling_schemas::world::PoolInputs;
use kindling_schemas::{Diagnostic, Digest, FieldPath, Meta, Reason};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::host::{without_repeats, words};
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

type Source = Object<MachineConfig>;

pub(super) fn render(
    inputs: &PoolInputs,
    origins: &mut Origins,
    problems: &mut Vec<Diagnostic>,
) -> Config {
    problems.extend(inputs.pool.problems.iter().cloned());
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
    // The worker's come first, so that a custom pool's own win whatever their names.
    let mut sources: Vec<&Source> = inputs
        .machine_configs
        .iter()
        .map(|source| &**source)
        .collect();
    sources.sort_by_key(|source| source.meta.label(ROLE) != Some("worker"));
    let mut config = ignition::empty();
    for (index, source) in sources.iter().enumerate() {
        problems.extend(source.problems.iter().cloned());
        if source.meta.labels.is_empty() && !has_errors(&source.problems) {
            let (message, hint) = (
                "a pool selects it, but it has no label",
                format!("add one, such as {ROLE}: worker"),
            );
            problems.push(
                Diagnostic::error(Reason::Unlabelled, "metadata.labels", message, hint).of(source),
            );
        }
        problems.extend(check(source).into_iter().map(|problem| problem.of(source)));
        match read(source, origins, problems) {
            // The first is not merged, so it keeps an empty `compression`.
            Some(layer) if index == 0 => config = layer,
            Some(layer) => config = layering::overlay(config, layer),
            None => {}
        }
    }
    problems.extend(check_kernel_headers(&sources));
    layering::overwrite_by_default(&mut config);
    add_kernel_arguments(&sources, &mut config, problems);
    config
}

/// Checks a MachineConfig that no pool selects, and adds its kernel arguments to its `config`.
pub(crate) fn apply_outside_pool(
    object: &Value,
    config: &mut Config,
    problems: &mut Vec<Diagnostic>,
) {
    // Nothing looks such a MachineConfig up, so its metadata is not read.
    let meta = Meta::default();
    let body = MachineConfig::decode(object, &meta, problems);
    let source = Object {
        kind: Kind::MachineConfig,
        meta,
        body,
        problems: Vec::new(),
        digest: Digest::default(),
    };
    problems.extend(check(&source));
    add_kernel_arguments(&[&source], config, problems);
}

/// The same on every replica, and after a restore, since it leaves metadata out.
pub(super) fn revision(inputs: &PoolInputs) -> String {
    let mut hasher = Sha256::new();
    for source in &inputs.machine_configs {
        hasher.update(
            json!([
                &*source.meta.key.name,
                source.meta.label(ROLE),
                spec(source)
            ])
            .to_string(),
        );
    }
    let hash: [u8; 8] = hasher.finalize().first_chunk().copied().unwrap_or_default();
    format!("{}-{}", inputs.pool.meta.key.name, hex::encode(hash))
}

fn spec(source: &Source) -> &Value {
    &source.body.object["spec"]
}

fn list<'a>(source: &'a Source, field: &str) -> impl Iterator<Item = &'a str> {
    spec(source)[field]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

fn kernel_type(source: &Source) -> &str {
    spec(source)["kernelType"]
        .as_str()
        .filter(|name| !name.is_empty())
        .unwrap_or("default")
}

fn read(source: &Source, origins: &mut Origins, problems: &mut Vec<Diagnostic>) -> Option<Config> {
    let value = Some(&spec(source)["config"]).filter(|value| value.is_object())?;
    let mut found = Vec::new();
    let config = layering::read(
        value,
        &source.object_ref(),
        "spec.config",
        &mut Default::default(),
        origins,
        &mut found,
    );
    refuse_special_modes(value, &mut found);
    problems.extend(found);
    config
}

/// Ignition only warns of a file's special mode bits, but the operator refuses them.
fn refuse_special_modes(config: &Value, problems: &mut [Diagnostic]) {
    let list = FieldPath::from("spec.config.storage.files");
    let files = config["storage"]["files"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate();
    let modes: HashMap<_, _> = files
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

/// What the operator would refuse, and what only its daemon could apply.
fn check(source: &Source) -> Vec<Diagnostic> {
    let (spec, mut found) = (spec(source), Vec::new());
    let version = spec["config"]["ignition"]["version"]
        .as_str()
        .and_then(|text| text.parse::<Spec>().ok());
    if let Some(version) = version.filter(|version| *version > Spec::V3_5) {
        let message = format!("a MachineConfig cannot be of spec {version}");
        let hint = "write 3.5.0, or move the config to a BootProfile";
        found.push(Diagnostic::error(
            Reason::UnknownSpec,
            "spec.config.ignition.version",
            message,
            hint,
        ));
    }
    let kernel = kernel_type(source);
    if kernel != "default" && !OTHER_KERNELS.contains(&kernel) {
        let hint = "write default, realtime or 64k-pages";
        found.push(Diagnostic::error(
            Reason::InvalidValue,
            "spec.kernelType",
            format!("{kernel:?} is no kernel type"),
            hint,
        ));
    }
    // The operator checks these only beside a config.
    for (index, name) in list(source, "extensions")
        .enumerate()
        .filter(|_| spec["config"].is_object())
    {
        if !EXTENSIONS.contains(&name) {
            let hint = format!(
                "write {}",
                nearest(name, EXTENSIONS)
                    .map_or_else(|| format!("one of {}", EXTENSIONS.join(", ")), String::from)
            );
            let field = format!("spec.extensions[{index}]");
            found.push(Diagnostic::error(
                Reason::InvalidValue,
                field,
                format!("{name:?} is no extension"),
                hint,
            ));
        }
    }
    let named = |field| {
        (
            field,
            spec[field].as_str().is_some_and(|image| !image.is_empty()),
        )
    };
    let daemon_only = [
        ("fips", spec["fips"] == true),
        ("extensions", list(source, "extensions").next().is_some()),
        ("kernelType", OTHER_KERNELS.contains(&kernel)),
        named("osImageURL"),
        named("baseOSExtensionsContainerImage"),
    ];
    for (field, _) in daemon_only.into_iter().filter(|(_, set)| *set) {
        let message = "has no effect: only the Machine Config Operator applies it, and it does not manage this pool";
        let hint = "build it into the boot image, and remove the field";
        found.push(Diagnostic::warning(
            Reason::NeedsOperator,
            format!("spec.{field}"),
            message,
            hint,
        ));
    }
    found
}

fn check_kernel_headers(sources: &[&Source]) -> Option<Diagnostic> {
    let kernel = sources
        .iter()
        .rfind(|source| OTHER_KERNELS.contains(&kernel_type(source)))?;
    let headers = sources
        .iter()
        .find(|source| list(source, "extensions").any(|name| name == "kernel-devel"))?;
    let message = format!(
        "kernel-devel needs the default kernel, but {kernel} asks for {}",
        kernel_type(kernel)
    );
    Some(
        Diagnostic::error(
            Reason::InvalidValue,
            "spec.extensions",
            message,
            "remove one of the two",
        )
        .of(headers),
    )
}

/// With no daemon to apply them, they become Ignition's, which allows no repeats.
fn add_kernel_arguments(sources: &[&Source], config: &mut Config, problems: &mut Vec<Diagnostic>) {
    const FIELD: &str = "spec.kernelArguments";
    let mut given = Vec::new();
    for source in sources {
        given.extend(
            list(source, "kernelArguments")
                .flat_map(words)
                .map(|word| (source, word)),
        );
    }
    if given.is_empty() {
        return;
    }
    let arguments = config.kernel_arguments.get_or_insert_default();
    let unwanted: HashSet<_> = arguments
        .should_not_exist
        .iter()
        .flatten()
        .map(String::as_str)
        .collect();
    let mut wanted: Vec<_> = arguments
        .should_exist
        .iter()
        .flatten()
        .map(String::as_str)
        .collect();
    let mut seen: HashSet<_> = wanted.iter().copied().collect();
    for (source, word) in given {
        if unwanted.contains(word) {
            let message = format!("{word:?} is also in the pool's kernelArguments.shouldNotExist");
            problems.push(
                Diagnostic::error(
                    Reason::InvalidValue,
                    FIELD,
                    message,
                    "remove one of the two",
                )
                .of(source),
            );
            continue;
        }
        wanted.push(word);
        // Its meaning depends on the hugepagesz before it.
        if !seen.insert(word) && word.starts_with("hugepages=") {
            let message = format!("{word:?} comes twice, and Ignition can set it only once");
            let hint = "give each page size a different count";
            problems
                .push(Diagnostic::warning(Reason::RepeatDropped, FIELD, message, hint).of(source));
        }
    }
    arguments.should_exist = Some(without_repeats(&wanted));
}
