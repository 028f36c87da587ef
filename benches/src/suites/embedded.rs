//! `Db` beside the stores that a Rust program would otherwise embed.

use std::collections::HashMap;
use std::hint::black_box;
use std::path::Path;
use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};

use indicatif::HumanCount;
use mortise_engine::{Db, Fsync};
use redb::{ReadableDatabase, TableDefinition};
use rustix::time::{ClockId, clock_gettime};

use super::{Job, Lab};
use crate::error::Outcome;
use crate::results::{Layout, Results, Table};

type Key = [u8; 16];

const VALUE: [u8; 32] = [b'v'; 32];
const BATCH: usize = 64;
const REDB_TABLE: TableDefinition<'_, &[u8], &[u8]> = TableDefinition::new("data");

pub(super) fn jobs() -> Vec<Job<'static>> {
    vec![
        Job::new("embedded/small".into(), |lab, results| {
            in_memory(lab, results, "small", lab.scale.pick([100, 1000, 1000]))
        }),
        Job::new("embedded/large".into(), |lab, results| {
            in_memory(
                lab,
                results,
                "large",
                lab.scale.pick([500, 200_000, 1_000_000]),
            )
        }),
        Job::new("embedded/durable".into(), durable),
    ]
}

/// A store of byte strings. A read gives the caller a copy of the value, and a write takes borrowed bytes.
trait Store: Sync {
    fn get(&self, key: &Key) -> Outcome<Option<Vec<u8>>>;
    fn set(&self, key: &Key) -> Outcome;

    fn get_batch(&self, keys: &[Key]) -> Outcome<Vec<Option<Vec<u8>>>> {
        keys.iter().map(|key| self.get(key)).collect()
    }

    fn set_batch(&self, keys: &[Key]) -> Outcome {
        keys.iter().try_for_each(|key| self.set(key))
    }
}

impl Store for Db {
    fn get(&self, key: &Key) -> Outcome<Option<Vec<u8>>> {
        Ok(self.get(key)?)
    }

    fn set(&self, key: &Key) -> Outcome {
        Ok(self.set(key, VALUE)?)
    }

    fn get_batch(&self, keys: &[Key]) -> Outcome<Vec<Option<Vec<u8>>>> {
        Ok(self.batch(keys, |key| key, |batch, key| batch.get(key))?)
    }

    fn set_batch(&self, keys: &[Key]) -> Outcome {
        self.batch(keys, |key| key, |batch, key| batch.set(key, VALUE))?;
        Ok(())
    }
}

#[derive(Default)]
struct LockedMap(Mutex<HashMap<Vec<u8>, Vec<u8>>>);

impl LockedMap {
    fn lock(&self) -> Outcome<std::sync::MutexGuard<'_, HashMap<Vec<u8>, Vec<u8>>>> {
        self.0.lock().map_err(|_| "a thread has panicked".into())
    }
}

impl Store for LockedMap {
    fn get(&self, key: &Key) -> Outcome<Option<Vec<u8>>> {
        Ok(self.lock()?.get(&key[..]).cloned())
    }

    fn set(&self, key: &Key) -> Outcome {
        self.lock()?.insert(key.into(), VALUE.into());
        Ok(())
    }

    fn get_batch(&self, keys: &[Key]) -> Outcome<Vec<Option<Vec<u8>>>> {
        let map = self.lock()?;
        Ok(keys.iter().map(|key| map.get(&key[..]).cloned()).collect())
    }

    fn set_batch(&self, keys: &[Key]) -> Outcome {
        let mut map = self.lock()?;
        for key in keys {
            map.insert(key.into(), VALUE.into());
        }
        Ok(())
    }
}

impl Store for moka::sync::Cache<Vec<u8>, Vec<u8>> {
    fn get(&self, key: &Key) -> Outcome<Option<Vec<u8>>> {
        Ok(self.get(&key[..]))
    }

    fn set(&self, key: &Key) -> Outcome {
        self.insert(key.into(), VALUE.into());
        Ok(())
    }
}

/// Each call is one transaction.
struct Redb {
    database: redb::Database,
    durability: redb::Durability,
}

