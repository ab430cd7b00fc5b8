//! What the user asks of a video.

use super::container::Container;

/// ffmpeg's spellings of options that ours must give way to.
pub const VIDEO_CODEC: &[&str] = &["-c:v", "-codec:v", "-vcodec", "-c:v:0", "-codec:v:0"];
pub const SOUND_CODEC: &[&str] = &["-c:a", "-codec:a", "-acodec"];
pub const FILTER: &[&str] = &["-vf", "-filter:v", "-filter:v:0", "-filter:0"];
pub const PIXEL_FORMAT: &[&str] = &["-pix_fmt", "-pix_fmt:v", "-pix_fmt:v:0"];
pub const RATE: &[&str] = &["-r", "-r:v", "-r:v:0", "-r:0"];
pub const MOST_RATE: &[&str] = &["-fpsmax", "-fpsmax:v"];
pub const RATE_MODE: &[&str] = &["-fps_mode", "-fps_mode:v", "-fps_mode:v:0", "-vsync"];

/// With these, what the encoder makes of a frame depends on where it was started.
const NEED_ALL_FRAMES: &[&str] =
    &["-fs", "-frames", "-vframes", "-shortest", "-pass", "-force_key_frames", "-c", "-codec"];
/// These are for the call that writes the result, and not for one that only encodes its frames.
const FOR_THE_MUXER: &[&str] = &[
    "-map",
    "-f",
    "-bsf",
    "-movflags",
    "-frag_duration",
    "-frag_size",
    "-min_frag_duration",
    "-filter_complex",
    "-lavfi",
];
/// With these, the result's frames come from filters that we do not see, or from elsewhere.
const OWN_GRAPH: &[&str] = &["-filter_script", "-i", "-vn"];
/// Filters that leave each pixel its light and its place, and those that leave it its light.
const NEUTRAL_FILTERS: &[&str] = &[
    "fps",
    "decimate",
    "mpdecimate",
    "framestep",
    "select",
    "trim",
    "setpts",
    "settb",
    "tpad",
    "loop",
    "reverse",
    "shuffleframes",
    "setsar",
    "setdar",
    "null",
];
const MOVING_FILTERS: &[&str] = &["scale", "crop", "pad", "hflip", "vflip", "transpose"];
/// Filters that take each frame by itself.
const PLAIN_FILTERS: &[&str] = &[
    "scale",
    "zscale",
    "crop",
    "pad",
    "format",
    "hflip",
    "vflip",
    "transpose",
    "unsharp",
    "eq",
    "lut3d",
    "tonemap",
    "colorspace",
    "setparams",
    "setsar",
    "setdar",
    "hwupload",
];

/// With one of these in an expression, they depend on a frame's place in the video all the same.
const CLOCKS: &[&str] = &["t", "n", "pos", "random", "ld"];

/// The part of a video that is wanted, in microseconds.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Span {
    pub start: i64,
    pub duration: Option<i64>,
}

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
    /// ffmpeg's name for the one that the frames are to be taken to have.
    pub matrix: Option<&'static str>,
    pub span: Span,
    pub part_frames: Option<u64>,
}

impl Wishes {
    /// The value of the last of the user's options that has one of these names.
    pub fn value(&self, names: &[&str]) -> Option<&str> {
        self.encoder_args.windows(2).rfind(|pair| names.contains(&pair[0].as_str())).map(|pair| pair[1].as_str())
    }

    /// Whether the user gives one of these options, for any stream. One stream's codec never counts.
    fn has(&self, names: &[&str]) -> bool {
        self.encoder_args.iter().any(|word| match word.split_once(':') {
            Some(("-c" | "-codec", _)) => false,
            parts => names.contains(&parts.map_or(word, |(name, _)| name)),
        })
    }

    /// The names of the user's filters.
    fn filters(&self) -> impl Iterator<Item = &str> {
        let (mut is_quoted, mut is_escaped) = (false, false);
        let ends_filter = move |letter| {
            let is_plain = !is_quoted && !is_escaped;
            is_quoted ^= letter == '\'' && !is_escaped;
            is_escaped = letter == '\\' && is_plain;
            is_plain && matches!(letter, ',' | ';')
        };
        let all = self.value(FILTER).into_iter().flat_map(move |all| all.split(ends_filter));
        all.map(|filter| filter.split('=').next().unwrap_or_default().trim())
    }

