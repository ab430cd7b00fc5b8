//! Dolby Vision. Each frame has an RPU, which says how to show its samples, and so stays true at another size.

use std::panic::catch_unwind;

use dolby_vision::av1::convert_regular_rpu_to_av1_payload;
use dolby_vision::rpu::ConversionMode;
use dolby_vision::rpu::dovi_rpu::DoviRpu;
use dolby_vision::utils::add_start_code_emulation_prevention_3_byte;

use super::Codec;
use super::rpu::Rpu;
use crate::files::boxes::boxed;
use crate::files::ffmpeg::quotient;
use crate::files::video::clip::Clip;
use crate::files::video::notes::Dolby;

/// For each level from 1: the most pixels a second, and the greatest width.
const LEVELS: [(u64, usize); 13] = [
    (1280 * 720 * 24, 1280),
    (1280 * 720 * 30, 1280),
    (1920 * 1080 * 24, 1920),
    (1920 * 1080 * 30, 2560),
    (1920 * 1080 * 60, 3840),
    (3840 * 2160 * 24, 3840),
    (3840 * 2160 * 30, 3840),
    (3840 * 2160 * 48, 3840),
    (3840 * 2160 * 60, 3840),
    (3840 * 2160 * 120, 3840),
    (3840 * 2160 * 120, 7680),
    (7680 * 4320 * 60, 7680),
    (7680 * 4320 * 120, 7680),
];

impl Dolby {
    /// Whether Dolby has a profile for a result of this codec and these pixels, which are as deep as the source's.
    /// The RPUs of its other profiles mean nothing without their second layer.
    pub fn can_be_kept(&self, codec: Codec, format: &str) -> bool {
        match (codec, format) {
            (Codec::Hevc | Codec::Av1, "yuv420p10le") => matches!(self.record, None | Some([5 | 7 | 8 | 10, _])),
            (Codec::H264, "yuv420p") => matches!(self.record, Some([9, _])),
            _ => false,
        }
    }

    /// Players look for Dolby Vision only where the container names it.
    pub fn name_by(&mut self, rpu: &[u8], transfer: Option<&str>) {
        self.record = Rpu::read(rpu.into()).ok().map(|rpu| match (rpu.profile, transfer) {
            (5, _) => [5, 0],
            (profile, Some("smpte2084")) => [profile, 1],
            (profile, Some("arib-std-b67")) => [profile, 4],
            (profile, _) => [profile, 2],
        });
    }

    /// The result's configuration record. It has one layer.
    pub fn boxed(&self, result: &Clip, codec: Codec) -> Option<Vec<u8>> {
        const RPU_AND_BASE_LAYER: u16 = 0b101;
        let is_av1 = codec == Codec::Av1;
        let (kind, profile, compatibility) = match self.record? {
            [7, _] => (b"dvvC", if is_av1 { 10 } else { 8 }, 1),
            [_, compatibility] if is_av1 => (b"dvvC", 10, compatibility as u8),
            [_, 0] => (b"dvcC", 5, 0),
            [_, compatibility] => (b"dvvC", if codec == Codec::H264 { 9 } else { 8 }, compatibility as u8),
        };
        let pixels = (result.raw.width * result.raw.height) as f64 * quotient(result.rate);
        let level = LEVELS.iter().position(|&(most, width)| pixels <= most as f64 && result.raw.width <= width);
        let [high, low] = (profile << 9 | (level.unwrap_or(12) as u16 + 1) << 3 | RPU_AND_BASE_LAYER).to_be_bytes();
        Some(boxed(kind, &[&[1, 0, high, low, compatibility << 4][..], &[0; 19]].concat()))
    }

    /// As AV1's message, or else as the unit that H.264 and HEVC share, for a result of this size. It may be damaged.
    pub fn adapted(&self, rpu: Vec<u8>, size: [usize; 2], is_av1: bool) -> Option<Vec<u8>> {
        let mut rpu = Rpu::read(rpu).ok()?;
        if rpu.profile == 7 {
            let converted = catch_unwind(|| {
                let mut parsed = DoviRpu::parse_rpu(&rpu.bytes)?;
                parsed.convert_with_mode(ConversionMode::To81).and_then(|()| parsed.write_rpu())
            });
            rpu = converted.ok()?.and_then(Rpu::read).ok()?;
        }
        // The bars around the picture are all that is counted in pixels.
        rpu.change_bars(|margins| {
            let shares = self.shape.as_ref().map(|shape| shape.shown_margins(margins)).unwrap_or_default();
            [0, 1].map(|axis| shares[axis].map(|share| (share * size[axis] as f64).round() as usize))
        });
        if is_av1 {
            return Some([vec![0xb5], convert_regular_rpu_to_av1_payload(&rpu.bytes).ok()?].concat());
        }
        add_start_code_emulation_prevention_3_byte(&mut rpu.bytes);
        Some([&[0x7c, 1], &rpu.bytes[..]].concat())
    }
}
