//! The network that a machine needs before it can fetch its config.

use std::collections::BTreeMap;

use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::resolve::{Report, ResolvedMachine};
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Reason};

use super::{hostname, network};

/// The kernel's limit on x86 and arm64 is 2,048 bytes, and the image has arguments of its own.
const LONG_LINE: usize = 1536;

/// Returns the kernel's arguments on one line, unless there is an error among the problems.
pub fn kernel_arguments(inputs: &MachineInputs) -> (Option<String>, Vec<Diagnostic>) {
    let is_complete = !inputs.setting_problems().any(Diagnostic::is_error);
    checked(inputs, |machine, report| line(machine, is_complete, report))
}

/// Returns the machine's keyfiles by file name, unless there is an error among the problems.
pub fn keyfiles(inputs: &MachineInputs) -> (Option<BTreeMap<String, String>>, Vec<Diagnostic>) {
    checked(inputs, network::installer_keyfiles)
}

/// `is_complete` says whether every layer of the machine could be read.
fn line(machine: &ResolvedMachine, is_complete: bool, report: &mut Report) -> String {
    hostname::check(machine, report);
    let words = network::kernel_arguments(machine, hostname::name(machine), report);
    let line = words
        .iter()
        .fold("rd.neednet=1".to_owned(), |line, word| line + " " + word);
    let (message, hint) = if words.is_empty() && is_complete && !report.has_errors() {
        (
            "the arguments give no address, so the fetch will use DHCP",
            "give one in network.nmstate",
        )
    } else if line.len() > LONG_LINE {
        (
            "the kernel may cut a line this long",
            "give the installer the keyfiles",
        )
    } else {
        return line;
    };
    if let Some(layer) = machine.layers().last() {
        report.add(
            layer
                .origin
                .at("network")
                .warning(Reason::DoubtfulNetwork, message, hint),
        );
    }
    line
}

fn checked<T>(
    inputs: &MachineInputs,
    make: impl FnOnce(&ResolvedMachine, &mut Report) -> T,
) -> (Option<T>, Vec<Diagnostic>) {
    let mut report = Report::default();
    let made = make(inputs.resolved(), &mut report);
    let problems = Vec::from_iter(inputs.setting_problems().cloned().chain(report.finish()));
    ((!has_errors(&problems)).then_some(made), problems)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::host::testing::resolved;

    #[test]
    fn an_error_brings_no_promise_of_dhcp() {
        for (name, warns) in [("e1", true), ("../x", false)] {
            let machine =
                resolved([json!({"network": {"nmstate": {"interfaces": [{"name": name}]}}})]);
            let mut report = Report::default();
            line(&machine, true, &mut report);
            let problems = report.finish();
            assert_eq!(
                problems
                    .iter()
                    .any(|problem| problem.message.contains("will use DHCP")),
                warns
            );
        }
    }
}
