//! What is on the disk when, and who waits for it.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use mortise_engine::disk::{Contents, Disk, Fault, File, Lock, SimulatedDisk};
use mortise_engine::{Db, DbBuilder, Error, Fsync, ManualClock, OpenError};

use super::{NOW, eventually};

fn open(builder: DbBuilder, disk: &SimulatedDisk) -> Db {
    builder.disk(disk.clone()).open("/data").unwrap()
}

/// Opens what a power cut would leave now. The disk itself goes on.
fn after_power_cut(builder: DbBuilder, disk: &SimulatedDisk) -> Db {
    let survivor = disk.after_power_cut();
    disk.heal();
    open(builder, &survivor)
}

/// Its fsyncs hang while the gate is locked for writing.
#[derive(Clone)]
struct Slow<T> {
    inner: T,
    gate: Arc<RwLock<()>>,
    syncs: Arc<AtomicUsize>,
}

impl Slow<SimulatedDisk> {
    fn new() -> Self {
        Self {
            inner: SimulatedDisk::new(0),
            gate: Arc::default(),
            syncs: Arc::default(),
        }
    }

    /// Runs `call` on another thread until it hangs in an fsync, then runs `meanwhile`, and then lets the fsync end.
    fn during_fsync(&self, call: impl FnOnce() + Send, meanwhile: impl FnOnce()) {
        thread::scope(|scope| {
            let gate = self.gate.write().unwrap();
            let before = self.syncs.load(Ordering::SeqCst);
            let caller = scope.spawn(call);
            eventually(|| self.syncs.load(Ordering::SeqCst) > before);
            meanwhile();
            assert!(!caller.is_finished());
            drop(gate);
        });
    }
}

impl Disk for Slow<SimulatedDisk> {
    fn name(&self) -> &'static str {
        "slow"
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(Slow {
            inner: self.inner.open(path)?,
            gate: self.gate.clone(),
            syncs: self.syncs.clone(),
        }))
    }

    fn read(&self, path: &Path) -> io::Result<Contents> {
        self.inner.read(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.inner.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.inner.remove(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.inner.list(folder)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.inner.create_folder(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        self.inner.sync_folder(path)
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        self.inner.lock(path)
    }
}

impl File for Slow<Box<dyn File>> {
    fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.inner.write_at(bytes, offset)
    }

    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.inner.read_at(buffer, offset)
    }

    fn set_len(&mut self, len: u64) -> io::Result<()> {
        self.inner.set_len(len)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.syncs.fetch_add(1, Ordering::SeqCst);
        drop(self.gate.read());
        self.inner.sync()
    }
}

#[test]
fn a_folder_is_made_locked_and_saved_when_the_last_handle_goes() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("not/yet");
    let db = Db::open(&folder).unwrap();
    assert!(matches!(
        Db::open(&folder),
        Err(Error::Open(OpenError::InUse(_)))
    ));
    let other = db.select(3).unwrap();
    drop(db);
    other.set("key", "v").unwrap();
    let _listener = other.subscribe(&["news"]).unwrap();
    drop(other);
    let refusal = Db::builder().snapshots_only().open(&folder).unwrap_err();
    assert!(
        refusal.to_string().contains("the folder has an AOF"),
        "{refusal}"
    );
    assert!(
        Db::open(&folder)
            .unwrap()
            .select(3)
            .unwrap()
            .exists("key")
            .unwrap()
    );
}

