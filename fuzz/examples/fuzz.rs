//! One libFuzzer program for all targets, so that there is one thing to link. `scripts/fuzz` runs it.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use kindling_fuzz::mutate::Mutator;
use kindling_fuzz::{TARGETS, Target};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = env::var("KINDLING_FUZZ_TARGET").unwrap_or_default();
    TARGETS
        .into_iter()
        .find(|target| target.name == name)
        .expect("KINDLING_FUZZ_TARGET names a target")
});
static MUTATOR: LazyLock<Mutator> = LazyLock::new(|| Mutator::new(&(TARGET.seeds)()));

fn write_seeds() {
    let Ok(corpus) = env::var("KINDLING_FUZZ_CORPUS") else {
        return;
    };
    for (index, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(format!("{corpus}/seed-{index}"), seed).expect("the corpus can be written");
    }
}

fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (TARGET.run)(input);
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match MUTATOR
        .mutate(&data[..size], seed, fuzzer_mutate)
        .filter(|new| new.len() <= max_size)
    {
        Some(new) => {
            data[..new.len()].copy_from_slice(&new);
            new.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});
