//! Reading a folder or a cluster for a command that runs once, and telling of its problems.

use std::path::PathBuf;

use anyhow::bail;
use kindling_schemas::diagnostic::{OneLine, nearest};
use kindling_schemas::kinds::{BootConfig, Kind};
use kindling_schemas::world::{MachineInputs, POOL_KINDS};
use kindling_schemas::{Diagnostic, World};
use kindling_store::cluster::Scope;
use kindling_store::directory::{self, Folder, IgnitionFile, Location};

use crate::live::{Namespaces, Place};
use crate::output;
use crate::view::View;

/// Where a command that renders takes its objects from.
#[derive(clap::Args)]
pub(crate) struct Origin {
    /// A folder of manifests, or one file; - is standard input. Default: the current cluster
    #[arg(conflicts_with_all = ["kubeconfig", "context", "state"])]
    pub(crate) path: Option<PathBuf>,
    #[command(flatten)]
    namespaces: Namespaces,
    #[command(flatten)]
    place: Place,
}

pub(crate) enum Input {
    Files(Folder),
    Live(World),
}

impl Origin {
    /// What one machine is made from, or else the pools. Also gives the machine's name with its namespace.
    pub(crate) fn read(&self, name: Option<&str>) -> anyhow::Result<(Input, Option<String>)> {
        if let Some(path) = &self.path {
            let name = name.map(|name| self.namespaces.key(name, "").to_string());
            return Ok((Input::Files(read(std::slice::from_ref(path))), name));
        }
        let session = self.place.open()?;
        let mut view = View::of(&session)?;
        let wanted = name.map(|name| self.namespaces.key(name, session.namespace()));
        if let Some(wanted) = &wanted {
            view.read([Scope::all(Kind::BootConfig, &wanted.namespace)])?;
            view.require(&[Kind::BootConfig])?;
            view.read_layers(&machine(&view.world, &wanted.to_string())?.config.meta.key)?;
        } else {
            view.read_pools()?;
        }
        // Without these, a layer would be missing with no error to show for it.
        view.require(&POOL_KINDS)?;
        view.require(&[Kind::BootProfile])?;
        if let Some(gaps) = view.gaps() {
            output::note(format_args!("warning: {gaps}"));
        }
        Ok((Input::Live(view.world), wanted.map(|key| key.to_string())))
    }
}

impl Input {
    pub(crate) fn world(&self) -> &World {
        match self {
            Self::Files(folder) => &folder.world,
            Self::Live(world) => world,
        }
    }

    fn folder(&self) -> Option<&Folder> {
        if let Self::Files(folder) = self {
            Some(folder)
        } else {
            None
        }
    }

    pub(crate) fn ignition_files(&self) -> &[IgnitionFile] {
        self.folder().map_or(&[], |folder| &folder.ignition_files)
    }

    pub(crate) fn locate(&self, problem: &Diagnostic) -> Option<Location> {
        self.folder()?.locate(problem)
    }

    pub(crate) fn tell(&self, problems: &[Diagnostic]) {
        problems
            .iter()
            .for_each(|problem| output::note(line(self.locate(problem), problem).trim_end()));
    }
}

/// With the BootConfigs that `kindling serve` would generate.
pub(crate) fn read(paths: &[PathBuf]) -> Folder {
    let mut folder = directory::read(paths);
    kindling_secretgen::add_generated_boot_configs(&mut folder.world);
    folder
}

/// `name` is `NAMESPACE/NAME`, or a name that only one namespace has.
pub(crate) fn machine(world: &World, name: &str) -> anyhow::Result<MachineInputs> {
    let configs: Vec<_> = world.all::<BootConfig>().collect();
    let found: Vec<_> = configs
        .iter()
        .filter(|c| *c.meta.key.name == *name || c.meta.key.to_string() == name)
        .collect();
    match found[..] {
        [config] => Ok(world.inputs(config.clone())),
        [] => {
            let bare = name.rsplit('/').next().unwrap_or(name);
            let meant = nearest(bare, configs.iter().map(|config| &*config.meta.key.name));
            match configs
                .iter()
                .find(|config| Some(&*config.meta.key.name) == meant)
            {
                Some(config) => bail!(
                    "there is no BootConfig {name}; the nearest is {}",
                    config.meta.key
                ),
                None => bail!("there is no BootConfig {name}"),
            }
        }
        [first, ..] => {
            bail!(
                "several namespaces have a BootConfig {name}; name one, such as {}",
                first.meta.key
            )
        }
    }
}

/// One line, in the form that editors can jump to.
pub(crate) fn describe(folder: &Folder, problem: &Diagnostic) -> String {
    line(folder.locate(problem), problem)
}

fn line(place: Option<Location>, problem: &Diagnostic) -> String {
    let severity = if problem.is_error() {
        "error"
    } else {
        "warning"
    };
    let Some(place) = place else {
        return format!("{severity}: {problem}\n");
    };
    let file = place.file.display().to_string();
    let mut problem = problem.clone();
    if problem.object == file {
        problem.object.clear();
    }
    format!(
        "{}:{}:{}: {severity}: {problem}\n",
        OneLine(&file),
        place.line,
        place.column
    )
}
