//! The names that a template can read.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use minijinja::value::{Enumerator, Object, ObjectExt, Serde};
use minijinja::{Error, ErrorKind, Value};

use super::misses::{Miss, Misses};
use crate::Pairs;
use crate::diagnostic::quoted;

/// What a label of a stand-in machine is taken to be. It is valid as a name, as a number and in an address.
const STAND_IN_LABEL: &str = "1";

/// One static address of a machine.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Address {
    /// The interface's name. It is empty if the layers do not tell.
    pub(crate) interface: String,
    pub(crate) ip: IpAddr,
    pub(crate) prefix: u8,
}

/// What a machine's templates are expanded with. A name whose field is `None` is undefined.
#[derive(Default)]
pub(crate) struct Variables<'a> {
    pub(crate) values: BTreeMap<String, serde_json::Value>,
    pub(crate) name: Option<&'a str>,
    pub(crate) namespace: &'a str,
    pub(crate) pool: Option<&'a str>,
    pub(crate) labels: Labels,
    pub(crate) host: Option<HostVariables<'a>>,
    pub(crate) hostname: Option<String>,
    /// It is `None` while `hostname` and `network` themselves are expanded.
    pub(crate) addresses: Option<Vec<Address>>,
}

pub(crate) struct HostVariables<'a> {
    pub(crate) name: &'a str,
    pub(crate) labels: Labels,
    pub(crate) provider_id: Option<&'a str>,
}

#[derive(Default)]
pub(crate) struct Labels {
    pub(crate) known: Pairs,
    /// Whether there may be others, as for a stand-in. A value is then made up for any that is read.
    pub(crate) has_others: bool,
}

/// A map of names that notes which are missed.
#[derive(Debug)]
struct Scope {
    path: &'static str,
    names: Arc<BTreeMap<String, Value>>,
    /// Whether every other name is made up.
    guesses: bool,
    misses: Arc<Misses>,
}

impl Variables<'_> {
    pub(super) fn context(&self, misses: &Arc<Misses>) -> Value {
        let scope = |path, names: Vec<(&str, Option<Value>)>, guesses| {
            let defined = names
                .into_iter()
                .filter_map(|(name, value)| Some((name.to_owned(), value?)));
            Some(Value::from_object(Scope {
                path,
                names: Arc::new(defined.collect()),
                guesses,
                misses: misses.clone(),
            }))
        };
        let labels = |path, labels: &Labels| {
            let names = labels
                .known
                .iter()
                .map(|(key, value)| (key, Some(text(value))));
            scope(path, names.collect(), labels.has_others)
        };
        let addresses = self.addresses.as_ref().map(|addresses| {
            let items = addresses.iter().filter_map(|address| {
                let names = vec![
                    ("interface", Some(text(&address.interface))),
                    ("ip", Some(address.ip.to_string().into())),
                    ("prefix", Some(address.prefix.into())),
                ];
                scope("machine.addresses[]", names, false)
            });
            Value::from_iter(items)
        });
        let first = self.addresses.iter().flatten().next();
        let provider_id = self.host.as_ref().and_then(|host| host.provider_id);
        let machine = vec![
            ("name", self.name.map(text)),
            ("namespace", Some(text(self.namespace))),
            ("pool", self.pool.map(text)),
            ("labels", labels("machine.labels", &self.labels)),
            ("providerID", provider_id.map(text)),
            ("hostname", self.hostname.as_deref().map(text)),
            ("ip", first.map(|address| address.ip.to_string().into())),
            ("addresses", addresses),
        ];
        let host = self.host.as_ref().and_then(|host| {
            let labels = labels("host.labels", &host.labels);
            let names = vec![("name", Some(text(host.name))), ("labels", labels)];
            scope("host", names, false)
        });
        let values = self
            .values
            .iter()
            .map(|(key, value)| (&**key, Some(Value::from(Serde(value)))));
        let root = vec![
            ("values", scope("values", values.collect(), false)),
            ("machine", scope("machine", machine, false)),
            ("host", host),
        ];
        scope("", root, false).unwrap_or_default()
    }
}

/// A folder has no API server to check its labels, so a control character is an error once a template reads it.
fn text(text: &str) -> Value {
    if text.contains(char::is_control) {
        let detail = format!("{} has a control character", quoted(text));
        return Error::new(ErrorKind::InvalidOperation, detail).into();
    }
    text.into()
}

impl Scope {
    fn look_up(&self, name: &str, is_read: bool) -> Option<Value> {
        let found = self.names.get(name).cloned();
        if found.is_none() && self.guesses {
            self.misses.guesses.fetch_add(1, Ordering::Relaxed);
            return Some(STAND_IN_LABEL.into());
        }
        // minijinja looks for a function here before it looks among its own.
        if found.is_none() && (self.path, name) != ("", "range") {
            self.misses.add(Miss {
                scope: self.path,
                name: name.chars().take(200).collect(),
                known: self.names.clone(),
                is_read,
            });
        }
        found
    }
}

impl Object for Scope {
    /// Both a subscript and `in` come here, and for `in` a miss is no mistake.
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.look_up(key.as_str()?, false)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        self.look_up(name, true)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.mapped_enumerator(|scope| Box::new(scope.names.keys().map(Value::from)))
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.names.len())
    }
}
