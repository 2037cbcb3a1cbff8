//! `kindling explain`

use std::process::ExitCode;

use anyhow::{anyhow, bail};
use kindling_render::Renderer;
use kindling_render::explain::{Action, Source};
use kindling_schemas::diagnostic::{OneLine, nearest};
use kindling_schemas::{Diagnostic, World};
use kindling_store::directory::Location;
use serde_json::json;

use super::Outcome;
use crate::input::{self, Origin};
use crate::output::{self, Format, count};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub(crate) struct Args {
    #[command(flatten)]
    origin: Origin,
    /// Only this path, unit, user or kernel argument, and what is under it
    #[arg(help_heading = None::<&str>)]
    entry: Option<String>,
    /// The same as ENTRY, for when there is no PATH
    #[arg(long, value_name = "ENTRY", conflicts_with = "entry", help_heading = None::<&str>)]
    only: Option<String>,
    /// Explain this pool by itself
    #[arg(long, value_name = "NAME", group = "subject", help_heading = None::<&str>)]
    pool: Option<String>,
    /// Explain this BootConfig or Machine
    #[arg(long, value_name = "[NS/]NAME", group = "subject", help_heading = None::<&str>)]
    machine: Option<String>,
    /// The format to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text", help_heading = None::<&str>)]
    output: Format,
}

/// Finds an object's field in a file, if it came from one.
pub(super) type Locate<'a> = &'a dyn Fn(&Diagnostic) -> Option<Location>;

pub(super) fn located(problem: &Diagnostic, locate: Locate<'_>) -> String {
    locate(problem).map_or_else(
        || problem.to_string(),
        |place| format!("{place}: {problem}"),
    )
}

pub(crate) fn run(args: &Args) -> Outcome {
    let (input, machine) = args.origin.read(args.machine.as_deref())?;
    explain(
        args,
        &machine.unwrap_or_default(),
        input.world(),
        &|problem| input.locate(problem),
    )
}

fn explain(args: &Args, machine: &str, world: &World, locate: Locate<'_>) -> Outcome {
    // These come first, because they may be why the pool or the machine is not found.
    let tell = |error| output::note(format_args!("error: {}", located(error, locate)));
    world.faults().iter().for_each(tell);
    let renderer = Renderer::default();
    let (rendered, own) = if let Some(pool) = &args.pool {
        (
            renderer.pool(&*world.pool(pool).map_err(|error| anyhow!("{error}"))?),
            Vec::new(),
        )
    } else {
        let inputs = input::machine(world, machine)?;
        (
            renderer.machine(&inputs),
            inputs
                .layers()
                .into_iter()
                .map(|layer| layer.object)
                .collect(),
        )
    };
    rendered.errors().for_each(tell);
    let errors: Vec<_> = world.faults().iter().chain(rendered.errors()).collect();
    if !errors.is_empty() {
        let errors = count(errors.len(), "error");
        output::note(format_args!(
            "With {errors}, this config is not served. Only what could be read is explained."
        ));
    }
    let mut entries = rendered.explain();
    if let Some(wanted) = args.entry.as_ref().or(args.only.as_ref()) {
        let meant = nearest(wanted, entries.iter().map(|entry| &*entry.name));
        let hint = meant
            .map(|name| format!("; the nearest is {name}"))
            .unwrap_or_default();
        entries.retain(|entry| {
            let rest = entry.name.strip_prefix(wanted.trim_end_matches('/'));
            rest.is_some_and(|rest| {
                rest.is_empty() || rest.starts_with(['/', '=']) || rest.starts_with(".d/")
            })
        });
        if entries.is_empty() {
            bail!("no layer gives {wanted}{hint}");
        }
    }
    let layers = || rendered.pool_layers().iter().chain(&own);
    let find = |object: &str, field: &str| locate(&Diagnostic::error("", field, "", "").of(object));
    let value = {
        let source = |source: &Source| {
            let mut value = json!(source);
            value["location"] = json!(find(&source.object, &source.field));
            value
        };
        let entries = entries.iter().map(|entry| {
            json!({"kind": entry.kind, "name": entry.name, "sources": Vec::from_iter(entry.sources.iter().map(source))})
        });
        let layers = layers().map(|object| json!({"object": object, "location": find(object, "")}));
        json!({"layers": Vec::from_iter(layers), "entries": Vec::from_iter(entries), "errors": errors})
    };
    let text = || {
        let place = |object: &str, field: &str| {
            find(object, field)
                .map(|at| format!("{}:{}", at.file.display(), at.line))
                .unwrap_or_default()
        };
        let rows = layers()
            .zip(1..)
            .map(|(object, n)| vec![format!("  {n}. {object}"), place(object, "")]);
        let mut text = format!(
            "Layers (later ones win):\n{}",
            output::table(&Vec::from_iter(rows))
        );
        for entry in &entries {
            let rows = entry.sources.iter().map(|source| {
                let outcome = if source.lost { "  lost" } else { "  kept" };
                vec![
                    outcome.into(),
                    source.object.clone(),
                    place(&source.object, &source.field),
                    deed(source),
                ]
            });
            text += &format!(
                "\n{} {}\n{}",
                entry.kind,
                OneLine(&entry.name),
                output::table(&Vec::from_iter(rows))
            );
        }
        text
    };
    args.output.print(&value, text)?;
    Ok(if errors.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn deed(source: &Source) -> String {
    let fields = if source.sets.is_empty() {
        "the entry".into()
    } else {
        source.sets.join(", ")
    };
    let deed = match source.action {
        Action::Gave => format!("gave {fields}"),
        Action::Replaced if source.sets.contains(&"contents") => format!("replaced {fields}"),
        Action::Replaced => format!("replaced it, with {fields}"),
        Action::Appended => {
            fields
                .replacen("append", "appended", 1)
                .replacen(", ", ", and set ", 1)
        }
        Action::Changed if source.sets.is_empty() => "named it again".into(),
        Action::Changed => format!("only set {fields}"),
    };
    if source.overridden.is_empty() || source.overridden == source.sets {
        return deed;
    }
    format!("{deed} (overridden: {})", source.overridden.join(", "))
}
