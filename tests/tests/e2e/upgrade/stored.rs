//! What is stored in a state folder and on a cluster.
//!
//! For each, one test takes today's program through a history and compares what it stores with the recording.
//! Another builds an installation from that recording, with new keys and tokens, and starts today's program on it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use jiff::Timestamp;
use kindling_tests::kind::{
    BOOT_CONFIG, BOOT_PROFILE, CONFIG_MAP, Kind, MACHINE, MACHINE_CONFIG, POOL, SECRET,
};
use kindling_tests::manifests::{self, boot_config, labelled, machine, object};
use kindling_tests::{
    Folder, Pointer, Run, Site, eventually, eventually_eq, eventually_ok, kindling, program,
    secret_text, write_file,
};
use serde_json::{Value, json};

use super::credentials::{Placeholders, decode_secrets, encode_secrets, map_strings};
use super::recording::{self, assert_kept};
use crate::cluster::add_pool;

const CAPI_CLUSTER: Kind = Kind("cluster.x-k8s.io/v1beta2", "Cluster");
const CAPI_MACHINE: Kind = Kind("cluster.x-k8s.io/v1beta2", "Machine");

/// The BootConfigs of `input/tokens.yaml`, and the answer that the pointer of each gets after the history.
const ANSWERS: [(&str, u16); 6] = [
    ("approved", 200),
    ("waiting", 503),
    ("fetched", 200),
    ("expired", 511),
    ("replaced", 200),
    ("invalid", 503),
];
const LAB: [&str; 4] = ["worker", "worker-0", "worker-1", "worker-2"];
const REPLACED_TOKEN: &str = "first token of replaced";

/// What the tests do alike in a folder and on a cluster.
trait Installation {
    /// Runs a command that takes the BootConfigs' namespace, and returns its output.
    fn run(&self, arguments: &[&str]) -> String;
    /// The same for a command that takes the system namespace.
    fn run_on_ca(&self, arguments: &[&str]) -> String;
    fn pointer_of(&self, boot_config: &str) -> Pointer;
    fn system_secret(&self, name: &str) -> Value;

    fn inspect(&self, names: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[&["inspect", "-o", "json"], names].concat())).unwrap()
    }

    #[track_caller]
    fn wait_for_step(&self, name: &str, step: &str) {
        eventually(&format!("{name} to reach the step {step}"), || {
            let mut trail = self.inspect(&[name, "--no-probe"])["trail"].take();
            let mut steps = trail.as_array_mut()?.iter();
            steps.any(|it| it["step"] == step).then_some(())
        });
    }
}

impl Installation for Folder {
    fn run(&self, arguments: &[&str]) -> String {
        let mut command = kindling();
        command.args(arguments).arg("--state").arg(&self.state);
        command.run().success()
    }

    fn run_on_ca(&self, arguments: &[&str]) -> String {
        self.run(arguments)
    }

    fn pointer_of(&self, boot_config: &str) -> Pointer {
        self.pointer("default", boot_config)
    }

    fn system_secret(&self, name: &str) -> Value {
        self.secret("kindling-system", name)
    }
}

impl Installation for Site {
    fn run(&self, arguments: &[&str]) -> String {
        let mut command = kindling();
        command.args(arguments).args(["-n", &self.namespace]);
        command.env("KUBECONFIG", &self.cluster.kubeconfig);
        command.run().success()
    }

    fn run_on_ca(&self, arguments: &[&str]) -> String {
        let mut command = kindling();
        command.args(arguments);
        command.args(["--system-namespace", &self.system_namespace]);
        command.env("KUBECONFIG", &self.cluster.kubeconfig);
        command.run().success()
    }

    fn pointer_of(&self, boot_config: &str) -> Pointer {
        self.pointer(boot_config)
    }

    fn system_secret(&self, name: &str) -> Value {
        self.api().wait_for(SECRET, &self.system_namespace, name)
    }
}

/// A fixed release of Ignition, so that the recordings do not depend on the one that is installed.
fn fetch(pointer: &Pointer, status: u16) {
    let request = pointer.request().header("User-Agent", "Ignition/2.14.0");
    request.until_status(status);
}

