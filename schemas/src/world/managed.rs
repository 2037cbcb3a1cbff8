//! What a pool that the Machine Config Operator manages is served from.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::objects::Objects;
use crate::kinds::{
    ConfigMap, ControllerConfig, Kind, MachineConfig, Object, OsBuild, OsConfig, Pool, Secret,
};
use crate::manifest::to_yaml;
use crate::{Diagnostic, Key, ObjectRef, Reason};

pub(super) const NAMESPACE: &str = "openshift-machine-config-operator";
const CONTROLLER_CONFIG: &str = "machine-config-controller";
const TOKEN_SECRET: &str = "node-bootstrapper-token";
const CA_CONFIG_MAP: &str = "kubeconfig-data";
const PLACEHOLDER: &[u8] =
    b"# PLACEHOLDER: the server puts the cluster's bootstrap kubeconfig here.\n";

/// The cluster-scoped kinds that pools are rendered from. Whoever renders pools watches all of each.
pub const POOL_KINDS: [Kind; 5] = [
    Kind::Pool,
    Kind::MachineConfig,
    Kind::ControllerConfig,
    Kind::OsConfig,
    Kind::OsBuild,
];

/// Where the credentials come from with which a node of a managed pool joins its cluster.
/// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Join {
    /// The program serves nothing. A marked placeholder stands in, unless the objects of `Cluster` are there.
    #[default]
    Placeholder,
    /// The program is a server, for which missing credentials are an error.
    Cluster {
        /// The API server's URL. The default is the internal one in the ControllerConfig.
        api_server_url: Option<String>,
        /// The files `token` and `ca.crt`. The default is the Secret that they would be mounted from.
        mounted: Option<(Vec<u8>, Vec<u8>)>,
    },
    /// The program is the server that runs before there is a cluster. Every pool counts as managed.
    Bootstrap {
        /// The kubeconfig that nodes are given.
        kubeconfig: Vec<u8>,
        /// The CA of each image registry, by the registry's name.
        registry_cas: Vec<(String, Vec<u8>)>,
    },
}

impl Join {
    pub(super) fn is_bootstrap(&self) -> bool {
        matches!(self, Self::Bootstrap { .. })
    }

    /// Returns the single objects that a server with these credentials must watch.
    pub fn objects(&self) -> Vec<(Kind, Key)> {
        let Self::Cluster { mounted, .. } = self else {
            return Vec::new();
        };
        let secret = mounted
            .is_none()
            .then(|| (Kind::Secret, Key::new(NAMESPACE, TOKEN_SECRET)));
        [(Kind::ConfigMap, Key::new(NAMESPACE, CA_CONFIG_MAP))]
            .into_iter()
            .chain(secret)
            .collect()
    }
}

/// Returns whether a change to this object can change a pool.
pub(super) fn feeds_pools(ObjectRef { kind, key }: &ObjectRef) -> bool {
    let is_credential = matches!(
        (kind, &*key.name),
        (Kind::Secret, TOKEN_SECRET) | (Kind::ConfigMap, CA_CONFIG_MAP)
    );
    POOL_KINDS.contains(kind) || is_credential && *key.namespace == *NAMESPACE
}

/// A rendered config, and what is added to it. It has no `Debug`, since it holds a token.
#[derive(Hash)]
pub struct Managed {
    /// The MachineConfig that the operator rendered.
    pub rendered: Arc<Object<MachineConfig>>,
    /// The operator's ControllerConfig, which has the cluster's CAs.
    pub controller: Arc<Object<ControllerConfig>>,
    /// The kubeconfig with which a node asks to join.
    pub kubeconfig: Vec<u8>,
    /// The CA of each image registry, by the registry's name.
    pub registry_cas: Vec<(String, Vec<u8>)>,
    /// The layered image that a new node boots into.
    pub image: Option<String>,
    /// Whether it is served before there is a cluster.
    pub bootstrap: bool,
}

