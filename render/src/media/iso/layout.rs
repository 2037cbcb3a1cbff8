//! Where a CoreOS live ISO takes an archive and kernel arguments, as the files in its `coreos` folder say.

use std::io::{Read, Seek};
use std::ops::Range;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::IsoError;
use super::overlay::{Overlay, Patch};
use super::volume::Volume;

/// Real ISOs have one area for each boot loader, of at most the kernel's limit.
const MAX_ARGUMENT_AREAS: usize = 16;
const MAX_ARGUMENT_AREA_SIZE: u64 = 4096;

/// The areas of one ISO. It is small, and the same for every machine.
#[derive(Clone, Debug)]
pub struct Layout {
    archive: Range<u64>,
    arguments: Vec<ArgumentArea>,
}

/// The place of the kernel arguments in one boot loader's config.
#[derive(Clone, Debug)]
struct ArgumentArea {
    range: Range<u64>,
    /// The arguments that it has, which are the image's own and any that were added to the file.
    present: Vec<u8>,
    end: u8,
    pad: u8,
}

/// `igninfo.json`.
#[derive(Deserialize)]
struct IgnitionInfo {
    file: String,
    offset: Option<u64>,
    length: Option<u64>,
}

/// `kargs.json`.
#[derive(Deserialize)]
struct ArgumentsInfo {
    size: u64,
    files: Vec<ArgumentsFile>,
}

#[derive(Deserialize)]
struct ArgumentsFile {
    path: String,
    offset: u64,
    end: Option<char>,
    pad: Option<char>,
}

/// `features.json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Features {
    installer_config: bool,
    live_initrd_network: bool,
}

impl Layout {
    /// Finds the areas. It reads some tens of kilobytes of a real ISO, and at most ten megabytes of any file.
    pub fn read(file: &mut (impl Read + Seek)) -> Result<Self, IsoError> {
        let mut volume = Volume::open(file)?;
        let archive = archive_area(&mut volume)?;
        let features: Features = read_json(&mut volume, "coreos/features.jso")?.unwrap_or_default();
        let info: ArgumentsInfo = read_json(&mut volume, "coreos/kargs.jso")?
            .filter(|_| features.installer_config && features.live_initrd_network)
            .ok_or(IsoError::TooOld)?;
        if !(1..=MAX_ARGUMENT_AREAS).contains(&info.files.len())
            || !(1..=MAX_ARGUMENT_AREA_SIZE).contains(&info.size)
        {
            return Err(IsoError::Damaged(
                "its areas for kernel arguments have an impossible number or size",
            ));
        }
        let arguments = info
            .files
            .iter()
            .map(|file| ArgumentArea::read(&mut volume, file, info.size))
            .collect::<Result<Vec<_>, _>>()?;

        let mut ranges = Vec::from_iter(arguments.iter().map(|area| &area.range).chain([&archive]));
        ranges.sort_by_key(|range| range.start);
        if ranges.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return Err(IsoError::Damaged("two of its embed areas overlap"));
        }
        // Every format that the kernel unpacks starts with a magic number.
        let start = volume.read(archive.start..archive.end.min(archive.start + 8))?;
        if start.iter().any(|&byte| byte != 0) {
            return Err(IsoError::AlreadyCustomized);
        }
        Ok(Self { archive, arguments })
    }

    /// Returns the changes that put this archive into the ISO, and these arguments after its own.
    ///
    /// The arguments are written as they are, so they must come from [`kernel_arguments`](crate::media::kernel_arguments).
    pub fn overlay(&self, archive: &[u8], arguments: &[String]) -> Result<Overlay, IsoError> {
        let (size, limit) = (archive.len() as u64, self.archive.end - self.archive.start);
        if size > limit {
            return Err(IsoError::ArchiveTooLarge { size, limit });
        }
        let archive = Patch {
            range: self.archive.clone(),
            bytes: archive.to_vec(),
            pad: 0,
        };
        let patches = self.arguments.iter().map(|area| area.patch(arguments));
        Ok(Overlay {
            archive,
            arguments: patches.collect::<Result<_, _>>()?,
        })
    }
}

impl ArgumentArea {
    fn read(
        volume: &mut Volume<'_, impl Read + Seek>,
        file: &ArgumentsFile,
        size: u64,
    ) -> Result<Self, IsoError> {
        let extent = volume
            .find(&file.path)?
            .ok_or(IsoError::Damaged("a boot loader's config is missing"))?;
        let range = part_of(&extent, file.offset, Some(size))?;
        let byte =
            |c: char| u8::try_from(c).map_err(|_| IsoError::Damaged("its padding is not one byte"));
        let end = byte(file.end.unwrap_or('\n'))?;
        let pad = byte(file.pad.unwrap_or('#'))?;
        let bytes = volume.read(range.clone())?;
        let line = bytes.split(|&byte| byte == end).next().unwrap_or_default();
        Ok(Self {
            range,
            present: line.trim_ascii().to_vec(),
            end,
            pad,
        })
    }

    fn patch(&self, arguments: &[String]) -> Result<Patch, IsoError> {
        let mut bytes = self.present.clone();
        for argument in arguments {
            bytes.push(b' ');
            bytes.extend(argument.bytes());
        }
        let size = bytes.len();
        let limit = (self.range.end - self.range.start) as usize - 1;
        if size > limit {
            return Err(IsoError::ArgumentsTooLong { size, limit });
        }
        bytes.push(self.end);
        Ok(Patch {
            range: self.range.clone(),
            bytes,
            pad: self.pad,
        })
    }
}

fn archive_area(volume: &mut Volume<'_, impl Read + Seek>) -> Result<Range<u64>, IsoError> {
    // Images from before 2023 have no such file.
    let info = read_json(volume, "coreos/igninfo.jso")?.unwrap_or_else(|| IgnitionInfo {
        file: "images/ignition.img".into(),
        offset: None,
        length: None,
    });
    let extent = volume.find(&info.file)?.ok_or(IsoError::NoEmbedArea)?;
    part_of(&extent, info.offset.unwrap_or(0), info.length)
}

/// Returns a part of a file's extent. With no length, it is all the rest.
fn part_of(extent: &Range<u64>, offset: u64, length: Option<u64>) -> Result<Range<u64>, IsoError> {
    let start = extent.start.saturating_add(offset);
    let end = length.map_or(extent.end, |length| start.saturating_add(length));
    if start > end || end > extent.end {
        return Err(IsoError::Damaged("an embed area lies outside its file"));
    }
    Ok(start..end)
}

fn read_json<T: DeserializeOwned>(
    volume: &mut Volume<'_, impl Read + Seek>,
    path: &str,
) -> Result<Option<T>, IsoError> {
    let Some(extent) = volume.find(path)? else {
        return Ok(None);
    };
    serde_json::from_slice(&volume.read(extent)?)
        .map(Some)
        .map_err(|_| IsoError::Damaged("a file in its coreos folder is not the expected JSON"))
}
