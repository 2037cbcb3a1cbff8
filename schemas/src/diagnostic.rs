//! What is wrong with an input, where, and how to fix it.

use std::fmt;

use serde::Serialize;

pub use crate::field_path::child;
use crate::{FieldPath, ObjectRef};

/// How much a problem matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The machine is not served.
    Error,
    /// The machine is served all the same.
    Warning,
}

/// One problem with one field of one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Diagnostic {
    /// Whether it stops a machine from being served.
    pub severity: Severity,
    /// The text of a [`Reason`](crate::Reason), which conditions, Events and metrics share.
    pub reason: &'static str,
    /// The object, such as `BootProfile lab/berlin`, or the file. It is empty until a caller names it.
    pub object: String,
    /// The field, such as `spec.config.storage.files[0].path`. It is empty for the object as a whole.
    pub field: String,
    /// What is wrong. It may quote a name or a path, but never a file's contents or a credential.
    pub message: String,
    /// The hint, which says in the imperative what to do about it.
    pub mend: String,
}

impl Diagnostic {
    /// Makes an error, which names no object yet.
    pub fn error(
        reason: impl Into<&'static str>,
        field: impl Into<String>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            severity: Severity::Error,
            reason: reason.into(),
            object: String::new(),
            field: field.into(),
            message: message.into(),
            mend: hint.into(),
        }
    }

    /// Makes a warning, which names no object yet.
    pub fn warning(
        reason: impl Into<&'static str>,
        field: impl Into<String>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::error(reason, field, message, hint)
        }
    }

    /// Returns whether it stops a machine from being served.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Returns what to do about the problem.
    pub fn hint(&self) -> &str {
        &self.mend
    }

    /// Returns the field, for comparing by segments.
    pub fn field_path(&self) -> FieldPath {
        self.field.as_str().into()
    }

    /// Returns the object. It is `None` if the problem is in a file, or if no caller has named the object yet.
    pub fn object_ref(&self) -> Option<ObjectRef> {
        ObjectRef::parse(&self.object)
    }

    /// Names the object, unless a caller nearer to the problem has done so.
    #[must_use]
    pub fn of(mut self, object: impl fmt::Display) -> Self {
        if self.object.is_empty() {
            self.object = object.to_string();
        }
        self
    }

    /// Makes the field relative to an enclosing one: `a[0]` under `spec` is `spec.a[0]`.
    #[must_use]
    pub fn under(mut self, parent: &str) -> Self {
        self.field = child(parent, &self.field);
        self
    }
}

/// It is one line whatever the user's text holds, because it goes into logs, conditions and HTTP bodies.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in [&self.object, &self.field] {
            if !part.is_empty() {
                write!(f, "{}: ", OneLine(part))?;
            }
        }
        write!(f, "{}", OneLine(&self.message))?;
        if !self.mend.is_empty() {
            write!(f, "; {}", OneLine(&self.mend))?;
        }
        Ok(())
    }
}

/// Returns whether this is a control character, or one of Unicode's separators of lines and paragraphs.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')
}

/// Shows text with its control characters escaped, so that it cannot add a line or drive a terminal.
pub struct OneLine<'a>(pub &'a str);

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if is_control(c) {
                write!(f, "{}", c.escape_default())
            } else {
                write!(f, "{c}")
            }
        })
    }
}

/// Returns whether any of them is an error.
pub fn has_errors(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(Diagnostic::is_error)
}

/// Returns the first few problems on one line of bounded length, for a condition, an Event or an HTTP body.
pub fn summary<'a>(problems: impl IntoIterator<Item = &'a Diagnostic>) -> String {
    const SHOWN: usize = 3;
    const CHARACTERS_EACH: usize = 600;
    let mut problems = problems.into_iter();
    let line = |problem: &Diagnostic| {
        problem
            .to_string()
            .chars()
            .take(CHARACTERS_EACH)
            .collect::<String>()
    };
    let mut lines: Vec<_> = problems.by_ref().take(SHOWN).map(line).collect();
    match problems.count() {
        0 => {}
        more => lines.push(format!("and {more} more, which `kindling check` lists")),
    }
    lines.join(" | ")
}

/// Quotes a user's text for a message. A long text is cut short, so that it cannot flood a condition.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Returns the known word that `typed` most likely misspells.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Computing the distance is quadratic in the length, and no known name is this long.
    if typed.len() > 253 {
        return None;
    }
    let typed = typed.to_lowercase();
    let allowed = (typed.len() / 3).clamp(1, 3);
    known
        .into_iter()
        .map(|word| (strsim::osa_distance(&typed, &word.to_lowercase()), word))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, word)| word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diagnostic_is_one_line_that_names_object_field_and_hint() {
        let problem = Diagnostic::error("Bad", "servers[0]", "\"a\nb\" is no name", "remove it")
            .under("spec.time")
            .of("BootProfile lab/ntp")
            .of("BootConfig lab/w-0");
        assert_eq!(
            problem.to_string(),
            r#"BootProfile lab/ntp: spec.time.servers[0]: "a\nb" is no name; remove it"#
        );
    }

    #[test]
    fn a_diagnostic_gives_back_the_object_that_it_was_given() {
        use crate::{Key, Reason, kind::Kind};
        let problem = || Diagnostic::error(Reason::Unused, "", "", "");
        for object in [
            ObjectRef::new(Kind::Secret, Key::new("lab", "a")),
            ObjectRef::new(Kind::Pool, Key::cluster("worker")),
        ] {
            assert_eq!(problem().of(&object).object_ref(), Some(object));
        }
        assert_eq!(problem().of("my hosts/a.yaml").object_ref(), None);
    }

    #[test]
    fn only_near_words_are_suggested() {
        assert_eq!(nearest("wroker", ["master", "worker"]), Some("worker"));
        assert_eq!(nearest("infra", ["master", "worker"]), None);
    }
}