impl Managed {
    /// Gathers a pool at the rendered config `name`, which is what the pool holds at `field`.
    pub(super) fn gather(
        objects: &Objects,
        join: &Join,
        pool: &Object<Pool>,
        field: &str,
        name: Option<&str>,
    ) -> Result<Self, Diagnostic> {
        let not_found = |message: String| {
            let hint = "wait for the Machine Config Operator, or see why the pool is degraded";
            Diagnostic::error(Reason::RenderedConfigNotFound, field, message, hint)
        };
        let name = name.ok_or_else(|| not_found("names no rendered MachineConfig yet".into()))?;
        let rendered = objects
            .get::<MachineConfig>(&Key::cluster(name))
            .ok_or_else(|| not_found(format!("there is no MachineConfig {name:?}")))?;
        let controller = objects.get::<ControllerConfig>(&Key::cluster(CONTROLLER_CONFIG)).ok_or_else(|| {
            let message = format!(
                "the pool names a rendered config, but there is no ControllerConfig {CONTROLLER_CONFIG}"
            );
            let hint = "add it, or remove the pool's `configuration` fields to render it from its selector";
            Diagnostic::error(Reason::ControllerConfigNotFound, "", message, hint)
        })?;
        let url = controller.body.api_server_url.as_deref();
        let (kubeconfig, registry_cas) = match join {
            Join::Placeholder => (
                kubeconfig(objects, url, None).unwrap_or_else(|_| PLACEHOLDER.into()),
                Vec::new(),
            ),
            Join::Cluster {
                api_server_url,
                mounted,
            } => (
                kubeconfig(objects, api_server_url.as_deref().or(url), mounted.as_ref())?,
                Vec::new(),
            ),
            Join::Bootstrap {
                kubeconfig,
                registry_cas,
            } => (kubeconfig.clone(), registry_cas.clone()),
        };
        let bootstrap = join.is_bootstrap();
        let image = layered_image(objects, pool, name, &controller.body).filter(|_| !bootstrap);
        Ok(Self {
            rendered,
            controller,
            kubeconfig,
            registry_cas,
            image,
            bootstrap,
        })
    }
}

/// Writes the kubeconfig with which a node asks to join.
fn kubeconfig(
    objects: &Objects,
    url: Option<&str>,
    mounted: Option<&(Vec<u8>, Vec<u8>)>,
) -> Result<Vec<u8>, Diagnostic> {
    let missing = |what: &str, hint: &str| {
        Diagnostic::error(
            Reason::JoinCredentialsMissing,
            "",
            format!("a node needs {what} to join"),
            hint,
        )
    };
    let url = url.filter(|url| !url.is_empty()).ok_or_else(|| {
            let hint =
                "pass --apiserver-url, or set the ControllerConfig's spec.infra.status.apiServerInternalURI";
            missing("the API server's URL", hint)
        })?;
    let secret = objects.get::<Secret>(&Key::new(NAMESPACE, TOKEN_SECRET));
    let (token, own_ca) = match (mounted, &secret) {
        (Some((token, ca)), _) => (Some(&**token), Some(&**ca)),
        (None, Some(secret)) => (
            secret.body.data.get("token"),
            secret.body.data.get("ca.crt"),
        ),
        (None, None) => (None, None),
    };
    let hint = format!(
        "check that Secret {NAMESPACE}/{TOKEN_SECRET} has it, and that the server can read it \
                     (--openshift-join, or the chart's openshiftJoin)"
    );
    let token = token
        .and_then(|token| str::from_utf8(token).ok())
        .filter(|token| !token.is_empty())
        .ok_or_else(|| missing("a bootstrap `token`", &hint))?;
    let bundle = objects.get::<ConfigMap>(&Key::new(NAMESPACE, CA_CONFIG_MAP));
    let bundle = bundle
        .as_ref()
        .and_then(|bundle| bundle.body.data.get("ca-bundle.crt"));
    let ca = bundle.into_iter().chain(own_ca).find(|ca| !ca.is_empty());
    let ca = STANDARD.encode(ca.ok_or_else(|| missing("the API server's `ca.crt`", &hint))?);
    let kubeconfig = json!({
        "clusters": [{"cluster": {"certificate-authority-data": ca, "server": url}, "name": "local"}],
        "contexts": [{"context": {"cluster": "local", "user": "kubelet"}, "name": "kubelet"}],
        "current-context": "kubelet",
        "users": [{"name": "kubelet", "user": {"token": token}}],
    });
    Ok(to_yaml(&kubeconfig).into_bytes())
}

/// Returns the image that has been built for this rendered config, once a node runs it.
fn layered_image(
    objects: &Objects,
    pool: &Object<Pool>,
    rendered: &str,
    controller: &ControllerConfig,
) -> Option<String> {
    let config = objects
        .all::<OsConfig>()
        .find(|config| config.body.pool.as_deref() == Some(&pool.meta.key.name))?;
    let built = objects.all::<OsBuild>().any(|build| {
        build.body.succeeded
            && build.body.os_config.as_deref() == Some(&config.meta.key.name)
            && build.body.machine_config.as_deref() == Some(rendered)
    });
    let image = config
        .body
        .image
        .clone()
        .filter(|_| built && pool.body.has_updated_node);
    image.filter(|image| !is_in_cluster(image, controller.base_domain.as_deref()))
}

/// Returns whether the registry looks like a Service or Route of this cluster, which a node cannot use before it has
/// joined. A false positive costs one reboot: the node starts on the base image, and its daemon then moves it.
fn is_in_cluster(image: &str, base_domain: Option<&str>) -> bool {
    let host = image
        .split(['/', ':'])
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    host.contains("openshift-image-registry")
        || host.split('.').skip(2).any(|label| label == "svc")
        || base_domain.is_some_and(|domain| host.ends_with(&format!(".apps.{domain}")))
}
