//! Spreads the work on a large project over the cores.

/// Fewer items are not worth a thread.
const SHARE: usize = 256;

pub(crate) fn map_in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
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
