//! Shares something scarce among namespaces, so that no tenant can take all of it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use davit_document::Text;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) struct Turns {
    all: Arc<Semaphore>,
    per_namespace: usize,
    namespaces: Mutex<HashMap<Text, Weak<Semaphore>>>,
}

/// It lasts until it is dropped.
pub(crate) struct Turn {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Turns {
    pub(crate) fn new(all: usize, per_namespace: usize) -> Self {
        Turns { all: Arc::new(Semaphore::new(all)), per_namespace, namespaces: Mutex::default() }
    }

    fn of(&self, namespace: &str) -> Arc<Semaphore> {
        let mut namespaces = self.namespaces.lock().unwrap_or_else(PoisonError::into_inner);
        namespaces.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            let own = Arc::new(Semaphore::new(self.per_namespace));
            namespaces.retain(|_, other| other.strong_count() > 0);
            namespaces.insert(namespace.into(), Arc::downgrade(&own));
            own
        })
    }

    /// A namespace queues behind itself first, so it never has more than its share in the queue of all.
    pub(crate) async fn take(&self, namespace: &str) -> Turn {
        let own = self.of(namespace).acquire_owned().await.ok();
        Turn { _permits: [own, Arc::clone(&self.all).acquire_owned().await.ok()] }
    }

    /// None unless so much is free at once.
    pub(crate) fn try_take(&self, namespace: &str, amount: usize) -> Option<Turn> {
        let take = |semaphore: Arc<Semaphore>| semaphore.try_acquire_many_owned(amount.try_into().ok()?).ok();
        Some(Turn { _permits: [Some(take(self.of(namespace))?), Some(take(Arc::clone(&self.all))?)] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_gets_only_its_share_and_gives_it_back() {
        let turns = Turns::new(5, 3);
        let first = turns.try_take("a", 3);
        assert_eq!(
            [("a", 1), ("b", 3), ("b", 2)].map(|(name, amount)| turns.try_take(name, amount).is_some()),
            [false, false, true]
        );
        drop(first);
        assert!(turns.try_take("a", 3).is_some());
    }
}
