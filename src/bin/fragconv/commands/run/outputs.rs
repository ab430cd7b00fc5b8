//! Where the outputs of each run go.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fragconv::{ElementType, Port, Tensor};

use super::args::Args;
use super::inputs::Series;
use crate::files::picture::Format;
use crate::files::video::Container;
use crate::files::{PIPE, npy, output};
use crate::jobs::pixels::{Origin, Values};
use crate::support::errors::usage;

/// In an output's name, this stands for the input's name without its extension.
const STEM: &str = "{}";

enum Target {
    File(PathBuf),
    /// A name that has `STEM` in it.
    Pattern(PathBuf),
    Folder(PathBuf),
    Stdout,
    Video(PathBuf, &'static Container),
}

impl Target {
    fn new(path: PathBuf, several: bool) -> Self {
        let text = path.to_string_lossy().into_owned();
        match path {
            _ if path == *PIPE => Self::Stdout,
            _ if let Some(container) = Container::of_path(&path) => Self::Video(path, container),
            _ if several && text.contains(STEM) => Self::Pattern(path),
            _ if several
                && (path.is_dir() || text.ends_with('/') || (path.extension().is_none() && !path.exists())) =>
            {
                Self::Folder(path)
            }
            _ => Self::File(path),
        }
    }

    /// The file for the run of this name.
    fn file(&self, name: &Path) -> Option<PathBuf> {
        let stem = name.file_stem().unwrap_or_default();
        match self {
            Self::File(path) | Self::Video(path, _) => Some(path.clone()),
            Self::Pattern(pattern) => Some(filled(pattern.as_os_str(), stem).into()),
            Self::Folder(folder) => Some(folder.join([stem, "npy".as_ref()].join(".".as_ref()))),
            Self::Stdout => None,
        }
    }
}

/// Neither need be UTF-8.
fn filled(pattern: &OsStr, stem: &OsStr) -> OsString {
    let (mut rest, mut bytes) = (pattern.as_encoded_bytes(), Vec::new());
    while let Some(at) = rest.windows(STEM.len()).position(|part| part == STEM.as_bytes()) {
        bytes.extend([&rest[..at], stem.as_encoded_bytes()].concat());
        rest = &rest[at + STEM.len()..];
    }
    bytes.extend(rest);
    // SAFETY: the parts are this system's own strings, cut only beside ASCII.
    unsafe { OsString::from_encoded_bytes_unchecked(bytes) }
}

pub struct Targets<'a> {
    /// One for each of the model's outputs.
    targets: Vec<Option<Target>>,
    args: &'a Args,
}

impl<'a> Targets<'a> {
    /// Fails now, and not after the work, if a file cannot be written or would replace another.
    pub fn new(
        files: Vec<Option<PathBuf>>,
        (series, video): (&Series, Option<&PathBuf>),
        args: &'a Args,
    ) -> Result<Self> {
        let targets = files.into_iter().map(|file| Some(Target::new(file?, series.is_several()))).collect();
        let targets = Self { targets, args };
        let first = [PathBuf::from("000000")];
        let names = series.names().unwrap_or(&first);
        if names.len() > 1 && !targets.holds_several() {
            let count = names.len();
            return Err(usage(format!(
                "{count} inputs were given, so -o must be a folder, a name with {STEM} in it, or `-`"
            )));
        }
        if video.is_some() && !targets.holds_several() {
            return Err(usage(format!(
                "the input is a video, so -o must be one too, a folder, a name with {STEM} in it, or `-`"
            )));
        }
        if targets.all().filter(|target| matches!(target, Target::Video(..))).count() > usize::from(video.is_some()) {
            return Err(usage("`run` writes a video only of a video, and only one"));
        }
        if targets.uses_stdout() && io::stdout().is_terminal() {
            return Err(usage("`-o -` writes arrays to a pipe, but the output is a terminal"));
        }
        let files: Vec<_> =
            names.iter().flat_map(|name| targets.all().filter_map(|target| target.file(name))).collect();
        output::check_distinct(series.files().chain([&args.model]).chain(video).chain(&args.mask.background), &files)?;
        for (target, file) in targets.all().filter_map(|target| Some((target, target.file(&names[0])?))) {
            make_folder(target, &file)?;
            output::check_writable(&file)?;
        }
        Ok(targets)
    }

    fn all(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().flatten()
    }

    pub fn holds_several(&self) -> bool {
        !self.all().any(|target| matches!(target, Target::File(_)))
    }

    pub fn uses_stdout(&self) -> bool {
        self.all().any(|target| matches!(target, Target::Stdout))
    }

    pub fn has_pictures(&self) -> bool {
        self.formats().iter().any(Option::is_some)
    }

    /// For each output that is written as a picture, its format. A video's frames count as PNGs.
    pub fn formats(&self) -> Vec<Option<Format>> {
        let format = |target: &Target| match target {
            Target::Video(..) => Some(Format::Png),
            _ => Format::of_path(&target.file(Path::new("any"))?),
        };
        self.targets.iter().map(|target| target.as_ref().and_then(format)).collect()
    }

    /// The index of the output that is written as a video, with its file.
    pub fn video(&self) -> Option<(usize, &Path, &'static Container)> {
        self.targets.iter().enumerate().find_map(|(index, target)| match target {
            Some(Target::Video(path, container)) => Some((index, &**path, *container)),
            _ => None,
        })
    }

    /// Writes all but a video. `picture` makes one of the output with this index.
    pub fn write(
        &self,
        name: &Path,
        (ports, results): (&[Port], &[Tensor]),
        origin: Option<&Origin>,
        mut picture: impl FnMut(usize, Format) -> Result<Values>,
    ) -> Result<()> {
        for (index, ((target, port), result)) in self.targets.iter().zip(ports).zip(results).enumerate() {
            let Some(target) = target.as_ref().filter(|target| !matches!(target, Target::Video(..))) else { continue };
            let element = port.element_type().filter(|_| self.args.keep_types).unwrap_or(ElementType::F32);
            let Some(file) = target.file(name) else {
                let mut out = BufWriter::new(io::stdout().lock());
                npy::encode_as(&mut out, result, element)?;
                out.flush()?;
                continue;
            };
            make_folder(target, &file)?;
            match Format::of_path(&file) {
                Some(format) => {
                    picture(index, format).with_context(|| file.display().to_string())?.save(&file, origin)?
                }
                None => output::write_whole(&file, |out| npy::encode_as(out, result, element))?,
            }
        }
        Ok(())
    }
}

fn make_folder(target: &Target, file: &Path) -> Result<()> {
    let folder = file.parent().filter(|_| !matches!(target, Target::File(_) | Target::Video(..)));
    folder.into_iter().try_for_each(std::fs::create_dir_all).with_context(|| output::cannot_write(file))
}
