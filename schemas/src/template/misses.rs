//! The names that a template has looked for in vain.
//!
//! minijinja's error does not say which name is undefined. And even when it is strict, it takes an undefined
//! argument of a filter for an absent one. So each miss is noted here, until `default` or `is defined` accounts for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use minijinja::value::Rest;
use minijinja::{Environment, State, Value};
use parking_lot::Mutex;

use crate::diagnostic::{child, nearest};

#[derive(Debug, Default)]
pub(super) struct Misses {
    open: Mutex<Vec<Miss>>,
    /// How many times a label of a stand-in has been made up.
    pub(super) guesses: AtomicUsize,
}

#[derive(Debug)]
pub(super) struct Miss {
    pub(super) scope: &'static str,
    pub(super) name: String,
    pub(super) known: Arc<BTreeMap<String, Value>>,
    /// Whether the template surely wanted the value, and did not just ask whether there is one.
    pub(super) is_read: bool,
}

impl Misses {
    pub(super) fn add(&self, miss: Miss) {
        self.open.lock().push(miss);
    }

    /// Forgets the misses, and returns the first name that was read, or else the last that was looked for.
    pub(super) fn take(&self) -> Option<Miss> {
        let mut open = std::mem::take(&mut *self.open.lock());
        match open.iter().position(|miss| miss.is_read) {
            Some(first) => Some(open.swap_remove(first)),
            None => open.pop(),
        }
    }

    /// Replaces the filter and the tests that are meant for undefined values with ones that account for the miss.
    pub(super) fn watch(self: &Arc<Self>, environment: &mut Environment<'_>) {
        for (name, wanted) in [("defined", false), ("undefined", true)] {
            let misses = self.clone();
            environment.add_test(name, move |value: &Value| {
                if value.is_undefined() {
                    misses.open.lock().pop();
                }
                value.is_undefined() == wanted
            });
        }
        for name in ["default", "d"] {
            let misses = self.clone();
            environment.add_filter(
                name,
                move |state: &State, value: &Value, rest: Rest<Value>| {
                    let lacks_default = rest.first().is_some_and(Value::is_undefined);
                    let result = minijinja::filters::default(state, value, rest);
                    // If both are undefined, the default's miss is the later one, and it stays open.
                    let later = usize::from(value.is_undefined() && lacks_default);
                    let mut open = misses.open.lock();
                    if (value.is_undefined() || lacks_default)
                        && let Some(index) = open.len().checked_sub(1 + later)
                    {
                        open.remove(index);
                    }
                    result
                },
            );
        }
    }
}

impl Miss {
    /// Returns the name with those of its scopes, such as `values.rack`.
    pub(super) fn path(&self) -> String {
        child(self.scope, &self.name)
    }

    pub(super) fn hint(&self) -> String {
        let known = || self.known.keys().map(String::as_str);
        let is_early = !self.known.contains_key("addresses");
        let is_cut = |name: &&str| {
            name.strip_prefix(&self.name)
                .is_some_and(|rest| rest.starts_with(['-', '.', '/', ' ']))
        };
        if let Some(name) = known().find(is_cut).filter(|_| self.is_read) {
            return format!("write {}[{name:?}]", self.scope);
        }
        match (self.scope, self.name.as_str()) {
            ("machine", "hostname" | "ip" | "addresses") if is_early => {
                "hostname and network cannot use it, since it comes from them; use a value"
            }
            ("machine", "name") => {
                "a shared BootConfig is for many machines; select only those with a BootConfig of their own"
            }
            ("machine", "hostname") => "set hostname in a layer, or use machine.name",
            ("machine", "ip") => "give the machine a static address",
            ("machine", "pool") => "give the machine a pool, or add | default(...)",
            ("machine", "providerID") | ("", "host") => {
                "only a machine that was given a BareMetalHost or Hardware has it"
            }
            ("values", "y" | "n" | "yes" | "no" | "on" | "off") => {
                "give it under values with its name in quotes, since YAML reads that word as true or false"
            }
            (scope, name) => match nearest(name, known()) {
                Some(meant) => return format!("write {}, or give it a value", child(scope, meant)),
                None if scope == "values" => "give it under values in a layer, or add | default(...)",
                None if scope.ends_with("labels") => "add the label, or add | default(...)",
                None if scope.is_empty() => {
                    "start with values, machine or host, or keep the text with {% raw %} and {% endraw %}"
                }
                None => return format!("use one of {}", Vec::from_iter(known()).join(", ")),
            },
        }
        .into()
    }
}
