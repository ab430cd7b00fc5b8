//! What the user asks of a video.

/// ffmpeg's spellings of options that ours must give way to.
pub const VIDEO_CODEC: &[&str] = &["-c:v", "-codec:v", "-vcodec", "-c:v:0", "-codec:v:0"];
pub const SOUND_CODEC: &[&str] = &["-c:a", "-codec:a", "-acodec"];
pub const FILTER: &[&str] = &["-vf", "-filter:v", "-filter:v:0", "-filter:0"];
pub const PIXEL_FORMAT: &[&str] = &["-pix_fmt", "-pix_fmt:v", "-pix_fmt:v:0"];
pub const RATE: &[&str] = &["-r", "-r:v", "-r:v:0", "-r:0"];
pub const MOST_RATE: &[&str] = &["-fpsmax", "-fpsmax:v"];
pub const RATE_MODE: &[&str] = &["-fps_mode", "-fps_mode:v", "-fps_mode:v:0", "-vsync"];

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Deinterlace {
    #[default]
    Auto,
    On,
    Off,
}

#[derive(Clone, Default)]
pub struct Wishes {
    pub quality: Option<u8>,
    pub strip: bool,
    pub deinterlace: Deinterlace,
    pub square_pixels: bool,
    /// They come last, and so override ours.
    pub encoder_args: Vec<String>,
}

impl Wishes {
    /// The value of the last of the user's options that has one of these names.
    pub fn value(&self, names: &[&str]) -> Option<&str> {
        self.encoder_args.windows(2).rfind(|pair| names.contains(&pair[0].as_str())).map(|pair| pair[1].as_str())
    }

    /// The user's options less the filters, which become part of ours.
    pub fn other_args(&self) -> Vec<String> {
        let (mut words, mut kept) = (self.encoder_args.iter(), Vec::new());
        while let Some(word) = words.next() {
            if !FILTER.contains(&word.as_str()) || words.next().is_none() {
                kept.push(word.clone());
            }
        }
        kept
    }
}
