//! The user's `ffmpeg` and `ffprobe`, as child processes. No shell is involved.

mod packets;
mod probe;
mod report;
mod still;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow, ensure};

pub use probe::{Probe, quotient, ratio, side_data};
pub use still::{is_still_name, read_still};

use super::output;
use crate::support::children::Child;

/// A damaged file can draw a complaint for every frame.
const KEPT_LINES: usize = 200;
const TOLD_LINES: usize = 4;
/// It says these of a mesh, which we read ourselves, and of a layer of alpha, which gets a warning of its own.
const HARMLESS: [&str; 3] = ["", "Unknown projection type: mshp", "Scalability type 1 not supported"];

/// A call that prints nothing but errors, and asks no questions.
pub fn ffmpeg() -> Command {
    let mut command = Command::new("ffmpeg");
    // Or a line that is filtered out would leave "Last message repeated" behind.
    command.args(["-nostdin", "-v", "repeat+error"]).stdin(Stdio::null()).stdout(Stdio::null());
    command
}

/// A name that cannot be taken for an option or a protocol.
pub fn file_url(path: &Path) -> OsString {
    OsString::from_iter(["file:".as_ref(), path.as_os_str()])
}

/// The same as a filter's option, escaped once for the graph and once for the filter.
pub fn escaped_url(path: &Path) -> OsString {
    let mut bytes = Vec::new();
    for &byte in file_url(path).as_encoded_bytes() {
        bytes.extend(if byte.is_ascii() && !byte.is_ascii_alphanumeric() { &br"\\\"[..] } else { &[] });
        bytes.push(byte);
    }
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes);
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}

/// The arguments that read a file. If it is a playlist, it cannot lead to the network.
pub fn input(path: &Path) -> Vec<OsString> {
    // To the reader of plain pictures, `%d` in a name is a frame's number.
    let is_literal = still::is_plain_picture_name(path) && path.to_string_lossy().contains('%');
    let literal = if is_literal { &["-f", "image2", "-pattern_type", "none"][..] } else { &[] };
    literal.iter().chain(&["-protocol_whitelist", "file", "-i"]).map(OsString::from).chain([file_url(path)]).collect()
}

/// A running call, whose messages are being gathered.
pub struct Call {
    pub child: Child,
    program: String,
    messages: JoinHandle<Vec<String>>,
}

impl Call {
    pub fn start(command: &mut Command) -> Result<Self> {
        Self::start_filtered(command, |_| true)
    }

    /// `is_message` sees each line of stderr first.
    pub fn start_filtered(
        command: &mut Command,
        mut is_message: impl FnMut(&str) -> bool + Send + 'static,
    ) -> Result<Self> {
        let program = command.get_program().display().to_string();
        log::debug!("{program} {:?}", command.get_args().collect::<Vec<_>>());
        output::clean_up_on_interrupt();
        command.stderr(Stdio::piped()).env_remove("FFREPORT").env("AV_LOG_FORCE_NOCOLOR", "1");
        let mut child = Child::spawn(command).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => anyhow!(
                "this kind of file needs {program}, which is not on the PATH. Install it with `apt install ffmpeg`, \
                 `brew install ffmpeg` or `winget install ffmpeg`"
            ),
            _ => anyhow!("cannot start {program}: {error}"),
        })?;
        let lines = BufReader::new(child.stderr.take().expect("it is piped")).split(b'\n').map_while(Result::ok);
        let messages = thread::spawn(move || {
            let mut kept = Vec::new();
            for line in lines {
                let line = String::from_utf8_lossy(&line);
                // What is in front of a message names a component and its address.
                let text = line
                    .trim()
                    .rsplit_once("] ")
                    .filter(|_| line.starts_with('['))
                    .map_or(line.trim(), |parts| parts.1);
                if is_message(&line)
                    && !HARMLESS.contains(&text)
                    && kept.len() < KEPT_LINES
                    && !kept.iter().any(|old| old == text)
                {
                    kept.push(text.to_owned());
                }
            }
            kept
        });
        Ok(Self { child, program, messages })
    }

    /// Ends it, and returns what it has said so far.
    pub fn stop(self) -> Vec<String> {
        drop(self.child);
        self.messages.join().unwrap_or_default()
    }

    /// Waits for the end, and returns what it said although it succeeded.
    pub fn finish(self) -> Result<Vec<String>> {
        let status = self.child.wait()?;
        let messages = self.messages.join().unwrap_or_default();
        let cause = if messages.is_empty() { status.to_string() } else { summary(&messages) };
        ensure!(status.success(), "{} failed: {cause}", self.program);
        Ok(messages)
    }
}

/// The time stamp in the line with which the `metadata` filter starts a frame. It is no number if the frame has none.
pub fn printed_time(line: &str) -> Option<&str> {
    line.split_once("frame:")?.1.split_once(" pts:")?.1.split(' ').next()
}

/// Runs a call to its end, and returns its output and its messages.
pub fn output_of(command: &mut Command) -> Result<(Vec<u8>, Vec<String>)> {
    let (mut call, mut bytes) = (Call::start(command.stdout(Stdio::piped()))?, Vec::new());
    call.child.stdout.take().expect("it is piped").read_to_end(&mut bytes)?;
    Ok((bytes, call.finish()?))
}

/// The first of these that this ffmpeg has.
pub fn first_encoder<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<Option<&'a str>> {
    static LISTED: OnceLock<String> = OnceLock::new();
    let listed = match LISTED.get() {
        Some(listed) => listed,
        None => output_of(ffmpeg().arg("-encoders"))
            .map(|(list, _)| LISTED.get_or_init(|| String::from_utf8_lossy(&list).into()))?,
    };
    Ok(names.find(|name| listed.contains(&format!(" {name} "))))
}

pub fn summary(messages: &[String]) -> String {
    messages[..messages.len().min(TOLD_LINES)].join("; ")
}
