//! Defrag of large collections.

use mortise_engine::disk::SimulatedDisk;
use mortise_engine::{Allocator, AllocatorUsage, Config, Engine, ManualClock};

use crate::{Rig, START};

/// It reports no fragmentation, so only `MEMORY PURGE` starts a pass.
struct Unfragmented;

impl Allocator for Unfragmented {
    fn name(&self) -> String {
        "unfragmented".into()
    }

    fn usage(&self) -> AllocatorUsage {
        AllocatorUsage::default()
    }

    fn purge(&self) {}
}

fn rig() -> Rig {
    let mut config = Config::default();
    config.set_allocator(&Unfragmented);
    let directives = [
        ("dir", "/data"),
        ("save", ""),
        ("enable-debug-command", "yes"),
        ("hash-encoding", "packed"),
        ("set-encoding", "roaring"),
        ("zset-encoding", "btree"),
        ("list-encoding", "chunktree"),
        ("stream-encoding", "blocks"),
        // Chunks of whole pages would not need to move.
        ("list-max-listpack-size", "20"),
        ("stream-node-max-entries", "20"),
    ];
    directives
        .iter()
        .for_each(|(name, value)| config.set(name, value).unwrap());
    let clock = ManualClock::new(START);
    let builder = Engine::builder()
        .config(config)
        .seed(1)
        .clock(clock.clone());
    Rig {
        engine: builder.disk(SimulatedDisk::new(1)).build().unwrap(),
        clock,
    }
}

#[test]
fn the_parts_of_a_large_collection_move_in_short_steps_while_it_changes() {
    let (long, short) = ("x".repeat(300), "x".repeat(30));
    let writes = [
        format!("HSET k # {long}"),
        format!("HSETEX k EX 900 FIELDS 1 {short}# {long}"),
        format!("SADD k {long}#"),
        format!("ZADD k # {short}#"),
        format!("RPUSH k {long}"),
        format!("XADD k * f {short}{short}"),
        "XGROUP CREATE k #0 0 MKSTREAM; XGROUP CREATECONSUMER k #0 c".into(),
        "XADD k IDMP # m MAXLEN 1 * f v".into(),
    ];
    for write in writes {
        let mut rigs = [rig(), rig()];
        let mut count = 0;
        let mut write_to_both = |rigs: &mut [Rig; 2]| {
            count += 1;
            rigs.iter_mut()
                .for_each(|rig| rig.run_all(&write.replace('#', &count.to_string())));
        };
        while rigs[0].run("MEMORY USAGE k").parse().unwrap_or(0) < 1_500_000 {
            (0..200).for_each(|_| write_to_both(&mut rigs));
        }
        rigs[0].run_all("MEMORY PURGE");
        let mut moved = 0;
        while rigs[0].engine.tick(&mut ()).is_zero() {
            let total = rigs[0].number("active_defrag_bytes");
            assert!(
                total - moved < 450_000,
                "{write}: {} bytes in one tick",
                total - moved
            );
            moved = total;
            write_to_both(&mut rigs);
        }
        let [moved_rig, control] = &mut rigs;
        assert!(
            moved_rig.number("active_defrag_bytes") > 750_000,
            "{write}: {moved}"
        );
        assert_eq!(
            moved_rig.run("MEMORY USAGE k"),
            control.run("MEMORY USAGE k"),
            "{write}"
        );
        assert!(
            moved_rig.value("DUMP k") == control.value("DUMP k"),
            "{write}"
        );
    }
}