impl Redb {
    fn in_memory() -> Outcome<Self> {
        Ok(Self {
            database: redb::Builder::new()
                .create_with_backend(redb::backends::InMemoryBackend::new())?,
            durability: redb::Durability::Immediate,
        })
    }

    fn in_folder(folder: &Path, durability: redb::Durability) -> Outcome<Self> {
        let database = redb::Database::create(folder.join("data.redb"))?;
        Ok(Self {
            database,
            durability,
        })
    }
}

impl Store for Redb {
    fn get(&self, key: &Key) -> Outcome<Option<Vec<u8>>> {
        let table = self.database.begin_read()?.open_table(REDB_TABLE)?;
        Ok(table.get(&key[..])?.map(|value| value.value().into()))
    }

    fn set(&self, key: &Key) -> Outcome {
        self.set_batch(&[*key])
    }

    fn get_batch(&self, keys: &[Key]) -> Outcome<Vec<Option<Vec<u8>>>> {
        let table = self.database.begin_read()?.open_table(REDB_TABLE)?;
        let get = |key: &Key| Ok(table.get(&key[..])?.map(|value| value.value().into()));
        keys.iter().map(get).collect()
    }

    fn set_batch(&self, keys: &[Key]) -> Outcome {
        let mut transaction = self.database.begin_write()?;
        transaction.set_durability(self.durability)?;
        let mut table = transaction.open_table(REDB_TABLE)?;
        for key in keys {
            table.insert(&key[..], &VALUE[..])?;
        }
        drop(table);
        Ok(transaction.commit()?)
    }
}

/// Does something to each of a few keys.
type Operation = fn(&dyn Store, &[Key]) -> Outcome;

fn check(value: Option<Vec<u8>>) -> Outcome {
    match black_box(value) {
        Some(value) if value.len() == VALUE.len() => Ok(()),
        other => Err(format!("a read gave {other:?}").into()),
    }
}

const SET: Operation = |store, keys| keys.iter().try_for_each(|key| store.set(key));

const OPERATIONS: [(&str, Operation); 4] = [
    ("GET", |store, keys| {
        keys.iter().try_for_each(|key| check(store.get(key)?))
    }),
    ("SET", SET),
    ("Batched GET", |store, keys| {
        store.get_batch(keys)?.into_iter().try_for_each(check)
    }),
    ("Batched SET", |store, keys| store.set_batch(keys)),
];

fn key(number: u32) -> Key {
    let mut key = Key::default();
    key.copy_from_slice(format!("key:{number:012}").as_bytes());
    key
}

fn fill(store: &dyn Store, keys: u32) -> Outcome {
    let keys: Vec<_> = (0..keys).map(key).collect();
    keys.chunks(50_000)
        .try_for_each(|keys| store.set_batch(keys))
}

/// The keys that each of two threads asks for. They are drawn in advance, and so many that no cache holds their entries.
fn requests(lab: &Lab<'_>, keys: u32) -> [Vec<Key>; 2] {
    let mut rng = fastrand::Rng::with_seed(lab.options.seed);
    let len = (keys as usize).max(8192).next_multiple_of(BATCH);
    [(); 2].map(|()| (0..len).map(|_| key(rng.u32(..keys))).collect())
}

/// The nanoseconds for each operation.
struct Cost {
    elapsed: f64,
    /// Of the whole process, with the threads that write files and the kernel's work for them.
    cpu: f64,
}

fn process_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}

/// Has a thread for each list of requests repeat it for `duration`.
fn measure(
    store: &dyn Store,
    operation: Operation,
    requests: &[Vec<Key>],
    duration: Duration,
) -> Outcome<Cost> {
    let barrier = Barrier::new(requests.len());
    let work = |keys: &[Key]| {
        barrier.wait();
        let started = Instant::now();
        let mut count = 0;
        for batch in keys.chunks(BATCH).cycle() {
            operation(store, batch).map_err(|cause| cause.to_string())?;
            count += batch.len();
            if started.elapsed() >= duration {
                break;
            }
        }
        Ok::<_, String>(count)
    };
    let (started, cpu_before) = (Instant::now(), process_time());
    let count = std::thread::scope(|scope| {
        let threads: Vec<_> = requests
            .iter()
            .map(|keys| scope.spawn(|| work(keys)))
            .collect();
        let counts = threads
            .into_iter()
            .map(|thread| thread.join().map_err(|_| "a thread has panicked")?);
        counts.sum::<Result<usize, String>>()
    })?;
    Ok(Cost {
        elapsed: started.elapsed().as_nanos() as f64 / count as f64,
        cpu: (process_time() - cpu_before).as_nanos() as f64 / count as f64,
    })
}

