//! A rendered config, with the files that the Machine Config Operator's server adds to it.

use std::borrow::Cow;
use std::sync::Arc;

use kindling_schemas::ignition::types::File;
use kindling_schemas::ignition::{self, Config, Spec};
use kindling_schemas::kinds::{MachineConfig, Object};
use kindling_schemas::world::Managed;
use kindling_schemas::{Diagnostic, ObjectRef, Reason, Severity};
use serde_json::{Value, json};

use super::{go_json, machine_config};
use crate::entries::{config_of, files, files_mut, wanted_arguments};
use crate::origin::{Origins, Provenance};

const KUBELET_CA: &str = "/etc/kubernetes/kubelet-ca.crt";
const CLOUD_CA: &str = "/etc/kubernetes/static-pod-resources/configmaps/cloud-config/ca-bundle.pem";
const ANNOTATIONS: &str = "/etc/machine-config-daemon/node-annotations.json";
pub(crate) const KUBECONFIG: &str = "/etc/kubernetes/kubeconfig";
const CONTENT: &str = "/etc/mcs-machine-config-content.json";
const ENCAPSULATED: &str = "/etc/ignition-machine-config-encapsulated.json";
/// The files that hold a whole MachineConfig.
pub(crate) const MACHINE_CONFIG_COPIES: [&str; 2] = [CONTENT, ENCAPSULATED];
const ANNOTATION_PREFIX: &str = "machineconfiguration.openshift.io";
/// The newest spec that the node's daemon reads.
const DAEMON_SPEC: Spec = Spec::V3_5;

/// The copies of the rendered config that the Machine Config Daemon reads on the node. They differ by spec.
pub(crate) struct McdFiles {
    pub(crate) rendered: Arc<Object<MachineConfig>>,
    image: Option<String>,
    bootstrap: bool,
    /// The kernel arguments inside the Ignition config.
    kernel_arguments: Vec<String>,
}

/// Returns the rendered config with the added files, and what is needed to write them again for another spec.
pub(super) fn render(
    managed: &Managed,
    pool: &ObjectRef,
    origins: &mut Origins,
    problems: &mut Vec<Diagnostic>,
) -> (Config, McdFiles) {
    let Managed {
        rendered,
        controller,
        ..
    } = managed;
    problems.extend(
        rendered
            .problems
            .iter()
            .chain(&controller.problems)
            .cloned(),
    );
    let mut config = machine_config::read(rendered, origins, problems).unwrap_or_default();
    // The operator's server does not look into a child, and the pool must be served as it is there.
    for problem in problems.iter_mut() {
        if problem.reason == Reason::InvalidChild || problem.reason == Reason::ChildNotAConfig {
            problem.severity = Severity::Warning;
        }
    }
    let mcd_files = McdFiles {
        rendered: rendered.clone(),
        image: managed.image.clone(),
        bootstrap: managed.bootstrap,
        kernel_arguments: wanted_arguments(&config).to_vec(),
    };

    let mut added = Vec::new();
    let cas = [
        (KUBELET_CA, &controller.body.kube_api_ca),
        (CLOUD_CA, &controller.body.cloud_ca),
    ];
    for (path, ca) in cas.into_iter().filter(|(_, ca)| !ca.is_empty()) {
        match files_mut(&mut config)
            .iter_mut()
            .find(|file| file.path == path)
        {
            // The whole of `contents` is replaced, because the old compression and hash describe the old source.
            Some(old) => old.contents = file(path, ca).contents,
            None => added.push(file(path, ca)),
        }
    }
    added.push(file(ANNOTATIONS, annotations(managed)));
    added.push(file(KUBECONFIG, &managed.kubeconfig));
    added.push(mcd_files.content(DAEMON_SPEC));
    for (registry, ca) in &managed.registry_cas {
        added.push(file(&format!("/etc/docker/certs.d/{registry}/ca.crt"), ca));
    }
    added.push(mcd_files.encapsulated(DAEMON_SPEC));

    for own in files(&config)
        .iter()
        .filter(|own| added.iter().any(|file| file.path == own.path))
    {
        let message = format!(
            "has {}, which the server adds for the node to join",
            own.path
        );
        let hint = "remove the file from the MachineConfig that gives it";
        problems.push(
            Diagnostic::error(
                Reason::ReservedPath,
                "spec.config.storage.files",
                message,
                hint,
            )
            .of(rendered),
        );
    }
    let mut additions = config_of(added);
    origins.record(
        &additions,
        pool,
        &"status.configuration".into(),
        Provenance::Generated,
    );
    files_mut(&mut config).append(files_mut(&mut additions));
    (config, mcd_files)
}

