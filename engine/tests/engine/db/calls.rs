//! Plain calls, transactions, batches and scans.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use mortise_engine::{
    Connection, Db, Error, Eviction, Fsync, ManualClock, OpenError, Result, Subscription, Ttl,
    Value, Waiting,
};

use super::{NOW, eventually};

const NONE: [&str; 0] = [];

#[test]
fn handles_and_their_futures_can_be_shared_between_threads() {
    fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(Db, Connection, Subscription, Waiting<Vec<u8>>, Error)>();
}

#[test]
fn no_caller_sees_the_session_of_another() {
    let db = Db::in_memory().unwrap();
    for line in [
        "MULTI",
        "SELECT 1",
        "WATCH a",
        "SUBSCRIBE a",
        "HELLO 3",
        "MONITOR",
        "CLIENT REPLY OFF",
        "QUIT",
        "SHUTDOWN",
        "REPLICAOF 127.0.0.1 1",
        "POST",
        "",
    ] {
        let words: Vec<_> = line.split_whitespace().collect();
        assert!(
            matches!(db.execute(&words), Err(Error::Command(_))),
            "{line}"
        );
        assert!(
            matches!(
                db.transaction(|tx| tx.execute(&words)),
                Err(Error::Command(_))
            ),
            "{line}"
        );
    }
    let (other, mut connection) = (db.select(1).unwrap(), db.connect());
    for words in [&["SELECT", "2"][..], &["MULTI"], &["SET", "key", "two"]] {
        _ = connection.execute(words).unwrap();
    }
    other.set("key", "one").unwrap();
    assert_eq!(db.execute(&["GET", "key"]).unwrap(), Value::Null);
    _ = connection.execute(&["EXEC"]).unwrap();
    assert_eq!(
        connection.clone().execute(&["GET", "key"]).unwrap(),
        "two".into()
    );
    assert_eq!(other.get("key").unwrap().unwrap(), b"one");
    assert_eq!(db.get("key").unwrap(), None);
    assert!(db.select(16).is_err() && db.select(usize::MAX).is_err());
    _ = connection.execute(&["QUIT"]).unwrap();
    assert!(matches!(
        connection.execute(&["PING"]),
        Err(Error::Disconnected)
    ));
}

#[test]
fn the_acl_applies_to_connections_and_not_to_the_owner() {
    let db = Db::builder()
        .directive("requirepass", "secret")
        .in_memory()
        .unwrap();
    db.set("key", "1").unwrap();
    let mut connection = db.connect();
    assert!(
        connection
            .execute(&["GET", "key"])
            .unwrap_err()
            .to_string()
            .starts_with("NOAUTH")
    );
    _ = connection.execute(&["AUTH", "secret"]).unwrap();
    assert_eq!(
        connection.execute(&["GET", "key"]).unwrap().as_i64(),
        Some(1)
    );
}

#[test]
fn edge_arguments_do_nothing_or_give_an_error() {
    let db = Db::builder()
        .directive("proto-max-bulk-len", "1mb")
        .in_memory()
        .unwrap();
    db.rpush_many("list", &["a", "b", "c"]).unwrap();
    assert_eq!(db.rpush_many("list", &NONE).unwrap(), 3);
    assert_eq!(
        [db.del_many(&NONE), db.sadd_many("set", &NONE)].map(Result::unwrap),
        [0, 0]
    );
    assert!(db.mget(&NONE).unwrap().is_empty() && db.sinter(&NONE).unwrap().is_empty());
    assert!(db.blpop(&NONE, None).wait().is_err());
    assert_eq!(
        db.xread("stream", mortise_engine::Start::End, 0, None)
            .wait()
            .unwrap(),
        Some(Vec::new())
    );
    assert!(db.xadd("stream", &[("", ""); 0]).is_err());
    assert_eq!(db.lrange("list", isize::MIN..isize::MAX).unwrap().len(), 3);
    assert_eq!(db.lrange("list", -2..).unwrap(), [b"b", b"c"]);
    assert_eq!(db.lrem("list", isize::MIN, "c").unwrap(), 1);
    assert!(db.zadd("zset", "a", f64::NAN).is_err() && db.zcount("zset", f64::NAN..).is_err());
    assert!(
        db.set_ex("key", "v", Duration::ZERO).is_err()
            && db.set_ex("key", "v", Duration::MAX).is_err()
    );
    assert!(db.expire("list", Duration::MAX).is_err());
    assert!(db.set("key", vec![0; (1 << 20) + 1]).is_err());
    assert_eq!(db.dbsize().unwrap(), 1);
    db.set("key", "text").unwrap();
    assert!(matches!(db.get_as::<u32>("key"), Err(Error::Unexpected(_))));
    assert!(matches!(db.incr_by("key", 1), Err(Error::NotAnInteger)));
    assert!(matches!(db.get("list"), Err(Error::WrongType)));
}

