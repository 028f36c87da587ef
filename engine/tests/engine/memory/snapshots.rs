//! A snapshot copies a large value in pieces, whatever its type.

use mortise_engine::Value;
use mortise_engine::disk::SimulatedDisk;

use crate::Rig;

#[test]
fn a_large_bloom_filter_comes_back_whole_and_a_sparse_one_stays_small() {
    // A dense one is not compressed.
    for (format, is_dense) in [("rdb", false), ("rdb", true), ("image", true)] {
        let disk = SimulatedDisk::new(1);
        let directives = [("snapshot-format", format)];
        let mut rig = Rig::open(&disk, &directives).unwrap();
        rig.run_all("BF.RESERVE k 0.01 1000000; BF.MADD k a b c");
        if is_dense {
            let mut rng = mortise_engine::encodings::Rng::new(1);
            let noise: Vec<u8> = (0..300_000).map(|_| rng.bits() as u8).collect();
            let reply = rig
                .engine
                .execute(&[&b"BF.LOADCHUNK"[..], b"k", b"300001", &noise]);
            assert_eq!(reply.to_string(), "+OK");
        }
        let bitmap = rig.value("BF.SCANDUMP k 1");
        let Value::Bulk(payload) = rig.value("DUMP k") else {
            panic!()
        };
        assert_eq!(payload.len() > 100_000, is_dense);

        rig.run_all("BGSAVE; BF.ADD k later");
        rig.finish_saving();
        drop(rig);
        let mut rig = Rig::open(&disk, &directives).unwrap();
        assert!(rig.value("BF.SCANDUMP k 1") == bitmap, "{format}");
        assert_eq!(
            rig.engine
                .execute(&[&b"RESTORE"[..], b"copy", b"0", &payload])
                .to_string(),
            "+OK"
        );
        assert!(rig.value("BF.SCANDUMP copy 1") == bitmap, "{format}");
    }
}
