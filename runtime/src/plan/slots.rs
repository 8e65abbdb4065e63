//! Assigns buffers whose lifetimes do not overlap to the same slot.

/// The slots of one job. A shader cannot read and write one buffer, so each is a buffer of its own.
#[derive(Default)]
pub(super) struct Slots {
    sizes: Vec<u64>,
    free: Vec<usize>,
}

impl Slots {
    /// The smallest free slot that holds `size`, else the largest, enlarged.
    ///
    /// Only comparisons decide, so scaling all sizes alike keeps the assignment and its bind groups.
    pub fn take(&mut self, size: u64) -> usize {
        let misfit = |&position: &usize| {
            let own = self.sizes[self.free[position]];
            (own < size, own.abs_diff(size))
        };
        let Some(position) = (0..self.free.len()).min_by_key(misfit) else {
            self.sizes.push(size);
            return self.sizes.len() - 1;
        };
        let slot = self.free.swap_remove(position);
        self.sizes[slot] = self.sizes[slot].max(size);
        slot
    }

    pub fn release(&mut self, slot: usize) {
        self.free.push(slot);
    }

    pub fn into_sizes(self) -> Vec<u64> {
        self.sizes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_needs_two_slots() {
        let mut slots = Slots::default();
        let mut previous = slots.take(64);
        for size in [256, 16, 128, 512] {
            let next = slots.take(size);
            slots.release(std::mem::replace(&mut previous, next));
        }
        assert_eq!(slots.into_sizes(), [512, 256]);
    }
}
