//! Data goes to standard output, and the rest to standard error.

use std::cell::Cell;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::manifest::to_yaml;
use serde::Serialize;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    Yaml,
}

impl Format {
    /// Prints `text` for people, or `value` for programs.
    pub(crate) fn print(
        self,
        value: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> io::Result<()> {
        data(match self {
            Self::Text => text(),
            Self::Json => format!("{:#}\n", serde_json::to_value(value)?),
            Self::Yaml => to_yaml(&serde_json::to_value(value)?),
        })
    }
}

/// `text` in an ANSI style, if standard output is a terminal and NO_COLOR does not object.
pub(crate) fn paint(style: &str, text: &str) -> String {
    let colour =
        io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    if colour && !style.is_empty() {
        format!("\x1b[{style}m{text}\x1b[0m")
    } else {
        text.into()
    }
}

/// Tells how far long work has come: at its start, at most once a second, and at its end.
pub(crate) struct Progress {
    what: &'static str,
    total: usize,
    /// When it last told, and how much was left.
    told: Cell<Option<(Instant, usize)>>,
}

impl Progress {
    pub(crate) fn new(what: &'static str, total: usize) -> Self {
        Self {
            what,
            total,
            told: Cell::new(None),
        }
    }

    pub(crate) fn tell(&self, left: usize) {
        let is_due = |(when, before): (Instant, usize)| {
            left != before && (left == 0 || when.elapsed() >= Duration::from_secs(1))
        };
        if self.total > 0 && self.told.get().is_none_or(is_due) {
            self.told.set(Some((Instant::now(), left)));
            note(format_args!(
                "{}: {} of {}",
                self.what,
                self.total.saturating_sub(left),
                self.total
            ));
        }
    }
}

/// Arguments that clap let through, but that do not fit together.
#[derive(Debug)]
pub(crate) struct Usage(pub(crate) String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// Unlike `print!`, it does not panic when the reader has seen enough, as `head` does.
pub(crate) fn data(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub(crate) fn note(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub(crate) fn fail(error: &anyhow::Error) -> ExitCode {
    note(format_args!("kindling: {}", OneLine(&error.to_string())));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

/// Such as `1 error` or `2 errors`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Rows in aligned columns, as kubectl prints them.
pub(crate) fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| Some(row.get(column)?.chars().count()))
            .max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{:width$}   ", OneLine(cell).to_string()));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}
