//! A machine's join token, and whether the machine may be served with it.

use std::sync::Arc;

use jiff::Timestamp;

use super::inputs::{Approval, MachineInputs};
use super::managed::Join;
use super::objects::Objects;
use super::pools::PoolInputs;
use super::sources;
use super::state::World;
use crate::diagnostic::quoted;
use crate::join::{self, JoinState, JoinTarget, KubeadmFacts};
use crate::kinds::{AnyObject, BootConfig, Kind, Object, Secret, downcast};
use crate::resolve::{Given, JoinMethod, Origin, ResolvedMachine};
use crate::{Diagnostic, Digest, Key, Reason, names};

/// What there is for a machine whose `join` setting can be carried out. It has no `Debug`, since it holds a token.
#[derive(Clone)]
pub struct JoinInputs {
    origin: Origin,
    /// The cluster that the settings name. `None` stands for the Cluster of a Cluster API Machine.
    pub target: Option<JoinTarget>,
    /// This is the Secret of the join token's name, which may be someone else's.
    secret: Option<Arc<Object<Secret>>>,
    /// This is the Secret's state, if that is for the present boot token and target.
    state: Option<JoinState>,
    is_for_server: bool,
}

impl JoinInputs {
    /// Returns the token. Only a server is given it, so no command can print it.
    pub fn token(&self) -> Option<&str> {
        self.state.as_ref().filter(|_| self.is_for_server)?;
        self.secret.as_ref()?.body.data.text(join::TOKEN_KEY)
    }

    /// Returns what kubeadm must know of the cluster, once the controller has found it out.
    pub fn kubeadm(&self) -> Option<&KubeadmFacts> {
        self.state.as_ref()?.kubeadm.as_ref()
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of_fields(&(self.token(), self.kubeadm()))
    }

    /// Returns `None` if no layer gives `join`, or if that cannot be carried out, which adds to `problems`.
    pub(super) fn gather(
        objects: &Objects,
        credentials: &Join,
        config: &Object<BootConfig>,
        pool: Option<&PoolInputs>,
        resolved: &ResolvedMachine,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<Self> {
        // A setting that names no one method is reported with the other faults of settings, when it is rendered.
        let method = resolved.join_references()?.ok()?;
        let target = target(objects, config, pool, &method)
            .map_err(|problem| problems.push(problem))
            .ok()?;
        // A pool that cannot be used has an error of its own.
        if target == Some(JoinTarget::OpenShift) && pool.is_none() {
            return None;
        }
        let secret = objects.get::<Secret>(&join::secret_key(&config.meta.key));
        let state = secret.as_deref().and_then(JoinState::read).filter(|state| {
            let boot_token = config.token_state();
            boot_token.is_some_and(|token| token.sha256 == state.boot_token)
                && match &target {
                    Some(target) => *target == state.target,
                    None => matches!(state.target, JoinTarget::Cluster(_)),
                }
        });
        Some(Self {
            origin: method.origin,
            target,
            secret,
            state,
            is_for_server: *credentials != Join::Placeholder,
        })
    }
}

/// Checks that the machine can join in this way, and returns the cluster that the settings name.
fn target(
    objects: &Objects,
    config: &Object<BootConfig>,
    pool: Option<&PoolInputs>,
    Given { value, origin }: &Given<JoinMethod<'_>>,
) -> Result<Option<JoinTarget>, Diagnostic> {
    if config.body.is_shared() {
        let message = format!("a join token belongs to one machine, and {config} is shared");
        let hint = "give `join` only to machines that have a BootConfig of their own";
        return Err(origin.error(Reason::InvalidJoin, message, hint));
    }
    if objects.secret_sources_refused {
        let message = "a join token reaches the server in a Secret, and Kindling runs with --secret-sources=false";
        let hint = "drop that flag, or set the chart's secretSources";
        return Err(origin.error(Reason::SecretSourcesOff, message, hint));
    }
    let JoinMethod::Kubeadm(kubeadm) = value else {
        if config.body.pool().is_none() || pool.is_some_and(|pool| pool.managed.is_none()) {
            let message = format!("{config} has no pool that the Machine Config Operator manages");
            let hint = "name such a pool in its spec.pool, or use join.kubeadm";
            return Err(origin.error(Reason::InvalidJoin, message, hint));
        }
        return Ok(Some(JoinTarget::OpenShift));
    };
    let Some(reference) = &kubeadm.kubeconfig else {
        return Ok(None);
    };
    let (name, key) = reference.value;
    if !names::is_object_name(name) {
        let message = format!("{} is no name of a Secret", quoted(name));
        let hint = "give the bare name of one in this namespace";
        return Err(reference.origin.error(Reason::InvalidJoin, message, hint));
    }
    Ok(Some(JoinTarget::Kubeconfig {
        name: name.into(),
        key: key.into(),
    }))
}

/// Returns the BootConfig whose join token this object holds, if it holds one.
pub(super) fn user_of(object: &AnyObject) -> Option<Key> {
    join::boot_config_of(&*downcast::<Secret>(object)?)
}

impl World {
    /// Returns a Secret that settings may name, by the rules of `ignitionFrom`.
    pub fn source_secret(&self, key: &Key) -> Option<Arc<Object<Secret>>> {
        self.get::<Secret>(key)
            .filter(|secret| sources::is_offered(Kind::Secret, &secret.meta))
    }
}

impl MachineInputs {
    /// Returns what there is for the machine to join with, if its settings ask for that.
    pub fn join(&self) -> Option<&JoinInputs> {
        self.join.as_ref()
    }