#[test]
fn under_always_a_call_that_has_returned_survives_a_power_cut() {
    let disk = Slow::new();
    let db = Db::builder()
        .fsync(Fsync::Always)
        .disk(disk.clone())
        .open("/data")
        .unwrap();
    let survivors = || {
        after_power_cut(Db::builder(), &disk.inner)
            .dbsize()
            .unwrap()
    };
    db.rpush("list", "v").unwrap();
    assert_eq!(survivors(), 1);
    db.transaction(|tx| tx.set("a", "v").and(tx.set("b", "v")))
        .unwrap();
    assert_eq!(survivors(), 3);
    let keys: Vec<_> = (0..100).map(|key| key.to_string()).collect();
    db.batch(&keys, |key| key, |batch, key| batch.set(key, "v"))
        .unwrap();
    assert_eq!(survivors(), 103);
    _ = db.connect().execute(&["DEL", "a"]).unwrap();
    db.blpop(&["list"], None).wait().unwrap();
    assert_eq!(survivors(), 101);
}

#[test]
fn under_everysec_a_write_is_synced_without_another_call_or_at_once_by_sync() {
    let (disk, clock) = (SimulatedDisk::new(0), ManualClock::new(NOW));
    let db = open(Db::builder().clock(clock.clone()), &disk);
    db.set("first", "v").unwrap();
    db.sync().unwrap();
    assert!(
        after_power_cut(Db::builder(), &disk)
            .exists("first")
            .unwrap()
    );
    db.set("second", "v").unwrap();
    clock.advance(Duration::from_secs(1));
    _ = db.execute(&["WAITAOF", "1", "0", "0"]).unwrap();
    assert!(
        after_power_cut(Db::builder(), &disk)
            .exists("second")
            .unwrap()
    );
}

#[test]
fn snapshots_are_taken_at_save_points_and_by_sync_and_flushall() {
    let (disk, clock) = (SimulatedDisk::new(0), ManualClock::new(NOW));
    let builder = || {
        Db::builder()
            .snapshots_only()
            .save_points(&[(Duration::from_secs(5), 1)])
    };
    let db = open(builder().clock(clock.clone()), &disk);
    let survivors = || after_power_cut(builder(), &disk).dbsize().unwrap();
    db.set("a", "v").unwrap();
    clock.advance(Duration::from_secs(6));
    eventually(|| db.stats().unwrap().unsaved_changes == 0);
    assert_eq!(survivors(), 1);
    db.set("b", "v").unwrap();
    db.sync().unwrap();
    assert_eq!(survivors(), 2);
    _ = db.execute(&["FLUSHALL"]).unwrap();
    assert_eq!(survivors(), 0);
}

#[test]
fn nobody_holds_the_store_while_waiting_for_the_disk() {
    let disk = Slow::new();
    let db = Db::builder()
        .fsync(Fsync::Always)
        .disk(disk.clone())
        .open("/data")
        .unwrap();
    db.set("old", "v").unwrap();
    let read = || assert!(db.exists("old").unwrap());
    disk.during_fsync(|| db.set("new", "v").unwrap(), read);
    disk.during_fsync(|| _ = db.transaction(|tx| tx.del("new")).unwrap(), read);
    disk.during_fsync(|| db.save().unwrap(), read);
    disk.during_fsync(|| _ = db.execute(&["SAVE"]).unwrap(), read);
    _ = db.execute(&["CONFIG", "SET", "appendfsync", "no"]).unwrap();
    db.set("new", "v").unwrap();
    disk.during_fsync(|| db.sync().unwrap(), read);
    disk.during_fsync(
        || _ = db.execute(&["FLUSHALL"]).unwrap(),
        || db.set("new", "v").unwrap(),
    );
    db.close().unwrap();
    assert_eq!(
        after_power_cut(Db::builder(), &disk.inner)
            .dbsize()
            .unwrap(),
        1
    );
}

#[test]
fn under_always_a_read_waits_for_the_write_that_it_has_seen() {
    let disk = Slow::new();
    let db = Db::builder()
        .fsync(Fsync::Always)
        .disk(disk.clone())
        .open("/data")
        .unwrap();
    thread::scope(|scope| {
        let meanwhile = || {
            let reader = scope.spawn(|| assert!(db.exists("key").unwrap()));
            eventually(|| db.stats().unwrap().hits == 1);
            thread::sleep(Duration::from_millis(10));
            assert!(!reader.is_finished());
        };
        disk.during_fsync(|| db.set("key", "v").unwrap(), meanwhile);
    });
}

