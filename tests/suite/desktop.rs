//! An X server of the test's own, with a keyboard and a mouse (xdotool) and a screen to read.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use image::{Rgb, RgbImage};
use tempfile::TempDir;

/// A process that ends with the test, however the test ends.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Asked politely, Xvfb removes its socket.
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]).status();
            let _ = self.0.wait();
        }
    }
}

pub struct Desktop {
    _server: Running,
    display: String,
    screen: TempDir,
}

impl Desktop {
    pub fn start(width: u32, height: u32) -> Self {
        let screen = TempDir::new().unwrap();
        let mut server = Command::new("Xvfb")
            .args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", &format!("{width}x{height}x24")])
            .arg("-fbdir")
            .arg(screen.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("Xvfb is not installed");
        // It picks a free display, and prints the number once it is ready.
        let number = BufReader::new(server.stdout.take().unwrap()).lines().next().expect("Xvfb did not start");
        Self { _server: Running(server), display: format!(":{}", number.unwrap()), screen }
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("DISPLAY", &self.display).env_remove("WAYLAND_DISPLAY");
        command
    }

    /// Runs a chain of xdotool's commands, and returns what they print.
    pub fn xdotool(&self, commands: &str) -> String {
        let output = self.command("xdotool").args(commands.split(' ')).output().expect("xdotool is not installed");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// Xvfb keeps its screen in an XWD file: a header of big-endian words, a colour map, then BGRX pixels.
    pub fn screenshot(&self) -> RgbImage {
        let file = std::fs::read(self.screen.path().join("Xvfb_screen0")).unwrap();
        let word = |index: usize| u32::from_be_bytes(file[index * 4..][..4].try_into().unwrap());
        let (start, row_bytes) = (word(0) + word(19) * 12, word(12));
        RgbImage::from_fn(word(4), word(5), |x, y| {
            Rgb([2, 1, 0].map(|byte| file[(start + y * row_bytes + x * 4 + byte) as usize]))
        })
    }
}

/// Looks until it finds, since a window answers in its own time. The error says what was last seen.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        match look() {
            Ok(found) => return found,
            Err(seen) => assert!(Instant::now() < deadline, "{seen}"),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
