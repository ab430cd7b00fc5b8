//! Where a result keeps what its source says of HDR, captions, 3D and 360 degrees: in ffmpeg's options, or by a graft.

use super::Options;
use crate::files::boxes::{Boxes, boxed};
use crate::files::ffmpeg::Probe;
use crate::files::video::clip::Clip;
use crate::files::video::container::Container;
use crate::files::video::graft::{Codec, Stock, frame_packing};
use crate::files::video::header;
use crate::files::video::notes::{Dolby, Notes, STEREO_MODES};
use crate::files::video::raw::Pixels;
use crate::files::video::wishes::Wishes;

impl Options {
    /// ffmpeg puts them into the containers that hold them, and x264 and x265 put some into the stream.
    pub(super) fn pass_on(&mut self, notes: &Notes, encoder: &str, container: &Container, takes_messages: bool) {
        let has_light = notes.display.is_some() || notes.levels.is_some();
        if encoder == "libx265" {
            let display = notes.display.map(|display| {
                let pair = |at: usize, unit: f64| format!("({:.0},{:.0})", display[at] * unit, display[at + 1] * unit);
                let [red, green, blue, white] = [0, 2, 4, 6].map(|at| pair(at, 50_000.0));
                format!(":master-display=G{green}B{blue}R{red}WP{white}L{}", pair(8, 10_000.0))
            });
            let levels = notes.levels.map(|[content, average]| format!(":max-cll={content},{average}"));
            self.add(&format!(
                "-x265-params log-level=error{}{}",
                display.unwrap_or_default(),
                levels.unwrap_or_default()
            ));
        }
        // Two views are named in one place only, since ffmpeg 9.0 cannot read a file that names them in two.
        self.notes = Notes { stereo: None, ..notes.clone() };
        // H.264 numbers the packings its own way, and x264 always puts the left view first.
        let packing = [5, 9, 7, 1, 3].iter().position(|&mode| Some(mode) == notes.stereo);
        let mut loses_stereo = notes.has_other_stereo;
        match (notes.stereo, container.muxer, packing) {
            (None, ..) => {}
            (Some(mode), "matroska", _) | (Some(mode @ (1..=3 | 11)), "webm", _) => {
                self.add(&format!("-metadata:s:0 stereo_mode={}", STEREO_MODES[mode]));
            }
            (_, _, Some(packing)) if encoder == "libx264" => self.add(&format!("-x264-params frame-packing={packing}")),
            (Some(1 | 3), "mp4", _) => self.notes.stereo = notes.stereo,
            (Some(mode), ..) => {
                let codec =
                    self.graft.codec.filter(|codec| takes_messages && matches!(codec, Codec::H264 | Codec::Hevc));
                self.graft.packing = codec.and_then(|codec| frame_packing(mode, codec == Codec::Hevc));
                loses_stereo = self.graft.packing.is_none();
            }
        }
        if container.muxer == "mp4" && (notes.projection.is_some() || self.notes.stereo.is_some()) {
            self.add("-strict unofficial");
        }
        let in_header = matches!(container.muxer, "matroska" | "webm" | "mp4");
        self.lose(has_light && encoder != "libx265" && !in_header, "HDR's mastering display and light levels");
        self.lose(loses_stereo, "the tag that says that it is 3D");
    }

    /// The messages in the source's frames. One `can_carry` them if they can be read and the result's have a place for them.
    pub(super) fn carry(&mut self, [clip, stored]: [&Clip; 2], format: &str, can_carry: bool, wishes: &Wishes) {
        let (notes, is_yuv) = (&clip.notes, matches!(clip.raw.pixels, Pixels::Yuv(_)) && format.starts_with("yuv4"));
        let keeps_light = can_carry && is_yuv && wishes.keep_light();
        self.graft.takes_captions = notes.has_captions && can_carry && self.graft.codec != Some(Codec::Vp9);
        self.graft.takes_dynamic_hdr = notes.has_dynamic_hdr && keeps_light;
        let holds =
            |dolby: &Dolby| keeps_light && self.graft.codec.is_some_and(|codec| dolby.can_be_kept(codec, format));
        self.graft.dolby = notes.dolby.clone().filter(holds).map(|mut dolby| {
            dolby.shape.take_if(|_| wishes.move_pixels());
            (dolby, stored.clone())
        });
        self.lose(notes.has_dynamic_hdr && !keeps_light, "the metadata of HDR10+ or HDR Vivid");
        self.lose(notes.dolby.is_some() && self.graft.dolby.is_none(), "the metadata of Dolby Vision");
    }

    /// What says how the picture is to be looked at. A packing of views that is told here is taken out of the `notes`.
    pub(super) fn describe_view(&mut self, source: &Probe, notes: &mut Notes, container: &Container) {
        // Apple's boxes for the room's light, the eyes and the projection, and the field of view.
        let own = |kind| header::video_box(source, kind).filter(|_| self.graft.is_movie());
        let [light, mut eyes, field] = [b"amve", b"vexu", b"hfov"].map(own);
        let field = field.filter(|_| !notes.has_unread_layer);
        eyes.take_if(|_| notes.has_unread_layer);
        // With those, the stream must not name the views too, or ffmpeg 9.0 cannot read it.
        let mode = notes.stereo.take_if(|mode| matches!(mode, 1 | 3) && (eyes.is_some() || field.is_some()));
        if let Some(eyes) = eyes.as_mut().filter(|eyes| mode.is_some() && Boxes::of(eyes).body(b"pack").is_none()) {
            eyes.extend(boxed(
                b"pack",
                &boxed(b"pkin", if mode == Some(1) { b"\0\0\0\0side" } else { b"\0\0\0\0over" }),
            ));
        }
        let (googles, has_apples) = (mode.map(|mode| vec![0, 0, 0, 0, if mode == 1 { 2 } else { 1 }]), eyes.is_some());
        let boxes = [(b"amve", light), (b"st3d", googles), (b"vexu", eyes), (b"hfov", field)];
        self.graft.boxes.extend(boxes.into_iter().filter_map(|(kind, body)| Some(boxed(kind, &body?))));

        let unwritten = notes
            .projection
            .clone()
            .filter(|it| it.is_mesh() || !matches!(container.muxer, "matroska" | "webm" | "mp4"));
        let is_lost = unwritten.is_some() && matches!(self.graft.stock, None | Some(Stock::Transport));
        self.graft.projection = unwritten.filter(|_| !is_lost);
        self.lose(is_lost || notes.has_other_projection && !has_apples, "the projection of a 360-degree video");
        self.losses.extend(notes.has_unread_layer.then(|| {
            "this ffmpeg does not decode the source's second layer. A spatial video's second view needs 7.1 or later, \
             and transparency 8.0"
                .into()
        }));
    }

    fn lose(&mut self, applies: bool, what: &str) {
        self.losses.extend(applies.then(|| format!("{what} cannot be kept")));
    }
}
