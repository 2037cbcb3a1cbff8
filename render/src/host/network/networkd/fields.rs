//! Reads an entry's fields and remembers which, so that every other one can be refused.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use kindling_schemas::Reason;
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::StateEntry;
use serde_json::Value;

use crate::host::network::decode::children;
use crate::host::syntax::is_alphanumeric_or;

pub(super) const U32: RangeInclusive<i64> = 0..=u32::MAX as i64;
pub(super) const NONZERO_U32: RangeInclusive<i64> = 1..=u32::MAX as i64;

/// An entry, and the places in it that have been read. A value counts as read only if it is one that can be
/// translated.
pub(super) struct Fields<'a> {
    pub(super) entry: &'a StateEntry,
    read: RefCell<HashSet<String>>,
}

impl<'a> Fields<'a> {
    pub(super) fn of(entry: &'a StateEntry) -> Self {
        Self {
            entry,
            read: RefCell::default(),
        }
    }

    /// Counts a place as read, with all that is inside it.
    pub(super) fn accept(&self, at: &str) {
        self.read.borrow_mut().insert(at.into());
    }

    fn take<T>(&self, at: &str, value: Option<T>) -> Option<T> {
        value.inspect(|_| self.accept(at))
    }

    pub(super) fn parsed<T>(
        &self,
        at: &str,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Option<T> {
        self.take(at, self.entry.text(at).and_then(parse))
    }

    /// Reads text that means only itself to networkd: no space, line break, specifier, glob or negation.
    pub(super) fn text(&self, at: &str) -> Option<&'a str> {
        self.parsed(at, |text| {
            (!text.is_empty() && is_alphanumeric_or(text, "-_.:")).then_some(text)
        })
    }

    pub(super) fn word(&self, at: &str, words: &[&'static str]) -> Option<&'static str> {
        self.parsed(at, |text| words.iter().copied().find(|word| *word == text))
    }

    /// Reads one of the words, given as itself or as its position, which is the kernel's number for it.
    pub(super) fn choice(&self, at: &str, words: &[&'static str]) -> Option<&'static str> {
        let numbered = || {
            words
                .get(usize::try_from(self.entry.number(at)?).ok()?)
                .copied()
        };
        self.word(at, words).or_else(|| self.take(at, numbered()))
    }

    pub(super) fn flag(&self, at: &str) -> Option<bool> {
        self.take(at, self.entry.flag(at))
    }

    pub(super) fn number(&self, at: &str, range: RangeInclusive<i64>) -> Option<i64> {
        let number = self.entry.number(at);
        self.take(at, number.filter(|number| range.contains(number)))
    }

    /// Counts a switch as read if it has its default.
    pub(super) fn default_flag(&self, at: &str, default: bool) {
        self.take(at, self.entry.flag(at).filter(|flag| *flag == default));
    }

    /// Counts a value as read if it is one of these spellings of its default, in any letter case.
    pub(super) fn default_value(&self, at: &str, spellings: &[&str]) {
        let is_default = |value: &String| spellings.iter().any(|it| it.eq_ignore_ascii_case(value));
        self.take(at, self.entry.spelling(at).filter(is_default));
    }

    /// The number just below the range is NMState's way to ask for the default.
    pub(super) fn number_or_default(&self, at: &str, range: RangeInclusive<i64>) -> Option<i64> {
        self.number(at, range.start() - 1..=*range.end())
            .filter(|number| range.contains(number))
    }

    pub(super) fn refuse(&self, report: &mut Report, at: &str, message: &str, hint: &str) {
        self.accept(at);
        report.add(
            self.entry
                .origin(at)
                .error(Reason::UnsupportedOnFlatcar, message, hint),
        );
    }

    pub(super) fn refuse_unread(&self, report: &mut Report) {
        self.refuse_unread_in(&self.entry.value, "", report);
    }

    fn refuse_unread_in(&self, value: &Value, at: &str, report: &mut Report) {
        if self.read.borrow().contains(at) {
            return;
        }
        match value {
            Value::Null => {}
            Value::String(text) if text.is_empty() => {}
            Value::Array(_) | Value::Object(_) => {
                for (step, item) in children(value) {
                    self.refuse_unread_in(item, &format!("{at}/{step}"), report);
                }
            }
            _ => self.refuse(
                report,
                at,
                "this field, or this value of it, has no translation for Flatcar's networkd",
                "remove it, or write the networkd file yourself under ignition",
            ),
        }
    }
}
