//! Turns a kubeconfig into the settings of a client.
//!
//! kube's own loader cannot be kept from the proxy variables, which it reads by other rules than kubectl. It fails
//! on a `NO_PROXY` with an empty item, and lets that variable override a `proxy-url`.

use kube::config::{ExecAuthCluster, Kubeconfig, KubeconfigError};

use super::proxy::{self, ProxyError};

/// Why a kubeconfig cannot be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum ConfigError {
    #[error(transparent)]
    Kubeconfig(#[from] KubeconfigError),
    #[error("the cluster's certificate authority is not PEM")]
    NotPem,
    #[error(transparent)]
    Proxy(#[from] ProxyError),
}

/// Returns the settings for the context of this name, or for the current one.
pub(super) fn of(file: &Kubeconfig, context: Option<&str>) -> Result<kube::Config, ConfigError> {
    let name = context
        .or(file.current_context.as_deref())
        .ok_or(KubeconfigError::CurrentContextNotSet)?;
    let context = file
        .contexts
        .iter()
        .find(|it| it.name == name)
        .and_then(|it| it.context.as_ref())
        .ok_or_else(|| KubeconfigError::LoadContext(name.into()))?;
    let cluster = file
        .clusters
        .iter()
        .find(|it| it.name == context.cluster)
        .and_then(|it| it.cluster.as_ref())
        .ok_or_else(|| KubeconfigError::LoadClusterOfContext(context.cluster.clone()))?;
    let mut user = file
        .auth_infos
        .iter()
        .find(|it| Some(&it.name) == context.user.as_ref())
        .and_then(|it| it.auth_info.clone())
        .unwrap_or_default();

    let server = cluster
        .server
        .as_deref()
        .ok_or(KubeconfigError::MissingClusterUrl)?;
    let mut config = kube::Config::new(server.parse().map_err(KubeconfigError::ParseClusterUrl)?);
    // This conversion reads the CA from its field or its file.
    let loaded = ExecAuthCluster::try_from(cluster)?;
    let authorities = loaded.certificate_authority_data.as_deref();
    config.root_cert = authorities.map(certificates).transpose()?;
    if let Some(exec) = user.exec.as_mut().filter(|it| it.provide_cluster_info) {
        exec.cluster = Some(loaded);
    }
    config.auth_info = user;
    if let Some(namespace) = &context.namespace {
        config.default_namespace = namespace.clone();
    }
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.disable_compression = cluster.disable_compression == Some(true);
    config.tls_server_name = cluster.tls_server_name.clone();
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), |name| {
        std::env::var(name).ok()
    })?;
    Ok(config)
}

fn certificates(bundle: &[u8]) -> Result<Vec<Vec<u8>>, ConfigError> {
    let blocks = pem::parse_many(bundle).map_err(|_| ConfigError::NotPem)?;
    let certificates = blocks.into_iter().filter(|it| it.tag() == "CERTIFICATE");
    Ok(certificates.map(pem::Pem::into_contents).collect())
}
