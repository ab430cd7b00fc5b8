//! What differs from one system to another: contexts, threads, paths, pipes, renaming, interrupts and the cache.
//! These tests need no tool but the command itself.

#![cfg(feature = "cli")]

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use fragconv::{Device, DeviceOptions, Model, Profile, Session, Tensor};
use tempfile::TempDir;

const CAT: &[u8] = include_bytes!("../fixtures/cat.png");

/// `fragconv` with these words, in `folder`. Cargo's own path for it is of no use to a test built on another system.
fn fragconv(folder: &TempDir, words: &[&str]) -> Command {
    let tests = std::env::current_exe().unwrap();
    let mut command = Command::new(tests.parent().unwrap().with_file_name("fragconv"));
    command.args(words).current_dir(folder.path());
    command
}

#[track_caller]
fn stdout_of(output: std::io::Result<Output>) -> Vec<u8> {
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stderr, output.stdout].concat()));
    output.stdout
}

fn names_in(folder: &Path) -> Vec<String> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn enlarges_as_the_cpu_does(device: &Device) {
    let input = [Tensor::new([1, 1, 3, 4], (0..12).map(|at| at as f32 / 12.0).collect()).unwrap()];
    let got = Session::new(device, &Model::upscaler()).unwrap().run(&input).unwrap();
    let expected = Session::on_cpu(&Model::upscaler()).run(&input).unwrap();
    assert!(got[0].data().iter().zip(expected[0].data()).all(|(got, want)| (got - want).abs() < 1e-4));
}

#[test]
fn eight_threads_each_open_a_device() {
    let all_open = std::sync::Barrier::new(8);
    let work = || {
        let device = Device::open();
        all_open.wait();
        enlarges_as_the_cpu_does(&device.unwrap());
    };
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(work))));
}

#[test]
fn devices_of_several_profiles_take_turns_on_one_thread() {
    let devices = [Profile::Gl30, Profile::Es30]
        .map(|profile| Device::open_with(&DeviceOptions::new().profile(profile)).unwrap());
    devices.iter().chain(&devices).for_each(enlarges_as_the_cpu_does);
}

#[test]
fn an_output_replaces_an_older_one_whatever_its_path() {
    let (folder, [input, output]) = (TempDir::new().unwrap(), ["my phötos/кот.png", "my phötos/../a b.png"]);
    std::fs::create_dir(folder.path().join("my phötos")).unwrap();
    std::fs::write(folder.path().join(input), CAT).unwrap();
    std::fs::write(folder.path().join("a b.png"), "older").unwrap();
    stdout_of(fragconv(&folder, &["filter", input, "-o", output, "--kernel", "identity"]).output());
    assert!(image::open(folder.path().join("a b.png")).unwrap() == image::load_from_memory(CAT).unwrap());
    assert_eq!(names_in(folder.path()).len(), 2);

    let same = if cfg!(windows) { "MY PHÖTOS\\кот.PNG" } else { "./my phötos/кот.png" };
    let refused = fragconv(&folder, &["filter", input, "-o", same, "--kernel", "identity"]).output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
}

#[test]
fn pipes_carry_every_byte_as_it_is() {
    let folder = TempDir::new().unwrap();
    let video = [b"YUV4MPEG2 W16 H16 F1:1 Cmono XCOLORRANGE=FULL\nFRAME\n".to_vec(), (0..=255).collect()].concat();
    let mut command = fragconv(&folder, &["filter", "-", "-o", "-", "--kernel", "identity"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&video).unwrap();
    assert_eq!(stdout_of(child.wait_with_output()), video);
}

#[cfg(unix)]
fn interrupt(child: u32) {
    assert_eq!(unsafe { libc::kill(child as i32, libc::SIGINT) }, 0);
}

/// Does what a console does at Ctrl-C, since the tests may have none: it starts `CtrlRoutine` in the process.
#[cfg(windows)]
fn interrupt(child: u32) {
    unsafe extern "system" {
        fn OpenProcess(access: u32, inherit: i32, id: u32) -> usize;
        fn GetModuleHandleA(name: *const std::ffi::c_char) -> usize;
        fn GetProcAddress(module: usize, name: *const std::ffi::c_char) -> usize;
        fn CreateRemoteThread(
            process: usize,
            _: usize,
            _: usize,
            start: usize,
            event: usize,
            _: u32,
            _: usize,
        ) -> usize;
    }
    const ALL_ACCESS: u32 = 0x1f_ffff;
    let thread = unsafe {
        let routine = GetProcAddress(GetModuleHandleA(c"kernelbase".as_ptr()), c"CtrlRoutine".as_ptr());
        CreateRemoteThread(OpenProcess(ALL_ACCESS, 0, child), 0, 0, routine, 0, 0, 0)
    };
    assert_ne!(thread, 0, "{}", std::io::Error::last_os_error());
}

#[test]
fn an_interrupt_leaves_no_half_file() {
    let folder = TempDir::new().unwrap();
    let mut command = fragconv(&folder, &["filter", "-", "-o", "out.y4m", "--kernel", "identity", "-q"]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut frames = child.stdin.take().unwrap();
    frames.write_all(&[b"YUV4MPEG2 W8 H8 F1:1 Cmono\nFRAME\n", &[7; 64][..]].concat()).unwrap();
    let is_writing = || {
        names_in(folder.path())
            .iter()
            .any(|name| std::fs::read(folder.path().join(name)).is_ok_and(|bytes| !bytes.is_empty()))
    };
    while !is_writing() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(20));
    }
    interrupt(child.id());
    assert_eq!((child.wait().unwrap().code(), names_in(folder.path())), (Some(130), vec![]));
}

#[test]
fn the_trials_of_a_driver_are_kept_in_the_users_cache_folder() {
    Device::open().unwrap();
    let drivers = dirs::cache_dir().unwrap().join("fragconv");
    assert!(
        names_in(&drivers)
            .iter()
            .any(|driver| names_in(&drivers.join(driver)).iter().any(|name| name.starts_with("trials")))
    );
}

#[test]
fn the_self_test_passes_and_tells_nothing_personal() {
    let folder = TempDir::new().unwrap();
    let printed = stdout_of(fragconv(&folder, &["selftest", "--json", "--profile", "gl3.0"]).output());
    let report: serde_json::Value = serde_json::from_slice(&printed).unwrap();
    assert!(report["passed"].as_u64().unwrap() > 40 && report["failed"] == 0, "{report}");
    let home = dirs::home_dir().unwrap();
    assert!(!String::from_utf8(printed).unwrap().contains(serde_json::to_string(&home).unwrap().trim_matches('"')));
}
