//! The one table of the kinds that are read in bulk. The daemons watch them, commands such as `inspect` list
//! them, and a test holds the chart's rights to them.

use std::collections::BTreeSet;

use kindling_schemas::Key;
use kindling_schemas::kinds::{IPAM_KINDS, Kind, inventory_kinds};
use kindling_schemas::world::POOL_KINDS;
use kindling_secretgen::providers;
use kindling_store::cluster::Scope;

/// Who reads a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Daemon {
    Controller,
    Server,
}

/// Which objects of a kind are read.
#[derive(Clone, Copy)]
enum Selection {
    All,
    Sources,
    HostSecrets,
}

/// Where an installation must grant a kind. Elsewhere a denial holds only the machines that need it.
#[derive(Clone, Copy)]
enum Required {
    Everywhere,
    InPoolNamespaces,
    Nowhere,
}

struct WatchedKind {
    kind: Kind,
    selection: Selection,
    required: Required,
    /// `None` stands for both daemons.
    only: Option<Daemon>,
}

fn table(daemon: Daemon) -> impl Iterator<Item = WatchedKind> {
    use {Daemon::*, Required::*, Selection::*};
    let row = |kind, selection, required, only| WatchedKind {
        kind,
        selection,
        required,
        only,
    };
    let mut rows = vec![
        row(Kind::BootConfig, All, Everywhere, None),
        row(Kind::BootProfile, All, Everywhere, None),
        row(Kind::ConfigMap, Sources, Nowhere, None),
        row(Kind::Secret, All, Everywhere, Some(Controller)),
        row(Kind::Secret, Sources, Nowhere, Some(Server)),
        row(Kind::Secret, HostSecrets, Nowhere, Some(Server)),
    ];
    rows.extend(POOL_KINDS.map(|kind| row(kind, All, Everywhere, None)));
    rows.extend(inventory_kinds().map(|kind| row(kind, All, Nowhere, None)));
    // A store starts these watches only in a namespace that uses address pools.
    rows.extend(IPAM_KINDS.map(|kind| row(kind, All, Nowhere, None)));
    for provided in providers::kinds().filter(|it| !POOL_KINDS.contains(&it.kind)) {
        let required = if provided.required {
            InPoolNamespaces
        } else {
            Nowhere
        };
        rows.push(row(provided.kind, All, required, Some(Controller)));
    }
    rows.into_iter()
        .filter(move |row| row.only.is_none_or(|only| only == daemon))
}

impl WatchedKind {
    fn scope(&self, namespace: &str, singles: &[Scope]) -> Scope {
        match self.selection {
            Selection::All => Scope::all(self.kind, namespace),
            Selection::Sources => Scope::sources(self.kind, namespace, singles),
            Selection::HostSecrets => Scope::host_secrets(namespace, singles),
        }
    }
}

/// Returns what the configs of a namespace are made from, apart from pools and their addresses.
pub(crate) fn layer_scopes(namespace: &str) -> impl Iterator<Item = Scope> {
    let rows = table(Daemon::Server)
        .filter(|row| row.kind.is_namespaced() && !IPAM_KINDS.contains(&row.kind));
    rows.map(|row| row.scope(namespace, &[]))
}

/// Returns what pools are rendered from.
pub(crate) fn pool_scopes() -> impl Iterator<Item = Scope> {
    let rows = table(Daemon::Server).filter(|row| !row.kind.is_namespaced());
    rows.map(|row| row.scope("", &[]))
}

/// What decides the scopes of one daemon.
pub(crate) struct WatchPlan {
    pub(crate) daemon: Daemon,
    pub(crate) pool_namespaces: BTreeSet<String>,
    /// An empty name stands for all namespaces.
    pub(crate) watch_namespaces: Vec<String>,
    /// The objects that are watched by name, since no other scope covers them.
    pub(crate) singles: Vec<Scope>,
    pub(crate) secret_sources: bool,
    /// Whether the server makes archives, which hold pointers.
    pub(crate) boot_media: bool,
    /// OpenShift's server has no right in the namespaces of machines, and its cluster may lack our CRDs.
    pub(crate) drop_in: bool,
}

impl WatchPlan {
    /// Watches one object, which the installation must grant.
    pub(crate) fn require(&mut self, kind: Kind, key: &Key) {
        if !self.covers(kind, key) {
            self.singles.push(Scope::one(kind, key));
        }
    }

    /// Watches one object, if the installation grants it.
    pub(crate) fn add_if_allowed(&mut self, kind: Kind, key: &Key) {
        if !self.covers(kind, key) {
            self.singles.push(Scope::one(kind, key).if_allowed());
        }
    }

