//! Progress bars on stderr. They are drawn only on a terminal, and not under `-q`.

use std::fmt;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{
    HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressState, ProgressStyle,
};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A bar that counts `unit`s and clears itself when dropped. It shows the time left where the total is known.
pub fn bar(total: Option<u64>, unit: &'static str) -> ProgressBar {
    if !log::log_enabled!(log::Level::Warn) {
        return ProgressBar::hidden();
    }
    let template = match total {
        Some(..=1) => "{spinner} {elapsed} {wide_msg}",
        Some(_) => "[{bar:24}] {pos}/{len} {prefix}{rate}{left}  {wide_msg}",
        None => "{spinner} {pos} {prefix} in {elapsed}{rate}  {wide_msg}",
    };
    let time_left = |state: &ProgressState, out: &mut dyn fmt::Write| {
        // Until one is done there is nothing to estimate from.
        if state.pos() > 0 {
            let _ = write!(out, ", {:#} left", HumanDuration(state.eta()));
        }
    };
    let rate = move |state: &ProgressState, out: &mut dyn fmt::Write| {
        if state.pos() > 0 && unit == "frames" {
            let _ = write!(out, ", {:.1} a second", state.per_sec());
        }
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
        .with_style(style.with_key("left", time_left).with_key("rate", rate).progress_chars("=> "))
        .with_prefix(unit)
        .with_finish(ProgressFinish::AndClear);
    let bar = BARS.add(bar);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

/// Stderr for messages, which appear above the bars instead of inside them.
pub struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