#[test]
fn wrong_settings_are_refused_by_name() {
    let refusal = |name, value| {
        Db::builder()
            .directive(name, value)
            .in_memory()
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        refusal("max-memory", "1"),
        "cannot set max-memory: there is no such directive"
    );
    assert!(refusal("cluster-enabled", "yes").contains("no network"));
    assert!(refusal("replicaof", "127.0.0.1 1").contains("no network"));
    assert!(matches!(
        Db::builder().fsync(Fsync::Always).in_memory(),
        Err(Error::Open(OpenError::NoFolder))
    ));
}

#[test]
fn every_policy_keeps_the_limit_and_without_one_writes_fail() {
    use Eviction::*;
    let fill = |db: &Db| {
        (0..4000)
            .try_for_each(|key| db.set_ex(key.to_string(), [0; 1000], Duration::from_secs(999)))
    };
    let limited = || {
        Db::builder()
            .directive("value-codec", "none")
            .max_memory(2 << 20)
    };
    assert!(matches!(
        fill(&limited().in_memory().unwrap()),
        Err(Error::OutOfMemory)
    ));
    let builders = [
        Adaptive, S3Fifo, Sieve, Arc, WTinyLfu, Gdsf, Lhd, Fifo, Lru, Lfu, Lrm, Ttl, Random,
    ]
    .map(|policy| limited().evict(policy));
    for builder in builders.into_iter().chain([limited().evict_volatile(Ttl)]) {
        let db = builder.in_memory().unwrap();
        fill(&db).unwrap();
        let stats = db.stats().unwrap();
        assert_eq!(stats.keys() + stats.evicted_keys as usize, 4000);
        assert!(db.memory().unwrap().used < (2 << 20) + (64 << 10));
        assert!(matches!(
            db.set("huge", vec![0; 3 << 20]),
            Err(Error::OutOfMemory)
        ));
    }
}

#[test]
fn keys_expire_on_time_and_are_removed_without_a_call() {
    let db = Db::in_memory().unwrap();
    db.set_ex("short", "v", Duration::from_millis(2)).unwrap();
    thread::sleep(Duration::from_millis(4));
    assert_eq!(db.get("short").unwrap(), None);

    let clock = ManualClock::new(NOW);
    let db = Db::builder().clock(clock.clone()).in_memory().unwrap();
    db.set_ex("key", "v", Duration::from_micros(1500)).unwrap();
    assert_eq!(
        db.ttl("key").unwrap(),
        Ttl::Remaining(Duration::from_millis(2))
    );
    clock.advance(Duration::from_millis(3));
    eventually(|| db.dbsize().unwrap() == 0);
}

#[test]
fn a_closure_that_panics_or_calls_back_leaves_the_store_usable() {
    let db = Db::in_memory().unwrap();
    db.set("key", "v").unwrap();
    db.hset("hash", "field", "v").unwrap();
    let panics = |call: &dyn Fn()| assert!(catch_unwind(AssertUnwindSafe(call)).is_err());
    panics(&|| _ = db.get_with("key", |_| panic!("in the closure")));
    panics(&|| _ = db.hget_with("hash", "field", |_| panic!("in the closure")));
    panics(&|| {
        _ = db.batch(
            &["key"],
            |key| key,
            |_, _| -> Result<()> { panic!("in the closure") },
        )
    });
    panics(&|| _ = db.transaction(|tx| tx.set("kept", "v").map(|()| panic!("in the closure"))));
    assert!(db.exists("kept").unwrap());

    assert!(matches!(
        db.get_with("key", |_| db.get("key")),
        Ok(Some(Err(Error::Reentered)))
    ));
    assert!(matches!(
        db.transaction(|_| db.get("key")),
        Err(Error::Reentered)
    ));
    assert!(matches!(
        db.transaction(|_| db.close()),
        Err(Error::Reentered)
    ));
    assert!(matches!(
        db.transaction(|tx| tx.get_with("key", |_| tx.get("key"))),
        Ok(Some(Err(Error::Reentered)))
    ));
    let subscription = db.subscribe(&["news"]).unwrap();
    db.transaction(move |_| {
        drop(subscription);
        Ok(())
    })
    .unwrap();
    eventually(|| db.publish("news", "gone").unwrap() == 0);
}

