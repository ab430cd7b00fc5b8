//! Dolby Vision. Each frame has an RPU, which says how to show its samples, and so stays true at another size.

use std::panic::catch_unwind;

use dolby_vision::rpu::ConversionMode;
use dolby_vision::rpu::dovi_rpu::DoviRpu;
use dolby_vision::rpu::extension_metadata::blocks::ExtMetadataBlock;

use super::rpu;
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
    /// The other profiles are of 8 bits, or of a second layer without which their RPUs mean nothing.
    pub fn can_be_kept(&self) -> bool {
        matches!(self.record, None | Some([5 | 7 | 8 | 10, _]))
    }

    /// Players look for Dolby Vision only where the container names it.
    pub fn name_by(&mut self, rpu: &[u8], transfer: Option<&str>) {
        self.record = parsed(rpu).map(|rpu| match (rpu.dovi_profile.into(), transfer) {
            (5, _) => [5, 0],
            (profile, Some("smpte2084")) => [profile, 1],
            (profile, Some("arib-std-b67")) => [profile, 4],
            (profile, _) => [profile, 2],
        });
    }

    /// The result's configuration record. It has one layer.
    pub fn boxed(&self, result: &Clip, is_av1: bool) -> Option<Vec<u8>> {
        const RPU_AND_BASE_LAYER: u16 = 0b101;
        let (kind, profile, compatibility) = match self.record? {
            [7, _] => (b"dvvC", if is_av1 { 10 } else { 8 }, 1),
            [_, compatibility] if is_av1 => (b"dvvC", 10, compatibility as u8),
            [_, 0] => (b"dvcC", 5, 0),
            [_, compatibility] => (b"dvvC", 8, compatibility as u8),
        };
        let pixels = (result.raw.width * result.raw.height) as f64 * quotient(result.rate);
        let level = LEVELS.iter().position(|&(most, width)| pixels <= most as f64 && result.raw.width <= width);
        let [high, low] = (profile << 9 | (level.unwrap_or(12) as u16 + 1) << 3 | RPU_AND_BASE_LAYER).to_be_bytes();
        Some(boxed(kind, &[&[1, 0, high, low, compatibility << 4][..], &[0; 19]].concat()))
    }

    /// As AV1's message or HEVC's unit for a result of this size, unless it is damaged.
    pub fn adapted(&self, rpu: &[u8], size: [usize; 2], is_av1: bool) -> Option<Vec<u8>> {
        let mut rpu = parsed(rpu)?;
        if rpu.dovi_profile == 7 {
            rpu.convert_with_mode(ConversionMode::To81).ok()?;
        }
        // The bars around the picture are all that is counted in pixels.
        if let Some(ExtMetadataBlock::Level5(bars)) = rpu.vdr_dm_data.as_mut().and_then(|data| data.get_block_mut(5)) {
            let (left, right, top, bottom) = bars.get_offsets();
            let margins = [[left, right], [top, bottom]].map(|both| both.map(usize::from));
            let shares = self.shape.as_ref().map(|shape| shape.shown_margins(margins)).unwrap_or_default();
            let [[left, right], [top, bottom]] =
                [0, 1].map(|axis| shares[axis].map(|share| (share * size[axis] as f64).round().min(8191.0) as u16));
            bars.set_offsets(left, right, top, bottom);
            rpu.modified = true;
        }
        let write =
            if is_av1 { DoviRpu::write_av1_rpu_metadata_obu_t35_complete } else { DoviRpu::write_hevc_unspec62_nalu };
        catch_unwind(|| write(&rpu).ok()).ok()?
    }
}

fn parsed(rpu: &[u8]) -> Option<DoviRpu> {
    rpu::check(rpu).ok()?;
    catch_unwind(|| DoviRpu::parse_rpu(rpu).ok()).ok()?
}
