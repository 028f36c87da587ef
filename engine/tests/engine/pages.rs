//! A large value that is changed during a snapshot is copied a page at a time.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

use mortise_engine::disk::SimulatedDisk;
use mortise_engine::encodings::conformance::CountingAllocator;
use mortise_engine::{Turn, Value};
use mortise_persistence::resp::{Requests, write_command};

use crate::Rig;

const PAGED: &[(&str, &str)] = &[("string-encoding", "paged")];
const PAGE: usize = 64 << 10;
const LEN: usize = 32 * PAGE;

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

/// The kit's allocator, with a count of what each thread asks for.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the kit's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { CountingAllocator.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { CountingAllocator.dealloc(start, layout) }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + size);
        // SAFETY: the caller keeps the same contract.
        unsafe { CountingAllocator.realloc(start, layout, size) }
    }
}

/// The whole pages' worth of memory that some commands allocate, whether or not they keep it. They are served as a
/// client's are, so the simulated disk gets no turn, and a snapshot goes on holding what it has been given.
fn pages_allocated(rig: &mut Rig, lines: &str) -> usize {
    let (mut input, mut requests, mut output) = (Vec::new(), Requests::default(), Vec::new());
    lines
        .split("; ")
        .for_each(|line| write_command(&mut input, &line.split(' ').collect::<Vec<_>>()));
    requests.parse(&mut input, usize::MAX).unwrap();
    let (session, before) = (rig.engine.open_session(), ALLOCATED.get());
    let mut turns = [Turn::new(
        session,
        &input,
        &requests,
        0,
        &mut output,
        usize::MAX,
    )];
    rig.engine.reception().serve(&mut turns, &mut ());
    let pages = (ALLOCATED.get() - before) / PAGE;
    assert!(
        turns[0].next_request() == requests.len() && !output.contains(&b'-'),
        "{lines}"
    );
    pages
}

/// An engine with one string under four names, each of which got it another way.
fn with_strings(disk: &SimulatedDisk, directives: &[(&str, &str)]) -> Rig {
    let text = "0".repeat(LEN);
    Rig::open(disk, directives)
        .unwrap()
        .run_all(&format!("SET loaded {text}; SAVE"));
    let mut rig = Rig::open(disk, directives).unwrap();
    rig.run_all(&format!("SET set {text}; SETRANGE edited 0 {text}"));
    let Value::Bulk(dump) = rig.value("DUMP edited") else {
        panic!()
    };
    _ = rig
        .engine
        .execute(&[&b"RESTORE"[..], b"restored", b"0", &dump]);
    rig
}

#[test]
fn a_write_during_a_save_copies_one_page_and_the_file_has_the_instant() {
    for key in ["edited", "set", "restored", "loaded"] {
        let disk = SimulatedDisk::new(0);
        let mut rig = with_strings(&disk, PAGED);
        let instant = rig.digest();
        pages_allocated(&mut rig, "BGSAVE");
        assert_eq!(
            pages_allocated(&mut rig, &format!("SETBIT {key} {} 1", 8 * 5 * PAGE)),
            1,
            "{key}"
        );
        assert_eq!(
            pages_allocated(&mut rig, &format!("SETBIT {key} {} 1", 8 * 5 * PAGE + 1)),
            0,
            "{key}"
        );
        assert_eq!(
            pages_allocated(&mut rig, &format!("SETRANGE {key} {} ab", PAGE - 1)),
            2,
            "{key}"
        );
        assert_eq!(
            pages_allocated(
                &mut rig,
                &format!("BITCOUNT {key}; BITPOS {key} 1; DIGEST {key}")
            ),
            0
        );
        assert_eq!(
            rig.run(&format!("GETRANGE {key} {} {}", PAGE - 2, PAGE + 1)),
            "\"0ab0\""
        );
        assert_eq!(
            rig.run(&format!("BITCOUNT {key}")),
            (2 * LEN + 4).to_string()
        );
        rig.finish_saving();
        assert_eq!(
            Rig::open(&disk.after_power_cut(), &[]).unwrap().digest(),
            instant,
            "{key}"
        );
    }
}

#[test]
fn a_raw_string_is_copied_whole() {
    let mut rig = with_strings(&SimulatedDisk::new(0), &[("string-encoding", "raw")]);
    pages_allocated(&mut rig, "BGSAVE");
    assert_eq!(pages_allocated(&mut rig, "SETBIT edited 0 1"), LEN / PAGE);
}

#[test]
fn writes_after_a_save_give_the_copied_pages_back() {
    let mut rig = with_strings(&SimulatedDisk::new(0), PAGED);
    assert_eq!(pages_allocated(&mut rig, "SETBIT set 0 1"), 0);
    let usage = rig.run("MEMORY USAGE set");
    pages_allocated(
        &mut rig,
        &format!("BGSAVE; SETRANGE set {} {}", 3 * PAGE, "x".repeat(4 * PAGE)),
    );
    assert_ne!(rig.run("MEMORY USAGE set"), usage);
    rig.finish_saving();
    let digest = rig.digest();
    rig.run_all("SETBIT set 0 0; SETBIT set 0 1");
    assert_eq!((rig.run("MEMORY USAGE set"), rig.digest()), (usage, digest));
}

#[test]
fn a_write_during_a_save_copies_little_of_any_side_structure() {
    // What makes the value, what makes it grow, and the write.
    let cases = [
        (
            "XGROUP CREATE k g 0 MKSTREAM",
            "XADD k #-0 f v; XREADGROUP GROUP g c STREAMS k >",
            "XACK k g 7",
        ),
        (
            "XGROUP CREATE k g 0 MKSTREAM",
            "XGROUP CREATECONSUMER k g c#",
            "XGROUP DELCONSUMER k g c7",
        ),
        (
            "PING",
            "XGROUP CREATE k g# 0 MKSTREAM",
            "XGROUP DESTROY k g7",
        ),
        (
            "PING",
            "XADD k IDMP p# message * f v",
            "XCFGSET k IDMP-MAXSIZE 5",
        ),
        (
            "PING",
            "HSETEX k EX 900 FIELDS 1 a_field_with_a_rather_long_name_# v",
            "HSET k field v",
        ),
        ("BF.RESERVE k 0.01 2000000", "PING", "BF.ADD k item"),
    ];
    let directives = [("string-encoding", "paged"), ("stream-encoding", "blocks")];
    for (create, grow, write) in cases {
        let mut rig = Rig::open(&SimulatedDisk::new(0), &directives).unwrap();
        rig.run_all(create);
        let mut numbers = 1..;
        while rig.number("used_memory_dataset") < LEN {
            for number in numbers.by_ref().take(500) {
                rig.run_all(&grow.replace('#', &number.to_string()));
            }
        }
        pages_allocated(&mut rig, "BGSAVE");
        // Each of a filter's eight probes may copy a page.
        let most = if write.starts_with("BF") { 8 } else { 1 };
        assert!(pages_allocated(&mut rig, write) <= most, "{write}");
    }
}
