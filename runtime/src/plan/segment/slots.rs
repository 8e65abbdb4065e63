//! Assigns buffers whose lifetimes do not overlap to the same slot.

use std::cmp::Reverse;
use std::ops::Range;

/// The buffers of one segment that live in slots, in the order that they begin and end.
#[derive(Default)]
pub(super) struct Tenants {
    sizes: Vec<u64>,
    lives: Vec<Range<usize>>,
    /// How many lives have ended.
    clock: usize,
}

/// The slot of each tenant. A shader cannot read and write one buffer, so each slot is a buffer of
/// its own.
#[derive(Default)]
pub(super) struct Assignment {
    pub slots: Vec<usize>,
    slot_count: usize,
    lives: Vec<Range<usize>>,
}

impl Tenants {
    /// Starts the life of a buffer, and gives its number as a tenant.
    pub fn admit(&mut self, size: u64) -> usize {
        self.sizes.push(size);
        self.lives.push(self.clock..usize::MAX);
        self.lives.len() - 1
    }

    pub fn release(&mut self, tenant: usize) {
        let life = &mut self.lives[tenant];
        if life.end == usize::MAX {
            self.clock += 1;
            life.end = self.clock;
        }
    }

    /// Gives each tenant, from the largest down, the first slot that is free for all its life.
    ///
    /// Only comparisons decide, so scaling all sizes alike keeps the assignment and its bind groups.
    pub fn assign(self) -> Assignment {
        let mut order: Vec<usize> = (0..self.sizes.len()).collect();
        order.sort_by_key(|&tenant| Reverse(self.sizes[tenant]));
        let (mut slots, mut calendar) = (vec![0; order.len()], Calendar::default());
        for tenant in order {
            slots[tenant] = calendar.book(&self.lives[tenant]);
        }
        Assignment { slots, slot_count: calendar.bookings.len(), lives: self.lives }
    }
}

impl Assignment {
    /// The bytes that each slot needs for tenants of these sizes.
    pub fn slot_sizes(&self, sizes: &[u64]) -> Vec<u64> {
        let mut largest = vec![0; self.slot_count];
        for (&slot, &size) in self.slots.iter().zip(sizes) {
            largest[slot] = size.max(largest[slot]);
        }
        largest
    }

    /// The most bytes that are alive at once, which no assignment can do without.
    pub fn peak(&self, sizes: &[u64]) -> u64 {
        let mut ends: Vec<_> = self.lives.iter().map(|life| life.end).zip(sizes).collect();
        ends.sort_unstable();
        let (mut ends, mut live, mut peak) = (ends.into_iter().peekable(), 0, 0);
        for (life, size) in self.lives.iter().zip(sizes) {
            while let Some((_, ended)) = ends.next_if(|&(end, _)| end <= life.start) {
                live -= ended;
            }
            live += size;
            peak = peak.max(live);
        }
        peak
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
    fn chain(sizes: &[u64]) -> Assignment {
        let mut tenants = Tenants::default();
        let mut previous = tenants.admit(sizes[0]);
        for &size in &sizes[1..] {
            let next = tenants.admit(size);
            tenants.release(std::mem::replace(&mut previous, next));
        }
        tenants.assign()
    }

    #[test]
    fn large_buffers_share_a_slot_whatever_lies_between_them() {
        let cases: [(&[u64], &[u64], u64); 3] = [
            (&[64; 5], &[64, 64], 128),
            (&[400, 10, 10, 400], &[400, 10, 10], 410),
            (&[64, 256, 16, 128, 512], &[512, 128, 16], 640),
        ];
        for (sizes, slots, peak) in cases {
            assert_eq!(chain(sizes).slot_sizes(sizes), slots);
            assert_eq!(chain(sizes).peak(sizes), peak);
        }
    }

    #[test]
    fn crowds_reuse_their_slots() {
        let mut tenants = Tenants::default();
        for _ in 0..3 {
            let crowd: Vec<_> = (0..50_000).map(|_| tenants.admit(16)).collect();
            crowd.into_iter().for_each(|tenant| tenants.release(tenant));
        }
        assert_eq!(tenants.assign().slot_count, 50_000);
    }

    #[test]
    fn tenants_of_a_slot_never_meet() {
        let (mut tenants, mut alive) = (Tenants::default(), Vec::new());
        for step in 0..600_u32 {
            let random = (step.wrapping_mul(step).wrapping_mul(0x9e37_79b9) >> 16) as usize;
            alive.push(tenants.admit(16 << (random % 7)));
            while alive.len() > random % 23 {
                tenants.release(alive.swap_remove(random % alive.len()));
            }
        }
        let Assignment { slots, lives, .. } = tenants.assign();
        let placed: Vec<_> = lives.iter().zip(slots).collect();
        for (position, &(life, slot)) in placed.iter().enumerate() {
            let mut earlier = placed[..position].iter().filter(|other| other.1 == slot);
            assert!(earlier.all(|(other, _)| overlap(other, life).is_empty()));
        }
    }
}
