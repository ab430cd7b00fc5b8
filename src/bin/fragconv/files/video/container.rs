//! The kinds of video file that are written, and what each can hold.

use std::path::Path;

#[derive(Debug, PartialEq)]
pub struct Container {
    pub extensions: &'static [&'static str],
    /// ffmpeg's name for it.
    pub muxer: &'static str,
    /// Video encoders, the best first, and the one that keeps alpha.
    pub encoders: &'static [&'static str],
    pub alpha_encoder: Option<&'static str>,
    pub sound: Codecs,
    pub subtitles: Codecs,
    /// The encoder for subtitles that are pictures.
    pub bitmap_encoder: Option<&'static str>,
    pub has_chapters: bool,
}

/// The codecs that are copied, and the encoder for others.
#[derive(Debug, PartialEq)]
pub struct Codecs {
    pub copied: &'static [&'static str],
    pub encoder: Option<&'static str>,
}

const fn codecs(copied: &'static [&'static str], encoder: &'static str) -> Codecs {
    Codecs { copied, encoder: Some(encoder) }
}

const NONE: Codecs = Codecs { copied: &[], encoder: None };
const H264: &[&str] = &["libx264", "libx265", "mpeg4"];

pub const Y4M: Container = Container {
    extensions: &["y4m"],
    muxer: "yuv4mpegpipe",
    encoders: &[],
    alpha_encoder: None,
    sound: NONE,
    subtitles: NONE,
    bitmap_encoder: None,
    has_chapters: false,
};

const MP4: Container = Container {
    extensions: &["mp4", "m4v"],
    muxer: "mp4",
    encoders: H264,
    alpha_encoder: None,
    sound: codecs(&["aac", "mp3", "ac3", "eac3", "alac", "opus"], "aac"),
    subtitles: codecs(&["mov_text"], "mov_text"),
    bitmap_encoder: Some("dvdsub"),
    has_chapters: true,
};

pub const MATROSKA: Container = Container {
    extensions: &["mkv"],
    muxer: "matroska",
    encoders: H264,
    alpha_encoder: Some("ffv1"),
    sound: codecs(
        &[
            "aac",
            "mp2",
            "mp3",
            "ac3",
            "eac3",
            "dts",
            "truehd",
            "alac",
            "flac",
            "opus",
            "vorbis",
            "pcm_s16le",
            "pcm_s24le",
        ],
        "flac",
    ),
    subtitles: codecs(&["subrip", "ass", "webvtt", "dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"], "srt"),
    bitmap_encoder: Some("dvdsub"),
    has_chapters: true,
};

const ALL: &[Container] = &[
    Y4M,
    MP4,
    MATROSKA,
    Container {
        extensions: &["mov"],
        muxer: "mov",
        alpha_encoder: Some("prores_ks"),
        sound: codecs(
            &["aac", "mp3", "ac3", "eac3", "alac", "pcm_s16le", "pcm_s16be", "pcm_s24le", "pcm_s24be"],
            "aac",
        ),
        bitmap_encoder: None,
        ..MP4
    },
    Container {
        extensions: &["webm"],
        muxer: "webm",
        encoders: &["libvpx-vp9"],
        alpha_encoder: Some("libvpx-vp9"),
        sound: codecs(&["opus", "vorbis"], "libopus"),
        subtitles: codecs(&["webvtt"], "webvtt"),
        bitmap_encoder: None,
        has_chapters: true,
    },
    Container {
        extensions: &["ts", "m2ts", "mts"],
        muxer: "mpegts",
        encoders: H264,
        sound: codecs(&["aac", "mp2", "mp3", "ac3", "eac3", "dts"], "aac"),
        subtitles: Codecs { copied: &["dvb_subtitle", "dvb_teletext"], encoder: None },
        bitmap_encoder: Some("dvbsub"),
        ..Y4M
    },
    Container {
        extensions: &["avi"],
        muxer: "avi",
        encoders: &["mpeg4"],
        alpha_encoder: Some("ffv1"),
        sound: codecs(&["mp2", "mp3", "ac3", "pcm_s16le", "pcm_u8"], "pcm_s16le"),
        bitmap_encoder: Some("xsub"),
        ..Y4M
    },
];

/// Read, and written as Matroska where the name is ours to choose.
const ONLY_READ: [&str; 10] = ["mpg", "mpeg", "vob", "wmv", "flv", "ogv", "3gp", "mxf", "dv", "nut"];

impl Container {
    pub const LIST: &str = ".mp4, .mkv, .mov, .webm, .ts, .avi or .y4m";

    pub fn of_path(path: &Path) -> Option<&'static Self> {
        let extension = path.extension()?.to_str()?.to_lowercase();
        ALL.iter().find(|container| container.extensions.contains(&extension.as_str()))
    }

    pub fn of_muxer(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|container| container.muxer == name)
    }

    /// Whether it only counts frames and samples, so that they cannot start late or leave a gap.
    pub fn lacks_times(&self) -> bool {
        matches!(self.muxer, "avi" | "yuv4mpegpipe")
    }

    /// MP4 or QuickTime.
    pub fn has_edit_lists(&self) -> bool {
        matches!(self.muxer, "mp4" | "mov")
    }

    /// Whether a file is video other than y4m, by its first bytes or else by its name.
    pub fn is_video(path: &Path, start: &[u8]) -> bool {
        let has_name = |names: &[&str]| {
            path.extension().is_some_and(|end| names.iter().any(|name| end.eq_ignore_ascii_case(name)))
        };
        match start {
            // Sound alone, and Canon's raw photographs.
            [_, _, _, _, b'f', b't', b'y', b'p', brand @ ..] => {
                !brand.starts_with(b"M4A") && !brand.starts_with(b"crx")
            }
            [0x1a, 0x45, 0xdf, 0xa3, ..] => !has_name(&["mka"]),
            // TypeScript has that name too.
            _ if has_name(&["ts"]) => start.starts_with(b"G"),
            _ => has_name(&ONLY_READ) || Self::of_path(path).is_some(),
        }
    }
}
