//! Reading a folder for a command that runs once, and telling of its problems.

use std::path::PathBuf;

use anyhow::bail;
use kindling_schemas::diagnostic::{OneLine, nearest};
use kindling_schemas::kinds::BootConfig;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, World};
use kindling_store::directory::{self, Folder};

/// With the BootConfigs that `kindling serve` would generate.
pub(crate) fn read(paths: &[PathBuf]) -> Folder {
    let mut folder = directory::read(paths);
    kindling_secretgen::add_generated_boot_configs(&mut folder.world);
    folder
}

/// `name` is `NAMESPACE/NAME`, or a name that only one namespace has.
pub(crate) fn machine(world: &World, name: &str) -> anyhow::Result<MachineInputs> {
    let configs: Vec<_> = world.all::<BootConfig>().collect();
    let found: Vec<_> =
        configs.iter().filter(|c| *c.meta.key.name == *name || c.meta.key.to_string() == name).collect();
    match found[..] {
        [config] => Ok(world.inputs(config.clone())),
        [] => {
            let bare = name.rsplit('/').next().unwrap_or(name);
            let meant = nearest(bare, configs.iter().map(|config| &*config.meta.key.name));
            match configs.iter().find(|config| Some(&*config.meta.key.name) == meant) {
                Some(config) => bail!("there is no BootConfig {name}; the nearest is {}", config.meta.key),
                None => bail!("there is no BootConfig {name}"),
            }
        }
        [first, ..] => {
            bail!("several namespaces have a BootConfig {name}; name one, such as {}", first.meta.key)
        }
    }
}

/// One line, in the form that editors can jump to.
pub(crate) fn describe(folder: &Folder, problem: &Diagnostic) -> String {
    let severity = if problem.is_error() { "error" } else { "warning" };
    let Some(place) = folder.locate(problem) else { return format!("{severity}: {problem}\n") };
    let file = place.file.display().to_string();
    let mut problem = problem.clone();
    if problem.object == file {
        problem.object.clear();
    }
    format!("{}:{}:{}: {severity}: {problem}\n", OneLine(&file), place.line, place.column)
}
