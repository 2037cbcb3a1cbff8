//! `kindling media`

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use kindling_render::media::hypervisor::{self, Instructions};
use kindling_render::media::iso::{Layout, Overlay};
use kindling_render::media::{self, Medium};
use kindling_render::{Renderer, early};
use kindling_schemas::kinds::{BootConfig, Kind, inventory_kinds};
use kindling_schemas::resolve::network::is_plain_name;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, World};
use tempfile::NamedTempFile;

use super::Outcome;
use super::pointer::{self, Issued};
use crate::client::Client;
use crate::input;
use crate::output::{self, Usage, count};
use crate::selection::Selection;
use crate::snapshot::Snapshot;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to make
    #[arg(long)]
    format: Format,
    /// The CoreOS live ISO to copy, for --format iso
    #[arg(long, value_name = "FILE", required_if_eq("format", "iso"))]
    iso: Option<PathBuf>,
    /// The file to write, with mode 0600. Default: NAME.pointer.ign for qemu and proxmox; standard output for vmware
    #[arg(short, long, value_name = "FILE", required_if_eq_any([("format", "initrd"), ("format", "iso")]))]
    output: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A cpio archive to load after the live image's initramfs. It prints the kernel arguments
    Initrd,
    /// A copy of a CoreOS live ISO, with that archive and the kernel arguments inside
    Iso,
    /// The pointer in a file. It prints QEMU's arguments and libvirt's XML
    Qemu,
    /// The lines of a VMX file, with the pointer and the early network
    Vmware,
    /// The pointer in a file. It prints the commands for Proxmox VE
    Proxmox,
}

pub(crate) fn run(args: &Args) -> Outcome {
    if args.iso.is_some() && args.format != Format::Iso {
        bail!(Usage("--iso goes with --format iso only".into()));
    }
    let mut inputs = read_inputs(args)?;
    let key = inputs.config.meta.key.clone();
    args.selection
        .follow(std::slice::from_ref(&key), async |client| {
            let issued = pointer::read(client, &key).await?;
            let default = PathBuf::from(format!("{}.pointer.ign", key.name));
            let path = args.output.as_ref().unwrap_or(&default);
            match args.format {
                Format::Initrd | Format::Iso => {
                    if inputs.installs() {
                        await_report_target(client, &mut inputs, &issued).await?;
                    }
                    live_image(&inputs, &issued, args.iso.as_deref(), path)
                }
                Format::Qemu => write_pointer(&issued.pointer, path, qemu(&inputs, path)?),
                Format::Vmware => vmware(&inputs, &issued.pointer, args.output.as_deref()),
                Format::Proxmox => write_pointer(&issued.pointer, path, proxmox(&inputs, path)?),
            }
        })
}

/// Reads the machine's layers. The session ends here, since it may hold the lock of a state folder.
fn read_inputs(args: &Args) -> anyhow::Result<MachineInputs> {
    let session = args.selection.open()?;
    let mut snapshot = Snapshot::of(&session)?;
    // A file that cannot be read may hold one of the machine's profiles.
    if !snapshot.world.load_errors().is_empty() {
        return Err(refused(snapshot.world.load_errors().to_vec()));
    }
    let [wanted] = &args.selection.boot_configs(&mut snapshot)?[..] else {
        bail!(Usage("a medium is for one machine; name just one".into()));
    };
    let config = input::boot_config(&snapshot.world, &wanted.to_string())?;
    snapshot.read_layers(&config.meta.key)?;
    let inputs = snapshot.world.inputs(config);
    // Without these, a part of the network would be missing with no error to show for it.
    let dependencies = inputs.dependencies();
    let hosts = inventory_kinds().filter(|kind| dependencies.iter().any(|(used, _)| used == kind));
    snapshot.require(&Vec::from_iter(hosts.chain([Kind::BootProfile])))?;
    Ok(inputs)
}

/// Brings the BootConfig up to date until its status says where the installer reports to.
async fn await_report_target(
    client: &Client,
    inputs: &mut MachineInputs,
    issued: &Issued,
) -> Outcome {
    let token = issued
        .token
        .as_ref()
        .context("the machine's Secret has no token")?;
    let with_target = |world: &World| {
        let mut fresh = inputs.clone();
        fresh.config = world.get::<BootConfig>(&inputs.config.meta.key)?;
        fresh.report_target(token).map(|_| fresh)
    };
    client.until(|world| with_target(world).is_some()).await?;
    let fresh = with_target(&client.store.world());
    *inputs = fresh.context("the machine's token has just changed; try again")?;
    Ok(())
}

