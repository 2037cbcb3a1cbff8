//! The plain files that manifests name, and `.kindlingignore`, on real files.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use kindling_schemas::Key;
use kindling_schemas::kinds::BootConfig;
use kindling_schemas::local::{Node, Wanted};
use kindling_store::directory::{self, Folder};
use serde_json::json;
use tempfile::TempDir;

struct Lab(TempDir);

impl Lab {
    fn with(files: &[(&str, &str)]) -> Self {
        let lab = Self(TempDir::new().unwrap());
        for (name, text) in files {
            fs::create_dir_all(lab.path(name).parent().unwrap()).unwrap();
            fs::write(lab.path(name), text).unwrap();
        }
        lab
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self) -> Folder {
        directory::read(&[self.0.path().into()])
    }

    /// Returns the reason for which a path is refused.
    fn refusal(&self, wanted: Wanted) -> Option<&'static str> {
        let files = directory::local_files(self.0.path(), std::slice::from_ref(&wanted));
        let problem = match &wanted {
            Wanted::File(path) => files.file(path).err(),
            Wanted::Tree(path) => files.tree(path).err(),
        };
        problem.map(|problem| problem.reason)
    }
}

/// Returns a BootConfig whose files have their content from these paths.
fn host(name: &str, paths: &[&str]) -> String {
    let file = |path| json!({"path": "/a", "contentFrom": {"file": path}});
    let spec = json!({"files": Vec::from_iter(paths.iter().map(file))});
    json!({"apiVersion": "kindling.dev/v1alpha1", "kind": "BootConfig", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

fn names(folder: &Folder) -> Vec<String> {
    assert_eq!(folder.world.load_errors(), []);
    let configs = folder.world.all::<BootConfig>();
    configs.map(|it| it.meta.key.name.to_string()).collect()
}

#[test]
fn a_tree_has_its_folders_links_and_execute_bits_in_order() {
    let lab = Lab::with(&[("t/a-b", ""), ("t/a/z", "z"), ("t/.hidden", "")]);
    fs::set_permissions(lab.path("t/a/z"), Permissions::from_mode(0o610)).unwrap();
    symlink("../nowhere", lab.path("t/link")).unwrap();
    symlink("t", lab.path("alias")).unwrap();
    let files = directory::local_files(lab.0.path(), &[Wanted::Tree("alias".into())]);
    let entries = files.tree("alias").unwrap().iter();
    let listed = entries.map(|entry| match &entry.node {
        Node::Folder => format!("{}/", entry.path),
        Node::File(file) if file.executable => format!("{}*", entry.path),
        Node::File(_) => entry.path.clone(),
        Node::Link(target) => format!("{} -> {target}", entry.path),
    });
    assert_eq!(
        Vec::from_iter(listed),
        ["/", ".hidden", "a/", "a/z*", "a-b", "link -> ../nowhere"]
    );
}

#[tokio::test]
async fn no_path_leads_into_a_state_folder() {
    let lab = Lab::with(&[("sub/plain", "")]);
    let _store = directory::open(lab.0.path(), &lab.path("sub/state"), &json!({})).unwrap();
    symlink("sub/state/settings.json", lab.path("to-file")).unwrap();
    symlink("sub/state", lab.path("to-folder")).unwrap();
    for path in ["sub/state/format", "to-file", "to-folder/settings.json"] {
        assert_eq!(lab.refusal(Wanted::File(path.into())), Some("InvalidPath"));
    }
    for path in [".", "sub", "sub/state", "to-folder"] {
        assert_eq!(lab.refusal(Wanted::Tree(path.into())), Some("InvalidPath"));
    }
    assert_eq!(lab.refusal(Wanted::File("sub/plain".into())), None);
}

#[test]
fn what_is_missing_too_large_or_of_another_type_is_refused() {
    let lab = Lab::with(&[("t/a", ""), ("large/a", ""), ("large/b", "")]);
    let _socket = UnixListener::bind(lab.path("t/socket")).unwrap();
    for (name, size) in [("large/a", 16 << 20), ("large/b", 1), ("huge", 1 << 36)] {
        let file = fs::File::create(lab.path(name)).unwrap();
        file.set_len(size).unwrap();
    }
    let (file, tree) = (Wanted::File, Wanted::Tree);
    for (wanted, reason) in [
        (file("gone".into()), "SourceNotFound"),
        (file("t".into()), "InvalidPath"),
        (file("t/socket".into()), "InvalidPath"),
        (file("huge".into()), "LimitExceeded"),
        (tree("t/a".into()), "InvalidPath"),
        (tree("t".into()), "InvalidPath"),
        (tree("large".into()), "LimitExceeded"),
    ] {
        assert_eq!(lab.refusal(wanted.clone()), Some(reason), "{wanted:?}");
    }
}

#[test]
fn a_named_file_is_no_manifest_unless_it_names_its_namer() {
    let named = ["../data/broken.yaml", "../link"];
    let lab = Lab::with(&[
        ("hosts/a.yaml", &host("a", &named)),
        ("data/broken.yaml", "a: [b"),
        ("data/example.yaml", &host("example", &["../b.yaml"])),
        ("b.yaml", &host("b", &[])),
        ("c.yaml", &host("c", &["d.yaml"])),
        ("d.yaml", &host("d", &["c.yaml"])),
    ]);
    symlink("data/example.yaml", lab.path("link")).unwrap();
    let folder = lab.read();
    assert_eq!(names(&folder), ["a", "b", "c", "d"]);
    let config = folder.world.get(&Key::new("default", "a")).unwrap();
    let inputs = folder.world.inputs(config);
    assert_eq!(inputs.all_sources().next().unwrap().bytes(), b"a: [b");
}

#[test]
fn kindlingignore_has_gits_rules_and_hides_nothing_that_is_named() {
    let lab = Lab::with(&[
        (
            ".kindlingignore",
            "\u{feff}charts/\r\n# old\r\n*.old.yaml\r\n/top.yaml\r\n*.bu\r\n",
        ),
        ("charts/values.yaml", "a: [b"),
        ("a.yaml", &host("a", &["charts/values.yaml"])),
        ("a.old.yaml", &host("a", &[])),
        ("top.yaml", "a: [b"),
        ("source.bu", ""),
        ("sub/.kindlingignore", "!*.old.yaml\nz.yaml"),
        ("sub/b.old.yaml", &host("b", &[])),
        ("sub/top.yaml", &host("c", &[])),
        ("sub/z.yaml", "a: [b"),
        ("z.yaml", &host("z", &[])),
    ]);
    symlink("nowhere", lab.path("dangling.old.yaml")).unwrap();
    let folder = lab.read();
    assert_eq!(names(&folder), ["a", "b", "c", "z"]);
    assert_eq!(folder.warnings, []);
    let config = folder.world.get(&Key::new("default", "a")).unwrap();
    assert_eq!(folder.world.inputs(config).problems, []);

    fs::write(lab.path("sub/.kindlingignore"), "z.yaml\n[z-a]").unwrap();
    let folder = lab.read();
    let location = folder.locate(&folder.world.load_errors()[0]).unwrap();
    assert_eq!(
        (location.file, location.line),
        (lab.path("sub/.kindlingignore"), 2)
    );
}
