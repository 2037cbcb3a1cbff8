//! Joins the kernel arguments of several layers into one list that means what they mean one after the other.
//!
//! A command line may repeat an argument, and Ignition's list may not. So which copy is kept matters: the kernel
//! takes the last of `mitigations=off` and `mitigations=auto`, and each `hugepages` counts for the size before it.

use std::collections::{HashMap, HashSet};

use kindling_schemas::ignition::types::KernelArguments;

const PAGE_COUNT: &str = "hugepages";
const PAGE_SIZE: &str = "hugepagesz";

/// Splits at white space outside double quotes.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let is_gap = move |c: char| {
        quoted ^= c == '"';
        !quoted && c.is_ascii_whitespace()
    };
    text.split(is_gap).filter(|word| !word.is_empty())
}

/// Returns the words of a list, one item of which may hold several.
pub(crate) fn all_words(items: &[String]) -> impl Iterator<Item = &str> {
    items.iter().flat_map(|item| words(item))
}

/// Merges a later layer's arguments over `parent`.
pub(crate) fn merge(parent: &mut Option<KernelArguments>, child: Option<KernelArguments>) {
    let Some(child) = child else { return };
    let parent = parent.get_or_insert_default();
    let mut wanted = parent.should_exist.take().unwrap_or_default();
    let mut unwanted = parent.should_not_exist.take().unwrap_or_default();
    let added = child.should_exist.unwrap_or_default();
    let removed = child.should_not_exist.unwrap_or_default();

    let named: HashSet<_> = all_words(&added)
        .chain(added.iter().chain(&removed).map(String::as_str))
        .collect();
    unwanted.retain(|item| !named.contains(&**item));
    let topics: HashSet<_> = all_words(&added)
        .chain(all_words(&removed))
        .map(topic)
        .collect();
    // Lists that have nothing to do with each other stay as they were written.
    if all_words(&wanted).any(|word| topics.contains(&topic(word))) {
        let mut line = CommandLine::default();
        line.extend(all_words(&wanted));
        line.remove(&all_words(&removed).collect());
        line.extend(all_words(&added));
        wanted = line.into_list();
    } else {
        wanted.extend(added);
    }
    unwanted.extend(removed);
    parent.should_exist = Some(wanted).filter(|list| !list.is_empty());
    parent.should_not_exist = Some(unwanted).filter(|list| !list.is_empty());
}

/// Returns the list for Ignition that means what these words mean on a command line.
pub(crate) fn without_repeats<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut line = CommandLine::default();
    line.extend(words);
    line.into_list()
}

fn name(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

/// Returns what an argument decides. The order of two arguments matters only if they have the same topic.
fn topic(word: &str) -> String {
    // The kernel takes a dash in a name for an underscore.
    let name = name(word).replace('-', "_");
    let positive = name.strip_prefix("no").unwrap_or(&name);
    match positive.trim_start_matches('_') {
        "ro" | "rw" => "ro",
        "quiet" | "debug" => "loglevel",
        PAGE_COUNT | "default_hugepagesz" => PAGE_SIZE,
        // Name servers add up, and the first is asked first.
        "nameserver" => word,
        other => other,
    }
    .into()
}

/// One argument. A size of huge pages carries its count, so that the two move together.
#[derive(Default)]
struct Argument<'a> {
    word: Option<&'a str>,
    page_count: Option<&'a str>,
}

#[derive(Default)]
struct CommandLine<'a> {
    /// An argument that has been moved or removed leaves an empty one, so that the other positions stay.
    arguments: Vec<Argument<'a>>,
    positions: HashMap<&'a str, usize>,
    last_of_topic: HashMap<String, usize>,
}

impl<'a> CommandLine<'a> {
    fn extend(&mut self, words: impl Iterator<Item = &'a str>) {
        for word in words {
            if name(word) == PAGE_COUNT {
                self.set_page_count(word);
            } else {
                self.add(word);
            }
        }
    }

    /// A repeat moves its argument to the end, unless nothing of its topic has come since.
    fn add(&mut self, word: &'a str) {
        let topic = topic(word);
        let end = self.arguments.len();
        let page_count = match self.positions.get(word) {
            Some(old) if self.last_of_topic.get(&topic) == Some(old) => return,
            Some(old) => std::mem::take(&mut self.arguments[*old]).page_count,
            None => None,
        };
        self.arguments.push(Argument {
            word: Some(word),
            page_count,
        });
        self.positions.insert(word, end);
        self.last_of_topic.insert(topic, end);
    }

    /// The kernel would ignore a second count for one size, so the later one takes the place of the first.
    fn set_page_count(&mut self, word: &'a str) {
        let size = self.last_of_topic.entry(PAGE_SIZE.into());
        let position = *size.or_insert_with(|| {
            self.arguments.push(Argument::default());
            self.arguments.len() - 1
        });
        self.arguments[position].page_count = Some(word);
    }

