//! `kindling render`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use kindling_render::{Rendered, Renderer};
use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::{self, Spec};
use kindling_store::directory::{Folder, IgnitionFile};

use super::Outcome;
use crate::input;
use crate::output::{self, Usage};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder of manifests, one manifest, or an Ignition file; - is standard input
    path: PathBuf,
    /// Render this pool by itself
    #[arg(long, value_name = "NAME", conflicts_with = "machine")]
    pool: Option<String>,
    /// Render this BootConfig or Machine
    #[arg(long, value_name = "[NS/]NAME")]
    machine: Option<String>,
    /// The Ignition spec to write
    #[arg(long, value_name = "X.Y.Z", default_value_t = Spec::LATEST)]
    spec: Spec,
}

/// The config, unless there is an error among the problems.
type Translation = (Option<Vec<u8>>, Vec<Diagnostic>);

pub(crate) fn run(args: &Args) -> Outcome {
    let folder = input::read(std::slice::from_ref(&args.path));
    let (config, problems) = translate(args, &folder)?;
    for problem in &problems {
        output::note(input::describe(&folder, problem).trim_end());
    }
    let Some(mut config) = config else { return Ok(ExitCode::FAILURE) };
    config.push(b'\n');
    output::data(config)?;
    Ok(ExitCode::SUCCESS)
}

fn translate(args: &Args, folder: &Folder) -> anyhow::Result<Translation> {
    let (world, renderer) = (&folder.world, Renderer::default());
    if !world.faults().is_empty() {
        return Ok((None, world.faults().to_vec()));
    }
    Ok(match (&args.pool, &args.machine, &folder.ignition_files[..]) {
        (Some(pool), ..) => {
            layers(&renderer.pool(&*world.pool(pool).map_err(|error| anyhow!("{error}"))?), args.spec)
        }
        (_, Some(machine), _) => layers(&renderer.machine(&input::machine(world, machine)?), args.spec),
        (.., [file]) if !args.path.is_dir() => plain(file, args.spec),
        _ => return Err(Usage("give --pool or --machine, or the path of one Ignition file".into()).into()),
    })
}

fn layers(rendered: &Rendered, spec: Spec) -> Translation {
    let warnings = rendered.diagnostics().filter(|problem| !problem.is_error()).cloned();
    match rendered.body(spec) {
        Ok(body) => (Some(body.to_vec()), warnings.collect()),
        Err(errors) => (None, warnings.chain(errors).collect()),
    }
}

fn plain(file: &IgnitionFile, spec: Spec) -> Translation {
    let (lowered, problems) = ignition::translate(&file.value, spec);
    let problems = problems.into_iter().map(|problem| problem.of(file.path.display()));
    (lowered.map(|value| value.to_string().into()), problems.collect())
}
