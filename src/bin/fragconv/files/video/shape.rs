//! How stored frames become what a player shows: one size for all, less a border, upright, and two views side by side.

use anyhow::{Result, ensure};
use fragconv::{Picture, Samples};
use serde_json::Value;

use super::crop::{self, Crop};
use crate::files::ffmpeg::{Probe, quotient, ratio, side_data};
use crate::files::picture::check_pixels;

#[derive(Clone, Debug)]
pub struct Shape {
    /// The width and height that ffmpeg is to give each view, and their pixels' width to their height.
    stored: [usize; 2],
    aspect: Option<[u32; 2]>,
    /// If the proportions change on the way: the first frame of each part, and its width between the bars.
    widths: Vec<(u64, u64)>,
    /// The left and the right view's index, if the stream has a layer for each and this ffmpeg decodes both.
    pub views: Option<[u8; 2]>,
    /// The corner and the size of what is shown.
    corner: [usize; 2],
    kept: [usize; 2],
    /// Whether ffmpeg would crop by itself.
    pub is_crop_known: bool,
    /// Whether rows become columns, and then whether each axis is reversed.
    pub transposed: bool,
    flips: [bool; 2],
    /// It is turned by no right angle, which is left to ffmpeg.
    pub is_askew: bool,
}

/// A frame's or a stream's width and height, and the shape of its pixels.
pub fn size_of(frame: &Value) -> ([u64; 2], Option<[u32; 2]>) {
    (
        ["width", "height"].map(|side| frame[side].as_u64().unwrap_or(0)),
        frame["sample_aspect_ratio"].as_str().and_then(ratio),
    )
}

impl Shape {
    /// `main` is the key frame whose pixels are kept as they are.
    pub fn of(probe: &Probe, main: &Value, frames: &[Value]) -> Result<Self> {
        let (mut size, mut aspect) = size_of(main);
        let proportion = |([width, height], aspect): ([u64; 2], Option<_>)| {
            width as f64 * aspect.map_or(1.0, quotient) / height as f64
        };
        let own = proportion((size, aspect));
        let mut widths = Vec::new();
        if frames.iter().any(|frame| (proportion(size_of(frame)) / own - 1.0).abs() > 0.005) {
            // No part is to be shrunk.
            let changes = probe.changes_of_shape()?;
            let height =
                changes.iter().map(|change| size_of(&change.1).0[1]).fold(size[1], u64::max).next_multiple_of(2);
            let width = |frame| proportion(size_of(frame)) * height as f64 / aspect.map_or(1.0, quotient);
            widths = changes
                .iter()
                .map(|(number, frame)| (*number, (2.0 * (width(frame) / 2.0).round().max(1.0)) as u64))
                .collect();
            size = [widths.iter().map(|part| part.1).max().unwrap_or(size[0]), height];
        }
        let views = views(probe.video()).filter(|_| widths.is_empty());
        check_pixels(size[0] << views.iter().len(), size[1])?;

        let known = side_data(probe.video()).iter().find(|data| data["crop_top"].is_u64());
        let edges = |data: &Value| {
            ["left", "top", "right", "bottom"].map(|edge| data[format!("crop_{edge}")].as_u64().unwrap_or(0))
        };
        let crop = known.map(|data| Crop { edges: edges(data), shown: None }).or_else(|| crop::read(probe, size));
        let Crop { edges: [left, top, right, bottom], shown } = crop.unwrap_or_default();
        let kept =
            [size[0].saturating_sub(left).saturating_sub(right), size[1].saturating_sub(top).saturating_sub(bottom)];
        ensure!(!kept.contains(&0), "its container crops away all of its {}x{} pixels", size[0], size[1]);
        if let Some([width, height]) = shown.filter(|shown| kept != size && !shown.contains(&0)) {
            aspect = Some(nearest_ratio(width as f64 * kept[1] as f64 / (height as f64 * kept[0] as f64)));
        }

        let mut notes = frames.iter().chain([probe.video()]).flat_map(side_data);
        let [a, b, c, d] =
            notes.find_map(|data| display_matrix(data["displaymatrix"].as_str()?)).unwrap_or([1.0, 0.0, 0.0, 1.0]);
        let degrees = b.atan2(a).to_degrees().abs();
        let (transposed, is_askew) = ((degrees - 90.0).abs() < 1.0, (1.0..=89.0).contains(&(degrees % 90.0)));
        let flips = if transposed { [c, b] } else { [a, d] }.map(|factor| factor < 0.0 && !is_askew);
        let [stored, corner, kept] = [size, [left, top], kept].map(|both| both.map(|side| side as usize));
        Ok(Self {
            stored,
            aspect,
            widths,
            views,
            corner,
            kept,
            is_crop_known: known.is_some(),
            transposed,
            flips,
            is_askew,
        })
    }

    /// The width and height as shown, and the shape of a pixel then.
    pub fn shown(&self) -> ([usize; 2], Option<[u32; 2]>) {
        let ([width, height], aspect) = (self.kept, self.aspect);
        let ([width, height], aspect) =
            if self.transposed { ([height, width], aspect.map(|[a, b]| [b, a])) } else { ([width, height], aspect) };
        ([width * self.view_count(), height], aspect)
    }

