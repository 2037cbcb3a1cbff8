//! Hears from the kernel that a folder may have changed.
//!
//! A notification only brings a scan forward. What has changed is always taken from the scan, so one that is lost,
//! or that a network file system never sends, costs nothing but time.

use std::collections::BTreeSet;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

use super::scan::{self, Identity};

/// Reads are left out, since a scan would otherwise call for the next.
const CHANGES: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::MOVE_SELF);

/// The watches on one folder and on what is below it.
pub(super) struct Notifications {
    root: PathBuf,
    /// No notification comes when the root is mounted over, or when a link that leads to it is replaced.
    root_identity: Option<Identity>,
    inotify: Result<OwnedFd, Errno>,
    watches: BTreeSet<i32>,
    /// A watch tells nothing of the time between the scan and its own start.
    has_new_watch: bool,
    has_warned: bool,
}

impl Notifications {
    pub(super) fn new(root: PathBuf) -> Self {
        Self {
            root_identity: scan::identity_of(&root),
            root,
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK),
            watches: BTreeSet::new(),
            has_new_watch: false,
            has_warned: false,
        }
    }

    /// Watches what these paths lead to, and nothing else.
    pub(super) fn watch(&mut self, paths: &[PathBuf]) {
        let inotify = match &self.inotify {
            Ok(inotify) => inotify,
            Err(error) => return self.warn_once(*error),
        };
        let (mut watches, mut is_at_limit) = (BTreeSet::new(), false);
        for path in paths {
            match inotify::add_watch(inotify, path, CHANGES) {
                Ok(watch) => _ = watches.insert(watch),
                // A path that is gone or unreadable is for the scan to report.
                Err(error) => is_at_limit |= error == Errno::NOSPC,
            }
        }
        for watch in self.watches.difference(&watches) {
            // The kernel has already removed the watch of a folder that is gone.
            let _ = inotify::remove_watch(inotify, *watch);
        }
        self.has_new_watch |= !watches.is_subset(&self.watches);
        self.watches = watches;
        if is_at_limit {
            self.warn_once(Errno::NOSPC);
        }
    }

    /// Returns whether anything may have changed since the last call. It does not block.
    pub(super) fn take(&mut self) -> bool {
        let mut changed = std::mem::take(&mut self.has_new_watch);
        if let Ok(inotify) = &self.inotify {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = inotify::Reader::new(inotify, &mut buffer);
            // The bound is the usual length of the kernel's queue. Without it, a busy writer could hold up the scan.
            let read = (0..16_384).take_while(|_| events.next().is_ok());
            changed |= read.count() > 0;
        }
        let identity = scan::identity_of(&self.root);
        changed | (std::mem::replace(&mut self.root_identity, identity) != identity)
    }

    fn warn_once(&mut self, error: Errno) {
        if !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "edits under {} may be found late, because inotify cannot watch it: {error}; \
                 raise fs.inotify.max_user_watches and fs.inotify.max_user_instances",
                self.root.display()
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;
    use std::path::Path;

    use tempfile::TempDir;

    use super::*;

    fn scan(notifications: &mut Notifications) {
        let found = scan::walk(&notifications.root, &["yaml"], None);
        for path in found.listing.keys() {
            scan::read_file(path).unwrap();
        }
        notifications.watch(&found.to_watch);
    }

    #[test]
    fn each_way_to_edit_a_folder_is_noticed_and_a_scan_is_not() {
        let top = TempDir::new().unwrap();
        let at = |name: &str| top.path().join(name);
        let save = |name: &str| {
            fs::create_dir_all(at(name).parent().unwrap()).unwrap();
            fs::write(at(name), name).unwrap();
        };
        let link = |target: &Path, name: &str| {
            symlink(target, at("link")).unwrap();
            fs::rename(at("link"), at(name)).unwrap();
        };
        for name in ["one/..1/a.yaml", "one/..2/a.yaml", "one/sub/b.yaml"] {
            save(name);
        }
        save("outside.yaml");
        save("two/a.yaml");
        link("..1".as_ref(), "one/..data");
        link("..data/a.yaml".as_ref(), "one/a.yaml");
        link(&at("outside.yaml"), "one/c.yaml");
        link("one".as_ref(), "root");
        let mut notifications = Notifications::new(at("root"));
        let edits: [(&str, &dyn Fn()); 8] = [
            ("a save", &|| save("one/sub/b.yaml")),
            ("a new folder", &|| save("one/new/d.yaml")),
            ("a save in it", &|| save("one/new/d.yaml")),
            ("a removal", &|| {
                fs::remove_file(at("one/new/d.yaml")).unwrap()
            }),
            ("a link's target", &|| save("outside.yaml")),
            ("a ConfigMap's update", &|| {
                link("..2".as_ref(), "one/..data")
            }),
            ("another root", &|| link("two".as_ref(), "root")),
            ("a save in that", &|| save("two/a.yaml")),
        ];
        for (name, edit) in edits {
            // The first scan may change the watches, which calls for a second.
            scan(&mut notifications);
            notifications.take();
            scan(&mut notifications);
            assert!(!notifications.take(), "before {name}");
            edit();
            assert!(notifications.take(), "{name}");
        }
        save("one/sub/b.yaml");
        assert!(!notifications.take(), "the old root is still watched");
    }

    #[test]
    fn a_new_watch_calls_for_one_more_scan() {
        let root = TempDir::new().unwrap();
        let mut notifications = Notifications::new(root.path().into());
        for expected in [true, false] {
            scan(&mut notifications);
            assert_eq!(notifications.take(), expected);
        }
    }
}
