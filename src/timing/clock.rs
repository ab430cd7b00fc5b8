//! Times a stretch of GL calls in two ways at once, since some drivers' timer queries are wrong.

use std::rc::Rc;
use std::time::Duration;

use web_time::Instant;

use crate::data::error::Result;
use crate::driver::{Gl, Timer};

/// What a wait for the GPU may add to the wall time.
const WAIT_COST: Duration = Duration::from_micros(200);

/// How long some work took, by either clock.
#[derive(Debug, Clone, Copy, Default, derive_more::AddAssign)]
pub struct Lap {
    /// By the wall clock, up to the return of `glFinish`.
    pub wall: Duration,
    /// By timer queries; zero where there are none.
    pub gpu: Duration,
    /// How many laps were added up into this one.
    pub waits: u32,
}

impl Lap {
    /// Whether the queries tell the wall time, give or take a fifth and the cost of waiting.
    pub fn clocks_agree(&self) -> bool {
        !self.gpu.is_zero() && self.wall.abs_diff(self.gpu) <= self.wall / 5 + WAIT_COST * self.waits
    }
}

/// All its methods must be called while the context is entered.
pub struct Clock {
    gl: Rc<Gl>,
    started: Instant,
    timer: Option<Timer>,
}

impl Clock {
    pub fn new(gl: &Rc<Gl>) -> Result<Self> {
        Ok(Self { gl: gl.clone(), started: Instant::now(), timer: Timer::new(gl)? })
    }

    /// Starts a lap, once earlier work is done.
    pub fn start(&mut self) {
        self.gl.finish();
        self.started = Instant::now();
        self.timer.iter_mut().for_each(Timer::start);
    }

    /// Waits for the work since the start.
    pub fn stop(&mut self) -> Lap {
        self.timer.iter_mut().for_each(Timer::stop);
        self.gl.finish();
        let wall = self.started.elapsed();
        Lap { wall, gpu: self.timer.as_ref().map_or(Duration::ZERO, Timer::elapsed), waits: 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_are_believed_only_near_the_hosts_time() {
        let agree = |wall, gpu| {
            Lap { wall: Duration::from_micros(wall), gpu: Duration::from_micros(gpu), waits: 1 }.clocks_agree()
        };
        assert!(agree(40_000, 39_000));
        assert!(agree(150, 20), "a short lap is mostly the wait");
        assert!(!agree(40_000, 2_000));
        assert!(!agree(40_000, 80_000));
        assert!(!agree(150, 0), "there are no queries");
    }
}
