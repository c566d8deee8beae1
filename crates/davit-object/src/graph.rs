//! The one walk through dependencies.

use std::collections::HashSet;
use std::hash::Hash;

/// The `roots` and all that they need, each after what it needs. An edge that closes a cycle is passed over.
pub fn dependencies_first<T: Copy + Eq + Hash>(
    roots: impl IntoIterator<Item = T>,
    needs: impl Fn(T) -> Vec<T>,
) -> Vec<T> {
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    // A stack of its own, since a chain of dependencies may be long.
    let mut path = vec![(None, Vec::from_iter(roots).into_iter())];
    while let Some((current, remaining)) = path.last_mut() {
        if let Some(next) = remaining.find(|next| seen.insert(*next)) {
            path.push((Some(next), needs(next).into_iter()));
        } else {
            order.extend(*current);
            path.pop();
        }
    }
    order
}
