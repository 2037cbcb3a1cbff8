//! `kindling import`

mod agent_config;
mod cells;
mod columns;
mod spreadsheet;
mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::kinds::Kind;
use kindling_schemas::manifest::{self, MAX_BYTES};
use kindling_schemas::{Diagnostic, limits};
use serde_json::{Map, Value, json};

use super::Outcome;
use crate::input;
use crate::output::{self, Reported, count};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV file with a `name` column, or OpenShift's agent-config.yaml; - is standard input
    file: PathBuf,
}

/// What a file was turned into. Its BootConfigs must not be used if any problem is an error.
#[derive(Default)]
struct Import {
    /// The BootConfigs, each as a YAML document.
    documents: Vec<String>,
    /// The names of the columns that became values.
    values: Vec<String>,
    problems: Vec<Diagnostic>,
}

impl Import {
    fn refused(problem: Diagnostic) -> Self {
        Self {
            problems: vec![problem],
            ..Self::default()
        }
    }

    fn add(&mut self, name: &str, labels: Map<String, Value>, spec: Map<String, Value>) {
        let mut metadata = json!({"name": name});
        if !labels.is_empty() {
            metadata["labels"] = labels.into();
        }
        self.documents.push(manifest::to_yaml(&json!({
            "apiVersion": Kind::BootConfig.api_version(),
            "kind": Kind::BootConfig.name(),
            "metadata": metadata,
            "spec": spec,
        })));
    }

    fn report(&mut self, problem: Diagnostic) {
        self.problems.push(problem);
        if self.problems.len() > 2 * limits::MAX_PROBLEMS {
            limits::truncate(&mut self.problems);
        }
    }
}

pub(crate) fn run(Args { file }: &Args) -> Outcome {
    let bytes = read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let mut import = convert(file, &bytes);
    limits::truncate(&mut import.problems);
    let problems = input::in_file(file, import.problems);
    input::report(None, &problems);
    ensure!(!has_errors(&problems), Reported);
    output::data(import.documents.join("---\n"))?;
    let imported = count(import.documents.len(), "BootConfig");
    match &import.values[..] {
        [] => output::note(imported),
        values => output::note(format_args!(
            "{imported}, with the values {}",
            values.join(", ")
        )),
    }
    Ok(())
}

/// Stops just past the size limit, so that decoding refuses the text.
fn read(file: &Path) -> io::Result<Vec<u8>> {
    let stream: Box<dyn Read> = if file == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(file)?)
    };
    let mut bytes = Vec::new();
    stream.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn convert(file: &Path, bytes: &[u8]) -> Import {
    let text = match manifest::decode_text(bytes) {
        Ok(text) => text,
        Err(mut fault) => {
            fault.diagnostic.mend += "; from a spreadsheet, choose \"CSV UTF-8\"";
            return Import::refused(*fault.diagnostic);
        }
    };
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let is_agent_config = match extension.to_str() {
        Some("yaml" | "yml" | "json") => true,
        Some("csv" | "tsv") => false,
        _ => text.contains(agent_config::KIND),
    };
    if is_agent_config {
        agent_config::import(bytes)
    } else {
        spreadsheet::import(&text)
    }
}
