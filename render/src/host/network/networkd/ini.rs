//! The text of a networkd file.

use std::fmt::{self, Display};

/// Sections and keys stay in the order in which they were first set.
#[derive(Default)]
pub(super) struct Ini {
    sections: Vec<(&'static str, String)>,
}

impl Ini {
    /// Starts another section of a kind that may repeat.
    pub(super) fn begin(&mut self, section: &'static str) {
        self.sections.push((section, String::new()));
    }

    /// Adds a line to the last section of this name.
    pub(super) fn set(&mut self, section: &'static str, key: &str, value: impl Display) {
        let line = format!("{key}={value}\n");
        match self
            .sections
            .iter_mut()
            .rev()
            .find(|(name, _)| *name == section)
        {
            Some((_, lines)) => lines.push_str(&line),
            None => self.sections.push((section, line)),
        }
    }

    pub(super) fn set_some(
        &mut self,
        section: &'static str,
        key: &str,
        value: Option<impl Display>,
    ) {
        if let Some(value) = value {
            self.set(section, key, value);
        }
    }
}

impl Display for Ini {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("# Written by Kindling at first boot.\n")?;
        self.sections
            .iter()
            .try_for_each(|(name, lines)| write!(out, "\n[{name}]\n{lines}"))
    }
}
