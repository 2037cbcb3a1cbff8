//! `kindling diff`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use kindling_render::diff::Differ;
use kindling_render::{Rendered, Renderer};
use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::{BootConfig, Pool};
use kindling_schemas::{Diagnostic, Key, World};
use kindling_store::directory::Folder;

use super::explain::{Locate, located};
use crate::input;
use crate::output::{self, count};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Before: a folder, a manifest or an Ignition file; - is standard input
    a: PathBuf,
    /// After
    b: PathBuf,
    /// Compare only this BootConfig or Machine
    #[arg(long, value_name = "[NS/]NAME")]
    machine: Option<String>,
    /// The Ignition spec that the machines ask for
    #[arg(long, value_name = "X.Y.Z", default_value_t = Spec::LATEST)]
    spec: Spec,
    /// Print keys, passwords and private files as they are
    #[arg(long)]
    show_secrets: bool,
}

/// As diff(1) does, it exits with 0 for the same, 1 for different and 2 for trouble.
pub(crate) fn run(args: &Args) -> ExitCode {
    compare(args).unwrap_or_else(|error| {
        output::fail(&error);
        ExitCode::from(2)
    })
}

fn compare(args: &Args) -> anyhow::Result<ExitCode> {
    let [a, b] = [&args.a, &args.b].map(|path| input::read(std::slice::from_ref(path)));
    let faults = [&a, &b]
        .into_iter()
        .flat_map(|side| side.world.faults().iter().map(move |fault| (side, fault)));
    if faults
        .map(|(side, fault)| output::note(input::describe(side, fault).trim_end()))
        .count()
        > 0
    {
        bail!("nothing was compared, because some input could not be read");
    }
    let mut report = Report {
        differ: Differ::new(args.show_secrets),
        ..Report::default()
    };
    match [(&a, &args.a), (&b, &args.b)]
        .map(|(side, path)| side.ignition_files.len() == 1 && !path.is_dir())
    {
        [true, true] if args.machine.is_none() => report.files([&a, &b], args)?,
        [false, false] => {
            report.worlds([&a.world, &b.world], &|problem| b.locate(problem), args)?
        }
        _ => bail!("give two Ignition files and no --machine, or two sets of manifests"),
    }
    report.print()
}

#[derive(Default)]
struct Report {
    differ: Differ,
    /// Numbered as the differ has them.
    changed: Vec<String>,
    /// A heading, and the subjects under it.
    notes: std::collections::BTreeMap<(&'static str, Vec<String>), Vec<String>>,
    same: usize,
    /// Broken on both sides, so that there are no bytes to compare.
    broken: usize,
}

impl Report {
    fn files(&mut self, sides: [&Folder; 2], args: &Args) -> anyhow::Result<()> {
        let [a, b] = sides.map(|side| {
            let file = side.ignition_files.first()?;
            let tell = |errors: Vec<Diagnostic>| {
                for error in errors {
                    output::note(input::describe(side, &error.of(file.path.display())).trim_end());
                }
            };
            let parsed = ignition::parse(&file.value);
            let config = parsed.config.ok_or(parsed.diagnostics).map_err(tell).ok()?;
            Some((
                ignition::downgrade(&config, args.spec).map_err(tell).ok()?,
                config,
            ))
        });
        let (Some(a), Some(b)) = (a, b) else {
            bail!("nothing was compared, because a config has errors")
        };
        if a.0 == b.0 {
            self.same += 1;
        } else {
            let found = self.differ.plain(0, [&a.1, &b.1]);
            self.change(args.b.display().to_string(), found);
        }
        Ok(())
    }

    /// `locate` is for the second world.
    fn worlds(
        &mut self,
        worlds: [&World; 2],
        locate: Locate<'_>,
        args: &Args,
    ) -> anyhow::Result<()> {
        let sides = worlds.map(|world| (world, Renderer::default()));
        let mut machines = BTreeSet::<Key>::new();
        if let Some(name) = &args.machine {
            let [a, b] = worlds
                .map(|world| input::machine(world, name).map(|it| it.config.meta.key.clone()));
            machines.extend(a.iter().chain(&b).cloned());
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
                self.subject(format!("pool {name}"), pair, locate, args.spec);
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
            self.subject(format!("machine {key}"), pair, locate, args.spec);
        }
        if self.same + self.changed.len() + self.notes.len() == 0 {
            bail!("neither side has a pool or a BootConfig; give the folders that hold them");
        }
        Ok(())
    }

    fn subject(
        &mut self,
        name: String,
        pair: [Option<Rendered>; 2],
        locate: Locate<'_>,
        spec: Spec,
    ) {
        let [a, b] = pair.each_ref().map(|side| {
            side.as_ref()
                .map(|side| (side, side.body(spec).map(|it| it.hash())))
        });
        let (heading, errors) = match (a, b) {
            (Some((_, Ok(a))), Some((_, Ok(b)))) if a == b => return self.same += 1,
            (Some((a, Ok(_))), Some((b, Ok(_)))) => {
                let found = self.differ.rendered(self.changed.len(), [a, b]);
                return self.change(name, found);
            }
            (_, None) => ("Removed", Vec::new()),
            (None, Some((_, Ok(_)))) => ("Added", Vec::new()),
            (None, Some((_, Err(errors)))) => ("Added, but broken", errors),
            (Some((_, Ok(_))), Some((_, Err(errors)))) => ("Newly broken", errors),
            (Some((_, Err(_))), Some((_, Ok(_)))) => ("Mended", Vec::new()),
            (Some((_, Err(_))), Some((_, Err(errors)))) => {
                self.broken += 1;
                ("Still broken", errors)
            }
        };
        let errors = errors.iter().map(|error| located(error, locate)).collect();
        self.notes.entry((heading, errors)).or_default().push(name);
    }

    fn change(&mut self, name: String, found: bool) {
        if found {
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
        let mut line = |style: &str, line: &str| {
            let line =
                Vec::from_iter(line.split('\t').map(|part| OneLine(part).to_string())).join("\t");
            text += &(output::paint(style, &line) + "\n");
        };
        for ((heading, errors), names) in &self.notes {
            line("1", &format!("{heading}: {}", names.join(", ")));
            errors
                .iter()
                .for_each(|error| line("31", &format!("  {error}")));
            line("", "");
        }
        for (subjects, changes) in self.differ.finish() {
            let names = Vec::from_iter(
                subjects
                    .iter()
                    .filter_map(|index| self.changed.get(*index).cloned()),
            );
            line("1", &format!("Changed: {}", names.join(", ")));
            for change in changes {
                line("1", &format!("=== {}", change.title));
                for text in &change.lines {
                    let styles = [('-', "31"), ('+', "32"), ('@', "36")];
                    line(
                        styles
                            .iter()
                            .find(|(sign, _)| text.starts_with(*sign))
                            .map_or("", |it| it.1),
                        text,
                    );
                }
            }
            line("", "");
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
