//! The arguments of the live kernel.

use kindling_schemas::resolve::{Given, Report};
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Reason};

use crate::host::{early, netboot};

/// How the live system is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    /// A boot loader such as iPXE loads the kernel, the initramfs and the archive.
    Network,
    /// The machine starts from a CoreOS live ISO, which has arguments of its own.
    Iso,
}

/// Returns the live kernel's arguments, apart from `initrd=` and `coreos.live.rootfs_url=`, or the errors. Each is
/// one word that iPXE, GRUB and isolinux pass on as it is.
///
/// CoreOS gets no `ip=`, since the archive's keyfiles replace all that such arguments make.
pub fn kernel_arguments(
    inputs: &MachineInputs,
    medium: Medium,
) -> Result<Vec<String>, Vec<Diagnostic>> {
    check_settings(inputs)?;
    let machine = inputs.resolved();
    let (fixed, mut given): (&[&str], _) = match (machine.host().flatcar(), medium) {
        (None, Medium::Network) => (
            &["ignition.firstboot", "ignition.platform.id=metal"],
            vec![],
        ),
        (None, Medium::Iso) => (&[], vec![]),
        (Some(_), Medium::Network) => (&["flatcar.first_boot=1"], flatcar_network(inputs)?),
        (Some(os), Medium::Iso) => {
            let message = "Flatcar's ISO has no area for a config";
            let hint = "boot it from the network, or use --format initrd";
            return Err(vec![os.error(Reason::UnsupportedOnFlatcar, message, hint)]);
        }
    };
    given.extend(netboot::live_arguments(machine));
    let fixed = fixed.iter().map(|&word| word.to_owned());
    Ok(fixed.chain(checked_words(given)?).collect())
}

/// Returns why a Flatcar that is to boot from the network would get no arguments. Its network goes into them, and
/// they cannot express every valid one.
pub(crate) fn flatcar_errors(inputs: &MachineInputs) -> Vec<Diagnostic> {
    let host = inputs.host();
    let has_kernel = host.netboot.as_ref().is_some_and(|it| it.kernel.is_some());
    if !has_kernel || !host.is_flatcar() || inputs.config.body.is_shared() {
        return Vec::new();
    }
    kernel_arguments(inputs, Medium::Network)
        .err()
        .unwrap_or_default()
}

/// Returns the arguments that give Flatcar's initramfs its network. There are none for a machine with no address.
pub(super) fn flatcar_network(
    inputs: &MachineInputs,
) -> Result<Vec<Given<String>>, Vec<Diagnostic>> {
    let Some(state) = &inputs.host().network.state else {
        return Ok(Vec::new());
    };
    let (line, problems) = early::kernel_arguments(inputs);
    errors_among(problems)?;
    let mut words = netboot::each_word(&state.origin.clone().gives(line.unwrap_or_default()));
    // Flatcar's Ignition starts the network by itself.
    words.retain(|word| word.value != "rd.neednet=1");
    Ok(words)
}

pub(super) fn checked_words(given: Vec<Given<String>>) -> Result<Vec<String>, Vec<Diagnostic>> {
    let mut report = Report::default();
    netboot::check_arguments(&given, &mut report);
    errors_among(report.finish())?;
    Ok(given.into_iter().map(|word| word.value).collect())
}

/// Fails if a layer could not be read, or if `netboot` is wrong for this machine.
pub(super) fn check_settings(inputs: &MachineInputs) -> Result<(), Vec<Diagnostic>> {
    errors_among(inputs.setting_problems().cloned())?;
    let machine = inputs.resolved();
    if let Some(given) = &machine.host().netboot
        && inputs.config.body.is_shared()
    {
        return Err(vec![netboot::shared_error(given)]);
    }
    let mut report = Report::default();
    netboot::render(machine, &mut report);
    errors_among(
        report
            .finish()
            .into_iter()
            .chain(netboot::check_machine(inputs)),
    )
}

pub(super) fn errors_among(
    problems: impl IntoIterator<Item = Diagnostic>,
) -> Result<(), Vec<Diagnostic>> {
    let errors = Vec::from_iter(problems.into_iter().filter(Diagnostic::is_error));
    if errors.is_empty() {
        Ok(())
    } else {
        Err(errors)
    }
}
