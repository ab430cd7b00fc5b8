//! Chooses a file inside the window. A desktop's own dialog needs a portal or a toolkit, which old systems lack.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use egui::{Key, Modal, ScrollArea, TextEdit};

use crate::files::picture::Format;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Open,
    Save,
}

pub struct Chooser {
    pub purpose: Purpose,
    folder: PathBuf,
    /// Folders first, each with a separator at its end.
    entries: Vec<(String, PathBuf)>,
    typed: String,
    /// A file that exists, and that the user has been asked about.
    replacing: Option<PathBuf>,
}

pub enum Answer {
    Chosen(PathBuf),
    Cancelled,
}

impl Chooser {
    pub fn new(purpose: Purpose, folder: &Path, name: String) -> Self {
        let mut chooser = Self { purpose, folder: PathBuf::new(), entries: Vec::new(), typed: name, replacing: None };
        chooser.enter(folder);
        chooser
    }

    fn enter(&mut self, folder: &Path) {
        self.folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
        let is_model = |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"));
        let listed = self.folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
            let (path, name) = (entry.path(), entry.file_name().display().to_string());
            let is_wanted =
                path.is_dir() || Format::of_path(&path).is_some() || is_model(&path) && self.purpose == Purpose::Open;
            (is_wanted && !name.starts_with('.'))
                .then(|| (if path.is_dir() { format!("{name}{MAIN_SEPARATOR}") } else { name }, path))
        });
        self.entries =
            listed.chain(self.folder.parent().map(|parent| (format!("..{MAIN_SEPARATOR}"), parent.into()))).collect();
        self.entries.sort_by_cached_key(|(name, _)| (!name.ends_with(MAIN_SEPARATOR), name.to_lowercase()));
    }

    /// A file that would be replaced must be chosen twice.
    fn choose(&mut self, path: PathBuf) -> Option<Answer> {
        if path.is_dir() {
            self.enter(&path);
            return None;
        }
        let is_sure = self.purpose == Purpose::Open || !path.exists() || self.replacing.as_ref() == Some(&path);
        self.replacing = Some(path.clone());
        is_sure.then_some(Answer::Chosen(path))
    }

    pub fn show(&mut self, egui: &egui::Context) -> Option<Answer> {
        let (mut picked, mut confirmed, mut cancelled) = (None, false, false);
        let modal = Modal::new(egui::Id::unique("chooser")).show(egui, |ui| {
            ui.set_width(480.0);
            ui.heading(if self.purpose == Purpose::Open { "Open a picture or a model" } else { "Save the result" });
            ui.weak(self.folder.display().to_string());
            ui.separator();
            let row = ui.spacing().interact_size.y;
            ScrollArea::vertical().max_height(260.0).min_scrolled_height(260.0).auto_shrink(false).show_rows(
                ui,
                row,
                self.entries.len(),
                |ui, rows| {
                    for (name, path) in &self.entries[rows] {
                        picked = picked.take().or(ui
                            .selectable_label(*name == self.typed, name)
                            .clicked()
                            .then(|| (name.clone(), path.clone())));
                    }
                },
            );
            ui.separator();
            let field = ui
                .add(TextEdit::singleline(&mut self.typed).hint_text("a name or a path").desired_width(f32::INFINITY));
            field.request_focus();
            let replaces = self.replacing.as_ref() == Some(&self.folder.join(&self.typed));
            ui.horizontal(|ui| {
                let verb = match self.purpose {
                    Purpose::Open => "Open",
                    Purpose::Save if replaces => "It exists. Replace it",
                    Purpose::Save => "Save",
                };
                confirmed = ui.button(verb).clicked() || ui.input(|input| input.key_pressed(Key::Enter));
                cancelled = ui.button("Cancel").clicked();
            });
        });
        match picked {
            _ if cancelled || modal.should_close() => Some(Answer::Cancelled),
            Some((_, path)) if self.purpose == Purpose::Open || path.is_dir() => self.choose(path),
            Some((name, _)) => {
                self.typed = name;
                None
            }
            None if confirmed => {
                let path = self.folder.join(&self.typed);
                self.typed.retain(|_| !path.is_dir());
                self.choose(path)
            }
            None => None,
        }
    }
}
