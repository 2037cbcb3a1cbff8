//! `kindling diff`

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use itertools::Itertools;
use kindling_render::diff::Differ;
use kindling_render::{Rendered, Renderer};
use kindling_schemas::Key;
use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::{BootConfig, Pool};
use kindling_store::directory::Folder;

use super::Outcome;
use crate::output::{self, Style, count};
use crate::{butane_file, input};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Before: a folder, a manifest, or an Ignition or Butane file; - is standard input
    a: PathBuf,
    /// After
    b: PathBuf,
    /// Compare only this BootConfig, Machine, MachineSet or BootConfigTemplate
    #[arg(long, value_name = "[NS/]NAME")]
    machine: Option<String>,
    /// The Ignition spec that the machines ask for
    #[arg(long, value_name = "X.Y.Z", default_value_t = Spec::LATEST)]
    spec: Spec,
    /// Print keys, passwords and private files as they are
    #[arg(long)]
    show_secrets: bool,
}

/// Exits as diff(1) does: with 0 if the sides are the same, 1 if they differ, and 2 if they cannot be compared.
pub(crate) fn run(args: &Args) -> ExitCode {
    compare(args).unwrap_or_else(|error| {
        output::fail(&error);
        ExitCode::from(2)
    })
}

fn compare(args: &Args) -> anyhow::Result<ExitCode> {
    let [a, b] = [&args.a, &args.b].map(|path| {
        let mut side = input::read(std::slice::from_ref(path));
        butane_file::replace_with_ignition(&mut side);
        side
    });
    for side in [&a, &b] {
        input::report(Some(side), side.world.load_errors());
    }
    if !a.world.load_errors().is_empty() || !b.world.load_errors().is_empty() {
        bail!("nothing was compared, because some input could not be read");
    }
    let mut comparison = Comparison {
        differ: Differ::new(args.show_secrets),
        ..Comparison::default()
    };
    let is_ignition_file =
        |side: &Folder, path: &PathBuf| side.ignition_files.len() == 1 && !path.is_dir();
    match (is_ignition_file(&a, &args.a), is_ignition_file(&b, &args.b)) {
        (true, true) if args.machine.is_none() => comparison.add_files([&a, &b], args)?,
        (false, false) => comparison.add_manifests([&a, &b], args)?,
        _ => bail!("give two Ignition files and no --machine, or two sets of manifests"),
    }
    comparison.print()
}

/// The outcome for each config: a pool's, a machine's or a file's.
#[derive(Default)]
struct Comparison {
    differ: Differ,
    /// The names of the configs whose changes the differ has, in the order of its numbers for them.
    changed: Vec<String>,
    /// The names of the other configs that are worth a mention, by heading and errors.
    notes: BTreeMap<(&'static str, Vec<String>), Vec<String>>,
    same: usize,
    /// How many are broken on both sides, so that there are no bytes to compare.
    broken: usize,
}

impl Comparison {
    fn add_files(&mut self, sides: [&Folder; 2], args: &Args) -> Outcome {
        let [a, b] = sides.map(|side| {
            let file = side.ignition_files.first()?;
            let report = |errors| input::report(Some(side), &input::in_file(&file.path, errors));
            let parsed = ignition::parse_in(&file.value, ignition::Dialect::Whole, None);
            let config = parsed
                .config
                .ok_or(parsed.diagnostics)
                .map_err(report)
                .ok()?;
            Some((
                ignition::downgrade(&config, args.spec)
                    .map_err(report)
                    .ok()?,
                config,
            ))
        });
        let (Some(a), Some(b)) = (a, b) else {
            bail!("nothing was compared, because a config has errors")
        };
        if a.0 == b.0 {
            self.same += 1;
        } else {
            let entries_differ = self.differ.plain(0, [&a.1, &b.1]);
            self.add_change(args.b.display().to_string(), entries_differ);
        }
        Ok(())
    }

