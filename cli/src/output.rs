//! Data goes to standard output, and the rest to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::manifest::to_yaml;
use serde::Serialize;

/// What a command, or a step of one, returns. Its error decides the exit code, and is printed if it has not been yet.
pub(crate) type Outcome = anyhow::Result<()>;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Wide,
    Json,
    Yaml,
}

impl Format {
    /// Prints `text` for people, or `value` for programs.
    pub(crate) fn print(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Outcome {
        data(match self {
            Self::Text | Self::Wide => text(),
            Self::Json => format!("{:#}\n", serde_json::to_value(value)?),
            Self::Yaml => to_yaml(&serde_json::to_value(value)?),
        })
    }
}

/// The parameters of an ANSI escape sequence that sets the look of text.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Style(&'static str);

impl Style {
    pub(crate) const PLAIN: Self = Self("");
    pub(crate) const BOLD: Self = Self("1");
    pub(crate) const RED: Self = Self("31");
    pub(crate) const GREEN: Self = Self("32");
    pub(crate) const CYAN: Self = Self("36");
    pub(crate) const BOLD_RED: Self = Self("1;31");
    pub(crate) const BOLD_GREEN: Self = Self("1;32");
    pub(crate) const BOLD_YELLOW: Self = Self("1;33");

    /// Returns the text in this style, if standard output is a terminal and NO_COLOR is not set.
    pub(crate) fn paint(self, text: impl Display) -> String {
        let colour = io::stdout().is_terminal()
            && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        if colour && self != Self::PLAIN {
            format!("\x1b[{}m{text}\x1b[0m", self.0)
        } else {
            text.to_string()
        }
    }
}

/// An error for arguments that clap accepts, but that do not fit together. It exits with 2, as clap's do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) String);

/// The error of a command that has said what is wrong, so that only the exit code is left to give.
#[derive(Debug, thiserror::Error)]
#[error("the command failed")]
pub(crate) struct Reported;

/// Writes to standard output. Unlike `print!`, it does not panic when the reader has seen enough, as `head` does.
pub(crate) fn data(bytes: impl AsRef<[u8]>) -> Outcome {
    let mut out = io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

/// Writes a line to standard error.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Prints the error with its causes, unless it is [`Reported`], and returns the exit code for it.
pub(crate) fn fail(error: &anyhow::Error) -> ExitCode {
    if !error.is::<Reported>() {
        note(format_args!("kindling: {}", OneLine(&format!("{error:#}"))));
    }
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

/// Returns a phrase such as `1 error` or `2 errors`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Aligns the rows in columns, as kubectl does.
pub(crate) fn table(rows: impl IntoIterator<Item = impl AsRef<[String]>>) -> String {
    let rows = Vec::from_iter(rows);
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| Some(row.as_ref().get(column)?.chars().count()))
            .max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let mut text = String::new();
    for row in &rows {
        let cells = row.as_ref().iter().zip(&widths);
        let cells = cells.map(|(cell, width)| format!("{:width$}   ", OneLine(cell).to_string()));
        text += String::from_iter(cells).trim_end();
        text.push('\n');
    }
    text
}
