//! The collector of diagnostics, and the rules that several sections of a config share.

use std::collections::HashSet;

use ignition_config::v3_6::{KernelArguments, Passwd};

use crate::diagnostic::quoted;
use crate::ignition::at::At;
use crate::ignition::merge::Keyed;
use crate::ignition::spec::Spec;
use crate::{Diagnostic, Reason};

/// One pass over a config. The check of its shape, and the rules of each section, are methods in their own modules.
pub(crate) struct Check {
    pub(crate) spec: Spec,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl Check {
    pub(super) fn error(
        &mut self,
        reason: Reason,
        at: &At,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.diagnostics
            .push(Diagnostic::error(reason, at, message, hint));
    }

    pub(crate) fn warn(
        &mut self,
        reason: Reason,
        at: &At,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.diagnostics
            .push(Diagnostic::warning(reason, at, message, hint));
    }

    pub(super) fn missing(&mut self, at: &At, message: impl Into<String>, hint: impl Into<String>) {
        self.error(Reason::MissingField, at, message, hint);
    }

    pub(super) fn conflict(
        &mut self,
        at: &At,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.error(Reason::ConflictingFields, at, message, hint);
    }

    /// Checks every entry of a list, and that none repeats the key of an earlier one.
    pub(super) fn each<T: Keyed>(
        &mut self,
        list: &Option<Vec<T>>,
        at: &At,
        mut rule: impl FnMut(&mut Self, &T, &At),
    ) {
        let mut seen = HashSet::with_capacity(items(list).len());
        for (at, entry) in at.entries(list) {
            // The key is not quoted, since it may be an SSH key or a data URL.
            if !seen.insert(entry.key()) {
                let message = format!("an earlier entry has the same {}", T::KEY);
                self.error(Reason::Duplicate, &at, message, "keep one of them");
            }
            rule(self, entry, &at);
        }
    }

    /// Checks only that no entry repeats the key of an earlier one.
    pub(super) fn distinct<T: Keyed>(&mut self, list: &Option<Vec<T>>, at: &At) {
        self.each(list, at, |_, _, _| {});
    }

    pub(super) fn path(&mut self, path: &str, at: &At) {
        if path.is_empty() {
            self.missing(at, "no path is given", "give an absolute path");
        } else if !path.starts_with('/') {
            self.error(
                Reason::InvalidPath,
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
                Reason::InvalidPath,
                at,
                message,
                format!("write {}", quoted(&clean(path))),
            );
        }
    }

    pub(super) fn label_length(&mut self, label: &Option<String>, limit: usize, of: &str, at: &At) {
        if text(label).len() > limit {
            let message = format!(
                "{} is longer than the {limit} bytes of a {of} label",
                quoted(text(label))
            );
            self.error(
                Reason::InvalidLabel,
                &at.key("label"),
                message,
                "shorten it",
            );
        }
    }

    pub(super) fn kernel_arguments(&mut self, arguments: &KernelArguments, at: &At) {
        let mut seen = HashSet::new();
        for (key, list) in [
            ("shouldExist", &arguments.should_exist),
            ("shouldNotExist", &arguments.should_not_exist),
        ] {
            for (at, argument) in at.key(key).entries(list) {
                if !seen.insert(argument) {
                    let message = "the argument is already in shouldExist or shouldNotExist";
                    self.error(Reason::Duplicate, &at, message, "list it once");
                }
            }
        }
    }

    pub(super) fn passwd(&mut self, passwd: &Passwd, at: &At) {
        self.distinct(&passwd.groups, &at.key("groups"));
        self.each(&passwd.users, &at.key("users"), |check, user, at| {
            check.distinct(&user.groups, &at.key("groups"));
            check.distinct(&user.ssh_authorized_keys, &at.key("sshAuthorizedKeys"));
        });
    }
}

pub(super) fn items<T>(list: &Option<Vec<T>>) -> &[T] {
    list.as_deref().unwrap_or_default()
}

pub(super) fn text(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

/// Whether the text is given and not empty.
pub(super) fn filled(value: &Option<String>) -> bool {
    !text(value).is_empty()
}

/// Returns an absolute path with its empty, `.` and `..` parts resolved.
pub(crate) fn clean(path: &str) -> String {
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
