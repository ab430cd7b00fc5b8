//! What the tests of pictures, batches and video share: a scratch folder to run the command in, and samples.

use std::path::PathBuf;
use std::process::{Command, Output};

use image::{DynamicImage, RgbImage};
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn save(&self, name: &str, picture: impl Into<DynamicImage>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        picture.into().save(self.path(name)).unwrap();
    }

    pub fn open(&self, name: &str) -> DynamicImage {
        image::open(self.path(name)).unwrap()
    }

    /// The names in a folder, hidden ones included.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `fragconv` with these words, in this folder.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fragconv"));
        command.args(words.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// A shell script, in which `fragconv` is the command under test.
    pub fn shell(&self, script: &str) -> Output {
        let script = format!("fragconv() {{ \"$FRAGCONV\" \"$@\"; }}; set -o pipefail; {script}");
        let mut command = Command::new("bash");
        command.args(["-c", &script]).env("FRAGCONV", env!("CARGO_BIN_EXE_fragconv")).current_dir(self.0.path());
        command.output().unwrap()
    }

    /// Runs a call that must succeed, and returns its messages.
    #[track_caller]
    pub fn run(&self, words: &str) -> String {
        self.fail(0, words)
    }

    /// Runs a call that must exit with `status`, and returns its messages.
    #[track_caller]
    pub fn fail(&self, status: i32, words: &str) -> String {
        messages(status, &self.command(words).output().unwrap())
    }
}

#[track_caller]
pub fn messages(status: i32, output: &Output) -> String {
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(status), "{messages}");
    messages
}

#[track_caller]
pub fn assert_says(messages: &str, words: &str) {
    assert!(messages.contains(words), "{words:?} is not in {messages:?}");
}

/// A part of the photograph, around an eye.
pub fn cat(width: u32, height: u32) -> RgbImage {
    let whole = image::open(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/cat.png")).unwrap();
    whole.crop_imm(120, 80, width, height).into_rgb8()
}

/// The largest difference between two runs of samples of one length.
#[track_caller]
pub fn worst(a: &[u8], b: &[u8]) -> u8 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

/// A folder that holds one of the tiny networks as `m.onnx`.
pub fn with_network(name: &str) -> Folder {
    let folder = Folder::new();
    let path = format!("{}/fixtures/picture-networks/{name}.onnx", env!("CARGO_MANIFEST_DIR"));
    folder.write("m.onnx", std::fs::read(path).unwrap());
    folder
}

/// A folder that holds copies of these fixtures, under their own names.
pub fn with_fixtures(paths: &[&str]) -> Folder {
    let folder = Folder::new();
    for path in paths {
        let bytes = std::fs::read(format!("{}/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        folder.write(path.rsplit('/').next().unwrap(), bytes);
    }
    folder
}

pub fn holds(file: &[u8], part: &[u8]) -> bool {
    file.windows(part.len()).any(|window| window == part)
}

pub fn repeated(picture: &DynamicImage, scale: u32) -> DynamicImage {
    picture.resize_exact(picture.width() * scale, picture.height() * scale, image::imageops::FilterType::Nearest)
}
