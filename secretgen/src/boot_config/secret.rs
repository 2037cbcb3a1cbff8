//! Decides what a BootConfig's user-data Secret needs next.
//!
//! A token comes into being only with a create of its Secret or a guarded update, and its hash is taken from
//! the Secret that the API server accepted. So two controllers cannot disagree.

use kindling_schemas::kinds::{BootConfig, Kind, Object, Secret};
use kindling_schemas::token::{Ending, Mint, TokenState};
use kindling_schemas::world::Approval;
use kindling_schemas::{Key, Owner, Write, names, sha256_hex};

use super::recipe::{COMPRESSION_UNSUPPORTED, Recipe, TOKEN, USER_DATA, VALUE, keep_ended};
use super::{Pass, adoption, lifecycle, size};
use crate::plan::Verdict;
use crate::pointer;

pub(super) enum Step {
    Write(Vec<Write>),
    /// The CA is about to be known.
    Wait,
    /// There is nothing to write, and this is the Ready condition.
    Settled(Verdict),
}

pub(super) fn unready(reason: &'static str, message: impl Into<String>) -> Step {
    Step::Settled(Verdict::no(reason, message))
}

pub(crate) fn secret_key(config: &Key) -> Key {
    config.sibling(&names::secret_name(&config.name))
}

pub(crate) fn is_ours(secret: &Object<Secret>, config: &Object<BootConfig>) -> bool {
    let marked = secret.meta.annotation(names::BOOT_CONFIG) == Some(&config.meta.key.name)
        && is_shared(secret) == config.body.is_shared();
    marked
        || secret
            .meta
            .owners
            .iter()
            .any(|owner| owner.uid == config.meta.uid)
}

fn is_shared(secret: &Object<Secret>) -> bool {
    secret.meta.annotation(names::SHARED).is_some()
}

