//! The lessons of `docs/tutorial` and their exercises, as the files of a static site.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use include_dir::{Dir, File, include_dir};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use serde_json::json;

use super::exercise::Exercise;
use super::{LIVE_SCRIPTS, Page, STYLE, TEXT_SCRIPT};

static TUTORIAL: Dir = include_dir!("$CARGO_MANIFEST_DIR/docs/tutorial");
/// What lessons may quote and link to.
static SOURCES: [(&str, Dir); 2] = [
    ("examples/", include_dir!("$CARGO_MANIFEST_DIR/examples")),
    ("shaders/", include_dir!("$CARGO_MANIFEST_DIR/shaders")),
];

pub const LAYER_PAGE: &str = "layer.html";
pub const NETWORK_PAGE: &str = "network.html";
pub const PICTURE_SIZE: [usize; 2] = [80, 120];

/// Each file's name and contents.
type Site = BTreeMap<PathBuf, Vec<u8>>;

/// `picture` is the exercises' red, green, blue and grey.
pub fn files(picture: &[f32]) -> Site {
    let mut site = Site::new();
    for file in TUTORIAL.files().chain(TUTORIAL.dirs().flat_map(Dir::files)) {
        let page = match file.path().extension().and_then(|extension| extension.to_str()) {
            Some("md") => lesson(file, &mut site).into(),
            Some("frag") => exercise(file, picture).into(),
            _ => file.contents().to_vec(),
        };
        site.insert(page_of(&path_of(file)).into(), page);
    }
    site
}

/// A live page with a link to the site that it is part of.
pub fn in_site(page: &str) -> Vec<u8> {
    page.replacen("<!--site-->", r#" · <a href="index.html">Contents</a>"#, 1).into()
}

fn path_of(file: &File) -> String {
    file.path().to_string_lossy().replace('\\', "/")
}

fn text_of(file: &File) -> String {
    file.contents_utf8().unwrap_or_default().replace('\r', "")
}

fn title_of(lesson: &File) -> String {
    text_of(lesson).lines().next().unwrap_or_default().trim_start_matches("# ").to_owned()
}

fn page_of(source: &str) -> String {
    match source.rsplit_once('.') {
        Some(("README", _)) => "index.html".into(),
        Some(("../explain", _)) => LAYER_PAGE.into(),
        Some((stem, "md" | "frag")) => format!("{stem}.html"),
        _ => source.into(),
    }
}

/// The names of the exercises that a lesson links to, in its order.
fn exercises_of(lesson: &File) -> Vec<String> {
    let text = text_of(lesson);
    text.split("](exercises/").skip(1).filter_map(|rest| Some(rest.split_once(".frag)")?.0.to_owned())).collect()
}

/// `depth` is how many folders down it lies.
fn frame(title: &str, class: &str, body: &str, depth: usize) -> String {
    format!(
        include_str!("assets/lesson.html"),
        title = title,
        class = class,
        body = body,
        root = "../".repeat(depth),
        style = STYLE,
        script = [TEXT_SCRIPT, include_str!("assets/lesson.js")].concat(),
        layer = LAYER_PAGE,
        network = NETWORK_PAGE
    )
}

/// Adds a page for a file of the project, if it is among the sources, and gives its address.
fn source_page(path: &str, site: &mut Site) -> Option<String> {
    let file = SOURCES.iter().find_map(|(name, folder)| folder.get_file(path.strip_prefix(name)?))?;
    let text = text_of(file).replace('&', "&amp;").replace('<', "&lt;");
    let body = format!("<h1>{}</h1>\n<pre class=\"numbered\">{text}</pre>", path.replace('/', "/<wbr>"));
    let address = format!("{path}.html");
    site.insert(address.clone().into(), frame(path, "lesson source", &body, path.matches('/').count()).into());
    Some(address)
}

fn source_link(path: &str, site: &mut Site) -> Option<String> {
    source_page(path, site).map(|address| format!("<a href=\"{address}\">{path}</a>"))
}

/// The sources that it quotes or links to are added to the site, with all of its program.
fn lesson(file: &File, site: &mut Site) -> String {
    let (text, mut events, mut afterwards) = (text_of(file), Vec::new(), None);
    for mut event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
        let ends = matches!(event, Event::End(TagEnd::Link | TagEnd::CodeBlock));
        match &mut event {
            Event::Start(Tag::Link { dest_url, .. }) => {
                let own = dest_url.strip_prefix("exercises/").and_then(|name| name.strip_suffix(".frag"));
                let names =
                    own.map(str::to_owned).or_else(|| Some(exercises_of(TUTORIAL.get_file(&**dest_url)?).join(" ")));
                let is_listed = own.is_some() || path_of(file) == "README.md";
                afterwards = (names.filter(|_| is_listed))
                    .map(|names| format!("<span class=\"solved\" data-exercises=\"{names}\"></span>"));
                let source = dest_url.strip_prefix("../../").and_then(|path| source_page(path, site));
                *dest_url = source.unwrap_or_else(|| page_of(dest_url)).into();
            }
            // A fence names its source after the language.
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(fence))) => {
                let link = fence.split_once(' ').and_then(|(_, path)| source_link(path, site));
                afterwards = link.map(|link| format!("<p class=\"from soft\">{link}</p>"));
            }
            _ => {}
        }
        events.push(event);
        events.extend(afterwards.take_if(|_| ends).map(|html| Event::Html(html.into())));
    }
    let mut body = String::new();
    pulldown_cmark::html::push_html(&mut body, events.into_iter());
    body = body.replace("<h2>Exercises</h2>", "<h2 id=\"exercises\">Exercises</h2>");

    if let Some(program) = text.split_once("--example ").and_then(|(_, rest)| rest.split_whitespace().next()) {
        let files = [program, "course"].into_iter().filter_map(|name| SOURCES[0].1.get_dir(name)).flat_map(Dir::files);
        let links: Vec<_> =
            files.filter_map(|file| source_link(&format!("examples/{}", path_of(file)), site)).collect();
        if path_of(file) != "README.md" {
            body += &format!("<p class=\"soft\">All of the program: {}.</p>", links.join(", "));
        }
    }
    frame(&title_of(file), "lesson", &body, 0)
}

