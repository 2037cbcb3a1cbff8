//! Polls the plain files and trees that objects name.
//!
//! They settle as manifests do. But it is known who uses each, so a fault in one holds only those machines.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use kindling_schemas::local::{Found, Lookup, Pattern, Reader, Wanted};
use kindling_schemas::{Diagnostic, Reason};

use super::manifests::{REMOVAL_DELAY, just_emptied};
use super::plain::{self, Stamps};
use super::settle::Settler;

/// Answers with what has settled, and follows whatever it was asked for.
#[derive(Default)]
pub(super) struct PlainFollower {
    root: PathBuf,
    wanted: BTreeSet<Wanted>,
    matches: BTreeMap<Pattern, Vec<String>>,
    settler: Settler<Wanted, Stamps>,
    known: BTreeMap<Wanted, Known>,
    /// Whether a path that is not known has been asked for since the last poll.
    has_new_path: bool,
}

/// What is known of one path.
struct Known {
    lookup: Lookup,
    /// The content that was last handed out.
    last_whole: Option<Arc<Found>>,
    /// Content that has lost a part, and when that counts.
    reduced: Option<(Arc<Found>, Instant)>,
}

impl PlainFollower {
    pub(super) fn new(root: PathBuf) -> Self {
        Self {
            root,
            ..Self::default()
        }
    }

    /// Stops following each path that is not asked for again before the next poll.
    pub(super) fn forget_wanted(&mut self) {
        self.wanted.clear();
        self.matches.clear();
    }

    /// Scans every path once, and returns whether any answer may have changed.
    pub(super) fn poll(&mut self, now: Instant) -> bool {
        self.has_new_path = false;
        let root = &self.root;
        let stamps = |wanted: &Wanted| (wanted.clone(), plain::stamps(root, wanted));
        let listing = self.wanted.iter().map(stamps).collect();
        let settled = self
            .settler
            .update(listing, now, |wanted| plain::read(root, wanted));
        let mut changed = !settled.is_empty()
            || self
                .matches
                .iter()
                .any(|(pattern, old)| *old != plain::matching(root, pattern));
        for (wanted, content) in settled {
            let earlier = self.known.remove(&wanted).and_then(|it| it.last_whole);
            if let Some(content) = content {
                let lookup = content.map_err(|fault| *fault.diagnostic);
                self.known.insert(wanted, Known::new(lookup, earlier, now));
            }
        }
        for (wanted, known) in &mut self.known {
            let counts = |(_, due): &mut (_, Instant)| *due <= now;
            if self.settler.has_settled(wanted)
                && let Some((found, _)) = known.reduced.take_if(counts)
            {
                *known = Known::new(Ok(found), None, now);
                changed = true;
            }
        }
        self.refuse_overdue(now) || changed
    }

    /// Whether a poll has something to do even if no file changes.
    pub(super) fn needs_scan(&self, now: Instant) -> bool {
        self.has_new_path
            || self.settler.needs_scan(now)
            || self.known.values().any(|it| it.reduced.is_some())
    }

    /// Returns the folders of the paths, which the scan for manifests does not enter if they are hidden or ignored.
    pub(super) fn folders(&self) -> BTreeSet<PathBuf> {
        let folder = |wanted: &Wanted| match wanted {
            Wanted::File(path) => Some(self.root.join(Path::new(path).parent()?)),
            Wanted::Tree(path) => Some(self.root.join(path)),
        };
        self.wanted.iter().filter_map(folder).collect()
    }

    /// Whether an edit has nothing to wait for. A path that is overdue holds only its own machines.
    pub(super) fn is_quiet(&self, now: Instant) -> bool {
        let overdue: BTreeSet<_> = self.settler.overdue(now).collect();
        self.wanted
            .iter()
            .all(|it| self.settler.has_settled(it) || overdue.contains(it))
    }

    /// Refuses every path that has not settled, and returns whether that changes an answer.
    pub(super) fn stop_waiting(&mut self, now: Instant) -> bool {
        self.settler.stop_waiting(now);
        self.refuse_overdue(now)
    }

    fn refuse_overdue(&mut self, now: Instant) -> bool {
        let mut changed = false;
        for wanted in self.settler.overdue(now) {
            if let Some(known) = self.known.get_mut(wanted) {
                changed |= known.lookup.as_ref().err() != Some(&unsettled());
                known.lookup = Err(unsettled());
            }
        }
        changed
    }
}

impl Known {
    fn new(mut lookup: Lookup, mut last_whole: Option<Arc<Found>>, now: Instant) -> Self {
        let mut reduced = None;
        if let Ok(found) = &lookup {
            if let Some(lost) = last_whole.as_ref().and_then(|it| found.lost_since(it)) {
                let message = plain::about(lost, "has just been emptied or removed");
                reduced = Some((found.clone(), now + REMOVAL_DELAY));
                lookup = Err(just_emptied(message));
            } else {
                last_whole = Some(found.clone());
            }
        }
        Self {
            lookup,
            last_whole,
            reduced,
        }
    }
}

