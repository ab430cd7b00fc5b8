//! Outputs are written whole or not at all: to a hidden file beside the target, which is renamed when it is complete.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Cursor, IsTerminal, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

use super::PIPE;
use crate::support::children;
use crate::support::errors::usage;

/// The hidden files being written. Dropping one deletes it.
static UNFINISHED: Mutex<Vec<TempPath>> = Mutex::new(Vec::new());

/// The [`WorkFolder`]s that hold nothing worth keeping yet.
static IDLE_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Has `write` fill the file at `path`. After an error or an interrupt, `path` is as it was.
pub fn write_whole<T>(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<T>) -> Result<T> {
    let output = Output::create(path)?;
    let mut writer = BufWriter::new(&output.file);
    let value = write(&mut writer).with_context(|| cannot_write(path))?;
    writer.flush().with_context(|| cannot_write(path))?;
    drop(writer);
    output.finish()?;
    Ok(value)
}

pub trait Sink: Write + Seek + Send {}

impl<T: Write + Seek + Send> Sink for T {}

/// The same for a format that is written with seeks. A pipe cannot seek, so it gets the file from memory.
pub fn write_seeking<T>(path: &Path, write: impl FnOnce(&mut dyn Sink) -> Result<T>) -> Result<T> {
    if !is_stream(path) {
        return write_whole(path, |file| write(file));
    }
    let mut bytes = Cursor::new(Vec::new());
    let value = write(&mut bytes).with_context(|| cannot_write(path))?;
    write_whole(path, |file| Ok(file.write_all(bytes.get_ref())?)).map(|()| value)
}

/// For an output that is not text.
pub fn check_not_terminal(path: &Path) -> Result<()> {
    if path == PIPE && io::stdout().is_terminal() {
        return Err(usage("`-` writes binary data, but the output is a terminal. Pipe it, or name a file"));
    }
    Ok(())
}

/// Fails now, and not after the work, if `path` cannot be written.
pub fn check_writable(path: &Path) -> Result<()> {
    // Opening a named pipe and closing it again would tell its reader that we are done.
    if is_stream(path) { Ok(()) } else { Output::create(path).map(drop) }
}

/// Refuses a call in which an output would replace an input, or another output.
pub fn check_distinct<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let mut taken: HashMap<_, _> = inputs.into_iter().map(|input| (identity(input), ("input", input))).collect();
    for output in outputs.into_iter().filter(|output| !is_stream(output)) {
        if let Some((role, other)) = taken.insert(identity(output), ("output", output)) {
            let (output, other) = (output.display(), other.display());
            return Err(usage(format!("{output} would replace the {role} {other}. Choose another name")));
        }
    }
    Ok(())
}

/// One spelling for all the paths that lead to a file, whether or not it exists yet.
pub fn identity(path: &Path) -> PathBuf {
    let path = resolve(&std::path::absolute(path).unwrap_or_else(|_| path.into()));
    // These systems' disks ignore case by default.
    if cfg!(any(windows, target_os = "macos")) { path.to_string_lossy().to_lowercase().into() } else { path }
}

fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part == std::path::Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}

/// What messages call an output.
pub fn name(path: &Path) -> String {
    if path == PIPE { "stdout".into() } else { path.display().to_string() }
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", name(path))
}

/// Whether `path` is `-`, or a device or a named pipe, which a rename would replace.
pub fn is_stream(path: &Path) -> bool {
    path == PIPE || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Whether the cause of `error` is that the reader of our output has had enough, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>()).any(|io| io.kind() == io::ErrorKind::BrokenPipe)
}

/// An output being written. Unless it is finished, dropping it leaves nothing behind.
pub struct Output {
    pub file: File,
    path: PathBuf,
    /// `None` for a stream, which is written in place.
    hidden: Option<PathBuf>,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        let (file, hidden) = if path == PIPE {
            stdout().map(|file| (file, None))
        } else if is_stream(path) {
            File::options().write(true).open(path).map(|file| (file, None))
        } else {
            create_hidden(path, false).map(|(file, hidden)| (file, Some(hidden)))
        }
        .with_context(|| cannot_write(path))?;
        Ok(Self { file, path: path.into(), hidden })
    }

    /// A file for a child process. It is never finished, and so is deleted. Other users cannot read it.
    pub fn temporary(name: &str) -> Result<Self> {
        let path = std::env::temp_dir().join(format!("fragconv-{name}"));
        let (file, hidden) = create_hidden(&path, true).with_context(|| cannot_write(&path))?;
        Ok(Self { file, path, hidden: Some(hidden) })
    }

    /// The name under which another program can fill it.
    pub fn being_written(&self) -> &Path {
        self.hidden.as_ref().unwrap_or(&self.path)
    }

    pub fn finish(self) -> Result<()> {
        let Some(hidden) = &self.hidden else { return Ok(()) };
        put_in_place(&self.file, hidden, &self.path)
    }
}

fn put_in_place(file: &File, hidden: &Path, path: &Path) -> Result<()> {
    if let Ok(old) = fs::metadata(path) {
        // A disk with no permissions, such as a memory card's, refuses this and loses nothing by it.
        let _ = file.set_permissions(old.permissions());
    }
    // Some disks report that they are full only when synced.
    file.sync_data().and_then(|()| fs::rename(hidden, target(path)?)).with_context(|| cannot_write(path))
}

