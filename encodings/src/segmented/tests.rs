use std::collections::BTreeSet;

use super::*;
use crate::random::HashSeed;

/// Entries that are plain numbers. The summary counts them.
struct Numbers(fn(usize) -> u64);

const MIXED: Numbers = Numbers(|number| HashSeed(1).hash(&number.to_le_bytes()));

impl Entries for Numbers {
    type Summary = usize;

    fn hash(&self, handle: Handle) -> u64 {
        self.0(handle.bits())
    }

    fn summarize(&self, count: &mut usize, _: Handle) {
        *count += 1;
    }
}

impl Numbers {
    fn find(&self, table: &NarrowTable<usize>, number: usize) -> Option<Slot> {
        table.find(self.0(number), |handle| handle.bits() == number)
    }

    fn insert(&self, table: &mut NarrowTable<usize>, number: usize) {
        let slot = table.insert(self.0(number), Handle::new(number), self);
        *table.summary_mut(slot.group()) += 1;
    }

    fn remove(&self, table: &mut NarrowTable<usize>, number: usize) {
        let slot = self.find(table, number).unwrap();
        *table.summary_mut(slot.group()) -= 1;
        assert_eq!(table.remove(slot, self.0(number), self).bits(), number);
    }

    fn table(&self, numbers: std::ops::Range<usize>) -> NarrowTable<usize> {
        let mut table = NarrowTable::default();
        numbers.for_each(|number| self.insert(&mut table, number));
        table
    }

    fn check(&self, table: &NarrowTable<usize>) {
        table.validate(self).unwrap();
        for group in 0..table.groups() {
            assert_eq!(*table.summary(group), table.group_handles(group).count());
        }
    }
}

#[test]
fn it_grows_and_shrinks_back_to_nothing_whatever_the_hashes() {
    let in_scan_order = Numbers(|number| (number as u64) << 50 | number as u64);
    let all_alike = Numbers(|_| 42);
    for (numbers, count) in [(MIXED, 20_000), (in_scan_order, 10_000), (all_alike, 1200)] {
        let mut table = numbers.table(0..count);
        numbers.check(&table);
        assert!(table.heap_bytes() < 5 << 20);
        for number in 0..count {
            numbers.remove(&mut table, number);
            assert_eq!(numbers.find(&table, number), None);
            if number % (count / 4) == 0 || count - number < 3 {
                numbers.check(&table);
            }
        }
        assert_eq!(table.heap_bytes(), 0);
    }
}

#[test]
fn memory_follows_the_number_of_handles() {
    let mut table = MIXED.table(0..50_000);
    assert!(table.heap_bytes() < 50_000 * 18);
    (500..50_000).for_each(|number| MIXED.remove(&mut table, number));
    assert!(table.heap_bytes() < 500 * 50);
}

#[test]
fn a_scan_visits_each_handle_once_while_the_table_swells_and_shrinks() {
    const STAYING: usize = 300;
    let mut table = MIXED.table(0..STAYING);
    let (mut cursor, mut seen, mut top) = (Cursor::START, BTreeSet::new(), STAYING);
    for step in 0.. {
        cursor = table.scan(cursor, &MIXED, |handle| assert!(seen.insert(handle.bits())));
        if cursor == Cursor::START {
            assert!(step > 40);
            break;
        }
        if step / 10 % 2 == 0 {
            (top..top + 400).for_each(|number| MIXED.insert(&mut table, number));
            top += 400;
        } else {
            top -= 400;
            (top..top + 400).for_each(|number| MIXED.remove(&mut table, number));
        }
    }
    assert!((0..STAYING).all(|number| seen.contains(&number)));
}

#[test]
fn random_picks_are_even() {
    let (table, mut rng) = (MIXED.table(0..1000), Rng::new(3));
    let mut picks = [0; 1000];
    (0..100_000).for_each(|_| picks[table.random(&mut rng).unwrap().bits()] += 1);
    assert!(picks.iter().all(|count| (55..150).contains(count)));
}

