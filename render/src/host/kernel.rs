//! Kernel arguments for the installed system.

use kindling_schemas::world::Layer;
use kindling_schemas::{Diagnostic, ignition};

use super::{Part, Report};

pub(super) fn render(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    let (mut arguments, mut last) = (Vec::<String>::new(), None);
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
                // Ignition allows no repeats, and the last console is the primary one.
                arguments.retain(|earlier| earlier != word || !word.starts_with("console="));
                if !arguments.iter().any(|earlier| earlier == word) {
                    arguments.push(word.into());
                }
                last = Some(layer);
            }
        }
    }
    let mut config = ignition::empty();
    config.kernel_arguments.get_or_insert_default().should_exist = Some(arguments);
    Some(Part::new(layers, last?, "kernelArguments", config))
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
