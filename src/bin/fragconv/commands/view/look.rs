//! The colours and fonts of the window.

use egui::{Color32, FontData, FontDefinitions, FontFamily, Style, vec2};
use epaint_default_fonts::{HACK_REGULAR, UBUNTU_LIGHT};

pub const CANVAS: Color32 = Color32::from_rgb(10, 11, 15);
pub const ACCENT: Color32 = Color32::from_rgb(255, 164, 99);

pub fn set_look(egui: &egui::Context) {
    let mut fonts = FontDefinitions::empty();
    for (family, font) in [(FontFamily::Proportional, UBUNTU_LIGHT), (FontFamily::Monospace, HACK_REGULAR)] {
        fonts.font_data.insert(family.to_string(), FontData::from_static(font).into());
        fonts.families.insert(family.clone(), vec![family.to_string()]);
    }
    egui.set_fonts(fonts);
    egui.set_theme(egui::Theme::Dark);
    egui.all_styles_mut(style);
}

fn style(style: &mut Style) {
    style.visuals.panel_fill = Color32::from_rgb(30, 33, 43);
    style.visuals.selection.bg_fill = Color32::from_rgb(150, 66, 20);
    style.visuals.selection.stroke.color = Color32::WHITE;
    style.visuals.widgets.noninteractive.fg_stroke.color = Color32::from_gray(200);
    style.visuals.widgets.inactive.fg_stroke.color = Color32::from_gray(220);
    style.spacing.button_padding = vec2(8.0, 4.0);
    style.spacing.interact_size.y = 24.0;
    style.interaction.selectable_labels = false;
    // On a software driver, every frame of an animation is taken from the engine that is being timed.
    style.animation_time = 0.0;
}
