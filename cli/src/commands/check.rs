//! `kindling check`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::ensure;
use itertools::Itertools;
use kindling_schemas::butane::Compression;
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::Kind;
use kindling_schemas::{Diagnostic, Key, Reason};
use kindling_store::directory::{Folder, Location};
use serde_json::{Value, json};

use super::Outcome;
use crate::butane_file::FilesDirArgs;
use crate::input;
use crate::output::{self, Format, Reported, count};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Folders, manifests, or Ignition or Butane files; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also report what a boot image of this Ignition spec could not take
    #[arg(long, value_name = "X.Y.Z")]
    spec: Option<Spec>,
    #[command(flatten)]
    files_dir: FilesDirArgs,
    /// Fail for a warning too
    #[arg(long)]
    strict: bool,
    /// The manifests are for a cluster, so example addresses stand in for those from pools
    #[arg(long)]
    cluster: bool,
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
    let mut folder = input::read(&args.paths);
    if args.cluster {
        folder.world.use_example_addresses();
    }
    args.files_dir.check_use(&folder)?;
    let problems: Vec<_> = problems(args, &folder)
        .into_iter()
        .map(|(problem, machines)| (folder.locate(&problem), problem, machines))
        .sorted()
        .collect();
    let errors = problems
        .iter()
        .filter(|(_, problem, _)| problem.is_error())
        .count();
    let warnings = problems.len() - errors;
    let listed = Vec::from_iter(
        problems
            .iter()
            .map(|(location, it, machines)| to_json(location.as_ref(), it, machines)),
    );
    let lines = problems.iter().map(|(_, it, machines)| {
        input::describe(Some(&folder), it) + &for_machines(it, machines) + "\n"
    });
    let summary = json!({"errors": errors, "warnings": warnings, "problems": listed});
    args.output.print(&summary, || lines.collect())?;
    output::note(format_args!(
        "{}, {}",
        count(errors, "error"),
        count(warnings, "warning")
    ));
    ensure!(errors == 0 && (warnings == 0 || !args.strict), Reported);
    Ok(())
}

/// Returns each problem with the machines that have it.
fn problems(args: &Args, folder: &Folder) -> BTreeMap<Diagnostic, Vec<Key>> {
    let mut problems = kindling_render::check_by_machine(&folder.world, args.spec);
    let mut of_files = Vec::new();
    for file in &folder.ignition_files {
        let found = kindling_render::check_ignition(&file.value, args.spec.unwrap_or(Spec::LATEST));
        of_files.extend(input::in_file(&file.path, found));
    }
    for file in &folder.butane_files {
        let (_, found) = args.files_dir.translate(file, Compression::Never, |it| {
            let spec = args.spec.unwrap_or(it.spec());
            (
                Some(()),
                kindling_render::check_ignition(&it.ignition(), spec),
            )
        });
        of_files.extend(found);
    }
    let no_configs = folder.ignition_files.is_empty() && folder.butane_files.is_empty();
    let no_objects = folder.world.objects().next().is_none();
    if problems.is_empty() && no_objects && no_configs {
        let message = "there is nothing to check: no Ignition config, and no object of a kind that Kindling reads";
        let hint =
            "name a manifest, an Ignition file, or a folder of .yaml, .yml, .json or .ign files";
        let error = Diagnostic::error(Reason::NothingToCheck, "", message, hint);
        of_files.extend(
            args.paths
                .iter()
                .map(|path| error.clone().of(path.display())),
        );
    }
    of_files.extend_from_slice(&folder.warnings);
    problems.extend(of_files.into_iter().map(|problem| (problem, Vec::new())));
    problems
}

/// Names the first of the machines that have a problem, unless it names its one machine already.
fn for_machines(problem: &Diagnostic, machines: &[Key]) -> String {
    const SHOWN: usize = 3;
    let own = problem
        .object_ref()
        .filter(|it| it.kind == Kind::BootConfig);
    if (machines.iter()).all(|key| own.as_ref().is_some_and(|own| own.key == *key)) {
        return String::new();
    }
    let names = machines.iter().take(SHOWN).join(", ");
    match machines.len().saturating_sub(SHOWN) {
        0 => format!(" (for {names})"),
        more => format!(" (for {names} and {more} more)"),
    }
}

fn to_json(location: Option<&Location>, problem: &Diagnostic, machines: &[Key]) -> Value {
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
        "machines": Vec::from_iter(machines.iter().map(Key::to_string)),
    })
}
