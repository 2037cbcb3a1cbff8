//! Completes a command line for `kubectl kindling`.
//!
//! kubectl runs a program named `kubectl_complete-kindling` with the words so far, of which the last is the one to
//! complete. It expects one candidate a line, and then Cobra's directive for the shell.

use std::ffi::OsString;

use clap::{Arg, Command, FromArgMatches};
use kindling_schemas::kinds::Kind;

use crate::command_line::{flag, flags_after_command};
use crate::output::{self, Outcome};
use crate::selection::Selection;
use crate::snapshot::Snapshot;

pub(crate) const PROGRAM_NAME: &str = "kubectl_complete-kindling";
const COMPLETE_FILES: &str = ":0";
const NO_FILES: &str = ":4";

/// The first word is the program's name.
pub(crate) fn run(root: Command, mut words: Vec<OsString>) -> Outcome {
    let start = if words.len() > 1 { words.pop() } else { None };
    let start = start.unwrap_or_default().to_string_lossy().into_owned();
    let previous = words.last().map(|word| word.to_string_lossy().into_owned());
    let words = flags_after_command(&root, words);
    // Building adds --help, and gives each flag its action.
    let mut built = root.clone();
    built.build();
    let mut command = &built;
    for word in words.iter().skip(1) {
        command = command.find_subcommand(word).unwrap_or(command);
    }
    let open_flag = previous.and_then(|word| flag(command, &word));
    let mut candidates = if let Some(flag) =
        open_flag.filter(|it| it.get_action().takes_values() && !it.is_require_equals_set())
    {
        values(flag)
    } else if start.starts_with('-') {
        let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
        Vec::from_iter(shown.filter_map(|arg| Some(format!("--{}", arg.get_long()?))))
    } else if command.has_subcommands() {
        Vec::from_iter(command.get_subcommands().map(|it| it.get_name().to_owned()))
    } else if flag(command, "--selector").is_some() {
        object_names(root, &words).unwrap_or_default()
    } else {
        command.get_positionals().flat_map(values).collect()
    };
    let directive = if candidates.is_empty() {
        COMPLETE_FILES
    } else {
        NO_FILES
    };
    candidates.retain(|candidate| candidate.starts_with(&start));
    candidates.push(directive.into());
    output::data(candidates.join("\n") + "\n")
}

fn values(arg: &Arg) -> Vec<String> {
    Vec::from_iter(
        arg.get_possible_values()
            .iter()
            .map(|value| value.get_name().to_owned()),
    )
}

/// Lists the objects that the command could be given. A failure only means that nothing is offered.
fn object_names(root: Command, words: &[OsString]) -> Option<Vec<String>> {
    let matches = root.ignore_errors(true).try_get_matches_from(words).ok()?;
    let (command, matches) = matches.subcommand()?;
    let selection = Selection::from_arg_matches(matches).ok()?;
    let kind = if ["adopt", "release"].contains(&command) {
        Kind::Secret
    } else {
        Kind::BootConfig
    };
    let session = selection.target.open().ok()?;
    let objects = selection
        .list(&mut Snapshot::of(&session).ok()?, &[kind])
        .ok()?;
    Some(Vec::from_iter(
        objects.iter().map(|it| it.key.name.to_string()),
    ))
}
