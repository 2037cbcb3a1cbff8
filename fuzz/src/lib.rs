//! Fuzz targets as plain functions, so that an ordinary build checks them and a test replays them.
//!
//! A target panics if a property fails. It returns whether its input got past the first refusal, by which the
//! test knows that the seeds still reach the parsers.

#![warn(missing_docs)]

mod butane;
mod ignition;
mod iso;
pub mod mutate;
mod objects;
mod records;
mod seeds;
mod template;
mod text;

/// One fuzz target.
pub struct Target {
    /// The name that `scripts/fuzz` takes.
    pub name: &'static str,
    /// Checks one input, and returns whether it got past the first refusal.
    pub run: fn(&[u8]) -> bool,
    /// Returns the first inputs.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Every target.
pub const TARGETS: [Target; 9] = [
    Target {
        name: "manifest",
        run: objects::manifest,
        seeds: seeds::manifests,
    },
    Target {
        name: "objects",
        run: objects::world,
        seeds: seeds::worlds,
    },
    Target {
        name: "settings",
        run: objects::settings,
        seeds: seeds::settings,
    },
    Target {
        name: "template",
        run: template::expanded,
        seeds: template::seeds,
    },
    Target {
        name: "butane",
        run: butane::config,
        seeds: seeds::butane,
    },
    Target {
        name: "ignition",
        run: ignition::layers,
        seeds: seeds::ignition,
    },
    Target {
        name: "iso",
        run: iso::overlay,
        seeds: iso::seeds,
    },
    Target {
        name: "records",
        run: records::any,
        seeds: seeds::records,
    },
    Target {
        name: "text",
        run: text::selected,
        seeds: text::seeds,
    },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_seed_reaches_its_parser() {
        for Target { name, run, seeds } in TARGETS {
            let seeds = seeds();
            assert!(!seeds.is_empty(), "{name}");
            for seed in seeds {
                assert!(
                    run(&seed),
                    "{name} refuses {}",
                    String::from_utf8_lossy(&seed)
                );
            }
        }
    }

    #[test]
    fn every_finding_stays_fixed() {
        for (path, input) in seeds::files("fuzz/findings") {
            println!("{}", path.display());
            let target = TARGETS
                .iter()
                .find(|target| path.parent().unwrap().ends_with(target.name));
            (target.expect("the folder is named for a target").run)(&input);
        }
    }
}
