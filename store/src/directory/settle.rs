//! Decides, for each file by itself, when an edit is complete.
//!
//! A file has settled once two scans in a row find the same metadata and the same contents. File times are only
//! compared with each other and never with the clock, so a wrong clock on either side changes nothing.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use kindling_schemas::manifest::Fault;

use super::scan::Stamp;

/// A file that has not settled for this long is overdue.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(10);

/// Some file systems keep times to two seconds, so a second edit within this time can leave the metadata as it
/// was. A settled file is therefore read once more after it.
const TIME_RESOLUTION: Duration = Duration::from_secs(3);

/// Tracks the files of one folder from scan to scan. `K` names a file, and `S` is its metadata.
pub(super) struct Settler<K = PathBuf, S = Stamp> {
    files: BTreeMap<K, TrackedFile<S>>,
    /// When a file next calls for a scan. It is asked for at every poll, which must not go through the files.
    next_scan: Option<Instant>,
}

impl<K, S> Default for Settler<K, S> {
    fn default() -> Self {
        Self {
            files: BTreeMap::new(),
            next_scan: None,
        }
    }
}

#[derive(Default)]
struct TrackedFile<S> {
    /// `None` if the last scan did not find the file.
    stamp: Option<Result<S, Fault>>,
    /// A hash of the contents that were last read.
    hash: Option<Result<u64, Fault>>,
    /// When the file will be overdue. `None` once it has settled.
    deadline: Option<Instant>,
    /// When to read the file again, even if its metadata stays the same.
    reread_at: Option<Instant>,
}

impl<K: Clone + Ord, S: Clone + Default + PartialEq> Settler<K, S> {
    /// Takes in a scan, and returns the files that have settled with it. A file without contents was removed.
    pub(super) fn update<C: Hash>(
        &mut self,
        listing: BTreeMap<K, Result<S, Fault>>,
        now: Instant,
        read: impl Fn(&K) -> Result<C, Fault>,
    ) -> Vec<(K, Option<Result<C, Fault>>)> {
        if !listing.keys().eq(self.files.keys()) {
            for path in listing.keys() {
                self.files.entry(path.clone()).or_default();
            }
        }
        // Both maps are in one order, and `files` has every key, so none needs to be searched for.
        let mut listing = listing.iter().peekable();
        let mut settled = Vec::new();
        for (path, file) in &mut self.files {
            let stamp = listing
                .next_if(|(it, _)| *it == path)
                .map(|(_, stamp)| stamp);
            let same_stamp = stamp == file.stamp.as_ref();
            let reread_is_due = file.reread_at.take_if(|at| *at <= now).is_some();
            // A read can start to work with no edit, as when file descriptors had run out.
            let read_failed = matches!(file.hash, Some(Err(_)));
            if same_stamp && file.deadline.is_none() && !reread_is_due && !read_failed {
                continue;
            }
            let contents = stamp.map(|stamp| stamp.clone().and_then(|_| read(path)));
            let hash = contents.as_ref().map(hash);
            if !same_stamp || hash != file.hash {
                *file = TrackedFile {
                    stamp: stamp.cloned(),
                    hash,
                    deadline: file.deadline.or(Some(now + SETTLE_TIMEOUT)),
                    reread_at: Some(now + TIME_RESOLUTION),
                };
            } else if file.deadline.take().is_some() {
                settled.push((path.clone(), contents));
            }
        }
        self.files
            .retain(|_, file| file.stamp.is_some() || file.deadline.is_some());
        let due = |file: &TrackedFile<S>| file.deadline.map(|_| now).or(file.reread_at);
        self.next_scan = self.files.values().filter_map(due).min();
        settled
    }

    /// Whether every file has settled.
    pub(super) fn is_quiet(&self) -> bool {
        self.files.values().all(|file| file.deadline.is_none())
    }

    /// Whether a file has yet to settle, or is due to be read once more.
    pub(super) fn needs_scan(&self, now: Instant) -> bool {
        self.next_scan.is_some_and(|at| at <= now)
    }

    /// Whether this file has been scanned, and has settled.
    pub(super) fn has_settled(&self, path: &K) -> bool {
        self.files
            .get(path)
            .is_some_and(|file| file.deadline.is_none())
    }

    /// Makes every file that has not settled overdue.
    pub(super) fn stop_waiting(&mut self, now: Instant) {
        for deadline in self.files.values_mut().flat_map(|file| &mut file.deadline) {
            *deadline = now;
        }
    }

    /// The files that should have settled by now.
    pub(super) fn overdue(&self, now: Instant) -> impl Iterator<Item = &K> {
        self.files
            .iter()
            .filter(move |(_, file)| file.deadline.is_some_and(|deadline| deadline <= now))
            .map(|(path, _)| path)
    }
}

fn hash(contents: &Result<impl Hash, Fault>) -> Result<u64, Fault> {
    let mut hasher = DefaultHasher::new();
    contents.as_ref().map_err(Fault::clone)?.hash(&mut hasher);
    Ok(hasher.finish())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// Scans a folder whose files all keep one stamp, and returns the contents that settle.
    fn scan(settler: &mut Settler, at: Instant, files: &[(&str, &str)]) -> Vec<String> {
        let listing = files
            .iter()
            .map(|(name, _)| (name.into(), Ok(Stamp::default())));
        let read = |path: &PathBuf| {
            let (_, text) = files
                .iter()
                .find(|(name, _)| path == Path::new(name))
                .unwrap();
            Ok(text.as_bytes().to_vec())
        };
        let settled = settler.update(listing.collect(), at, read).into_iter();
        settled
            .map(|(_, contents)| match contents {
                Some(bytes) => String::from_utf8(bytes.unwrap()).unwrap(),
                None => "removed".into(),
            })
            .collect()
    }

    #[test]
    fn a_file_settles_while_another_keeps_changing_until_it_is_overdue() {
        let (mut settler, start) = (Settler::default(), Instant::now());
        for second in 0..=10 {
            let now = start + Duration::from_secs(second);
            let files = [("busy", &*second.to_string()), ("host", "a")];
            let expected: &[&str] = if second == 1 { &["a"] } else { &[] };
            assert_eq!(scan(&mut settler, now, &files), expected);
            let overdue: Vec<_> = settler.overdue(now).flat_map(|it| it.to_str()).collect();
            let expected: &[&str] = if second == 10 { &["busy"] } else { &[] };
            assert_eq!(overdue, expected);
        }
    }

    #[test]
    fn an_edit_that_leaves_no_trace_in_the_metadata_is_found() {
        let (mut settler, start) = (Settler::default(), Instant::now());
        scan(&mut settler, start, &[("host", "a")]);
        assert!(settler.needs_scan(start));
        assert_eq!(scan(&mut settler, start, &[("host", "a")]), ["a"]);
        let later = start + TIME_RESOLUTION;
        assert!(!settler.needs_scan(start) && settler.needs_scan(later));
        assert!(scan(&mut settler, later, &[("host", "b")]).is_empty());
        assert_eq!(scan(&mut settler, later, &[("host", "b")]), ["b"]);
        assert!(scan(&mut settler, later, &[]).is_empty());
        assert_eq!(scan(&mut settler, later, &[]), ["removed"]);
        assert!(settler.is_quiet() && !settler.needs_scan(later + SETTLE_TIMEOUT));
    }
}
