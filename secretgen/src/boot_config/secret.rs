//! Decides what a BootConfig's user-data Secret needs next.
//!
//! A token comes into being only with a create of its Secret or a guarded update, and its hash is taken from
//! the Secret that the API server accepted. So two controllers cannot disagree.

use kindling_schemas::kinds::{BootConfig, Kind, Object, Secret};
use kindling_schemas::pointer::SECRET_KEYS;
use kindling_schemas::token::{Issuance, TokenState};
use kindling_schemas::{Owner, Reason, Token, Write, names};

use super::context::ReconcileContext;
use super::desired_secret::{DesiredSecret, mark_ended};
use super::lifecycle;
use crate::condition::ConditionState;
use crate::user_data::adoption;
use crate::user_data::layout::{
    TOKEN, USER_DATA, belongs_to, is_shared, issuance_of, secret_key, tokens_in,
};

pub(super) enum SecretAction {
    Write(Vec<Write>),
    /// Another task has to act first, and will have this one planned again.
    Wait,
    /// The Secret is usable and up to date.
    Keep,
}

/// `new_token` is used only if one must be issued. The error is the Ready condition.
pub(super) fn plan(
    context: &ReconcileContext,
    new_token: Option<&Token>,
) -> Result<SecretAction, ConditionState> {
    let config = context.config();
    let secret = context.secret.as_deref();
    let key = secret_key(&config.meta.key);
    let ours = secret.filter(|secret| belongs_to(secret, config));
    let is_unbound = config.meta.annotation(names::MACHINE_ID) == Some("");
    if let Some(secret) = ours.filter(|secret| is_unbound || is_predecessors(secret, config)) {
        return Ok(SecretAction::Write(vec![
            Write::confirm(config),
            adoption::discard(secret),
        ]));
    }
    if is_unbound {
        let message = "its Machine is gone; the next Machine of this name gets a new Secret";
        return Err(ConditionState::failed(Reason::MachineDeleted, message));
    }
    if ours.is_none() && secret.is_some_and(|secret| !adoption::is_offered(secret)) {
        let message = format!(
            "Secret {key} is not this BootConfig's, and is left alone. To hand it over, run `kindling adopt {key}`, \
             which labels it {}=true",
            names::ADOPT
        );
        return Err(ConditionState::failed(Reason::SecretConflict, message));
    }
    if ours.is_some_and(adoption::is_withdrawn) {
        return Ok(SecretAction::Wait);
    }
    let Some(state) = context.token() else {
        return match ours.and_then(|secret| record(context, secret)) {
            Some(write) => Ok(SecretAction::Write(vec![write])),
            None => issue(context, new_token),
        };
    };
    let lost = |reason: Reason, how: &str| {
        let name = &config.meta.key;
        let message = format!(
            "Secret {key} {how}; restore it from a backup, or run `kindling replace-token {name}`"
        );
        ConditionState::failed(reason, message)
    };
    let secret = ours.ok_or_else(|| {
        lost(
            Reason::SecretMissing,
            "is gone. A machine launched with it still boots",
        )
    })?;
    let token = token_in(context, secret, state).ok_or_else(|| {
        lost(
            Reason::TokenLost,
            "no longer holds the token that was issued",
        )
    })?;
    let write = match state.ended {
        Some(ending) => mark_ended(config, secret, ending),
        None => refresh(context, secret, &token, &state.mint)?,
    };
    if let Some(write) = write {
        return Ok(SecretAction::Write(vec![write]));
    }
    let pointer_key = context.format.pointer_key;
    if pointer_key != USER_DATA && secret.body.data.get(pointer_key).is_none() {
        let hint = match state.ended {
            Some(_) => format!(
                "its token has ended; run `kindling rearm {}`",
                config.meta.key
            ),
            None => "see the conditions ConfigValid and CertificateValid".into(),
        };
        let message = format!(
            "Secret {key} has no key {pointer_key} for {}: {hint}",
            context.provider.name()
        );
        return Err(ConditionState::failed(Reason::SecretIncomplete, message));
    }
    Ok(SecretAction::Keep)
}

