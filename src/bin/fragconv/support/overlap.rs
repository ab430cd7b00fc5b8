//! Keeps the GPU busy: while it works on one item, a thread reads the next and another writes the last.

use std::sync::mpsc::sync_channel;
use std::thread;

use anyhow::Result;

/// Passes each item of `read` through `work` and then `write`, in order, and stops at the first error.
///
/// `work` runs on the calling thread, which owns the GL context. It submits an item, and returns what collects it. If
/// the next item has been read, that is submitted in between. The channels hold nothing, so memory stays flat.
pub fn overlap<A: Send + 'static, B: Send, Collect: FnOnce() -> Result<B>>(
    read: impl Iterator<Item = A> + Send + 'static,
    mut work: impl FnMut(A) -> Result<Collect>,
    write: impl FnMut(B) -> Result<()> + Send,
) -> Result<()> {
    let (to_work, inputs) = sync_channel(0);
    let (to_write, outputs) = sync_channel(0);
    // Not a scoped thread: after an error it may be waiting on a pipe, and must not keep the program waiting too.
    let reader = thread::spawn(move || read.into_iter().try_for_each(|item| to_work.send(item)).is_ok());
    thread::scope(|scope| {
        let writer = scope.spawn(|| outputs.into_iter().try_for_each(write));
        let mut pump = || {
            let mut ahead = None;
            while let Some(collect) = ahead.take().or_else(|| inputs.recv().ok().map(&mut work)) {
                let collect = collect?;
                ahead = inputs.try_recv().ok().map(&mut work);
                to_write.send(collect()?).map_err(|_| anyhow::anyhow!("the writer has stopped"))?;
            }
            anyhow::Ok(())
        };
        let worked = pump();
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

    use anyhow::Context;

    use super::*;

    #[test]
    fn reading_and_writing_go_on_while_an_item_is_worked_on() {
        let (tell_read, was_read) = channel();
        let (tell_written, was_written) = channel();
        let patience = Duration::from_secs(30);
        let work = |item: u32| {
            if item == 1 {
                while was_read.recv_timeout(patience)? != 2 {}
            }
            let was_written = &was_written;
            Ok(move || {
                if item == 1 {
                    assert_eq!(was_written.recv_timeout(patience)?, 0);
                }
                Ok(item * 10)
            })
        };
        let read = (0..3).inspect(move |&item| tell_read.send(item).unwrap());
        overlap(read, work, |item| Ok(tell_written.send(item)?)).unwrap();
        assert_eq!(was_written.try_iter().collect::<Vec<_>>(), [10, 20]);
    }

    #[test]
    fn an_item_is_written_even_if_the_next_waits_for_that_or_fails() {
        let (tell_written, was_written) = channel();
        let read = (0..3).inspect(move |&item| assert!(item != 1 || was_written.recv() == Ok(0)));
        let (work, mut written) = (|item: u32| (item < 2).then_some(move || Ok(item)).context("bad frame"), Vec::new());
        let write = |item| {
            written.push(item);
            _ = tell_written.send(item);
            Ok(())
        };
        assert_eq!(overlap(read, work, write).unwrap_err().to_string(), "bad frame");
        assert_eq!(written, [0, 1]);
    }

    #[test]
    fn the_writers_error_stops_an_endless_input() {
        let error = overlap(0_u64.., |item| Ok(move || Ok(item)), |_| anyhow::bail!("disk full")).unwrap_err();
        assert_eq!(error.to_string(), "disk full");
    }
}
