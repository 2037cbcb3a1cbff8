//! The rules about what each operating system's image already has. They are warnings, since images differ.

use kindling_schemas::diagnostic::quoted;
use kindling_schemas::kinds::settings::Os;

use super::index::{Node, NodeKind, mounts};
use super::paths::file_above;
use super::scene::{Finding, Scene, within};
use crate::entries::{EntryId, EntrySpace};

/// The file system of an image, as Ignition finds it.
struct Image {
    name: &'static str,
    read_only: &'static [&'static str],
    /// The links to writable directories, each with its target.
    links: &'static [(&'static str, &'static str)],
    /// All that is in `/`, if nothing can be added there.
    top_level: Option<&'static [&'static str]>,
    /// Files and links of the image that people often replace.
    existing: &'static [&'static str],
    /// The directories for a user's own files.
    writable: &'static str,
}

const USR: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib64"];

const COREOS: Image = Image {
    name: "CoreOS",
    read_only: USR,
    links: &[
        ("/home", "/var/home"),
        ("/media", "/run/media"),
        ("/mnt", "/var/mnt"),
        ("/opt", "/var/opt"),
        ("/root", "/var/roothome"),
        ("/srv", "/var/srv"),
        ("/usr/local", "/var/usrlocal"),
    ],
    top_level: Some(&[
        "/boot", "/dev", "/etc", "/ostree", "/proc", "/run", "/sys", "/sysroot", "/tmp", "/var",
    ]),
    existing: &[
        "/etc/alternatives/iptables",
        "/etc/chrony.conf",
        "/etc/hosts",
        "/etc/os-release",
        "/etc/ssh/sshd_config",
    ],
    writable: "/etc, /var, /opt or /usr/local",
};

const FLATCAR: Image = Image {
    name: "Flatcar",
    read_only: USR,
    links: &[("/usr/share/oem", "/oem")],
    top_level: None,
    existing: &[
        "/etc/flatcar/update.conf",
        "/etc/hosts",
        "/etc/localtime",
        "/etc/os-release",
        "/etc/resolv.conf",
    ],
    writable: "/etc, /var or /opt",
};

/// Nothing is known of this image, so no rule finds anything.
const UNKNOWN: Image = Image {
    name: "",
    read_only: &[],
    links: &[],
    top_level: None,
    existing: &[],
    writable: "",
};

impl Image {
    fn of(scene: &Scene) -> &'static Self {
        match scene.target.os {
            Some(Os::CoreOS) => &COREOS,
            Some(Os::Flatcar) => &FLATCAR,
            None => &UNKNOWN,
        }
    }

    /// Returns the link that a path is at or below, and where the path really is.
    fn resolve(&self, path: &str) -> Option<(&'static str, String)> {
        self.links
            .iter()
            .find_map(|(link, target)| Some((*link, format!("{target}{}", within(path, link)?))))
    }

    /// Returns the other name of a path below a link, or below a link's target.
    fn other_name(&self, path: &str) -> Option<String> {
        let mut both_ways = self
            .links
            .iter()
            .flat_map(|&(link, target)| [(link, target), (target, link)]);
        both_ways.find_map(|(from, to)| {
            let rest = within(path, from).filter(|rest| !rest.is_empty())?;
            Some(format!("{to}{rest}"))
        })
    }

    /// Says why nothing can be made at a path, if that is so.
    fn refusal(&self, path: &str) -> Option<String> {
        let find = |list: &[&'static str]| {
            list.iter()
                .copied()
                .find(|directory| within(path, directory).is_some())
        };
        let name = self.name;
        if path == "/" || self.resolve(path).is_some() {
            None
        } else if let Some(directory) = find(self.read_only) {
            Some(format!("{directory} is read-only on {name}"))
        } else {
            find(self.top_level?)
                .is_none()
                .then(|| format!("{name} allows nothing new in /"))
        }
    }
}

fn of_mount(device: &str, message: String, hint: String) -> Finding {
    Finding {
        entry: EntryId::new(EntrySpace::Filesystem, device),
        field: "path",
        message,
        hint,
    }
}

pub(super) fn read_only(scene: &Scene) -> Vec<Finding> {
    let image = Image::of(scene);
    let message = |path: &str| {
        let why = image.refusal(path)?;
        Some(format!("Ignition cannot make {}: {why}", quoted(path)))
    };
    let mut found = Vec::new();
    for (device, path) in &scene.judged.mounts {
        if let Some(message) = message(path) {
            found.push(of_mount(device, message, "mount it below /var".into()));
        }
    }
    // What is on a filesystem of the config's own can be written, if that can be mounted.
    let is_on_mount = |path| mounts(scene.config).any(|(_, mount)| within(path, mount).is_some());
    for (path, node) in &scene.judged.nodes {
        if let Some(message) = message(path).filter(|_| !is_on_mount(path)) {
            let hint = format!("move it below {}", image.writable);
            found.push(Finding::at(node, message, hint));
        }
    }
    found
}

/// Ignition writes through a link. But it does not mount through one, nor take one for a directory.
pub(super) fn linked(scene: &Scene) -> Vec<Finding> {
    let image = Image::of(scene);
    let name = image.name;
    let mut found = Vec::new();
    for (device, path) in &scene.judged.mounts {
        if let Some((link, real)) = image.resolve(path) {
            let message =
                format!("{link} is a link on {name}, and Ignition does not mount through one");
            found.push(of_mount(
                device,
                message,
                format!("write {}", quoted(&real)),
            ));
        }
    }
    for (link, target) in image.links {
        if let Some(node) = scene.judged.nodes.get(*link) {
            let message = format!("{link} is a link on {name}, which this would have to replace");
            found.push(Finding::at(node, message, format!("write {target:?}")));
        }
    }
    found
}

/// Ignition merges entries by the text of their paths, so it does not see that two of them meet through a link.
pub(super) fn named_twice(scene: &Scene) -> Vec<Finding> {
    let image = Image::of(scene);
    let finding = |(path, node): (&String, &Node)| {
        let other = image.other_name(path)?;
        // Of two entries that are both judged, only one is blamed.
        let is_blamed = *path < other || !scene.judged.nodes.contains_key(&other);
        let clashes = |it: &Node| [it.kind, node.kind] != [NodeKind::Directory; 2];
        let (relation, met) = if scene.node(&other).is_some_and(clashes) {
            is_blamed.then_some(("is the same as", &*other))?
        } else if let Some(file) = file_above(scene, &other) {
            ("is below the file", file)
        } else if node.kind == NodeKind::File && scene.judged.first_below(&other).is_none() {
            ("is a file above", scene.pool.first_below(&other)?)
        } else {
            return None;
        };
        let (path, met) = (quoted(path), quoted(met));
        let message = format!("through a link of {}, {path} {relation} {met}", image.name);
        let hint = "start both paths in the same way, or remove one of the two";
        Some(Finding::at(node, message, hint))
    };
    scene.judged.nodes.iter().filter_map(finding).collect()
}

pub(super) fn existing(scene: &Scene) -> Vec<Finding> {
    let image = Image::of(scene);
    let finding = |path: &&str| {
        let node = scene.judged.nodes.get(*path)?;
        let message = format!(
            "{} already has {path}, so Ignition would end the boot",
            image.name
        );
        node.needs_free_path
            .then(|| Finding::at(node, message, "set `overwrite: true`"))
    };
    image.existing.iter().filter_map(finding).collect()
}
