//! What a user-data Secret should hold.

use kindling_render::pointer_proxy;
use kindling_schemas::diagnostic::summary;
use kindling_schemas::kinds::{BootConfig, Data, Kind, Object, Secret};
use kindling_schemas::pointer::{Pointer, Target};
use kindling_schemas::token::{Ending, Mint};
use kindling_schemas::{Pairs, Write, names};
use serde_json::{Map, Value, json};

use super::secret::{Step, unready};
use super::{Pass, adoption, secret_key};
use crate::adapters::{cluster_api, owners_with};
use crate::pki::Certificate;

/// OpenShift's certificate rotation rewrites the CA of every pointer Secret that lacks this label.
const MCO_KEEP_AWAY: &str =
    "machineconfiguration.openshift.io/managed-ca-bundle-derived-from-configmap";
pub(super) const USER_DATA: &str = "userData";
/// Where Cluster API looks for the pointer.
pub(super) const VALUE: &str = "value";
const NO_TEMPLATES: &str = "disableTemplating";
/// A copy from which a pointer that someone has overwritten can be put back.
pub(super) const TOKEN: &str = "token";

pub(super) const COMPRESSION_UNSUPPORTED: &str = "CompressionUnsupported";

/// All that Kindling ever sets on a Secret.
pub(super) const KEYS: [&str; 3] = [USER_DATA, NO_TEMPLATES, TOKEN];
pub(super) const LABELS: [&str; 3] = [names::MANAGED_BY, MCO_KEEP_AWAY, names::POOL];
pub(super) const ANNOTATIONS: [&str; 7] = [
    names::BOOT_CONFIG,
    names::SHARED,
    names::URL,
    names::CA_SHA256,
    names::CA_NOT_AFTER,
    names::MINT,
    names::TOKEN_ENDED,
];

