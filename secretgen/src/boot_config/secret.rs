//! A BootConfig's user-data Secret, and the hash of its token.
//!
//! A token comes into being only with its Secret, and the hash is taken from the Secret that the API server
//! accepted. So two controllers cannot disagree.

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Data, Kind, Object, Secret};
use kindling_schemas::token::TokenState;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Key, Owner, Pairs, World, Write, names, sha256_hex};
use serde_json::{Value, json};

use crate::adapters::owners_with;
use crate::pki::Bundle;
use crate::plan::{Planner, Verdict};
use crate::{Options, pointer};

/// OpenShift's certificate rotation rewrites the CA of every pointer Secret that lacks this label.
const MCO_KEEP_AWAY: &str = "machineconfiguration.openshift.io/managed-ca-bundle-derived-from-configmap";
const USER_DATA: &str = "userData";
/// A copy from which a pointer that someone has overwritten can be put back.
const TOKEN: &str = "token";

pub(super) enum Step {
    Write(Vec<Write>),
    /// The CA is about to be known.
    Wait,
    /// There is nothing to write, and this is the Ready condition.
    Settled(Verdict),
}

pub(crate) fn secret_key(config: &Key) -> Key {
    config.sibling(&names::secret_name(&config.name))
}

pub(crate) fn is_ours(secret: &Object<Secret>, config: &Object<BootConfig>) -> bool {
    let marked = secret.meta.label(names::MANAGED_BY) == Some(names::KINDLING)
        && secret.meta.annotation(names::BOOT_CONFIG) == Some(&config.meta.key.name)
        && is_shared(secret) == config.body.is_shared();
    marked || secret.meta.owners.iter().any(|owner| owner.uid == config.meta.uid)
}

fn is_shared(secret: &Object<Secret>) -> bool {
    secret.meta.annotation(names::SHARED).is_some()
}

pub(super) fn plan(planner: &Planner, world: &World, inputs: &MachineInputs, now: Timestamp) -> Step {
    let config = &*inputs.config;
    let key = secret_key(&config.meta.key);
    let unready = |reason, message: String| Step::Settled(Verdict::no(reason, message));
    let secret = world.get::<Secret>(&key);
    if secret.as_ref().is_some_and(|secret| !is_ours(secret, config)) {
        let mend = if config.body.token.is_some() {
            "restore Kindling's from a backup"
        } else {
            "delete it to get a new one"
        };
        return unready(
            "SecretConflict",
            format!("Secret {key} is not this BootConfig's, and is left alone; {mend}"),
        );
    }
    let released = config.meta.annotation(names::MACHINE_ID) == Some("");
    if let Some(secret) = secret.as_ref().filter(|secret| released || is_predecessors(secret, config)) {
        return Step::Write(vec![Write::confirm(config), Write::delete(secret)]);
    }
    if released {
        return unready(
            "MachineDeleted",
            "its Machine is gone; the next Machine of this name gets a new Secret".into(),
        );
    }
    let recipe = Recipe::new(planner, inputs);
    let Some(secret) = secret else {
        if config.body.token.is_some() {
            let message = format!(
                "Secret {key} is gone. A machine launched with it still boots; restore it from a backup"
            );
            return unready("SecretMissing", message);
        }
        return match (recipe, pointer::new_token()) {
            (Err(step), _) => step,
            (_, None) => unready("NoRandomness", "the system gave no random bytes for a token".into()),
            (Ok(recipe), Some(token)) => {
                Step::Write(vec![Write::create(Kind::Secret, &key, recipe.object(&token))])
            }
        };
    };
    let Some(token) = token_in(&secret, config.body.token.as_ref()) else {
        return unready(
            "TokenLost",
            format!("Secret {key} no longer holds the token that was issued; restore it from a backup"),
        );
    };
    if config.body.token.is_none() {
        let state = TokenState {
            subject: config.meta.key.to_string(),
            shared: config.body.is_shared(),
            sha256: sha256_hex(token.as_bytes()),
            issued: now,
        };
        let mut patch = json!({"metadata": {"annotations": {names::TOKEN_STATE: state.to_annotation()}}});
        // It saves the adapter a write of its own.
        if config.meta.annotation(names::MACHINE_ID).is_some() {
            patch["metadata"]["annotations"][names::BOUND_AS] = json!(config.meta.uid);
        }
        return Step::Write(vec![Write::patch(config, patch)]);
    }
    // With no recipe, the pointer that is there stays, and stays usable.
    match recipe.ok().and_then(|recipe| recipe.repair(&secret, token)) {
        Some(write) => Step::Write(vec![write]),
        None => Step::Settled(Verdict::yes("Issued", "")),
    }
}

