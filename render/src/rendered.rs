//! A merged config, most of which may still be the pool's.

use std::collections::HashSet;
use std::sync::Arc;

use kindling_schemas::ignition::{self, Config};
use kindling_schemas::{Diagnostic, FieldPath, ObjectRef, Severity, limits};

use crate::entries::{EntryId, PerList, files, files_mut, units, units_mut};
use crate::files::drop_replaced_owners;
use crate::origin::{self, EntryOrigin, Origins, Provenance};
use crate::pool::{self, PoolLayer};
use crate::rules::{self, Index, Target};
use crate::shared::SharedUse;
use crate::source::Secrets;
use crate::touched::Touched;
use crate::{budget, layering};

/// The config of a machine or a pool, and what is wrong with it.
pub struct Rendered {
    object: ObjectRef,
    pub(crate) pool: Option<Arc<PoolLayer>>,
    /// The positions in the pool of those of its files and units that are in `own`.
    pub(crate) taken: PerList<Vec<usize>>,
    /// The entries that it borrows from other layers.
    pub(crate) shared: Vec<SharedUse>,
    /// The config, less the files and units that are served from the pool or from `shared` as they are.
    pub(crate) own: Config,
    /// The origins of what the layers above the pool's gave.
    pub(crate) origins: Origins,
    secrets: Secrets,
    diagnostics: Vec<Diagnostic>,
    /// What the rules find in the pool's entries, on this machine's image.
    pub(crate) inherited: Vec<Diagnostic>,
}

/// What has been read from the layers above the pool's.
#[derive(Default)]
pub(crate) struct Overlays {
    /// The configs, in the order of merging.
    pub(crate) configs: Vec<(Config, Provenance)>,
    /// The entries that have been taken out of some of them, in the same order.
    pub(crate) shared: Vec<SharedUse>,
    pub(crate) origins: Origins,
    pub(crate) secrets: Secrets,
    pub(crate) problems: Vec<Diagnostic>,
}

impl Rendered {
    pub(crate) fn of_pool(pool: Arc<PoolLayer>) -> Self {
        let mut overlays = Overlays::default();
        if let Some(error) = layering::discards_others(&pool.rest)
            && !(pool.files.is_empty() && pool.units.is_empty())
        {
            // OpenShift renders such a pool, so it is no error until a machine adds a layer of its own.
            overlays.problems.push(Diagnostic {
                severity: Severity::Warning,
                ..error.of(&pool.object)
            });
        }
        Self::merge(pool.object.clone(), Some(pool), overlays, Target::DEFAULT)
    }

