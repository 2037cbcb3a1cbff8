//! All that one machine's config, pointer and token depend on.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::concern::Concern;
use super::hosts::{FoundInventory, annotation_field};
use super::join::JoinInputs;
use super::pools::PoolInputs;
use super::sources::{self, Contents, Source};
use crate::ignition::Spec;
use crate::kinds::settings::Compression;
use crate::kinds::{BootConfig, BootProfile, IPAM_KINDS, Kind, Object};
use crate::lifetime::Lifetime;
use crate::limits::Size;
use crate::report::ReportTarget;
use crate::resolve::{HostSettings, ResolvedFile, ResolvedMachine};
use crate::{Diagnostic, Digest, Key, Reason, names};

/// All that a machine's config is rendered from. It borrows nothing, so rendering holds no lock.
#[derive(Clone)]
pub struct MachineInputs {
    /// The machine's BootConfig.
    pub config: Arc<Object<BootConfig>>,
    /// Its pool, if it names one that it may use.
    pub pool: Option<Arc<PoolInputs>>,
    /// What the layers name in `ignitionFrom`, in the order of merging.
    pub sources: Vec<Source>,
    /// Layers that are named but missing, and what was wrong with those that were found. The errors that only
    /// expanding finds are apart, in [`ResolvedMachine::template_problems`].
    pub problems: Vec<Diagnostic>,
    /// The names and addresses that the cluster will accept in the node's certificate, or none if they are unknown.
    pub expected_addresses: Vec<String>,
    /// What the config's report is sent with. It follows from the token, so only a server sets it, for a request.
    pub boot_report_target: Option<ReportTarget>,
    pub(super) contents: Contents,
    pub(super) resolved: ResolvedMachine,
    pub(super) profiles: Vec<Arc<Object<BootProfile>>>,
    pub(super) inventory: FoundInventory,
    pub(super) join: Option<JoinInputs>,
    pub(super) allowance: Option<Size>,
}

/// What a machine is told about itself.
pub struct Identity<'a> {
    /// The field of the BootConfig that asks for this.
    pub field: String,
    /// The name of its Machine.
    pub name: &'a str,
    /// The providerID that its host stands for.
    pub provider_id: Option<&'a str>,
}

/// Whether a machine may boot, as far as its profiles' `requireApproval` goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approval {
    /// No profile asks for approval.
    NotRequired,
    /// A profile asks for it, and it has not been given for the present pool.
    Waiting,
    /// A profile asks for it, and it has been given.
    Given,
}

impl MachineInputs {
    /// Returns the layers above the pool's, and what they merge into.
    pub fn resolved(&self) -> &ResolvedMachine {
        &self.resolved
    }

    /// Returns the host settings that those layers merge into.
    pub fn host(&self) -> &HostSettings {
        self.resolved.host()
    }

    /// Returns a stand-in's inputs without the settings that read a label which only a real machine has. The value
    /// that is made up for such a label may not suit its field. It is `None` for any other machine.
    pub fn without_guesses(&self) -> Option<Self> {
        Some(Self {
            resolved: self
                .resolved
                .with_stand_in(|it| it.guesses_labels = false)?,
            ..self.clone()
        })
    }

    /// Returns what a file's `contentFrom` names, if that was found.
    pub fn content_of(&self, file: &ResolvedFile) -> Option<&Source> {
        self.contents.get(&(file.origin.layer, file.index))
    }

