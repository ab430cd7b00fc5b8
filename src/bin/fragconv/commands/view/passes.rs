//! Shows a paused run: one pass of the classic engine, or a layer's feature maps.

use egui::{Align2, Color32, ColorImage, FontId, Painter, Pos2, Rect, Stroke, Ui, vec2};
use fragconv::Tensor;

use super::compare::Shown;
use super::look::ACCENT;
use super::worker::{Sight, Stop};
use crate::pages::heat_map;
use crate::pages::heat_map::COLOURS;

const MAX_MAPS: usize = 32;
const GAP: f32 = 8.0;
const CAPTION: f32 = 20.0;
const TEXT: Color32 = Color32::from_gray(200);

pub struct Passes {
    pub index: usize,
    pub layer_index: usize,
    /// Where the run is, in words.
    pub place: String,
    heading: String,
    /// The inputs of a pass, or the result of a layer.
    maps: Maps,
    /// The accumulator and the framebuffer, and what becomes of the latter.
    sums: Option<(Maps, &'static str)>,
}

/// Captioned channels on one colour scale.
struct Maps {
    limit: f32,
    shown: Vec<(String, Shown)>,
}

impl Passes {
    pub fn new(egui: &egui::Context, stop: &Stop) -> Self {
        let plane = |caption: String, tensor: &'_ Tensor| {
            (caption, [tensor.shape()[1], tensor.shape()[0]], tensor.data().to_vec())
        };
        let [_, channels, height, width] = stop.layer.shape;
        let (place, maps, sums) = match &stop.sight {
            Sight::Pass(pass, number) => {
                let inputs = pass
                    .terms
                    .iter()
                    .map(|term| plane(format!("unit {}: input {}", term.unit, term.channel), &term.values));
                let sums = [
                    plane(format!("unit {}: the accumulator, before", pass.accumulator_unit), &pass.accumulator),
                    plane("the framebuffer, after".into(), &pass.framebuffer),
                ];
                let next = match pass.bias {
                    None => "Next, glCopyTexSubImage2D copies the framebuffer into the accumulator.",
                    Some(_) => "The channel's last pass: it also adds the bias and applies the activation.",
                };
                let place = format!("channel {}, pass {number}", pass.channel);
                (place, Maps::new(egui, inputs.collect()), Some((Maps::new(egui, sums.into()), next)))
            }
            Sight::Result(result, passes) => {
                let maps = result.data().chunks((width * height).max(1)).take(channels.min(MAX_MAPS)).enumerate();
                let maps =
                    maps.map(|(channel, values)| (format!("channel {channel}"), [width, height], values.to_vec()));
                let place = match passes {
                    0 => "uploaded".into(),
                    1 => "done in 1 pass".into(),
                    _ => format!("done in {passes} passes"),
                };
                (place, Maps::new(egui, maps.collect()), None)
            }
        };
        Self {
            index: stop.index,
            layer_index: stop.layer_index,
            place: format!("layer {}, {place}", stop.layer_index + 1),
            heading: format!("{}, {channels} x {height} x {width}: {}", stop.layer.operation, stop.layer.name),
            maps,
            sums,
        }
    }

    pub fn show(&self, ui: &mut Ui) {
        let (painter, room) = (ui.painter(), ui.max_rect().shrink(14.0));
        let place = self.place.replacen("layer", "Layer", 1);
        painter.text(room.left_top(), Align2::LEFT_TOP, place, FontId::proportional(19.0), Color32::WHITE);
        write(painter, room.left_top() + vec2(0.0, 26.0), &self.heading, TEXT);
        let room = room.with_min_y(room.top() + 54.0);
        self.maps.legend(painter, room.right_top() - vec2(0.0, 50.0));

        let Some((sums, next)) = &self.sums else {
            let columns = (1..=self.maps.shown.len()).max_by_key(|&columns| self.maps.cell(room, columns).x as usize);
            self.maps.paint(painter, room, columns.unwrap_or(1));
            return;
        };
        let bottom = self.maps.paint(painter, room.with_max_y(room.top() + room.height() * 0.3), 7);
        let room = Rect::from_x_y_ranges(room.x_range(), bottom + GAP..=room.bottom() - 36.0);
        let bottom = sums.paint(painter, room, 2) + GAP;
        write(painter, Pos2::new(room.left(), bottom), next, ACCENT);
        sums.legend(painter, Pos2::new(room.right(), bottom));
    }
}

