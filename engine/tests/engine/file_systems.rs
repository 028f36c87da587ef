//! File systems that lack a call, and files that fail while they are read.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mortise_engine::OpenError;
use mortise_engine::disk::{Contents, Disk, File, Lock, Reader, SimulatedDisk, SystemDisk};

use crate::Rig;
use crate::files::{contents, put};

const EIO: i32 = 5;
const EBADF: i32 = 9;
const EACCES: i32 = 13;
const EINVAL: i32 = 22;
const ENOLCK: i32 = 37;
const ENOSYS: i32 = 38;
const EOPNOTSUPP: i32 = 95;

const AOF: &[(&str, &str)] = &[("appendonly", "yes"), ("save", "3600 1")];

/// A simulated disk, some of whose calls always fail with an error number.
#[derive(Clone)]
struct LimitedDisk {
    disk: SimulatedDisk,
    folder_sync_error: Option<i32>,
    lock_error: Option<i32>,
    /// The file whose reads fail, and how.
    bad_file: Option<(&'static str, ReadFault)>,
    /// How many of its reads succeed first.
    good_reads: Arc<AtomicUsize>,
    longest_read: Arc<AtomicUsize>,
}

#[derive(Clone, Copy, Debug)]
enum ReadFault {
    BadSector,
    Truncated,
}

impl LimitedDisk {
    fn over(disk: &SimulatedDisk) -> Self {
        Self {
            disk: disk.clone(),
            folder_sync_error: None,
            lock_error: None,
            bad_file: None,
            good_reads: Arc::default(),
            longest_read: Arc::default(),
        }
    }
}

fn fail_with(error: Option<i32>) -> io::Result<()> {
    error.map_or(Ok(()), |number| Err(io::Error::from_raw_os_error(number)))
}

impl Disk for LimitedDisk {
    fn name(&self) -> &'static str {
        "limited"
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        self.disk.open(path)
    }

    fn read(&self, path: &Path) -> io::Result<Contents> {
        let contents = self.disk.read(path)?;
        self.longest_read
            .fetch_max((*contents).as_ref().len(), Ordering::Relaxed);
        Ok(contents)
    }

