//! What makes every command take its flags as kubectl does.

use std::ffi::OsString;

use clap::{Arg, ArgGroup, ArgMatches, Command, Id};

use crate::output;

/// The flags that kubectl takes with any command, so that an alias or a script may always give them.
const COMMON_FLAGS: [(&str, Option<char>); 3] = [
    ("kubeconfig", None),
    ("context", None),
    ("namespace", Some('n')),
];
/// These would change another installation than the one that such a flag names, so they refuse it.
const STRICT_COMMANDS: [&str; 4] = ["serve", "secretgen", "mcs", "rotate-ca"];
/// The group of the common flags that a command has no use for.
const UNUSED: &str = "unused";

/// Lets each command take the common flags, and lets the last of a repeated flag win.
pub(crate) fn with_common_flags(root: Command) -> Command {
    root.args_override_self(true)
        .mut_subcommands(|mut command| {
            if STRICT_COMMANDS.contains(&command.get_name()) {
                return command;
            }
            command = command.group(ArgGroup::new(UNUSED).multiple(true));
            for (long, short) in COMMON_FLAGS {
                if flag(&command, &format!("--{long}")).is_none() {
                    let unused = Arg::new(long).long(long).short(short).group(UNUSED);
                    command = command.arg(unused.hide(true));
                }
            }
            command
        })
}

/// Names each common flag that was given to a command which has no use for it.
pub(crate) fn warn_of_unused_flags(matches: &ArgMatches) {
    let Some((name, matches)) = matches.subcommand() else {
        return;
    };
    let unused = matches.try_get_many::<Id>(UNUSED).ok().flatten();
    for flag in unused.into_iter().flatten() {
        output::note(format_args!("warning: --{flag} has no effect on `{name}`"));
    }
}

/// Moves the flags that stand before the command to just after it. The first word is the program's name.
pub(crate) fn flags_after_command(root: &Command, words: Vec<OsString>) -> Vec<OsString> {
    let (mut command, mut rest) = (root, words.iter());
    let (mut arranged, mut flags) = (Vec::from_iter(rest.next()), Vec::new());
    while command.has_subcommands() {
        let Some((word, text)) = rest.next().map(|word| (word, word.to_string_lossy())) else {
            return words;
        };
        if let Some(subcommand) = command.find_subcommand(word) {
            command = subcommand;
            arranged.push(word);
        } else if text.starts_with('-')
            && !["--", "-h", "--help", "-V", "--version"].contains(&&*text)
        {
            flags.push(word);
            if awaits_value(root, &text) {
                flags.extend(rest.next());
            }
        } else {
            return words;
        }
    }
    arranged
        .into_iter()
        .chain(flags)
        .chain(rest)
        .cloned()
        .collect()
}

/// Returns the command's flag that is written as `--long` or `-s`.
pub(crate) fn flag<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command
        .get_arguments()
        .find(|arg| match word.strip_prefix("--") {
            Some(long) => arg
                .get_long_and_visible_aliases()
                .is_some_and(|names| names.contains(&long)),
            None => arg
                .get_short()
                .is_some_and(|short| word == format!("-{short}")),
        })
}

/// Returns whether the next word is this one's value. In `-An`, it is that of the last letter.
fn awaits_value(root: &Command, word: &str) -> bool {
    if word.starts_with("--") {
        return needs_value(root, word);
    }
    let mut letters = word.chars().skip(1);
    letters.any(|letter| needs_value(root, &format!("-{letter}"))) && letters.next().is_none()
}

fn needs_value(command: &Command, word: &str) -> bool {
    let is_needed = |arg: &Arg| {
        arg.get_action().takes_values()
            && arg
                .get_num_args()
                .is_none_or(|range| range.min_values() > 0)
    };
    flag(command, word).is_some_and(is_needed)
        || command.get_subcommands().any(|it| needs_value(it, word))
}