fn builder(lab: &Lab<'_>) -> mortise_engine::DbBuilder {
    let base = lab.base.clone();
    Db::builder()
        .seed(lab.options.seed)
        .configure(|config| *config = base)
}

fn in_memory(lab: &Lab<'_>, results: &mut Results, size: &str, keys: u32) -> Outcome {
    let stores: [(&str, Box<dyn Store>); 4] = [
        ("Mortise", Box::new(builder(lab).in_memory()?)),
        ("Mutex<HashMap>", Box::new(LockedMap::default())),
        ("moka", Box::new(moka::sync::Cache::builder().build())),
        ("redb", Box::new(Redb::in_memory()?)),
    ];
    for (_, store) in &stores {
        fill(&**store, keys)?;
    }
    let requests = requests(lab, keys);
    let duration = Duration::from_millis(lab.scale.pick([1, 60, 400]));
    let count = HumanCount(keys.into());
    for (threads, of_threads) in [(1, "one thread"), (2, "two threads")] {
        for (case, operation) in OPERATIONS {
            for (name, store) in lab.turns(stores.len()).map(|turn| &stores[turn]) {
                let cost = measure(&**store, operation, &requests[..threads], duration)?;
                let id = format!("embedded/{size}/{threads}");
                let title = format!("Among {count} keys, on {of_threads}");
                let table = Table::new(id, title, "ns an operation", Layout::Cases).method(format!(
                    "The time that has passed, over the operations of all threads. Keys have 16 bytes and are drawn evenly, values \
                     have 32, and a batch has {BATCH}. A read copies the value. Nothing is on disk, and no store has a limit."
                ));
                results.open(table).cell(name, case).add(cost.elapsed);
            }
        }
    }
    Ok(())
}

fn durable(lab: &Lab<'_>, results: &mut Results) -> Outcome {
    const KEYS: u32 = 1000;
    let requests = requests(lab, KEYS);
    let duration = Duration::from_millis(lab.scale.pick([1, 300, 2000]));
    let modes = [
        (
            "Not waiting for fsync",
            Fsync::EverySecond,
            redb::Durability::None,
        ),
        (
            "Waiting for fsync",
            Fsync::Always,
            redb::Durability::Immediate,
        ),
    ];
    for (mode, fsync, durability) in modes {
        for (threads, of_threads) in [(1, "one thread"), (2, "two threads")] {
            for turn in lab.turns(2) {
                let folder = tempfile::tempdir_in(lab.folder)?;
                let (name, store): (_, Box<dyn Store>) = match turn {
                    0 => {
                        let builder = builder(lab).directive("dir", folder.path().display());
                        ("Mortise", Box::new(builder.fsync(fsync).open(&folder)?))
                    }
                    _ => (
                        "redb",
                        Box::new(Redb::in_folder(folder.path(), durability)?),
                    ),
                };
                fill(&*store, KEYS)?;
                let cost = measure(&*store, SET, &requests[..threads], duration)?;
                let method = "Single SETs among 1,000 keys, in a folder. Mortise has `everysec` or `always`, and redb has a transaction \
                              for each, with `Durability::None` or `Immediate`.";
                let case = format!("{mode}, {of_threads}");
                let cpu = Table::new(
                    "embedded/durable/cpu",
                    "The CPU of a write to disk",
                    "ns of the process's CPU a SET",
                    Layout::Cases,
                );
                results
                    .open(cpu.method(method))
                    .cell(name, &case)
                    .add(cost.cpu);
                let time = Table::new(
                    "embedded/durable/time",
                    "The time of a write to disk",
                    "ns a SET",
                    Layout::Cases,
                );
                results
                    .open(time.method(
                        "The same runs. The time that has passed, over the SETs of all threads.",
                    ))
                    .cell(name, &case)
                    .add(cost.elapsed);
            }
        }
    }
    Ok(())
}
