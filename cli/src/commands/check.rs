//! `kindling check`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::Kind;
use kindling_schemas::{Diagnostic, Reason};
use kindling_store::directory::{Folder, Location};
use serde_json::{Value, json};

use super::Outcome;
use crate::input;
use crate::output::{self, Format, count};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Folders, manifests or Ignition files; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also report what a boot image of this Ignition spec could not take
    #[arg(long, value_name = "X.Y.Z")]
    spec: Option<Spec>,
    /// How to print the problems
    #[arg(
        short,
        long,
        visible_alias = "format",
        value_name = "FORMAT",
        default_value = "text"
    )]
    output: Format,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let folder = input::read(&args.paths);
    let mut problems: Vec<_> = problems(args, &folder)
        .into_iter()
        .map(|problem| (folder.locate(&problem), problem))
        .collect();
    problems.sort();
    let errors = problems
        .iter()
        .filter(|(_, problem)| problem.is_error())
        .count();
    let warnings = problems.len() - errors;
    let listed = Vec::from_iter(
        problems
            .iter()
            .map(|(location, it)| to_json(location.as_ref(), it)),
    );
    let lines = problems
        .iter()
        .map(|(_, it)| input::describe(Some(&folder), it) + "\n");
    let summary = json!({"errors": errors, "warnings": warnings, "problems": listed});
    args.output.print(&summary, || lines.collect())?;
    output::note(format_args!(
        "{}, {}",
        count(errors, "error"),
        count(warnings, "warning")
    ));
    Ok(if errors == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn problems(args: &Args, folder: &Folder) -> BTreeSet<Diagnostic> {
    let mut problems = kindling_render::check(&folder.world, args.spec);
    for file in &folder.ignition_files {
        let (_, found) = ignition::translate(&file.value, args.spec.unwrap_or(Spec::LATEST));
        problems.extend(
            found
                .into_iter()
                .map(|problem| problem.of(file.path.display())),
        );
    }
    let no_objects = Kind::ALL
        .iter()
        .flat_map(|kind| folder.world.all_any(*kind))
        .next()
        .is_none();
    if problems.is_empty() && no_objects && folder.ignition_files.is_empty() {
        let message = "there is nothing to check: no Ignition config, and no object of a kind that Kindling reads";
        let hint =
            "name a manifest, an Ignition file, or a folder of .yaml, .yml, .json or .ign files";
        let error = Diagnostic::error(Reason::NothingToCheck, "", message, hint);
        problems.extend(
            args.paths
                .iter()
                .map(|path| error.clone().of(path.display())),
        );
    }
    problems
}

fn to_json(location: Option<&Location>, problem: &Diagnostic) -> Value {
    json!({
        "file": location.map(|location| location.file.to_string_lossy()),
        "line": location.map(|location| location.line),
        "column": location.map(|location| location.column),
        "severity": problem.severity,
        "reason": problem.reason,
        "object": problem.object,
        "field": problem.field,
        "message": problem.message,
        "mend": problem.hint(),
    })
}
