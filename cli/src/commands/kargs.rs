//! `kindling kargs`

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use kindling_render::early;

use super::Outcome;
use crate::input::{self, InputArgs};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The BootConfig or Machine
    #[arg(long, value_name = "[NS/]NAME")]
    machine: String,
    /// Write NetworkManager keyfiles for coreos-installer into this folder, in place of the arguments
    #[arg(long, value_name = "DIR")]
    keyfiles: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let (folder, machine) = args.input.read(Some(&args.machine))?;
    // A file that cannot be read may hold one of the machine's profiles.
    input::require_whole(&folder)?;
    let config = input::boot_config(&folder.world, &machine.unwrap_or_default())?;
    let inputs = folder.world.inputs(config);
    if let Some(dir) = &args.keyfiles {
        let files = input::accept(&folder, early::keyfiles(&inputs))?;
        if files.is_empty() {
            bail!(
                "{} has no keyfiles; describe its network in spec.network",
                inputs.config
            );
        }
        write(dir, &files).with_context(|| format!("cannot write to {}", dir.display()))
    } else {
        let line = input::accept(&folder, early::kernel_arguments(&inputs))?;
        output::data(line + "\n")
    }
}

/// Writes the keyfiles, and prints the path of each.
fn write(dir: &Path, files: &BTreeMap<String, String>) -> Outcome {
    fs::create_dir_all(dir)?;
    for (name, text) in files {
        let path = dir.join(name);
        let mut file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&path)?;
        // A file that was there keeps its old mode.
        file.set_permissions(Permissions::from_mode(0o600))?;
        file.write_all(text.as_bytes())?;
        output::data(format!("{}\n", path.display()))?;
    }
    for entry in fs::read_dir(dir)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".nmconnection") && !files.contains_key(&name) {
            output::note(format_args!(
                "warning: {name:?} in that folder is not this machine's; remove it"
            ));
        }
    }
    Ok(())
}
