//! A list in which each name stands once.

use std::collections::HashMap;

/// Items by name. A later one replaces an earlier one in its place.
pub struct Named<T> {
    /// In the order in which their names first came.
    pub items: Vec<T>,
    places: HashMap<String, usize>,
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self { items: Vec::new(), places: HashMap::new() }
    }
}

impl<T> Named<T> {
    /// Returns whether `item` replaced an earlier one.
    pub fn put(&mut self, name: String, item: T) -> bool {
        let place = *self.places.entry(name).or_insert(self.items.len());
        let is_taken = place < self.items.len();
        if is_taken {
            self.items[place] = item
        } else {
            self.items.push(item)
        }
        is_taken
    }
}
