//! Kernel arguments for the installed system.

use std::collections::HashMap;

use kindling_schemas::Reason;
use kindling_schemas::resolve::{Report, ResolvedMachine};

use super::part::Part;

pub(super) fn render(machine: &ResolvedMachine, report: &mut Report) -> Option<Part> {
    let items = &machine.host().kernel_arguments;
    for item in items {
        if item.value.contains(char::is_control) || item.value.matches('"').count() % 2 == 1 {
            let message = "holds a line break or an unpaired quote";
            report.add(item.origin.error(
                Reason::InvalidKernelArgument,
                message,
                "give each as one list item",
            ));
        }
    }
    let last = items
        .iter()
        .rfind(|item| words(&item.value).next().is_some())?;
    let arguments = Vec::from_iter(items.iter().flat_map(|item| words(&item.value)));
    let mut part = Part::new(last.origin.at("kernelArguments"), []);
    part.config
        .kernel_arguments
        .get_or_insert_default()
        .should_exist = Some(without_repeats(&arguments));
    Some(part)
}

/// Ignition allows no repeats. A word stays where it first comes, but a console goes where it last does, since
/// the last console is the primary one.
pub(crate) fn without_repeats(words: &[&str]) -> Vec<String> {
    let mut places = HashMap::new();
    for (index, word) in words.iter().enumerate() {
        let place = places.entry(word).or_insert(index);
        if word.starts_with("console=") {
            *place = index;
        }
    }
    let kept = words
        .iter()
        .enumerate()
        .filter(|(index, word)| places.get(word) == Some(index));
    kept.map(|(_, word)| word.to_string()).collect()
}

/// Splits at white space outside double quotes.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let is_gap = move |c: char| {
        quoted ^= c == '"';
        !quoted && c.is_ascii_whitespace()
    };
    text.split(is_gap).filter(|word| !word.is_empty())
}