/// Brings each BootConfig of `input/tokens.yaml` to the state that it is named for, and rotates the CA.
fn make_history(installation: &impl Installation, placeholders: &mut Placeholders) {
    for (name, _) in ANSWERS {
        let token = installation.pointer_of(name).token;
        installation.wait_for_step(name, "Issued");
        match name {
            "replaced" => placeholders.add_token(REPLACED_TOKEN, &token),
            _ => placeholders.add_token(&format!("token of {name}"), &token),
        }
    }
    installation.run(&["approve", "approved"]);
    installation.wait_for_step("approved", "Approved");
    fetch(&installation.pointer_of("fetched"), 200);
    installation.wait_for_step("fetched", "Fetched");
    installation.wait_for_step("expired", "TokenEnded");
    fetch(&installation.pointer_of("expired"), 511);
    installation.wait_for_step("expired", "Refused");

    installation.run_on_ca(&["rotate-ca"]);
    installation.run(&["replace-token", "replaced", "--grace", "36500d"]);
    let replaced = installation.pointer_of("replaced");
    placeholders.add_token("token of replaced", &replaced.token);
    replaced.request().until_status(200);
    let [ca, serving] =
        ["kindling-ca", "kindling-serving"].map(|name| installation.system_secret(name));
    placeholders.add_keys_from(&ca, &serving);
}

fn new_credentials(others: &[&str]) -> Placeholders {
    let mut placeholders = Placeholders::default();
    placeholders.add_new_keys();
    placeholders.add_new_token(REPLACED_TOKEN);
    for name in ANSWERS.iter().map(|(name, _)| name).chain(others) {
        placeholders.add_new_token(&format!("token of {name}"));
    }
    placeholders
}

/// `stored` gives the text that the recording has for a BootConfig's pointer.
fn assert_tokens_and_ca_survive(
    installation: &impl Installation,
    placeholders: &Placeholders,
    stored: impl Fn(&str) -> String,
) {
    let value = |name: &str| placeholders.fill_text(&format!("${{{name}}}"));
    for (name, status) in ANSWERS {
        let pointer = Pointer::parse(&stored(name));
        pointer.request().until_status(status);
    }
    // A machine that was launched before the rotation and the replacement holds this pointer.
    let launched = stored("replaced")
        .replace(&value("token of replaced"), &value(REPLACED_TOKEN))
        .replace(&value("base64 of CA"), &value("base64 of old CA"));
    let booted = Pointer::parse(&launched).boot();
    assert_eq!(booted.read("/etc/hostname").trim(), "replaced");
    let booted = Pointer::parse(&stored("fetched")).boot();
    assert_eq!(booted.read("/etc/hostname").trim(), "fetched");

    // These wait for the controller, which has then had its chance to rewrite the rest.
    installation.run(&["approve", "waiting"]);
    installation.run(&["rearm", "expired"]);
    installation.wait_for_step("waiting", "Approved");
    Pointer::parse(&stored("waiting"))
        .request()
        .until_status(200);
    for (name, _) in ANSWERS {
        let pointer = installation.pointer_of(name);
        assert_eq!(pointer.token, value(&format!("token of {name}")), "{name}");
        assert!(name == "expired" || pointer.text == stored(name), "{name}");
    }
    let ca = installation.system_secret("kindling-ca");
    assert!(secret_text(&ca, "tls.key") == value("CA key"));
    assert_eq!(secret_text(&ca, "tls.crt"), value("CA"));
}

fn lab_folder() -> Folder {
    let folder = Folder::empty();
    Command::new(program("cp"))
        .arg("-r")
        .args(["input/manifests/lab", "input/tokens.yaml"].map(recording::path))
        .arg(&folder.manifests)
        .run()
        .success();
    folder
}

fn add_folder_names(folder: &Folder, placeholders: &mut Placeholders) {
    let manifests = folder.manifests.canonicalize().unwrap();
    placeholders.add("manifests", &manifests.to_string_lossy());
    placeholders.add("address", &folder.endpoint.address);
}