pub(super) fn mint_of(secret: &Object<Secret>) -> Mint {
    secret
        .meta
        .annotation(names::MINT)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

pub(super) fn plan(pass: &Pass) -> Step {
    let config = &*pass.inputs.config;
    let (name, key, state) = (
        &config.meta.key,
        secret_key(&config.meta.key),
        config.body.token.as_ref(),
    );
    let secret = pass.world.get::<Secret>(&key);
    let secret = secret.as_deref();
    let ours = secret.filter(|secret| is_ours(secret, config));
    let released = config.meta.annotation(names::MACHINE_ID) == Some("");
    if let Some(secret) = ours.filter(|secret| released || is_predecessors(secret, config)) {
        return Step::Write(vec![Write::confirm(config), adoption::discard(secret)]);
    }
    if released {
        return unready(
            "MachineDeleted",
            "its Machine is gone; the next Machine of this name gets a new Secret",
        );
    }
    if ours.is_none() && secret.is_some_and(|secret| !adoption::is_offered(secret)) {
        let message = format!(
            "Secret {key} is not this BootConfig's, and is left alone. To hand it over, run `kindling adopt {key}`, \
             which labels it {}=true",
            names::ADOPT
        );
        return unready("SecretConflict", message);
    }
    // The controller is about to give it back.
    if ours.is_some_and(adoption::is_withdrawn) {
        return Step::Wait;
    }
    let Some(state) = state.filter(|state| state.is_minted()) else {
        let awaited = |secret: &&Object<Secret>| {
            state.is_none_or(|state| state.mint.serial == mint_of(secret).serial)
        };
        let minted = ours
            .filter(awaited)
            .and_then(|secret| Some((secret, secret.body.data.text(TOKEN)?)));
        return match minted.filter(|(_, token)| pointer::is_token(token)) {
            Some((secret, token)) => Step::Write(vec![lifecycle::record(
                config,
                &recorded(pass, secret, token),
            )]),
            None => mint(pass, secret).unwrap_or_else(|step| step),
        };
    };
    let mend = format!("restore it from a backup, or run `kindling replace-token {name}`");
    let Some(secret) = ours else {
        return unready(
            "SecretMissing",
            format!("Secret {key} is gone. A machine launched with it still boots; {mend}"),
        );
    };
    let Some(token) = token_in(secret, state) else {
        return unready(
            "TokenLost",
            format!("Secret {key} no longer holds the token that was issued; {mend}"),
        );
    };
    let write = match state.ended {
        Some(ending) => keep_ended(config, secret, ending),
        // With no recipe, the pointer that is there stays, and stays usable.
        None => {
            let recipe = match Recipe::new(pass, Some(secret), token, &state.mint) {
                // No other condition would tell that the pointer is no longer kept up to date.
                Err(Step::Settled(why)) if why.reason == COMPRESSION_UNSUPPORTED => {
                    return Step::Settled(why);
                }
                recipe => recipe.ok(),
            };
            let pointer = recipe
                .as_ref()
                .map(Recipe::user_data)
                .or(secret.body.data.text(USER_DATA));
            if let Err(step) = size::check(pass.world, config, pointer.unwrap_or_default()) {
                return step;
            }
            recipe.and_then(|recipe| recipe.update(secret))
        }
    };
    if write.is_none() && pass.subject.cluster.is_some() && secret.body.data.get(VALUE).is_none() {
        let mend = match state.ended {
            Some(_) => format!("its token has ended; run `kindling rearm {name}`"),
            None => "see the conditions ConfigValid and CertificateValid".into(),
        };
        return unready(
            "SecretIncomplete",
            format!("Secret {key} has no key {VALUE} for Cluster API: {mend}"),
        );
    }
    write.map_or(Step::Settled(Verdict::yes("Issued", "")), |write| {
        Step::Write(vec![write])
    })
}

/// Writes a new token into the Secret.
fn mint(pass: &Pass, secret: Option<&Object<Secret>>) -> Result<Step, Step> {
    let (config, certificates) = (&pass.inputs.config, &pass.planner.certificates);
    let token = pointer::new_token()
        .ok_or_else(|| unready("NoRandomness", "the system gave no random bytes"))?;
    let mint = Mint {
        serial: config
            .body
            .token
            .as_ref()
            .map_or(0, |state| state.mint.serial),
        epoch: certificates.epoch,
        ca: certificates
            .bundle
            .as_ref()
            .map(|bundle| bundle.fingerprints())
            .unwrap_or_default(),
        hosts: vec![pass.planner.options.url.host()],
        adopted: secret
            .is_some_and(adoption::is_offered)
            .then(|| config.meta.uid.clone()),
    };
    let recipe = Recipe::new(pass, secret, &token, &mint)?;
    size::check(pass.world, config, recipe.user_data())?;
    Ok(Step::Write(match secret {
        None => vec![recipe.create()],
        // From a stale BootConfig, this would write over a token that is already in use.
        Some(secret) => [Write::confirm(config)]
            .into_iter()
            .chain(recipe.update(secret))
            .collect(),
    }))
}

fn recorded(pass: &Pass, secret: &Object<Secret>, token: &str) -> TokenState {
    let config = &pass.inputs.config;
    let first = || {
        // The Secret may have outlived an earlier state, as when the BootConfig was replaced whole.
        let noted = secret.meta.annotation(names::TOKEN_ENDED);
        let ended = [Ending::Joined, Ending::Expired]
            .into_iter()
            .find(|ending| Some(ending.as_str()) == noted);
        let (subject, shared) = (config.meta.key.to_string(), config.body.is_shared());
        let waiting = !shared && pass.inputs.approval() == Approval::Waiting;
        TokenState {
            subject,
            shared,
            armed: pass.now,
            waiting,
            ended,
            ..TokenState::default()
        }
    };
    TokenState {
        sha256: sha256_hex(token.as_bytes()),
        mint: mint_of(secret),
        ..config.body.token.clone().unwrap_or_else(first)
    }
}

/// Whether the Secret was left by an earlier BootConfig of this name. A restored one has a token state.
fn is_predecessors(secret: &Object<Secret>, config: &Object<BootConfig>) -> bool {
    let adopted_by_other = || {
        !is_shared(secret)
            && mint_of(secret)
                .adopted
                .is_some_and(|uid| uid != config.meta.uid)
    };
    let other = |owner: &Owner| Kind::BootConfig.is(owner) && owner.uid != config.meta.uid;
    config.body.token.is_none()
        && (secret.meta.owners.iter().any(other)
            || adopted_by_other()
            || is_shared(secret) != config.body.is_shared())
}

fn token_in<'a>(secret: &'a Object<Secret>, state: &TokenState) -> Option<&'a str> {
    let data = &secret.body.data;
    let in_pointer = [USER_DATA, VALUE]
        .into_iter()
        .filter_map(|key| data.text(key))
        .flat_map(pointer::tokens_in);
    data.text(TOKEN)
        .into_iter()
        .chain(in_pointer)
        .find(|token| state.matches(token))
}
