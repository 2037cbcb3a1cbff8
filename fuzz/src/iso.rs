//! The ISO reader. An ISO is mostly zeros, so an input holds only the start of each sector that matters.

use std::io::Cursor;

use kindling_render::media::iso::Layout;
use kindling_tests::iso::{ARCHIVE_AREA, SECTOR, live_iso_bytes};

/// Where ISO 9660 has its first descriptor.
const START: usize = 16 * SECTOR;
/// How many bytes of the input go into each sector.
const PIECE: usize = 384;

pub(crate) fn overlay(input: &[u8]) -> bool {
    let mut image = vec![0; ARCHIVE_AREA.end];
    for (sector, piece) in image[START..].chunks_mut(SECTOR).zip(input.chunks(PIECE)) {
        sector[..piece.len()].copy_from_slice(piece);
    }
    let Ok(layout) = Layout::read(&mut Cursor::new(&image)) else {
        return false;
    };
    let archive = b"an archive";
    let Ok(overlay) = layout.overlay(archive, &["console=ttyS0".into()]) else {
        return false;
    };
    let mut whole = image.clone();
    overlay.apply(0, &mut whole);
    let range = overlay.archive_range();
    assert_eq!(&whole[range.start as usize..range.end as usize], archive);

    let size = 500 + input.len();
    for (index, chunk) in image.chunks_mut(size).enumerate() {
        overlay.apply((index * size) as u64, chunk);
    }
    assert!(
        image == whole,
        "chunks of {size} bytes differ from the whole"
    );
    true
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let image = live_iso_bytes();
    let sectors = image[START..ARCHIVE_AREA.start].chunks(SECTOR);
    vec![
        sectors
            .flat_map(|sector| &sector[..PIECE])
            .copied()
            .collect(),
    ]
}
