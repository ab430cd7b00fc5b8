//! `fragconv view`, on an X server with real key and mouse events.

use std::ops::Range;

use image::{Rgb, RgbImage};

use crate::desktop::{Desktop, Running, eventually};
use crate::media::{Folder, assert_says, cat, messages, with_network, worst};

const LEFT: Rgb<u8> = Rgb([200, 60, 40]);
const RIGHT: Rgb<u8> = Rgb([40, 90, 200]);
const GRIPPED: Rgb<u8> = Rgb([255, 164, 99]);
const BLACK: Rgb<u8> = Rgb([0; 3]);

struct Viewer {
    process: Running,
    desktop: Desktop,
    window: String,
    version: &'static str,
}

impl Viewer {
    fn start(folder: &Folder, version: &'static str, glsl: &str, flags: &str) -> Self {
        let desktop = Desktop::start(1100, 720);
        let mut command = desktop.command(env!("CARGO_BIN_EXE_fragconv"));
        command
            .args(["view", "flag.png"])
            .args(flags.split_whitespace())
            .current_dir(folder.path(""))
            .env("WINIT_X11_SCALE_FACTOR", "1");
        command.env("MESA_GL_VERSION_OVERRIDE", version).env("MESA_GLSL_VERSION_OVERRIDE", glsl);
        let mut process = Running(command.env("MESA_SHADER_CACHE_DISABLE", "true").spawn().unwrap());
        let window = eventually(|| {
            assert_eq!(process.0.try_wait().unwrap(), None);
            Some(desktop.xdotool("search --name flag.png")).filter(|found| !found.is_empty()).ok_or("no window".into())
        });
        // With no window manager, nobody else gives it the keyboard.
        desktop.xdotool(&format!("windowfocus --sync {window}"));
        Self { process, desktop, window, version }
    }

    /// Acts, and waits for the title that says that the window has finished answering.
    #[track_caller]
    fn act(&self, commands: &str, state: &str) {
        self.desktop.xdotool(commands);
        eventually(|| {
            let title = self.desktop.xdotool(&format!("getwindowname {}", self.window));
            if title.ends_with(&format!("{state} - fragconv")) { Ok(()) } else { Err(format!("{title}, not {state}")) }
        });
    }

    /// Waits for these colours at these places on one row of the canvas, clear of the mouse pointer.
    #[track_caller]
    fn see(&self, wanted: &[(u32, Rgb<u8>)]) {
        eventually(|| {
            let screen = self.desktop.screenshot();
            let seen: Vec<_> = wanted.iter().map(|&(x, _)| (x, screen[(x, 200)])).collect();
            if seen == wanted { Ok(()) } else { Err(format!("{seen:?}, not {wanted:?}")) }
        });
    }

    /// Waits until the accumulator's picture is blank, or is not, and leaves a screenshot to look at.
    #[track_caller]
    fn see_accumulator(&self, blank: bool) {
        let area = |columns: Range<u32>| columns.flat_map(|x| (300..480).map(move |y| (x, y)));
        let screen = eventually(|| {
            let screen = self.desktop.screenshot();
            let is_zero = |columns| area(columns).all(|at| screen[at] == Rgb([17, 19, 26]));
            if (is_zero(40..440), is_zero(600..1000)) == (blank, false) { Ok(screen) } else { Err("not yet".into()) }
        });
        screen.save(format!("{}/view-gl{}-{blank}.png", env!("CARGO_TARGET_TMPDIR"), self.version)).unwrap();
    }
}

