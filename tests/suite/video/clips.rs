//! Making clips with ffmpeg, and looking into them.

use crate::media::{Folder, messages, with_fixtures};

pub const COPY: &str = "filter --kernel identity --engine cpu";
/// For results that are compared sample by sample.
pub const LOSSLESS: &str = "--encoder-args '-c:v ffv1'";

pub fn with_clip(name: &str) -> Folder {
    with_fixtures(&[&format!("video/{name}")])
}

#[track_caller]
pub fn stdout(folder: &Folder, script: &str) -> Vec<u8> {
    let output = folder.shell(script);
    messages(0, &output);
    output.stdout
}

#[track_caller]
pub fn ffmpeg(folder: &Folder, words: &str) -> Vec<u8> {
    stdout(folder, &format!("ffmpeg -nostdin -v error {words}"))
}

/// Runs `COPY` with words that may be quoted, and returns its messages.
#[track_caller]
pub fn copy(folder: &Folder, words: &str) -> String {
    messages(0, &folder.shell(&format!("fragconv {COPY} {words}")))
}

/// Whether it is of this major version or a later one. A build between releases names none.
pub fn has_ffmpeg(major: u32) -> bool {
    let said = String::from_utf8(ffmpeg(&Folder::new(), "-version")).unwrap();
    let version = said.split(' ').nth(2).unwrap().trim_start_matches('n').split('.').next().unwrap();
    version.parse().map_or(true, |own: u32| own >= major)
}

pub fn probe(folder: &Folder, name: &str, questions: &str) -> String {
    String::from_utf8(stdout(folder, &format!("ffprobe -v error {questions} -of compact {name}"))).unwrap()
}

/// Each value of that name in what `probe` gave.
pub fn numbers(found: &str, name: &str) -> Vec<f64> {
    let fields = found.split(['|', '\n']).filter_map(|field| field.split_once('='));
    fields.filter(|field| field.0 == name).filter_map(|field| field.1.parse().ok()).collect()
}

/// All frames as a player shows them.
pub fn shown(folder: &Folder, name: &str) -> Vec<u8> {
    let exactly = "-sws_flags accurate_rnd+full_chroma_int -fps_mode passthrough";
    ffmpeg(folder, &format!("-i {name} {exactly} -pix_fmt rgba -f rawvideo -"))
}

/// The codes of all frames' luma, after these filters.
pub fn luma(folder: &Folder, name: &str, filters: &str) -> Vec<u8> {
    ffmpeg(folder, &format!("-i {name} -map 0:v:0 -vf '{filters},extractplanes=y' -fps_mode passthrough -f rawvideo -"))
}

#[track_caller]
pub fn psnr(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!(a.len(), b.len());
    let squares: f64 = a.iter().zip(b).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2)).sum();
    10.0 * (255.0 * 255.0 * a.len() as f64 / squares).log10()
}