fn exercise(file: &File, picture: &[f32]) -> String {
    let read =
        |name: &str| TUTORIAL.get_file(format!("exercises/{name}.frag")).map(|file| Exercise::parse(&text_of(file)));
    let own = Exercise::parse(&text_of(file));
    let name = file.path().file_stem().map(Path::new).unwrap_or(file.path()).display().to_string();
    let mut all: Vec<_> =
        TUTORIAL.files().flat_map(|lesson| exercises_of(lesson).into_iter().map(move |name| (lesson, name))).collect();
    all.sort_by_key(|(lesson, _)| lesson.path());
    let mut onwards = all.iter().skip_while(|(_, listed)| *listed != name);
    let (lesson, next) = (onwards.next().map(|(lesson, _)| lesson.path()), onwards.next());

    let link = |title: String, source: &str| json!({"title": title, "address": format!("../{}", page_of(source))});
    let next =
        next.map_or(vec![link("the contents, since this was the last exercise".into(), "README.md")], |(its, name)| {
            let title = format!("the exercise “{}”", read(name).unwrap_or_default().title);
            let first = (Some(its.path()) != lesson).then(|| link(format!("lesson {}", title_of(its)), &path_of(its)));
            first.into_iter().chain([link(title, &format!("exercises/{name}.frag"))]).collect()
        });
    let lesson = lesson.map(|path| format!("../{}#exercises", page_of(&path.to_string_lossy())));
    let Exercise { title, task, shader, solution, start, hints, mistakes } = own;

    let mut page = Page::default();
    let input: Vec<_> = picture.chunks(picture.len() / 4).map(|channel| page.plane(PICTURE_SIZE, channel)).collect();
    let exercise = json!({
        "name": name, "solution": solution, "start": start, "hints": hints, "mistakes": mistakes, "lesson": lesson, "next": next,
    });
    let scripts = [LIVE_SCRIPTS, include_str!("assets/exercises.js"), include_str!("assets/diagnosis.js")].concat();
    page.html(
        json!({"title": title, "lead": task, "shader": shader, "input": input, "exercise": exercise}),
        &(scripts + "startExercise(recording.live);"),
    )
}
