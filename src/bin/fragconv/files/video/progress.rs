//! What a long job has done so far, kept on disk so that the same command can go on from there.
//!
//! A hidden folder beside the output holds the parts that are encoded, a *journal* of the frames since the last part,
//! and a checkpoint that says how much of those is sure to be whole.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fragconv::Tensor;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::files::npy::{self, LargeIntegers};
use crate::files::output::{Output, WorkFolder};

/// How much of the video and of each model counts, beside its length and date, towards telling that it has changed.
const HASHED_BYTES: u64 = 16 << 20;
const CHECKPOINT: &str = "checkpoint";
const WRITING: &str = "writing-";

#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Stands for the command and the files that it reads.
    job: u64,
    /// How many frames are done, and the time of the last.
    pub frames: u64,
    pub last_time: i64,
    /// The time of the first frame of each finished part, and the length of its file.
    pub parts: Vec<(i64, u64)>,
    journal_bytes: u64,
}

pub struct Progress {
    pub folder: WorkFolder,
    pub done: Checkpoint,
    /// It stands at the end of what is done.
    pub journal: File,
    /// Without them there is no checkpoint, and the job cannot go on.
    pub keeps_frames: bool,
}

/// Changes with anything that the result could depend on.
fn job_of(input: &Path, output: &Path) -> u64 {
    let is_idle =
        |word: &OsString| ["-q", "-v", "-vv", "--quiet", "--verbose", "--skip-existing"].iter().any(|it| word == it);
    let words: Vec<_> = std::env::args_os().skip(1).filter(|word| !is_idle(word)).collect();
    let after_names = words.iter().filter_map(|word| Some(word.to_str()?.rsplit_once('=')?.1.into()));
    let mut files: Vec<PathBuf> = words.iter().map(PathBuf::from).chain(after_names).chain([input.into()]).collect();
    // A model's weights may lie beside it.
    let models = files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "onnx"));
    let beside =
        models.flat_map(|model| ["onnx_data", "onnx.data", "data", "bin"].map(|end| model.with_extension(end)));
    files.extend(beside.collect::<Vec<_>>());
    let stamp = |path: &PathBuf| {
        let (metadata, mut start) = (fs::metadata(path).ok().filter(|it| it.is_file() && path != output)?, Vec::new());
        let is_main = path == input || path.extension().is_some_and(|extension| extension == "onnx");
        File::open(path).ok()?.take(if is_main { HASHED_BYTES } else { 0 }).read_to_end(&mut start).ok()?;
        Some((metadata.len(), metadata.modified().ok(), xxh3_64(&start)))
    };
    let stamps: Vec<_> = files.iter().map(stamp).collect();
    xxh3_64(format!("{} {words:?} {stamps:?}", env!("CARGO_PKG_VERSION")).as_bytes())
}

impl Progress {
    /// Also gives the network's state, if the job goes on from a checkpoint.
    pub fn open(input: &Path, output: &Path, keeps_frames: bool) -> Result<(Self, Option<Vec<Tensor>>)> {
        let (mut folder, job) = (WorkFolder::open(output)?, job_of(input, output));
        let found = read(&folder).filter(|(done, _)| done.job == job && is_whole(&folder, done));
        if found.is_some() {
            folder.keep(true);
            let is_left_over =
                |file: &fs::DirEntry| file.file_name().as_encoded_bytes().starts_with(WRITING.as_bytes());
            folder
                .read_dir()?
                .flatten()
                .filter(is_left_over)
                .for_each(|file| fs::remove_file(file.path()).unwrap_or(()));
        } else {
            if folder.join(CHECKPOINT).exists() {
                log::info!("{}: starting afresh, since the files or the options have changed", output.display());
            }
            folder.clear()?;
        }
        let (done, state) =
            found.map_or((Checkpoint { job, ..Checkpoint::default() }, None), |(done, state)| (done, Some(state)));
        let mut journal =
            File::options().read(true).write(true).create(true).truncate(false).open(journal_path(&folder, &done))?;
        journal.set_len(done.journal_bytes).and_then(|()| journal.seek(SeekFrom::End(0)))?;
        Ok((Self { folder, done, journal, keeps_frames }, state))
    }

