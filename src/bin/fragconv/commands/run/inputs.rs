//! The inputs of each run: from one file, several, a folder, a pipe or a video.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use fragconv::{ElementType, Port, Tensor};

use super::placing::{Placing, filled};
use crate::files::PIPE;
use crate::files::npy::{self, LargeIntegers};
use crate::files::picture::{Format, Photo};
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
    /// By `--set`.
    Filled(Vec<f32>),
    /// A video's, which the caller hands over.
    Frames,
}

/// What one run reads.
pub struct Item {
    /// Its file, or else its number.
    pub name: PathBuf,
    pub inputs: Vec<Tensor>,
    /// For each input that is a picture.
    pub origins: Vec<Option<Rc<Origin>>>,
}

impl Item {
    /// That of the first picture.
    pub fn origin(&self) -> Option<Rc<Origin>> {
        self.origins.iter().flatten().next().cloned()
    }
}

pub struct Series<'a> {
    ports: &'a [Port],
    pixels: &'a PixelArgs,
    placing: Placing<'a>,
    feeds: Vec<Feed>,
    done: usize,
}

impl<'a> Series<'a> {
    /// `files` each have the index of their port, and `links` that of an output and of the input that it feeds.
    /// `frames` is the input that takes a video's.
    pub fn new(
        ports: &'a [Port],
        files: Vec<(usize, PathBuf)>,
        (links, frames): (&[(usize, usize)], Option<usize>),
        (pixels, placing): (&'a PixelArgs, Placing<'a>),
    ) -> Result<Self> {
        let feed = |(index, port): (usize, &Port)| {
            let own: Vec<_> = files.iter().filter(|(at, _)| *at == index).map(|(_, file)| file).collect();
            let set = placing.settings.iter().rfind(|(at, _)| *at == index);
            let feed = match (&own[..], links.iter().filter(|&&(_, input)| input == index).count()) {
                ([], 0) if let Some((_, values)) = set => Feed::Filled(values.to_vec()),
                _ if set.is_some() => {
                    return Err(usage(format!("the input {port} has --set, so it takes nothing else")));
                }
                ([_], _) if frames == Some(index) => Feed::Frames,
                (_, 2..) => return Err(usage(format!("the input {port} is fed back twice"))),
                ([], 0) => {
                    return Err(usage(format!(
                        "the input {port} needs a file; give it with -i, or a number with --set"
                    )));
                }
                ([], _) => return Ok(Feed::Held((zeros(port)?, None))),
                ([file], _) if *file != PIPE && !file.is_dir() => Feed::One(file.into()),
                (_, 1) => return Err(usage(format!("the input {port} is fed back, so it takes only one file"))),
                ([file], _) if *file == PIPE => Feed::Pipe,
                _ => Feed::Several(own.into_iter().map(|path| files_at(path)).collect::<Result<Vec<_>>>()?.concat()),
            };
            Ok(feed)
        };
        let feeds = ports.iter().enumerate().map(feed).collect::<Result<_>>()?;
        let series = Self { ports, pixels, placing, feeds, done: 0 };
        if frames.is_some() && (series.is_piped() || series.names().is_some()) {
            return Err(usage("`run` takes one video at a time, and one file for each other input"));
        }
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
        self.is_piped() || self.names().is_some() || self.feeds.iter().any(|feed| matches!(feed, Feed::Frames))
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
        more.then(|| self.item(index, hold_several, None))
    }

    /// The inputs for the frame with this number, of the video with this name.
    pub fn frame(&mut self, number: u64, name: &str, photo: Photo) -> Result<Item> {
        self.item(number as usize, true, Some((name, photo)))
    }

    fn item(&mut self, index: usize, hold_several: bool, mut frame: Option<(&str, Photo)>) -> Result<Item> {
        let name = self.names().map_or_else(|| format!("{index:06}").into(), |names| names[index].clone());
        let mut all = Vec::new();
        for (at, (feed, port)) in self.feeds.iter_mut().zip(self.ports).enumerate() {
            let mut reader = Reader { at, port, pixels: self.pixels, placing: &mut self.placing };
            if let Feed::One(file) = feed {
                *feed = Feed::Held(reader.load(file)?);
            }
            all.push(match feed {
                Feed::One(_) | Feed::Filled(_) => None,
                Feed::Held(loaded) => Some(loaded.clone()),
                Feed::Several(files) => Some(reader.load(&files[index])?),
                Feed::Frames => frame.take().map(|(name, photo)| reader.frame(name, photo)).transpose()?,
                Feed::Pipe => {
                    let loaded = reader.read(&mut io::stdin().lock(), None, Path::new("stdin"))?;
                    if !hold_several && pipe_has_more() {
                        return Err(usage(
                            "the pipe holds several arrays, so -o must be a folder, a name with {} in it, or `-`",
                        ));
                    }
                    Some(loaded)
                }
            });
        }
        let like = all.iter().flatten().next().map(|(tensor, _)| tensor.shape().to_vec()).unwrap_or_default();
        let or_set = |((loaded, feed), port): ((Option<Loaded>, &Feed), &Port)| match (loaded, feed) {
            (Some(loaded), _) => Ok(loaded),
            (None, Feed::Filled(values)) => Ok((filled(port, values, &like)?, None)),
            (None, _) => unreachable!("all others were just read"),
        };
        let (inputs, origins) = all.into_iter().zip(&self.feeds).zip(self.ports).map(or_set).collect::<Result<_>>()?;
        Ok(Item { name, inputs, origins })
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

/// Reads for one input, which has this index.
struct Reader<'a, 'b> {
    at: usize,
    port: &'a Port,
    pixels: &'a PixelArgs,
    placing: &'a mut Placing<'b>,
}

impl Reader<'_, '_> {
    fn load(&mut self, path: &Path) -> Result<Loaded> {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?, file)));
        let (metadata, file) = opened.with_context(|| path.display().to_string())?;
        self.read(&mut BufReader::new(file), metadata.is_file().then_some(metadata.len()), path)
    }

    /// An array is read by its header, so that one past the limits is refused at once.
    fn read(&mut self, source: &mut impl BufRead, size: Option<u64>, path: &Path) -> Result<Loaded> {
        let name = || path.display().to_string();
        if source.fill_buf().with_context(name)?.first() == npy::MAGIC.first() {
            let exact = self.port.element_type().is_some_and(ElementType::is_integer);
            let large = if exact { LargeIntegers::Refused } else { LargeIntegers::Rounded };
            return Ok((npy::read(source, size, large).with_context(name)?, None));
        }
        let mut bytes = Vec::new();
        source.take(MAX_PICTURE_BYTES).read_to_end(&mut bytes).with_context(name)?;
        let place = &mut |picture: &_, declared| self.placing.place(self.at, &name(), picture, declared);
        let (tensor, origin) = self.pixels.decode_with(&bytes, path, self.port, place)?;
        Ok((tensor, origin.map(Rc::new)))
    }

    fn frame(&mut self, name: &str, photo: Photo) -> Result<Loaded> {
        let place = &mut |picture: &_, declared| self.placing.place(self.at, name, picture, declared);
        self.pixels.of_photo(photo, self.port, place).map(|(tensor, origin)| (tensor, Some(origin.into())))
    }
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
