//! Turns the inputs and the output of a call into jobs. Every clash of names is found before any work starts.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf, is_separator};

use anyhow::{Context, Result, ensure};
use log::warn;

use crate::files::PIPE;
use crate::files::picture::Format;
use crate::files::video::{Container, MATROSKA, Y4M};
use crate::files::{ffmpeg, heif, npy, output, picture, video};
use crate::support::errors::usage;

/// Enough of a file's start to tell its kind.
pub const SNIFFED_BYTES: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A picture, and the format to write it in.
    Picture(Format),
    /// A video, and the kind of file to write it in.
    Video(&'static Container),
    /// A NumPy array.
    Array,
}

impl Kind {
    /// The kind that a file's first bytes show, unless only ffmpeg can tell.
    pub fn of_content(start: &[u8]) -> Option<Self> {
        match start {
            _ if start.starts_with(video::MAGIC) => Some(Self::Video(&Y4M)),
            _ if start.starts_with(npy::MAGIC) => Some(Self::Array),
            _ if heif::is_heif(start) || picture::is_raw(start) => Some(Self::Picture(Format::Png)),
            _ => Format::of_content(start).map(Self::Picture),
        }
    }

    pub fn of_name(path: &Path) -> Option<Self> {
        let array = path.extension()?.eq_ignore_ascii_case("npy").then_some(Self::Array);
        array.or(Container::of_path(path).map(Self::Video)).or(Format::of_path(path).map(Self::Picture))
    }

    /// By content, or by name for a file that is damaged or cannot be opened.
    pub fn of_file(path: &Path) -> Option<Self> {
        let start = start_of(path).unwrap_or_default();
        Self::of_content(&start).or_else(|| match Self::of_name(path) {
            _ if ffmpeg::is_still_name(path) => Some(Self::Picture(Format::Png)),
            _ if Container::is_video(path, &start) => Some(Self::Video(&MATROSKA)),
            named => named.filter(|named| !matches!(named, Self::Video(_))),
        })
    }

    fn extension(self) -> String {
        match self {
            Self::Picture(format) => format.extension(),
            Self::Video(container) => container.extensions[0].into(),
            Self::Array => "npy".into(),
        }
    }

    fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }
}

pub fn start_of(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(SNIFFED_BYTES).read_to_end(&mut start).map(|_| start)
}

#[derive(Clone, Debug)]
pub struct Job {
    pub input: PathBuf,
    pub output: PathBuf,
    pub kind: Kind,
}

/// The job for one input whose output is named outright.
pub fn single(input: &Path, kind: Option<Kind>, output: &Path, format: Option<Format>) -> Result<Job> {
    let name = output.display();
    let named = Kind::of_name(output);
    let is_stream = output == PIPE || output::is_stream(output);
    let kind = match (kind, named) {
        // ffmpeg reads an animation as video.
        (Some(Kind::Picture(Format::Gif)), Some(Kind::Video(_))) if input.is_file() => Kind::Video(&MATROSKA),
        (Some(kind), _) => kind,
        (None, Some(Kind::Picture(_))) => Kind::Picture(Format::Png),
        (None, _) => Kind::Video(&MATROSKA),
    };
    let kind = match (kind, named, format.map(Kind::Picture)) {
        (Kind::Picture(_), Some(named), Some(asked)) if named != asked => {
            return Err(usage(format!("--format {} does not agree with the name {name}", asked.extension())));
        }
        (Kind::Picture(_), _, Some(asked)) => asked,
        (_, Some(named), _) if named.is_like(kind) => named,
        (Kind::Picture(_), None, _) if is_stream => Kind::Picture(Format::Png),
        (Kind::Video(_), None, _) if is_stream => Kind::Video(&Y4M),
        (_, None, _) if is_stream => kind,
        (Kind::Picture(_), ..) => {
            return Err(usage(format!(
                "{name}: the name does not say which picture format to write. End it in .png, .jpg, .webp, .gif, \
                 .bmp, .tiff or .exr, or in / for a folder"
            )));
        }
        (Kind::Video(_), ..) => return Err(usage(format!("{name}: video is written as {}", Container::LIST))),
        (Kind::Array, ..) => return Err(usage(format!("{name}: an array is written as .npy"))),
    };
    let job = Job { input: input.into(), output: output.into(), kind };
    check_clashes(std::slice::from_ref(&job))?;
    Ok(job)
}

