//! Spec 2 lets a file, unit or user appear twice, and spec 3 does not.
//!
//! The last entry wins. Files and units come out in reverse order, as they do in OpenShift.

use std::collections::{HashMap, HashSet};

use ignition_config::v3_6::{Config, File};

use crate::ignition::merge::{Keyed, concatenate};

pub(super) fn fold(config: &mut Config) {
    if let Some(storage) = &mut config.storage {
        // While they are folded, the appends are in reverse order, so that earlier ones can be added at the end.
        reverse_appends(&mut storage.files);
        fold_list(&mut storage.files, earlier_file);
        reverse_appends(&mut storage.files);
    }
    if let Some(systemd) = &mut config.systemd {
        fold_list(&mut systemd.units, |later, earlier| {
            concatenate(&mut later.dropins, earlier.dropins);
        });
        systemd
            .units
            .iter_mut()
            .flatten()
            .for_each(|unit| keep_first(&mut unit.dropins));
    }
    if let Some(passwd) = &mut config.passwd {
        fold_list(&mut passwd.users, |later, earlier| {
            concatenate(&mut later.ssh_authorized_keys, earlier.ssh_authorized_keys);
        });
        passwd
            .users
            .iter_mut()
            .flatten()
            .for_each(|user| keep_first(&mut user.ssh_authorized_keys));
    }
}

/// Walks the list backwards, and hands each earlier entry to the last one with its key.
fn fold_list<T: for<'a> Keyed<Key<'a> = &'a str>>(list: &mut Option<Vec<T>>, merge: fn(&mut T, T)) {
    let Some(list) = list else { return };
    let mut places = HashMap::new();
    for entry in std::mem::take(list).into_iter().rev() {
        let place = *places.entry(entry.key().to_owned()).or_insert(list.len());
        match list.get_mut(place) {
            Some(later) => merge(later, entry),
            None => list.push(entry),
        }
    }
}

fn reverse_appends(files: &mut Option<Vec<File>>) {
    for appends in files.iter_mut().flatten().flat_map(|file| &mut file.append) {
        appends.reverse();
    }
}

/// An append adds to what came before it. Anything else replaces that.
fn earlier_file(later: &mut File, earlier: File) {
    if later.contents.is_some() {
        return;
    }
    concatenate(&mut later.append, earlier.append);
    later.contents = earlier.contents;
    later.overwrite = earlier.overwrite;
    later.mode = later.mode.or(earlier.mode);
    later.user = later.user.take().or(earlier.user);
    later.group = later.group.take().or(earlier.group);
}

fn keep_first<T: for<'a> Keyed<Key<'a> = &'a str>>(list: &mut Option<Vec<T>>) {
    if let Some(list) = list {
        let mut seen = HashSet::new();
        list.retain(|entry| seen.insert(entry.key().to_owned()));
    }
}
