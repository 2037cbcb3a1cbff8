use std::io::Cursor;

use kindling_tests::iso::{
    ARCHIVE_AREA, ARGUMENT_AREAS, DEFAULT_ARGUMENTS, SECTOR, live_iso_bytes, stripped_iso,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{IsoError, Layout};

fn layout(image: &[u8]) -> Result<Layout, IsoError> {
    Layout::read(&mut Cursor::new(image))
}

fn customized(image: &[u8], archive: &[u8], argument: &str) -> Result<Vec<u8>, IsoError> {
    let mut copy = image.to_vec();
    let overlay = layout(image)?.overlay(archive, &[argument.into()])?;
    overlay.apply(0, &mut copy);
    Ok(copy)
}

fn positions(image: &[u8], text: &str) -> Vec<usize> {
    let starts = 0..image.len();
    starts
        .filter(|&at| image[at..].starts_with(text.as_bytes()))
        .collect()
}

/// Returns the tests' image with some text replaced by text of the same length.
fn edited(from: &str, to: &str) -> Vec<u8> {
    let mut image = live_iso_bytes();
    let at = positions(&image, from)[0];
    image[at..at + from.len()].copy_from_slice(to.as_bytes());
    image
}

#[test]
fn only_the_areas_change() {
    let mut image = live_iso_bytes();
    image[ARCHIVE_AREA.end - 1] = 1;
    image.extend(b"the rest");
    let mut expected = image.clone();
    expected[ARCHIVE_AREA.end - 1] = 0;
    expected[ARCHIVE_AREA][..7].copy_from_slice(b"archive");
    let line = format!("{:#<1139}", format!("{DEFAULT_ARGUMENTS} quiet\n"));
    for area in ARGUMENT_AREAS {
        expected[area].copy_from_slice(line.as_bytes());
    }
    assert!(customized(&image, b"archive", "quiet").unwrap() == expected);
}

#[test]
fn arguments_that_were_added_to_the_file_are_kept() {
    let image = edited("metal\n####", "metal a=b\n");
    let copy = customized(&image, b"archive", "quiet").unwrap();
    assert_eq!(positions(&copy, "metal a=b quiet\n#").len(), 1);
}

#[test]
fn the_areas_take_exactly_their_size() {
    let image = live_iso_bytes();
    let archive = vec![1; ARCHIVE_AREA.len() + 1];
    let argument = "a".repeat(1139 - DEFAULT_ARGUMENTS.len() - 1);
    let full = customized(&image, &archive[1..], &argument[1..]).unwrap();
    assert!(full[ARCHIVE_AREA] == archive[1..]);
    assert!(full[ARGUMENT_AREAS[1].clone()].ends_with(b"a\n"));
    assert!(matches!(
        customized(&image, &archive, "a"),
        Err(IsoError::ArchiveTooLarge {
            size: 262_145,
            limit: 262_144
        })
    ));
    assert!(matches!(
        customized(&image, b"a", &argument),
        Err(IsoError::ArgumentsTooLong {
            size: 1139,
            limit: 1138
        })
    ));
}

#[test]
fn the_digest_follows_the_archive_and_the_arguments() {
    let layout = layout(&live_iso_bytes()).unwrap();
    let overlay = |archive: &[u8], word: &str| layout.overlay(archive, &[word.into()]).unwrap();
    let digest = overlay(b"ab", "c").digest();
    assert_eq!(digest, overlay(b"ab", "c").digest());
    assert_ne!(digest, overlay(b"ac", "c").digest());
    assert_ne!(digest, overlay(b"ab", "d").digest());
    let start = ARCHIVE_AREA.start as u64;
    assert_eq!(overlay(b"ab", "c").archive_range(), start..start + 2);
}

#[test]
fn an_unusable_file_is_refused_with_its_cause() {
    let image = live_iso_bytes();
    for (file, cause) in [
        (Vec::new(), "not an ISO 9660 image"),
        (vec![7; 100 * SECTOR], "not an ISO 9660 image"),
        (image[..40 * SECTOR].to_vec(), "81920 of its 319488 bytes"),
        (edited("IGNITION.IMG", "IGNITION.BIN"), "no embed area"),
        (edited("KARGS.JSO", "OTHER.JSO"), "too old"),
        (edited("network\":true", "network\":null"), "expected JSON"),
        (edited("live-initrd", "dead-initrd"), "too old"),
        (edited("GRUB.CFG", "GRUB.BAK"), "config is missing"),
        (edited("\"size\":1139", "\"size\":9139"), "number or size"),
        (edited("\"offset\":16", "\"offset\":99"), "outside its file"),
        (
            edited("isolinux/isolinux.cfg", "////////EFI//grub.cfg"),
            "overlap",
        ),
        (
            edited("isolinux/isolinux.cfg", "a/a/a/a/a/a/a/a/a/a/a"),
            "too deeply",
        ),
        (
            customized(&image, b"archive", "a").unwrap(),
            "already has a config",
        ),
    ] {
        let error = layout(&file).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn the_areas_of_coreos_isos_are_found() {
    for (name, loaders, end) in [
        ("2022-02", 2, "\n#"),
        ("2023-07.x86_64", 2, "\n#"),
        ("2023-07.s390x", 1, "\0\0"),
    ] {
        let Some(image) = stripped_iso(name) else {
            return;
        };
        let archive = vec![b'x'; 262_144];
        let copy = customized(&image, &archive, "quiet").unwrap();
        let line = format!("ignition.platform.id=metal quiet{end}");
        assert_eq!(positions(&copy, &line).len(), loaders, "{name}");
        let range = layout(&image)
            .unwrap()
            .overlay(&archive, &[])
            .unwrap()
            .archive_range();
        let area = &image[range.start as usize..range.end as usize];
        assert!(area.iter().all(|&byte| byte == 0), "{name}");
        let changed = image.iter().zip(&copy).filter(|(old, new)| old != new);
        assert_eq!(
            changed.count(),
            archive.len() + loaders * (" quiet".len() + usize::from(loaders == 2)),
            "{name}"
        );
    }
    let old = stripped_iso("2021-01").map(|image| layout(&image));
    assert!(matches!(old, Some(Err(IsoError::TooOld))), "{old:?}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_chunk_is_that_part_of_the_whole(start in 26 * SECTOR..30 * SECTOR, length in 0..3 * SECTOR) {
        let (image, archive) = (live_iso_bytes(), Vec::from_iter((0..3000).map(|n| (n % 251) as u8)));
        let whole = customized(&image, &archive, "quiet").unwrap();
        let mut chunk = image[start..start + length].to_vec();
        let overlay = layout(&image).unwrap().overlay(&archive, &["quiet".into()]).unwrap();
        overlay.apply(start as u64, &mut chunk);
        prop_assert!(chunk == whole[start..start + length]);
    }
}
