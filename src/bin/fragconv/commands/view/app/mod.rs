//! The viewer's state, and what keys, dropped files and the engines' reports do to it.

mod bars;

use std::path::{Path, PathBuf};
use std::time::Duration;

use egui::{CentralPanel, Event, Frame, Key, Panel, Ui, Vec2, ViewportCommand};

use super::chooser::{Answer, Chooser, Purpose};
use super::compare::{Compare, Shown, for_screen};
use super::look;
use super::passes::Passes;
use super::setting::{self, Choices};
use super::worker::{Goal, Report, Request, Worker};
use crate::files::picture::Photo;
use crate::support::errors::told;

/// How long each pass stays while they play, in seconds.
const BEAT: f64 = 0.3;

pub struct App {
    pub choices: Choices,
    pub worker: Worker,
    /// The request that the worker was given last, and whether it is still at it.
    pub request: Request,
    pub busy: bool,
    /// `Some` while passes are shown instead of the split.
    pub goal: Option<Goal>,
    /// The first run's time and, once it is known, a warm one's.
    pub times: Option<(Duration, Option<Duration>)>,
    /// What happened last, or what went wrong.
    pub message: Option<Result<String, String>>,
    before: Shown,
    after: Option<(Box<Photo>, Shown)>,
    compare: Compare,
    chooser: Option<Chooser>,
    passes: Option<Passes>,
    /// When the next pass is due, while they play.
    playing: Option<f64>,
    title: String,
    bar_heights: [f32; 2],
    pub quitting: bool,
}

impl App {
    pub fn new(choices: Choices, worker: Worker, egui: &egui::Context) -> Self {
        look::set_look(egui);
        let request = Request { setting: choices.setting(false), goal: None };
        worker.send(request.clone());
        Self {
            before: Shown::new(egui, &for_screen(&request.setting.photo.picture)),
            choices,
            worker,
            request,
            busy: true,
            goal: None,
            times: None,
            message: None,
            after: None,
            compare: Compare::default(),
            chooser: None,
            passes: None,
            playing: None,
            title: String::new(),
            bar_heights: [0.0; 2],
            quitting: false,
        }
    }

    pub fn show(&mut self, ui: &mut Ui) {
        let egui = ui.ctx().clone();
        while let Ok((request, report)) = self.worker.reports.try_recv() {
            self.receive(&egui, &request, report);
        }
        let (events, dropped, now) =
            egui.input(|input| (input.events.clone(), input.raw.dropped_files.clone(), input.time));
        dropped.iter().for_each(|file| self.open(file.path()));
        // The key that opens the chooser must not be typed into it, nor the one that closes it do more.
        let was_choosing = self.chooser.is_some();
        self.choose_file(&egui);
        for event in events.into_iter().filter(|_| !was_choosing) {
            if let Event::Key { key, pressed: true, modifiers, .. } = event {
                if key == Key::S && modifiers.shift {
                    self.ask_for_file(Purpose::Save)
                } else {
                    self.press(key, now)
                }
                self.ask(&egui);
            }
        }
        self.play(&egui, now);

        let top = Panel::top("controls").show(ui, |ui| bars::controls(ui, self)).inner;
        self.ask(&egui);
        let bottom = Panel::bottom("keys").show(ui, |ui| bars::keys(ui, self)).inner;
        // A panel takes the size that its contents had in the frame before.
        if std::mem::replace(&mut self.bar_heights, [top, bottom]) != [top, bottom] {
            egui.request_repaint();
        }
        CentralPanel::default().frame(Frame::new().fill(look::CANVAS)).show(ui, |ui| match (self.goal, &self.passes) {
            (None, _) => self.compare.show(ui, &self.before, self.after.as_ref().map(|(_, shown)| shown)),
            (Some(_), Some(passes)) => passes.show(ui),
            (Some(_), None) => {}
        });
        if was_choosing != self.chooser.is_some() {
            egui.request_repaint();
        }
        self.retitle(&egui);
    }

    fn press(&mut self, key: Key, now: f64) {
        let stop = self.passes.as_ref().map(|passes| (passes.index, passes.layer_index));
        // Presses that come faster than the passes add up.
        let from = |shown: usize| if let Some(Goal::Stop(wanted)) = self.goal { wanted } else { shown };
        match (key, stop) {
            (Key::Q, _) => self.quitting = true,
            (Key::E, _) => {
                let usable =
                    self.worker.engines.iter().filter(|(_, support)| support.is_ok()).map(|(engine, _)| *engine);
                self.choices.engine = usable.cycle().skip_while(|&engine| engine != self.request.setting.engine).nth(1);
            }
            (Key::K, _) => self.choices.effect = (self.choices.effect + 1) % self.choices.effects.len(),
            (Key::P, _) => self.toggle_passes(),
            (Key::Escape, _) => self.goal = None,
            (Key::O, _) => self.ask_for_file(Purpose::Open),
            (Key::S, _) => self.save(self.choices.fresh_name()),
            (Key::Plus | Key::Equals, _) => self.compare.zoom_by(1.5, Vec2::ZERO),
            (Key::Minus, _) => self.compare.zoom_by(1.0 / 1.5, Vec2::ZERO),
            (Key::Num0, _) => self.compare = Compare::default(),
            (Key::ArrowRight, Some((index, _))) => self.goal = Some(Goal::Stop(from(index) + 1)),
            (Key::ArrowLeft, Some((index, _))) => self.goal = Some(Goal::Stop(from(index).saturating_sub(1))),
            (Key::ArrowDown, Some((_, layer))) => self.goal = Some(Goal::Layer(layer + 1)),
            (Key::ArrowUp, Some((_, layer))) => self.goal = Some(Goal::Layer(layer.saturating_sub(1))),
            (Key::Space, Some(_)) => self.playing = self.playing.xor(Some(now)),
            _ => {}
        }
    }

