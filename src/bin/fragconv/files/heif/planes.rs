//! From a decoder's planes to a picture.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use fragconv::{Picture, Samples};

#[derive(Clone, Copy)]
pub struct Layout {
    pub size: [usize; 2],
    /// How many pixels across and down share their chroma, unless the picture is grey.
    chroma: Option<[usize; 2]>,
    bits: u32,
}

pub struct Planes {
    layout: Layout,
    samples: Vec<Vec<u16>>,
}

impl Layout {
    /// By ffmpeg's name for it.
    pub fn of(name: &str, size: [usize; 2]) -> Result<Self> {
        let kinds = [
            ("gray", None),
            ("gbrp", Some([1, 1])),
            ("yuv444p", Some([1, 1])),
            ("yuv422p", Some([2, 1])),
            ("yuv420p", Some([2, 2])),
        ];
        let plain = name.replace("yuvj", "yuv");
        let found = kinds.into_iter().find_map(|(kind, chroma)| match plain.strip_prefix(kind)? {
            "" => Some((chroma, 8)),
            depth => Some((chroma, depth.strip_suffix("le")?.parse().ok().filter(|bits| (9..=16).contains(bits))?)),
        });
        found.map(|(chroma, bits)| Self { size, chroma, bits }).with_context(|| format!("its pixels are {name}"))
    }

    pub fn is_grey(self) -> bool {
        self.chroma.is_none()
    }

    /// For each plane, how many pixels share a sample, and its width and height.
    fn planes(self) -> impl Iterator<Item = ([usize; 2], [usize; 2])> {
        let steps = [[1, 1]].into_iter().chain(self.chroma).chain(self.chroma);
        steps.map(move |step| (step, [0, 1].map(|axis| self.size[axis].div_ceil(step[axis]))))
    }

    pub fn read(self, source: &mut impl Read) -> std::io::Result<Planes> {
        let plane = |(_, [width, height]): (_, [usize; 2])| {
            let mut bytes = vec![0; width * height * self.bits.div_ceil(8) as usize];
            source.read_exact(&mut bytes)?;
            Ok(match self.bits {
                8 => bytes.into_iter().map(u16::from).collect(),
                _ => bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect(),
            })
        };
        Ok(Planes { layout: self, samples: self.planes().map(plane).collect::<std::io::Result<_>>()? })
    }

    /// Lays `count` tiles of this layout in rows, and cuts them to `size`. Chroma is spread later, so no seam shows.
    pub fn join(
        self,
        count: usize,
        columns: usize,
        size: [usize; 2],
        mut next: impl FnMut() -> Result<Planes>,
    ) -> Result<Planes> {
        let covers = |axis: usize, tiles: usize| {
            (self.size[axis] * (tiles - 1) + 1..=self.size[axis] * tiles).contains(&size[axis])
        };
        ensure!(covers(0, columns) && covers(1, count / columns), "its data is not of the size that it gives");
        let layout = Self { size, ..self };
        let mut samples: Vec<_> = layout.planes().map(|(_, [width, height])| vec![0; width * height]).collect();
        for index in 0..count {
            let planes = next()?.samples.into_iter().zip(&mut samples).zip(self.planes().zip(layout.planes()));
            for ((tile, whole), ((step, [across, _]), (_, [width, _]))) in planes {
                let (left, top) = (index % columns * self.size[0] / step[0], index / columns * self.size[1] / step[1]);
                for (from, to) in tile.chunks(across).zip(whole.chunks_mut(width).skip(top)) {
                    let length = across.min(width - left);
                    to[left..left + length].copy_from_slice(&from[..length]);
                }
            }
        }
        Ok(Planes { layout, samples })
    }
}

impl Planes {
    /// What turns luma, and chroma, into 0..1 and -0.5..0.5: an offset and a factor for each.
    fn levels(&self, is_full: bool) -> [(f32, f32); 2] {
        let (unit, top) = (f32::from(1_u16 << (self.layout.bits - 8)), ((1 << self.layout.bits) - 1) as f32);
        let [black, luma, chroma] =
            if is_full { [0.0, top, top] } else { [16.0, 219.0, 224.0].map(|level| level * unit) };
        [(black, 1.0 / luma), (128.0 * unit, 1.0 / chroma)]
    }