fn tour(version: &'static str, glsl: &str, after_classic: &str) {
    let folder = Folder::new();
    folder.save("flag.png", RgbImage::from_fn(60, 36, |x, _| if x < 30 { LEFT } else { RIGHT }));
    let mut viewer = Viewer::start(&folder, version, glsl, "");

    viewer.act("mousemove 300 300", "flag.png: upscale on fragment");
    viewer.desktop.xdotool("key s s");
    eventually(|| folder.path("flag-upscale-2.png").exists().then_some(()).ok_or("not saved twice".into()));
    folder.run("upscale flag.png -o expected.png --engine cpu");
    assert!(worst(folder.open("flag-upscale.png").as_bytes(), folder.open("expected.png").as_bytes()) <= 1);

    viewer.see(&[(480, LEFT), (650, RIGHT)]);
    viewer.desktop.xdotool("mousedown 1 sleep 0.5 mousemove 375 300 sleep 0.2 mousemove 450 300");
    viewer.see(&[(650, LEFT), (780, RIGHT)]);

    // The Laplacian of a flat colour is black, which tells after from before.
    viewer.act("mouseup 1 key k k k k k", "laplacian on fragment");
    viewer.see(&[(480, LEFT), (650, BLACK), (780, BLACK)]);
    viewer.desktop.xdotool("mousemove 550 300 mousedown 1");
    viewer.see(&[(550, GRIPPED)]);
    viewer.desktop.xdotool("mousemove 850 300");
    viewer.see(&[(650, LEFT), (780, RIGHT), (950, BLACK)]);
    viewer.desktop.xdotool("mouseup 1");
    viewer.see(&[(850, Rgb([255; 3]))]);
    viewer.desktop.xdotool("key 0");
    viewer.see(&[(60, LEFT), (700, BLACK)]);
    viewer.desktop.xdotool("key minus");
    viewer.see(&[(60, Rgb([10, 11, 15])), (480, LEFT)]);
    viewer.desktop.xdotool("mousemove 500 300 click --repeat 12 4");
    viewer.see(&[(60, LEFT)]);

    viewer.act("key k k", "upscale on fragment");
    viewer.act("key p", "channel 0, pass 1");
    viewer.see_accumulator(true);
    viewer.act("key Right Right", "channel 0, pass 3");
    viewer.see_accumulator(false);
    viewer.act("key Left", "channel 0, pass 2");
    viewer.act("key Down", "channel 0, pass 1");
    viewer.act("key Left", " passes");
    viewer.act("key p", "upscale on fragment");

    viewer.act("key e", "upscale on classic");
    viewer.act("key e", &format!("upscale on {after_classic}"));
    viewer.desktop.xdotool("key q");
    assert!(eventually(|| viewer.process.0.try_wait().unwrap().ok_or("still running".into())).success());
}

#[test]
fn a_tour_on_gl_3_1() {
    tour("3.1", "140", "cpu");
}

#[test]
fn a_tour_on_gl_4_5() {
    tour("4.5", "450", "compute");
}

#[test]
fn it_takes_the_options_of_upscale_and_gives_its_pixels() {
    let (folder, flags) = (with_network("strength-and-map-x1"), "--model m.onnx --set strength=0.9 --set lift=0.05");
    let flags = format!("{flags} --model built-in --width 45 --denoise strong");
    folder.save("flag.png", cat(30, 20));
    let viewer = Viewer::start(&folder, "4.5", "450", &flags);
    viewer.act("mousemove 300 300", "flag.png: m.onnx on fragment");
    viewer.desktop.xdotool("key s");
    eventually(|| folder.path("flag-m.png").exists().then_some(()).ok_or("not saved".into()));
    folder.run(&format!("upscale flag.png -o expected.png {flags}"));
    assert!(folder.open("flag-m.png") == folder.open("expected.png"));
}

#[test]
fn files_are_opened_and_saved_from_the_window() {
    let folder = with_network("strength-and-map-x1");
    folder.save("flag.png", cat(30, 20));
    folder.save("more/other.png", cat(20, 30));
    folder.write("more/net.onnx", include_bytes!("../../models/fragconv-x2-fast.onnx"));
    folder.write("more/taken.bmp", "precious");
    let viewer = Viewer::start(&folder, "4.5", "450", "--fast");
    viewer.act("mousemove 300 300", "flag.png: upscale on fragment");
    let choose = |open: &str, typed: &str| {
        viewer.act(open, "(choosing a file)");
        viewer.desktop.xdotool("sleep 0.5 key ctrl+a");
        viewer.desktop.xdotool(&format!("type {typed}"));
    };
    choose("mousemove 25 17 click 1", "more/other.png");
    viewer.desktop.screenshot().save(format!("{}/view-open.png", env!("CARGO_TARGET_TMPDIR"))).unwrap();
    viewer.act("key Return", "other.png: upscale on fragment");
    choose("key o", "net.onnx");
    viewer.act("key Return", "other.png: net.onnx on fragment");
    choose("key shift+s", "taken.bmp");
    viewer.act("key Return sleep 0.5", "(choosing a file)");
    assert_eq!(folder.read("more/taken.bmp"), b"precious");
    viewer.act("key Return", "on fragment");
    assert_eq!(folder.open("more/taken.bmp").height(), 60);
}

#[test]
fn with_no_display_it_suggests_explain() {
    let folder = Folder::new();
    let output = folder.command("view").env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").output().unwrap();
    let said = messages(1, &output);
    assert_says(&said, "no display");
    assert_says(&said, "fragconv explain");
}
