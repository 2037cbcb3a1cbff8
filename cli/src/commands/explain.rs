//! `kindling explain`

use std::collections::BTreeMap;

use anyhow::ensure;
use kindling_render::Renderer;
use kindling_render::explain::{Action, Entry, Source};
use kindling_schemas::Diagnostic;
use kindling_schemas::diagnostic::{OneLine, nearest};
use kindling_schemas::resolve::Given;
use kindling_store::directory::Folder;
use serde_json::{Value, json};

use super::Outcome;
use crate::input::{self, InputArgs};
use crate::output::{self, Format, Reported, count, table};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub(crate) struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Only this path, unit, user or kernel argument, and what is under it
    #[arg(help_heading = None::<&str>)]
    entry: Option<String>,
    /// The same as ENTRY, for when there is no PATH
    #[arg(long, value_name = "ENTRY", conflicts_with = "entry", help_heading = None::<&str>)]
    only: Option<String>,
    /// Explain this pool by itself
    #[arg(long, value_name = "NAME", group = "subject", help_heading = None::<&str>)]
    pool: Option<String>,
    /// Explain this BootConfig, Machine, MachineSet or BootConfigTemplate
    #[arg(long, value_name = "[NS/]NAME", group = "subject", help_heading = None::<&str>)]
    machine: Option<String>,
    /// The format to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text", help_heading = None::<&str>)]
    output: Format,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let (folder, machine) = args.input.read(args.machine.as_deref())?;
    let world = &folder.world;
    let report = |error| output::note(format_args!("error: {}", input::located(&folder, error)));
    // These come first, because they may be why the pool or the machine is not found.
    world.load_errors().iter().for_each(report);
    let (rendered, inputs) = input::render(
        &Renderer::default(),
        world,
        args.pool.as_deref(),
        machine.as_deref(),
    )?;
    rendered.errors().for_each(report);
    let errors: Vec<_> = world
        .load_errors()
        .iter()
        .chain(rendered.errors())
        .collect();
    if !errors.is_empty() {
        let errors = count(errors.len(), "error");
        output::note(format_args!(
            "With {errors}, this config is not served. Only what could be read is explained."
        ));
    }

    let mut layers = rendered.pool_layers().to_vec();
    let mut values = BTreeMap::new();
    if let Some(inputs) = inputs {
        values = inputs.resolved().values();
        layers.extend(input::layer_names(&inputs));
    }
    let mut entries = rendered.explain();
    if let Some(wanted) = args.entry.as_ref().or(args.only.as_ref()) {
        keep_only(&mut entries, wanted)?;
        values.clear();
    }
    let explanation = Explanation {
        layers,
        values,
        entries,
        folder: &folder,
    };
    args.output
        .print(&explanation.to_json(&errors), || explanation.to_text())?;
    ensure!(errors.is_empty(), Reported);
    Ok(())
}

/// Keeps the entry of this name, and those under it: a folder's files, a unit's drop-ins and an argument's values.
fn keep_only(entries: &mut Vec<Entry>, wanted: &str) -> Outcome {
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
    ensure!(!entries.is_empty(), "no layer gives {wanted}{hint}");
    Ok(())
}

struct Explanation<'a> {
    layers: Vec<String>,
    /// What each layer gives for each value. The last one counts.
    values: BTreeMap<String, Vec<Given<Value>>>,
    entries: Vec<Entry>,
    /// The files that the objects came from, if they did.
    folder: &'a Folder,
}

impl Explanation<'_> {
    fn to_json(&self, errors: &[&Diagnostic]) -> Value {
        let source = |source: &Source| {
            let mut value = json!(source);
            value["location"] = json!(self.folder.locate_field(&source.object, &source.field));
            value
        };
        let entries = self.entries.iter().map(|entry| {
            json!({"kind": entry.kind, "name": entry.name, "sources": Value::from_iter(entry.sources.iter().map(source))})
        });
        let layers = self.layers.iter().map(
            |object| json!({"object": object, "location": self.folder.locate_field(object, "")}),
        );
        let mut all = json!({"layers": Value::from_iter(layers), "entries": Value::from_iter(entries), "errors": errors});
        if !self.values.is_empty() {
            all["values"] = self
                .values
                .iter()
                .map(|(name, given)| self.value_to_json(name, given))
                .collect();
        }
        all
    }

    fn value_to_json(&self, name: &str, given: &[Given<Value>]) -> Value {
        let sources = given.iter().enumerate().map(|(index, Given { value, origin })| {
            let object = origin.object.to_string();
            let field = origin.field();
            let location = self.folder.locate_field(&object, field.as_str());
            let lost = index + 1 < given.len();
            json!({"object": object, "field": field, "value": value, "lost": lost, "location": location})
        });
        let value = given.last().map(|last| &last.value);
        json!({"name": name, "value": value, "sources": Value::from_iter(sources)})
    }

    fn to_text(&self) -> String {
        let line_of = |object: &str, field: &str| {
            self.folder
                .locate_field(object, field)
                .map(|at| format!("{}:{}", at.file.display(), at.line))
                .unwrap_or_default()
        };
        let rows = (1..)
            .zip(&self.layers)
            .map(|(number, object)| [format!("  {number}. {object}"), line_of(object, "")]);
        let mut text = format!("Layers (later ones win):\n{}", table(rows));
        let row = |lost: bool, object: &str, field: &str, action: String| {
            let outcome = if lost { "  lost" } else { "  kept" };
            [
                outcome.into(),
                object.into(),
                line_of(object, field),
                action,
            ]
        };
        for (name, given) in &self.values {
            let rows = given
                .iter()
                .enumerate()
                .map(|(index, Given { value, origin })| {
                    let lost = index + 1 < given.len();
                    let action = format!("gave {}", OneLine(&value.to_string()));
                    row(
                        lost,
                        &origin.object.to_string(),
                        origin.field().as_str(),
                        action,
                    )
                });
            text += &format!("\nvalue {}\n{}", OneLine(name), table(rows));
        }
        for entry in &self.entries {
            let rows = entry
                .sources
                .iter()
                .map(|it| row(it.lost, &it.object, &it.field, describe_action(it)));
            text += &format!("\n{} {}\n{}", entry.kind, OneLine(&entry.name), table(rows));
        }
        text
    }
}

fn describe_action(source: &Source) -> String {
    let fields = if source.sets.is_empty() {
        "the entry".into()
    } else {
        source.sets.join(", ")
    };
    let action = match source.action {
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
        return action;
    }
    format!("{action} (overridden: {})", source.overridden.join(", "))
}
