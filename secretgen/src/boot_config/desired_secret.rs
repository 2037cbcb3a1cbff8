//! What a user-data Secret should hold, and the write that makes it so.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kindling_render::proxy_for_pointer;
use kindling_schemas::diagnostic::summary;
use kindling_schemas::kinds::{BootConfig, Data, Kind, Object, Secret};
use kindling_schemas::pointer::{Pointer, Target};
use kindling_schemas::token::{Ending, Issuance};
use kindling_schemas::{Reason, Token, Write, names};
use serde_json::{Map, Value, json};

use super::context::ReconcileContext;
use crate::condition::ConditionState;
use crate::metadata::owners_with;
use crate::pki::Bundle;
use crate::user_data::adoption;
use crate::user_data::layout::{MCO_OPT_OUT, SecretFormat, TOKEN, secret_key};

/// Labels or annotations. A name with no value must be absent.
type DesiredPairs = Vec<(&'static str, Option<String>)>;

/// It has no `Debug`, since it holds the token.
pub(super) struct DesiredSecret<'a> {
    context: &'a ReconcileContext,
    pub(super) pointer: String,
    labels: DesiredPairs,
    annotations: DesiredPairs,
    data: BTreeMap<&'static str, String>,
    /// A shared or adopted Secret has no owner, so that uninstalling Kindling leaves it.
    owner: Option<&'a Object<BootConfig>>,
}

impl<'a> DesiredSecret<'a> {
    /// The error is the Ready condition, and says why no pointer can be written.
    pub(super) fn new(
        context: &'a ReconcileContext,
        bundle: &Bundle,
        token: &Token,
        issuance: &Issuance,
    ) -> Result<Self, ConditionState> {
        let config = context.config();
        let inputs = &context.inputs;
        let secret = context.secret.as_deref();
        // User data is frozen at launch, so it must not be written from settings that could not be read.
        if let Some(problem) = inputs.pointer_problem() {
            return Err(ConditionState::failed(problem.reason, problem.to_string()));
        }
        let url = context.options.url.of(&config.meta.key);
        let invalid_proxy = |why: String| ConditionState::failed(Reason::InvalidProxy, why);
        let target = Target {
            url: &url,
            token,
            authorities: bundle.pems(),
            proxy: proxy_for_pointer(inputs.resolved())
                .map_err(|problems| invalid_proxy(summary(&problems)))?,
            compression: inputs.pointer_compression(),
        };
        let mut data = BTreeMap::from([(TOKEN, token.expose().to_owned())]);
        let pointer = if let Some(secret) = secret.filter(|_| issuance.adopted.is_some()) {
            let (pointer, original) = adoption::adopt(secret, &target)?;
            data.insert(adoption::ORIGINAL, original);
            pointer
        } else if let Some(problem) = inputs.unsupported_compression() {
            return Err(ConditionState::failed(problem.reason, problem.to_string()));
        } else {
            Pointer::new(inputs.pointer_spec(), &target)
                .map_err(|why| invalid_proxy(why.to_string()))?
        };
        let pointer = pointer.expose().to_string();
        // A Secret from before its provider's machine came keeps its type, which cannot change, and its keys.
        let is_stored =
            |key: &str| secret.is_some_and(|secret| secret.body.data.get(key).is_some());
        let earlier = SecretFormat::DEFAULT
            .data(&pointer)
            .filter(|(key, _)| is_stored(key));
        data.extend(
            earlier
                .chain(context.format.data(&pointer))
                .map(|(key, text)| (key, text.into())),
        );

        let pool = config
            .body
            .pool()
            .filter(|pool| names::is_object_name(pool));
        let mut labels = vec![
            (names::MANAGED_BY, Some(names::KINDLING.into())),
            (MCO_OPT_OUT, Some(String::new())),
            (names::POOL, pool.map(names::label_value)),
            (
                names::BOOT_MEDIA,
                inputs.uses_boot_media().then(|| "true".into()),
            ),
        ];
        labels.extend(
            context
                .format
                .labels
                .iter()
                .map(|(name, value)| (*name, Some(value.clone()))),
        );
        let ended = config.body.token_ending();
        let annotations = vec![
            (names::BOOT_CONFIG, Some(config.meta.key.name.to_string())),
            (
                names::SHARED,
                config.body.is_shared().then(|| "true".into()),
            ),
            (names::URL, Some(url)),
            (names::CA_SHA256, Some(bundle.fingerprints())),
            (names::CA_NOT_AFTER, Some(bundle.not_after().to_string())),
            (names::MINT, serde_json::to_string(issuance).ok()),
            (
                names::TOKEN_ENDED,
                ended.map(|ending| ending.as_str().into()),
            ),
        ];
        let owner = (!config.body.is_shared() && issuance.adopted.is_none()).then_some(config);
        Ok(Self {
            context,
            pointer,
            labels,
            annotations,
            data,
            owner,
        })
    }

    pub(super) fn create(self) -> Write {
        let present = |pairs: DesiredPairs| {
            pairs
                .into_iter()
                .filter_map(|(name, value)| Some((name.into(), value?)))
                .collect()
        };
        let data = self
            .data
            .into_iter()
            .map(|(key, text)| (key.into(), ByteString(text.into())));
        let mut secret = json!(v1::Secret {
            metadata: ObjectMeta {
                labels: Some(present(self.labels)),
                annotations: Some(present(self.annotations)),
                ..ObjectMeta::default()
            },
            type_: Some(self.context.format.secret_type.into()),
            data: Some(data.collect()),
            ..v1::Secret::default()
        });
        if let Some(owner) = self.owner {
            secret["metadata"]["ownerReferences"] = json!([owner.as_owner()]);
        }
        Write::create(
            Kind::Secret,
            &secret_key(&self.context.config().meta.key),
            secret,
        )
    }

    /// Returns the patch that is due, if any. It leaves what others have added.
    pub(super) fn update(&self, secret: &Object<Secret>) -> Option<Write> {
        let mut patch = json!({});
        for (field, desired, stored) in [
            ("labels", &self.labels, &secret.meta.labels),
            ("annotations", &self.annotations, &secret.meta.annotations),
        ] {
            for (name, value) in desired {
                if stored.get(name) != value.as_deref() {
                    patch["metadata"][field][name] = json!(value);
                }
            }
        }
        for (key, text) in &self.data {
            if secret.body.data.text(key) != Some(text) {
                patch["data"][key] = Data::encode(text);
            }
        }
        patch_with_owner(secret, patch, self.owner)
    }
}

/// The Secret of an ended token is not kept up to date, so a rotation costs nothing for machines that have booted.
pub(super) fn mark_ended(
    config: &Object<BootConfig>,
    secret: &Object<Secret>,
    ending: Ending,
) -> Option<Write> {
    let mut patch = json!({});
    if secret.meta.annotation(names::TOKEN_ENDED) != Some(ending.as_str()) {
        patch["metadata"]["annotations"][names::TOKEN_ENDED] = ending.as_str().into();
    }
    patch_with_owner(
        secret,
        patch,
        (!adoption::is_adopted(secret)).then_some(config),
    )
}

/// Adds the owner to the patch if the Secret lacks it. It returns `None` if the patch is then empty.
fn patch_with_owner(
    secret: &Object<Secret>,
    mut patch: Value,
    owner: Option<&Object<BootConfig>>,
) -> Option<Write> {
    if let Some(owners) = owner.and_then(|owner| owners_with(secret, owner.as_owner())) {
        patch["metadata"]["ownerReferences"] = json!(owners);
    }
    (!patch.as_object().is_some_and(Map::is_empty)).then(|| Write::patch(secret, patch))
}
