//! Looks through Dolby Vision's RPU. The `dolby_vision` crate reads only those for 10 bits, and allocates by any count.

use anyhow::{Result, ensure};
use bitvec_helpers::bitstream_io_reader::BsIoSliceReader as Bits;

use super::CRC;

/// The format has at most 9 pivots to a curve, and 255 blocks of metadata.
const MOST: u64 = 255;
/// The level of the block that has the four bars around the picture, and the largest that fits its 13 bits.
const BARS: u8 = 5;
const WIDEST_BAR: u64 = (1 << 13) - 1;

pub struct Rpu {
    pub bytes: Vec<u8>,
    /// As far as it shows here: 9 and 10 look like 8.
    pub profile: u64,
    /// The bit at which those start.
    bars: Option<usize>,
}

impl Rpu {
    /// Fails unless it is whole, every count is small, and each curve is of a kind that the crate writes back.
    pub fn read(bytes: Vec<u8>) -> Result<Self> {
        ensure!(matches!(&bytes[..], [25, checked @ .., 0x80] if CRC.checksum(checked) == 0));
        let (profile, bars) = look_through(&mut Bits::from_slice(&bytes))?;
        Ok(Self { profile, bars: bars.map(|left| 8 * bytes.len() - left as usize), bytes })
    }

    /// `change` gets and gives the pixels to the left and right, and those above and below.
    pub fn change_bars(&mut self, change: impl FnOnce([[usize; 2]; 2]) -> [[usize; 2]; 2]) {
        let (Some(at), end) = (self.bars, self.bytes.len() - 5) else { return };
        let Some(window) = self.bytes[at / 8..].first_chunk_mut() else { return };
        let (mut word, shifts) =
            (u64::from_be_bytes(*window), [[1, 2], [3, 4]].map(|two| two.map(|bar| 64 - at % 8 - 13 * bar)));
        let bars = change(shifts.map(|two| two.map(|shift| (word >> shift & WIDEST_BAR) as usize)));
        for (shift, &bar) in shifts.as_flattened().iter().zip(bars.as_flattened()) {
            word = word & !(WIDEST_BAR << shift) | WIDEST_BAR.min(bar as u64) << shift;
        }
        *window = word.to_be_bytes();
        let checksum = CRC.checksum(&self.bytes[1..end]);
        self.bytes[end..end + 4].copy_from_slice(&checksum.to_be_bytes());
    }
}

/// Out of the EMDF container in which AV1 has it, with the first byte that it has in HEVC.
pub fn out_of_emdf(container: &[u8]) -> Result<Vec<u8>> {
    let mut bits = Bits::from_slice(container);
    bits.skip_n(27)?;
    let mut length = bits.read::<8, u32>()?;
    if bits.read_bit()? {
        length = (length + 1) * 256 + bits.read::<8, u32>()?;
        ensure!(!bits.read_bit()?);
    }
    let mut rpu = vec![25; 1 + length as usize];
    bits.read_bytes(&mut rpu[1..])?;
    Ok(rpu)
}

/// Gives the profile, and how many bits are left at the bars.
fn look_through(bits: &mut Bits) -> Result<(u64, Option<u64>)> {
    bits.skip_n(14)?;
    let format = bits.read::<11, u16>()?;
    let is_profile_5 = bits.read::<8, u8>()? >> 4 == 0;
    // Without its sequence's depths, nothing after this can be found.
    ensure!(bits.read_bit()? && format & 0x700 == 0);
    bits.skip_n(1)?;
    let is_fixed_point = bits.read::<2, u8>()? == 0;
    let fraction = if is_fixed_point { count(bits)? } else { 32 };
    bits.skip_n(3)?;
    let depth = count(bits)? + 8;
    number(bits)?;
    let (shown_depth, mut bars) = (count(bits)? + 8, None);
    bits.skip_n(1)?;
    let is_compressed = bits.read::<3, u8>()? == 1;
    bits.skip_n(1)?;
    let (has_residual, has_metadata, repeats_curves) = (!bits.read_bit()?, bits.read_bit()?, bits.read_bit()?);
    let coefficients = |bits: &mut Bits, count| {
        if is_fixed_point { numbers(bits, count, fraction) } else { Ok(bits.skip_n(32 * count)?) }
    };

    numbers(bits, if repeats_curves { 1 } else { 3 }, 0)?;
    if !repeats_curves {
        let mut pieces = [0; 3];
        for pieces in &mut pieces {
            *pieces = count(bits)? + 1;
            bits.skip_n((*pieces + 1) * depth)?;
        }
        bits.skip_n(if has_residual { 3 + 2 * depth } else { 0 })?;
        numbers(bits, 2, 0)?;
        for pieces in pieces {
            let mut first = None;
            for _ in 0..pieces {
                let method = count(bits)?;
                let order = 1 + if method == 0 { count(bits)? } else { bits.read::<2, u32>()? };
                let is_interpolated = (method, order) == (0, 1) && bits.read_bit()?;
                ensure!(method == *first.get_or_insert(method) && !is_interpolated);
                coefficients(bits, 1 + if method == 0 { order } else { 7 * order })?;
            }
        }
        for _ in 0..3 * u32::from(has_residual) {
            bits.skip_n(depth)?;
            coefficients(bits, 3)?;
        }
    }
    if has_metadata {
        numbers(bits, 3, 0)?;
        bits.skip_n(if is_compressed { 0 } else { 509 })?;
        let blocks = count(bits)?;
        while !bits.byte_aligned() {
            bits.read_bit()?;
        }
        for _ in 0..blocks {
            let (bytes, level) = (count(bits)?, bits.read::<8, u8>()?);
            bars = if level == BARS && bytes >= 7 { Some(bits.available()?) } else { bars };
            bits.skip_n(8 * bytes)?;
        }
        // More than the checksum and the last byte: the blocks of a later version.
        if bits.available()? >= 56 {
            count(bits)?;
        }
    }
    let profile = match (is_profile_5, has_residual, shown_depth) {
        (true, ..) => 5,
        (_, false, _) => 8,
        (.., 12) => 7,
        _ => 4,
    };
    Ok((profile, bars))
}

/// In the exponential Golomb code.
fn number(bits: &mut Bits) -> Result<u64> {
    let mut zeros = 0;
    while !bits.read_bit()? {
        zeros += 1;
    }
    ensure!(zeros <= 32);
    Ok((1 << zeros) - 1 + bits.read_var::<u64>(zeros)?)
}

fn count(bits: &mut Bits) -> Result<u32> {
    let count = number(bits)?;
    ensure!(count <= MOST);
    Ok(count as u32)
}

/// Passes so many numbers, each with so many bits of a fraction.
fn numbers(bits: &mut Bits, count: u32, fraction: u32) -> Result<()> {
    (0..count).try_for_each(|_| number(bits).and_then(|_| Ok(bits.skip_n(fraction)?)))
}

#[cfg(test)]
mod tests {
    use dolby_vision::rpu::dovi_rpu::DoviRpu;

    use super::*;

    #[test]
    fn those_of_each_profile_come_out_of_av1_and_pass() {
        for make in [DoviRpu::profile5_config, DoviRpu::profile81_config, DoviRpu::profile84_config] {
            let rpu = make(&Default::default()).unwrap();
            let found = out_of_emdf(&rpu.write_av1_rpu_metadata_obu_t35_payload().unwrap()[6..]).unwrap();
            assert_eq!(found, rpu.write_rpu().unwrap());
            assert_eq!(Rpu::read(found).unwrap().profile, u64::from(rpu.dovi_profile));
        }
    }
}
