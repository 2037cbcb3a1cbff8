//! Finds the profiles of a machine without trying every selector.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::World;
use crate::kinds::{BootConfig, BootProfile, Object};
use crate::limits::MAX_PROBLEMS;
use crate::{Diagnostic, Key, Meta, Pairs};

/// The namespace, and a label that the profile requires. Profiles that require none share a bucket.
type Bucket = (Arc<str>, Option<(Bearer, String, String)>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Bearer {
    Config,
    Host,
}

#[derive(Default)]
pub(super) struct ProfileIndex(HashMap<Bucket, BTreeSet<Key>>);

impl ProfileIndex {
    pub(super) fn replace(
        &mut self,
        old: Option<&Object<BootProfile>>,
        new: Option<&Object<BootProfile>>,
    ) {
        if let Some(old) = old {
            let bucket = bucket(old);
            if let Some(keys) = self.0.get_mut(&bucket)
                && keys.remove(&old.meta.key)
                && keys.is_empty()
            {
                self.0.remove(&bucket);
            }
        }
        if let Some(new) = new {
            self.0
                .entry(bucket(new))
                .or_default()
                .insert(new.meta.key.clone());
        }
    }
}

fn bucket(profile: &Object<BootProfile>) -> Bucket {
    let selectors = [
        (Bearer::Host, &profile.body.host_selector),
        (Bearer::Config, &profile.body.selector),
    ];
    let label = selectors.into_iter().find_map(|(bearer, selector)| {
        selector
            .as_ref()?
            .first_label()
            .map(|(key, value)| (bearer, key.into(), value.into()))
    });
    (profile.meta.key.namespace.clone(), label)
}

fn selects(profile: &Object<BootProfile>, config: &Meta, host: Option<&Pairs>) -> bool {
    profile
        .body
        .selector
        .as_ref()
        .is_none_or(|selector| selector.matches(&config.labels))
        && profile
            .body
            .host_selector
            .as_ref()
            .is_none_or(|it| host.is_some_and(|labels| it.matches(labels)))
}

impl World {
    /// In the order of their names.
    pub(super) fn profiles_of(
        &self,
        config: &Meta,
        host: Option<&Pairs>,
    ) -> Vec<Arc<Object<BootProfile>>> {
        let bearers = [(Bearer::Config, &config.labels)]
            .into_iter()
            .chain(host.map(|it| (Bearer::Host, it)));
        let labels = bearers.flat_map(|(bearer, labels)| {
            labels
                .iter()
                .map(move |(k, v)| Some((bearer, k.into(), v.into())))
        });
        let buckets = labels
            .chain([None])
            .map(|label| (config.key.namespace.clone(), label));
        let keys: BTreeSet<_> = buckets
            .filter_map(|bucket| self.profiles.0.get(&bucket))
            .flatten()
            .collect();
        keys.into_iter()
            .filter_map(|key| self.get(key))
            .filter(|profile| selects(profile, config, host))
            .collect()
    }

    pub(super) fn missing_profiles(
        &self,
        config: &Object<BootConfig>,
        applied: &[Arc<Object<BootProfile>>],
    ) -> Vec<Diagnostic> {
        let required = config
            .body
            .spec
            .required_profiles
            .iter()
            .flatten()
            .enumerate();
        let applied: BTreeSet<_> = applied
            .iter()
            .map(|profile| &*profile.meta.key.name)
            .collect();
        let missing = required.filter(|(_, name)| !applied.contains(name.as_str()));
        let report = |(index, name): (usize, &String)| {
            let (message, mend) = match self.get::<BootProfile>(&config.meta.key.sibling(name)) {
                Some(profile) => (
                    format!("{profile} does not select this machine"),
                    "mend its selector, or the labels",
                ),
                None => (
                    format!("there is no BootProfile {name:?} in this namespace"),
                    "create it, or correct the name",
                ),
            };
            Diagnostic::error(
                "ProfileMissing",
                format!("spec.requiredProfiles[{index}]"),
                message,
                mend,
            )
            .of(config)
        };
        missing.take(MAX_PROBLEMS + 1).map(report).collect()
    }

    /// May name too many: past a few profiles, it is cheaper to name their whole namespace.
    pub(super) fn users_of_profiles(&self, profiles: &[Arc<Object<BootProfile>>]) -> Vec<Key> {
        const FEW: usize = 8;
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for profile in profiles {
            by_namespace
                .entry(&*profile.meta.key.namespace)
                .or_default()
                .push(profile);
        }
        let mut users = Vec::new();
        for (namespace, profiles) in by_namespace {
            let uses = |config: &Object<BootConfig>| {
                let host = self.host_labels(config);
                profiles.len() > FEW || profiles.iter().any(|p| selects(p, &config.meta, host))
            };
            let configs = self
                .in_namespace::<BootConfig>(namespace)
                .filter(|config| config.body.spec.required_profiles.is_some() || uses(config));
            users.extend(configs.map(|config| config.meta.key.clone()));
        }
        users
    }
}
