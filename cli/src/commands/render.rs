//! `kindling render`

use std::process::ExitCode;

use anyhow::bail;
use kindling_render::Rendered;
use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::{self, Spec};
use kindling_store::directory::IgnitionFile;

use super::Outcome;
use crate::input::{self, Input, InputArgs};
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
    /// The Ignition spec to write
    #[arg(long, value_name = "X.Y.Z", default_value_t = Spec::LATEST)]
    spec: Spec,
    #[command(flatten)]
    input: InputArgs,
}

/// The config, unless there is an error among the problems, and those problems.
type Translation = (Option<Vec<u8>>, Vec<Diagnostic>);

pub(crate) fn run(args: &Args) -> Outcome {
    let (input, machine) = args.input.read(args.machine.as_deref())?;
    let (config, problems) = translate(args, &input, machine.as_deref())?;
    input.report(&problems);
    let Some(mut config) = config else {
        return Ok(ExitCode::FAILURE);
    };
    config.push(b'\n');
    output::data(config)?;
    Ok(ExitCode::SUCCESS)
}

fn translate(args: &Args, input: &Input, machine: Option<&str>) -> anyhow::Result<Translation> {
    let world = input.world();
    if !world.load_errors().is_empty() {
        return Ok((None, world.load_errors().to_vec()));
    }
    if args.pool.is_some() || machine.is_some() {
        let rendered = input::render(world, args.pool.as_deref(), machine.unwrap_or_default())?;
        return Ok(of_layers(&rendered, args.spec));
    }
    let is_one_file = args.input.path.as_ref().is_some_and(|path| !path.is_dir());
    match input.folder().map(|folder| &*folder.ignition_files) {
        Some([file]) if is_one_file => Ok(of_file(file, args.spec)),
        _ => bail!(Usage(
            "give --pool or --machine, or the path of one Ignition file".into()
        )),
    }
}

fn of_layers(rendered: &Rendered, spec: Spec) -> Translation {
    let warnings = rendered
        .diagnostics()
        .filter(|problem| !problem.is_error())
        .cloned();
    match rendered.body(spec) {
        Ok(body) => (Some(body.to_vec()), warnings.collect()),
        Err(errors) => (None, warnings.chain(errors).collect()),
    }
}

fn of_file(file: &IgnitionFile, spec: Spec) -> Translation {
    let (translated, problems) = ignition::translate(&file.value, spec);
    let problems = problems
        .into_iter()
        .map(|problem| problem.of(file.path.display()));
    (
        translated.map(|value| value.to_string().into()),
        problems.collect(),
    )
}