    /// A row of a plane at `width`, where the whole would have `height` rows. Samples lie amid the pixels that share them.
    fn row(&self, plane: usize, y: usize, [width, height]: [usize; 2], (offset, factor): (f32, f32)) -> Vec<f32> {
        let (step, [across, down]) = self.layout.planes().nth(plane).expect("it has that plane");
        let line = |y: usize| &self.samples[plane][y * across..][..across];
        if [across, down] == [width, height] {
            return line(y).iter().map(|&sample| (f32::from(sample) - offset) * factor).collect();
        }
        let between = |at: usize, axis: usize, new: usize, old: usize| {
            let scale = self.layout.size[axis] as f32 / (new * step[axis]) as f32;
            let place = ((at as f32 + 0.5) * scale - 0.5).clamp(0.0, (old - 1) as f32);
            (place as usize, (place as usize + 1).min(old - 1), place.fract())
        };
        let mix = |first: f32, second: f32, share: f32| first + (second - first) * share;
        let (above, below, share) = between(y, 1, height, down);
        let line: Vec<_> = line(above).iter().zip(line(below)).map(|(&a, &b)| mix(a.into(), b.into(), share)).collect();
        let places = (0..width).map(|x| between(x, 0, width, across));
        places.map(|(left, right, share)| (mix(line[left], line[right], share) - offset) * factor).collect()
    }

    /// `codes` are those of H.273. Alpha comes with whether its range is full. More than 8 bits become 16.
    pub fn picture(&self, codes: [u16; 4], alpha: Option<(&Self, bool)>) -> Result<Picture> {
        let by_weights = |red: f32, blue: f32| {
            let green = 1.0 - red - blue;
            let (from_blue, from_red) = (2.0 * (1.0 - blue), 2.0 * (1.0 - red));
            [[1.0, 0.0, from_red], [1.0, -blue * from_blue / green, -red * from_red / green], [1.0, from_blue, 0.0]]
        };
        let ([primaries, _, matrix, _], is_full) = (codes, codes[3] == 1);
        let mixes = match matrix {
            _ if self.layout.is_grey() => vec![[1.0, 0.0, 0.0]],
            0 => vec![[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]],
            1 => by_weights(0.2126, 0.0722).into(),
            2 | 5 | 6 => by_weights(0.299, 0.114).into(),
            4 => by_weights(0.3, 0.11).into(),
            7 => by_weights(0.212, 0.087).into(),
            8 => vec![[1.0, -1.0, 1.0], [1.0, 1.0, 0.0], [1.0, -1.0, -1.0]],
            9 => by_weights(0.2627, 0.0593).into(),
            // Those that the primaries give.
            12 if primaries <= 2 => by_weights(0.2126, 0.0722).into(),
            12 if primaries == 9 => by_weights(0.2627, 0.0593).into(),
            12 if primaries == 12 => by_weights(0.229, 0.0793).into(),
            _ => bail!("its colour matrix is number {matrix} of H.273"),
        };
        let (size @ [width, height], [luma, chroma]) = (self.layout.size, self.levels(is_full));
        let (channels, is_deep) = (mixes.len() + usize::from(alpha.is_some()), self.layout.bits > 8);
        let top = if is_deep { 65_535.0 } else { 255.0 };
        let mut samples = vec![0; width * height * channels];
        for (y, row) in samples.chunks_mut(width * channels).enumerate() {
            let levels = |plane| if plane == 0 || matrix == 0 { luma } else { chroma };
            let [first, second, third] =
                [0, 1, 2].map(|plane| self.row(plane % self.samples.len(), y, size, levels(plane)));
            let alpha = alpha.map(|(alpha, is_full)| alpha.row(0, y, size, alpha.levels(is_full)[0]));
            for (x, pixel) in row.chunks_mut(channels).enumerate() {
                let colours = mixes.iter().map(|mix| mix[0] * first[x] + mix[1] * second[x] + mix[2] * third[x]);
                for (sample, value) in pixel.iter_mut().zip(colours.chain(alpha.as_ref().map(|alpha| alpha[x]))) {
                    *sample = (value.min(1.0) * top + 0.5) as u16;
                }
            }
        }
        let samples = if is_deep {
            Samples::U16(samples)
        } else {
            Samples::U8(samples.into_iter().map(|sample| sample as u8).collect())
        };
        Ok(Picture::new(width, height, channels, samples)?)
    }
}
