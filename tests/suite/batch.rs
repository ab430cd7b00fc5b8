//! Many files at once, and what is left on the disk when something goes wrong.

use crate::media::{Folder, assert_says, cat, messages};

const COPY: &str = "filter --kernel identity";

fn with_pictures(names: &[&str]) -> Folder {
    let folder = Folder::new();
    names.iter().zip(4..).for_each(|(name, width)| folder.save(name, cat(width, 3)));
    folder
}

#[test]
fn a_corrupt_file_is_reported_and_the_rest_go_on() {
    let folder = with_pictures(&["in/a.png", "in/c.bmp", "in/sub/d.png"]);
    folder.write("in/b.png", &folder.read("in/a.png")[..50]);
    folder.write("in/scan 1.5", folder.read("in/a.png"));
    folder.write("in/notes.txt", "not a picture");
    folder.write("in/._a.png", "left by macOS");
    let told = folder.fail(1, "upscale in missing.png -o out");
    for words in
        ["b.png: the PNG data is cut off", "missing.png", "2 of 5 files failed", "notes.txt", "in/sub: subfolders"]
    {
        assert_says(&told, words);
    }
    assert!(!told.contains(['\r', '\x1b']), "a bar was drawn on a pipe: {told:?}");
    assert_eq!(folder.list("out"), ["a.png", "c.bmp", "scan 1.5.png"]);
    assert_eq!([folder.open("out/a.png").width(), folder.open("out/c.bmp").width()], [8, 10]);
}

#[test]
fn recursive_mirrors_the_tree_and_leaves_out_its_own_outputs() {
    let folder = with_pictures(&["in/a.png", "in/2020/a.png", "in/2020/May/b.bmp", "in/out/old.png"]);
    assert_says(&folder.run(&format!("{COPY} in -o in/out --recursive")), "in/out: the outputs go there");
    assert_eq!(folder.list("in/out"), ["2020", "a.png", "old.png"]);
    for name in ["a.png", "2020/a.png", "2020/May/b.bmp"] {
        assert_eq!(folder.open(&format!("in/out/{name}")), folder.open(&format!("in/{name}")));
    }
}

#[test]
fn an_option_that_does_nothing_is_named() {
    let folder = with_pictures(&["a.png"]);
    let told = folder.run(&format!(
        "{COPY} a.png -o a.webp --engine cpu --quality 80 --matrix bt709 --recursive --encoder-args -an"
    ));
    for option in ["--quality", "--matrix", "--recursive", "--encoder-args"] {
        assert_says(&told, &format!("{option} does nothing"));
    }
    assert_eq!(folder.run(&format!("{COPY} a.png -o a.jpg --engine cpu --quality 80 --strip")), "");
}

#[test]
fn skip_existing_resumes() {
    let folder = with_pictures(&["in/a.png", "in/b.png"]);
    folder.write("out/a.png", "done before");
    folder.run(&format!("{COPY} in -o out --skip-existing"));
    assert_eq!(folder.read("out/a.png"), b"done before");
    assert_eq!(folder.open("out/b.png"), folder.open("in/b.png"));
    folder.run(&format!("{COPY} in -o out"));
    assert_eq!(folder.open("out/a.png"), folder.open("in/a.png"));
}

#[test]
fn clashing_names_are_refused_before_any_work() {
    let folder = with_pictures(&["in/a.png", "in/a.bmp", "other/a.png"]);
    let before = folder.read("in/a.png");
    for (call, words) in [
        ("in/a.png -o in/../in/a.png", "would replace the input"),
        ("in -o in", "would replace the input"),
        ("in -o new/../in/", "would replace the input"),
        ("in other -o out", "would both be written"),
        ("in -o out --format jpg", "would both be written"),
        ("in -o out.png", "is not a folder"),
        ("in/a.png -o out.tga", "which picture format"),
        ("in/a.png -o out.png --format jpg", "does not agree"),
    ] {
        assert_says(&folder.fail(2, &format!("{COPY} {call}")), words);
    }
    assert_eq!(folder.list("."), ["in", "other"]);
    assert_eq!(folder.read("in/a.png"), before);
}

