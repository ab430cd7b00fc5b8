//! The library's examples, as they are run by hand.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::media::{Folder, assert_says, cat, messages};

/// `cargo test` builds the examples beside the command.
fn example(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_fragconv")).with_file_name("examples").join(name);
    assert!(path.exists(), "{} is missing: run `cargo build --examples`", path.display());
    path
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    messages(0, &output);
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_layer_finds_both_edges() {
    assert_eq!(printed(&mut Command::new(example("layer"))).matches("..#.....  .....#..\n").count(), 4);
}

#[test]
fn the_wave_keeps_its_volume() {
    // The integral of the bump is 16 pi.
    assert_eq!(printed(&mut Command::new(example("kernel"))).matches("volume 50.27").count(), 3);
}

#[test]
fn the_picture_is_what_the_command_makes() {
    let folder = Folder::new();
    folder.save("in.png", cat(24, 16));
    assert_says(
        &printed(Command::new(example("picture")).args([folder.path("in.png"), folder.path("a.png")])),
        "48x32",
    );
    folder.run("upscale in.png -o b.png");
    assert!(crate::media::worst(folder.open("a.png").as_bytes(), folder.open("b.png").as_bytes()) <= 1);
}

#[test]
fn the_embedding_program_only_draws_after_its_first_frames() {
    let folder = Folder::new();
    let trace = folder.path("embed.trace");
    let mut record = Command::new("xvfb-run");
    record
        .args(["-a", "apitrace", "trace", "-o"])
        .arg(&trace)
        .arg(example("embed"))
        .arg("6")
        .env_remove("WAYLAND_DISPLAY");
    // The example asks for OpenGL 3.3, whatever the other tests are limited to.
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("MESA_") || name == "GALLIUM_DRIVER") {
        record.env_remove(name);
    }
    printed(&mut record);
    let dump = printed(Command::new("apitrace").args(["dump", "--verbose", "--multiline=no"]).arg(&trace));
    // Each frame has a fence, at which a later one looks without waiting.
    let polls = |call: &&str| {
        call.contains(" glDeleteSync(") || (call.contains(" glClientWaitSync(") && call.contains("timeout = 0)"))
    };
    let dump = dump.lines().filter(|call| !polls(call)).collect::<Vec<_>>().join("\n");
    let frames: Vec<_> = dump.split(" glXSwapBuffers(").collect();
    assert_eq!(frames.len(), 7);
    let costly = [
        "glRead",
        "glGetTexImage",
        "glMap",
        "glFinish",
        "glClientWait",
        "glGetQueryObject",
        "glCompile",
        "glLink",
        "glProgramBinary",
        "glGen",
        "glCreate",
        "glDelete",
        "glTexImage",
        "glTexSubImage",
        "glTexStorage",
        "glBufferData",
    ];
    let found = |frame: &str| costly.into_iter().filter(|name| frame.contains(&format!(" {name}"))).collect::<Vec<_>>();
    assert!(found(frames[0]).contains(&"glLink"));
    for frame in &frames[2..6] {
        assert!(frame.matches(" glDrawArrays(").count() > 3);
        assert_eq!(found(frame), [""; 0]);
    }
}
