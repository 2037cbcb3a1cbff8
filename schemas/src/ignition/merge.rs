//! Merges configs as Ignition does.
//!
//! A field that the child sets wins. List entries with the same key are merged in the parent's
//! place, and the child's new entries follow. Lists of options and appends are concatenated.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use ignition_config::v3_6::*;

/// Merges `child` over `parent`. The result may be invalid even when both are valid.
pub fn merge(mut parent: Config, child: Config) -> Config {
    // Some lists share their keys: the child's entry in one removes the parent's from the others.
    if let (Some(old), Some(new)) = (&mut parent.storage, &child.storage) {
        displace(
            &mut old.files,
            keys(&new.directories).chain(keys(&new.links)),
        );
        displace(
            &mut old.directories,
            keys(&new.files).chain(keys(&new.links)),
        );
        displace(
            &mut old.links,
            keys(&new.files).chain(keys(&new.directories)),
        );
    }
    if let (Some(old), Some(new)) = (&mut parent.kernel_arguments, &child.kernel_arguments) {
        displace(&mut old.should_exist, keys(&new.should_not_exist));
        displace(&mut old.should_not_exist, keys(&new.should_exist));
    }
    parent.merge(child);
    parent
}

fn keys<T: Keyed>(list: &Option<Vec<T>>) -> impl Iterator<Item = T::Key<'_>> {
    list.iter().flatten().map(T::key)
}

fn displace<'a, T>(list: &mut Option<Vec<T>>, taken: impl Iterator<Item = &'a str>)
where
    T: for<'k> Keyed<Key<'k> = &'k str> + 'static,
{
    if let Some(list) = list {
        let taken: HashSet<&str> = taken.collect();
        list.retain(|entry| !taken.contains(entry.key()));
    }
}

pub(super) fn concatenate<T>(list: &mut Option<Vec<T>>, more: Option<Vec<T>>) {
    if let Some(more) = more {
        list.get_or_insert_default().extend(more);
    }
}

/// An entry of a list that is merged by key, and so may not repeat one.
pub(super) trait Keyed: 'static {
    type Key<'a>: Eq + Hash;
    /// What the key is called in a diagnostic.
    const KEY: &'static str;

    fn key(&self) -> Self::Key<'_>;

    /// Whether this entry of a child deletes the parent's.
    fn deletes(&self) -> bool {
        false
    }
}

macro_rules! keyed {
    ($($($type:ty),+ => $name:literal, |$entry:ident| $key:expr;)+) => {$($(
        impl Keyed for $type {
            type Key<'a> = &'a str;
            const KEY: &'static str = $name;

            fn key(&self) -> &str {
                let $entry = self;
                $key
            }
        }
    )+)+};
}

keyed! {
    String => "value", |text| text;
    File, Directory, Link => "path", |node| &node.path;
    Disk, Filesystem => "device", |entry| &entry.device;
    Raid, Luks, Unit, Dropin, User, Group => "name", |entry| &entry.name;
    Resource => "source", |resource| resource.source.as_deref().unwrap_or_default();
    Tang => "url", |tang| tang.url.as_deref().unwrap_or_default();
}

impl Keyed for HttpHeadersItem {
    type Key<'a> = &'a str;
    const KEY: &'static str = "name";

    fn key(&self) -> &str {
        &self.name
    }

    fn deletes(&self) -> bool {
        self.value.is_none()
    }
}

impl Keyed for Partition {
    type Key<'a> = (i64, Option<&'a str>);
    const KEY: &'static str = "number or label";

    fn key(&self) -> Self::Key<'_> {
        match self.number.unwrap_or(0) {
            0 => (0, self.label.as_deref()),
            number => (number, None),
        }
    }
}

trait Merge {
    fn merge(&mut self, child: Self);
}

impl<T: Merge> Merge for Option<T> {
    fn merge(&mut self, child: Self) {
        match (self, child) {
            (Some(parent), Some(child)) => parent.merge(child),
            (parent @ None, child) => *parent = child,
            (Some(_), None) => {}
        }
    }
}

impl<T: Merge + Keyed> Merge for Vec<T> {
    fn merge(&mut self, child: Self) {
        // The child is usually the shorter list, so it is the one indexed.
        let index: HashMap<_, _> = child
            .iter()
            .enumerate()
            .map(|(i, entry)| (entry.key(), i))
            .collect();
        let partners: Vec<_> = self
            .iter()
            .map(|entry| index.get(&entry.key()).copied())
            .collect();
        drop(index);
        let mut child: Vec<_> = child.into_iter().map(Some).collect();
        let mut partners = partners.into_iter();
        self.retain_mut(|entry| {
            match partners
                .next()
                .flatten()
                .and_then(|i| child.get_mut(i)?.take())
            {
                Some(partner) if partner.deletes() => false,
                Some(partner) => {
                    entry.merge(partner);
                    true
                }
                None => true,
            }
        });
        self.extend(child.into_iter().flatten());
    }
}

macro_rules! child_wins {
    ($($type:ty),+) => {$(
        impl Merge for $type {
            fn merge(&mut self, child: Self) {
                *self = child;
            }
        }
    )+};
}

child_wins!(String, i64, bool);

/// The pattern has no `..`, so a field left out here does not compile.
macro_rules! by_field {
    ($($type:ident { $($field:ident),+ $(; concatenate $($list:ident),+)? })+) => {$(
        impl Merge for $type {
            fn merge(&mut self, child: Self) {
                let Self { $($field,)+ $($($list,)+)? } = child;
                $(self.$field.merge($field);)+
                $($(concatenate(&mut self.$list, $list);)+)?
            }
        }
    )+};
}

by_field! {
    Config { ignition, kernel_arguments, passwd, storage, systemd }
    Ignition { config, proxy, security, timeouts, version }
    IgnitionConfig { merge, replace }
    Proxy { http_proxy, https_proxy, no_proxy }
    Security { tls }
    SecurityTls { certificate_authorities }
    Timeouts { http_response_headers, http_total }
    Resource { compression, http_headers, source, verification }
    HttpHeadersItem { name, value }
    Verification { hash }
    KernelArguments { should_exist, should_not_exist }
    Passwd { groups, users }
    Group { gid, name, password_hash, should_exist, system }
    User {
        gecos, groups, home_dir, name, no_create_home, no_log_init, no_user_group, password_hash,
        primary_group, shell, should_exist, ssh_authorized_keys, system, uid
    }
    Storage { directories, disks, files, filesystems, links, luks, raid }
    Directory { group, mode, overwrite, path, user }
    File { contents, group, mode, overwrite, path, user; concatenate append }
    Link { group, hard, overwrite, path, target, user }
    NodeUser { id, name }
    NodeGroup { id, name }
    Disk { device, partitions, wipe_table }
    Partition { guid, label, number, resize, should_exist, size_mib, start_mib, type_guid, wipe_partition_entry }
    Filesystem { device, format, label, path, uuid, wipe_filesystem; concatenate mount_options, options }
    Luks { cex, clevis, device, discard, key_file, label, name, open_options, uuid, wipe_volume; concatenate options }
    Cex { enabled }
    Clevis { custom, tang, threshold, tpm2 }
    ClevisCustom { config, needs_network, pin }
    Tang { advertisement, thumbprint, url }
    Raid { devices, level, name, spares; concatenate options }
    Systemd { units }
    Unit { contents, dropins, enabled, mask, name }
    Dropin { contents, name }
}