    /// Returns all that the layers name, in `ignitionFrom` and in `contentFrom`.
    pub fn all_sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().chain(self.contents.values())
    }

    /// Returns the profiles that select the machine, in the order of their names.
    pub fn profiles(&self) -> &[Arc<Object<BootProfile>>] {
        &self.profiles
    }

    /// Returns the profile that a problem is in, or that names the source which it is in.
    pub fn profile_at_fault(&self, problem: &Diagnostic) -> Option<Key> {
        let source = self.all_sources().find(|it| it.object() == problem.object);
        let object = match source {
            Some(source) => self
                .resolved
                .written_layers()
                .get(source.layer)?
                .origin
                .object
                .clone(),
            None => problem.object_ref()?,
        };
        (object.kind == Kind::BootProfile).then_some(object.key)
    }

    /// Returns whether the machine needs approval, and has it.
    pub fn approval(&self) -> Approval {
        let config = &self.config;
        let pool = config.body.pool().unwrap_or_default();
        if !self
            .profiles
            .iter()
            .any(|profile| profile.body.require_approval == Some(true))
        {
            Approval::NotRequired
        } else if config.body.spec.approved == Some(true)
            && config.meta.annotation(names::APPROVED_POOL) == Some(pool)
        {
            Approval::Given
        } else {
            Approval::Waiting
        }
    }

    /// Returns the first problem that leaves a setting of the pointer unknown.
    pub fn pointer_problem(&self) -> Option<&Diagnostic> {
        self.problem_with(Concern::Pointer)
    }

    /// Returns the first problem that leaves it unknown when the token ends.
    pub fn token_problem(&self) -> Option<&Diagnostic> {
        self.problem_with(Concern::Token)
    }

    fn problem_with(&self, concern: Concern) -> Option<&Diagnostic> {
        let matters = |found| found == concern || found == Concern::Selection;
        self.problems
            .iter()
            .find(|problem| Concern::of(problem).is_some_and(matters))
    }

    /// Returns the problems other than those with the pool and the sources, neither of which gives a setting.
    pub fn setting_problems(&self) -> impl Iterator<Item = &Diagnostic> {
        self.problems
            .iter()
            .chain(self.resolved.template_problems())
            .filter(|problem| Concern::of(problem) != Some(Concern::Ignition))
    }

    /// Returns how large the sources may be together. It is `None` if the layers pass a limit by themselves, in
    /// which case `problems` says so, and no work should be spent on them.
    pub fn source_allowance(&self) -> Option<Size> {
        self.allowance
    }

    /// Returns what the machine is told about itself, if its BootConfig asks for that.
    pub fn identity(&self) -> Option<Identity<'_>> {
        Some(Identity {
            field: annotation_field(names::MACHINE_ENV),
            name: self.config.meta.annotation(names::MACHINE_ENV)?,
            provider_id: self.inventory.provider_id(),
        })
    }

    /// Returns the pointer's spec. The default is what OpenShift's installer writes, and Ignition has read since
    /// release 2.7.
    pub fn pointer_spec(&self) -> Spec {
        self.resolved
            .pointer_spec()
            .map_or(Spec::V3_2, |given| given.value)
    }

    /// Returns what new pointers declare. A machine may hold an older one, so a server must not go by this.
    pub fn pointer_compression(&self) -> Compression {
        self.resolved
            .pointer_compression()
            .map_or(Compression::None, |given| given.value)
    }

    /// Returns the error if the pointer's spec cannot declare its compression. That is not among `problems`, since
    /// the pointers that machines already hold are still good.
    pub fn unsupported_compression(&self) -> Option<Diagnostic> {
        let spec = self.pointer_spec();
        let given = self
            .resolved
            .pointer_compression()
            .filter(|given| !given.value.suits(spec))?;
        Some(given.origin.error(
            Reason::CompressionUnsupported,
            format!("a pointer of spec {spec} cannot ask for gzip"),
            "raise pointer.ignitionVersion to 3.1.0 or later, or set pointer.compression to none",
        ))
    }

    /// Returns the first fetch of the token's present round, as far as it has been recorded.
    pub fn first_fetch(&self) -> Option<Timestamp> {
        self.config.body.first_fetch()
    }

    /// Returns when the token expires, given its first fetch.
    ///
    /// The server and the controller both go by this, so a token ends on time while the controller is down.
    /// There is no deadline while an error hides the lifetimes, and that error keeps the config from being served.
    pub fn token_deadline(&self, first_fetch: Option<Timestamp>) -> Option<Timestamp> {
        if self.token_problem().is_some_and(Diagnostic::is_error) {
            return None;
        }
        let state = self.config.token_state().filter(|state| !state.shared)?;
        let waiting = state.waiting || self.approval() == Approval::Waiting;
        let by_issue = self
            .resolved
            .expires_after_issue()
            .end((!waiting).then_some(state.armed));
        let by_fetch = self.resolved.expires_after_fetch().end(first_fetch);
        by_issue.into_iter().chain(by_fetch).min()
    }

    /// Returns whether joining ends the token. A host that boots from the network every time needs it after that.
    pub fn token_ends_on_join(&self) -> bool {
        self.resolved.expires_after_fetch() != Lifetime::Never
    }

    /// Returns whether a layer asks for an address from a pool.
    pub fn uses_address_pools(&self) -> bool {
        self.resolved
            .written_layers()
            .iter()
            .any(|layer| !layer.settings().addresses_from_pools().is_empty())
    }

    /// Returns the kinds whose objects give this machine a layer, or could, each with its namespace. That of a
    /// cluster-scoped kind is empty. While the cache of one of them is stale or denied, a config rendered from
    /// these inputs may lack a layer.
    pub fn dependencies(&self) -> BTreeSet<(Kind, Arc<str>)> {
        let mut kinds = vec![Kind::BootConfig, Kind::BootProfile];
        kinds.extend(
            self.resolved
                .layers_with_references()
                .iter()
                .flat_map(|layer| sources::named_by(layer.settings()))
                .map(|(kind, _)| kind),
        );
        kinds.extend(self.inventory.searched_kinds());
        kinds.extend(self.join.as_ref().map(|_| Kind::Secret));
        // A config that needs a provider's claim waits while that cannot be seen, and others are not held for it.
        let provider = self.resolved.assignments.provider.as_ref();
        if self.uses_address_pools() || provider.is_some_and(|it| it.has_claimed_address) {
            kinds.extend(IPAM_KINDS);
        }
        let namespace = &self.config.meta.key.namespace;
        let mut scopes: BTreeSet<_> = kinds
            .into_iter()
            .map(|kind| (kind, namespace.clone()))
            .collect();
        // A machine whose host is not found is not served in any case, and a host may be in another namespace.
        scopes.extend(
            self.inventory
                .host
                .iter()
                .map(|host| (host.kind(), host.meta().key.namespace.clone())),
        );
        if self.config.body.pool().is_some() {
            scopes.extend([Kind::Pool, Kind::MachineConfig].map(|kind| (kind, Arc::default())));
        }
        scopes.extend(self.pool.iter().flat_map(|pool| pool.dependencies()));
        scopes
    }

    /// Returns a digest that changes whenever the rendered config may.
    pub fn digest(&self) -> Digest {
        // The pattern names every field, so that a new one cannot be left out unnoticed. The merged settings and
        // the allowance follow from the others.
        let Self {
            config,
            pool,
            sources,
            contents,
            problems,
            expected_addresses,
            boot_report_target,
            profiles,
            inventory,
            join,
            resolved,
            allowance: _,
        } = self;
        Digest::of_fields(&(
            config,
            pool.as_ref().map(|pool| pool.digest),
            profiles,
            &inventory.digests,
            join.as_ref().map(JoinInputs::digest),
            Vec::from_iter(sources.iter().chain(contents.values()).map(Source::digest)),
            problems,
            expected_addresses,
            boot_report_target
                .as_ref()
                .map(|it| (&it.url, &it.ca_bundle, it.credential.expose())),
            &resolved.assignments,
        ))
    }
}
