//! The inputs of each run: from one file, several, a folder, or a pipe.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use fragconv::{ElementType, Port, Tensor};

use crate::files::PIPE;
use crate::files::npy::{self, LargeIntegers};
use crate::files::picture::Format;
use crate::jobs::pixels::{Origin, PixelArgs};
use crate::support::errors::usage;

/// A picture is held in memory to be decoded, and an endless pipe must not fill it.
const MAX_PICTURE_BYTES: u64 = 1 << 31;

type Loaded = (Tensor, Option<Rc<Origin>>);

/// Where one input's values come from.
enum Feed {
    /// The same for every run, unless it is fed back. It is read once it is needed.
    One(PathBuf),
    Held(Loaded),
    Several(Vec<PathBuf>),
    /// Arrays one after the other, or one picture.
    Pipe,
}

/// What one run reads.
pub struct Item {
    /// Its file, or else its number.
    pub name: PathBuf,
    pub inputs: Vec<Tensor>,
    /// For each input that is a picture.
    pub origins: Vec<Option<Rc<Origin>>>,
}

pub struct Series<'a> {
    ports: &'a [Port],
    pixels: &'a PixelArgs,
    feeds: Vec<Feed>,
    done: usize,
}

impl<'a> Series<'a> {
    /// `files` each have the index of their port, and `links` that of an output and of the input that it feeds.
    pub fn new(
        ports: &'a [Port],
        files: Vec<(usize, PathBuf)>,
        links: &[(usize, usize)],
        pixels: &'a PixelArgs,
    ) -> Result<Self> {
        let feed = |(index, port): (usize, &Port)| {
            let own: Vec<_> = files.iter().filter(|(at, _)| *at == index).map(|(_, file)| file).collect();
            let feed = match (&own[..], links.iter().filter(|&&(_, input)| input == index).count()) {
                (_, 2..) => return Err(usage(format!("the input {port} is fed back twice"))),
                ([], 0) => return Err(usage(format!("the input {port} needs a file; give it with -i"))),
                ([], _) => return Ok(Feed::Held((zeros(port)?, None))),
                ([file], _) if *file != PIPE && !file.is_dir() => Feed::One(file.into()),
                (_, 1) => return Err(usage(format!("the input {port} is fed back, so it takes only one file"))),
                ([file], _) if *file == PIPE => Feed::Pipe,
                _ => Feed::Several(own.into_iter().map(|path| files_at(path)).collect::<Result<Vec<_>>>()?.concat()),
            };
            Ok(feed)
        };
        let series = Self { ports, pixels, feeds: ports.iter().enumerate().map(feed).collect::<Result<_>>()?, done: 0 };
        let counts: Vec<_> = series.lists().map(<[_]>::len).collect();
        if counts.iter().any(|&count| count != counts[0]) {
            return Err(usage(format!("the inputs that have several files differ in their number: {counts:?}")));
        }
        if series.is_piped() && (!counts.is_empty() || files.iter().filter(|(_, file)| file == PIPE).count() > 1) {
            return Err(usage("with `-i -`, each other input takes one file"));
        }
        if series.is_piped() && io::stdin().is_terminal() {
            return Err(usage("`-i -` reads arrays or a picture from a pipe, but the input is a terminal"));
        }
        Ok(series)
    }

    fn lists(&self) -> impl Iterator<Item = &[PathBuf]> {
        self.feeds.iter().filter_map(|feed| if let Feed::Several(files) = feed { Some(&files[..]) } else { None })
    }

    /// The files that name the runs, if an input has several.
    pub fn names(&self) -> Option<&[PathBuf]> {
        self.lists().next()
    }

