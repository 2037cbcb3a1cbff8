//! The checks that entries of every kind need.

use std::ops::RangeInclusive;

use derive_more::{Deref, DerefMut};
use kindling_schemas::diagnostic::quoted;
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::{StateEntry, is_plain_name};

/// An entry while it is being checked, and the report that takes its problems.
#[derive(Deref, DerefMut)]
pub(super) struct Checker<'a> {
    #[deref]
    #[deref_mut]
    pub(super) entry: &'a mut StateEntry,
    pub(super) report: &'a mut Report,
}

impl Checker<'_> {
    /// Reports an error at a place, unless an earlier check has.
    pub(super) fn refuse(&mut self, at: &str, message: impl Into<String>, hint: impl Into<String>) {
        if self.entry.mark_refused(at) {
            self.entry.report_error(self.report, at, message, hint);
        }
    }

    /// Reports a warning at a place.
    pub(super) fn warn(&mut self, at: &str, message: impl Into<String>, hint: &str) {
        self.entry.warn(self.report, at, message, hint);
    }

    /// Refuses a place that has no value.
    pub(super) fn require(&mut self, at: &str, hint: &str) {
        if !self.has(at) {
            self.refuse(at, "this field is missing", hint);
        }
    }

    /// Refuses a string that is not valid, and says that it is not `what`, such as "a hostname".
    pub(super) fn check_text(
        &mut self,
        at: &str,
        is_valid: impl Fn(&str) -> bool,
        what: &str,
        hint: &str,
    ) {
        if let Some(text) = self.text(at).filter(|text| !is_valid(text)) {
            self.refuse(at, format!("{} is not {what}", quoted(text)), hint);
        }
    }

    /// Refuses a string that is none of the words.
    pub(super) fn check_word(&mut self, at: &str, words: &[&str]) {
        let hint = format!("write one of {}", words.join(", "));
        let is_known = |text: &str| words.contains(&text);
        self.check_text(at, is_known, "a known value", &hint);
    }

    /// Refuses a value that is not a whole number in the range. An absent one passes.
    pub(super) fn limit(&mut self, at: &str, range: RangeInclusive<i64>) {
        if self.get(at).is_some_and(|value| !value.is_null())
            && !self
                .number(at)
                .is_some_and(|number| range.contains(&number))
        {
            let hint = format!(
                "give a whole number from {} to {}",
                range.start(),
                range.end()
            );
            self.refuse(at, "the value is out of range", hint);
        }
    }

    /// Checks the name of an interface at a place, if there is one.
    pub(super) fn check_name(&mut self, at: &str) {
        // The kernel never sees the name of an interface that is matched by MAC.
        let limit = if at == "/name" && self.is_matched_by_mac() {
            64
        } else {
            15
        };
        if let Some(name) = self.text(at).filter(|name| !is_plain_name(name, limit)) {
            let message = format!("{} cannot name an interface", quoted(name));
            self.refuse(
                at,
                message,
                format!("use at most {limit} letters, digits, hyphens, underscores and dots"),
            );
        }
    }

    /// `nmstatectl show` prints an empty string for a value that is not set.
    pub(super) fn remove_if_empty(&mut self, at: &str) {
        if self.text(at) == Some("") {
            self.remove(at);
        }
    }
}
