//! Calls `ffprobe`, and reads its report without holding a line for each packet or frame.

use std::fmt;
use std::io::BufReader;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, SeqAccess, Visitor};
use serde_json::Value;

use super::{Call, input};

/// The most that are told apart.
pub const KINDS_OF_FRAME: usize = 500;

/// ffprobe's report. Its one long list is gathered into `T` as it arrives.
#[derive(Deserialize)]
pub struct Report<T: Default + Extend<Value>> {
    #[serde(default, alias = "packets", alias = "frames", deserialize_with = "gather", bound = "")]
    pub list: T,
    #[serde(flatten)]
    pub rest: Value,
}

fn gather<'a, D: Deserializer<'a>, T: Default + Extend<Value>>(list: D) -> Result<T, D::Error> {
    struct Gather<T>(T);
    impl<'a, T: Extend<Value>> Visitor<'a> for Gather<T> {
        type Value = T;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<T, A::Error> {
            while let Some(item) = list.next_element()? {
                self.0.extend([item]);
            }
            Ok(self.0)
        }
    }
    list.deserialize_seq(Gather(T::default()))
}

pub fn ask<T: DeserializeOwned>(path: &Path, questions: &[&str]) -> Result<(T, Vec<String>)> {
    let mut command = Command::new("ffprobe");
    command.args(["-v", "warning", "-of", "json=compact=1"]).args(questions).args(input(path));
    let mut call = Call::start(command.stdin(Stdio::null()).stdout(Stdio::piped()))?;
    let report = serde_json::from_reader(BufReader::new(call.child.stdout.take().expect("it is piped")));
    let messages = call.finish()?;
    Ok((report.context("ffprobe's report cannot be read")?, messages))
}

/// Each frame that is unlike those before it.
#[derive(Default)]
pub struct Distinct(pub Vec<Value>);

impl Extend<Value> for Distinct {
    fn extend<T: IntoIterator<Item = Value>>(&mut self, frames: T) {
        for frame in frames {
            if self.0.len() < KINDS_OF_FRAME && !self.0.contains(&frame) {
                self.0.push(frame);
            }
        }
    }
}

/// Each frame that is unlike the one before it, with its number.
#[derive(Default)]
pub struct Changes {
    pub found: Vec<(u64, Value)>,
    frames: u64,
}

impl Extend<Value> for Changes {
    fn extend<T: IntoIterator<Item = Value>>(&mut self, frames: T) {
        for mut frame in frames {
            frame["side_data_list"].take();
            if self.found.len() <= KINDS_OF_FRAME && self.found.last().is_none_or(|last| last.1 != frame) {
                self.found.push((self.frames, frame));
            }
            self.frames += 1;
        }
    }
}
