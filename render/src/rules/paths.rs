//! The rules about a node and the directories above it.

use std::collections::HashSet;

use itertools::Itertools;
use kindling_schemas::diagnostic::quoted;

use super::index::{Node, NodeKind, Owner, parents};
use super::scene::{Finding, Scene};
use crate::entries::has_items;

/// On CoreOS these are one directory.
const HOMES: [&str; 2] = ["/home/", "/var/home/"];
/// Ignition makes these for a user who has SSH keys, with that user as their owner.
const SSH_DIRECTORIES: [&str; 2] = [".ssh", ".ssh/authorized_keys.d"];

/// Returns the first of the directories above a path that the config makes a file.
pub(super) fn file_above<'a>(scene: &Scene, path: &'a str) -> Option<&'a str> {
    parents(path).find(|parent| {
        scene
            .node(parent)
            .is_some_and(|it| it.kind == NodeKind::File)
    })
}

/// Ignition cannot make a directory where it has written a file.
pub(super) fn below_a_file(scene: &Scene) -> Vec<Finding> {
    let finding = |blamed: &Node, below: &str, file: &str| {
        let message = format!(
            "{} is below the file {}, so Ignition would end the boot",
            quoted(below),
            quoted(file)
        );
        Finding::at(blamed, message, "move or remove one of the two")
    };
    let mut found = Vec::new();
    for (path, node) in &scene.judged.nodes {
        if let Some(file) = file_above(scene, path) {
            found.push(finding(node, path, file));
        } else if node.kind == NodeKind::File
            && scene.judged.first_below(path).is_none()
            && let Some(below) = scene.pool.first_below(path)
        {
            found.push(finding(node, below, path));
        }
    }
    found
}

/// Ignition makes a missing directory for root, whoever owns what is in it.
pub(super) fn root_owned_parents(scene: &Scene) -> Vec<Finding> {
    let users = scene
        .config
        .passwd
        .iter()
        .flat_map(|it| &it.users)
        .flatten();
    let with_keys: HashSet<_> = users
        .filter(|user| has_items(&user.ssh_authorized_keys))
        .map(|user| user.name.as_str())
        .collect();
    let mut found = Vec::new();
    let mut reported = HashSet::new();
    for (path, node) in &scene.judged.nodes {
        let Some((homes, user, inside)) = in_home(path).filter(|_| node.owner != Owner::Root)
        else {
            continue;
        };
        let is_left_to_root = |parent: &&str| {
            let declared = HOMES
                .iter()
                .find_map(|homes| scene.node(&format!("{homes}{user}/{parent}")));
            match declared {
                Some(it) => it.kind == NodeKind::Directory && it.owner == Owner::Unset,
                None => !(SSH_DIRECTORIES.contains(parent) && with_keys.contains(user)),
            }
        };
        let directories = Vec::from_iter(parents(inside).filter(is_left_to_root));
        if let Some(deepest) = directories.last()
            && reported.insert((user, *deepest))
        {
            let whole = |parent: &&str| quoted(&format!("{homes}{user}/{parent}"));
            let message = format!(
                "root would own {}, so {} could not write there",
                directories.iter().map(whole).join(" and "),
                quoted(user)
            );
            let hint = "list each in storage.directories, with its user and group";
            found.push(Finding::at(node, message, hint));
        }
    }
    found
}

/// Splits a path into the directory of all homes, the user's name, and the path inside that user's home.
fn in_home(path: &str) -> Option<(&'static str, &str, &str)> {
    HOMES.into_iter().find_map(|homes| {
        let (user, inside) = path.strip_prefix(homes)?.split_once('/')?;
        Some((homes, user, inside))
    })
}
