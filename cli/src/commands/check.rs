//! `kindling check`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use kindling_schemas::ignition;

use super::Outcome;
use crate::input;
use crate::output::{self, count};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Folders, manifests or Ignition files; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let folder = input::read(&args.paths);
    let mut problems: BTreeSet<_> = kindling_render::check(&folder.world);
    for file in &folder.ignition_files {
        problems
            .extend(ignition::parse(&file.value).diagnostics.into_iter().map(|p| p.of(file.path.display())));
    }
    output::data(problems.iter().map(|problem| input::describe(&folder, problem)).collect::<String>())?;
    let errors = problems.iter().filter(|problem| problem.is_error()).count();
    output::note(format_args!("{}, {}", count(errors, "error"), count(problems.len() - errors, "warning")));
    Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
