//! The lessons of `docs/tutorial` and their exercises, as the files of a static site.

use std::path::{Path, PathBuf};

use include_dir::{Dir, File, include_dir};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::json;

use super::{LIVE_SCRIPTS, Page, STYLE};

static TUTORIAL: Dir = include_dir!("$CARGO_MANIFEST_DIR/docs/tutorial");
static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples");

pub const LAYER_PAGE: &str = "layer.html";
pub const NETWORK_PAGE: &str = "network.html";
pub const PICTURE_SIZE: [usize; 2] = [80, 120];

/// Each file's name and contents. `picture` is the exercises' red, green, blue and grey.
pub fn files(picture: &[f32]) -> Vec<(PathBuf, Vec<u8>)> {
    let mut files = Vec::new();
    for file in TUTORIAL.files().chain(TUTORIAL.dirs().flat_map(Dir::files)) {
        let page = match file.path().extension().and_then(|extension| extension.to_str()) {
            Some("md") => lesson(file, &mut files).into(),
            Some("frag") => exercise(file, picture).into(),
            _ => file.contents().to_vec(),
        };
        files.push((page_of(&file.path().to_string_lossy()).into(), page));
    }
    files
}

fn page_of(source: &str) -> String {
    match source.rsplit_once('.') {
        Some(("README", _)) => "index.html".into(),
        Some(("../explain", _)) => LAYER_PAGE.into(),
        Some((stem, "md" | "frag")) => format!("{stem}.html"),
        _ => source.into(),
    }
}

/// The examples that it links to are added to `files`, as text.
fn lesson(file: &File, files: &mut Vec<(PathBuf, Vec<u8>)>) -> String {
    let text = file.contents_utf8().unwrap_or_default();
    let events = Parser::new_ext(text, Options::ENABLE_TABLES).map(|mut event| {
        if let Event::Start(Tag::Link { dest_url, .. }) = &mut event {
            let example = dest_url.strip_prefix("../../examples/").and_then(|path| EXAMPLES.get_file(path));
            *dest_url = example
                .map_or(page_of(dest_url), |example| {
                    let name = format!("examples/{}.txt", example.path().display());
                    files.push((name.clone().into(), example.contents().to_vec()));
                    name
                })
                .into();
        }
        event
    });
    let (mut body, title) = (String::new(), text.lines().next().unwrap_or_default().trim_start_matches("# "));
    pulldown_cmark::html::push_html(&mut body, events);
    format!(
        include_str!("assets/lesson.html"),
        title = title,
        style = STYLE,
        body = body,
        layer = LAYER_PAGE,
        network = NETWORK_PAGE
    )
}

/// An exercise's file is a comment with its title and its task, an empty line, and a shader. Lines that end in
/// `// start` are only in the starting point, and those that end in `// solution` only in the solution.
fn exercise(file: &File, picture: &[f32]) -> String {
    let text = file.contents_utf8().unwrap_or_default().replace('\r', "");
    let (comment, shader) = text.split_once("\n\n").unwrap_or_default();
    let mut words = comment.lines().map(|line| line.trim_start_matches("// "));
    let version = |kept: &str, dropped: &str| -> String {
        let lines = shader.lines().filter(|line| !line.ends_with(dropped));
        lines.flat_map(|line| [line.trim_end_matches(kept).trim_end(), "\n"]).collect()
    };
    let name = file.path().file_stem().unwrap_or_default().to_string_lossy();
    let mut lessons = TUTORIAL.files().map(File::path).map(Path::to_string_lossy);
    let mut page = Page::default();
    let input: Vec<_> = picture.chunks(picture.len() / 4).map(|channel| page.plane(PICTURE_SIZE, channel)).collect();
    let exercise = json!({
        "name": name,
        "title": words.next(),
        "lead": words.collect::<Vec<_>>().join(" "),
        "back": lessons.find(|lesson| lesson[..1] == name[..1]).map(|lesson| format!("../{}", page_of(&lesson))),
        "start": version("// start", "// solution"),
        "solution": version("// solution", "// start"),
        "input": input,
    });
    page.html(
        exercise,
        &[LIVE_SCRIPTS, include_str!("assets/exercises.js"), "startLive(exerciseOf(recording.live));"].concat(),
    )
}
