//! Makes whole frames of fields, by what the frames hold, since their flags are often wrong.
//!
//! A frame whose fields fit is left alone. If its first field fits the second field of the frame before, as in
//! telecined film, those two are woven. Only a frame that is combed either way is deinterlaced. Each keeps its time.
//!
//! ffmpeg's `fieldmatch` and `idet` would leave y4m dependent on ffmpeg, and the first takes only 8 bits.

mod fields;
mod interpolate;
mod judge;
mod plane;

use anyhow::Result;

pub use plane::Plane;

use fields::Fields;
use judge::{Judge, Verdict};

/// A frame's bytes, and the microsecond at which it is shown.
pub type Timed = (Vec<u8>, i64);

/// `flagged` is the field that is said to come first: 0 for the top one. With `always`, every frame is deinterlaced.
pub fn whole_frames(
    frames: impl Iterator<Item = Result<Timed>>,
    name: String,
    planes: Vec<Plane>,
    flagged: Option<usize>,
    always: bool,
) -> impl Iterator<Item = Result<Timed>> {
    let luma = planes[0];
    let measure = move |(bytes, time): Timed| (Fields::of(luma, &bytes), bytes, time);
    let mut frames = frames.map(move |frame| frame.map(measure)).peekable();
    let (mut judge, mut previous, mut untold) = (Judge::new(flagged, always), None, (!always).then_some(name));
    std::iter::from_fn(move || {
        Some(frames.next()?.map(|frame| {
            let mut bytes = frame.1.clone();
            // A live source's frame does not wait for the next without need.
            if !judge.is_plainly_whole(&frame.0) {
                let next = frames.peek().and_then(|next| next.as_ref().ok());
                let three = [previous.as_ref().unwrap_or(&frame), &frame, next.unwrap_or(&frame)];
                let verdict = judge.verdict(three.map(|frame| &frame.0));
                if let Some(name) = untold.take_if(|_| matches!(verdict, Verdict::Combed { .. })) {
                    log::info!("{name}: it has combed frames, which are deinterlaced");
                }
                planes.iter().for_each(|&plane| mend(&mut bytes, plane, three.map(|frame| &frame.1[..]), verdict));
            }
            (bytes, previous.insert(frame).2)
        }))
    })
}

/// Replaces the second field of `bytes`, which are those of the frame in the middle.
fn mend(bytes: &mut [u8], plane: Plane, frames: [&[u8]; 3], verdict: Verdict) {
    let rows = |first: usize| (1 - first..plane.height).step_by(2);
    match verdict {
        Verdict::Whole => {}
        Verdict::Shifted { first } => {
            rows(first).for_each(|y| bytes[plane.row(y)].copy_from_slice(&frames[0][plane.row(y)]));
        }
        Verdict::Combed { first } => {
            rows(first).for_each(|y| plane.write(bytes, y, interpolate::missing_row(plane, frames, y)));
        }
    }
}
