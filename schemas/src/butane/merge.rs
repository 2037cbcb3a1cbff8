//! Merges the user's config over one that sugar has generated.
//!
//! The rules are Ignition's, for the lists that sugar generates. `ignition::merge` would lose each value's origin.

use std::collections::HashMap;

use super::node::{Data, Node};

/// The generated entries come first, and the user's fields win.
pub(super) fn under(config: &mut Node, generated: Node) {
    let user = std::mem::replace(config, generated);
    merge(config, user, "");
}

fn merge(parent: &mut Node, child: Node, name: &str) {
    parent.origin = child.origin;
    parent.is_generated = child.is_generated;
    match (&mut parent.data, child.data) {
        (Data::Object(fields), Data::Object(more)) => {
            for (key, value) in more {
                match fields.get_mut(&key) {
                    Some(field) => merge(field, value, &key),
                    None => _ = fields.insert(key, value),
                }
            }
        }
        (Data::List(items), Data::List(more)) => merge_lists(items, more, name),
        (data, value) => *data = value,
    }
}

fn merge_lists(items: &mut Vec<Node>, more: Vec<Node>, list: &str) {
    let mut unmatched: HashMap<_, _> = items
        .iter()
        .enumerate()
        .filter_map(|(index, item)| Some((key(item, list)?.to_owned(), index)))
        .collect();
    for item in more {
        // A second entry with the same key stays apart, so that validation reports it.
        let index = key(&item, list).and_then(|key| unmatched.remove(key));
        match index.and_then(|index| items.get_mut(index)) {
            Some(generated) => merge(generated, item, ""),
            None => items.push(item),
        }
    }
}

/// Returns what an entry is matched by. Options and appended contents have nothing, and are concatenated.
fn key<'a>(item: &'a Node, list: &str) -> Option<&'a str> {
    let field = match list {
        "units" | "raid" | "luks" => "name",
        "disks" | "filesystems" => "device",
        "files" => "path",
        "tang" => "url",
        "devices" => "",
        // A numbered partition is matched by its number, which no generated one has.
        "partitions" if !item.has("number") => "label",
        _ => return None,
    };
    Some(item.text(field))
}