/// Whether the Secret was left by an earlier BootConfig of this name. A restored one has a token state.
fn is_predecessors(secret: &Object<Secret>, config: &Object<BootConfig>) -> bool {
    let other = |owner: &Owner| Kind::BootConfig.is(owner) && owner.uid != config.meta.uid;
    config.body.token.is_none()
        && (secret.meta.owners.iter().any(other) || is_shared(secret) != config.body.is_shared())
}

fn token_in<'a>(secret: &'a Object<Secret>, state: Option<&TokenState>) -> Option<&'a str> {
    let data = &secret.body.data;
    let copy = data.text(TOKEN).filter(|token| pointer::is_token(token));
    let Some(state) = state else { return copy };
    copy.into_iter()
        .chain(pointer::tokens_in(data.text(USER_DATA).unwrap_or_default()))
        .find(|token| state.matches(token))
}

/// All that a Secret is made from, but for its token.
struct Recipe<'a> {
    options: &'a Options,
    inputs: &'a MachineInputs,
    bundle: &'a Bundle,
}

impl<'a> Recipe<'a> {
    fn new(planner: &'a Planner, inputs: &'a MachineInputs) -> Result<Self, Step> {
        // User data is frozen at launch, so it must not be written from settings that could not be read.
        let fields = ["spec.pointer", "spec.shared", "spec.selector"];
        if let Some(problem) =
            inputs.problems.iter().find(|p| fields.iter().any(|field| p.field.starts_with(field)))
        {
            return Err(Step::Settled(Verdict::no(problem.reason, problem.to_string())));
        }
        match (&planner.certificates.bundle, &planner.certificates.health) {
            (Some(bundle), _) => Ok(Self { options: &planner.options, inputs, bundle }),
            (None, Some(health)) if !health.holds => Err(Step::Settled(health.clone())),
            (None, _) => Err(Step::Wait),
        }
    }

    fn object(&self, token: &str) -> Value {
        let config = &self.inputs.config;
        let data = self.data(token).into_iter().map(|(key, text)| (key.into(), Data::encode(text)));
        let mut object = json!({
            "metadata": {"labels": self.labels(), "annotations": self.annotations()},
            "type": "Opaque",
            "data": Value::Object(data.collect()),
        });
        // A shared Secret has no owner, so that uninstalling Kindling leaves it.
        if !config.body.is_shared() {
            object["metadata"]["ownerReferences"] = json!([config.as_owner()]);
        }
        object
    }

    /// Leaves what others have added.
    fn repair(&self, secret: &Object<Secret>, token: &str) -> Option<Write> {
        let config = &self.inputs.config;
        let within = |wanted: Pairs, present: &Pairs| {
            wanted.iter().all(|(key, value)| present.get(key) == Some(value))
        };
        let owners = owners_with(secret, config.as_owner()).filter(|_| !config.body.is_shared());
        let stale_pool = config.body.pool().is_none() && secret.meta.label(names::POOL).is_some();
        if within(self.labels(), &secret.meta.labels)
            && within(self.annotations(), &secret.meta.annotations)
            && self.data(token).iter().all(|(key, text)| secret.body.data.text(key) == Some(text))
            && owners.is_none()
            && !stale_pool
        {
            return None;
        }
        let mut object = self.object(token);
        let mut metadata = object["metadata"].take();
        metadata["ownerReferences"] = json!(owners.as_ref().unwrap_or(&secret.meta.owners));
        if stale_pool {
            metadata["labels"][names::POOL] = Value::Null;
        }
        Some(Write::patch(secret, json!({"metadata": metadata, "data": object["data"]})))
    }

    fn labels(&self) -> Pairs {
        let pool = self.inputs.config.body.pool().filter(|pool| names::is_object_name(pool));
        let fixed = [(names::MANAGED_BY, names::KINDLING.into()), (MCO_KEEP_AWAY, String::new())];
        fixed.into_iter().chain(pool.map(|pool| (names::POOL, names::label_value(pool)))).collect()
    }

    fn annotations(&self) -> Pairs {
        let key = &self.inputs.config.meta.key;
        let shared = self.inputs.config.body.is_shared().then(|| (names::SHARED, "true".into()));
        Pairs::from_iter(shared.into_iter().chain([
            (names::BOOT_CONFIG, key.name.to_string()),
            (names::URL, self.options.url.of(key)),
            (names::CA_SHA256, self.bundle.fingerprints()),
            (names::CA_NOT_AFTER, self.bundle.not_after().to_string()),
        ]))
    }

    fn data(&self, token: &str) -> Vec<(&'static str, String)> {
        let url = self.options.url.of(&self.inputs.config.meta.key);
        let pointer = pointer::build(self.inputs.pointer_spec(), &url, token, self.bundle);
        vec![(USER_DATA, pointer.to_string()), ("disableTemplating", "true\n".into()), (TOKEN, token.into())]
    }
}
