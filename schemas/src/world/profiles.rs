//! Finds the profiles of a machine without trying every selector.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::objects::Objects;
use crate::MultiMap;
use crate::kinds::{BootConfig, BootProfile, Object, Selector};
use crate::limits::MAX_PROBLEMS;
use crate::{Diagnostic, Key, Meta, Pairs, Reason};

/// The profiles of one namespace that require the same label.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Bucket {
    namespace: Arc<str>,
    /// The label's bearer, key and value. It is `None` for the profiles that require no label.
    label: Option<(Bearer, String, String)>,
}

/// The object whose labels a selector looks at.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bearer {
    Config,
    Host,
}

impl Bucket {
    fn new(meta: &Meta, label: Option<(Bearer, (&str, &str))>) -> Self {
        Self {
            namespace: meta.key.namespace.clone(),
            label: label.map(|(bearer, (key, value))| (bearer, key.into(), value.into())),
        }
    }
}

/// The profiles, each under one label that it requires.
#[derive(Default)]
pub(super) struct ProfileIndex {
    /// A profile is in one bucket for each value that its label may have.
    profiles: MultiMap<Bucket, Key>,
}

impl ProfileIndex {
    pub(super) fn replace(&mut self, key: &Key, new: Option<&Object<BootProfile>>) {
        // The earlier version must not count against a bucket.
        self.profiles.set(key, []);
        if let Some(profile) = new {
            self.profiles.set(key, self.emptiest_buckets(profile));
        }
    }

    /// A machine tries every profile in the buckets of its labels, so a label that many profiles require is avoided.
    fn emptiest_buckets(&self, profile: &Object<BootProfile>) -> Vec<Bucket> {
        let selectors = [
            (Bearer::Host, &profile.body.host_selector),
            (Bearer::Config, &profile.body.selector),
        ];
        let choices = selectors.into_iter().flat_map(|(bearer, selector)| {
            let labels = selector.iter().flat_map(Selector::required_labels);
            labels.map(move |(key, values)| {
                let bucket =
                    |value: &String| Bucket::new(&profile.meta, Some((bearer, (key, value))));
                Vec::from_iter(values.iter().map(bucket))
            })
        });
        let fullest = |buckets: &Vec<_>| buckets.iter().map(|it| self.profiles.count(it)).max();
        choices
            .filter(|buckets| !buckets.is_empty())
            .min_by_key(fullest)
            .unwrap_or_else(|| vec![Bucket::new(&profile.meta, None)])
    }

    /// Returns the profiles that select a BootConfig whose host has these labels, in the order of their names.
    pub(super) fn selecting(
        &self,
        objects: &Objects,
        config: &Meta,
        host: Option<&Pairs>,
    ) -> Vec<Arc<Object<BootProfile>>> {
        let own = config
            .labels
            .iter()
            .map(|label| Some((Bearer::Config, label)));
        let hosts = host
            .into_iter()
            .flat_map(Pairs::iter)
            .map(|label| Some((Bearer::Host, label)));
        let buckets = Vec::from_iter(
            own.chain(hosts)
                .chain([None])
                .map(|label| Bucket::new(config, label)),
        );
        let candidates = self
            .profiles
            .find(&buckets)
            .into_iter()
            .filter_map(|key| objects.get(key));
        candidates
            .filter(|profile| selects(profile, config, host))
            .collect()
    }
}

/// Returns whether a profile selects a BootConfig whose host has these labels.
pub(super) fn selects(profile: &Object<BootProfile>, config: &Meta, host: Option<&Pairs>) -> bool {
    let BootProfile {
        selector,
        host_selector,
        ..
    } = &profile.body;
    selector
        .as_ref()
        .is_none_or(|it| it.matches(&config.labels))
        && host_selector
            .as_ref()
            .is_none_or(|it| host.is_some_and(|labels| it.matches(labels)))
}

/// Returns an error for each of a BootConfig's `requiredProfiles` that is not among those `applied`.
pub(super) fn missing(
    objects: &Objects,
    config: &Object<BootConfig>,
    applied: &[Arc<Object<BootProfile>>],
) -> Vec<Diagnostic> {
    let applied: BTreeSet<_> = applied
        .iter()
        .map(|profile| &*profile.meta.key.name)
        .collect();
    let required = config.body.spec.required_profiles.iter().flatten();
    let missing = required
        .enumerate()
        .filter(|(_, name)| !applied.contains(name.as_str()));
    let error = |(index, name): (usize, &String)| {
        let (message, hint) = match objects.get::<BootProfile>(&config.meta.key.sibling(name)) {
            Some(profile) => (
                format!("{profile} does not select this machine"),
                "fix its selector, or the labels",
            ),
            None => (
                format!("there is no BootProfile {name:?} in this namespace"),
                "create it, or correct the name",
            ),
        };
        Diagnostic::error(
            Reason::ProfileMissing,
            format!("spec.requiredProfiles[{index}]"),
            message,
            hint,
        )
        .of(config)
    };
    missing.take(MAX_PROBLEMS + 1).map(error).collect()
}
