//! What the controller works on, and what a planner answers.

use std::sync::Arc;

use derive_more::Display;
use jiff::Timestamp;
use kindling_schemas::kinds::Stored;
use kindling_schemas::{Key, ObjectRef, Reason, Write};

use crate::join::Call;

/// One unit of work. The queue holds each at most once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
pub(crate) enum Task {
    /// Keeps the CA and the serving certificate.
    #[display("certificates")]
    Certificates,
    /// Keeps the webhook's certificate.
    #[display("webhook")]
    Webhook,
    /// Keeps one BootConfig's token, Secret and status.
    #[display("BootConfig {_0}")]
    BootConfig(Key),
    /// Keeps one BootProfile's status.
    #[display("BootProfile {_0}")]
    BootProfile(Key),
    /// Finds out which profiles select the changed machines of this namespace, and whether they suit them.
    #[display("profiles of {_0}")]
    Selections(Arc<str>),
    /// Keeps the join token of the BootConfig with this key, which may be gone.
    #[display("join token of BootConfig {_0}")]
    Join(Key),
    /// Keeps one BootConfig's IPAddressClaims. It is apart, so that the Secret never waits for one.
    #[display("address claims of {_0}")]
    AddressClaims(Key),
    /// Gives back an adopted Secret whose label is gone. It may have no BootConfig any more.
    #[display("Secret {_0}")]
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