#[test]
fn an_unwritable_output_is_named() {
    // Permissions do not stop root, so the way is blocked by a file or by nothing being there.
    let folder = with_pictures(&["a.png", "b.png"]);
    assert_says(&folder.fail(1, &format!("{COPY} a.png -o nowhere/out.png")), "cannot write nowhere/out.png");
    assert_says(&folder.fail(1, &format!("{COPY} a.png -o b.png/out.png")), "cannot write b.png/out.png");
    assert_says(&folder.fail(1, &format!("{COPY} a.png b.png -o b.png/out")), "cannot make the folder b.png/out");
    assert_eq!(folder.list("."), ["a.png", "b.png"]);
}

#[cfg(unix)]
mod unix {
    use std::io::Write;
    use std::process::{Child, Command, Stdio};
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_link_does_not_hide_that_an_output_is_an_input() {
        let folder = with_pictures(&["in/a.png"]);
        std::os::unix::fs::symlink("in", folder.path("link")).unwrap();
        assert_says(&folder.fail(2, &format!("{COPY} in -o link")), "would replace the input");
    }

    #[test]
    fn a_full_disk_leaves_the_old_output() {
        let folder = Folder::new();
        folder.save("in.png", cat(100, 100));
        folder.write("out.bmp", "old");
        let told = messages(1, &folder.shell(&format!("ulimit -f 8; fragconv {COPY} in.png -o out.bmp --engine cpu")));
        assert_says(&told, "cannot write out.bmp");
        assert_eq!(folder.list("."), ["in.png", "out.bmp"]);
        assert_eq!(folder.read("out.bmp"), b"old");
        let told = messages(1, &folder.shell(&format!("ulimit -f 8; fragconv {COPY} in.png -o out.exr --engine cpu")));
        assert_says(&told, "cannot write out.exr: File too large");
    }

    /// Starts a video that never ends, and waits until a frame of it is on the disk.
    fn half_written(folder: &Folder, mut command: Command) -> Child {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(b"YUV4MPEG2 W4 H1 F25:1 Cmono\nFRAME\nabcd").unwrap();
        let has_frame = |name: &String| std::fs::read(folder.path(name)).is_ok_and(|bytes| bytes.ends_with(b"abcd"));
        while !folder.list(".").iter().any(has_frame) {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(20));
        }
        child
    }

    fn signal(folder: &Folder, name: &str, child: &Child) {
        messages(0, &folder.shell(&format!("kill -{name} {}", child.id())));
    }

    #[test]
    fn an_interrupt_leaves_no_half_file() {
        for name in ["INT", "TERM", "QUIT", "XCPU"] {
            let folder = Folder::new();
            folder.write("out.y4m", "old");
            let mut child = half_written(&folder, folder.command(&format!("{COPY} - -o out.y4m")));
            let _open_pipe = child.stdin.take();
            signal(&folder, name, &child);
            assert_eq!(child.wait().unwrap().code(), Some(130));
            assert_eq!(folder.list("."), ["out.y4m"]);
            assert_eq!(folder.read("out.y4m"), b"old");
        }
    }

    #[test]
    fn nohup_still_protects_a_long_job() {
        let folder = Folder::new();
        let mut command = Command::new("nohup");
        command.arg(env!("CARGO_BIN_EXE_fragconv")).args(COPY.split(' ')).args(["-", "-o", "out.y4m"]);
        command.current_dir(folder.path("."));
        let mut child = half_written(&folder, command);
        signal(&folder, "HUP", &child);
        child.stdin.as_mut().unwrap().write_all(b"FRAME\nefgh").unwrap();
        assert!(child.wait().unwrap().success());
        assert!(folder.read("out.y4m").ends_with(b"abcdFRAME\nefgh"));
    }
}
