//! The frames that a network is given, and those that its results stand for.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use fragconv::{Picture, Tensor};

/// Waits for a frame's result.
pub type Collect = Box<dyn FnOnce() -> Result<Picture>>;

/// What is done to each frame.
pub trait FrameWork {
    /// How many frames late the results are.
    fn lookahead(&mut self) -> usize;
    fn submit(&mut self, step: &Step) -> Result<Collect>;
    /// All that later results depend on in the steps so far.
    fn state(&mut self) -> Result<Vec<Tensor>>;
    fn set_state(&mut self, state: Vec<Tensor>) -> Result<()>;
}

/// One run of a network.
pub struct Step {
    pub newest: Arc<Picture>,
    /// The frame that the result stands for, and its time. The first steps of a network that looks ahead have none.
    pub shown: Option<(Arc<Picture>, i64)>,
    /// How many results come before this one.
    pub number: u64,
}

/// The steps for `frames`, the first of which has this `number`. At the end, the last frame is repeated.
pub fn steps(
    frames: impl Iterator<Item = Result<(Picture, i64)>>,
    lookahead: usize,
    mut number: u64,
) -> impl Iterator<Item = Result<Step>> {
    let (mut frames, mut waiting, mut warming) = (frames.fuse(), VecDeque::new(), lookahead);
    std::iter::from_fn(move || {
        match frames.next() {
            Some(Ok((picture, time))) => waiting.push_back((Arc::new(picture), time)),
            Some(Err(error)) => return Some(Err(error)),
            None => {}
        }
        let newest = waiting.back()?.0.clone();
        let shown = if warming == 0 { waiting.pop_front() } else { None };
        let step = Step { newest, shown, number };
        (warming, number) = (warming.saturating_sub(1), number + u64::from(step.shown.is_some()));
        Some(Ok(step))
    })
}

#[cfg(test)]
mod tests {
    use fragconv::Samples;

    use super::*;

    #[test]
    fn every_frame_is_shown_once_the_network_has_seen_far_enough() {
        let frame = |time: i64| Ok((Picture::new(1, 1, 1, Samples::U8(vec![time as u8])).unwrap(), time));
        for (count, lookahead) in [(1, 0), (1, 2), (2, 3), (5, 1)] {
            let all: Vec<_> = steps((0..count).map(frame), lookahead, 0).map(Result::unwrap).collect();
            assert!(all.iter().filter_map(|step| Some(step.shown.as_ref()?.1)).eq(0..count));
            for (at, step) in (0..).zip(&all) {
                assert_eq!(step.newest.samples(), &Samples::U8(vec![at.min(count - 1) as u8]));
                assert_eq!(step.shown.is_some(), at >= lookahead as i64);
            }
        }
    }
}