    /// The kind of file that `-f` names, if we know it.
    pub fn container(&self) -> Option<&'static Container> {
        self.value(&["-f"]).and_then(Container::of_muxer)
    }

    /// Whether the frames can be encoded by themselves, and the other streams added afterwards.
    pub fn allow_joining(&self) -> bool {
        !self.has(OWN_GRAPH)
    }

    /// Whether parts that are encoded apart with the user's options make the same video as one run would.
    pub fn allow_parts(&self) -> bool {
        self.allow_joining()
            && self.value(&["-f"]).is_some() == self.container().is_some()
            && !self.has(NEED_ALL_FRAMES)
            // A mistake in it would show only when all parts are done.
            && !self.has(&["-filter_complex", "-lavfi"])
            && [RATE, MOST_RATE, RATE_MODE].iter().all(|names| self.value(names).is_none())
            && self.filters().all(|name| PLAIN_FILTERS.contains(&name))
            && !self.go_by_the_clock()
    }

    fn go_by_the_clock(&self) -> bool {
        let ends_word = |letter: char| !letter.is_alphanumeric() && !"_=".contains(letter);
        let words = self.value(FILTER).unwrap_or_default().split(ends_word);
        words.filter_map(|word| word.rsplit('=').next()).any(|word| CLOCKS.contains(&word))
    }

    pub fn keep_light(&self) -> bool {
        self.filters().all(|name| NEUTRAL_FILTERS.contains(&name) || MOVING_FILTERS.contains(&name))
            && self.value(FILTER).is_none_or(|all| !all.contains("out_"))
    }

    pub fn has_filter(&self, names: &[&str]) -> bool {
        self.filters().any(|name| names.contains(&name))
    }

    /// Whether the user gives an option that copied sound cannot heed.
    pub fn change_sound(&self) -> bool {
        self.has(&["-af", "-ar", "-ac", "-ab", "-aq"])
            || self.encoder_args.iter().any(|word| ["-filter:a", "-b:a", "-q:a"].iter().any(|it| word.starts_with(it)))
    }

    pub fn move_pixels(&self) -> bool {
        self.has_filter(MOVING_FILTERS)
    }

    /// Whether the file may be of a kind that we do not know, or lack our frames.
    pub fn change_the_muxer(&self) -> bool {
        self.value(&["-movflags"]).is_some_and(|flags| ["cmaf", "isml", "rtphint"].iter().any(|it| flags.contains(it)))
            || self.value(&["-f"]).is_some() != self.container().is_some()
            || self.has(&["-vn"])
    }

    pub fn may_fragment(&self) -> bool {
        self.value(&["-movflags"]).is_some_and(|flags| flags.trim_start_matches('+') != "faststart")
            || self.encoder_args.iter().any(|word| word.contains("frag_"))
    }

    /// Whether the user turns off this stream of the source, which is ffmpeg's input 1, or all of its `kind`.
    pub fn leave_out(&self, index: usize, kind: &str) -> bool {
        let (letter, number) = (&kind[..1], index.to_string());
        let is_named =
            |map: &str| map.strip_prefix("-1:").is_some_and(|it| [letter, &number].contains(&it.trim_end_matches('?')));
        kind != "attachment"
            && (self.has(&[&format!("-{letter}n")])
                || self.encoder_args.windows(2).any(|pair| pair[0] == "-map" && is_named(&pair[1])))
    }

    /// The user's options less the filters, which become part of ours.
    pub fn other_args(&self, is_for_part: bool) -> Vec<String> {
        let (mut words, mut kept) = (self.encoder_args.iter(), Vec::new());
        while let Some(word) = words.next() {
            let is_later = is_for_part && word.split(':').next().is_some_and(|name| FOR_THE_MUXER.contains(&name));
            if !is_later && !FILTER.contains(&word.as_str()) || words.next().is_none() {
                kept.push(word.clone());
            }
        }
        kept
    }
}
