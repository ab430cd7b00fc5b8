//! Has ffmpeg decode bare AV1 or HEVC, and nothing more: its versions differ in all that they make of the container.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use mp4_atom::Hvcc;
use serde_json::Value;

use super::boxes::Coded;
use super::planes::{Layout, Planes};
use crate::files::ffmpeg::{Call, ffmpeg, output_of, summary};
use crate::files::picture::{MAX_PIXELS, check_pixels};

/// Tiles may share their data, and so add up to more than the file.
const MAX_STREAM_BYTES: u64 = 1 << 32;
/// ffmpeg's names for the code points of H.273, from 0.
const PRIMARIES: &str = "- bt709 - - bt470m bt470bg smpte170m smpte240m film bt2020 smpte428 smpte431 smpte432";
const TRANSFERS: &str = "- bt709 - - bt470m bt470bg smpte170m smpte240m linear log100 log316 iec61966-2-4 bt1361e \
                         iec61966-2-1 bt2020-10 bt2020-12 smpte2084 smpte428 arib-std-b67";
const MATRICES: &str = "gbr bt709 - - fcc bt470bg smpte170m smpte240m ycgco bt2020nc bt2020c smpte2085 \
                        chroma-derived-nc chroma-derived-c ictcp";

/// Coded pictures in a file with no name, and what their headers say.
pub struct Stream {
    file: File,
    format: &'static str,
    pixel_format: String,
    count: usize,
    pub layout: Layout,
    /// Primaries, transfer, matrix, and whether the range is full.
    pub codes: [u16; 4],
}

impl Stream {
    pub fn of(coded: &Coded) -> Result<Self> {
        let bytes: u64 = coded.pictures.iter().map(|data| data.len() as u64).sum();
        ensure!(bytes <= MAX_STREAM_BYTES, "its coded data is past the limit of {} GB", MAX_STREAM_BYTES >> 30);
        let file = tempfile::tempfile().context("cannot make a temporary file")?;
        let mut sink = BufWriter::new(&file);
        let format = match &coded.codec {
            b"av01" => write_ivf(coded, &mut sink).map(|()| "ivf"),
            b"hvc1" | b"hev1" => write_annex_b(coded, &mut sink).map(|()| "hevc"),
            other => bail!("it is coded as `{}`, and only AV1 and HEVC are read", other.escape_ascii()),
        }?;
        sink.flush()?;
        drop(sink);

        let mut command = Command::new("ffprobe");
        let (report, messages) =
            output_of(reading(command.args(["-v", "error", "-of", "json", "-show_streams"]), &file, format)?)?;
        let stream =
            &serde_json::from_slice::<Value>(&report).context("ffprobe's report cannot be read")?["streams"][0];
        let pixel_format = stream["pix_fmt"].as_str().filter(|&name| name != "unknown");
        let pixel_format =
            pixel_format.with_context(|| format!("this ffmpeg cannot decode it: {}", summary(&messages)))?;
        let [width, height] = ["width", "height"].map(|side| stream[side].as_u64().unwrap_or(0));
        check_pixels(width, height)?;
        let code = |key: &str, names: &str| names.split(' ').position(|name| stream[key] == name).unwrap_or(2) as u16;
        let is_full = stream["color_range"] == "pc" || pixel_format.starts_with("yuvj");
        Ok(Self {
            layout: Layout::of(pixel_format, [width as usize, height as usize])?,
            codes: [
                code("color_primaries", PRIMARIES),
                code("color_transfer", TRANSFERS),
                code("color_space", MATRICES),
                is_full.into(),
            ],
            pixel_format: pixel_format.into(),
            count: coded.pictures.len(),
            file,
            format,
        })
    }

    /// Gives picture after picture, as they are stored.
    pub fn decode(&self) -> Result<impl FnMut() -> Result<Planes> + use<>> {
        let mut command = ffmpeg();
        reading(&mut command, &self.file, self.format)?.args([
            "-fps_mode",
            "passthrough",
            "-pix_fmt",
            &self.pixel_format,
        ]);
        let mut call = Call::start(command.args(["-f", "rawvideo", "pipe:1"]).stdout(Stdio::piped()))?;
        let (mut pipe, mut call) = (call.child.stdout.take().expect("it is piped"), Some(call));
        let (layout, mut left) = (self.layout, self.count);
        Ok(move || {
            let planes = layout.read(&mut pipe);
            left = left.saturating_sub(1);
            if let Some(call) = call.take_if(|_| left == 0 || planes.is_err()) {
                let more = std::io::copy(&mut pipe.by_ref().take(1), &mut std::io::sink())?;
                ensure!(more == 0, "it holds more pictures than it lists");
                let messages = call.finish()?;
                ensure!(messages.is_empty(), "{}", summary(&messages));
            }
            planes.context("a picture is missing")
        })
    }
}

fn reading<'a>(command: &'a mut Command, mut file: &File, format: &str) -> Result<&'a mut Command> {
    file.rewind()?;
    Ok(command.args(["-max_pixels", &MAX_PIXELS.to_string(), "-f", format, "-i", "pipe:0"]).stdin(file.try_clone()?))
}

fn write_ivf(coded: &Coded, sink: &mut impl Write) -> Result<()> {
    // The decoder finds the size. The rest is a frame a second, and the count of frames.
    sink.write_all(b"DKIF\0\0\x20\0AV01\0\0\0\0")?;
    sink.write_all([1, 1, coded.pictures.len() as u32, 0].map(u32::to_le_bytes).as_flattened())?;
    for (time, data) in (0_u64..).zip(&coded.pictures) {
        [&(data.len() as u32).to_le_bytes()[..], &time.to_le_bytes(), data]
            .iter()
            .try_for_each(|part| sink.write_all(part))?;
    }
    Ok(())
}

fn write_annex_b(coded: &Coded, sink: &mut impl Write) -> Result<()> {
    let mut write = |unit: &[u8]| sink.write_all(&[0, 0, 0, 1]).and_then(|()| sink.write_all(unit));
    let (mut last, mut length_bytes) = (None, 4);
    for (index, data) in coded.pictures.iter().enumerate() {
        let own = coded.properties.get(index).and_then(|properties| properties.body(b"hvcC"));
        if own.is_some() && own != last {
            let configuration: Hvcc = coded.properties[index].get()?;
            configuration.arrays.iter().flat_map(|array| &array.nalus).try_for_each(|unit| write(unit))?;
            (last, length_bytes) = (own, usize::from(configuration.length_size_minus_one) + 1);
        }
        let mut rest = &data[..];
        while let Some((length, after)) = rest.split_at_checked(length_bytes) {
            let length = length.iter().fold(0, |length, &byte| length << 8 | usize::from(byte));
            let unit;
            (unit, rest) = after.split_at_checked(length).context("a unit of its data is cut off")?;
            write(unit)?;
        }
    }
    Ok(())
}
