//! `kindling render`

use anyhow::bail;
use kindling_render::Renderer;
use kindling_schemas::butane::Compression;
use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::settings;
use kindling_schemas::{Diagnostic, Reason, World};
use kindling_store::directory::{ButaneFile, Folder, IgnitionFile};

use super::Outcome;
use crate::butane_file::FilesDirArgs;
use crate::input::{self, InputArgs};
use crate::output::{self, Usage};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").args(["path", "pool", "machine"]).multiple(true).required(true))]
pub(crate) struct Args {
    /// Render this pool by itself
    #[arg(long, value_name = "NAME", conflicts_with = "machine")]
    pool: Option<String>,
    /// Render this BootConfig, Machine, MachineSet or BootConfigTemplate
    #[arg(long, value_name = "[NS/]NAME")]
    machine: Option<String>,
    /// The Ignition spec to write. Default: 3.6.0, or that of a plain Butane file's version
    #[arg(long, value_name = "X.Y.Z")]
    spec: Option<Spec>,
    #[command(flatten)]
    files_dir: FilesDirArgs,
    #[command(flatten)]
    input: InputArgs,
}

/// The config, unless there is an error among the problems, and those problems.
type Translation = (Option<Vec<u8>>, Vec<Diagnostic>);

pub(crate) fn run(args: &Args) -> Outcome {
    let (folder, machine) = args.input.read(args.machine.as_deref())?;
    input::require_whole(&folder)?;
    let mut config = input::accept(&folder, translate(args, &folder, machine.as_deref())?)?;
    config.push(b'\n');
    output::data(config)
}

fn translate(args: &Args, folder: &Folder, machine: Option<&str>) -> anyhow::Result<Translation> {
    args.files_dir.check_use(folder)?;
    let spec = args.spec.unwrap_or(Spec::LATEST);
    if args.pool.is_some() || machine.is_some() {
        return of_layers(&folder.world, args.pool.as_deref(), machine, spec);
    }
    if let [file] = &folder.butane_files[..] {
        return Ok(of_butane(file, args));
    }
    let is_one_file = args.input.path.as_ref().is_some_and(|path| !path.is_dir());
    match &folder.ignition_files[..] {
        [file] if is_one_file => Ok(of_file(file, spec)),
        _ => bail!(Usage(
            "give --pool or --machine, or the path of one Ignition file or Butane file".into()
        )),
    }
}

fn of_layers(
    world: &World,
    pool: Option<&str>,
    machine: Option<&str>,
    spec: Spec,
) -> anyhow::Result<Translation> {
    let renderer = Renderer::default();
    let (rendered, inputs) = input::render(&renderer, world, pool, machine)?;
    let warnings = rendered
        .diagnostics()
        .filter(|problem| !problem.is_error())
        .cloned();
    let body = match inputs {
        // A server may write the entries in another order, and these must be its bytes.
        Some(inputs) => renderer.body(&inputs, spec, settings::Compression::None),
        None => rendered.body(spec),
    };
    Ok(match body {
        Ok(body) => (Some(body.to_vec()), warnings.collect()),
        Err(errors) => (None, warnings.chain(errors).collect()),
    })
}

fn of_butane(file: &ButaneFile, args: &Args) -> Translation {
    // Before spec 3.1, only a file's contents can be compressed.
    let compression = match args.spec {
        Some(spec) if spec < Spec::V3_1 => Compression::Never,
        _ => Compression::WhereShorter,
    };
    args.files_dir.translate(file, compression, |butane| {
        let own = butane.ignition();
        let spec = args.spec.unwrap_or(butane.spec());
        let (translated, mut problems) = ignition::translate(&own, spec);
        let config = translated.map(|other| if spec == butane.spec() { own } else { other });
        problems.extend(butane.openshift_fields().into_iter().map(|field| {
            let message = "is left out, because an Ignition config has no place for it";
            let hint = "to apply it, put the config beside its pool as a manifest";
            Diagnostic::warning(Reason::IgnoredField, field, message, hint)
        }));
        (config.map(|config| config.to_string().into()), problems)
    })
}

fn of_file(file: &IgnitionFile, spec: Spec) -> Translation {
    let (translated, problems) = ignition::translate(&file.value, spec);
    let config = translated.map(|value| value.to_string().into());
    (config, input::in_file(&file.path, problems))
}
