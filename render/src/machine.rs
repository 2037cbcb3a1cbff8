//! One machine's config: its own layers over the pool's.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use kindling_schemas::diagnostic::{child, has_errors};
use kindling_schemas::ignition::{self, Config, Spec};
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Severity, limits};

use crate::body::{self, Body};
use crate::budget::{self, Budget};
use crate::host;
use crate::layering::{self, files, files_mut, units, units_mut};
use crate::origin::{Origins, blame};
use crate::pool::{self, PoolLayer};
use crate::source::{self, Secrets};

pub struct Rendered {
    pub(crate) object: String,
    pub(crate) pool: Option<Arc<PoolLayer>>,
    /// The pool's files and units that are in `own`, by their positions in the pool.
    pub(crate) taken_files: Vec<usize>,
    pub(crate) taken_units: Vec<usize>,
    /// The config, less the files and units that are served from the pool as they are.
    pub(crate) own: Config,
    pub(crate) origins: Origins,
    secrets: Secrets,
    diagnostics: Vec<Diagnostic>,
}

/// One config to merge.
struct Step {
    config: Config,
    /// Made from settings. Such a file stands alone: it must not inherit a hash, an owner or appended text.
    generated: bool,
}

impl Rendered {
    pub(crate) fn of_pool(pool: Arc<PoolLayer>) -> Self {
        // OpenShift renders such a pool, so it is no error until a machine adds a layer of its own.
        let loses = replaces(&pool.rest) && !(pool.files.is_empty() && pool.units.is_empty());
        let warning = loses.then(|| {
            Diagnostic {
                severity: Severity::Warning,
                ..discarding()
            }
            .of(&pool.object)
        });
        Self::over(
            pool.object.clone(),
            Some(pool),
            Vec::new(),
            Origins::default(),
            Secrets::default(),
            Vec::from_iter(warning),
        )
    }

    pub(crate) fn of_machine(inputs: &MachineInputs, pool: Option<Arc<PoolLayer>>) -> Self {
        let (mut origins, mut problems) = (Origins::default(), inputs.problems.clone());
        let Some(mut budget) = inputs.source_allowance().map(Budget::new) else {
            return Self::over(
                inputs.config.to_string(),
                pool,
                Vec::new(),
                origins,
                Secrets::default(),
                problems,
            );
        };
        let layers = inputs.layers();
        let mut parts = host::render(&layers, &mut problems);
        match inputs
            .identity()
            .map(|identity| host::identity::render(identity, &layers))
            .transpose()
        {
            Ok(part) => parts.extend(part),
            Err(problem) => problems.push(problem.of(&inputs.config)),
        }
        problems.extend(pool::unexpected_addresses(
            &layers,
            &inputs.expected_addresses,
        ));
        let mut steps = Vec::new();
        let replacing_pool = pool.iter().filter(|pool| replaces(&pool.rest));
        let mut replacing: Vec<_> = replacing_pool
            .map(|pool| discarding().of(&pool.object))
            .collect();
        'layers: for (index, layer) in layers.iter().enumerate() {
            for part in parts.extract_if(.., |part| part.layer == index) {
                origins.record(&part.config, &layer.object, &part.field, false);
                steps.push(Step {
                    config: part.config,
                    generated: true,
                });
            }
            for source in inputs.sources.iter().filter(|source| source.layer == index) {
                let configs = source::read(
                    source,
                    &mut budget,
                    &mut origins,
                    &mut problems,
                    &mut replacing,
                );
                steps.extend(configs.into_iter().map(|config| Step {
                    config,
                    generated: false,
                }));
                if budget.exceeded().is_some() {
                    break 'layers;
                }
            }
            if let Some(raw) = layer
                .settings
                .ignition
                .as_ref()
                .filter(|raw| !raw.is_empty())
            {
                let field = child(layer.field, "ignition");
                let config = layering::read(
                    &raw.to_value(),
                    &layer.object,
                    &field,
                    &mut budget.gzip,
                    &mut origins,
                    &mut problems,
                );
                if config.as_ref().is_some_and(replaces) {
                    replacing.push(discarding().under(&field).of(&layer.object));
                }
                steps.extend(config.map(|config| Step {
                    config,
                    generated: false,
                }));
                if budget.exceeded().is_some() {
                    break;
                }
            }
        }
        if steps.len() + usize::from(pool.is_some()) > 1 {
            problems.extend(replacing);
        }
        Self::over(
            inputs.config.to_string(),
            pool,
            steps,
            origins,
            Secrets::among(&inputs.sources),
            problems,
        )
    }

    fn over(
        object: String,
        pool: Option<Arc<PoolLayer>>,
        steps: Vec<Step>,
        origins: Origins,
        secrets: Secrets,
        mut diagnostics: Vec<Diagnostic>,
    ) -> Self {
        let (mut own, mut taken_files, mut taken_units) =
            (ignition::empty(), Vec::new(), Vec::new());
        if let Some(pool) = &pool {
            let reach = Reach::of(&steps);
            own = pool.rest.clone();
            taken_files = take(
                &pool.files,
                |file| reach.touches_file(&file.path),
                files_mut(&mut own),
            );
            taken_units = take(
                &pool.units,
                |unit| reach.units.contains(&*unit.name),
                units_mut(&mut own),
            );
        }
        for step in steps {
            if step.generated {
                let paths: HashSet<_> = files(&step.config).iter().map(|file| &file.path).collect();
                files_mut(&mut own).retain(|old| !paths.contains(&old.path));
            }
            own = layering::overlay(own, step.config);
        }
        if let Some(pool) = &pool {
            let mut found =
                pool::changed_entries(pool, (&taken_files, &taken_units), &own, &origins);
            found.extend(pool::passing_keys(pool, &own, &origins));
            diagnostics.extend(found.into_iter().map(|problem| secrets.withhold(problem)));
        }
        layering::overwrite_by_default(&mut own);
        let mut rendered = Self {
            object,
            pool,
            taken_files,
            taken_units,
            own,
            origins,
            secrets,
            diagnostics,
        };
        // Valid layers can merge into an invalid config.
        if rendered.errors().next().is_none() {
            let mut errors = ignition::validate(&rendered.own);
            errors.retain(Diagnostic::is_error);
            errors.extend(budget::check_merged(&rendered.own));
            let errors = rendered.blame(errors, &rendered.own);
            rendered.diagnostics.extend(errors);
        }
        limits::truncate(&mut rendered.diagnostics);
        rendered
    }

    /// The problems of the layers above the pool's.
    pub fn own_diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The problems of every layer.
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.pool
            .iter()
            .flat_map(|pool| &pool.diagnostics)
            .chain(&self.diagnostics)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics().filter(|problem| problem.is_error())
    }

    /// The config as it is served, unless a layer has an error or the spec cannot express it.
    pub fn body(&self, spec: Spec) -> Result<Body, Vec<Diagnostic>> {
        self.body_with(spec, Compression::None)
    }

    pub fn body_with(&self, spec: Spec, compression: Compression) -> Result<Body, Vec<Diagnostic>> {
        let errors: Vec<_> = self.errors().cloned().collect();
        if has_errors(&errors) {
            Err(errors)
        } else {
            body::assemble(self, spec, compression)
        }
    }

    /// What must be encoded for this machine alone, and the positions of the pool's files in that.
    pub(crate) fn unshared(&self, spec: Spec) -> (Cow<'_, Config>, Cow<'_, [usize]>) {
        let filesystems = |config: &Config| config.storage.as_ref()?.filesystems.clone();
        match &self.pool {
            // In that spec, how a file is written depends on the filesystems.
            Some(pool)
                if spec == Spec::V2_2 && filesystems(&self.own) != filesystems(&pool.rest) =>
            {
                let mut config = self.own.clone();
                let all = 0..pool.files.len();
                let left = all
                    .clone()
                    .zip(&pool.files)
                    .filter(|(index, _)| !self.taken_files.contains(index));
                files_mut(&mut config).splice(..0, left.map(|(_, file)| file.clone()));
                (Cow::Owned(config), all.collect())
            }
            _ => (Cow::Borrowed(&self.own), Cow::Borrowed(&self.taken_files)),
        }
    }

    pub(crate) fn blame(&self, mut problems: Vec<Diagnostic>, config: &Config) -> Vec<Diagnostic> {
        limits::truncate(&mut problems);
        let origins: Vec<_> = self
            .pool
            .iter()
            .map(|pool| &pool.origins)
            .chain([&self.origins])
            .collect();
        let problems = blame(problems, config, &origins, &self.object).into_iter();
        problems
            .map(|problem| self.secrets.withhold(problem))
            .collect()
    }
}

