//! An ISO 9660 image with the embed areas of a CoreOS live ISO, and no system to boot.

use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use flate2::read::GzDecoder;
use serde_json::json;

use crate::programs::shared_data;
use crate::{Run, program, scratch};

pub const SECTOR: usize = 2048;
/// The kernel arguments that the image has by itself.
pub const DEFAULT_ARGUMENTS: &str =
    "coreos.liveiso=test ignition.firstboot ignition.platform.id=metal";
/// The place of the archive. The image has only zeros from its start on.
pub const ARCHIVE_AREA: Range<usize> = 28 * SECTOR..28 * SECTOR + 256 * 1024;
/// The places of the kernel arguments, in GRUB's config and in isolinux's.
pub const ARGUMENT_AREAS: [Range<usize>; 2] = [argument_area(26), argument_area(27)];

const ARGUMENTS_SIZE: usize = 1139;
/// The start of the line with the arguments has this length in both configs.
const ARGUMENTS_OFFSET: usize = 16;

const fn argument_area(sector: usize) -> Range<usize> {
    let start = sector * SECTOR + ARGUMENTS_OFFSET;
    start..start + ARGUMENTS_SIZE
}

/// Writes an image of this length. Most of it is a hole, so a large one costs no time or space.
pub fn live_iso(length: u64, path: impl AsRef<Path>) {
    let bytes = live_iso_bytes();
    assert!(
        length >= bytes.len() as u64,
        "the image needs {} bytes",
        bytes.len()
    );
    fs::write(&path, bytes).expect("write the image");
    let file = File::options().write(true).open(&path);
    file.and_then(|file| file.set_len(length))
        .expect("extend the image");
}

/// Returns the shortest image.
pub fn live_iso_bytes() -> Vec<u8> {
    let mut image = Image(vec![0; ARCHIVE_AREA.end]);
    let line = format!("{:#<ARGUMENTS_SIZE$}", format!("{DEFAULT_ARGUMENTS}\n"));
    let grub = image.file(26, "GRUB.CFG", &format!("linux /vmlinuz  {line}\n"));
    let isolinux = image.file(27, "ISOLINUX.CFG", &format!("append initrd=a {line}\n"));
    let kargs = json!({"default": DEFAULT_ARGUMENTS, "size": ARGUMENTS_SIZE, "files": [
        {"path": "EFI/grub.cfg", "offset": ARGUMENTS_OFFSET, "end": "\n", "pad": "#"},
        {"path": "isolinux/isolinux.cfg", "offset": ARGUMENTS_OFFSET},
    ]});
    let features = r#"{"installer-config":true,"live-initrd-network":true}"#;
    let notes = [
        image.file(23, "FEATURES.JSO", features),
        image.file(24, "IGNINFO.JSO", r#"{"file":"images/ignition.img"}"#),
        image.file(25, "KARGS.JSO", &kargs.to_string()),
    ];
    let archive = record("IGNITION.IMG;1", 28, ARCHIVE_AREA.len(), false);
    let folders = [
        image.folder(19, "COREOS", &notes),
        image.folder(20, "EFI", &[grub]),
        image.folder(21, "IMAGES", &[archive]),
        image.folder(22, "ISOLINUX", &[isolinux]),
    ];
    let root = image.folder(18, "\0", &folders);
    image.put(16 * SECTOR, b"\x01CD001\x01");
    image.put(16 * SECTOR + 80, &both_orders(ARCHIVE_AREA.end / SECTOR));
    image.put(16 * SECTOR + 128, &[0, 8, 8, 0]);
    image.put(16 * SECTOR + 156, &root);
    image.put(16 * SECTOR + 881, &[1]);
    image.put(17 * SECTOR, b"\xffCD001\x01");
    image.0
}

/// Returns one of coreos-installer's stripped ISOs, such as `2023-07.x86_64`, if they are beside the checkout.
pub fn stripped_iso(name: &str) -> Option<Vec<u8>> {
    let folder = shared_data(
        "iso",
        "CoreOS's stripped ISOs are left out, for one that the tests build",
    )?;
    let file = format!("embed-areas-{name}.iso");
    let scratch = scratch();
    let packed = scratch.path().join(format!("{file}.xz"));
    fs::copy(folder.join(format!("{file}.xz")), &packed).expect("copy the ISO");
    Command::new(program("xz"))
        .arg("-d")
        .arg(packed)
        .run()
        .success();
    Some(fs::read(scratch.path().join(file)).expect("read the ISO"))
}

/// A file or folder of an archive.
#[derive(Debug, PartialEq)]
pub struct Member {
    pub path: String,
    pub mode: u32,
    pub text: String,
}

/// Returns the members of a gzip cpio archive in their order, without any of Kindling's code. Zeros may follow it.
#[track_caller]
pub fn unpack(archive: &[u8]) -> Vec<Member> {
    let mut plain = Vec::new();
    GzDecoder::new(archive)
        .read_to_end(&mut plain)
        .expect("the archive is gzip");
    let text = |range: Range<usize>| str::from_utf8(&plain[range]).expect("UTF-8");
    let (mut members, mut at) = (Vec::new(), 0);
    loop {
        assert_eq!(text(at..at + 6), "070701", "the format is newc");
        let [mode, size, name_size] = [1, 6, 11].map(|field| {
            let start = at + 6 + 8 * field;
            usize::from_str_radix(text(start..start + 8), 16).expect("a hex field")
        });
        let path = text(at + 110..at + 109 + name_size);
        if path == "TRAILER!!!" {
            return members;
        }
        let start = (at + 110 + name_size).next_multiple_of(4);
        members.push(Member {
            path: path.into(),
            mode: mode as u32,
            text: text(start..start + size).into(),
        });
        at = (start + size).next_multiple_of(4);
    }
}

struct Image(Vec<u8>);

impl Image {
    fn put(&mut self, offset: usize, bytes: &[u8]) {
        self.0[offset..offset + bytes.len()].copy_from_slice(bytes);
    }

    /// Writes a file into one sector, and returns its record.
    fn file(&mut self, sector: usize, name: &str, text: &str) -> Vec<u8> {
        self.put(sector * SECTOR, text.as_bytes());
        record(&format!("{name};1"), sector, text.len(), false)
    }

    /// Writes the root, or a folder in it, and returns its record.
    fn folder(&mut self, sector: usize, name: &str, children: &[Vec<u8>]) -> Vec<u8> {
        let (itself, parent) = (
            record("\0", sector, SECTOR, true),
            record("\x01", 18, SECTOR, true),
        );
        self.put(
            sector * SECTOR,
            &[itself, parent, children.concat()].concat(),
        );
        record(name, sector, SECTOR, true)
    }
}

fn record(name: &str, sector: usize, length: usize, is_folder: bool) -> Vec<u8> {
    let mut record = vec![0; (33 + name.len()).next_multiple_of(2)];
    record[0] = record.len() as u8;
    record[2..10].copy_from_slice(&both_orders(sector));
    record[10..18].copy_from_slice(&both_orders(length));
    record[25] = if is_folder { 2 } else { 0 };
    record[28..32].copy_from_slice(&[1, 0, 0, 1]);
    record[32] = name.len() as u8;
    record[33..33 + name.len()].copy_from_slice(name.as_bytes());
    record
}

fn both_orders(number: usize) -> Vec<u8> {
    [(number as u32).to_le_bytes(), (number as u32).to_be_bytes()].concat()
}