    /// The file that ffmpeg writes. One that has outlived a killed run may still be at its own.
    pub fn being_written(&self) -> PathBuf {
        self.folder.join(format!("{WRITING}{}", std::process::id()))
    }

    /// Makes all that has been written outlast a power cut.
    pub fn save(&mut self, state: &[Tensor]) -> Result<()> {
        self.journal.sync_data()?;
        self.done.journal_bytes = self.journal.stream_position()?;
        let output = Output::create(&self.folder.join(CHECKPOINT))?;
        let mut sink = io::BufWriter::new(&output.file);
        writeln!(sink, "{}", serde_json::to_string(&self.done)?)?;
        state.iter().try_for_each(|tensor| npy::encode(&mut sink, tensor))?;
        sink.into_inner().map_err(io::IntoInnerError::into_error)?;
        output.finish()?;
        // Some systems cannot open a folder, and need not.
        File::open(&*self.folder).and_then(|folder| folder.sync_all()).unwrap_or(());
        self.folder.keep(true);
        Ok(())
    }

    /// Takes the next part as encoded. Its first frame had this time.
    pub fn finish_part(&mut self, time: i64, state: &[Tensor]) -> Result<()> {
        let (part, old) = (File::options().write(true).open(self.being_written())?, self.journal_path());
        part.sync_data()?;
        fs::rename(self.being_written(), self.part_path(self.done.parts.len()))?;
        self.done.parts.push((time, part.metadata()?.len()));
        self.journal = File::create(self.journal_path())?;
        self.save(state).and_then(|()| Ok(fs::remove_file(old)?))
    }

    pub fn part_path(&self, part: usize) -> PathBuf {
        self.folder.join(part_name(part))
    }

    pub fn journal_path(&self) -> PathBuf {
        journal_path(&self.folder, &self.done)
    }

    /// The times and the frames in the journal, each of so many `bytes`.
    pub fn replay(&self, bytes: usize) -> Result<impl Iterator<Item = Result<(i64, Vec<u8>)>> + use<>> {
        let mut file = File::open(self.journal_path())?;
        Ok((0..self.done.journal_bytes / (8 + bytes as u64)).map(move |_| {
            let (mut time, mut frame) = ([0; 8], vec![0; bytes]);
            file.read_exact(&mut time)
                .and_then(|()| file.read_exact(&mut frame))
                .context("the frames that were kept")?;
            Ok((i64::from_le_bytes(time), frame))
        }))
    }

    pub fn record(&mut self, time: i64, frame: &[u8]) -> io::Result<()> {
        self.journal.write_all(&time.to_le_bytes()).and_then(|()| self.journal.write_all(frame))
    }
}

pub fn part_name(part: usize) -> String {
    format!("part-{part}")
}

fn journal_path(folder: &Path, done: &Checkpoint) -> PathBuf {
    folder.join(format!("frames-{}", done.parts.len()))
}

fn read(folder: &Path) -> Option<(Checkpoint, Vec<Tensor>)> {
    let (mut source, mut line, mut state) =
        (io::BufReader::new(File::open(folder.join(CHECKPOINT)).ok()?), String::new(), Vec::new());
    source.read_line(&mut line).ok()?;
    while !source.fill_buf().ok()?.is_empty() {
        state.push(npy::read(&mut source, None, LargeIntegers::Rounded).ok()?);
    }
    Some((serde_json::from_str(&line).ok()?, state))
}

fn is_whole(folder: &Path, done: &Checkpoint) -> bool {
    let length = |path: PathBuf| fs::metadata(path).ok().map(|metadata| metadata.len());
    length(journal_path(folder, done)) >= Some(done.journal_bytes)
        && done.parts.iter().enumerate().all(|(part, &(_, bytes))| length(folder.join(part_name(part))) == Some(bytes))
}
