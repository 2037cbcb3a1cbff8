//! Which parts of the cache may be trusted, and which consistent reads keep it so.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use kindling_schemas::kinds::{
    BootConfig, IPAM_KINDS, Kind, Object, found_by_mac, inventory_kinds,
};
use kindling_schemas::world::{Affected, uses_address_pools};
use kindling_schemas::{Key, World};
use tokio::sync::mpsc::UnboundedReceiver;

use super::error::ApiError;
use super::merger::WatchMerger;
use super::scope::Scope;
use super::status::WatchedScope;
use crate::hold::{Dependency, Hold, HoldCause};

/// How long new machines are gathered, so that they share the reads that are made before they ask.
const NEW_MACHINE_INTERVAL: Duration = Duration::from_secs(1);

/// How long a daemon stays unready for a first list. After that, the list holds only its own machines.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Freshness {
    started: Instant,
    merger: Arc<WatchMerger>,
    by_namespace: HashMap<String, Vec<Arc<WatchedScope>>>,
    max_staleness: Duration,
}

impl Freshness {
    pub(super) fn new(
        merger: Arc<WatchMerger>,
        watches: Vec<Arc<WatchedScope>>,
        max_staleness: Duration,
    ) -> Self {
        Self {
            started: Instant::now(),
            merger,
            by_namespace: watches
                .into_iter()
                .into_group_map_by(|watched| watched.scope.namespace.clone()),
            max_staleness,
        }
    }

    fn all(&self) -> impl Iterator<Item = &WatchedScope> {
        self.by_namespace.values().flatten().map(Arc::as_ref)
    }

    /// Returns the watches that may deliver an object of this kind and namespace. An empty one stands for all.
    pub(super) fn covering(&self, kind: Kind, namespace: &str) -> Vec<&WatchedScope> {
        let is_of_kind = |watched: &&WatchedScope| watched.scope.kind == kind;
        if namespace.is_empty() && kind.is_namespaced() {
            return self.all().filter(is_of_kind).collect();
        }
        let own = self
            .by_namespace
            .get(namespace)
            .filter(|_| !namespace.is_empty());
        let watches = own.into_iter().chain(self.by_namespace.get("")).flatten();
        watches.map(Arc::as_ref).filter(is_of_kind).collect()
    }

