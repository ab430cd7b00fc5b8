//! The controls above the picture, and the keys below it.

use std::time::Duration;

use egui::{Align, Button, Color32, ComboBox, RichText, Ui};

use super::App;
use crate::commands::view::chooser::Purpose;
use crate::commands::view::look::ACCENT;

const COMPARING: &[(&str, &str)] = &[
    ("E", "engine"),
    ("K", "kernel or model"),
    ("P", "passes"),
    ("drag", "split, pan"),
    ("wheel + -", "zoom"),
    ("0", "fit"),
    ("S", "save"),
    ("O", "open a picture or .onnx"),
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

/// Returns the height that they take.
pub fn controls(ui: &mut Ui, app: &mut App) -> f32 {
    ui.add_space(4.0);
    ui.horizontal_wrapped(|ui| {
        if ui.button("Open").on_hover_text("A picture, or an .onnx model. Files can be dropped too").clicked() {
            app.ask_for_file(Purpose::Open);
        }
        ComboBox::from_id_salt("effect").selected_text(app.choices.effect_name()).truncate().show_ui(ui, |ui| {
            for (index, (name, _)) in app.choices.effects.iter().enumerate() {
                ui.selectable_value(&mut app.choices.effect, index, name);
            }
        });
        ui.separator();
        for (engine, support) in &app.worker.engines {
            let button = ui
                .add_enabled(support.is_ok(), Button::selectable(*engine == app.request.setting.engine, engine.name()));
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
        if ui.add_enabled(app.can_save(), Button::new("Save as")).clicked() {
            app.ask_for_file(Purpose::Save);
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
