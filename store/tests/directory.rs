//! The directory back end, on real files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kindling_schemas::kinds::{Body, BootConfig, ConfigMap, Data, Kind, Machine, Object, Secret};
use kindling_schemas::{Diagnostic, Key, Owner, Write, manifest, names};
use kindling_store::directory::{self, OpenError, pointer_path, secret_path};
use kindling_store::{Store, WriteError};
use serde_json::json;
use tempfile::TempDir;

const MACHINE: &str = "apiVersion: machine.openshift.io/v1beta1\nkind: Machine\nmetadata: {name: m}\n\
    spec: {providerSpec: {value: {userDataSecret: {name: first}}}}\n";

fn host(name: &str, hostname: &str) -> String {
    format!(
        "apiVersion: kindling.dev/v1alpha1\nkind: BootConfig\nmetadata:\n  name: {name}\nspec:\n  hostname: {hostname}\n"
    )
}

fn key(name: &str) -> Key {
    Key::new("default", name)
}

fn get<T: Body>(store: &Store, name: &str) -> Option<Arc<Object<T>>> {
    store.world().get(&key(name))
}

fn hostname(store: &Store, name: &str) -> Option<String> {
    get::<BootConfig>(store, name)?
        .body
        .spec
        .settings
        .hostname
        .clone()
}

fn user_data(store: &Store, name: &str) -> Option<String> {
    get::<Secret>(store, name)?
        .body
        .data
        .text("userData")
        .map(String::from)
}

fn create_secret(name: &str, owner: Owner) -> Write {
    let metadata = json!({"annotations": {names::BOOT_CONFIG: name}, "ownerReferences": [owner]});
    Write::create(
        Kind::Secret,
        &key(name),
        json!({"metadata": metadata, "data": {"userData": Data::encode("token")}}),
    )
}

async fn until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came about");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// A folder of manifests, with the state folder inside it.
struct Lab(TempDir);

impl Lab {
    fn with(files: &[(&str, &str)]) -> Self {
        let lab = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| lab.save(name, text));
        lab
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn state(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path("state").join(name)
    }

    fn save(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self) -> directory::Folder {
        directory::read(&[self.0.path().into()])
    }

    fn try_open(&self) -> Result<Store, OpenError> {
        directory::open(self.0.path(), &self.path("state"), &json!({"url": "kept"}))
    }

    /// A dropped store keeps its lock until the scan that it is in has ended.
    async fn open(&self) -> Store {
        until(|| !matches!(self.try_open(), Err(OpenError::Locked(_)))).await;
        self.try_open().unwrap()
    }

    /// Has BootConfig `a`, with its Secret.
    async fn issued() -> (Self, Store) {
        let lab = Self::with(&[("a.yaml", &host("a", "one"))]);
        let store = lab.open().await;
        store
            .write(&create_secret(
                "a",
                get::<BootConfig>(&store, "a").unwrap().as_owner(),
            ))
            .await
            .unwrap();
        (lab, store)
    }
}