/// A name with no value must be absent.
type Wanted = Vec<(&'static str, Option<String>)>;

pub(super) struct Recipe<'a> {
    config: &'a Object<BootConfig>,
    labels: Wanted,
    annotations: Wanted,
    data: Vec<(&'static str, String)>,
    owned: bool,
    secret_type: &'static str,
}

impl<'a> Recipe<'a> {
    pub(super) fn new(
        pass: &Pass<'a>,
        secret: Option<&Object<Secret>>,
        token: &str,
        mint: &Mint,
    ) -> Result<Self, Step> {
        let (config, certificates) = (&*pass.inputs.config, &pass.planner.certificates);
        // User data is frozen at launch, so it must not be written from settings that could not be read.
        if let Some(problem) = pass.inputs.unreadable(&["spec.pointer", "spec.proxy"]) {
            return Err(unready(problem.reason, problem.to_string()));
        }
        let Some(bundle) = &certificates.bundle else {
            return Err(certificates
                .health
                .clone()
                .filter(|health| !health.holds)
                .map_or(Step::Wait, Step::Settled));
        };
        let url = pass.planner.options.url.of(&config.meta.key);
        let proxy = pointer_proxy(&pass.inputs.layers())
            .map_err(|problems| unready("InvalidProxy", summary(&problems)))?;
        let target = Target {
            url: &url,
            token: &kindling_schemas::Token::new(token),
            authorities: bundle.certificates.iter().map(Certificate::pem).collect(),
            proxy,
            compression: pass.inputs.pointer_compression(),
        };
        let mut data = vec![(NO_TEMPLATES, "true\n".into()), (TOKEN, token.into())];
        match secret.filter(|_| mint.adopted.is_some()) {
            Some(secret) => data.extend(adoption::data(secret, &target)?),
            None => {
                if let Some(problem) = pass.inputs.unsupported_compression() {
                    return Err(unready(COMPRESSION_UNSUPPORTED, problem.to_string()));
                }
                let pointer = Pointer::new(pass.inputs.pointer_spec(), &target)
                    .map_err(|why| unready("InvalidProxy", why.to_string()))?;
                data.push((USER_DATA, pointer.expose().to_string()));
            }
        }
        let cluster = pass.subject.cluster.clone();
        if cluster.is_some() {
            let value = data
                .iter()
                .find(|(key, _)| *key == USER_DATA)
                .map(|(_, text)| (VALUE, text.clone()));
            // A Secret from before its Machine came keeps its type, which cannot change, and its keys.
            data.retain(|(key, _)| {
                *key == TOKEN || secret.is_some_and(|it| it.body.data.get(key).is_some())
            });
            data.extend(value.into_iter().chain([("format", "ignition".into())]));
        }
        let pool = config
            .body
            .pool()
            .filter(|pool| names::is_object_name(pool))
            .map(names::label_value);
        let annotations = [
            Some(config.meta.key.name.to_string()),
            config.body.is_shared().then(|| "true".into()),
            Some(url.clone()),
            Some(bundle.fingerprints()),
            Some(bundle.not_after().to_string()),
            serde_json::to_string(mint).ok(),
            config
                .body
                .token
                .as_ref()
                .and_then(|state| state.ended)
                .map(|ending| ending.as_str().into()),
        ];
        Ok(Self {
            config,
            secret_type: if cluster.is_some() {
                cluster_api::SECRET_TYPE
            } else {
                "Opaque"
            },
            labels: LABELS
                .into_iter()
                .zip([Some(names::KINDLING.into()), Some(String::new()), pool])
                .chain(cluster.map(|name| (cluster_api::CLUSTER_NAME, Some(name))))
                .collect(),
            annotations: ANNOTATIONS.into_iter().zip(annotations).collect(),
            data,
            // Others have no owner, so that uninstalling Kindling leaves them.
            owned: !config.body.is_shared() && mint.adopted.is_none(),
        })
    }

    pub(super) fn user_data(&self) -> &str {
        self.data
            .iter()
            .find(|(key, _)| *key == USER_DATA)
            .map_or("", |(_, text)| text)
    }

    pub(super) fn create(&self) -> Write {
        let mut object = self.patch(&Pairs::default(), &Pairs::default(), &Data::default());
        object["type"] = self.secret_type.into();
        if self.owned {
            object["metadata"]["ownerReferences"] = json!([self.config.as_owner()]);
        }
        Write::create(Kind::Secret, &secret_key(&self.config.meta.key), object)
    }

    /// Leaves what others have added.
    pub(super) fn update(&self, secret: &Object<Secret>) -> Option<Write> {
        let patch = self.patch(
            &secret.meta.labels,
            &secret.meta.annotations,
            &secret.body.data,
        );
        finish(patch, secret, self.owned.then_some(self.config))
    }

    fn patch(&self, labels: &Pairs, annotations: &Pairs, data: &Data) -> Value {
        let mut patch = json!({});
        for (field, wanted, present) in [
            ("labels", &self.labels, labels),
            ("annotations", &self.annotations, annotations),
        ] {
            for (name, value) in wanted
                .iter()
                .filter(|(name, value)| present.get(name) != value.as_deref())
            {
                patch["metadata"][field][name] = json!(value);
            }
        }
        for (key, text) in self
            .data
            .iter()
            .filter(|(key, text)| data.text(key) != Some(text))
        {
            patch["data"][key] = Data::encode(text);
        }
        patch
    }
}

/// The Secret of an ended token is not kept up to date, so a rotation costs nothing for machines that have booted.
pub(super) fn keep_ended(
    config: &Object<BootConfig>,
    secret: &Object<Secret>,
    ending: Ending,
) -> Option<Write> {
    let mut patch = json!({});
    if secret.meta.annotation(names::TOKEN_ENDED) != Some(ending.as_str()) {
        patch["metadata"]["annotations"][names::TOKEN_ENDED] = ending.as_str().into();
    }
    finish(
        patch,
        secret,
        (!adoption::is_adopted(secret)).then_some(config),
    )
}

fn finish(
    mut patch: Value,
    secret: &Object<Secret>,
    owner: Option<&Object<BootConfig>>,
) -> Option<Write> {
    if let Some(owners) = owner.and_then(|owner| owners_with(secret, owner.as_owner())) {
        patch["metadata"]["ownerReferences"] = json!(owners);
    }
    (!patch.as_object().is_some_and(Map::is_empty)).then(|| Write::patch(secret, patch))
}
