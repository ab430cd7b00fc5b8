//! Before and after on one canvas, with a split to drag, zoom and pan.

use egui::{Align2, Color32, ColorImage, CursorIcon, FontId, Painter, Pos2, Rect, Sense, Stroke, Ui, Vec2, vec2};
use egui::{TextureFilter, TextureHandle, TextureOptions};
use fragconv::Picture;

use super::look::ACCENT;
use crate::files::picture;

pub fn for_screen(picture: &Picture) -> ColorImage {
    let rgba = picture::into_image(picture.clone()).into_rgba8();
    ColorImage::from_rgba_unmultiplied([picture.width(), picture.height()], &rgba)
}

/// A picture on the GPU, in pieces that fit the smallest texture limit.
pub struct Shown {
    size: Vec2,
    tiles: Vec<(Rect, TextureHandle)>,
}

impl Shown {
    pub fn new(egui: &egui::Context, picture: &ColorImage) -> Self {
        const TILE: usize = 1024;
        // Magnified pixels stay square, so that the screen adds no smoothing of its own to either side.
        let options = TextureOptions { magnification: TextureFilter::Nearest, ..TextureOptions::LINEAR }
            .with_mipmap_mode(Some(TextureFilter::Linear));
        let [width, height] = picture.resolution();
        let mut tiles = Vec::new();
        for y in (0..height).step_by(TILE) {
            for x in (0..width).step_by(TILE) {
                let tile = picture.region_by_pixels([x, y], [TILE.min(width - x), TILE.min(height - y)]);
                let texture = egui.load_texture("picture", tile, options);
                tiles.push((Rect::from_min_size(Pos2::new(x as f32, y as f32), texture.resolution_vec2()), texture));
            }
        }
        Self { size: vec2(width as f32, height as f32), tiles }
    }

    pub fn size(&self) -> Vec2 {
        self.size
    }

    pub fn paint(&self, painter: &Painter, place: Rect) {
        let to_screen = egui::emath::RectTransform::from_to(Rect::from_min_size(Pos2::ZERO, self.size), place);
        let whole = Rect::from_min_max(Pos2::ZERO, Pos2::new(1.0, 1.0));
        for (part, texture) in &self.tiles {
            painter.image(texture.id(), to_screen.transform_rect(*part), whole, Color32::WHITE);
        }
    }
}

pub struct Compare {
    /// Where the split is, as a fraction of the canvas's width.
    split: f32,
    /// 1 fits the picture to the canvas.
    zoom: f32,
    /// From the canvas's centre to the picture's, in points.
    pan: Vec2,
}

impl Default for Compare {
    fn default() -> Self {
        Self { split: 0.5, zoom: 1.0, pan: Vec2::ZERO }
    }
}

impl Compare {
    /// Zooms about a point given from the canvas's centre.
    pub fn zoom_by(&mut self, factor: f32, about: Vec2) {
        let zoom = (self.zoom * factor).clamp(0.25, 256.0);
        self.pan = about + (self.pan - about) * (zoom / self.zoom);
        self.zoom = zoom;
    }

    pub fn show(&mut self, ui: &mut Ui, before: &Shown, after: Option<&Shown>) {
        let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::drag());
        let canvas = response.rect;
        self.pan += response.drag_delta();
        if let Some(pointer) = ui.input(|input| input.pointer.hover_pos()).filter(|&at| canvas.contains(at)) {
            let factor = ui.input(|input| input.zoom_delta() * (input.smooth_scroll_delta.y / 200.0).exp());
            self.zoom_by(factor, pointer - canvas.center());
        }
        let size = before.size * (canvas.size() / before.size).min_elem() * self.zoom;
        // The canvas's centre stays on the picture, so that it cannot be lost.
        self.pan = self.pan.clamp(-size / 2.0, size / 2.0);
        let place = Rect::from_center_size(canvas.center() + self.pan, size);

        let Some(after) = after else { return before.paint(&painter, place) };
        let grip = Rect::from_center_size(canvas.lerp_inside([self.split, 0.5]), vec2(28.0, canvas.height()));
        let grip =
            ui.interact(grip, ui.scope_id().with("split"), Sense::drag()).on_hover_cursor(CursorIcon::ResizeHorizontal);
        if let Some(pointer) = grip.interact_pointer_pos().filter(|_| grip.dragged()) {
            self.split = ((pointer.x - canvas.left()) / canvas.width()).clamp(0.01, 0.99);
        }
        let (left, right) = canvas.split_left_right_at_fraction(self.split);
        before.paint(&painter.with_clip_rect(left), place);
        after.paint(&painter.with_clip_rect(right), place);

        let knob = left.right_center();
        let stroke = Stroke::new(2.0, if grip.dragged() { ACCENT } else { Color32::WHITE });
        painter.vline(knob.x, canvas.y_range(), stroke);
        painter.circle(knob, 14.0, Color32::from_black_alpha(200), stroke);
        for side in [-1.0, 1.0] {
            let corners = [vec2(9.0, 0.0), vec2(3.0, -5.0), vec2(3.0, 5.0)].map(|corner| knob + corner * side);
            painter.add(egui::Shape::convex_polygon(corners.to_vec(), Color32::WHITE, Stroke::NONE));
        }
        for (name, shown, half, corner) in
            [("before", before, left, Align2::LEFT_TOP), ("after", after, right, Align2::RIGHT_TOP)]
        {
            let text = format!("{name}  {}x{}", shown.size.x, shown.size.y);
            label(&painter.with_clip_rect(half), corner, canvas, text);
        }
        let percent = size.x / after.size.x * ui.pixels_per_point() * 100.0;
        label(&painter, Align2::RIGHT_BOTTOM, canvas, format!("{percent:.0}%"));
    }
}

fn label(painter: &Painter, corner: Align2, canvas: Rect, text: String) {
    let text = painter.layout_no_wrap(text, FontId::proportional(14.0), Color32::WHITE);
    let place = corner.align_size_within_rect(text.size(), canvas.shrink(16.0));
    painter.rect_filled(place.expand2(vec2(8.0, 4.0)), 6.0, Color32::from_black_alpha(180));
    painter.galley(place.min, text, Color32::WHITE);
}