#[test]
fn a_copy_holds_the_mapped_handles() {
    const TOP_BIT: usize = 1 << 33;
    let copy = MIXED
        .table(0..2000)
        .clone_with(|handle| Handle::new(handle.bits() | TOP_BIT));
    Numbers(|number| MIXED.0(number ^ TOP_BIT)).check(&copy);
    assert_eq!(
        copy.handles().map(Handle::bits).collect::<BTreeSet<_>>(),
        (TOP_BIT..TOP_BIT + 2000).collect()
    );
}

#[test]
fn piles_make_a_sound_table_and_leave_the_hashes_that_repeat() {
    let twins = Numbers(|number| HashSeed(1).hash(&(number % 150_000).to_le_bytes()));
    let (mut table, mut piles) = (NarrowTable::default(), Piles::default());
    (0..150_010).for_each(|number| piles.push(twins.0(number), Handle::new(number)));
    table.take_piles(&mut piles, &twins);
    table.validate(&twins).unwrap();
    let left: Vec<_> = piles.drain().map(|(_, handle)| handle.bits()).collect();
    assert_eq!((table.len(), left.len()), (150_000, 10));
    assert_eq!(
        (0..table.groups())
            .map(|group| table.summary(group))
            .sum::<usize>(),
        150_000
    );
    (0..150_010)
        .filter(|number| !left.contains(number))
        .for_each(|number| twins.remove(&mut table, number));
    assert_eq!(table.heap_bytes(), 0);
}

/// Half of the numbers are in one part, and the others in a thousand.
const PARTED: Numbers = Numbers(|number| {
    in_part(
        MIXED.0(number),
        if number % 2 == 0 {
            7
        } else {
            (number % 2000 * 8) as u16
        },
    )
});

#[test]
fn parts_are_counted_listed_and_scanned_while_they_come_and_go() {
    let mut table = NarrowTable::in_parts();
    (0..30_000).for_each(|number| PARTED.insert(&mut table, number));
    PARTED.check(&table);
    assert_eq!([0, 7, 8].map(|part| table.part_len(part)), [0, 15_000, 15]);
    let listed: BTreeSet<_> = table.part_handles(8).map(Handle::bits).collect();
    assert_eq!(listed, (1..30_000).step_by(2000).collect());

    let (mut cursor, mut seen, mut doomed) = (Cursor::START, Vec::new(), 1000..30_000);
    loop {
        cursor = table.scan(cursor, &PARTED, |handle| seen.push(handle.bits()));
        assert!(cursor.0 < 1 << 53, "some clients keep a cursor in a double");
        doomed
            .by_ref()
            .take(20)
            .for_each(|number| PARTED.remove(&mut table, number));
        if cursor == Cursor::START {
            break;
        }
    }
    seen.sort_unstable();
    assert!(
        seen.iter().copied().take(1000).eq(0..1000) && seen.is_sorted_by(|one, next| one < next)
    );
    doomed.for_each(|number| PARTED.remove(&mut table, number));
    PARTED.check(&table);
    assert_eq!(table.groups(), 500 + table.segments.of_part(7).count());
    (0..1000).for_each(|number| PARTED.remove(&mut table, number));
    assert!(table.groups() == 0 && table.segments.is_in_parts());
    PARTED.check(&table);
}

#[test]
fn parts_are_built_in_bulk() {
    let (mut table, mut piles) = (NarrowTable::in_parts(), Piles::default());
    (0..110_000).for_each(|number| piles.push(PARTED.0(number), Handle::new(number)));
    table.take_piles(&mut piles, &PARTED);
    assert!(piles.is_empty());
    PARTED.check(&table);
    assert!((0..110_000).all(|number| PARTED.find(&table, number).is_some()));
    assert_eq!([0, 7, 8].map(|part| table.part_len(part)), [0, 55_000, 55]);
}
