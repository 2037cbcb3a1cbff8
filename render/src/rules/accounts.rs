//! The rule about users and groups.

use super::scene::{Finding, Scene};
use crate::entries::{EntryId, EntrySpace};

/// Ignition's validation takes an account with no name, and `useradd` and `groupadd` then do not.
pub(super) fn unnamed(scene: &Scene) -> Vec<Finding> {
    let Some(passwd) = &scene.config.passwd else {
        return Vec::new();
    };
    let users = passwd.users.iter().flatten();
    let groups = passwd.groups.iter().flatten();
    users
        .map(|it| (EntrySpace::User, &it.name, it.should_exist))
        .chain(groups.map(|it| (EntrySpace::Group, &it.name, it.should_exist)))
        .filter(|(_, name, should_exist)| name.is_empty() && *should_exist != Some(false))
        .map(|(space, name, _)| Finding {
            entry: EntryId::new(space, name),
            field: "name",
            message: "is missing, so Ignition would end the boot".into(),
            hint: "give the account a name, such as core".into(),
        })
        .collect()
}
