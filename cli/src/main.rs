//! The `kindling` command: arguments, wiring and printing.

mod boot_media;
mod butane_file;
mod client;
mod cluster;
mod command_line;
mod commands;
mod completion;
mod daemon;
mod input;
mod monitor;
mod name;
mod output;
mod outside_certificate;
mod selection;
mod snapshot;
mod watched;
mod webhook;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::{
    adoption, ca, check, crds, diff, explain, import, init, inspect, kargs, mcs, media, pointer,
    render, schema, secretgen, serve, tokens,
};
use crate::output::{Format, Outcome};
use crate::selection::Selection;

/// With the system's allocator, a sixth of the server's time goes to allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Gives every machine its own first-boot configuration.
#[derive(Parser)]
#[command(name = "kindling", version, max_term_width = 110)]
enum Command {
    /// Tell how a machine's boot is going and why it is stuck, or sum up the fleet
    Inspect(inspect::Args),
    /// Make a folder of manifests that serves as it is
    Init(init::Args),
    /// Print a BootConfig for each host of a CSV file or an agent-config.yaml
    Import(import::Args),
    /// Run the controller and the server over a folder of manifests, with no cluster
    Serve(serve::Args),
    /// Run the controller, which writes the user-data Secrets
    Secretgen(secretgen::Args),
    /// Run the server, which answers the pointers
    Mcs(mcs::Args),
    /// Find every problem in manifests or Ignition files
    Check(check::Args),
    /// Print a config as it is served
    Render(render::Args),
    /// Print the kernel arguments that give a machine its network before it fetches its config
    Kargs(kargs::Args),
    /// Show which object gave each file, unit and user, and which lost
    Explain(explain::Args),
    /// Show which machines would get different bytes, and how
    Diff(diff::Args),
    /// Print a machine's pointer. It holds the machine's token
    Pointer(Selection),
    /// Make a machine's initramfs archive or ISO, or its settings for a hypervisor
    Media(media::Args),
    /// Let machines that wait for approval boot
    Approve(Selection),
    /// Revive a machine's token, so that the pointer that it holds works again. A host with an installDevice is
    /// installed again at its next network boot
    Rearm(tokens::RearmArgs),
    /// Give a BootConfig a new token
    ReplaceToken(tokens::ReplaceArgs),
    /// Replace the CA, without stranding the pointers that carry the old one
    RotateCa(ca::RotateArgs),
    /// Show each CA, and the machines that may still hold it
    Ca(ca::ListArgs),
    /// Take over a pointer Secret, such as the installer's
    Adopt(Selection),
    /// Put an adopted Secret back as it was
    Release(Selection),
    /// Print Kindling's CustomResourceDefinitions
    Crds,
    /// Print the JSON Schema of Kindling's kinds, for editors
    Schema {
        /// Print the reference of their fields instead, as Markdown
        #[arg(long)]
        markdown: bool,
    },
    /// Print a script that completes commands and flags in a shell
    #[command(alias = "completion")]
    Completions {
        /// The shell to write the script for
        shell: clap_complete::Shell,
    },
    /// Print this program's version
    Version {
        /// The format to print
        #[arg(short, long, value_name = "FORMAT", default_value = "text")]
        output: Format,
        // kubectl takes this to leave out the server's version, which is never asked for here.
        #[arg(long = "client", hide = true)]
        _client: bool,
    },
}

/// kubectl runs a program of this name for `kubectl kindling`.
const PLUGIN_NAME: &str = "kubectl-kindling";

fn definition() -> clap::Command {
    command_line::with_common_flags(Command::command())
}

fn parse(plugin: bool) -> Command {
    let cli = if plugin {
        definition().bin_name("kubectl kindling")
    } else {
        definition()
    };
    let words = command_line::flags_after_command(&cli, std::env::args_os().collect());
    let matches = cli.get_matches_from(words);
    command_line::warn_of_unused_flags(&matches);
    Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

fn version(format: Format) -> Outcome {
    let value = serde_json::json!({"version": env!("CARGO_PKG_VERSION")});
    format.print(&value, || Command::command().render_version())
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "kindling", &mut script);
    output::data(script)
}

fn exit_code(outcome: Outcome) -> ExitCode {
    outcome.map_or_else(|error| output::fail(&error), |()| ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let program = std::env::args_os()
        .next()
        .map(PathBuf::from)
        .unwrap_or_default();
    // It fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    if program.ends_with(completion::PROGRAM_NAME) {
        return exit_code(completion::run(definition(), std::env::args_os().collect()));
    }
    let drop_in = program.ends_with(mcs::OPENSHIFT_NAME);
    let command = if drop_in {
        Command::Mcs(mcs::Args::parse())
    } else {
        parse(program.ends_with(PLUGIN_NAME))
    };
    let outcome = match command {
        Command::Init(args) => init::run(&args),
        Command::Import(args) => import::run(&args),
        Command::Serve(args) => serve::run(args),
        Command::Secretgen(args) => secretgen::run(args),
        Command::Mcs(args) => mcs::run(args, drop_in),
        Command::Check(args) => check::run(&args),
        Command::Render(args) => render::run(&args),
        Command::Kargs(args) => kargs::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Diff(args) => return diff::run(&args),
        Command::Pointer(args) => pointer::run(&args),
        Command::Media(args) => media::run(&args),
        Command::Approve(args) => tokens::approve(&args),
        Command::Rearm(args) => tokens::rearm(&args),
        Command::ReplaceToken(args) => tokens::replace(&args),
        Command::RotateCa(args) => ca::rotate(&args),
        Command::Ca(args) => ca::list(&args),
        Command::Adopt(args) => adoption::adopt(&args),
        Command::Release(args) => adoption::release(&args),
        Command::Crds => crds::run(),
        Command::Schema { markdown } => schema::run(markdown),
        Command::Inspect(args) => inspect::run(&args),
        Command::Completions { shell } => completions(shell),
        Command::Version { output, .. } => version(output),
    };
    exit_code(outcome)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_may_stand_before_the_command() {
        for (given, expected) in [
            ("-n ca inspect a", "inspect -n ca a"),
            (
                "--context=c -An x -oyaml inspect",
                "inspect --context=c -An x -oyaml",
            ),
            (
                "-A --state serve approve -- -a",
                "approve -A --state serve -- -a",
            ),
            ("--wait rotate-ca", "rotate-ca --wait"),
            (
                "--kubeconfig k mcs -v 2 start",
                "mcs start --kubeconfig k -v 2",
            ),
            ("--help inspect", "--help inspect"),
            ("-n x absent", "-n x absent"),
            ("-n", "-n"),
        ] {
            let words =
                |text: &str| Vec::from_iter(format!("kindling {text}").split(' ').map(Into::into));
            let arranged = command_line::flags_after_command(&definition(), words(given));
            assert_eq!(arranged, words(expected));
        }
    }

    #[test]
    fn the_flags_of_no_command_clash() {
        definition().debug_assert();
    }
}
