//! Kernel arguments for the installed system.

use std::collections::HashMap;

use kindling_schemas::world::Layer;
use kindling_schemas::{Diagnostic, ignition};

use super::{Part, Report};

pub(super) fn render(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    let (mut arguments, mut last) = (Vec::new(), None);
    for (layer, given) in layers.iter().enumerate() {
        for (index, text) in given.settings.kernel_arguments.iter().flatten().enumerate() {
            if text.contains(char::is_control) || text.matches('"').count() % 2 == 1 {
                let (field, message) = (
                    format!("kernelArguments[{index}]"),
                    "holds a line break or an unpaired quote",
                );
                report.add(
                    layer,
                    Diagnostic::error(
                        "InvalidKernelArgument",
                        field,
                        message,
                        "give each as one list item",
                    ),
                );
            }
            for word in words(text) {
                arguments.push(word);
                last = Some(layer);
            }
        }
    }
    let mut config = ignition::empty();
    config.kernel_arguments.get_or_insert_default().should_exist =
        Some(without_repeats(&arguments));
    Some(Part::new(layers, last?, "kernelArguments", config))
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