impl Maps {
    /// Each plane is a caption, a width and height, and values.
    fn new(egui: &egui::Context, planes: Vec<(String, [usize; 2], Vec<f32>)>) -> Self {
        let limit = heat_map::limit(planes.iter().flat_map(|(_, _, values)| values));
        let show = |(caption, size, values): (_, _, Vec<f32>)| {
            (
                caption,
                Shown::new(egui, &ColorImage::new(size, values.iter().map(|value| colour(value / limit)).collect())),
            )
        };
        Self { limit, shown: planes.into_iter().map(show).collect() }
    }

    /// The size of one map when they fill `room` in this many columns.
    fn cell(&self, room: Rect, columns: usize) -> egui::Vec2 {
        let Some((_, first)) = self.shown.first() else { return egui::Vec2::ZERO };
        let grid = vec2(columns as f32, self.shown.len().div_ceil(columns) as f32);
        let most = (room.size() + vec2(GAP, GAP)) / grid - vec2(GAP, GAP + CAPTION);
        first.size() * (most / first.size()).min_elem().max(0.0)
    }

    /// Returns where the last row ends.
    fn paint(&self, painter: &Painter, room: Rect, columns: usize) -> f32 {
        let (size, mut bottom) = (self.cell(room, columns), room.top());
        for (index, (caption, shown)) in self.shown.iter().enumerate() {
            let cell = vec2((index % columns) as f32, (index / columns) as f32);
            let corner = room.min + cell * (size + vec2(GAP, GAP + CAPTION));
            let place = Rect::from_min_size(corner + vec2(0.0, CAPTION), size);
            write(&painter.with_clip_rect(place.with_min_y(corner.y)), corner, caption, TEXT);
            shown.paint(painter, place);
            painter.rect_stroke(place, 0.0, Stroke::new(1.0, Color32::from_gray(60)), egui::StrokeKind::Outside);
            bottom = place.bottom();
        }
        bottom
    }

    fn legend(&self, painter: &Painter, top_right: Pos2) {
        const WIDTH: usize = 160;
        let bar = Rect::from_min_size(top_right - vec2(WIDTH as f32, 0.0), vec2(WIDTH as f32, 8.0));
        for x in 0..WIDTH {
            let slice = Rect::from_min_size(bar.min + vec2(x as f32, 0.0), vec2(1.0, bar.height()));
            painter.rect_filled(slice, 0.0, colour(x as f32 / WIDTH as f32 * 2.0 - 1.0));
        }
        for (at, anchor, value) in [
            (bar.left_bottom(), Align2::LEFT_TOP, -self.limit),
            (bar.center_bottom(), Align2::CENTER_TOP, 0.0),
            (bar.right_bottom(), Align2::RIGHT_TOP, self.limit),
        ] {
            let text = if value == 0.0 { "0".into() } else { format!("{value:+.3}") };
            painter.text(at + vec2(0.0, 2.0), anchor, text, FontId::monospace(11.0), TEXT);
        }
    }
}

fn write(painter: &Painter, corner: Pos2, text: &str, colour: Color32) {
    painter.text(corner, Align2::LEFT_TOP, text, FontId::proportional(13.0), colour);
}

/// The colour of a value on a scale from -1 to 1. What is not a number stands out.
fn colour(value: f32) -> Color32 {
    if !value.is_finite() {
        return Color32::MAGENTA;
    }
    let position = (value.clamp(-1.0, 1.0) + 1.0) / 2.0 * (COLOURS.len() - 1) as f32;
    let stop = (position as usize).min(COLOURS.len() - 2);
    let [low, high] = [COLOURS[stop], COLOURS[stop + 1]].map(|[red, green, blue]| Color32::from_rgb(red, green, blue));
    low.lerp_to_gamma(high, position - stop as f32)
}
