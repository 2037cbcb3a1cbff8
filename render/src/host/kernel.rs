//! Kernel arguments for the installed system.

use kindling_schemas::Reason;
use kindling_schemas::resolve::{Given, Report, ResolvedMachine};

use super::part::Part;
use crate::kernel_arguments::{without_repeats, words};

/// Returns a part for each layer, since the arguments of an earlier layer's `ignition` come between them.
pub(super) fn render(machine: &ResolvedMachine, report: &mut Report) -> Vec<Part> {
    let items = &machine.host().kernel_arguments;
    for item in items {
        if item.value.contains(char::is_control) || item.value.matches('"').count() % 2 == 1 {
            report.add(item.origin.error(
                Reason::InvalidKernelArgument,
                "holds a line break or an unpaired quote",
                "give each as one list item",
            ));
        }
    }
    let layers = items.chunk_by(|a, b| a.origin.layer == b.origin.layer);
    layers.filter_map(part).collect()
}

fn part(items: &[Given<String>]) -> Option<Part> {
    let arguments = without_repeats(items.iter().flat_map(|item| words(&item.value)));
    let first = items.first().filter(|_| !arguments.is_empty())?;
    let mut part = Part::new(first.origin.at("kernelArguments"), []);
    let all = part.config.kernel_arguments.get_or_insert_default();
    all.should_exist = Some(arguments);
    Some(part)
}
