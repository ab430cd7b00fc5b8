//! The course in `docs/tutorial`: its examples run, and its text quotes them truly.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each lesson's page, its example, and how many results the example holds to the CPU's.
const LESSONS: [(&str, &str, usize); 6] = [
    ("1-saxpy", "lesson1_saxpy", 1),
    ("2-convolution", "lesson2_convolution", 2),
    ("3-feedback", "lesson3_feedback", 2),
    ("4-layer", "lesson4_layer", 1),
    ("5-fast", "lesson5_fast", 5),
    ("6-compute", "lesson6_compute", 8),
];

/// The last has no program of its own.
fn pages() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    LESSONS.map(|(page, name, _)| (page, Some(name))).into_iter().chain([("7-limits", None)])
}

fn tutorial() -> PathBuf {
    Path::new(ROOT).join("docs/tutorial")
}

/// `cargo test` builds the examples next to the command, unless it is told to build one target alone.
fn example(name: &str) -> Command {
    let path = Path::new(env!("CARGO_BIN_EXE_fragconv")).with_file_name("examples").join(name);
    assert!(path.exists(), "{name} is not built; add --examples to the cargo command");
    Command::new(path)
}

#[test]
fn every_example_matches_the_cpu_and_makes_its_lessons_picture() {
    let folder = tempfile::tempdir().unwrap();
    for (page, name, checks) in LESSONS {
        let picture = folder.path().join(format!("{page}.png"));
        let mut command = example(name);
        if name != "lesson6_compute" {
            // The course promises that GL 3.1 is enough. Mesa's cache would let a newer shader through.
            command.env("MESA_GL_VERSION_OVERRIDE", "3.1").env("MESA_GLSL_VERSION_OVERRIDE", "140");
        }
        let output = command.env("MESA_SHADER_CACHE_DISABLE", "true").arg(&picture).output().unwrap();
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(String::from_utf8_lossy(&output.stdout).matches("matches the CPU").count(), checks, "{name}");

        // The pictures in the docs are cut down to 256 colours.
        let made = image::open(picture).unwrap().to_rgb8();
        let shown = image::open(tutorial().join(format!("images/{page}.png"))).unwrap().to_rgb8();
        assert_eq!(made.dimensions(), shown.dimensions(), "{page}");
        let difference: usize = made.iter().zip(shown.iter()).map(|(a, b)| usize::from(a.abs_diff(*b))).sum();
        assert!(difference < made.len() * 3, "images/{page}.png is not what {name} makes");
    }
}

#[test]
fn quoted_code_is_in_the_source() {
    let lines = |text: &str| text.lines().map(|line| line.trim().to_owned()).collect::<Vec<_>>();
    for (page, name) in pages() {
        let text = fs::read_to_string(tutorial().join(format!("{page}.md"))).unwrap();
        assert!(
            name.is_none_or(|name| text.contains(&format!("--example {name}\n"))) && text.contains("## Exercise"),
            "{page}"
        );
        let mut quotes = 0;
        // A fence names its source after the language, as in "```rust examples/course/gpu.rs".
        for block in text.split("```").skip(1).step_by(2) {
            let (fence, code) = block.split_once('\n').unwrap();
            if matches!(fence, "sh" | "text") {
                continue;
            }
            let (_, file) = fence.split_once(' ').unwrap_or_else(|| panic!("{page}: this has no source:\n{code}"));
            let (source, quote) = (lines(&fs::read_to_string(Path::new(ROOT).join(file)).unwrap()), lines(code));
            assert!(source.windows(quote.len()).any(|found| found == quote), "{page}: not in {file}:\n{code}");
            quotes += 1;
        }
        assert!(quotes > 0, "{page} quotes nothing");
    }
}

#[test]
fn links_lead_somewhere() {
    for page in pages().map(|lesson| lesson.0).chain(["README"]) {
        let text = fs::read_to_string(tutorial().join(format!("{page}.md"))).unwrap();
        for target in text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0) {
            assert!(target.starts_with("https://") || tutorial().join(target).exists(), "{page}: {target}");
        }
    }
}