    /// Every file that is still to be read.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let single = self.feeds.iter().filter_map(|feed| if let Feed::One(file) = feed { Some(file) } else { None });
        single.chain(self.lists().flatten())
    }

    pub fn is_piped(&self) -> bool {
        self.feeds.iter().any(|feed| matches!(feed, Feed::Pipe))
    }

    pub fn is_several(&self) -> bool {
        self.is_piped() || self.names().is_some()
    }

    /// Whether a later run could succeed after this one has failed.
    pub fn can_skip(&self) -> bool {
        self.names().is_some() && !self.feeds.iter().any(|feed| matches!(feed, Feed::One(_)))
    }

    pub fn feed(&mut self, input: usize, values: Tensor) {
        self.feeds[input] = Feed::Held((values, None));
    }

    /// Unless the outputs `hold_several`, a pipe must end after one array.
    pub fn next(&mut self, hold_several: bool) -> Option<Result<Item>> {
        let index = self.done;
        let more = match self.names() {
            Some(names) => index < names.len(),
            None => index == 0 || (self.is_piped() && pipe_has_more()),
        };
        self.done += 1;
        more.then(|| self.item(index, hold_several))
    }

    fn item(&mut self, index: usize, hold_several: bool) -> Result<Item> {
        let name = self.names().map_or_else(|| format!("{index:06}").into(), |names| names[index].clone());
        for (feed, port) in self.feeds.iter_mut().zip(self.ports) {
            if let Feed::One(file) = feed {
                *feed = Feed::Held(load(file, port, self.pixels)?);
            }
        }
        let mut item = Item { name, inputs: Vec::new(), origins: Vec::new() };
        for (feed, port) in self.feeds.iter().zip(self.ports) {
            let (input, origin) = match feed {
                Feed::One(_) => unreachable!("it was just read"),
                Feed::Held(loaded) => loaded.clone(),
                Feed::Several(files) => load(&files[index], port, self.pixels)?,
                Feed::Pipe => {
                    let loaded = read(&mut io::stdin().lock(), None, Path::new("stdin"), port, self.pixels)?;
                    if !hold_several && pipe_has_more() {
                        return Err(usage(
                            "the pipe holds several arrays, so -o must be a folder, a name with {} in it, or `-`",
                        ));
                    }
                    loaded
                }
            };
            item.inputs.push(input);
            item.origins.push(origin);
        }
        Ok(item)
    }
}

/// An error counts as more, so that the next read reports it.
fn pipe_has_more() -> bool {
    !io::stdin().lock().fill_buf().is_ok_and(<[u8]>::is_empty)
}

/// The first state of an input that is fed back. A free length is one, which broadcasts.
fn zeros(port: &Port) -> Result<Tensor> {
    let shape = port
        .shape()
        .ok_or_else(|| usage(format!("the input {port} declares no shape; give its first value with -i")))?;
    Ok(Tensor::zeros(Vec::from_iter(shape.iter().map(|length| length.unwrap_or(1))))?)
}

fn load(path: &Path, port: &Port, pixels: &PixelArgs) -> Result<Loaded> {
    let opened = File::open(path).and_then(|file| Ok((file.metadata()?, file)));
    let (metadata, file) = opened.with_context(|| path.display().to_string())?;
    read(&mut BufReader::new(file), metadata.is_file().then_some(metadata.len()), path, port, pixels)
}

/// An array is read by its header, so that one past the limits is refused at once.
fn read(source: &mut impl BufRead, size: Option<u64>, path: &Path, port: &Port, pixels: &PixelArgs) -> Result<Loaded> {
    let name = || path.display().to_string();
    if source.fill_buf().with_context(name)?.first() == npy::MAGIC.first() {
        let exact = port.element_type().is_some_and(ElementType::is_integer);
        let large = if exact { LargeIntegers::Refused } else { LargeIntegers::Rounded };
        return Ok((npy::read(source, size, large).with_context(name)?, None));
    }
    let mut bytes = Vec::new();
    source.take(MAX_PICTURE_BYTES).read_to_end(&mut bytes).with_context(name)?;
    let (tensor, origin) = pixels.decode(&bytes, path, port, |picture| [picture.height(), picture.width()])?;
    Ok((tensor, origin.map(Rc::new)))
}

/// The file itself, or a folder's arrays and pictures, with frame 2 before frame 10.
fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.with_context(|| path.display().to_string())?;
    files.retain(|file| {
        let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_array = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"));
        file.is_file() && !is_hidden && (is_array || Format::of_path(file).is_some())
    });
    ensure!(!files.is_empty(), "{} holds no pictures and no .npy files", path.display());
    files.sort_by_cached_key(|file| {
        let runs = file.as_os_str().as_encoded_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        let padding = |run: &[u8]| if run[0].is_ascii_digit() { 20usize.saturating_sub(run.len()) } else { 0 };
        (runs.flat_map(|run| [&vec![b'0'; padding(run)], run].concat()).collect::<Vec<_>>(), file.clone())
    });
    Ok(files)
}
