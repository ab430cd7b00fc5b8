//! Where the outputs of each run go.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fragconv::{ElementType, Port, Tensor};

use super::args::Args;
use super::inputs::Series;
use super::ranges::Ranges;
use crate::files::picture::Format;
use crate::files::{PIPE, npy, output};
use crate::jobs::pixels::Origin;
use crate::support::errors::usage;

/// In an output's name, this stands for the input's name without its extension.
const STEM: &str = "{}";

enum Target {
    File(PathBuf),
    /// A name that has `STEM` in it.
    Pattern(PathBuf),
    Folder(PathBuf),
    Stdout,
}

impl Target {
    fn new(path: PathBuf, several: bool) -> Self {
        let text = path.to_string_lossy().into_owned();
        match path {
            _ if path == *PIPE => Self::Stdout,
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
            Self::File(path) => Some(path.clone()),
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
    pub fn new(files: Vec<Option<PathBuf>>, series: &Series, args: &'a Args) -> Result<Self> {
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
        if targets.uses_stdout() && io::stdout().is_terminal() {
            return Err(usage("`-o -` writes arrays to a pipe, but the output is a terminal"));
        }
        let files: Vec<_> =
            names.iter().flat_map(|name| targets.all().filter_map(|target| target.file(name))).collect();
        output::check_distinct(series.files().chain([&args.model]), &files)?;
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
        self.all().filter_map(|target| target.file(Path::new("any"))).any(|file| Format::of_path(&file).is_some())
    }

    /// For each output that is written as a picture, its format.
    pub fn formats(&self) -> Vec<Option<Format>> {
        self.targets.iter().map(|target| Format::of_path(&target.as_ref()?.file(Path::new("any"))?)).collect()
    }

    pub fn write(
        &self,
        name: &Path,
        ports: &[Port],
        (results, ranges): (&[Tensor], &Ranges),
        origin: Option<&Origin>,
    ) -> Result<()> {
        for (index, ((target, port), result)) in self.targets.iter().zip(ports).zip(results).enumerate() {
            let Some(target) = target else { continue };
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
                    let may_clip = self.args.pixels.output_range.is_some() || format == Format::Exr;
                    let pixels = ranges
                        .of_output(index, result, origin, may_clip)
                        .with_context(|| file.display().to_string())?;
                    self.args.mask.save(pixels, &file, result, origin)?
                }
                None => output::write_whole(&file, |out| npy::encode_as(out, result, element))?,
            }
        }
        Ok(())
    }
}

fn make_folder(target: &Target, file: &Path) -> Result<()> {
    let folder = file.parent().filter(|_| !matches!(target, Target::File(_)));
    folder.into_iter().try_for_each(std::fs::create_dir_all).with_context(|| output::cannot_write(file))
}