    /// Returns the API version at which to write a kind, or `None` if the cluster is known to lack the kind.
    pub(super) fn served_version(&self, kind: Kind, namespace: &str) -> Option<&'static str> {
        let Some(watched) = self.covering(kind, namespace).pop() else {
            return Some(kind.api_version());
        };
        let status = watched.status.lock();
        (!status.absent).then(|| status.api_version.unwrap_or(kind.api_version()))
    }

    /// Starts the watches of the IPAM kinds in each namespace where an object uses a pool. It never ends.
    pub(super) async fn start_on_demand(
        self: Arc<Self>,
        mut changes: UnboundedReceiver<Arc<Affected>>,
    ) {
        let mut started = HashSet::new();
        while let Some(affected) = changes.recv().await {
            let world = self.merger.cache.world();
            for (kind, key) in &affected.objects {
                if !started.contains(&key.namespace)
                    && world.get_any(*kind, key).is_some_and(uses_address_pools)
                {
                    started.insert(key.namespace.clone());
                    for kind in IPAM_KINDS {
                        for watched in self.covering(kind, &key.namespace) {
                            watched.want_read(self.started);
                        }
                    }
                }
            }
        }
    }

    /// Two reads in a row may fail before a scope that is in use goes stale.
    fn refresh_interval(&self) -> Duration {
        self.max_staleness / 3
    }

    /// Returns the oldest time of a read that counts as recent.
    fn recently(&self) -> Instant {
        let now = Instant::now();
        now.checked_sub(self.refresh_interval()).unwrap_or(now)
    }

    /// Whether the first reading is under way, with nothing gone wrong so far.
    pub(crate) fn is_starting(&self) -> bool {
        self.all()
            .any(|watched| !watched.scope.is_on_demand() && watched.status.lock().is_starting())
    }

    /// Says why nothing at all can be served. A fault of one namespace or kind is a hold instead.
    pub(super) fn unready(&self) -> Option<String> {
        let now = Instant::now();
        let mut in_contact = false;
        let mut last_error = None;
        for watched in self.all() {
            let scope = &watched.scope;
            let status = watched.status.lock();
            match status.error() {
                Some(error @ ApiError::NotFound(_)) if !scope.is_optional() => {
                    return Some(format!("{scope}: {error}"));
                }
                None if status.is_starting()
                    && !scope.may_be_denied
                    && now - self.started < STARTUP_TIMEOUT =>
                {
                    return Some(format!("{scope}: not read yet"));
                }
                Some(error) if !in_contact => last_error = Some(format!("{scope}: {error}")),
                _ => {}
            }
            in_contact |= !status.absent && status.is_verified_within(self.max_staleness, now);
        }
        (!in_contact).then(|| {
            let cause = last_error.unwrap_or_else(|| "the API server is silent".into());
            format!("the cache of the cluster is not up to date: {cause}")
        })
    }

    /// Returns what is held by a failure, in the order of namespace and kind.
    pub(crate) fn holds(&self) -> Vec<Hold> {
        let now = Instant::now();
        self.all()
            .filter_map(|it| it.hold(None, self.max_staleness, now))
            .filter(|it| it.cause != HoldCause::Unverified)
            .sorted()
            .dedup_by(|a, b| a.namespace == b.namespace && a.kind == b.kind)
            .collect()
    }

    /// Finds the worst hold on these dependencies, and asks for the reads that they lack.
    pub(crate) fn verify(
        &self,
        machine: Option<&Key>,
        dependencies: &BTreeSet<Dependency>,
    ) -> Result<(), Hold> {
        let now = Instant::now();
        let appeared = machine.and_then(|key| self.merger.appeared(key));
        let mut holds = Vec::new();
        for (kind, namespace) in dependencies {
            // One watch delivers in order, so it is not behind the BootConfig that it has delivered.
            let since = appeared.filter(|_| *kind != Kind::BootConfig);
            for watched in self.covering(*kind, namespace) {
                // Whoever uses a single object that need not be granted says so when it is missing.
                if watched.scope.name.is_some() && watched.is_withheld() {
                    continue;
                }
                if let Some(hold) = watched.hold(since, self.max_staleness, now) {
                    let recently = self.recently();
                    watched.want_read(since.map_or(recently, |since| since.max(recently)));
                    holds.push(hold);
                }
            }
        }
        holds
            .into_iter()
            .min_by_key(|hold| hold.cause)
            .map_or(Ok(()), Err)
    }

    pub(super) fn is_watched(&self, (kind, namespace): &Dependency) -> bool {
        self.covering(*kind, namespace).iter().all(|watched| {
            watched.is_withheld() || {
                let status = watched.status.lock();
                status.verified.is_some() && status.watch_error.is_none()
            }
        })
    }

    /// Asks for a read of the kind, unless there has been one lately.
    pub(crate) fn refresh(&self, (kind, namespace): &Dependency) {
        for watched in self.covering(*kind, namespace) {
            watched.want_read(self.recently());
        }
    }

    /// Keeps contact with the API server, at a cost that does not grow with the namespaces. It never ends.
    pub(super) async fn keep_contact(self: Arc<Self>) {
        loop {
            tokio::time::sleep(self.refresh_interval()).await;
            let is_healthy = |watched: &&WatchedScope| {
                let status = watched.status.lock();
                !status.absent && status.error().is_none()
            };
            // A server with certificate files and no pool may have no shared scope at all.
            let profiles = self
                .all()
                .filter(is_healthy)
                .find(|it| it.scope.kind == Kind::BootProfile);
            let shared = self.all().filter(|it| it.scope.is_shared());
            let now = Instant::now();
            for watched in shared.filter(is_healthy).chain(profiles) {
                watched.want_read(now);
            }
        }
    }

    /// Makes the reads that machines with a live token depend on before they ask, so that they can boot
    /// through an outage of the API server. It never ends.
    pub(crate) async fn keep_verified(&self) {
        let for_new_machines = async {
            loop {
                tokio::time::sleep(NEW_MACHINE_INTERVAL).await;
                let appeared = std::mem::take(&mut *self.merger.last_appeared.lock());
                for (namespace, since) in &appeared {
                    for watched in self.in_use(namespace) {
                        // A BootConfig's own watch need only be recent, and its list is the longest.
                        let is_own = watched.scope.kind == Kind::BootConfig;
                        watched.want_read(if is_own { self.recently() } else { *since });
                    }
                }
                if let Some(since) = appeared.into_values().max() {
                    for watched in self.in_use_everywhere() {
                        watched.want_read(since);
                    }
                }
            }
        };
        let for_all_machines = async {
            loop {
                tokio::time::sleep(self.refresh_interval()).await;
                let own = self.by_namespace.keys().flat_map(|it| self.in_use(it));
                let now = Instant::now();
                for watched in own.chain(self.in_use_everywhere()) {
                    watched.want_read(now);
                }
            }
        };
        tokio::join!(for_new_machines, for_all_machines);
    }

    /// Returns the scopes that a live token of the namespace may depend on. An empty one stands for all.
    fn in_use(&self, namespace: &str) -> Vec<&WatchedScope> {
        let world = self.merger.cache.world();
        let is_live =
            |config: Arc<Object<BootConfig>>| config.body.live_issuances().next().is_some();
        let has_live_token = match namespace {
            "" => world.all().any(is_live),
            _ => world.in_namespace(namespace).any(is_live),
        };
        let own = self.by_namespace.get(namespace).into_iter().flatten();
        let across = self.by_namespace.get("").into_iter().flatten();
        own.chain(across.filter(|it| !it.scope.is_shared()))
            .map(Arc::as_ref)
            .filter(|it| has_live_token && may_give_a_layer(it, &world))
            .collect()
    }

    /// Returns the scopes that a machine of any namespace may depend on: the shared ones, and the hosts of a
    /// namespace that has no machines of its own.
    fn in_use_everywhere(&self) -> Vec<&WatchedScope> {
        let world = self.merger.cache.world();
        let has_hosts_for_others = |scope: &Scope| {
            inventory_kinds().any(|kind| kind == scope.kind)
                && scope.objects_in(&world).next().is_some()
                && world
                    .in_namespace::<BootConfig>(&scope.namespace)
                    .next()
                    .is_none()
        };
        self.all()
            .filter(|it| it.scope.is_shared() || has_hosts_for_others(&it.scope))
            .collect()
    }
}

/// A machine waits for an object that it names, so an empty scope of those serves nobody. Profiles, and
/// what is found by a MAC address, are not named, so their absence must be proved too.
fn may_give_a_layer(watched: &WatchedScope, world: &World) -> bool {
    watched.scope.kind == Kind::BootProfile
        || found_by_mac().any(|kind| kind == watched.scope.kind)
        || watched.scope.objects_in(world).next().is_some()
}