/// Adds the mode and content of each file under `folder` to `files`, by its path from `root`.
fn read_files(root: &Path, folder: &Path, files: &mut Value) {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().flatten().map(|it| it.path()));
    paths.sort();
    for path in paths {
        if path.is_dir() && !path.ends_with(".staging") {
            read_files(root, &path, files);
        }
        let (Ok(metadata), Ok(text)) = (path.metadata(), fs::read_to_string(&path)) else {
            continue;
        };
        let content = match path.extension().and_then(|it| it.to_str()) {
            Some("json") => serde_json::from_str(&text).unwrap(),
            Some("yaml") => manifests::parse(&text).remove(0),
            _ => Value::from(text),
        };
        let mode = format!("{:o}", metadata.permissions().mode() & 0o777);
        files[path.strip_prefix(root).unwrap().to_str().unwrap()] =
            json!({"mode": mode, "content": content});
    }
}

#[test]
fn a_state_folder_and_the_json_about_it_keep_all_that_the_releases_had() {
    let folder = lab_folder();
    let _server = folder.start();
    let mut placeholders = Placeholders::default();
    add_folder_names(&folder, &mut placeholders);
    for name in LAB {
        let token = folder.pointer_of(name).token;
        placeholders.add_token(&format!("token of {name}"), &token);
    }
    make_history(&folder, &mut placeholders);
    fs::remove_file(folder.manifests.join("lab/hosts/worker-2.yaml")).unwrap();
    eventually_eq("the removed host's pointer to exist", false, || {
        folder.pointer_path("default", "worker-2").exists()
    });

    assert_kept("state-folder.json", || {
        let mut files = json!({});
        read_files(&folder.state, &folder.state, &mut files);
        placeholders.generalise(&decode_secrets(&files))
    });
    assert_kept("ca.json", || {
        let printed = folder.run(&["ca", "-o", "json"]);
        placeholders.generalise(&serde_json::from_str(&printed).unwrap())
    });
    assert_kept("inspect-folder.json", || {
        let mut reports = json!({"the fleet": folder.inspect(&[])});
        // The order of two groups may depend on their CAs' fingerprints, which differ in every run.
        let groups = reports["the fleet"]["groups"].as_array_mut().unwrap();
        groups.sort_by_key(|group| group["machines"].to_string());
        for name in ANSWERS.iter().map(|(name, _)| name).chain(&LAB[..2]) {
            reports[name] = folder.inspect(&[name]);
        }
        placeholders.generalise(&reports)
    });
}

