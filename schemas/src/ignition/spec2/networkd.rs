//! Spec 2's networkd units, which spec 3 has as plain files.

use ignition_config::v3_6::File;
use serde_json::Value;

use crate::Reason;
use crate::diagnostic::{Diagnostic, quoted};
use crate::ignition::data::file;
use crate::ignition::json::{items, text};
use crate::ignition::spec::MAX_UNIT_NAME;

const DIRECTORY: &str = "/etc/systemd/network";

/// Returns the files that Ignition would write for the units and their drop-ins.
pub(super) fn files(config: &Value, problems: &mut Vec<Diagnostic>) -> Vec<File> {
    let mut files = Vec::new();
    let mut add = |entry: &Value, directory: &str, endings: &[&str], field: String| {
        let (name, contents) = (text(entry, "name"), text(entry, "contents"));
        let is_valid = endings.iter().any(|ending| name.ends_with(ending))
            && !name.contains('/')
            && name.len() <= MAX_UNIT_NAME;
        if !is_valid {
            let message = format!("{} is not the name of such a file", quoted(name));
            let hint = format!("give a file name that ends in {}", endings.join(" or "));
            problems.push(Diagnostic::error(Reason::InvalidUnit, field, message, hint));
        } else if !contents.is_empty() {
            let path = format!("{directory}/{name}");
            files.push(file(&path, 0o644, contents.as_bytes()));
        }
        is_valid
    };
    for (outer, unit) in items(&config["networkd"]["units"]).iter().enumerate() {
        let field = format!("networkd.units[{outer}]");
        let endings = [".network", ".netdev", ".link"];
        if add(unit, DIRECTORY, &endings, format!("{field}.name")) {
            let directory = format!("{DIRECTORY}/{}.d", text(unit, "name"));
            for (index, dropin) in items(&unit["dropins"]).iter().enumerate() {
                let field = format!("{field}.dropins[{index}].name");
                add(dropin, &directory, &[".conf"], field);
            }
        }
    }
    files
}