/// A hidden folder beside an output, which the next run for that output finds again. Unless it is to be kept, an error
/// or an interrupt deletes it.
pub struct WorkFolder {
    path: PathBuf,
    output: PathBuf,
    lock: Option<File>,
}

const LOCK: &str = "lock";

impl WorkFolder {
    pub fn open(output: &Path) -> Result<Self> {
        clean_up_on_interrupt();
        let target = target(output)?;
        let name = xxhash_rust::xxh3::xxh3_64(target.file_name().unwrap_or_default().as_encoded_bytes());
        let path = target.with_file_name(format!(".fragconv-{name:016x}.part"));
        let mut idle = idle_folders();
        #[cfg_attr(not(unix), allow(unused_mut))]
        let mut builder = fs::DirBuilder::new();
        // It may lie among all users' temporary files.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        match builder.create(&path) {
            Ok(()) => idle.push(path.clone()),
            // Through a link, clearing it would delete what is not ours.
            Err(_) if path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) => {}
            Err(error) => return Err(error).context(cannot_write(output)),
        }
        let lock =
            File::options().append(true).create(true).open(path.join(LOCK)).with_context(|| cannot_write(output))?;
        // A disk that has no locks is used without.
        let is_taken = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
        ensure!(!is_taken, "{}: another run of fragconv is writing it", cannot_write(output));
        Ok(Self { path, output: output.into(), lock: Some(lock) })
    }

    pub fn keep(&mut self, keep: bool) {
        let mut idle = idle_folders();
        idle.retain(|folder| *folder != self.path);
        idle.extend((!keep).then(|| self.path.clone()));
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.keep(false);
        let files = self.path.read_dir()?.collect::<io::Result<Vec<_>>>()?;
        files.iter().filter(|file| file.file_name() != LOCK).try_for_each(|file| fs::remove_file(file.path()))
    }

    /// Makes one of its files the output, and deletes the rest.
    pub fn finish(mut self, result: &Path) -> Result<()> {
        let file = File::options().write(true).open(result).with_context(|| cannot_write(&self.output))?;
        put_in_place(&file, result, &self.output).map(|()| self.keep(false))
    }
}

impl std::ops::Deref for WorkFolder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Drop for WorkFolder {
    fn drop(&mut self) {
        self.lock = None;
        if idle_folders().extract_if(.., |folder| *folder == self.path).count() > 0 {
            let _ = fs::remove_dir_all(&self.path);
        } else {
            log::info!("the same command goes on from here. What is done lies in {}", self.path.display());
        }
    }
}

fn idle_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    IDLE_FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Drop for Output {
    fn drop(&mut self) {
        unfinished().retain(|hidden| Some(&**hidden) != self.hidden.as_deref());
    }
}

fn stdout() -> io::Result<File> {
    #[cfg(unix)]
    return std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().map(File::from);
    #[cfg(windows)]
    return std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned().map(File::from);
}

/// A symbolic link is written through, not replaced.
fn target(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

fn create_hidden(path: &Path, is_private: bool) -> io::Result<(File, PathBuf)> {
    clean_up_on_interrupt();
    let target = target(path)?;
    let folder = target.parent().unwrap_or(&target);
    // The lock is held from before the file exists, so that an interrupt cannot miss it.
    let mut unfinished = unfinished();
    let mut builder = tempfile::Builder::new();
    builder.prefix(".fragconv-").suffix(".part");
    // Made by `File`, it gets the user's usual permissions, and not a temporary file's private ones.
    let made = if is_private {
        builder.tempfile_in(folder)
    } else {
        builder.make_in(folder, |hidden| File::create_new(hidden))
    };
    let (file, hidden) = made?.into_parts();
    let name = hidden.to_path_buf();
    unfinished.push(hidden);
    Ok((file, name))
}

fn unfinished() -> MutexGuard<'static, Vec<TempPath>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a crash, when no lock may be waited for and nothing freed.
#[cfg(unix)]
pub fn delete_unfinished() {
    for hidden in UNFINISHED.try_lock().iter().flat_map(|all| all.iter()) {
        let _ = fs::remove_file(hidden);
    }
    for folder in IDLE_FOLDERS.try_lock().iter().flat_map(|all| all.iter()) {
        let _ = fs::remove_dir_all(folder);
    }
}

/// From now on, an interrupt ends the child processes and deletes the hidden files.
pub fn clean_up_on_interrupt() {
    static HANDLER: Once = Once::new();
    #[cfg(unix)]
    let install_handler = || crate::support::signals::widen_interrupt(install_handler);
    HANDLER.call_once(install_handler);
}

fn install_handler() {
    const INTERRUPTED: i32 = 130;
    let installed = ctrlc::set_handler(|| {
        let mut unfinished = unfinished();
        let _stopped = children::stop_all();
        unfinished.clear();
        let idle = idle_folders();
        idle.iter().for_each(|folder| fs::remove_dir_all(folder).unwrap_or(()));
        // SAFETY: `_exit` takes any status. `exit` would run the GL driver's destructors under a thread that draws.
        unsafe { libc::_exit(INTERRUPTED) }
    });
    if let Err(error) = installed {
        log::warn!("an interrupt will leave a hidden .part file: {error}");
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn other_users_cannot_read_a_temporary_file_or_a_work_folder() {
        let file = Output::temporary("test").unwrap();
        let folder = WorkFolder::open(file.being_written()).unwrap();
        let modes = [file.being_written(), &folder].map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
        assert_eq!(modes, [0o600, 0o700]);
    }
}
