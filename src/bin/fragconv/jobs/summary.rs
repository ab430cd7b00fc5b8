//! What `run` prints of an output: its shape and range, and a classifier's best classes.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fragconv::{Port, Tensor};

use crate::support::text::printable;

const DEFAULT_TOP: usize = 5;

#[derive(clap::Args)]
#[command(next_help_heading = "Summary")]
pub struct SummaryArgs {
    /// List the K highest scores of a classifier [default: 5]
    #[arg(long, value_name = "K")]
    top: Option<NonZeroUsize>,

    /// A text file with the name of one class on each line
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

pub struct Summary {
    top: Option<usize>,
    labels: Vec<String>,
}

impl SummaryArgs {
    /// Reads the labels, so that a wrong name is found before the model runs.
    pub fn load(&self) -> Result<Summary> {
        let mut labels = Vec::new();
        if let Some(path) = &self.labels {
            let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
            let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
            ensure!(
                !is_malformed,
                "{} is not valid {}. It may be in an older encoding, such as Windows-1252: save it as UTF-8",
                path.display(),
                encoding.name()
            );
            let text = text.replace("\r\n", "\n").replace('\r', "\n");
            labels.extend(text.trim_end().lines().map(|line| printable(&line.trim().replace('\t', " "))));
            ensure!(!labels.is_empty(), "{} holds no labels", path.display());
        }
        Ok(Summary { top: self.top.map(NonZeroUsize::get).or(self.labels.is_some().then_some(DEFAULT_TOP)), labels })
    }
}

impl Summary {
    pub fn was_asked_for(&self) -> bool {
        self.top.is_some()
    }

    /// `input` is named first, where there are several.
    pub fn print(&self, input: Option<&Path>, ports: &[Port], outputs: &[Tensor]) -> Result<()> {
        // One label too many or too few would name every class wrongly.
        let counts: Vec<_> = outputs.iter().filter_map(|output| classes(output.shape())).collect();
        ensure!(
            !(self.was_asked_for() && counts.is_empty()),
            "--top and --labels need an output that is a list of scores, and this model has none"
        );
        ensure!(
            self.labels.is_empty() || counts.contains(&self.labels.len()),
            "the labels file has {} lines, but the model scores {} classes",
            self.labels.len(),
            counts[0]
        );
        let mut out = io::stdout().lock();
        input.iter().try_for_each(|input| writeln!(out, "{}:", printable(&input.to_string_lossy())))?;
        for (port, output) in ports.iter().zip(outputs) {
            writeln!(out, "{:?} {:?}: {}", port.name(), output.shape(), spread(output.data()))?;
            let Some(classes) = classes(output.shape()) else { continue };
            let several = output.data().len() > classes;
            if several && !self.was_asked_for() {
                continue;
            }
            for (item, scores) in output.data().chunks(classes).enumerate() {
                if several {
                    writeln!(out, "  item {item}:")?;
                }
                self.print_best(&mut out, scores)?;
            }
        }
        Ok(())
    }

    fn print_best(&self, out: &mut impl Write, scores: &[f32]) -> io::Result<()> {
        let mut ranked: Vec<_> = scores.iter().enumerate().filter(|(_, score)| !score.is_nan()).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(a.1));
        for (class, score) in ranked.into_iter().take(self.top.unwrap_or(DEFAULT_TOP)) {
            let label = if self.labels.len() == scores.len() { &self.labels[class] } else { "" };
            writeln!(out, "{}", format!("{class:6} {score:10.4}  {label}").trim_end())?;
        }
        Ok(())
    }
}

/// How many classes an output scores, if it has one list for each item of its batch.
fn classes(shape: &[usize]) -> Option<usize> {
    let item = if shape.len() > 1 { &shape[1..] } else { shape };
    let count = item.iter().product();
    (count > 1 && item.contains(&count)).then_some(count)
}

fn spread(values: &[f32]) -> String {
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let count = finite().count();
    let (Some(least), Some(most)) = (finite().reduce(f32::min), finite().reduce(f32::max)) else {
        return if values.is_empty() { "empty" } else { "no finite value" }.into();
    };
    let mean = (finite().map(f64::from).sum::<f64>() / count as f64) as f32;
    let others =
        if count < values.len() { format!(", and {} not finite", values.len() - count) } else { String::new() };
    format!("min {least:?}, mean {mean:?}, max {most:?}{others}")
}
