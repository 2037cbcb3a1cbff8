//! The rule about a unit that one layer gives and another enables.

use kindling_schemas::diagnostic::quoted;

use super::scene::{Finding, Scene};
use crate::entries::{EntryId, EntrySpace};

/// The words are those of validation, so that a unit which one layer both gives and enables is reported once.
pub(super) fn not_installable(scene: &Scene) -> Vec<Finding> {
    let template_has_install = |name: &str| {
        let (prefix, instance) = name.split_once('@')?;
        let template = format!("{prefix}@.{}", instance.rsplit_once('.')?.1);
        let judged = scene.judged.units.get(&template);
        judged.or(scene.pool.units.get(&template))?.has_install
    };
    let mut found = Vec::new();
    for (name, unit) in scene.judged.units.iter().filter(|(_, unit)| unit.enabled) {
        let whose = match unit.has_install {
            Some(false) => "it",
            None if template_has_install(name) == Some(false) => "its template",
            _ => continue,
        };
        found.push(Finding {
            entry: EntryId::new(EntrySpace::Unit, name),
            field: "",
            message: format!(
                "enabling {} does nothing, since {whose} has no [Install] section",
                quoted(name)
            ),
            hint: "add one, such as WantedBy=multi-user.target".into(),
        });
    }
    found
}
