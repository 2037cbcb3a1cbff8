//! The network that a machine needs before it can fetch its config.

use std::collections::BTreeMap;

use kindling_schemas::Diagnostic;
use kindling_schemas::world::MachineInputs;

use super::{Report, hostname, network};

/// The kernel's limit on x86 and arm64 is 2,048 bytes, and the image has arguments of its own.
const LONG_LINE: usize = 1536;

/// dracut's arguments on one line, unless there is an error among the problems.
pub fn kernel_arguments(inputs: &MachineInputs) -> (Option<String>, Vec<Diagnostic>) {
    checked(inputs, line)
}

fn line(report: &mut Report<'_>) -> String {
    let layers = report.layers;
    let hostname = hostname::merge(layers, report).map_or("", |(_, name)| name);
    let words = network::kernel_arguments(layers, hostname, report);
    let has_failed = report.problems.iter().any(Diagnostic::is_error);
    let mut warn = |message: &str, mend: &str| {
        let warning = Diagnostic::warning("DoubtfulNetwork", "network", message, mend);
        report.add(layers.len().saturating_sub(1), warning);
    };
    let line = words
        .iter()
        .fold("rd.neednet=1".to_owned(), |line, word| line + " " + word);
    if words.is_empty() && !has_failed {
        warn(
            "the arguments give no address, so the fetch will use DHCP",
            "give one in network.nmstate",
        );
    } else if line.len() > LONG_LINE {
        warn(
            "the kernel may cut a line this long",
            "give the installer the keyfiles",
        );
    }
    line
}

/// The machine's keyfiles by file name, unless there is an error among the problems.
pub fn keyfiles(inputs: &MachineInputs) -> (Option<BTreeMap<String, String>>, Vec<Diagnostic>) {
    checked(inputs, |report| {
        network::installer_keyfiles(report.layers, report)
    })
}

fn checked<T>(
    inputs: &MachineInputs,
    make: impl FnOnce(&mut Report<'_>) -> T,
) -> (Option<T>, Vec<Diagnostic>) {
    // Neither a pool nor a source has settings.
    let matters = |problem: &&Diagnostic| {
        !problem.field.starts_with("spec.pool") && !problem.field.contains("ignitionFrom")
    };
    let mut problems: Vec<_> = inputs.problems.iter().filter(matters).cloned().collect();
    let made = make(&mut Report {
        layers: &inputs.layers(),
        problems: &mut problems,
        errors: 0,
    });
    (
        (!problems.iter().any(Diagnostic::is_error)).then_some(made),
        problems,
    )
}

#[cfg(test)]
mod tests {
    use kindling_schemas::world::Layer;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_brings_no_promise_of_dhcp() {
        for (name, warns) in [("e1", true), ("../x", false)] {
            let network = json!({"network": {"nmstate": {"interfaces": [{"name": name}]}}});
            let settings = serde_json::from_value(network).unwrap();
            let layers = [Layer {
                object: String::new(),
                field: "spec",
                settings: &settings,
            }];
            let mut problems = Vec::new();
            line(&mut Report {
                layers: &layers,
                problems: &mut problems,
                errors: 0,
            });
            assert_eq!(
                problems
                    .iter()
                    .any(|problem| problem.message.contains("will use DHCP")),
                warns
            );
        }
    }
}
