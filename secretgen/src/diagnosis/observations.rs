//! The input of a diagnosis.

use std::sync::Arc;

use jiff::Timestamp;
use kindling_render::Change;
use kindling_schemas::kinds::{Condition, Object, Secret};
use kindling_schemas::pointer::{Authority, Pointer};
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Key};
use serde::Serialize;
use url::Url;

use crate::pki::{Bundle, Certificate, Flaw, verify};
use crate::providers::ProviderMachine;

/// What is known about one machine or pointer. A part that was not observed keeps its default, and gives no finding.
#[derive(Default)]
#[non_exhaustive]
pub struct Observations {
    /// The provider's object for the machine.
    pub machine: Option<ProviderMachine>,
    /// The BootConfig and its layers.
    pub inputs: Option<MachineInputs>,
    /// The BootConfig's conditions. The controller gives those that it is about to write.
    pub conditions: Vec<Condition>,
    /// Whether the BootProfiles could not be read, so that the token's lifetime and the need for approval are unknown.
    pub profiles_unknown: bool,
    /// The errors of rendering the config.
    pub errors: Vec<Diagnostic>,
    /// Whether the config is known to render in every spec, so that no boot image is too old for it.
    pub suits_every_spec: bool,
    /// What is known to have changed since the machine's last fetch.
    pub change: Option<Change>,
    /// The Secret that the machine boots from.
    pub secret: Option<Arc<Object<Secret>>>,
    /// The pointer in that Secret.
    pub pointer: Option<ObservedPointer>,
    /// A BootConfig that is named, and is known not to exist.
    pub missing_config: Option<Key>,
    /// A Secret that is named, and is known not to exist.
    pub missing_secret: Option<Key>,
    /// The outcome of asking the pointer's server.
    pub probe: Option<Probe>,
}

/// What a pointer trusts and where it leads. It holds no credential.
#[derive(Default)]
#[non_exhaustive]
pub struct ObservedPointer {
    /// The config server's URL.
    pub server: Option<Url>,
    /// The CAs that it holds.
    pub authorities: Vec<Certificate>,
    /// Whether it names a CA that the machine would download, which is not known here.
    has_remote_ca: bool,
    /// Whether a CA that it holds is not a PEM certificate.
    pub(super) has_broken_ca: bool,
}

impl ObservedPointer {
    /// Decodes the pointer's server and CAs.
    pub fn of(pointer: &Pointer) -> Self {
        let mut observed = Self {
            server: pointer.server(),
            ..Self::default()
        };
        for authority in pointer.authorities() {
            match authority {
                Authority::Inline(pem) if let Some(bundle) = Bundle::parse(&pem) => {
                    observed.authorities.extend(bundle.certificates);
                }
                Authority::Remote => observed.has_remote_ca = true,
                _ => observed.has_broken_ca = true,
            }
        }
        observed
    }
}

/// Returns the name or address that the certificate of this URL's server must have.
pub fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

/// A server's answer, or why there was none.
pub type Probe = Result<Answer, String>;

/// What a config server answered when it was asked for its health.
#[derive(Clone, Default)]
pub struct Answer {
    /// The path that was asked for.
    pub path: &'static str,
    /// The HTTP status.
    pub status: u16,
    /// The server's certificates. There are none without TLS.
    pub chain: Vec<Certificate>,
    /// Whether the pointer asks for a pool, and the server has no such path.
    pub lacks_pools: bool,
    /// The kinds and namespaces that the server cannot watch.
    pub held: Vec<Held>,
}

/// One line of the answer to `/readyz`: `held: <resource>[ in namespace <namespace>]: <cause>`.
#[derive(Clone)]
pub struct Held(pub(super) String);

impl Held {
    /// Reads every such line of an answer.
    pub fn parse_all(answer: &str) -> Vec<Self> {
        answer
            .lines()
            .filter_map(|line| line.strip_prefix("held: "))
            .map(|line| Self(line.into()))
            .collect()
    }

    /// Returns whether this machine's config may need an object of the held kind and namespace.
    pub(super) fn concerns(&self, inputs: &MachineInputs) -> bool {
        let (scope, _cause) = self.0.split_once(": ").unwrap_or_default();
        let (resource, held_in) = scope.split_once(" in namespace ").unwrap_or((scope, ""));
        let (plural, _group) = resource.split_once('.').unwrap_or((resource, ""));
        inputs.dependencies().iter().any(|(kind, namespace)| {
            kind.plural() == plural && (held_in.is_empty() || held_in == &**namespace)
        })
    }
}

/// Whether a machine with the Secret's pointer would accept the server that answered.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Trust {
    /// It would.
    Verified,
    /// No CA of the pointer verifies the certificate.
    Untrusted,
    /// The certificate or the CA has expired.
    Expired,
    /// The certificate does not name the pointer's host.
    NameMissing,
    /// No certificate was seen, or the pointer relies on CAs that are not known here.
    NotChecked,
}

impl Observations {
    /// Returns the URL of the pointer's server.
    pub fn server(&self) -> Option<&Url> {
        self.pointer.as_ref()?.server.as_ref()
    }

    /// Returns the server's answer, if there was one.
    pub fn answer(&self) -> Option<&Answer> {
        self.probe.as_ref()?.as_ref().ok()
    }

    /// Verifies the server's certificates against the pointer.
    pub fn trust(&self, now: Timestamp) -> Trust {
        let (Some(pointer), Some(url), Some(answer)) =
            (&self.pointer, self.server(), self.answer())
        else {
            return Trust::NotChecked;
        };
        // With no CA of its own, a pointer relies on the roots of the boot image.
        if answer.chain.is_empty() || pointer.authorities.is_empty() {
            return Trust::NotChecked;
        }
        let [chain, roots] = [&answer.chain, &pointer.authorities].map(|list| Bundle {
            certificates: list.clone(),
        });
        match verify(&chain, &roots, host(url), now) {
            Ok(()) => Trust::Verified,
            Err(Flaw::Untrusted) if pointer.has_remote_ca => Trust::NotChecked,
            Err(Flaw::Untrusted) => Trust::Untrusted,
            Err(Flaw::Expired) => Trust::Expired,
            Err(Flaw::NameMissing) => Trust::NameMissing,
        }
    }

    /// Returns the inputs of a BootConfig that stands for one machine, and `None` for a shared one.
    pub(super) fn own_inputs(&self) -> Option<&MachineInputs> {
        self.inputs
            .as_ref()
            .filter(|it| !it.config.body.is_shared())
    }

    pub(super) fn has_fetched(&self) -> bool {
        self.own_inputs()
            .is_some_and(|it| it.first_fetch().is_some())
    }

    pub(super) fn owes_boot_report(&self) -> bool {
        self.own_inputs()
            .is_some_and(|it| it.config.body.owes_boot_report())
    }

    /// Returns `None` if no provider looks after the machine.
    pub(super) fn launched(&self) -> Option<bool> {
        self.machine.as_ref().map(|machine| machine.launched)
    }
}