/// Whether the output of this call is a folder.
pub fn wants_folder(inputs: &[PathBuf], output: &Path) -> bool {
    inputs.len() > 1 || inputs[0].is_dir() || output.is_dir() || output.to_string_lossy().ends_with(is_separator)
}

/// The jobs that write into `folder`, each under the name of its input.
pub fn many(inputs: &[PathBuf], folder: &Path, format: Option<Format>, recursive: bool) -> Result<Vec<Job>> {
    if inputs.iter().any(|input| input == PIPE) {
        return Err(usage("`-` has no name to give its output. Use it as the only input, and name the output file"));
    }
    let names_file = Kind::of_name(folder).is_some() && !folder.to_string_lossy().ends_with(is_separator);
    if !folder.is_dir() && (folder == PIPE || folder.exists() || names_file) {
        return Err(usage(format!("{} is not a folder, which several inputs need. Try -o out/", folder.display())));
    }
    let mut jobs = Vec::new();
    for input in inputs {
        if !input.is_dir() {
            jobs.push(job_in_folder(input.clone(), folder, format));
            continue;
        }
        let files = list(input, recursive.then(|| output::identity(folder)).as_deref())?;
        ensure!(!files.is_empty(), "{}: this folder holds no picture and no video", input.display());
        for file in files {
            let below = file.parent().and_then(|parent| parent.strip_prefix(input).ok()).unwrap_or(Path::new(""));
            jobs.push(job_in_folder(file.clone(), &folder.join(below), format));
        }
    }
    check_clashes(&jobs)?;
    Ok(jobs)
}

fn job_in_folder(input: PathBuf, folder: &Path, format: Option<Format>) -> Job {
    let found = Kind::of_file(&input).unwrap_or(Kind::Picture(Format::Png));
    let named = Kind::of_name(&input);
    let kind = match (found, format) {
        (Kind::Picture(_), Some(format)) => Kind::Picture(format),
        _ => named.filter(|named| named.is_like(found)).unwrap_or(found),
    };
    let mut output = folder.join(input.file_name().unwrap_or_default());
    if named.is_none() && !ffmpeg::is_still_name(&input) && !Container::is_video(&input, &[]) {
        // What follows a dot in `scan 1.5` is no extension.
        output.add_extension(kind.extension());
    } else if named != Some(kind) {
        output.set_extension(kind.extension());
    }
    Job { input, output, kind }
}

/// The pictures and videos in a folder, in order of name. With the `outputs`' folder, those in all other subfolders too.
fn list(folder: &Path, outputs: Option<&Path>) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.with_context(|| folder.display().to_string())?;
    // Hidden files include the `._name.jpg` that macOS leaves on memory cards, which is no picture.
    paths.retain(|path| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    paths.sort();
    let mut wanted = Vec::new();
    for path in paths {
        let pass_over = |reason: &str| warn!("passing over {}: {reason}", path.display());
        match outputs {
            _ if path.is_file() && Kind::of_file(&path).is_some_and(|kind| kind != Kind::Array) => wanted.push(path),
            _ if !path.is_dir() => pass_over("it is not a picture or a video of a known kind"),
            None => pass_over("subfolders are read with --recursive"),
            // It may lead in a circle.
            Some(_) if path.is_symlink() => pass_over("links to folders are not followed"),
            Some(outputs) if output::identity(&path) == outputs => pass_over("the outputs go there"),
            Some(_) => wanted.extend(list(&path, outputs)?),
        }
    }
    Ok(wanted)
}

fn check_clashes(jobs: &[Job]) -> Result<()> {
    let written = || jobs.iter().filter(|job| job.output != *PIPE);
    let mut sources = HashMap::new();
    for job in written() {
        if let Some(other) = sources.insert(output::identity(&job.output), &job.input) {
            return Err(usage(format!(
                "{} and {} would both be written to {}. Rename one, or give it another output folder",
                other.display(),
                job.input.display(),
                job.output.display()
            )));
        }
    }
    let inputs = jobs.iter().map(|job| &job.input).filter(|&input| *input != *PIPE);
    output::check_distinct(inputs, written().map(|job| &job.output))
}
