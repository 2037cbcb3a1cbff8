//! Ignition's rules for a config. The verdict must be the one that a machine would reach.

mod disks;
mod luks;
mod nodes;
mod resources;
mod unit_file;
mod units;
mod url;

use std::collections::HashSet;

use super::at::{At, quoted};
use super::merge::Keyed;
use super::types::{KernelArguments, Passwd};
use super::{Config, Spec};
use crate::Diagnostic;

pub(super) const DUPLICATE: &str = "Duplicate";

/// Checks a lifted or merged config.
pub fn validate(config: &Config) -> Vec<Diagnostic> {
    by_rules_of(Spec::LATEST, config)
}

pub(super) fn by_rules_of(spec: Spec, config: &Config) -> Vec<Diagnostic> {
    let mut check = Check {
        spec,
        diagnostics: Vec::new(),
    };
    let root = At::Root;
    check.ignition(&config.ignition, &root.key("ignition"));
    if let Some(arguments) = &config.kernel_arguments {
        check.kernel_arguments(arguments, &root.key("kernelArguments"));
    }
    if let Some(passwd) = &config.passwd {
        check.passwd(passwd, &root.key("passwd"));
    }
    let units = config
        .systemd
        .as_ref()
        .and_then(|systemd| systemd.units.as_deref())
        .unwrap_or_default();
    if let Some(storage) = &config.storage {
        let at = root.key("storage");
        check.nodes(storage, units, &at);
        check.disks(storage, &at);
        check.each(items(&storage.luks), &at.key("luks"), Check::luks);
    }
    check.units(units, &root.key("systemd").key("units"));
    check.diagnostics
}

struct Check {
    spec: Spec,
    diagnostics: Vec<Diagnostic>,
}

impl Check {
    fn error(
        &mut self,
        reason: &'static str,
        at: &At,
        message: impl Into<String>,
        mend: impl Into<String>,
    ) {
        self.diagnostics
            .push(Diagnostic::error(reason, at, message, mend));
    }

    fn warn(
        &mut self,
        reason: &'static str,
        at: &At,
        message: impl Into<String>,
        mend: impl Into<String>,
    ) {
        self.diagnostics
            .push(Diagnostic::warning(reason, at, message, mend));
    }

    fn missing(&mut self, at: &At, message: impl Into<String>, mend: impl Into<String>) {
        self.error("MissingField", at, message, mend);
    }

    fn conflict(&mut self, at: &At, message: impl Into<String>, mend: impl Into<String>) {
        self.error("ConflictingFields", at, message, mend);
    }

    /// Checks every entry of a list, and that none repeats the key of an earlier one.
    fn each<T: Keyed>(&mut self, list: &[T], at: &At, mut rule: impl FnMut(&mut Self, &T, &At)) {
        let mut seen = HashSet::with_capacity(list.len());
        for (i, entry) in list.iter().enumerate() {
            let at = at.index(i);
            // The key is not quoted, since it may be an SSH key or a data URL.
            if !seen.insert(entry.key()) {
                let message = format!("an earlier entry has the same {}", T::KEY);
                self.error(DUPLICATE, &at, message, "keep one of them");
            }
            rule(self, entry, &at);
        }
    }

    fn distinct<T: Keyed>(&mut self, list: &Option<Vec<T>>, at: &At) {
        self.each(items(list), at, |_, _, _| {});
    }

    fn path(&mut self, path: &str, at: &At) {
        if path.is_empty() {
            self.missing(at, "no path is given", "give an absolute path");
        } else if !path.starts_with('/') {
            self.error(
                "InvalidPath",
                at,
                format!("{} is not absolute", quoted(path)),
                "start it with /",
            );
        } else if path != "/"
            && path
                .split('/')
                .skip(1)
                .any(|part| matches!(part, "" | "." | ".."))
        {
            let message = format!("{} has an empty, . or .. part, or ends in /", quoted(path));
            self.error(
                "InvalidPath",
                at,
                message,
                format!("write {}", quoted(&clean(path))),
            );
        }
    }

    fn label_length(&mut self, label: &Option<String>, limit: usize, of: &str, at: &At) {
        if text(label).len() > limit {
            let message = format!(
                "{} is longer than the {limit} bytes of a {of} label",
                quoted(text(label))
            );
            self.error("InvalidLabel", &at.key("label"), message, "shorten it");
        }
    }

    fn kernel_arguments(&mut self, arguments: &KernelArguments, at: &At) {
        let mut seen = HashSet::new();
        for (key, list) in [
            ("shouldExist", &arguments.should_exist),
            ("shouldNotExist", &arguments.should_not_exist),
        ] {
            for (i, argument) in items(list).iter().enumerate() {
                if !seen.insert(argument) {
                    let message = "the argument is already in shouldExist or shouldNotExist";
                    self.error(DUPLICATE, &at.key(key).index(i), message, "list it once");
                }
            }
        }
    }

    fn passwd(&mut self, passwd: &Passwd, at: &At) {
        self.distinct(&passwd.groups, &at.key("groups"));
        self.each(items(&passwd.users), &at.key("users"), |check, user, at| {
            check.distinct(&user.groups, &at.key("groups"));
            check.distinct(&user.ssh_authorized_keys, &at.key("sshAuthorizedKeys"));
        });
    }
}

fn items<T>(list: &Option<Vec<T>>) -> &[T] {
    list.as_deref().unwrap_or_default()
}

fn text(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

fn filled(value: &Option<String>) -> bool {
    !text(value).is_empty()
}

/// An absolute path with its empty, `.` and `..` parts resolved.
pub(super) fn clean(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}
