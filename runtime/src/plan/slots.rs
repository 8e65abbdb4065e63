//! Assigns buffers whose lifetimes do not overlap to the same slot.

use std::cmp::Reverse;
use std::ops::Range;

/// The lifetimes of the buffers of one job, in the order that they begin and end.
#[derive(Default)]
pub(crate) struct Slots {
    tenants: Vec<Tenant>,
    clock: usize,
    live: u64,
    peak: u64,
}

struct Tenant {
    size: u64,
    life: Range<usize>,
}

/// A shader cannot read and write one buffer, so each slot is a buffer of its own.
pub(crate) struct Assignment {
    pub slot_of_tenant: Vec<usize>,
    /// Of each slot, the largest first.
    pub sizes: Vec<u64>,
}

impl Slots {
    /// Starts the life of a buffer, and gives its number as a tenant.
    pub fn take(&mut self, size: u64) -> usize {
        self.tenants.push(Tenant { size, life: self.clock..usize::MAX });
        self.live += size;
        self.peak = self.peak.max(self.live);
        self.tenants.len() - 1
    }

    pub fn release(&mut self, tenant: usize) {
        let Tenant { size, life } = &mut self.tenants[tenant];
        if life.end == usize::MAX {
            self.clock += 1;
            life.end = self.clock;
            self.live -= *size;
        }
    }

    /// The most bytes that are alive at once, which no assignment can do without.
    pub fn peak(&self) -> u64 {
        self.peak
    }

    /// Gives each tenant, from the largest down, the first slot that is free for all its life.
    ///
    /// Only comparisons decide, so scaling all sizes alike keeps the assignment and its bind groups.
    pub fn assign(&self) -> Assignment {
        let mut order: Vec<usize> = (0..self.tenants.len()).collect();
        order.sort_by_key(|&tenant| Reverse(self.tenants[tenant].size));
        let mut assignment = Assignment { slot_of_tenant: vec![0; order.len()], sizes: Vec::new() };
        let mut calendar = Calendar::default();
        for tenant in order {
            let Tenant { size, life } = &self.tenants[tenant];
            let slot = calendar.book(life);
            assignment.sizes.extend((slot == assignment.sizes.len()).then_some(size));
            assignment.slot_of_tenant[tenant] = slot;
        }
        assignment
    }
}

/// When each slot is taken.
#[derive(Default)]
struct Calendar {
    /// Sorted, for each slot.
    bookings: Vec<Vec<Range<usize>>>,
    /// So many slots from the first are all taken throughout `rush`. Skipping them keeps the
    /// search short when thousands of buffers are alive together.
    crowded: usize,
    rush: Range<usize>,
}

impl Calendar {
    /// Takes the first slot that is free throughout `life`.
    fn book(&mut self, life: &Range<usize>) -> usize {
        self.rush = overlap(&self.rush, life);
        if self.rush.is_empty() {
            (self.crowded, self.rush) = (0, life.clone());
        }
        let mut slot = self.crowded;
        loop {
            if slot == self.bookings.len() {
                self.bookings.push(Vec::new());
            }
            let booked = &mut self.bookings[slot];
            let next = booked.partition_point(|other| other.end <= life.start);
            let Some(other) = booked.get(next).filter(|other| other.start < life.end) else {
                booked.insert(next, life.clone());
                return slot;
            };
            let shared = overlap(&self.rush, other);
            if slot == self.crowded && !shared.is_empty() {
                (self.crowded, self.rush) = (slot + 1, shared);
            }
            slot += 1;
        }
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each buffer is computed from the one before it.
    fn chain(sizes: &[u64]) -> Slots {
        let mut slots = Slots::default();
        let mut previous = slots.take(sizes[0]);
        for &size in &sizes[1..] {
            let next = slots.take(size);
            slots.release(std::mem::replace(&mut previous, next));
        }
        slots
    }

    #[test]
    fn a_chain_of_equal_sizes_needs_two_slots() {
        assert_eq!(chain(&[64; 5]).assign().sizes, [64, 64]);
    }

    #[test]
    fn large_buffers_share_a_slot_whatever_lies_between_them() {
        let slots = chain(&[400, 10, 10, 400]);
        assert_eq!((slots.peak(), slots.assign().sizes), (410, vec![400, 10, 10]));
        assert_eq!(chain(&[64, 256, 16, 128, 512]).assign().sizes, [512, 128, 16]);
    }

    #[test]
    fn crowds_reuse_their_slots() {
        let mut slots = Slots::default();
        for _ in 0..3 {
            let crowd: Vec<_> = (0..50_000).map(|_| slots.take(16)).collect();
            crowd.into_iter().for_each(|tenant| slots.release(tenant));
        }
        assert_eq!(slots.assign().sizes.len(), 50_000);
    }

    #[test]
    fn tenants_of_a_slot_fit_it_and_never_meet() {
        let (mut slots, mut alive) = (Slots::default(), Vec::new());
        for step in 0..600_u32 {
            let random = (step.wrapping_mul(step).wrapping_mul(0x9e37_79b9) >> 16) as usize;
            alive.push(slots.take(16 << (random % 7)));
            while alive.len() > random % 23 {
                slots.release(alive.swap_remove(random % alive.len()));
            }
        }
        let Assignment { slot_of_tenant, sizes } = slots.assign();
        let placed: Vec<_> = slots.tenants.iter().zip(slot_of_tenant).collect();
        for (position, &(tenant, slot)) in placed.iter().enumerate() {
            assert!(tenant.size <= sizes[slot]);
            let mut earlier = placed[..position].iter().filter(|other| other.1 == slot);
            assert!(earlier.all(|(other, _)| overlap(&other.life, &tenant.life).is_empty()));
        }
    }
}
