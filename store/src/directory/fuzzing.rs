//! The readers of the state folder, for the fuzz targets alone.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::collect;
use super::entry::Entries;
use super::layout::{self, OBJECTS, OVERLAYS, TOMBSTONES};

/// Reads `bytes` as each file that `default/a` may have, and does with it what the store does on opening.
/// Returns how many of the readers took it.
///
/// # Panics
/// If what is then written cannot be read.
pub fn load(bytes: &[u8]) -> usize {
    let mut entries = Entries::new();
    let mut taken = usize::from(layout::load_history(bytes, &mut entries).is_ok());
    for folder in [OBJECTS, OVERLAYS, TOMBSTONES] {
        let path = Path::new(folder).join("bootconfigs/default/a.json");
        taken += usize::from(layout::load(folder, &path, bytes, &mut entries).is_ok());
    }
    let path = Path::new("secrets/default/a.yaml");
    if let Ok((_, secret)) = layout::read_secret(path, bytes) {
        let again = layout::read_secret(path, &layout::write_secret(&secret));
        assert_eq!(
            again.expect("a written Secret is read").1["data"],
            secret["data"]
        );
        taken += 1;
    }
    let manifest = Arc::new(json!({"metadata": {"name": "a"}, "spec": {"pool": "worker"}}));
    let mut changes = entries.clone();
    for (id, entry) in &mut changes {
        entry.object(id.kind).map(|object| id.kind.decode(&object));
        entry.edit(id.kind, &manifest, "a.yaml", Timestamp::UNIX_EPOCH);
        entry.patched(id.kind, &json!({"spec": {"hostname": "a"}}), false);
    }
    collect::collect_and_restore(&entries, &mut changes, Timestamp::UNIX_EPOCH);
    collect::collect_and_restore(&entries, &mut entries.clone(), Timestamp::UNIX_EPOCH);
    layout::load_history(&layout::write_history(changes.iter()), &mut entries)
        .expect("a written history is read");
    taken
}