    /// Merges the overlays over the pool. A problem that no layer can be blamed for goes to `object`.
    pub(crate) fn merge(
        object: ObjectRef,
        pool: Option<Arc<PoolLayer>>,
        overlays: Overlays,
        target: Target,
    ) -> Self {
        let Overlays {
            mut configs,
            mut shared,
            mut origins,
            secrets,
            problems: mut diagnostics,
        } = overlays;
        let met = meetings(pool.as_deref(), &configs, &shared);
        let touched = Touched::of(configs.iter().map(|(config, _)| config), &met);
        let mut own = ignition::empty();
        let mut taken = PerList::default();
        if let Some(pool) = &pool {
            own = pool.rest.clone();
            taken = touched.copy(&pool.files, &pool.units, &mut own);
        }
        let copies = Vec::from_iter(shared.iter_mut().map(|it| {
            let mut copy = ignition::empty();
            it.taken = touched.copy(&it.entries.files, &it.entries.units, &mut copy);
            copy
        }));
        for (it, mut copy) in shared.iter().zip(copies) {
            // The rules judge only the entries that have an origin.
            origins.record(
                &copy,
                &object,
                &FieldPath::default(),
                Provenance::Translated,
            );
            let (config, _) = &mut configs[it.config];
            files_mut(config).append(files_mut(&mut copy));
            units_mut(config).append(units_mut(&mut copy));
        }
        let mut uses = shared.iter_mut().peekable();
        for (index, (config, provenance)) in configs.into_iter().enumerate() {
            if let Some(it) = uses.next_if(|it| it.config == index) {
                it.preceding = PerList {
                    files: files(&own).len(),
                    units: units(&own).len(),
                };
            }
            if provenance.is_from_settings() {
                let paths: HashSet<_> = files(&config).iter().map(|file| &file.path).collect();
                files_mut(&mut own).retain(|old| !paths.contains(&old.path));
            }
            if provenance == Provenance::Attributes {
                drop_replaced_owners(&mut own, &config);
            }
            own = layering::overlay(own, config);
        }
        if let Some(pool) = &pool {
            let found = pool::check_drift(pool, &taken, &own, &origins);
            diagnostics.extend(found.into_iter().map(|problem| secrets.withhold(problem)));
        }
        layering::overwrite_by_default(&mut own);
        let mut rendered = Self {
            object,
            pool,
            taken,
            shared,
            own,
            origins,
            secrets,
            diagnostics,
            inherited: Vec::new(),
        };
        // Valid layers can merge into an invalid config.
        if rendered.errors().next().is_none() {
            let mut errors = ignition::validate(&rendered.own);
            errors.retain(Diagnostic::is_error);
            errors.extend(budget::check_merged(&rendered.own));
            let errors = rendered.blame(errors, &rendered.own);
            rendered.diagnostics.extend(errors);
        }
        // A layer that is missing for its errors may be the one that would satisfy a rule.
        if rendered.errors().next().is_none() {
            rendered.judge(target);
        }
        limits::truncate(&mut rendered.diagnostics);
        rendered
    }

    fn judge(&mut self, target: Target) {
        let pool = self.pool.as_ref().map(|pool| &pool.index);
        let found = rules::judge_machine(&self.own, &self.origins, &self.diagnostics, pool, target);
        let withhold = |problem| self.secrets.withhold(problem);
        self.diagnostics.extend(found.own.into_iter().map(withhold));
        self.inherited
            .extend(found.inherited.into_iter().map(withhold));
        limits::truncate(&mut self.inherited);
    }

    /// Returns the problems of the layers above the pool's.
    pub fn own_diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Returns the problems of every layer.
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.pool
            .iter()
            .flat_map(|pool| &pool.diagnostics)
            .chain(&self.inherited)
            .chain(&self.diagnostics)
    }

    /// Returns the problems that keep the config from being served.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics().filter(|problem| problem.is_error())
    }

    /// Returns the origins of every layer's entries, in the order of merging.
    pub(crate) fn all_origins(&self) -> impl Iterator<Item = &EntryOrigin> {
        let pools = self.pool.iter().flat_map(|pool| &pool.origins.entries);
        pools.chain(&self.origins.entries)
    }

    /// Moves problems of the merged `config` to the layers that caused them, and hides what could quote a Secret.
    pub(crate) fn blame(&self, mut problems: Vec<Diagnostic>, config: &Config) -> Vec<Diagnostic> {
        limits::truncate(&mut problems);
        origin::blame(problems, config, self.all_origins(), &self.object)
            .into_iter()
            .map(|problem| self.secrets.withhold(problem))
            .collect()
    }
}

/// Returns the entries that have to do with one of another config, where either config is a shared one.
fn meetings(
    pool: Option<&PoolLayer>,
    configs: &[(Config, Provenance)],
    shared: &[SharedUse],
) -> Vec<EntryId> {
    if shared.is_empty() {
        return Vec::new();
    }
    let own = Vec::from_iter(configs.iter().map(|(it, _)| Index::of(it)));
    let mut others = Vec::from_iter(own.iter().chain(pool.map(|pool| &pool.index.all)));
    let mut met = Vec::new();
    for index in shared.iter().map(|it| &it.entries.index) {
        met.extend(others.iter().flat_map(|other| index.meetings(other)));
        others.push(index);
    }
    met
}