#[test]
fn a_state_folder_of_the_release_opens_whole() {
    let folder = lab_folder();
    let host = folder.manifests.join("lab/hosts/worker-2.yaml");
    let manifest = fs::read(&host).unwrap();
    fs::remove_file(&host).unwrap();
    let mut placeholders = new_credentials(&LAB);
    add_folder_names(&folder, &mut placeholders);

    let mut files = placeholders.fill(&recording::read_json("state-folder.json"));
    // A removed host keeps its token for ten minutes, so its removal is moved to the present.
    let removed =
        files["parked/secrets/default/worker-2-user-data.json"]["content"]["value"]["since"]
            .clone();
    let now = Timestamp::now().strftime("%FT%TZ").to_string();
    let text = ["since", "left"]
        .iter()
        .fold(files.to_string(), |text, field| {
            let old = format!(r#""{field}":{removed}"#);
            text.replace(&old, &format!(r#""{field}":"{now}""#))
        });
    files = encode_secrets(&serde_json::from_str(&text).unwrap());
    for (name, file) in files.as_object().unwrap() {
        let text = match &file["content"] {
            Value::String(text) => text.clone(),
            content if name.ends_with(".yaml") => manifests::to_yaml(content),
            content => content.to_string(),
        };
        let mode = u32::from_str_radix(file["mode"].as_str().unwrap(), 8).unwrap();
        let path = write_file(folder.state.join(name), text);
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }

    let _server = folder.start();
    let stored = |name: &str| {
        let file = &files[format!("pointers/default/{name}.ign")];
        file["content"].as_str().unwrap().to_owned()
    };
    assert_tokens_and_ca_survive(&folder, &placeholders, stored);
    assert_eq!(folder.ca(), Some(placeholders.fill_text("${CA}")));
    write_file(&host, manifest);
    for name in LAB {
        let pointer = folder.pointer_of(name);
        let token = placeholders.fill_text(&format!("${{token of {name}}}"));
        assert_eq!(pointer.token, token, "{name}");
        pointer.request().until_status(200);
    }
}

/// The machines that providers look after, and a Secret that is adopted.
const PROVIDED: [&str; 4] = ["launched", "joined", "capi", "adopted"];

fn add_site_names(site: &Site, placeholders: &mut Placeholders) {
    placeholders.add("namespace", &site.namespace);
    placeholders.add("system namespace", &site.system_namespace);
    placeholders.add("pool", &site.unique("worker"));
    placeholders.add("address", &site.endpoint.address);
}

/// Does as Cluster API does for the Machine `capi-m`.
fn add_cluster_api_machine(site: &Site) {
    site.apply(&object(
        CAPI_CLUSTER,
        "lab",
        json!({"spec": {"paused": false}}),
    ));
    let spec = json!({
        "clusterName": "lab",
        "bootstrap": {"configRef": {"apiGroup": "kindling.dev", "kind": "BootConfig", "name": "capi"}},
        "infrastructureRef": {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AWSMachine", "name": "capi"},
    });
    let machine = site.apply(&object(CAPI_MACHINE, "capi-m", json!({"spec": spec})));
    let config = boot_config("capi", json!({"hostname": "capi"}));
    let mut config = labelled(config, "cluster.x-k8s.io/cluster-name", "lab");
    config["metadata"]["ownerReferences"] = json!([{
        "apiVersion": CAPI_MACHINE.0, "kind": "Machine", "name": "capi-m", "uid": machine["metadata"]["uid"], "controller": true,
    }]);
    site.apply(&config);
}

const INSTALLERS_POINTER: &str = r#"{"ignition": {"version": "3.2.0", "config": {"merge": [{"source": "https://127.0.0.1:22623/config/worker"}]}}}"#;

/// The site's objects by `Kind name`, each after its owners.
fn read_objects(site: &Site) -> Value {
    // Other projects' CRDs add defaults of their own, so only these fields of their objects count.
    const FOREIGN_SPEC: [&str; 8] = [
        "bootstrap",
        "clusterName",
        "config",
        "infrastructureRef",
        "machineConfigSelector",
        "paused",
        "providerID",
        "providerSpec",
    ];
    let pool = site.unique("worker");
    let kinds = [
        MACHINE_CONFIG,
        POOL,
        MACHINE,
        CAPI_CLUSTER,
        CAPI_MACHINE,
        BOOT_PROFILE,
        BOOT_CONFIG,
        SECRET,
    ];
    let scopes = kinds.map(|kind| (kind, &site.namespace)).into_iter();
    let system = [SECRET, CONFIG_MAP].map(|kind| (kind, &site.system_namespace));
    let mut objects = json!({});
    for (kind, namespace) in scopes.chain(system) {
        for mut object in site.api().list(kind, namespace) {
            let name = object["metadata"]["name"].as_str().unwrap().to_owned();
            // Other tests' pools come and go, and leave shared BootConfigs and Secrets here.
            let is_of_a_pool = kind.0 == POOL.0
                || name != "adopted" && object["spec"]["shared"] == true
                || name != "adopted-user-data"
                    && object["metadata"]["annotations"]["kindling.dev/shared"].is_string();
            if is_of_a_pool && !name.trim_end_matches("-user-data").ends_with(&pool) {
                continue;
            }
            (object["apiVersion"], object["kind"]) = (kind.0.into(), kind.1.into());
            let metadata = object["metadata"].as_object_mut().unwrap();
            for field in [
                "managedFields",
                "resourceVersion",
                "generation",
                "creationTimestamp",
            ] {
                metadata.shift_remove(field);
            }
            if kind.0 != BOOT_CONFIG.0 && kind.0 != SECRET.0 {
                let spec = object["spec"].as_object_mut().unwrap();
                spec.retain(|field, _| FOREIGN_SPEC.contains(&field.as_str()));
            }
            objects[format!("{} {name}", kind.1)] = object;
        }
    }
    decode_secrets(&objects)
}

#[test]
fn a_clusters_objects_and_the_json_about_them_keep_all_that_the_releases_had() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    site.apply_yaml(&recording::read("input/tokens.yaml"));
    let installers = json!({"stringData": {"userData": INSTALLERS_POINTER}});
    site.apply(&object(SECRET, "adopted-user-data", installers));
    site.apply(&boot_config(
        "adopted",
        json!({"shared": true, "pool": pool}),
    ));
    add_cluster_api_machine(&site);
    let _daemons = site.start();
    for name in ["launched", "joined"] {
        site.apply(&machine(name, &pool));
        site.provider_pointer(name);
        site.mark_launched(name);
    }
    site.run(&["adopt", "adopted-user-data"]);
    fetch(&site.pointer("joined"), 200);
    site.wait_for_phase("joined", "Fetched");
    site.mark_joined("joined");
    site.wait_for_phase("joined", "Joined");

    let mut placeholders = Placeholders::default();
    add_site_names(&site, &mut placeholders);
    placeholders.add_token("token of pool", &site.pointer(&pool).token);
    for name in PROVIDED {
        site.wait_for_condition(name, "Ready", "True");
        placeholders.add_token(&format!("token of {name}"), &site.pointer(name).token);
    }
    make_history(&site, &mut placeholders);

    assert_kept("cluster.json", || {
        placeholders.generalise(&read_objects(&site))
    });
    assert_kept("inspect-cluster.json", || {
        let names = [
            "machine/launched",
            "machine/joined",
            "machine/capi-m",
            "secret/adopted-user-data",
        ];
        let reports = names.into_iter().map(|name| (name, site.inspect(&[name])));
        placeholders.generalise(&reports.collect())
    });
}

#[test]
fn a_clusters_objects_of_the_release_open_whole() {
    let site = Site::shared();
    let mut placeholders = new_credentials(&[&PROVIDED[..], &["pool"]].concat());
    add_site_names(&site, &mut placeholders);
    let mut objects = placeholders.fill(&recording::read_json("cluster.json"));
    for id in Vec::from_iter(objects.as_object().unwrap().keys().cloned()) {
        // The API server gives each object a new UID, which then stands wherever the old one stood.
        let mut object = objects[&id].clone();
        let status = object.as_object_mut().unwrap().remove("status");
        let old = object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("uid")
            .unwrap();
        let new = site.apply(&object)["metadata"]["uid"].take();
        let renew = |text: &str| text.replace(old.as_str().unwrap(), new.as_str().unwrap());
        objects = map_strings(&objects, &renew);
        site.apply(&map_strings(&object, &renew));
        if let Some(status) = status {
            let name = object["metadata"]["name"].as_str().unwrap();
            site.api()
                .patch_status(Kind::of(&object), &site.namespace, name, &status);
        }
    }

    let _daemons = site.start();
    let stored = |name: &str| {
        let data = &objects[format!("Secret {name}-user-data")]["stringData"];
        let pointer = data.get("userData").unwrap_or(&data["value"]);
        pointer.as_str().unwrap().to_owned()
    };
    assert_tokens_and_ca_survive(&site, &placeholders, stored);
    assert_eq!(site.ca(), Some(placeholders.fill_text("${CA}")));
    for name in PROVIDED.into_iter().chain([&*site.unique("worker")]) {
        let pointer = site.pointer(name);
        assert_eq!(pointer.text, stored(name));
        pointer
            .request()
            .until_status(if name == "joined" { 511 } else { 200 });
    }
    let booted = site.provider_pointer("launched").boot();
    assert_eq!(booted.read("/etc/motd"), "hello\n");
    site.run(&["release", "adopted-user-data"]);
    eventually_ok("the installer's pointer to be back", || {
        let secret = site.get(SECRET, "adopted-user-data").unwrap();
        let text = secret_text(&secret, "userData");
        (text == INSTALLERS_POINTER).then_some(()).ok_or(text)
    });
}