pub(crate) fn replaces(config: &Config) -> bool {
    config
        .ignition
        .config
        .as_ref()
        .and_then(|config| config.replace.as_ref()?.source.as_ref())
        .is_some()
}

pub(crate) fn discarding() -> Diagnostic {
    let message = "would make Ignition discard the other layers";
    Diagnostic::error(
        "LayersDiscarded",
        "ignition.config.replace",
        message,
        "use `merge`",
    )
}

/// Copies the wanted entries, and returns their positions.
fn take<T: Clone>(entries: &[T], wanted: impl Fn(&T) -> bool, into: &mut Vec<T>) -> Vec<usize> {
    let found = entries
        .iter()
        .enumerate()
        .filter(|(_, entry)| wanted(entry));
    let (positions, copies): (_, Vec<_>) =
        found.map(|(index, entry)| (index, entry.clone())).unzip();
    into.extend(copies);
    positions
}

/// Which of a pool's files and units a machine's layers could change, or be invalid beside.
#[derive(Default)]
struct Reach<'a> {
    paths: HashSet<&'a str>,
    links: Vec<&'a str>,
    units: HashSet<&'a str>,
}

impl<'a> Reach<'a> {
    fn of(steps: &'a [Step]) -> Self {
        let mut reach = Self::default();
        for config in steps.iter().map(|step| &step.config) {
            reach
                .units
                .extend(units(config).iter().map(|unit| &*unit.name));
            let Some(storage) = &config.storage else {
                continue;
            };
            reach
                .links
                .extend(storage.links.iter().flatten().map(|link| &*link.path));
            reach
                .paths
                .extend(files(config).iter().map(|file| &*file.path));
            reach.paths.extend(
                storage
                    .directories
                    .iter()
                    .flatten()
                    .map(|directory| &*directory.path),
            );
        }
        reach.paths.extend(&reach.links);
        reach
            .units
            .extend(reach.paths.iter().filter_map(|path| unit_at(path)));
        reach
    }

    fn touches_file(&self, path: &str) -> bool {
        self.paths.contains(path)
            || self.links.iter().any(|link| path.starts_with(link))
            || unit_at(path).is_some_and(|unit| self.units.contains(unit))
    }
}

/// The unit whose file or drop-in would be written at this path.
fn unit_at(path: &str) -> Option<&str> {
    let name = path.strip_prefix("/etc/systemd/system/")?;
    Some(name.split_once(".d/").map_or(name, |(unit, _)| unit))
}
