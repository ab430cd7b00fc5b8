//! Keeps the GPU busy: while it works on one item, a thread reads the next and another writes the last.

use std::sync::mpsc::sync_channel;
use std::thread;

use anyhow::Result;

/// Passes each item of `read` through `work` and then `write`, in order, and stops at the first error.
///
/// `work` runs on the calling thread, which owns the GL context. The channels hold nothing, so three items exist at
/// most and memory stays flat.
pub fn overlap<A: Send + 'static, B: Send>(
    read: impl Iterator<Item = A> + Send + 'static,
    mut work: impl FnMut(A) -> Result<B>,
    write: impl FnMut(B) -> Result<()> + Send,
) -> Result<()> {
    let (to_work, inputs) = sync_channel(0);
    let (to_write, outputs) = sync_channel(0);
    // Not a scoped thread: after an error it may be waiting on a pipe, and must not keep the program waiting too.
    let reader = thread::spawn(move || read.into_iter().try_for_each(|item| to_work.send(item)).is_ok());
    thread::scope(|scope| {
        let writer = scope.spawn(|| outputs.into_iter().try_for_each(write));
        let worked = inputs.iter().try_for_each(|item| {
            let result = work(item)?;
            to_write.send(result).map_err(|_| anyhow::anyhow!("the writer has stopped"))
        });
        drop(to_write);
        writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        worked
    })?;
    // A reader that panicked looks like one that finished, until it is joined.
    reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;
    use std::time::Duration;

    use super::*;

    #[test]
    fn reading_and_writing_go_on_while_an_item_is_worked_on() {
        let (tell_read, was_read) = channel();
        let (tell_written, was_written) = channel();
        let patience = Duration::from_secs(30);
        let work = |item: u32| {
            if item == 1 {
                while was_read.recv_timeout(patience)? != 2 {}
                assert_eq!(was_written.recv_timeout(patience)?, 0);
            }
            Ok(item * 10)
        };
        let read = (0..3).inspect(move |&item| tell_read.send(item).unwrap());
        overlap(read, work, |item| Ok(tell_written.send(item)?)).unwrap();
        assert_eq!(was_written.try_iter().collect::<Vec<_>>(), [10, 20]);
    }

    #[test]
    fn the_writers_error_stops_an_endless_input() {
        let error = overlap(0_u64.., Ok, |_| anyhow::bail!("disk full")).unwrap_err();
        assert_eq!(error.to_string(), "disk full");
    }
}