    /// Returns whether the machine is at a step at which it may have a join token.
    pub fn may_join(&self) -> bool {
        self.config
            .body
            .live_token()
            .is_some_and(|token| !token.joined)
            && self.approval() != Approval::Waiting
    }

    /// Returns why the machine must not be served now, for want of a join token.
    ///
    /// This is not among `problems`, because a config can be checked and shown without the token. It is then
    /// rendered with a placeholder, so a server must ask here first.
    pub fn join_problem(&self, now: Timestamp) -> Option<Diagnostic> {
        let join = self.join.as_ref()?;
        let config = &self.config;
        let error =
            |reason, message: &str, hint: &str| Some(join.origin.error(reason, message, hint));
        if config.token_state().is_some_and(|token| token.joined) {
            let hint = format!("to join again, run `kindling rearm {}`", config.meta.key);
            let message = "the join token was deleted when the Node joined";
            return error(Reason::Joined, message, &hint);
        }
        if join.target.is_none() && !config.meta.has_annotation(names::MACHINE_ENV) {
            let message = "names no cluster, and no Cluster API Machine owns the BootConfig";
            return error(Reason::InvalidJoin, message, "give kubeconfigSecretRef");
        }
        if let Some(secret) = &join.secret
            && JoinState::read(secret).is_none()
        {
            let message = format!("{secret} has the name of the join token's, and is left alone");
            return error(Reason::SecretConflict, &message, "delete it");
        }
        if let Some(problem) = join.state.as_ref().and_then(|it| it.problem.as_ref()) {
            let reason = Reason::parse(&problem.reason).unwrap_or(Reason::JoinTokenFailed);
            return error(reason, &problem.message, &problem.hint);
        }
        let state = join.state.as_ref().filter(|state| !state.revoked);
        let has_token = join
            .secret
            .as_ref()
            .is_some_and(|it| it.body.data.text(join::TOKEN_KEY).is_some());
        let message = match state.and_then(|state| state.validity) {
            Some(validity) if has_token && now < validity.serve_until() => return None,
            Some(_) => "the join token has not been renewed",
            None => "the machine has no join token yet",
        };
        let hint = "if this lasts, check that the controller runs, and read its log";
        error(Reason::JoinTokenPending, message, hint)
    }
}