#[test]
fn under_everysec_writers_wait_once_the_disk_has_hung_for_two_seconds() {
    let (disk, clock) = (Slow::new(), ManualClock::new(NOW));
    let db = Db::builder()
        .clock(clock.clone())
        .disk(disk.clone())
        .open("/data")
        .unwrap();
    db.set("first", "v").unwrap();
    thread::scope(|scope| {
        let meanwhile = || {
            db.set("second", "v").unwrap();
            eventually(|| db.memory().unwrap().not_counted_for_eviction > 0);
            thread::sleep(Duration::from_millis(20));
            clock.advance(Duration::from_secs(2));
            let writer = scope.spawn(|| db.set("third", "v").unwrap());
            eventually(|| db.exists("third").unwrap());
            thread::sleep(Duration::from_millis(10));
            assert!(!writer.is_finished());
        };
        disk.during_fsync(|| db.sync().unwrap(), meanwhile);
    });
}

#[test]
fn a_failing_disk_is_reported_and_a_failed_close_loses_nothing() {
    for builder in [
        || Db::builder().fsync(Fsync::Always),
        Db::builder,
        || Db::builder().snapshots_only(),
    ] {
        let disk = SimulatedDisk::new(0);
        let db = open(builder(), &disk);
        db.set("first", "v").unwrap();
        disk.fail_after(0, Fault::Full);
        _ = db.set("second", "v");
        assert!(matches!(db.sync(), Err(Error::Disk(_))));
        assert!(matches!(db.set("third", "v"), Err(Error::Disk(_))));
        assert!(matches!(db.save(), Err(Error::Disk(_))));
        assert!(matches!(db.close(), Err(Error::Disk(_))));
        assert!(db.exists("first").unwrap());
        disk.heal();
        db.close().unwrap();
        assert!(matches!(db.get("first"), Err(Error::Closed)));
        db.close().unwrap();
        assert_eq!(after_power_cut(builder(), &disk).dbsize().unwrap(), 2);
    }
}

#[test]
fn after_a_failed_fsync_no_write_is_acknowledged_until_the_aof_is_whole_again() {
    let disk = SimulatedDisk::new(0);
    let db = open(Db::builder().fsync(Fsync::Always), &disk);
    let mut subscription = db.subscribe(&["news"]).unwrap();
    db.publish("news", "kept").unwrap();
    // The write succeeds, and its fsync does not. Nor does the rewrite that would mend the AOF.
    disk.fail_after(1, Fault::PowerCut);
    let first = db.set("first", "v");
    assert!(matches!(first, Err(Error::Disk(_))), "{first:?}");
    assert!(matches!(db.sync(), Err(Error::Disk(_))));
    assert!(matches!(db.set("second", "v"), Err(Error::Disk(_))));
    assert_eq!(subscription.recv().unwrap().payload, b"kept");
    disk.heal();
    eventually(|| db.set("third", "v").is_ok());
    assert!(
        after_power_cut(Db::builder(), &disk)
            .exists("third")
            .unwrap()
    );
}

#[test]
fn a_call_during_a_close_that_fails_is_not_told_that_the_store_is_closed() {
    let disk = Slow::new();
    let db = Db::builder()
        .snapshots_only()
        .disk(disk.clone())
        .open("/data")
        .unwrap();
    db.set("key", "v").unwrap();
    thread::scope(|scope| {
        let meanwhile = || {
            scope.spawn(|| assert!(db.exists("key").unwrap()));
            thread::sleep(Duration::from_millis(10));
            disk.inner.fail_after(0, Fault::Error);
        };
        disk.during_fsync(
            || assert!(matches!(db.close(), Err(Error::Disk(_)))),
            meanwhile,
        );
    });
}