    fn add_manifests(&mut self, [before, after]: [&Folder; 2], args: &Args) -> Outcome {
        let worlds = [&before.world, &after.world];
        let sides = worlds.map(|world| (world, Renderer::default()));
        let mut machines = BTreeSet::<Key>::new();
        if let Some(name) = &args.machine {
            let [a, b] =
                worlds.map(|world| input::machine(world, crate::name::without_kind(world, name)));
            machines.extend(a.iter().chain(&b).map(|config| config.meta.key.clone()));
            a.or(b)?;
        } else {
            let pools = worlds
                .iter()
                .flat_map(|world| world.all::<Pool>())
                .map(|it| it.meta.key.name.clone());
            for name in BTreeSet::from_iter(pools) {
                let pair = sides
                    .each_ref()
                    .map(|(world, renderer)| Some(renderer.pool(&*world.pool(&name).ok()?)));
                self.add(format!("pool {name}"), pair, after, args.spec);
            }
            machines.extend(
                worlds
                    .iter()
                    .flat_map(|world| world.all::<BootConfig>())
                    .map(|it| it.meta.key.clone()),
            );
        }
        for key in machines {
            let pair = sides
                .each_ref()
                .map(|(world, renderer)| Some(renderer.machine(&world.inputs(world.get(&key)?))));
            let pattern = worlds.iter().find_map(|world| world.pattern_of(&key));
            let name = pattern.map_or_else(|| format!("machine {key}"), |it| it.to_string());
            self.add(name, pair, after, args.spec);
        }
        if self.same + self.changed.len() + self.notes.len() == 0 {
            bail!(
                "neither side has a pool or a BootConfig, nor a pattern for one; give the folders that hold them"
            );
        }
        Ok(())
    }

    fn add(&mut self, name: String, pair: [Option<Rendered>; 2], after: &Folder, spec: Spec) {
        let [a, b] = pair.each_ref().map(|side| {
            side.as_ref()
                .map(|side| (side, side.body(spec).map(|it| it.hash())))
        });
        let (heading, errors) = match (a, b) {
            (Some((_, Ok(a))), Some((_, Ok(b)))) if a == b => return self.same += 1,
            (Some((a, Ok(_))), Some((b, Ok(_)))) => {
                let entries_differ = self.differ.rendered(self.changed.len(), [a, b]);
                return self.add_change(name, entries_differ);
            }
            (_, None) => ("Removed", Vec::new()),
            (None, Some((_, Ok(_)))) => ("Added", Vec::new()),
            (None, Some((_, Err(errors)))) => ("Added, but broken", errors),
            (Some((_, Ok(_))), Some((_, Err(errors)))) => ("Newly broken", errors),
            (Some((_, Err(_))), Some((_, Ok(_)))) => ("Fixed", Vec::new()),
            (Some((_, Err(_))), Some((_, Err(errors)))) => {
                self.broken += 1;
                ("Still broken", errors)
            }
        };
        let errors = errors
            .iter()
            .map(|error| input::located(after, error))
            .collect();
        self.notes.entry((heading, errors)).or_default().push(name);
    }

    fn add_change(&mut self, name: String, entries_differ: bool) {
        if entries_differ {
            self.changed.push(name);
        } else {
            self.notes
                .entry(("Changed in order or encoding only", Vec::new()))
                .or_default()
                .push(name);
        }
    }

    fn print(self) -> anyhow::Result<ExitCode> {
        let mut text = String::new();
        let mut line = |style: Style, line: &str| {
            let line = line.split('\t').map(OneLine).join("\t");
            text += &(style.paint(line) + "\n");
        };
        for ((heading, errors), names) in &self.notes {
            line(Style::BOLD, &format!("{heading}: {}", names.join(", ")));
            for error in errors {
                line(Style::RED, &format!("  {error}"));
            }
            line(Style::PLAIN, "");
        }
        for (subjects, changes) in self.differ.finish() {
            let names = subjects
                .iter()
                .filter_map(|index| self.changed.get(*index))
                .join(", ");
            line(Style::BOLD, &format!("Changed: {names}"));
            for change in changes {
                line(Style::BOLD, &format!("=== {}", change.title));
                for text in &change.lines {
                    let style = match text.chars().next() {
                        Some('-') => Style::RED,
                        Some('+') => Style::GREEN,
                        Some('@') => Style::CYAN,
                        _ => Style::PLAIN,
                    };
                    line(style, text);
                }
            }
            line(Style::PLAIN, "");
        }
        output::data(text)?;
        let different =
            self.changed.len() + self.notes.values().map(Vec::len).sum::<usize>() - self.broken;
        let total = count(different + self.same + self.broken, "config");
        output::note(format_args!(
            "{total}: {different} different, {} the same, {} still broken",
            self.same, self.broken
        ));
        Ok(ExitCode::from(if different > 0 {
            1
        } else if self.broken > 0 {
            2
        } else {
            0
        }))
    }
}