    /// A size takes its count with it, which would otherwise count for the size before.
    fn remove(&mut self, unwanted: &HashSet<&str>) {
        for argument in std::mem::take(self).arguments {
            if argument.word.is_none_or(|word| !unwanted.contains(word)) {
                let count = argument.page_count.filter(|it| !unwanted.contains(it));
                self.extend(argument.word.into_iter().chain(count));
            }
        }
    }

    /// A count that two sizes have shares one item with the second size, which makes the item unique.
    fn into_list(self) -> Vec<String> {
        let mut list = Vec::new();
        let mut counts = HashSet::new();
        for Argument { word, page_count } in self.arguments {
            match (word, page_count) {
                (Some(size), Some(count)) if counts.contains(count) => {
                    list.push(format!("{size} {count}"));
                }
                _ => list.extend(word.into_iter().chain(page_count).map(String::from)),
            }
            counts.extend(page_count);
        }
        list
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Merges layers, each a command line. One that starts with `!` has the arguments that should not exist.
    fn merged(layers: &[impl AsRef<str>]) -> KernelArguments {
        let mut all = None;
        for layer in layers {
            let mut child = KernelArguments::default();
            match layer.as_ref().strip_prefix('!') {
                Some(text) => child.should_not_exist = Some(without_repeats(words(text))),
                None => child.should_exist = Some(without_repeats(words(layer.as_ref()))),
            }
            merge(&mut all, Some(child));
        }
        all.unwrap()
    }

    #[test]
    fn a_repeat_moves_only_past_what_it_overrides() {
        for (layers, expected) in [
            (&["quiet a=1", "quiet"][..], "quiet|a=1"),
            (&["m=auto", "m=off", "m=auto"], "m=off|m=auto"),
            (&["a-b=1 a_b=2 a-b=1"], "a_b=2|a-b=1"),
            (&["ro rw", "ro"], "rw|ro"),
            (&["quiet loglevel=7", "quiet"], "loglevel=7|quiet"),
            (&["nopti pti=on", "nopti"], "pti=on|nopti"),
            (
                &["nameserver=a nameserver=b", "nameserver=a"],
                "nameserver=a|nameserver=b",
            ),
            (&["a b", "!a", "c"], "b|c"),
            (&["a b", "!a", "a"], "b|a"),
        ] {
            assert_eq!(merged(layers).should_exist.unwrap().join("|"), expected);
        }
        assert_eq!(merged(&["!a b", "a"]).should_not_exist.unwrap(), ["b"]);
    }

    #[test]
    fn a_page_size_keeps_its_count() {
        let (large, small) = ("hugepagesz=1G hugepages=16", "hugepagesz=2M hugepages=16");
        for (layers, expected) in [
            (
                &[large, small][..],
                "hugepagesz=1G|hugepages=16|hugepagesz=2M hugepages=16",
            ),
            (
                &[large, "hugepagesz=1G hugepages=4"],
                "hugepagesz=1G|hugepages=4",
            ),
            (&[large, "hugepages=4"], "hugepagesz=1G|hugepages=4"),
            (
                &[large, small, "!hugepagesz=1G"],
                "hugepagesz=2M|hugepages=16",
            ),
            (
                &[small, "default_hugepagesz=1G hugepages=16"],
                "hugepagesz=2M|hugepages=16|default_hugepagesz=1G hugepages=16",
            ),
            (&["hugepages=4", "hugepages=8"], "hugepages=8"),
        ] {
            assert_eq!(merged(layers).should_exist.unwrap().join("|"), expected);
        }
    }

    /// Reads a command line: the last value of each name, and the last count of each page size.
    fn meaning(line: &str) -> BTreeMap<&str, &str> {
        let (mut values, mut size) = (BTreeMap::new(), "no size");
        for word in words(line) {
            match name(word) {
                PAGE_SIZE => size = word,
                PAGE_COUNT => _ = values.insert(size, word),
                other => _ = values.insert(other, word),
            }
        }
        values
    }

    fn layer() -> impl Strategy<Value = String> {
        let all = "a=1 a=2 a=3 b b=1 hugepagesz=1G hugepagesz=2M hugepages=1 hugepages=2";
        prop::collection::vec(select(Vec::from_iter(words(all))), 1..6).prop_map(|it| it.join(" "))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_list_has_no_repeat_and_means_what_the_layers_do(layers in prop::collection::vec(layer(), 1..5)) {
            let list = merged(&layers).should_exist.unwrap();
            prop_assert_eq!(HashSet::<&String>::from_iter(&list).len(), list.len());
            let (given, written) = (layers.join(" "), list.join(" "));
            prop_assert_eq!(meaning(&written), meaning(&given));
        }
    }
}
