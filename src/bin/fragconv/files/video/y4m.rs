//! The YUV4MPEG2 container: a line of tags, then for each frame a line and the raw planes.
//!
//! The y4m crate reads no 10-bit grey, drops the tags that it does not know, and reports a frame that is cut off as
//! the normal end.

use std::io::{BufRead, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use fragconv::Picture;
use fragconv::imaging::Chroma;

use super::clip::{Clip, USUAL_RATE};
use super::notes::Notes;
use super::raw::{Pixels, Raw};
use crate::files::ffmpeg::ratio;
use crate::files::picture::check_pixels;

pub const MAGIC: &[u8] = b"YUV4MPEG2";
const FRAME: &[u8] = b"FRAME\n";
const MAX_LINE: u64 = 4096;

#[derive(Clone, Debug)]
pub struct Header {
    pub clip: Clip,
    /// All tags but the size: frame rate, aspect, colour space, range, and those that we do not know.
    tags: Vec<String>,
}

impl Header {
    pub fn read(source: &mut impl BufRead) -> Result<Self> {
        let line = read_line(source)?;
        ensure!(line.starts_with(MAGIC), "this is not y4m video");
        ensure!(line.ends_with(b"\n"), "the y4m header is cut off, or longer than {MAX_LINE} bytes");
        let line = String::from_utf8_lossy(&line[MAGIC.len()..]);
        let value = |name: &str| line.split_whitespace().find_map(|tag| tag.strip_prefix(name));
        let side = |name: &str| -> Result<u64> {
            value(name)
                .and_then(|text| text.parse().ok())
                .with_context(|| format!("the y4m header has no valid {name} tag"))
        };
        let (width, height) = (side("W")?, side("H")?);
        check_pixels(width, height)?;
        // Old tools name the colour space only in a tag of their own.
        let old_name = value("XYSCSS=").map(str::to_lowercase);
        let (chroma, bits) = colour_space(value("C").or(old_name.as_deref()).unwrap_or("420jpeg"))?;
        let rate = value("F").and_then(ratio).unwrap_or(USUAL_RATE);
        let clip = Clip {
            raw: Raw { width: width as usize, height: height as usize, pixels: Pixels::Yuv(chroma), bits },
            // Untagged video is limited in range, and untagged grey is full, as ffmpeg takes them.
            full_range: value("XCOLORRANGE=").map_or(chroma == Chroma::None, |range| range == "FULL"),
            space: None,
            primaries: None,
            transfer: None,
            rate,
            tick: [rate[1], rate[0]],
            aspect: value("A").and_then(ratio),
            first_field: value("I")
                .filter(|scan| matches!(*scan, "t" | "b" | "m"))
                .map(|scan| usize::from(scan == "b")),
            colours_vary: false,
            notes: Notes::default(),
        };
        Ok(Self {
            clip,
            tags: line.split_whitespace().filter(|tag| !tag.starts_with(['W', 'H'])).map(String::from).collect(),
        })
    }

    pub fn write(&self, sink: &mut impl Write) -> std::io::Result<()> {
        let tags: String = self.tags.iter().map(|tag| format!(" {tag}")).collect();
        writeln!(sink, "YUV4MPEG2 W{} H{}{tags}", self.clip.raw.width, self.clip.raw.height)
    }

    /// The header for what has become of this video's frames.
    pub fn of_result(&self, clip: Clip) -> Self {
        let is_whole = self.clip.first_field.is_some() && clip.first_field.is_none();
        let progressive = |tag: &String| if is_whole && tag.starts_with('I') { "Ip".into() } else { tag.clone() };
        Self { clip, tags: self.tags.iter().map(progressive).collect() }
    }

    /// The bytes that a frame takes in a file.
    pub fn frame_stride(&self) -> usize {
        FRAME.len() + self.clip.raw.bytes()
    }

    /// Reads the next frame's planes, or gives `None` where the video ends between frames.
    pub fn read_frame(&self, source: &mut impl BufRead) -> Result<Option<Vec<u8>>> {
        let line = read_line(source)?;
        if line.is_empty() {
            return Ok(None);
        }
        ensure!(line.starts_with(b"FRAME") || FRAME.starts_with(&line), "the video is damaged: no FRAME marker");
        let (mut bytes, wanted) = (Vec::new(), self.clip.raw.bytes());
        source.take(wanted as u64).read_to_end(&mut bytes)?;
        ensure!(
            !self.has_short_chroma_rows(&bytes),
            "each row of chroma is a byte short, as some versions of ffmpeg write an odd width above 8 bits. Give \
             ffmpeg -pix_fmt yuv444p10le, or an even width"
        );
        ensure!(bytes.len() == wanted, "the video is cut off after {} of this frame's {wanted} bytes", bytes.len());
        Ok(Some(bytes))
    }

    /// Whether the frame ends, or the next starts, where it would with that fault. Read on, it would be garbled.
    fn has_short_chroma_rows(&self, bytes: &[u8]) -> bool {
        let raw = self.clip.raw;
        let (Some([2, down]), 9.., 1) = (raw.blocks().get(1).copied(), raw.bits, raw.width % 2) else { return false };
        let rest = bytes.get(raw.bytes() - 2 * raw.height.div_ceil(down)..);
        rest.is_some_and(|rest| rest.starts_with(FRAME) || FRAME.starts_with(rest))
    }

    pub fn write_frame(&self, frame: &Picture, sink: &mut impl Write) -> std::io::Result<()> {
        sink.write_all(FRAME)?;
        sink.write_all(&self.clip.raw.pack(frame))?;
        sink.flush()
    }
}

fn read_line(source: &mut impl BufRead) -> std::io::Result<Vec<u8>> {
    let mut line = Vec::new();
    source.take(MAX_LINE).read_until(b'\n', &mut line)?;
    Ok(line)
}

fn colour_space(tag: &str) -> Result<(Chroma, u8)> {
    let (layout, depth) = match tag.strip_prefix("mono") {
        Some(depth) => ("mono", depth),
        None => tag.split_at_checked(3).unwrap_or_default(),
    };
    let bits = match depth {
        "" | "jpeg" | "mpeg2" | "paldv" => Some(8),
        _ => depth.trim_start_matches('p').parse().ok().filter(|bits| (9..=16).contains(bits)),
    };
    let chroma = match (layout, depth) {
        ("mono", _) => Some(Chroma::None),
        ("444", _) => Some(Chroma::Full),
        ("422", _) => Some(Chroma::HalfWidth),
        ("420", "" | "jpeg") => Some(Chroma::QuarterCentred),
        ("420", "paldv") => Some(Chroma::QuarterTopLeft),
        // Above 8 bits the tag names no siting, and the codecs that such video comes from put chroma on the left.
        ("420", _) => Some(Chroma::QuarterLeft),
        _ => None,
    };
    let (Some(chroma), Some(bits)) = (chroma, bits) else {
        bail!(
            "the y4m colour space C{} is not read; 420, 422, 444 and mono are. Give ffmpeg -pix_fmt yuv444p",
            tag.escape_default()
        );
    };
    Ok((chroma, bits))
}

#[cfg(test)]
mod tests {
    use fragconv::Samples;

    use super::*;

    fn header(line: &str) -> Result<Header> {
        Header::read(&mut line.as_bytes())
    }

    #[test]
    fn enlarging_changes_the_size_and_keeps_the_other_tags() {
        let mut line = Vec::new();
        let tags = "F30000:1001 Ip A16:11 C420p10 XYSCSS=420P10 XCOLORRANGE=FULL";
        let header = header(&format!("YUV4MPEG2 W5 H3 {tags}\n")).unwrap();
        header.of_result(header.clip.resized([10, 6])).write(&mut line).unwrap();
        assert_eq!(String::from_utf8(line).unwrap(), format!("YUV4MPEG2 W10 H6 {tags}\n"));
    }

    #[test]
    fn an_odd_frame_gives_each_pixel_the_chroma_of_its_block() {
        let header = header("YUV4MPEG2 W3 H1 C420jpeg\n").unwrap();
        let file = b"FRAME\n\x01\x02\x03\x0a\x0b\x14\x15";
        let frame = header.clip.raw.unpack(header.read_frame(&mut &file[..]).unwrap().unwrap()).unwrap();
        assert!(matches!(frame.samples(), Samples::U8(values) if values == &[1, 10, 20, 2, 10, 20, 3, 11, 21]));
        let mut written = Vec::new();
        header.write_frame(&frame, &mut written).unwrap();
        assert_eq!(written, file);
    }

    #[test]
    fn only_an_end_between_frames_is_no_error() {
        let header = header("YUV4MPEG2 W2 H1 Cmono10\n").unwrap();
        let file = b"FRAME Ip\n\x01\x02\x03\x01";
        assert!(header.read_frame(&mut &file[..0]).unwrap().is_none());
        assert!(header.read_frame(&mut &file[..]).unwrap().is_some());
        for length in 1..file.len() {
            let error = header.read_frame(&mut &file[..length]).unwrap_err();
            assert!(error.to_string().contains("cut off"), "{length}: {error}");
        }
    }

    #[test]
    fn ffmpegs_short_chroma_rows_are_named_and_not_garbled() {
        let header = header("YUV4MPEG2 W3 H4 C420p10\n").unwrap();
        // Two planes of two rows have three bytes each, where two samples need four.
        let frame = [FRAME, &[1; 3 * 4 * 2 + 2 * 2 * 3]].concat();
        for frames in [1, 2] {
            let error = header.read_frame(&mut &frame.repeat(frames)[..]).unwrap_err();
            assert!(error.to_string().contains("a byte short"), "{error}");
        }
    }

    #[test]
    fn a_bad_header_is_refused_with_its_cause() {
        for (line, cause) in [
            ("YUV4MPEG2 W4 H4", "cut off"),
            ("YUV4MPEG2 W4\n", "no valid H"),
            ("YUV4MPEG2 W0 H4\n", "no pixels"),
            ("YUV4MPEG2 W99999999999 H99999999999\n", "past the limit"),
            ("YUV4MPEG2 W4 H4 C411\n", "C411"),
            ("YUV4MPEG2 W4 H4 C444alpha\n", "C444alpha"),
        ] {
            let error = header(line).unwrap_err();
            assert!(error.to_string().contains(cause), "{line}: {error}");
        }
    }
}
