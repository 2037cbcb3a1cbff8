//! What the controller works on, and what a planner answers.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::kinds::Stored;
use kindling_schemas::{Key, ObjectRef, Reason, Write};

use crate::join::Call;

/// One unit of work. The queue holds each at most once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Task {
    /// Keeps the CA and the serving certificate.
    Certificates,
    /// Keeps the webhook's certificate.
    Webhook,
    /// Keeps one BootConfig's token, Secret and status.
    BootConfig(Key),
    /// Keeps one BootProfile's status.
    BootProfile(Key),
    /// Finds out which profiles select the changed machines of this namespace, and whether they suit them.
    Selections(Arc<str>),
    /// Keeps the join token of the BootConfig with this key, which may be gone.
    Join(Key),
    /// Keeps one BootConfig's IPAddressClaims. It is apart, so that the Secret never waits for one.
    AddressClaims(Key),
    /// Gives back an adopted Secret whose label is gone. It may have no BootConfig any more.
    Release(Key),
    /// Lets a provider work on an object of its own, such as a Machine that needs a BootConfig.
    Provider(ObjectRef),
}

impl Task {
    /// Returns the watched namespace that the task writes to, which is empty for the controller's own objects.
    pub(crate) fn namespace(&self) -> Arc<str> {
        match self {
            Self::Certificates | Self::Webhook => Arc::default(),
            Self::Selections(namespace) => namespace.clone(),
            Self::BootConfig(key)
            | Self::BootProfile(key)
            | Self::Join(key)
            | Self::AddressClaims(key)
            | Self::Release(key)
            | Self::Provider(ObjectRef { key, .. }) => key.namespace.clone(),
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Certificates => f.write_str("certificates"),
            Self::Webhook => f.write_str("webhook"),
            Self::BootConfig(key) => write!(f, "BootConfig {key}"),
            Self::BootProfile(key) => write!(f, "BootProfile {key}"),
            Self::Selections(namespace) => write!(f, "profiles of {namespace}"),
            Self::Join(key) => write!(f, "join token of BootConfig {key}"),
            Self::AddressClaims(key) => write!(f, "address claims of {key}"),
            Self::Release(key) => write!(f, "Secret {key}"),
            Self::Provider(object) => object.fmt(f),
        }
    }
}

/// The next steps of a task. After any write, the task is planned again.
#[derive(Default)]
pub(crate) struct Plan {
    /// The loop makes these writes in order, up to the first that fails.
    pub(crate) writes: Vec<Write>,
    /// This request goes to a cluster that machines join. When it has ended, the task is planned again.
    pub(crate) call: Option<Box<Call>>,
    /// This Event is about a lasting state, so it is recorded once, however often it is planned.
    pub(crate) event: Option<Write>,
    /// The plan would change at this time, even if no object did.
    pub(crate) requeue_at: Option<Timestamp>,
    /// These other tasks have work to do because of this one.
    pub(crate) enqueue: Vec<Task>,
    /// If the writes make a machine's first Secret, the machine has waited for it since this time.
    pub(crate) waiting_since: Option<Timestamp>,
}

impl Plan {
    pub(crate) fn writing(writes: impl IntoIterator<Item = Write>) -> Self {
        Self {
            writes: writes.into_iter().collect(),
            ..Self::default()
        }
    }

    /// Makes a plan that only records a warning Event on the object.
    pub(crate) fn warning(object: &dyn Stored, reason: Reason, message: &str) -> Self {
        Self {
            event: Some(Write::event(object, true, reason.as_str(), message)),
            ..Self::default()
        }
    }

    pub(crate) fn requeued_at(self, requeue_at: Option<Timestamp>) -> Self {
        Self { requeue_at, ..self }
    }
}
