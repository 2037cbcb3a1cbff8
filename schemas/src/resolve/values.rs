//! Merges the layers' `values`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::layer::SettingsLayer;
use super::origin::Given;
use crate::kinds::RawJson;

/// Returns what each layer gives for each value, in the order of merging. The last one counts.
pub(super) fn of_layers(layers: &[SettingsLayer]) -> BTreeMap<String, Vec<Given<Value>>> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for layer in layers {
        let given = layer.settings().values.as_ref().map(RawJson::to_value);
        let Some(Value::Object(given)) = given else {
            continue;
        };
        for (name, value) in given {
            let origin = layer.origin.at("values").join(&name);
            values.entry(name).or_default().push(origin.gives(value));
        }
    }
    values
}