fn file(path: &str, contents: impl AsRef<[u8]>) -> File {
    ignition::file(path, 0o644, contents.as_ref())
}

/// Returns the Node's first annotations, which tell the daemon that the node already has this config.
fn annotations(managed: &Managed) -> String {
    let meta = &managed.rendered.meta;
    let pre_built = meta
        .annotation(&format!("{ANNOTATION_PREFIX}/pre-built-image"))
        .filter(|image| !image.is_empty());
    let name = Some(&*meta.key.name);
    let image = pre_built.or(managed.image.as_deref());
    let sorted = [
        ("currentConfig", name),
        ("currentImage", image),
        ("desiredConfig", name),
        ("desiredImage", image),
        ("firstPivotConfig", name),
        ("state", Some("Done")),
    ];
    let entries = sorted
        .into_iter()
        .filter_map(|(key, value)| Some((format!("{ANNOTATION_PREFIX}/{key}"), value?)));
    go_json::compact(&entries.collect())
}

impl McdFiles {
    /// Returns one of the pool's files as it is served at this spec.
    pub(crate) fn file_at(&self, file: &File, spec: Spec) -> File {
        match &*file.path {
            CONTENT if self.moves_arguments(spec) => self.content(spec),
            ENCAPSULATED => self.encapsulated(spec),
            _ => file.clone(),
        }
    }

    /// Returns a machine's part of the config as it is served at this spec.
    pub(crate) fn config_at<'a>(&self, config: &'a Config, spec: Spec) -> Cow<'a, Config> {
        let varies = |file: &File| MACHINE_CONFIG_COPIES.contains(&&*file.path);
        if !self.moves_arguments(spec) && !files(config).iter().any(varies) {
            return Cow::Borrowed(config);
        }
        let mut config = config.clone();
        for file in files_mut(&mut config)
            .iter_mut()
            .filter(|file| varies(file))
        {
            *file = self.file_at(file, spec);
        }
        let wanted = config
            .kernel_arguments
            .as_mut()
            .and_then(|arguments| arguments.should_exist.as_mut());
        // The daemon applies the pool's order, so a layer that has changed it needs spec 3.3.
        if let Some(wanted) = wanted.filter(|_| self.moves_arguments(spec))
            && wanted.starts_with(&self.kernel_arguments)
        {
            wanted.drain(..self.kernel_arguments.len());
        }
        Cow::Owned(config)
    }

    /// Returns whether the kernel arguments are left to the daemon, because Ignition has none before spec 3.3.
    fn moves_arguments(&self, spec: Spec) -> bool {
        spec < Spec::V3_3 && !self.kernel_arguments.is_empty()
    }

    /// Returns the copy with the whole config.
    fn content(&self, spec: Spec) -> File {
        file(
            CONTENT,
            go_json::indented(&self.copy(spec, self.rendered.body.config())),
        )
    }

    /// Returns the copy whose config is empty, from which the daemon applies what Ignition does not.
    fn encapsulated(&self, spec: Spec) -> File {
        let version = if self.bootstrap {
            DAEMON_SPEC
        } else {
            spec.min(DAEMON_SPEC)
        };
        file(
            ENCAPSULATED,
            go_json::compact(&self.copy(spec, &json!({"ignition": {"version": version}}))),
        )
    }

    /// Returns the rendered MachineConfig for this spec, with `config` for its config.
    fn copy(&self, spec: Spec, config: &Value) -> Value {
        let mut copy = go_json::machine_config(&self.rendered.body, config);
        if let Some(image) = &self.image {
            copy["spec"]["osImageURL"] = image.as_str().into();
        }
        if self.moves_arguments(spec) {
            let own = self
                .rendered
                .body
                .spec()
                .kernel_arguments
                .unwrap_or_default();
            copy["spec"]["kernelArguments"] = [own, self.kernel_arguments.clone()].concat().into();
        }
        copy
    }
}
