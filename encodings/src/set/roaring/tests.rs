use std::collections::BTreeSet;

use super::container::Container;
use super::*;
use crate::conformance::freed_by;
use crate::item::IntBuffer;

const BLOCK: i64 = 1 << 16;

fn insert(set: &mut Roaring, number: i64) -> bool {
    set.insert(IntBuffer::default().format(number), &Settings::default())
        .unwrap()
}

fn remove(set: &mut Roaring, number: i64) -> bool {
    set.remove(IntBuffer::default().format(number))
}

fn set_of(numbers: impl IntoIterator<Item = i64>) -> Roaring {
    let mut set = Roaring::new(HashSeed(1));
    numbers
        .into_iter()
        .for_each(|number| _ = insert(&mut set, number));
    set
}

fn forms(set: &Roaring) -> Vec<&'static str> {
    set.validate().unwrap();
    let form = |container: &Container| match container {
        Container::Run(_) => "run",
        Container::Array(..) => "array",
        Container::Bitmap(..) => "bitmap",
    };
    set.integers
        .iter()
        .flat_map(|integers| integers.containers())
        .map(form)
        .collect()
}

#[test]
fn a_block_changes_its_form_as_it_fills_and_empties() {
    for first in [0, -BLOCK, i64::MIN, i64::MAX - BLOCK + 1] {
        let (mut set, member) = (set_of([]), |position: i64| first + position * 7919 % BLOCK);
        for (len, form) in [
            (31, "run"),
            (32, "array"),
            (4096, "array"),
            (4097, "bitmap"),
            (BLOCK, "bitmap"),
        ] {
            (set.len() as i64..len)
                .for_each(|position| assert!(insert(&mut set, member(position))));
            assert_eq!(forms(&set), [form]);
        }
        for (len, form) in [
            (3585, "bitmap"),
            (3584, "array"),
            (13, "array"),
            (12, "run"),
        ] {
            (len..set.len() as i64)
                .for_each(|position| assert!(remove(&mut set, member(position))));
            assert_eq!(forms(&set), [form]);
        }
        (0..12).for_each(|position| assert!(remove(&mut set, member(position))));
        assert_eq!(set.heap_bytes(), set_of([]).heap_bytes());
    }
}

#[test]
fn a_dense_block_leaves_its_run_and_comes_back() {
    let mut set = set_of([-1, BLOCK].into_iter().chain(0..40));
    assert_eq!(forms(&set), ["run", "array", "run"]);
    (0..30).for_each(|number| assert!(remove(&mut set, number)));
    assert_eq!(forms(&set), ["run"]);
}

/// An integer near one of a few centres, at a distance of any order of magnitude.
fn clustered(rng: &mut Rng) -> i64 {
    let centre = [0, 5 * BLOCK, -1 << 48, 1 << 48, i64::MAX][rng.below(5)];
    centre.wrapping_add(rng.bits() as i64 >> [0, 36, 40, 43, 46, 50, 50, 50, 50][rng.below(9)])
}

#[test]
fn it_follows_a_sorted_set_through_every_density() {
    let (mut set, mut model, mut rng) = (set_of([]), BTreeSet::new(), Rng::new(1));
    let mut seen = BTreeSet::new();
    for step in 0..480_000 {
        let number = clustered(&mut rng);
        assert_eq!(
            set.contains(IntBuffer::default().format(number)),
            model.contains(&number)
        );
        if rng.below(20) < [19, 1][step / 120_000 % 2] {
            assert_eq!(insert(&mut set, number), model.insert(number));
        } else {
            let number = model
                .range(number..)
                .next()
                .filter(|_| step % 8 > 0)
                .map_or(number, |&next| next);
            assert_eq!(remove(&mut set, number), model.remove(&number));
        }
        if step % 20_000 == 1000 {
            seen.extend(forms(&set));
            let integers = set.integers.as_ref().unwrap();
            assert_eq!(integers.len(), model.len());
            for (rank, &number) in model.iter().enumerate().step_by(7) {
                assert_eq!(
                    (integers.get(rank), integers.rank(number)),
                    (Some(number), rank)
                );
            }
        }
    }
    assert_eq!(seen.len(), 3);
    assert_eq!(set.heap_bytes(), freed_by(set));
}

#[test]
fn a_scan_takes_short_steps_with_cursors_that_fit_a_double() {
    let mut rng = Rng::new(2);
    let mut set = set_of(
        (0..60_000)
            .map(|_| clustered(&mut rng))
            .chain([i64::MIN, i64::MAX]),
    );
    (0..500)
        .for_each(|word| _ = set.insert(format!("word:{word}").as_bytes(), &Settings::default()));
    let (mut cursor, mut visited) = (Cursor::START, BTreeSet::new());
    loop {
        let before = visited.len();
        cursor = set.scan(cursor, &mut |member| {
            assert!(visited.insert(member.to_vec()))
        });
        assert!(cursor.0 < 1 << 53 && visited.len() - before <= STEP + 4096);
        if cursor == Cursor::START {
            break;
        }
    }
    assert_eq!(visited.len(), set.len());
}

#[test]
fn a_scan_ends_though_a_counter_outruns_it() {
    let (mut set, mut cursor) = (set_of(0..10 * STEP as i64), Cursor::START);
    for _ in 0..10 {
        cursor = set.scan(cursor, &mut |_| {});
        (set.len()..set.len() + 2 * STEP)
            .for_each(|number| assert!(insert(&mut set, number as i64)));
    }
    assert_eq!(cursor, Cursor::START);
}

#[test]
fn a_cursor_that_a_client_made_up_visits_only_members() {
    let set = set_of([i64::MIN, -1, 0, i64::MAX].into_iter().chain(100..5000));
    let edges = [i64::MIN, -1 << 48, 0, 1 << 48, i64::MAX]
        .map(|number| Cursor::from(Position::of(number)).0);
    for edge in (0..64).map(|bit| 1 << bit).chain(edges).chain([0]) {
        for cursor in (-2..=2).map(|distance| Cursor(edge.wrapping_add_signed(distance))) {
            set.scan(cursor, &mut |member| {
                assert!(set.contains(&member.to_vec()));
                assert_eq!(set.has_passed(cursor, &member.to_vec()), Some(false));
            });
        }
    }
}

#[test]
fn picks_are_fair_between_the_forms_and_the_words() {
    let mut set = set_of(
        (0..5000)
            .chain(BLOCK..BLOCK + 2500)
            .chain((2..1502).map(|block| block * BLOCK)),
    );
    (0..1000)
        .for_each(|word| _ = set.insert(format!("word:{word}").as_bytes(), &Settings::default()));
    let (mut rng, mut counts) = (Rng::new(3), [0_usize; 4]);
    for _ in 0..10_000 {
        set.random(&mut rng, &mut |member| {
            counts[member
                .to_int()
                .map_or(3, |number| (number / BLOCK).min(2) as usize)] += 1;
        });
    }
    assert!(
        counts
            .iter()
            .zip([5000, 2500, 1500, 1000])
            .all(|(count, fair)| count.abs_diff(fair) < 200)
    );
}
