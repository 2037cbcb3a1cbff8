//! Reading a folder or a cluster for a command that runs once, and printing its problems.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{bail, ensure};
use kindling_render::{Rendered, Renderer};
use kindling_schemas::diagnostic::nearest;
use kindling_schemas::kinds::{BootConfig, Kind, Object};
use kindling_schemas::world::{MachineInputs, POOL_KINDS};
use kindling_schemas::{Diagnostic, Key, World, names};
use kindling_store::directory::{self, Folder};

use crate::client::{NamespaceArgs, TargetArgs};
use crate::name::{Name, Takes, without_kind};
use crate::output::{self, Reported};
use crate::snapshot::Snapshot;

/// The arguments that say where a command that renders takes its objects from.
#[derive(clap::Args)]
pub(crate) struct InputArgs {
    /// A folder of manifests, or one file; - is standard input. Default: the state folder that is found, as
    /// for --state, or else the current cluster
    #[arg(conflicts_with_all = ["kubeconfig", "context", "state"])]
    pub(crate) path: Option<PathBuf>,
    #[command(flatten)]
    namespaces: NamespaceArgs,
    #[command(flatten)]
    target: TargetArgs,
}

impl InputArgs {
    /// Reads what the named machine is made from, or else the pools. It also returns the name with its namespace.
    pub(crate) fn read(&self, name: Option<&str>) -> anyhow::Result<(Folder, Option<String>)> {
        if let Some(path) = &self.path {
            let folder = read(std::slice::from_ref(path));
            let name = name.map(|name| without_kind(&folder.world, name));
            let name = name.map(|name| self.namespaces.key(name, "").to_string());
            report(Some(&folder), &folder.warnings);
            return Ok((folder, name));
        }
        let session = self.target.open()?;
        let mut snapshot = Snapshot::of(&session)?;
        let mut full_name = None;
        if let Some(name) = name {
            let name = Name::read(&snapshot, &self.namespaces, Takes::Configs, name)?;
            let key = name.boot_config_key(&mut snapshot)?;
            snapshot.read_boot_configs(&key.namespace)?;
            if snapshot.world.get::<BootConfig>(&key).is_none() {
                snapshot.add_stand_ins(&key)?;
            }
            let name = key.to_string();
            snapshot.read_layers(&machine(&snapshot.world, &name)?.meta.key)?;
            full_name = Some(name);
        } else {
            snapshot.read_pools()?;
        }
        // Without these, a layer would be missing with no error to show for it.
        snapshot.require(&POOL_KINDS)?;
        snapshot.require(&[Kind::BootProfile])?;
        if let Some(gaps) = snapshot.gaps() {
            output::note(format_args!("warning: {gaps}"));
        }
        Ok((snapshot.world.into(), full_name))
    }
}

/// Fails if something could not be read, and prints what.
pub(crate) fn require_whole(folder: &Folder) -> Result<(), Reported> {
    let errors = folder.world.load_errors();
    report(Some(folder), errors);
    errors.is_empty().then_some(()).ok_or(Reported)
}

/// Prints the problems that came with a result, and fails if they left none.
pub(crate) fn accept<T>(
    folder: &Folder,
    (result, problems): (Option<T>, Vec<Diagnostic>),
) -> Result<T, Reported> {
    report(Some(folder), &problems);
    result.ok_or(Reported)
}

/// Reads files and folders, and adds the stand-ins and the BootConfigs that `kindling serve` would generate.
pub(crate) fn read(paths: &[PathBuf]) -> Folder {
    let mut folder = directory::read(paths);
    folder.world.add_stand_ins();
    kindling_secretgen::add_generated_boot_configs(&mut folder.world);
    folder
}

fn is_named(key: &Key, name: &str) -> bool {
    *key.name == *name || key.to_string() == name
}