/// Writes the archive, by itself or inside a copy of the ISO.
fn live_image(inputs: &MachineInputs, issued: &Issued, iso: Option<&Path>, path: &Path) -> Outcome {
    let medium = iso.map_or(Medium::Network, |_| Medium::Iso);
    let arguments = media::kernel_arguments(inputs, medium).map_err(refused)?;
    let target = issued
        .token
        .as_ref()
        .and_then(|token| inputs.report_target(token));
    let archive = media::archive(inputs, &issued.pointer, target.as_ref()).map_err(refused)?;
    match iso {
        Some(iso) => copy_iso(iso, &archive, &arguments, path)?,
        None => {
            write_private(path, |file| file.write_all(&archive))?;
            output::data(arguments.join(" ") + "\n")?;
        }
    }
    // This is no refusal, since the user may lack the right to read a source that the server can read.
    let errors = Vec::from_iter(Renderer::default().machine(inputs).errors().cloned());
    if !errors.is_empty() {
        input::report(None, &errors);
        output::note(
            "warning: the server refuses a config that has errors; fix them before a machine boots this",
        );
    }
    let host = inputs.host();
    if host.is_flatcar() && host.network.state.is_some() {
        input::report(None, &early::kernel_arguments(inputs).1);
    }
    if let Some(device) = host.install_device() {
        let device = &device.value;
        output::note(format_args!(
            "A machine that boots this overwrites {device} without asking."
        ));
    }
    Ok(())
}

fn copy_iso(iso: &Path, archive: &[u8], arguments: &[String], path: &Path) -> Outcome {
    let unusable = || format!("cannot use {}", iso.display());
    let mut source = File::open(iso).with_context(unusable)?;
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    if fs::metadata(path).ok().map(identity) == Some(identity(source.metadata()?)) {
        bail!(Usage(
            "--output names the same file as --iso; give it another".into()
        ));
    }
    let overlay = Layout::read(&mut source)
        .and_then(|layout| layout.overlay(archive, arguments))
        .with_context(unusable)?;
    write_private(path, |file| copy_with(&overlay, &mut source, file))
}

fn copy_with(overlay: &Overlay, source: &mut File, copy: &mut File) -> io::Result<()> {
    source.rewind()?;
    let (mut buffer, mut offset) = (vec![0; 1 << 20], 0);
    loop {
        let length = source.read(&mut buffer)?;
        if length == 0 {
            return Ok(());
        }
        overlay.apply(offset, &mut buffer[..length]);
        copy.write_all(&buffer[..length])?;
        offset += length as u64;
    }
}

fn qemu(inputs: &MachineInputs, path: &Path) -> anyhow::Result<Instructions> {
    let absolute = path::absolute(path)?;
    let text = absolute
        .to_str()
        .filter(|text| !text.contains(char::is_control))
        .ok_or_else(|| {
            Usage("libvirt needs a path of printable UTF-8; give --output another".into())
        })?;
    hypervisor::qemu(inputs, text).map_err(refused)
}

fn proxmox(inputs: &MachineInputs, path: &Path) -> anyhow::Result<Instructions> {
    let name = path.file_name().and_then(|name| name.to_str());
    let name = name.filter(|name| is_plain_name(name, 255)).ok_or_else(|| {
        Usage("Proxmox VE needs a file name of letters, digits and -_. only; give --output another".into())
    })?;
    hypervisor::proxmox(inputs, name).map_err(refused)
}

fn write_pointer(pointer: &str, path: &Path, instructions: Instructions) -> Outcome {
    write_private(path, |file| writeln!(file, "{pointer}"))?;
    input::report(None, &instructions.warnings);
    output::note(format_args!("The pointer is in {}.", path.display()));
    output::data(instructions.text)
}

fn vmware(inputs: &MachineInputs, pointer: &str, path: Option<&Path>) -> Outcome {
    let instructions = hypervisor::vmware(inputs, pointer).map_err(refused)?;
    input::report(None, &instructions.warnings);
    match path {
        Some(path) => write_private(path, |file| file.write_all(instructions.text.as_bytes())),
        None => output::data(instructions.text),
    }
}

/// Writes a file of mode 0600, which takes the name only once it is whole.
fn write_private(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Outcome {
    let write = || -> Outcome {
        // The rename would replace a device or a link, where the user means to write through it.
        ensure!(
            path.symlink_metadata().ok().is_none_or(|old| old.is_file()),
            "it is not a regular file; name one, and copy that if you need to"
        );
        let path = path::absolute(path)?;
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        fill(file.as_file_mut())?;
        file.as_file().sync_all()?;
        file.persist(&path).map_err(|failure| failure.error)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Prints the errors, and returns the one that ends the command.
fn refused(errors: Vec<Diagnostic>) -> anyhow::Error {
    input::report(None, &errors);
    anyhow!(
        "nothing was written, because of {}",
        count(errors.len(), "error")
    )
}
