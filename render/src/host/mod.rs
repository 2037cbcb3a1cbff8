//! Turns a machine's settings into files, SSH keys and kernel arguments.
//!
//! Each setting is first merged across the layers and checked, and only then written in one program's format.

pub mod early;
mod hostname;
pub(crate) mod identity;
mod kernel;
mod network;
mod proxy;
mod ssh;
#[cfg(test)]
mod testing;
mod time;
mod trust;

use kindling_schemas::Diagnostic;
use kindling_schemas::diagnostic::child;
use kindling_schemas::ignition::{self, types};
use kindling_schemas::kinds::settings::Os;
use kindling_schemas::limits::{self, MAX_PROBLEMS};
use kindling_schemas::world::Layer;

pub(crate) use self::kernel::{without_repeats, words};
pub use self::proxy::pointer_proxy;

/// What one setting adds to the machine's config.
pub(crate) struct Part {
    /// The index of the last layer that contributed to it.
    pub(crate) layer: usize,
    /// Such as `spec.time`.
    pub(crate) field: String,
    pub(crate) config: ignition::Config,
}

/// A setting with an error yields no part.
pub(crate) fn render(layers: &[Layer<'_>], problems: &mut Vec<Diagnostic>) -> Vec<Part> {
    [
        hostname::render,
        ssh::render,
        time::render,
        network::render,
        network::render_own,
        proxy::render,
        trust::render,
        kernel::render,
    ]
    .into_iter()
    .filter_map(|render| {
        let mut report = Report {
            layers,
            problems,
            errors: 0,
        };
        render(layers, &mut report).filter(|_| report.errors == 0)
    })
    .collect()
}

/// Collects one setting's problems, and names the layer that each came from.
struct Report<'a> {
    layers: &'a [Layer<'a>],
    problems: &'a mut Vec<Diagnostic>,
    errors: usize,
}

impl Report<'_> {
    /// The problem's field is relative to the layer's settings.
    fn add(&mut self, layer: usize, problem: Diagnostic) {
        self.errors += usize::from(problem.is_error());
        self.problems.push(match self.layers.get(layer) {
            Some(layer) => problem.under(layer.field).of(&layer.object),
            None => problem,
        });
        if self.problems.len() > 2 * MAX_PROBLEMS {
            limits::truncate(self.problems);
        }
    }

    /// Whether there are so many errors that no further one would be listed.
    fn is_full(&self) -> bool {
        self.errors > MAX_PROBLEMS
    }
}

impl Part {
    fn new(layers: &[Layer<'_>], layer: usize, setting: &str, config: ignition::Config) -> Self {
        Self {
            layer,
            field: child(layers.get(layer).map_or("", |layer| layer.field), setting),
            config,
        }
    }
}

/// The layer that chose Flatcar, unless a later one chose otherwise.
fn flatcar(layers: &[Layer<'_>]) -> Option<usize> {
    let layer = layers
        .iter()
        .rposition(|layer| layer.settings.os.is_some())?;
    matches!(layers.get(layer)?.settings.os, Some(Os::Flatcar)).then_some(layer)
}

fn config_of(files: Vec<types::File>) -> ignition::Config {
    let mut config = ignition::empty();
    config.storage.get_or_insert_default().files = Some(files);
    config
}

/// Quotes the user's text for a message, which must stay short enough for a condition.
fn quoted(text: &str) -> String {
    match text
        .char_indices()
        .nth(80)
        .and_then(|(end, _)| text.get(..end))
    {
        Some(start) => format!("{start:?}..."),
        None => format!("{text:?}"),
    }
}

/// Underscores are not in the standard, but they are in real zones. A final dot is allowed.
fn is_dns_name(name: &str) -> bool {
    let name = name.strip_suffix('.').unwrap_or(name);
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && !label.starts_with('-')
            && !label.ends_with('-')
            && label
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
    };
    // Digits and dots alone are a mistyped address.
    name.len() <= 253
        && name.split('.').all(is_label)
        && !name.bytes().all(|b| b.is_ascii_digit() || b == b'.')
}