/// Finds a BootConfig as [`boot_config`] does, or else the stand-in for a MachineSet or BootConfigTemplate.
pub(crate) fn machine(world: &World, name: &str) -> anyhow::Result<Arc<Object<BootConfig>>> {
    let mut stand_ins = world.all::<BootConfig>().filter(|config| {
        let pattern = world.pattern_of(&config.meta.key);
        pattern
            .is_some_and(|pattern| is_named(&pattern.key, name) || is_named(&config.meta.key, name))
    });
    boot_config(world, name).or_else(|error| match (stand_ins.next(), stand_ins.next()) {
        (Some(only), None) => Ok(only),
        (Some(first), Some(_)) => bail!(
            "several namespaces have a MachineSet or BootConfigTemplate {name}; name one, such as {}",
            first.meta.key
        ),
        (None, _) if world.all_any(Kind::MachineSet).any(|set| is_named(&set.meta().key, name)) => bail!(
            "the machines of MachineSet {name} have no BootConfig of their own; give --pool, or name the Secret {} in its providerSpec",
            names::PLACEHOLDER_SECRET
        ),
        (None, _) => Err(error),
    })
}

/// Finds a BootConfig by `NAMESPACE/NAME`, or by a name that only one namespace has.
pub(crate) fn boot_config(world: &World, name: &str) -> anyhow::Result<Arc<Object<BootConfig>>> {
    let mut found = world
        .all::<BootConfig>()
        .filter(|it| world.pattern_of(&it.meta.key).is_none() && is_named(&it.meta.key, name));
    if let Some(config) = found.next() {
        let key = &config.meta.key;
        ensure!(
            found.next().is_none(),
            "several namespaces have a BootConfig {name}; name one, such as {key}"
        );
        return Ok(config);
    }
    let keys = Vec::from_iter(world.all::<BootConfig>().map(|it| it.meta.key.clone()));
    let mut patterns = keys.iter().filter_map(|key| world.pattern_of(key));
    if patterns.any(|pattern| is_named(&pattern.key, name)) {
        bail!("{name} is a pattern for many machines; name one of them");
    }
    let bare = name.rsplit('/').next().unwrap_or(name);
    let meant = nearest(bare, keys.iter().map(|key| &*key.name));
    match keys.iter().find(|key| Some(&*key.name) == meant) {
        Some(key) => bail!("there is no BootConfig {name}; the nearest is {key}"),
        None => bail!("there is no BootConfig {name}"),
    }
}

/// Renders the pool or the machine that is named. A machine comes with its inputs.
pub(crate) fn render(
    renderer: &Renderer,
    world: &World,
    pool: Option<&str>,
    machine: Option<&str>,
) -> anyhow::Result<(Rendered, Option<MachineInputs>)> {
    if let Some(pool) = pool {
        let inputs = world.pool(pool).map_err(anyhow::Error::msg)?;
        return Ok((renderer.pool(&inputs), None));
    }
    let inputs = world.inputs(self::machine(world, machine.unwrap_or_default())?);
    Ok((renderer.machine(&inputs), Some(inputs)))
}

/// Names the objects that give a machine its settings, in order.
pub(crate) fn layer_names(inputs: &MachineInputs) -> Vec<String> {
    inputs
        .resolved()
        .layers()
        .iter()
        .map(|layer| layer.origin.object.to_string())
        .collect()
}

/// Prints the problems on standard error.
pub(crate) fn report(folder: Option<&Folder>, problems: &[Diagnostic]) {
    for problem in problems {
        output::note(describe(folder, problem));
    }
}

/// Names this file as the object of each problem that has none.
pub(crate) fn in_file(path: &Path, problems: Vec<Diagnostic>) -> Vec<Diagnostic> {
    problems
        .into_iter()
        .map(|it| it.of(path.display()))
        .collect()
}

/// Returns the problem on one line, in the form that editors can jump to.
pub(crate) fn describe(folder: Option<&Folder>, problem: &Diagnostic) -> String {
    let severity = if problem.is_error() {
        "error"
    } else {
        "warning"
    };
    let Some(location) = folder.and_then(|folder| folder.locate(problem)) else {
        return format!("{severity}: {problem}");
    };
    let mut problem = problem.clone();
    // A problem of a whole file names that file as its object.
    if Path::new(&problem.object) == location.file {
        problem.object.clear();
    }
    format!("{location}: {severity}: {problem}")
}

/// Returns the problem, after its place in a file if it has one.
pub(crate) fn located(folder: &Folder, problem: &Diagnostic) -> String {
    match folder.locate(problem) {
        Some(location) => format!("{location}: {problem}"),
        None => problem.to_string(),
    }
}
