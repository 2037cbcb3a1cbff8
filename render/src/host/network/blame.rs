//! Finds the field behind an error of the nmstate crate, whose messages have no path.

use itertools::chain;
use kindling_schemas::resolve::Origin;
use kindling_schemas::resolve::network::NmState;
use serde_json::Value;

use super::decode::children;

/// The most fields that are tried. Each trial generates every keyfile again.
const MAX_TRIALS: usize = 48;
/// The most entries that all trials together may generate, so that a large state gets few trials or none.
const MAX_WORK: usize = 512;

/// Returns the field without which the state `is_sound`, or else the entry that the message names.
pub(super) fn origin(
    network: &NmState,
    message: &str,
    is_sound: impl Fn(&mut NmState) -> bool,
) -> Origin {
    let all = Vec::from_iter(chain!(
        &*network.interfaces,
        &network.routes,
        &network.rules,
        &network.dns
    ));
    let trials = MAX_TRIALS.min(MAX_WORK / all.len().max(1));
    let mut suspects = Vec::new();
    for (index, entry) in all.iter().enumerate().take(MAX_WORK) {
        let mut places = Vec::new();
        fields(&entry.value, "", &mut places);
        suspects.extend(places.into_iter().map(|at| (index, *entry, at)));
    }
    // The order only decides what is tried first: the key that comes earliest in the message, and inner fields.
    let words = letters(message);
    suspects.sort_by_cached_key(|(_, _, at)| {
        let key = letters(at.rsplit('/').next().unwrap_or_default());
        let mention = words.find(&key).filter(|_| key.len() > 2);
        (
            mention.is_none(),
            std::cmp::Reverse(at.matches('/').count()),
            mention,
        )
    });
    let found = suspects.into_iter().take(trials).find(|(index, _, at)| {
        let mut trial = network.clone();
        let mut entries = chain!(
            &mut *trial.interfaces,
            &mut trial.routes,
            &mut trial.rules,
            &mut trial.dns
        );
        if let Some(entry) = entries.nth(*index) {
            entry.remove(at);
        }
        is_sound(&mut trial)
    });
    found.map_or_else(
        || named_entry(network, message),
        |(_, entry, at)| entry.origin(&at),
    )
}

/// Adds the place of every key below a value, but for those that say what an entry is.
fn fields(value: &Value, at: &str, places: &mut Vec<String>) {
    for (step, item) in children(value) {
        if !matches!(step.as_str(), "name" | "type" | "enabled" | "destination") {
            let place = format!("{at}/{step}");
            fields(item, &place, places);
            if value.is_object() {
                places.push(place);
            }
        }
    }
}

/// Returns the text's letters and digits, since the crate writes a key with hyphens, underscores or spaces.
fn letters(text: &str) -> String {
    text.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|c| c.to_ascii_lowercase())
        .collect()
}

fn named_entry(network: &NmState, message: &str) -> Origin {
    let mut words = message.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let entry = words.find_map(|word| match word {
        "DNS" | "nameserver" => network.dns.as_ref(),
        _ => network.interface(word.trim_end_matches('.')),
    });
    entry.map_or_else(|| network.origin.join("nmstate"), |entry| entry.origin(""))
}
