//! The controls above the picture, and the keys below it.

use std::time::Duration;

use egui::{Align, Button, Color32, ComboBox, FontData, FontDefinitions, FontFamily, RichText, Style, Ui, vec2};
use epaint_default_fonts::{HACK_REGULAR, UBUNTU_LIGHT};

use super::app::App;

pub const CANVAS: Color32 = Color32::from_rgb(10, 11, 15);
pub const ACCENT: Color32 = Color32::from_rgb(255, 164, 99);

const COMPARING: &[(&str, &str)] = &[
    ("E", "engine"),
    ("K", "kernel or model"),
    ("P", "passes"),
    ("drag", "split, pan"),
    ("wheel + -", "zoom"),
    ("0", "fit"),
    ("S", "save"),
    ("drop", "a picture or .onnx"),
    ("Q", "quit"),
];
const STEPPING: &[(&str, &str)] = &[
    ("Left Right", "step"),
    ("Up Down", "layer"),
    ("Space", "play"),
    ("E", "engine"),
    ("K", "kernel or model"),
    ("P", "back to the picture"),
    ("Q", "quit"),
];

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

/// Returns the height that they take.
pub fn controls(ui: &mut Ui, app: &mut App) -> f32 {
    ui.add_space(4.0);
    ui.horizontal_wrapped(|ui| {
        ComboBox::from_id_salt("effect").selected_text(app.choices.effect_name()).truncate().show_ui(ui, |ui| {
            for (index, (name, _)) in app.choices.effects.iter().enumerate() {
                ui.selectable_value(&mut app.choices.effect, index, name);
            }
        });
        ui.separator();
        for (engine, support) in &app.worker.engines {
            let button =
                ui.add_enabled(support.is_ok(), Button::selectable(*engine == app.job.setting.engine, engine.name()));
            if let Err(reason) = support {
                button.on_disabled_hover_text(reason);
            } else if button.clicked() {
                app.choices.engine = Some(*engine);
            }
        }
        ui.separator();
        if ui.add(Button::new("Passes").selected(app.goal.is_some())).clicked() {
            app.toggle_passes();
        }
        if ui.add_enabled(app.can_save(), Button::new("Save")).clicked() {
            app.save();
        }
        ui.separator();
        let milliseconds = |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1000.0);
        let times = match app.times {
            Some((first, Some(warm))) => format!("{} warm, {} first", milliseconds(warm), milliseconds(first)),
            Some((first, None)) => format!("{} first", milliseconds(first)),
            None if app.busy => "working...".into(),
            None => String::new(),
        };
        ui.label(RichText::new(times).color(ACCENT))
            .on_hover_text("From picture to picture. The first run also compiles.");
    });
    ui.add_space(2.0);
    ui.min_rect().height()
}

/// Returns the height that they take.
pub fn keys(ui: &mut Ui, app: &App) -> f32 {
    ui.spacing_mut().interact_size.y = 18.0;
    ui.add_space(4.0);
    ui.horizontal_wrapped(|ui| {
        for &(key, action) in if app.goal.is_some() { STEPPING } else { COMPARING } {
            let mut hint = egui::text::LayoutJob::default();
            for text in [RichText::new(key).monospace().color(ACCENT), RichText::new(format!("  {action}  "))] {
                text.append_to(&mut hint, ui.style(), Default::default(), Align::Center);
            }
            ui.add(egui::Label::new(hint).extend());
        }
    });
    match &app.message {
        Some(Ok(news)) => ui.colored_label(Color32::WHITE, news),
        Some(Err(error)) => ui.colored_label(Color32::from_rgb(255, 120, 120), error),
        None => ui.weak(&app.worker.driver),
    };
    ui.add_space(2.0);
    ui.min_rect().height()
}