    fn covers(&self, kind: Kind, key: &Key) -> bool {
        self.namespaces()
            .any(|namespace| namespace.is_empty() || **namespace == *key.namespace)
            && table(self.daemon)
                .any(|row| row.kind == kind && matches!(row.selection, Selection::All))
    }

    pub(crate) fn namespaces(&self) -> impl Iterator<Item = &String> {
        self.pool_namespaces.iter().chain(&self.watch_namespaces)
    }

    pub(crate) fn scopes(&self) -> Vec<Scope> {
        // One watch across all namespaces covers the pool namespaces too.
        let everywhere = self.watch_namespaces.iter().any(String::is_empty);
        let namespaces = || self.namespaces().filter(|it| !everywhere || it.is_empty());
        let mut scopes = BTreeSet::from_iter(self.singles.clone());
        if !self.pool_namespaces.is_empty() {
            scopes.extend(pool_scopes());
        }
        for row in table(self.daemon).filter(|row| !POOL_KINDS.contains(&row.kind)) {
            if row.kind == Kind::Secret && self.daemon == Daemon::Server && !self.secret_sources {
                continue;
            }
            for namespace in namespaces() {
                let required = match row.required {
                    Required::Everywhere => !self.drop_in,
                    Required::InPoolNamespaces if everywhere => !self.pool_namespaces.is_empty(),
                    Required::InPoolNamespaces => self.pool_namespaces.contains(namespace),
                    Required::Nowhere => false,
                };
                let scope = row.scope(namespace, &self.singles);
                scopes.insert(if required { scope } else { scope.if_allowed() });
            }
        }
        if self.boot_media {
            scopes.extend(
                namespaces().map(|namespace| Scope::boot_media_secrets(namespace).if_allowed()),
            );
        }
        scopes.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use kindling_tests::chart::render;
    use serde_json::{Value, json};

    use super::*;

    /// Returns the group and plural of each kind that the chart lets an account list and watch in bulk.
    fn granted(objects: &[Value], account: &str) -> BTreeSet<(String, String)> {
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let bindings = objects
            .iter()
            .filter(|it| it["subjects"][0]["name"] == account);
        let is_bound = |role: &&Value| {
            bindings.clone().any(|binding| {
                binding["roleRef"]["name"] == role["metadata"]["name"]
                    && binding["roleRef"]["kind"] == role["kind"]
            })
        };
        let mut granted = BTreeSet::new();
        for rule in objects
            .iter()
            .filter(is_bound)
            .flat_map(|role| items(&role["rules"]))
        {
            let verbs = items(&rule["verbs"]);
            if rule.get("resourceNames").is_none()
                && verbs.contains(&json!("list"))
                && verbs.contains(&json!("watch"))
            {
                let group = text(&rule["apiGroups"][0]);
                granted.extend(
                    items(&rule["resources"])
                        .iter()
                        .map(|it| (group.clone(), text(it))),
                );
            }
        }
        granted
    }

    #[test]
    fn the_chart_lets_each_daemon_watch_what_it_watches_and_no_more() {
        for (daemon, account) in [
            (Daemon::Controller, "kindling-secretgen"),
            (Daemon::Server, "kindling-mcs"),
        ] {
            for (secret_sources, pools, namespace) in
                [(true, true, "lab"), (false, false, "lab"), (true, true, "")]
            {
                let pool_namespaces = BTreeSet::from_iter(pools.then(|| "pools".to_owned()));
                let mut values = json!({"poolNamespaces": pool_namespaces, "secretSources": secret_sources, "addressPools": pools});
                match namespace {
                    "" => values["allNamespaces"] = true.into(),
                    _ => values["watchNamespaces"] = json!([namespace]),
                }
                let plan = WatchPlan {
                    daemon,
                    pool_namespaces,
                    watch_namespaces: vec![namespace.into()],
                    singles: Vec::new(),
                    secret_sources,
                    boot_media: false,
                    drop_in: false,
                };
                let kinds = plan.scopes().into_iter().map(|scope| scope.kind());
                let watched = kinds
                    .filter(|kind| pools || !IPAM_KINDS.contains(kind))
                    .map(|kind| (kind.group().into(), kind.plural().into()))
                    .collect();
                let objects = render("kindling", "kindling", &values, &[]).unwrap();
                assert_eq!(
                    granted(&objects, account),
                    watched,
                    "{account} with {values}"
                );
            }
        }
    }
}