#[test]
fn a_transaction_that_has_written_is_not_stopped_by_a_full_memory() {
    let db = Db::builder()
        .directive("value-codec", "none")
        .max_memory(1 << 20)
        .in_memory()
        .unwrap();
    db.transaction(|tx| (0..2000).try_for_each(|key| tx.set(key.to_string(), [0; 1000])))
        .unwrap();
    assert!(matches!(
        db.transaction(|tx| tx.set("more", "v")),
        Err(Error::OutOfMemory)
    ));
    assert_eq!(db.transaction(|tx| tx.dbsize()).unwrap(), 2000);
}

#[test]
fn a_batch_runs_each_item_in_order_until_one_fails() {
    let db = Db::in_memory().unwrap();
    let items: Vec<_> = (0..100)
        .map(|index| (format!("hash:{}", index % 7), index.to_string()))
        .collect();
    let count = |items| {
        db.batch(
            items,
            |(key, field): &(String, String)| (key, field),
            |batch, (key, field)| batch.hincr_by(key, field, 1),
        )
    };
    assert_eq!(count(&items).unwrap(), [1; 100]);
    db.hset("hash:0", "70", "text").unwrap();
    assert!(matches!(count(&items), Err(Error::NotAnInteger)));
    assert_eq!(
        [db.hget("hash:6", "69"), db.hget("hash:1", "71")].map(|value| value.unwrap().unwrap()),
        [b"2", b"1"]
    );
}

#[test]
fn scans_give_all_that_stays_while_the_loop_writes() {
    let db = Db::in_memory().unwrap();
    let names: BTreeSet<_> = (0..1000)
        .map(|index| format!("old:{index}").into_bytes())
        .collect();
    for name in &names {
        db.set(name, "v").unwrap();
        db.hset("hash", name, name).unwrap();
        db.sadd("set", name).unwrap();
        db.zadd("zset", name, 1.5).unwrap();
    }
    let mut seen = Vec::new();
    for key in db.scan().matching("old:*") {
        db.set(format!("new:{}", seen.len()), "v").unwrap();
        seen.push(key.unwrap());
    }
    seen.sort();
    assert!(seen.iter().eq(&names));
    assert_eq!(
        db.sscan("set").collect::<Result<BTreeSet<_>>>().unwrap(),
        names
    );
    let fields = db.hscan("hash").collect::<Result<BTreeSet<_>>>().unwrap();
    assert!(
        fields
            .into_iter()
            .eq(names.iter().map(|name| (name.clone(), name.clone())))
    );
    assert_eq!(
        db.zscan("zset")
            .matching("*:999")
            .collect::<Result<Vec<_>>>()
            .unwrap(),
        [(b"old:999".to_vec(), 1.5)]
    );
    assert_eq!(db.hscan("missing").count(), 0);
    assert!(matches!(
        db.hscan("set").collect::<Vec<_>>()[..],
        [Err(Error::WrongType)]
    ));
}

#[test]
fn a_pause_holds_up_writes_until_it_ends() {
    let db = Db::in_memory().unwrap();
    _ = db.execute(&["CLIENT", "PAUSE", "600000", "WRITE"]).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| db.set("key", "v").unwrap());
        thread::sleep(Duration::from_millis(20));
        assert!(!db.exists("key").unwrap());
        _ = db.execute(&["CLIENT", "UNPAUSE"]).unwrap();
    });
    assert!(db.exists("key").unwrap());
}