    fn reader(&self, path: &Path) -> io::Result<Box<dyn Reader>> {
        let fault = self.bad_file.filter(|(bad, _)| path == Path::new(bad));
        Ok(Box::new(LimitedReader {
            file: self.disk.reader(path)?,
            disk: self.clone(),
            fault,
        }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.disk.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.disk.remove(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.disk.list(folder)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.disk.create_folder(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        fail_with(self.folder_sync_error).and_then(|()| self.disk.sync_folder(path))
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        fail_with(self.lock_error).and_then(|()| self.disk.lock(path))
    }

    fn may_block(&self) -> bool {
        false
    }
}

struct LimitedReader {
    file: Box<dyn Reader>,
    disk: LimitedDisk,
    fault: Option<(&'static str, ReadFault)>,
}

impl Reader for LimitedReader {
    fn size(&self) -> usize {
        self.file.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: usize) -> io::Result<()> {
        self.disk
            .longest_read
            .fetch_max(buffer.len(), Ordering::Relaxed);
        let count_down = |left: usize| left.checked_sub(1);
        if let Some((path, fault)) = self.fault
            && self
                .disk
                .good_reads
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, count_down)
                .is_err()
        {
            match fault {
                ReadFault::BadSector => fail_with(Some(EIO))?,
                ReadFault::Truncated => self.disk.open(path.as_ref())?.set_len(0)?,
            }
        }
        self.file.read_at(buffer, offset)
    }
}

/// Writes every kind of file, restarts, and expects the data back.
fn run_and_save(disk: &LimitedDisk) {
    let mut rig = Rig::open(disk, AOF).unwrap();
    rig.run_all("SET a 1; SAVE; BGREWRITEAOF");
    rig.finish_saving();
    rig.run_all("SET b 2; CONFIG SET appendonly no; CONFIG SET appendonly yes");
    rig.finish_saving();
    assert_eq!(
        ["rdb_last_bgsave_status", "aof_last_bgrewrite_status"].map(|field| rig.info(field)),
        ["ok"; 2]
    );
    drop(rig);
    for directives in [AOF, &[]] {
        assert_eq!(
            Rig::open(disk, directives).unwrap().run("MGET a b"),
            r#"["1", "2"]"#
        );
    }
    let node = [("cluster-enabled", "yes")];
    let id = Rig::open(disk, &node).unwrap().run("CLUSTER MYID");
    assert!(
        String::from_utf8(contents(&disk.disk, "/data/nodes.conf"))
            .unwrap()
            .contains(id.trim_matches('"'))
    );
}

#[test]
fn a_folder_that_cannot_be_synced_takes_files_but_a_failed_sync_is_a_fault() {
    let with_error = |error| LimitedDisk {
        folder_sync_error: Some(error),
        ..LimitedDisk::over(&SimulatedDisk::new(0))
    };
    run_and_save(&with_error(EINVAL));
    run_and_save(&with_error(EBADF));
    assert!(
        Rig::open(&with_error(EIO), &[])
            .unwrap()
            .run("SAVE")
            .starts_with("-ERR")
    );
}

#[test]
fn the_engine_runs_where_no_lock_can_be_had() {
    let with_error = |error| LimitedDisk {
        lock_error: Some(error),
        ..LimitedDisk::over(&SimulatedDisk::new(0))
    };
    for error in [ENOLCK, ENOSYS, EOPNOTSUPP] {
        run_and_save(&with_error(error));
    }
    assert!(matches!(
        Rig::open(&with_error(EIO), AOF),
        Err(OpenError::Folder(..))
    ));

    // Without a lock file, the error is the folder's, and no snapshot could be saved there.
    let disk = with_error(EACCES);
    assert!(matches!(
        Rig::open(&disk, &AOF[1..]),
        Err(OpenError::Folder(..))
    ));
    put(&disk.disk, "/data/.dump.rdb.lock", b"");
    Rig::open(&disk, &AOF[1..]).unwrap().run_all("SAVE");
}

/// Makes about 2 MB, with values of every shape across the ends of the read buffer.
fn fill(rig: &mut Rig) {
    let text = "t".repeat(1000);
    for index in 0..300 {
        rig.run_all(&format!(
            "SET key:{index} {text} PXAT 4000000000000; RPUSH list {text}; HSETEX hash PXAT 4000000000000 FIELDS 1 {index} {text}; \
             ZADD zset {index} {text}{index}; XADD stream 1-{index} field {text}"
        ));
    }
    rig.run_all("XGROUP CREATE stream group 0; XREADGROUP GROUP group alice STREAMS stream >");
    rig.run_all("SETRANGE large 400000 x; BF.RESERVE bloom 0.01 200000; BF.ADD bloom item");
}

#[test]
fn a_file_is_read_in_pieces_and_a_fault_in_any_read_stops_the_load_with_a_message() {
    const PLAIN: (&str, &str) = ("rdbcompression", "no");
    for (directives, path) in [
        ([PLAIN, ("snapshot-format", "rdb")], "/data/dump.rdb"),
        ([PLAIN, ("snapshot-format", "image")], "/data/dump.rdb"),
        (
            [PLAIN, ("appendonly", "yes")],
            "/data/appendonlydir/appendonly.aof.1.incr.aof",
        ),
    ] {
        let disk = SimulatedDisk::new(0);
        let mut rig = Rig::open(&disk, &directives).unwrap();
        fill(&mut rig);
        rig.run_all("SAVE");
        let digest = rig.digest();
        drop(rig);
        let bytes = contents(&disk, path);
        for (fault, cause) in [
            (ReadFault::BadSector, "cannot be read"),
            (ReadFault::Truncated, "was truncated"),
        ] {
            for good_reads in 0.. {
                put(&disk, path, &bytes);
                let limited = LimitedDisk {
                    bad_file: Some((path, fault)),
                    ..LimitedDisk::over(&disk)
                };
                limited.good_reads.store(good_reads, Ordering::Relaxed);
                match Rig::open(&limited, &directives) {
                    Ok(mut rig) => {
                        assert!(
                            good_reads > 5
                                && limited.longest_read.load(Ordering::Relaxed) < bytes.len() / 3
                        );
                        assert_eq!(rig.digest(), digest);
                        assert!(rig.run("XPENDING stream group").starts_with("[300,"));
                        break;
                    }
                    Err(error) => {
                        let error = error.to_string();
                        assert!(error.contains(path) && error.contains(cause), "{error}");
                        assert!(
                            matches!(fault, ReadFault::Truncated) || contents(&disk, path) == bytes
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn what_the_system_disk_has_read_does_not_change_with_the_file() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("read-{}", std::process::id()));
    let disk = SystemDisk::plain();
    let mut file = disk.create(&path).unwrap();
    file.write_at(&[7; 10_000], 0).unwrap();
    let (contents, reader) = (disk.read(&path).unwrap(), disk.reader(&path).unwrap());
    file.write_at(b"changed", 0)
        .and_then(|()| file.set_len(7))
        .unwrap();
    disk.remove(&path).unwrap();
    assert!((*contents).as_ref() == [7; 10_000]);
    assert_eq!(
        reader.read_at(&mut [0; 10], 5000).unwrap_err().kind(),
        io::ErrorKind::UnexpectedEof
    );
}

#[test]
fn a_full_sync_leaves_the_old_data_or_the_new_whichever_read_fails() {
    use crate::primaries::{Primary, full_sync, snapshot};

    for good_reads in 0..12 {
        let bad_file = Some(("/data/dump.rdb.incoming", ReadFault::BadSector));
        let disk = LimitedDisk {
            bad_file,
            ..LimitedDisk::over(&SimulatedDisk::new(0))
        };
        disk.good_reads.store(good_reads, Ordering::Relaxed);
        let (mut rig, mut primary) = (Rig::open(&disk, &[]).unwrap(), Primary::default());
        rig.run_all("SET old 1; REPLICAOF primary 6379");
        primary.greet(&mut rig);
        primary.send(&mut rig, full_sync(&snapshot("SET new 1")));
        let expected = if rig.info("master_link_status") == "up" {
            r#"["new"]"#
        } else {
            r#"["old"]"#
        };
        assert_eq!(rig.run("KEYS *"), expected, "after {good_reads} reads");
    }
}