#[test]
fn the_example_lab_reads_without_a_problem() {
    let world =
        directory::read(&[concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/examples/lab").into()])
            .world;
    assert_eq!(world.load_errors(), []);
    assert_eq!(world.all::<BootConfig>().count(), 3);
    for config in world.all::<BootConfig>() {
        let inputs = world.inputs(config);
        assert_eq!(
            (inputs.resolved().layers().len(), &inputs.problems[..]),
            (2, &[][..])
        );
        assert_eq!(inputs.pool.unwrap().machine_configs.len(), 2);
    }
}

#[test]
fn backups_hidden_files_and_links_add_nothing() {
    let (a, b) = (host("a", "one"), host("b", "two"));
    let lab = Lab::with(&[
        ("..2026/a.yaml", &a),
        ("x/y/b.YML", &b),
        ("b.yml~", &b),
        ("b.yml.bak", &b),
        (".b.yml", &b),
    ]);
    lab.save("README.md", "{");
    for (target, link) in [
        ("..2026", "..data"),
        ("..data/a.yaml", "a.yaml"),
        (".", "loop"),
        ("x", "z"),
        ("gone", ".#a.yaml"),
        ("self", "self"),
    ] {
        symlink(target, lab.path(link)).unwrap();
    }
    let folder = directory::read(&[lab.path(""), lab.path("a.yaml")]);
    assert_eq!(folder.world.load_errors(), []);
    assert_eq!(
        (folder.files_read, folder.world.all::<BootConfig>().count()),
        (2, 2)
    );
}

#[test]
fn faults_and_fields_are_located() {
    let lab = Lab::with(&[
        ("a.yaml", &host("a", "one")),
        ("b.yaml", &host("a", "two")),
        ("c.ign", "{\n\"ignition\": {}}"),
    ]);
    let folder = lab.read();
    let at = |problem: &Diagnostic| folder.locate(problem).map(|at| (at.file, at.line)).unwrap();
    let field = |field: &str, object: &str| Diagnostic::error("Test", field, "", "").of(object);
    assert!(folder.world.load_errors()[0].message.ends_with("a.yaml:4"));
    assert_eq!(at(&folder.world.load_errors()[0]), (lab.path("b.yaml"), 4));
    assert_eq!(
        at(&field("spec.hostname", "BootConfig default/a")),
        (lab.path("a.yaml"), 6)
    );
    assert_eq!(
        at(&field(
            "ignition.version",
            folder.ignition_files[0].path.to_str().unwrap()
        )),
        (lab.path("c.ign"), 2)
    );
}

#[test]
fn huge_missing_and_dangling_files_are_faults() {
    let lab = Lab::with(&[]);
    fs::File::create(lab.path("huge.yaml"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    symlink("gone", lab.path("link.yaml")).unwrap();
    let folder = directory::read(&[lab.path(""), lab.path("missing")]);
    let reasons: Vec<_> = folder
        .world
        .load_errors()
        .iter()
        .map(|fault| fault.reason)
        .collect();
    assert_eq!(reasons, ["LimitExceeded", "Unreadable", "Unreadable"]);
}

#[test]
fn ten_thousand_hosts_are_read_from_one_file_or_many() {
    let hosts: Vec<_> = (0..10_000).map(|n| host(&format!("h{n}"), "x")).collect();
    let many = Lab::with(&[]);
    hosts
        .iter()
        .enumerate()
        .for_each(|(n, host)| many.save(&format!("{n}.yaml"), host));
    for lab in [many, Lab::with(&[("all.yaml", &hosts.join("---\n"))])] {
        assert_eq!(lab.read().world.all::<BootConfig>().count(), 10_000);
    }
}

#[test]
fn a_clusters_bookkeeping_is_not_taken_over() {
    let pasted = "  uid: pasted\n  annotations: {kindling.dev/machine-id: x}\nstatus: {phase: Joined}\nspec:";
    let config = Lab::with(&[("a.yaml", &host("a", "one").replace("spec:", pasted))])
        .read()
        .world
        .get::<BootConfig>(&key("a"))
        .unwrap();
    assert!(
        config.meta.uid != "pasted"
            && config.meta.annotations.is_empty()
            && config.body.status.phase.is_none()
    );
}

#[tokio::test]
async fn an_edit_that_keeps_size_and_time_is_followed_and_outdates_patches() {
    let (lab, store) = Lab::issued().await;
    let (old, time) = (
        get::<BootConfig>(&store, "a").unwrap(),
        fs::metadata(lab.path("a.yaml")).unwrap().modified(),
    );
    lab.save("a.yaml", &host("a", "two"));
    fs::File::open(lab.path("a.yaml"))
        .unwrap()
        .set_modified(time.unwrap())
        .unwrap();
    until(|| hostname(&store, "a").unwrap() == "two").await;
    let new = get::<BootConfig>(&store, "a").unwrap();
    assert_eq!(
        (new.meta.generation, &new.meta.uid, new.meta.created),
        (2, &old.meta.uid, old.meta.created)
    );
    for stale in [
        Write::patch(&old, json!({})),
        create_secret("a", new.as_owner()),
        Write::confirm_absent(Kind::Secret, &key("a")),
    ] {
        assert!(
            matches!(store.write(&stale).await, Err(WriteError::Conflict)),
            "{stale}"
        );
    }
}

#[tokio::test]
async fn a_broken_or_emptied_file_holds_everything_and_collects_nothing() {
    let (lab, mut store) = Lab::issued().await;
    for (text, said) in [("a: [", "line "), ("", "now empty")] {
        lab.save("a.yaml", text);
        until(|| {
            store
                .synced_world()
                .is_err_and(|reason| reason.contains(said))
        })
        .await;
        drop(store);
        store = lab.open().await;
        assert!(store.synced_world().is_err() && lab.state(pointer_path(&key("a"))).exists());
    }
    lab.save("a.yaml", &host("a", "one"));
    until(|| store.synced_world().is_ok()).await;
    assert_eq!(user_data(&store, "a").unwrap(), "token");
}

#[tokio::test]
async fn what_a_kindlingignore_excludes_is_not_applied_while_that_is_briefly_gone_or_empty() {
    let lab = Lab::with(&[
        (".kindlingignore", "old/"),
        ("a.yaml", &host("a", "one")),
        ("old/b.yaml", &host("b", "two")),
    ]);
    let store = lab.open().await;
    for is_removed in [true, false] {
        if is_removed {
            fs::remove_file(lab.path(".kindlingignore")).unwrap();
        } else {
            lab.save(".kindlingignore", "");
        }
        let said = "excluded old/b.yaml";
        until(|| store.synced_world().is_err_and(|it| it.contains(said))).await;
        assert_eq!(hostname(&store, "b"), None);
        lab.save(".kindlingignore", "old/");
        until(|| store.synced_world().is_ok()).await;
        assert_eq!(hostname(&store, "b"), None);
    }
    lab.save(".kindlingignore", "older/");
    until(|| hostname(&store, "b").is_some()).await;
}

#[tokio::test]
async fn a_restart_keeps_what_was_written_in_private_files() {
    let name = "a".repeat(253);
    let lab = Lab::with(&[("a.yaml", &host(&name, "one"))]);
    let store = lab.open().await;
    let (config, ca) = (
        get::<BootConfig>(&store, &name).unwrap(),
        Key::new(names::SYSTEM_NAMESPACE, names::CA),
    );
    for write in [
        create_secret(&name, config.as_owner()),
        Write::patch_status(&config, json!({"phase": "Issued"})),
        Write::create(
            Kind::ConfigMap,
            &ca,
            json!({"data": {names::CA_BUNDLE_KEY: "pem"}}),
        ),
    ] {
        store.write(&write).await.unwrap();
    }
    let secret = get::<Secret>(&store, &name).unwrap();
    assert!(matches!(lab.try_open(), Err(OpenError::Locked(_))));
    drop(store);
    fs::remove_dir_all(lab.state("pointers")).unwrap();

    let store = lab.open().await;
    let (again, secret_again) = (
        get::<BootConfig>(&store, &name).unwrap(),
        get::<Secret>(&store, &name).unwrap(),
    );
    assert_eq!(
        (&again.meta.uid, again.meta.created),
        (&config.meta.uid, config.meta.created)
    );
    assert_eq!(
        (&secret_again.meta.uid, &secret_again.meta.owners),
        (&secret.meta.uid, &secret.meta.owners)
    );
    assert!(again.body.status.phase.is_some() && store.world().get::<ConfigMap>(&ca).is_some());
    let (pointer, file) = (
        lab.state(pointer_path(&key(&name))),
        lab.state(secret_path(&key(&name))),
    );
    assert_eq!(fs::read(&pointer).unwrap(), b"token");
    let modes = [&lab.state(""), &pointer, &file, &lab.state("ca.crt")]
        .map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600, 0o600, 0o644]);
    let saved = manifest::documents(&fs::read(file).unwrap())
        .unwrap()
        .remove(0);
    assert_eq!(
        saved["metadata"].as_object().unwrap().len(),
        3,
        "only a name, a namespace and annotations"
    );
}

#[tokio::test]
async fn a_patched_spec_key_lasts_until_the_user_edits_that_key() {
    let lab = Lab::with(&[("m.yaml", MACHINE)]);
    let store = lab.open().await;
    let machine = || get::<Machine>(&store, "m").unwrap();
    let reference = || machine().body.user_data.as_ref().unwrap().name.clone();
    let spec = json!({"providerSpec": {"value": {"userDataSecret": {"name": "patched"}}}});
    store
        .write(&Write::patch(
            &machine(),
            json!({"metadata": {"labels": {"a": "b"}}, "spec": spec}),
        ))
        .await
        .unwrap();
    assert_eq!(fs::read_to_string(lab.path("m.yaml")).unwrap(), MACHINE);
    lab.save(
        "m.yaml",
        &MACHINE.replace("spec: {", "spec: {providerID: x, "),
    );
    until(|| machine().body.launched).await;
    assert_eq!((&*reference(), machine().meta.generation), ("patched", 3));
    lab.save("m.yaml", &MACHINE.replace("first", "edited"));
    until(|| reference() == "edited").await;
    assert_eq!(machine().meta.label("a"), Some("b"));
}

#[tokio::test]
async fn what_an_object_owns_leaves_and_returns_with_it_but_a_deletion_is_final() {
    let lab = Lab::with(&[("m.yaml", MACHINE)]);
    let store = lab.open().await;
    let owned =
        json!({"metadata": {"ownerReferences": [get::<Machine>(&store, "m").unwrap().as_owner()]}});
    store
        .write(&Write::create(Kind::BootConfig, &key("m"), owned))
        .await
        .unwrap();
    let config = get::<BootConfig>(&store, "m").unwrap();
    store
        .write(&create_secret("m", config.as_owner()))
        .await
        .unwrap();
    let files =
        || [secret_path(&key("m")), pointer_path(&key("m"))].map(|path| lab.state(path).exists());

    fs::remove_file(lab.path("m.yaml")).unwrap();
    until(|| get::<Machine>(&store, "m").is_none()).await;
    assert_eq!(
        (hostname(&store, "m"), user_data(&store, "m"), files()),
        (None, None, [false; 2])
    );
    drop(store);
    let store = lab.open().await;
    lab.save("moved.yaml", MACHINE);
    until(|| get::<Machine>(&store, "m").is_some()).await;
    assert_eq!(
        (user_data(&store, "m").as_deref(), files()),
        (Some("token"), [true; 2])
    );

    store.write(&Write::delete(&config)).await.unwrap();
    assert_eq!((user_data(&store, "m"), files()), (None, [false; 2]));
    assert!(!lab.state("parked/secrets/default/m.json").exists());
}

#[tokio::test]
async fn outside_edits_of_a_secret_are_followed_and_a_damaged_one_is_never_replaced() {
    let (lab, store) = Lab::issued().await;
    let (file, pointer) = (
        lab.state(secret_path(&key("a"))),
        lab.state(pointer_path(&key("a"))),
    );
    fs::write(
        &file,
        fs::read_to_string(&file).unwrap() + "stringData: {userData: other}\n",
    )
    .unwrap();
    until(|| user_data(&store, "a").unwrap() == "other").await;
    assert_eq!(fs::read(&pointer).unwrap(), b"other");

    fs::write(&file, "{").unwrap();
    let patch = Write::patch(
        &get::<Secret>(&store, "a").unwrap(),
        json!({"type": "Opaque"}),
    );
    assert!(
        matches!(store.write(&patch).await, Err(WriteError::Failed(_)))
            && store.synced_world().is_err()
    );
    fs::remove_file(&file).unwrap();
    until(|| store.synced_world().is_ok()).await;
    assert!(user_data(&store, "a").is_none() && !pointer.exists());

    drop(store);
    fs::write(&file, "{").unwrap();
    until(|| matches!(lab.try_open(), Err(OpenError::Corrupt { path, .. }) if path == file)).await;
    assert_eq!(fs::read(&file).unwrap(), b"{");
}

#[tokio::test]
async fn an_object_of_which_the_state_has_no_copy_holds_everything_until_its_removal_counts() {
    let lab = Lab::with(&[("a.yaml", &host("a", "one")), ("b.yaml", &host("b", "two"))]);
    drop(lab.open().await);
    let mut seen: Vec<serde_json::Value> =
        serde_json::from_slice(&fs::read(lab.state("seen.json")).unwrap()).unwrap();
    for record in &mut seen {
        record["value"]
            .as_object_mut()
            .unwrap()
            .remove("manifest")
            .unwrap();
    }
    fs::write(lab.state("seen.json"), json!(seen).to_string()).unwrap();
    fs::remove_file(lab.path("b.yaml")).unwrap();
    let store = lab.open().await;
    assert_eq!(
        store.world().load_errors()[0].object,
        "BootConfig default/b"
    );
    until(|| store.world().load_errors().is_empty()).await;
    assert_eq!(
        (hostname(&store, "a"), hostname(&store, "b")),
        (Some("one".into()), None)
    );
}

#[tokio::test]
async fn a_state_that_is_mounted_over_the_running_one_is_taken_in_and_not_written_over() {
    let (lab, store) = Lab::issued().await;
    let (other, other_store) = Lab::issued().await;
    let secret = get::<Secret>(&other_store, "a").unwrap();
    let config = get::<BootConfig>(&other_store, "a").unwrap();
    for write in [
        Write::patch(
            &secret,
            json!({"data": {"userData": Data::encode("mounted")}}),
        ),
        Write::patch_status(&config, json!({"phase": "Joined"})),
    ] {
        other_store.write(&write).await.unwrap();
    }
    drop(other_store);
    fs::rename(lab.path("state"), lab.path(".hidden")).unwrap();
    fs::rename(other.path("state"), lab.path("state")).unwrap();
    until(|| {
        get::<BootConfig>(&store, "a")
            .unwrap()
            .body
            .status
            .phase
            .is_some()
    })
    .await;
    assert_eq!(user_data(&store, "a").unwrap(), "mounted");
    assert_eq!(
        fs::read(lab.state(pointer_path(&key("a")))).unwrap(),
        b"mounted"
    );
}

#[tokio::test]
async fn a_failed_write_changes_nothing() {
    let (lab, store) = Lab::issued().await;
    fs::create_dir(lab.state(pointer_path(&key("b")))).unwrap();
    let write = create_secret("b", get::<BootConfig>(&store, "a").unwrap().as_owner());
    assert!(matches!(
        store.write(&write).await,
        Err(WriteError::Failed(_))
    ));
    assert!(user_data(&store, "b").is_none() && !lab.state(secret_path(&key("b"))).exists());
}

#[tokio::test]
async fn a_folder_that_is_not_this_formats_state_is_left_alone() {
    assert!(matches!(
        Lab::with(&[("state/notes.txt", "")]).try_open(),
        Err(OpenError::NotState(_))
    ));
    assert!(matches!(
        Lab::with(&[("state/format", "2")]).try_open(),
        Err(OpenError::Format(_))
    ));
}