impl Reader for PlainFollower {
    fn read(&mut self, wanted: &Wanted) -> Lookup {
        self.wanted.insert(wanted.clone());
        let known = self.known.get(wanted);
        self.has_new_path |= known.is_none();
        known.map_or_else(|| Err(unsettled()), |known| known.lookup.clone())
    }

    fn matching(&mut self, pattern: &Pattern) -> Vec<String> {
        self.matches
            .entry(pattern.clone())
            .or_insert_with(|| plain::matching(&self.root, pattern))
            .clone()
    }
}

fn unsettled() -> Diagnostic {
    let hint = "wait, or stop what writes to it";
    Diagnostic::error(Reason::FileUnsettled, "", "is still changing", hint)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use tempfile::TempDir;

    use super::*;

    /// A folder with the tree `t`, and a clock that moves only when it is told to.
    struct Lab {
        dir: TempDir,
        follower: PlainFollower,
        now: Instant,
    }

    impl Lab {
        fn new() -> Self {
            let dir = TempDir::new().unwrap();
            fs::create_dir(dir.path().join("t")).unwrap();
            let lab = Self {
                follower: PlainFollower::new(dir.path().into()),
                dir,
                now: Instant::now(),
            };
            lab.save("t/a", "one");
            lab
        }

        fn save(&self, name: &str, text: &str) {
            fs::write(self.dir.path().join(name), text).unwrap();
        }

        /// Returns the file's text, "tree", or the reason of the error.
        fn after(&mut self, polls: usize, wanted: &Wanted) -> String {
            let _ = self.follower.read(wanted);
            for _ in 0..polls {
                self.now += Duration::from_secs(1);
                self.follower.poll(self.now);
            }
            match self.follower.read(wanted) {
                Ok(found) => found.as_file().map_or("tree".into(), |file| {
                    String::from_utf8_lossy(&file.bytes).into()
                }),
                Err(problem) => problem.reason.into(),
            }
        }
    }

    #[test]
    fn a_file_counts_once_it_has_settled_and_an_emptied_one_only_after_a_wait() {
        let (mut lab, file) = (Lab::new(), Wanted::File("t/a".into()));
        assert_eq!(lab.after(0, &file), "FileUnsettled");
        assert!(lab.follower.needs_scan(lab.now));
        assert_eq!(lab.after(1, &file), "FileUnsettled");
        assert!(!lab.follower.is_quiet(lab.now));
        assert_eq!(lab.after(1, &file), "one");
        lab.save("t/a", "tw");
        assert_eq!(lab.after(1, &file), "one");
        lab.save("t/a", "two");
        assert_eq!(lab.after(1, &file), "one");
        assert_eq!(lab.after(1, &file), "two");
        lab.save("t/a", "");
        assert_eq!(lab.after(11, &file), "FileEmptied");
        assert!(lab.follower.needs_scan(lab.now));
        assert_eq!(lab.after(1, &file), "");
        assert!(!lab.follower.needs_scan(lab.now));
        fs::remove_file(lab.dir.path().join("t/a")).unwrap();
        assert_eq!(lab.after(2, &file), "SourceNotFound");
    }

    #[test]
    fn a_tree_that_comes_back_in_part_is_not_used_until_the_loss_counts() {
        let (mut lab, tree) = (Lab::new(), Wanted::Tree("t".into()));
        lab.save("t/b", "b");
        assert_eq!(lab.after(2, &tree), "tree");
        fs::remove_dir_all(lab.dir.path().join("t")).unwrap();
        assert_eq!(lab.after(2, &tree), "SourceNotFound");
        fs::create_dir(lab.dir.path().join("t")).unwrap();
        lab.save("t/a", "one");
        assert_eq!(lab.after(2, &tree), "FileEmptied");
        lab.save("t/b", "b");
        assert_eq!(lab.after(2, &tree), "tree");
        fs::remove_file(lab.dir.path().join("t/b")).unwrap();
        assert_eq!(lab.after(11, &tree), "FileEmptied");
        assert_eq!(lab.after(1, &tree), "tree");
    }

    #[test]
    fn a_file_that_keeps_changing_is_refused_and_holds_up_no_other_edit() {
        let (mut lab, file) = (Lab::new(), Wanted::File("t/a".into()));
        assert_eq!(lab.after(2, &file), "one");
        for round in 0..=10 {
            lab.save("t/a", &round.to_string());
            let expected = if round < 10 { "one" } else { "FileUnsettled" };
            assert_eq!(lab.after(1, &file), expected);
            assert_eq!(lab.follower.is_quiet(lab.now), round == 10);
        }
        assert_eq!(lab.after(1, &file), "10");
    }
}