    fn view_count(&self) -> usize {
        self.views.map_or(1, |both| both.len())
    }

    /// The width and height of the frames that ffmpeg is to give.
    pub fn decoded(&self) -> [usize; 2] {
        [self.stored[0] * self.view_count(), self.stored[1]]
    }

    /// ffmpeg's filters that give every frame the stored size. `scaler` has further options for the first.
    pub fn filters(&self, scaler: &str) -> String {
        let [width, height] = self.decoded();
        if !self.varies() {
            return format!("scale={width}:{height}:{scaler}");
        }
        // From 6.1 on, ffmpeg gives every frame the pixel shape of the first, so the parts are known by their frames'
        // numbers. Those replace the times, since the scaler's own count starts at 0 or at 1, by the version.
        let ends = self.widths.iter().skip(1).map(|part| part.0 - 1).chain([u64::MAX]);
        let part = |((start, width), end): (&(u64, u64), u64)| format!("{width}*between(round(t*1e3),{start},{end})");
        let widths = self.widths.iter().zip(ends).map(part).collect::<Vec<_>>().join("+");
        format!(
            "settb=1/1000,setpts=N,scale='if(isnan(t),{width},{widths})':{height}:eval=frame:{scaler},\
             pad={width}:{height}:(ow-iw)/2:0:eval=frame"
        )
    }

    /// Whether the video changes its proportions on the way, so that some frames need bars.
    pub fn varies(&self) -> bool {
        !self.widths.is_empty()
    }

    /// Margins of a stored frame, at the left, right, top and bottom, as shares of the sides of what is shown.
    pub fn shown_margins(&self, margins: [[usize; 2]; 2]) -> [[f64; 2]; 2] {
        [0, 1].map(|axis| {
            let from = axis ^ usize::from(self.transposed);
            let cut = [self.corner[from], self.stored[from] - self.corner[from] - self.kept[from]];
            let ends = if self.flips[axis] { [1, 0] } else { [0, 1] };
            ends.map(|end| margins[from][end].saturating_sub(cut[end]) as f64 / self.shown().0[axis] as f64)
        })
    }

    /// Crops and turns a stored frame. ffmpeg would do so before its fields have been told apart.
    pub fn show(&self, frame: Picture) -> Result<Picture> {
        if self.kept == self.stored && !self.transposed && self.flips == [false; 2] {
            return Ok(frame);
        }
        let ([width, height], channels) = (self.shown().0, frame.channels());
        let samples = match frame.samples() {
            Samples::U8(values) => Samples::U8(self.pick(values, channels)),
            Samples::U16(values) => Samples::U16(self.pick(values, channels)),
            _ => unreachable!("video has whole numbers"),
        };
        Ok(Picture::new(width, height, channels, samples)?)
    }

    fn pick<T: Copy>(&self, values: &[T], channels: usize) -> Vec<T> {
        let (size, strides) = (self.shown().0, [channels, self.decoded()[0] * channels]);
        let [columns, rows] = [0, 1].map(|axis| {
            let from = axis ^ usize::from(self.transposed);
            let side = self.kept[from];
            let place = |at: usize| {
                let (view, at) = (at / side, if self.flips[axis] { side - 1 - at % side } else { at % side });
                view * self.stored[0] * channels + (self.corner[from] + at) * strides[from]
            };
            (0..size[axis]).map(place).collect::<Vec<_>>()
        });
        let mut picked = Vec::with_capacity(size[0] * size[1] * channels);
        for row in rows {
            columns.iter().for_each(|column| picked.extend_from_slice(&values[row + column..][..channels]));
        }
        picked
    }
}

/// ffprobe lists a stream's views from 7.1 on. A layer of alpha has the ID of the one that it belongs to.
fn views(video: &Value) -> Option<[u8; 2]> {
    video["view_ids_available"].as_str()?.split_once(',').filter(|(first, second)| first != second)?;
    let starts_right = match video["view_pos_available"].as_str().and_then(|all| all.split_once(',')) {
        Some((first @ ("1" | "2"), _)) => first == "2",
        _ => side_data(video).iter().any(|data| data["primary_eye"] == "right"),
    };
    Some(if starts_right { [1, 0] } else { [0, 1] })
}

/// The four numbers that take (x, y) to (ax + cy, bx + dy), from ffprobe's three numbered rows.
fn display_matrix(text: &str) -> Option<[f64; 4]> {
    let numbers: Vec<f64> = text.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let [a, b, _, c, d, ..] = numbers[..] else { return None };
    Some([a, b, c, d])
}

/// Of small numbers, as a stream's header needs them.
fn nearest_ratio(value: f64) -> [u32; 2] {
    let ratios = (1..=1000).map(|below| [(value * f64::from(below)).round().clamp(1.0, 65_535.0) as u32, below]);
    ratios.min_by(|&a, &b| (quotient(a) - value).abs().total_cmp(&(quotient(b) - value).abs())).unwrap_or([1, 1])
}
