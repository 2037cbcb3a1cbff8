//! What differs between the systems that launch machines.

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{AnyObject, BootConfig, BootConfigStatus, Kind, Object};
use kindling_schemas::{ConditionType, Key, ObjectRef, World, Write};
use serde_json::{Map, Value};

use crate::condition::ConditionState;
use crate::finding::Finding;
use crate::plan::{Plan, Task};
use crate::user_data::layout::SecretFormat;
use crate::user_data::size::SizeLimit;

/// A system that launches machines from user data, such as the Machine API.
///
/// Every method is a pure function of its arguments. Those that take a `World` run under the cache's lock, so
/// they must be quick. The defaults suit a provider that asks for nothing special.
pub(crate) trait Provider: Sync {
    /// Returns the provider's name, for messages.
    fn name(&self) -> &'static str;

    /// Returns the kinds that the controller watches for this provider.
    fn kinds(&self) -> &'static [ProviderKind];

    /// Returns the tasks that a change to this object gives rise to. It is asked about objects of every kind.
    fn tasks_for(&self, world: &World, changed: &ObjectRef) -> Vec<Task>;

    /// Plans a [`Task::Provider`], or returns `None` if the task is another provider's.
    fn plan(&self, _world: &World, _object: &ObjectRef, _now: Timestamp) -> Option<Plan> {
        None
    }

    /// Returns the machine that a BootConfig would belong to, by the BootConfig alone. It may not exist.
    fn machine_of(&self, _config: &Object<BootConfig>) -> Option<ObjectRef> {
        None
    }

    /// Reads one of its machines. It returns `None` for an object that is absent or of another kind.
    fn observe(&self, _world: &World, _machine: &ObjectRef) -> Option<ProviderMachine> {
        None
    }

    /// Returns the most user data that the platform takes, while it is yet to be given this BootConfig's.
    fn size_limit(&self, _world: &World, _config: &Object<BootConfig>) -> Option<SizeLimit> {
        None
    }

    /// Returns whether a BootConfig is this provider's. The methods below are asked only about those.
    fn claims(&self, _world: &World, _config: &Object<BootConfig>) -> bool {
        false
    }

    /// Decides whether the controller may work on the BootConfig, and for which machine.
    fn gate(&self, _world: &World, _config: &Object<BootConfig>, _now: Timestamp) -> Gate {
        Gate::Open {
            machine: None,
            preparation: None,
        }
    }

    /// Returns the machine's place in a cluster, if the provider knows which cluster it is to join.
    fn worker(&self, _world: &World, _config: &Object<BootConfig>) -> Option<Worker> {
        None
    }

    /// Returns the form in which the provider reads the Secret.
    fn secret_format(&self, _world: &World, _config: &Object<BootConfig>) -> SecretFormat {
        SecretFormat::DEFAULT
    }

    /// Returns what the provider adds to a status, given the stored one and whether Ready is now true.
    fn status_extras(&self, _stored: &BootConfigStatus, _is_ready: bool) -> StatusExtras {
        StatusExtras::default()
    }
}

/// A kind that the controller watches for a provider.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ProviderKind {
    /// The kind.
    pub kind: Kind,
    /// Whether the controller needs the right to watch it in a pool namespace. Elsewhere it never does.
    pub required: bool,
    /// Whether its objects are machines, which `kindling inspect` takes by name.
    pub is_machine: bool,
}

/// A machine as its provider reports it.
#[derive(Clone, Default)]
pub struct ProviderMachine {
    /// Whether the provider has made an instance, whose user data can no longer change.
    pub launched: bool,
    /// The name of its Node, once that has joined.
    pub node: Option<String>,
    /// The BootConfig that it names, or that would be made for it.
    pub boot_config: Option<Key>,
    /// The Secret that it names.
    pub secret: Option<Key>,
    /// Whether it waits for a Secret of its own, which it gets from the BootConfig of its name.
    pub(crate) awaits_secret: bool,
    /// Why it will not boot from a Secret of Kindling's.
    pub(crate) problem: Option<Finding>,
    /// Until when the cluster approves its node's first certificate request by itself, if it ever stops.
    pub(crate) approved_until: Option<Timestamp>,
    /// What its platform must be told before it hands a pointer to the machine. Kindling cannot see if that was done.
    pub(crate) platform_setup: Option<&'static str>,
}

impl ProviderMachine {
    /// Says how long the cluster lets the machine's node in by itself, and what to do after that.
    pub(crate) fn approval_limit(&self) -> Option<String> {
        Some(format!(
            "OpenShift approves the node's certificate request only until {}, two hours after the Machine was created; \
             after that, run `oc adm certificate approve` on the pending request, or replace the Machine",
            self.approved_until?
        ))
    }

    /// Returns a warning if a boot that starts now may be too late for the cluster to let the node in by itself.
    pub fn late_boot_warning(&self, now: Timestamp) -> Option<String> {
        const BOOT_TIME: SignedDuration = SignedDuration::from_mins(30);
        let is_late = now.duration_until(self.approved_until?) < BOOT_TIME;
        self.approval_limit().filter(|_| is_late)
    }
}

/// What a provider knows of a machine that joins with kubeadm, and of its cluster.
pub(crate) struct Worker {
    /// The cluster's name.
    pub(crate) cluster: String,
    /// Where nodes reach the API server, as `HOST:PORT`.
    pub(crate) endpoint: Option<String>,
    pub(crate) control_plane_initialized: bool,
    /// Whether the machine is itself meant for the control plane, and so is no worker after all.
    pub(crate) is_control_plane: bool,
    /// The machine's version of Kubernetes.
    pub(crate) version: Option<String>,
    pub(crate) provider_id: Option<String>,
}

/// Whether the controller may work on a BootConfig.
pub(crate) enum Gate {
    Open {
        /// Events are recorded on this machine, and its Node ends the token.
        machine: Option<AnyObject>,
        /// This write comes before the Secret is made.
        preparation: Option<Write>,
    },
    /// Nothing may be written. The gate is asked again at this time, if there is one.
    Skip(Option<Timestamp>),
    /// Nothing may be written but this condition.
    Blocked(ConditionType, ConditionState),
}

/// A provider's own part of a BootConfig's status.
#[derive(Default)]
pub(crate) struct StatusExtras {
    pub(crate) conditions: Vec<(ConditionType, ConditionState)>,
    /// These are the fields whose stored value must change.
    pub(crate) changed_fields: Map<String, Value>,
}
