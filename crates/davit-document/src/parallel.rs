//! Spreads the work on a large project over the cores.

use std::sync::mpsc::sync_channel;

/// Fewer items are not worth a thread.
const SHARE: usize = 256;
/// Batches that a producer may be ahead of its consumer.
const LEAD: usize = 8;

pub fn map_in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let threads = if items.len() > SHARE { std::thread::available_parallelism().map_or(1, usize::from) } else { 1 };
    let mut shares = items.chunks(items.len().div_ceil(threads).max(SHARE));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let others: Vec<_> = shares.map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<R>>())).collect();
        let mut results: Vec<R> = own.iter().map(&work).collect();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}

/// Produces items on another thread while `consume` takes them, until it fails.
pub(crate) fn in_pipeline<I: Iterator<Item: Send>, E>(
    produce: impl FnOnce() -> I + Send,
    consume: impl FnMut(I::Item) -> Result<(), E>,
) -> Result<(), E> {
    let (sender, batches) = sync_channel::<Vec<I::Item>>(LEAD);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut items = produce().fuse();
            let batches = std::iter::repeat_with(|| Vec::from_iter(items.by_ref().take(4 * SHARE)));
            batches.take_while(|batch| !batch.is_empty()).try_for_each(|batch| sender.send(batch).ok())
        });
        batches.into_iter().flatten().try_for_each(consume)
    })
}