    pub fn toggle_passes(&mut self) {
        self.goal = self.goal.xor(Some(Goal::PartialSum));
    }

    pub fn can_save(&self) -> bool {
        self.after.is_some()
    }

    pub fn ask_for_file(&mut self, purpose: Purpose) {
        let name =
            if purpose == Purpose::Save { self.choices.fresh_name().display().to_string() } else { String::new() };
        self.chooser = Some(Chooser::new(purpose, &self.choices.folder, name));
    }

    fn choose_file(&mut self, egui: &egui::Context) {
        let Some((answer, purpose)) =
            self.chooser.as_mut().and_then(|chooser| Some((chooser.show(egui)?, chooser.purpose)))
        else {
            return;
        };
        self.chooser = None;
        match (answer, purpose) {
            (Answer::Chosen(path), Purpose::Open) => self.open(&path),
            (Answer::Chosen(path), Purpose::Save) => self.save(path),
            (Answer::Cancelled, _) => {}
        }
    }

    fn open(&mut self, path: &Path) {
        self.message = self.choices.open(path).err().map(|error| Err(told(error)));
    }

    pub fn save(&mut self, path: PathBuf) {
        self.message = Some(match &self.after {
            Some((result, _)) => match setting::save(result, &path) {
                Ok(()) => Ok(format!("Saved {}", std::path::absolute(&path).unwrap_or(path).display())),
                Err(error) => Err(told(error)),
            },
            None => Err("There is no finished picture to save".into()),
        });
    }

    fn play(&mut self, egui: &egui::Context, now: f64) {
        let Some(due) = self.playing.filter(|_| !self.busy) else { return };
        if now >= due {
            self.playing = Some(now + BEAT);
            self.press(Key::ArrowRight, now);
        } else {
            egui.request_repaint_after_secs((due - now) as f32);
        }
    }

    /// Gives the worker a request if the choices have changed, and takes down whatever they have made stale.
    fn ask(&mut self, egui: &egui::Context) {
        let setting = self.choices.setting(self.goal.is_some());
        if setting != self.request.setting || self.goal.is_some() != self.request.goal.is_some() {
            if !std::sync::Arc::ptr_eq(&setting.photo, &self.request.setting.photo) {
                (self.before, self.compare) =
                    (Shown::new(egui, &for_screen(&setting.photo.picture)), Compare::default());
            }
            (self.after, self.passes, self.times, self.playing, self.message) = (None, None, None, None, None);
            self.goal = self.goal.and(Some(Goal::PartialSum));
        }
        let request = Request { setting, goal: self.goal };
        if request != self.request {
            self.worker.send(request.clone());
            (self.request, self.busy) = (request, true);
            egui.request_repaint();
        }
    }

    fn receive(&mut self, egui: &egui::Context, request: &Request, report: Report) {
        if request.setting != self.request.setting || request.goal.is_some() != self.request.goal.is_some() {
            return;
        }
        let newest = *request == self.request;
        self.busy &= !newest || matches!(report, Report::Picture { .. });
        match report {
            Report::Picture { result, shown, first } => {
                (self.after, self.times) = (Some((result, Shown::new(egui, &shown))), Some((first, None)));
            }
            Report::Warm(warm) => self.times = self.times.map(|(first, _)| (first, warm)),
            Report::Stopped(stop) => {
                if newest {
                    self.goal = Some(Goal::Stop(stop.index));
                    self.request.goal = self.goal;
                }
                self.passes = Some(Passes::new(egui, &stop));
            }
            Report::Ended(_) if !newest => {}
            // Nothing here has an accumulator to fill, so start at the beginning.
            Report::Ended(_) if request.goal == Some(Goal::PartialSum) => self.goal = Some(Goal::Stop(0)),
            Report::Ended(stops) => {
                (self.goal, self.playing) = (Some(Goal::Stop(stops.saturating_sub(1))), None);
                self.message = Some(Ok("The run ends here".into()));
            }
            Report::Failed(error) => (self.message, self.playing) = (Some(Err(error)), None),
        }
    }

    fn retitle(&mut self, egui: &egui::Context) {
        let state = match (&self.message, &self.passes) {
            _ if self.chooser.is_some() => " (choosing a file)".into(),
            _ if self.busy => " (working)".into(),
            (Some(Err(_)), _) => " (failed)".into(),
            (_, Some(passes)) => format!(", {}", passes.place),
            _ => String::new(),
        };
        let (photo, effect, engine) =
            (&self.choices.photo_name, self.choices.effect_name(), self.request.setting.engine);
        let title = format!("{photo}: {effect} on {engine}{state} - fragconv");
        if title != self.title {
            self.title = title.clone();
            egui.send_viewport_cmd(ViewportCommand::Title(title));
        }
    }
}
