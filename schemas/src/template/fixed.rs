//! Takes the entries that have no template out of a config, so that they are not read again for each machine.
//!
//! Each leaves a `null` in its place, so that a problem of a template still has the index that its author sees.

use serde_json::{Value, json};

use super::strings::holds_template;
use crate::butane::is_butane;

/// The lists that make a config large, by their section and key. Only Butane has `trees`.
const LISTS: [[&str; 2]; 3] = [
    ["storage", "files"],
    ["storage", "trees"],
    ["systemd", "units"],
];

/// Moves the files, trees and units that have no template to a config of their own, and returns that. A document
/// whose entries may depend on its other parts, such as a config of spec 2, is left as it is.
pub fn take_fixed_entries(config: &mut Value) -> Option<Value> {
    let mut fixed = header(config)?;
    for [section, key] in LISTS {
        if let Some(entries) = list(config, [section, key]) {
            let without_templates = entries.iter_mut().filter(|it| !holds_template(it));
            fixed[section][key] = without_templates.map(Value::take).collect();
        }
    }
    Some(fixed)
}

/// Removes what [`take_fixed_entries`] has left in the place of the entries.
pub fn close_gaps(config: &mut Value) {
    for place in LISTS {
        if let Some(entries) = list(config, place) {
            entries.retain(|entry| !entry.is_null());
        }
    }
}

/// Undoes [`take_fixed_entries`].
pub(crate) fn put_back(config: &mut Value, mut fixed: Value) {
    for place in LISTS {
        let entries = list(config, place).into_iter().flatten();
        let taken = list(&mut fixed, place).into_iter().flatten();
        for (gap, entry) in entries.filter(|it| it.is_null()).zip(taken) {
            *gap = entry.take();
        }
    }
}

fn list<'a>(config: &'a mut Value, [section, key]: [&str; 2]) -> Option<&'a mut Vec<Value>> {
    config.get_mut(section)?.get_mut(key)?.as_array_mut()
}

/// Returns an empty config of the same format and version.
fn header(config: &Value) -> Option<Value> {
    if is_butane(config) {
        let members = ["variant", "version", "metadata"]
            .into_iter()
            .filter_map(|key| Some((key, config.get(key)?.clone())));
        return Some(members.collect());
    }
    // Ignition reads a key in any letter case, so a second spelling could override the first.
    let has_twin = |object: &Value, name: &str| {
        let mut keys = object.as_object().into_iter().flat_map(|it| it.keys());
        keys.any(|key| key != name && key.eq_ignore_ascii_case(name))
    };
    let is_ambiguous = LISTS
        .into_iter()
        .chain([["ignition", "version"]])
        .any(|[section, key]| has_twin(config, section) || has_twin(&config[section], key));
    let version = config["ignition"]["version"].as_str()?;
    (version.starts_with("3.") && config.get("kind").is_none() && !is_ambiguous)
        .then(|| json!({"ignition": {"version": version}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entries_without_templates_are_taken_and_put_back_in_their_places() {
        let [a, b, c] = ["/a", "/{{ b }}", "/c"].map(|path| json!({"path": path}));
        let with = |files: Value| json!({"variant": "fcos", "version": "1.5.0", "storage": {"files": files}});
        let whole = with(json!([a, b, null, c]));
        let mut config = whole.clone();
        let fixed = take_fixed_entries(&mut config).unwrap();
        assert_eq!(fixed, with(json!([a, null, c])));
        let mut templated = config.clone();
        close_gaps(&mut templated);
        assert_eq!(templated, with(json!([b])));
        put_back(&mut config, fixed);
        assert_eq!(config, whole);
    }

    #[test]
    fn a_config_whose_entries_depend_on_more_is_left_whole() {
        let storage = json!({"files": [{"path": "/a"}]});
        for whole in [
            json!({"ignition": {"version": "2.2.0"}, "storage": storage}),
            json!({"ignition": {"version": "3.4.0"}, "storage": storage, "Storage": {}}),
            json!({"kind": "MachineConfig", "spec": {}}),
        ] {
            let mut config = whole.clone();
            assert_eq!(take_fixed_entries(&mut config), None);
            assert_eq!(config, whole);
        }
    }
}