/// Writes a new token into the Secret.
fn issue(
    context: &ReconcileContext,
    token: Option<&Token>,
) -> Result<SecretAction, ConditionState> {
    let config = context.config();
    let certificates = &context.certificates;
    let secret = context.secret.as_deref();
    let token = token.ok_or_else(|| {
        ConditionState::failed(Reason::NoRandomness, "the system gave no random bytes")
    })?;
    let Some(bundle) = &certificates.bundle else {
        return match &certificates.health {
            Some(health) if !health.is_true => Err(health.clone()),
            _ => Ok(SecretAction::Wait),
        };
    };
    let issuance = Issuance {
        serial: config.token_state().map_or(0, |state| state.mint.serial),
        epoch: certificates.epoch,
        ca: bundle.fingerprints(),
        hosts: vec![context.options.url.host()],
        adopted: secret
            .is_some_and(adoption::is_offered)
            .then(|| config.meta.uid.clone()),
    };
    let desired = DesiredSecret::new(context, bundle, token, &issuance)?;
    if let Some(limit) = context.size_limit {
        limit.check(&desired.pointer)?;
    }
    Ok(SecretAction::Write(match secret {
        None => vec![desired.create()],
        // From a stale BootConfig, this would write over a token that is already in use.
        Some(secret) => [Write::confirm(config)]
            .into_iter()
            .chain(desired.update(secret))
            .collect(),
    }))
}

/// Returns the write that records the Secret's token in the BootConfig, if that is the token which it waits for.
fn record(context: &ReconcileContext, secret: &Object<Secret>) -> Option<Write> {
    let token = Token::new(secret.body.data.text(TOKEN)?);
    let state = context.config().token_state();
    let is_awaited = state.is_none_or(|state| state.mint.serial == issuance_of(secret).serial);
    (is_awaited && token.is_well_formed()).then(|| lifecycle::record(context, secret, &token))
}

/// Returns the write that brings a live token's pointer up to date, if one is due.
fn refresh(
    context: &ReconcileContext,
    secret: &Object<Secret>,
    token: &Token,
    issuance: &Issuance,
) -> Result<Option<Write>, ConditionState> {
    let bundle = context.certificates.bundle.as_ref();
    let desired = match bundle.map(|bundle| DesiredSecret::new(context, bundle, token, issuance)) {
        Some(Ok(desired)) => Some(desired),
        // No other condition would tell that the pointer is no longer kept up to date.
        Some(Err(failure)) if failure.reason == Reason::CompressionUnsupported => {
            return Err(failure);
        }
        // The stored pointer stays, and stays usable.
        _ => None,
    };
    if let Some(limit) = context.size_limit {
        let pointer = desired.as_ref().map(|desired| &*desired.pointer);
        limit.check(
            pointer
                .or(secret.body.data.text(context.format.pointer_key))
                .unwrap_or_default(),
        )?;
    }
    Ok(desired.and_then(|desired| desired.update(secret)))
}

/// Returns whether the Secret was left by an earlier BootConfig of this name. A restored one has a token state.
fn is_predecessors(secret: &Object<Secret>, config: &Object<BootConfig>) -> bool {
    let is_adopted_by_other = || {
        !is_shared(secret)
            && issuance_of(secret)
                .adopted
                .is_some_and(|uid| uid != config.meta.uid)
    };
    let is_other = |owner: &Owner| Kind::BootConfig.is(owner) && owner.uid != config.meta.uid;
    config.body.token.is_none()
        && (secret.meta.owners.iter().any(is_other)
            || is_adopted_by_other()
            || is_shared(secret) != config.body.is_shared())
}

/// Finds the issued token in the Secret's copy, or else in its pointer.
pub(super) fn token_in(
    context: &ReconcileContext,
    secret: &Object<Secret>,
    state: &TokenState,
) -> Option<Token> {
    let data = &secret.body.data;
    let keys = SECRET_KEYS.into_iter().chain([context.format.pointer_key]);
    let in_pointers = keys.filter_map(|key| data.text(key)).flat_map(tokens_in);
    let mut candidates = data.text(TOKEN).into_iter().chain(in_pointers);
    candidates.find(|text| state.matches(text)).map(Token::new)
}
