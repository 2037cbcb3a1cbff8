//! A set of objects and a clock, to which the planned writes are applied.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{Body, BootConfig, Kind, Object, Secret};
use kindling_schemas::lifetime::duration;
use kindling_schemas::token::TokenState;
use kindling_schemas::world::{Change, PoolAccess};
use kindling_schemas::{ConditionType, Key, Op, World, Write, names};
use serde_json::{Value, json};

use crate::options::Options;
use crate::plan::{Plan, Task};
use crate::reconciler::Reconciler;
use crate::triggers::all_tasks;

pub(super) const SYSTEM: &str = "system";

/// Objects are in the pool namespace `lab`, unless their name is given as `NS/NAME`.
pub(super) struct Fixture {
    pub(super) world: World,
    pub(super) now: Timestamp,
    pub(super) fleet_is_complete: bool,
    objects: BTreeMap<(Kind, Key), Value>,
    pub(super) reconciler: Reconciler,
    uids: u32,
}

pub(super) fn options(url: &str) -> Options {
    Options {
        url: url.parse().unwrap(),
        sans: Vec::new(),
        ca_from: None,
        system_namespace: SYSTEM.into(),
        serving_secret: Key::new(SYSTEM, names::SERVING_SECRET),
        ca_lifetime: duration("3650d").unwrap(),
        cert_lifetime: duration("365d").unwrap(),
        keep_links: SignedDuration::ZERO,
        stall_after: duration("20m").unwrap(),
        webhook: None,
    }
}

pub(super) fn key(kind: Kind, name: &str) -> Key {
    let default = if kind.is_namespaced() { "lab" } else { "" };
    let (namespace, name) = name.split_once('/').unwrap_or((default, name));
    Key::new(namespace, name)
}

impl Fixture {
    /// Starts with a CA and a serving certificate.
    pub(super) fn new() -> Self {
        let access = PoolAccess {
            namespaces: ["lab".into()].into(),
            everywhere: false,
        };
        let mut fixture = Self {
            world: World::new(access),
            now: "2030-01-01T00:00:00Z".parse().unwrap(),
            fleet_is_complete: true,
            objects: BTreeMap::new(),
            reconciler: Reconciler::new(options("https://boot.example.com")),
            uids: 0,
        };
        fixture.settle();
        fixture
    }

    /// Starts with the BootConfig `a` too, and its Secret.
    pub(super) fn with_boot_config(spec: Value) -> Self {
        let mut fixture = Self::new();
        fixture.put(Kind::BootConfig, "a", json!({"spec": spec}));
        fixture.settle();
        fixture
    }

    pub(super) fn restart(&mut self, options: Options) {
        self.reconciler = Reconciler::new(options);
    }

    /// Creates the object, or merges these fields into it.
    pub(super) fn put(&mut self, kind: Kind, name: &str, fields: Value) {
        let key = key(kind, name);
        self.uids += 1;
        let object = self.objects.entry((kind, key.clone())).or_insert_with(|| {
            let uid = format!("uid-{}", self.uids);
            json!({"metadata": {"namespace": key.namespace, "name": key.name, "uid": uid, "creationTimestamp": self.now}})
        });
        json_patch::merge(object, &fields);
        let change = Change::Put(kind.decode(object));
        self.change(change);
    }

    fn change(&mut self, change: Change) {
        for config in self.world.apply([change]).boot_configs {
            self.reconciler.note_change(&config);
        }
    }

    pub(super) fn annotate(&mut self, kind: Kind, name: &str, annotation: &str, value: Value) {
        self.put(
            kind,
            name,
            json!({"metadata": {"annotations": {annotation: value}}}),
        );
    }

    pub(super) fn delete(&mut self, kind: Kind, name: &str) {
        let key = key(kind, name);
        self.objects.remove(&(kind, key.clone()));
        self.change(Change::Remove(kind, key));
    }

    /// Returns null for an object that does not exist.
    pub(super) fn json(&self, kind: Kind, name: &str) -> Value {
        json!(self.objects.get(&(kind, key(kind, name))))
    }

    pub(super) fn get<T: Body>(&self, name: &str) -> Arc<Object<T>> {
        self.world.get(&key(T::KIND, name)).expect(name)
    }

    pub(super) fn apply(&mut self, write: &Write) {
        let name = write.key.to_string();
        match &write.op {
            Op::Create(fields) | Op::Patch(fields) | Op::PatchStatus(fields) => {
                self.put(write.kind, &name, fields.clone())
            }
            Op::Delete { .. } => self.delete(write.kind, &name),
            Op::ConfirmAbsent | Op::Event { .. } => {}
        }
    }

    pub(super) fn plan(&mut self, task: &Task) -> Plan {
        let (gathered, _) =
            self.reconciler
                .gather(task, &self.world, self.now, self.fleet_is_complete);
        self.reconciler.reconcile(task, gathered, self.now)
    }

    /// Reconciles each task until none has a write left. It returns the writes, but for Events, in their order.
    pub(super) fn settle(&mut self) -> Vec<String> {
        let mut made = Vec::new();
        loop {
            let before = made.len();
            for task in all_tasks(&self.world, &self.reconciler.options) {
                while let writes = self.plan(&task).writes
                    && !writes.is_empty()
                {
                    for write in writes
                        .iter()
                        .filter(|write| !matches!(write.op, Op::Event { .. }))
                    {
                        self.apply(write);
                        made.push(write.to_string());
                    }
                    assert!(made.len() < 100, "the writes do not end: {made:#?}");
                }
            }
            if made.len() == before {
                return made;
            }
        }
    }

    /// Moves the clock on by a span such as `1h`, or back by one such as `-1h`, and settles.
    pub(super) fn wait(&mut self, span: &str) -> Vec<String> {
        match span.strip_prefix('-') {
            Some(span) => self.now -= duration(span).unwrap(),
            None => self.now += duration(span).unwrap(),
        }
        self.settle()
    }

    pub(super) fn token_state(&self) -> TokenState {
        self.get::<BootConfig>("a").body.token.clone().unwrap()
    }

    pub(super) fn secret_text(&self, name: &str, key: &str) -> String {
        self.get::<Secret>(name)
            .body
            .data
            .text(key)
            .unwrap_or_default()
            .into()
    }

    /// Returns the status and reason of a condition of the BootConfig `a`, such as `True Issued`.
    pub(super) fn condition(&self, kind: ConditionType) -> String {
        let config = self.get::<BootConfig>("a");
        let condition = config.body.status.condition(kind);
        condition.map_or("absent".into(), |it| format!("{} {}", it.status, it.reason))
    }

    /// Records a fetch of the BootConfig `a`, as a server does.
    pub(super) fn fetch(&mut self) {
        let fetch = json!({"time": self.now, "token": self.token_state().round_id()});
        self.put(
            Kind::BootConfig,
            "a",
            json!({"status": {"firstFetch": fetch}}),
        );
        self.settle();
    }

    /// Adds the Machine API Machine `a`, which asks for a Secret of its own on AWS, with these fields merged in.
    pub(super) fn add_machine(&mut self, fields: Value) {
        let provider = json!({"kind": "AWSMachineProviderConfig", "userDataSecret": {"name": names::PLACEHOLDER_SECRET}});
        self.put(
            Kind::Machine,
            "a",
            json!({"spec": {"providerSpec": {"value": provider}}}),
        );
        self.put(Kind::Machine, "a", fields);
    }
}
