//! Blocking pops, stream reads and subscriptions.

use std::task::Poll;
use std::thread;
use std::time::Duration;

use futures_lite::future::block_on;
use mortise_engine::{Db, End, Error, Fsync, ManualClock, Start, Value};

use super::{NOW, Task, eventually};

fn on_manual_clock() -> (Db, ManualClock) {
    let clock = ManualClock::new(NOW);
    (
        Db::builder().clock(clock.clone()).in_memory().unwrap(),
        clock,
    )
}

/// A key and its element.
type Popped = Option<(Vec<u8>, Vec<u8>)>;

fn element(poll: Poll<mortise_engine::Result<Popped>>) -> Vec<u8> {
    match poll {
        Poll::Ready(Ok(Some((_, element)))) => element,
        other => panic!("{other:?}"),
    }
}

/// Four threads move tokens between accounts and queue a job for each move. Four take the jobs, each in its own way.
fn exchange_jobs(db: &Db, jobs_each: usize) {
    db.mset(&[("a", "1000"), ("b", "1000")]).unwrap();
    let produce = |producer: usize| {
        for job in producer * jobs_each..(producer + 1) * jobs_each {
            let (from, to) = if job % 3 == 0 { ("a", "b") } else { ("b", "a") };
            let moved = db.transaction(|tx| {
                let [source, destination] =
                    [from, to].map(|key| tx.get_as::<i64>(key).unwrap().unwrap());
                assert_eq!(source + destination, 2000);
                tx.set(from, (source - 1).to_string())?;
                tx.rpush("jobs", job.to_string())?;
                tx.set(to, (destination + 1).to_string())
            });
            moved.unwrap();
        }
    };
    let take = |consumer: usize| match consumer {
        0 => db
            .blpop(&["jobs"], None)
            .wait()
            .unwrap()
            .map(|(_, job)| job),
        1 => block_on(db.blpop(&["other", "jobs"], Duration::from_millis(1)))
            .unwrap()
            .map(|(_, job)| job),
        2 => db
            .execute(&["BLPOP", "jobs", "0"])
            .unwrap()
            .as_array()
            .unwrap()[1]
            .as_bytes()
            .map(Vec::from),
        // It drops every future that has to wait, often after that has been woken.
        _ => {
            let mut future = db.blpop(&["jobs"], None);
            let polled = Task::new().poll(&mut future);
            thread::yield_now();
            polled.is_ready().then(|| element(polled))
        }
    };
    let consume = |consumer: usize| {
        let jobs = std::iter::repeat_with(|| take(consumer)).flatten();
        jobs.map_while(|job| String::from_utf8(job).unwrap().parse().ok())
            .collect::<Vec<usize>>()
    };
    let mut taken: Vec<_> = thread::scope(|scope| {
        let consumers = [0, 1, 2, 3].map(|consumer| scope.spawn(move || consume(consumer)));
        for producer in [0, 1, 2, 3].map(|producer| scope.spawn(move || produce(producer))) {
            producer.join().unwrap();
        }
        db.rpush_many("jobs", &["stop"; 4]).unwrap();
        consumers
            .into_iter()
            .flat_map(|consumer| consumer.join().unwrap())
            .collect()
    });
    taken.sort_unstable();
    assert!(taken.into_iter().eq(0..4 * jobs_each));
    assert_eq!((db.dbsize().unwrap(), db.stats().unwrap().blocked), (2, 0));
}

#[test]
fn eight_threads_with_transactions_and_blocking_pops_lose_and_repeat_nothing() {
    exchange_jobs(&Db::in_memory().unwrap(), 2000);
    for (fsync, jobs_each) in [(Fsync::EverySecond, 1000), (Fsync::Always, 50)] {
        let folder = tempfile::tempdir().unwrap();
        let db = Db::builder().fsync(fsync).open(&folder).unwrap();
        exchange_jobs(&db, jobs_each);
        let balances = db.mget(&["a", "b", "jobs"]).unwrap();
        db.close().unwrap();
        let db = Db::open(&folder).unwrap();
        assert_eq!(
            (db.mget(&["a", "b", "jobs"]).unwrap(), db.dbsize().unwrap()),
            (balances, 2)
        );
    }
}

#[test]
fn an_element_wakes_the_first_waiter_and_passes_on_if_that_is_dropped() {
    let (db, _clock) = on_manual_clock();
    let tasks = [(); 3].map(|()| Task::new());
    let [mut first, mut second, mut third] = [(); 3].map(|()| db.blpop(&["jobs"], None));
    for (task, future) in tasks.iter().zip([&mut first, &mut second, &mut third]) {
        assert!(task.poll(future).is_pending());
    }
    db.rpush("jobs", "a").unwrap();
    assert_eq!(
        tasks.each_ref().map(|task| task.is_woken()),
        [true, false, false]
    );
    assert_eq!(db.llen("jobs").unwrap(), 1);
    drop(first);
    assert_eq!([tasks[1].is_woken(), tasks[2].is_woken()], [true, false]);
    assert_eq!(element(tasks[1].poll(&mut second)), b"a");
    assert!(!tasks[2].is_woken() && tasks[2].poll(&mut third).is_pending());
}

#[test]
fn a_waiter_that_is_not_polled_does_not_hold_up_the_next() {
    let (db, clock) = on_manual_clock();
    let [idle_task, task] = [(); 2].map(|()| Task::new());
    let [mut idle, mut future] = [(); 2].map(|()| db.blpop(&["jobs"], None));
    assert!(idle_task.poll(&mut idle).is_pending() && task.poll(&mut future).is_pending());
    db.rpush("jobs", "a").unwrap();
    clock.advance(Duration::from_secs(1));
    eventually(|| task.is_woken());
    assert_eq!(element(task.poll(&mut future)), b"a");
    assert!(idle_task.poll(&mut idle).is_pending());
    db.rpush("jobs", "b").unwrap();
    assert_eq!(element(idle_task.poll(&mut idle)), b"b");
}

#[test]
fn a_wait_ends_with_its_timeout_an_error_or_the_store() {
    let db = Db::in_memory().unwrap();
    let short = Duration::from_millis(3);
    assert_eq!(db.bzpop_min(&["zset"], short).wait().unwrap(), None);
    assert_eq!(
        db.execute(&["BLPOP", "list", "0.003"]).unwrap(),
        Value::NullArray
    );

    db.xgroup_create("stream", "group", Start::End).unwrap();
    let task = Task::new();
    let mut reader = db.xreadgroup("stream", "group", "me", None, Duration::MAX);
    let mut mover = db.blmove("list", "stream", End::Head, End::Tail, None);
    assert!(task.poll(&mut reader).is_pending() && task.poll(&mut mover).is_pending());
    db.rpush("list", "kept").unwrap();
    assert!(matches!(mover.wait(), Err(Error::WrongType)));
    db.del("stream").unwrap();
    assert!(matches!(reader.wait(), Err(Error::NoSuchGroup)));
    assert_eq!(db.llen("list").unwrap(), 1);

    let mut subscription = db.subscribe(&["news"]).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            assert!(matches!(
                db.blpop(&["jobs"], None).wait(),
                Err(Error::Closed)
            ))
        });
        scope.spawn(|| assert!(matches!(subscription.recv(), Err(Error::Closed))));
        eventually(|| db.stats().unwrap().blocked == 1);
        db.close().unwrap();
    });
}

#[test]
fn an_entry_wakes_every_reader_and_goes_to_one_consumer() {
    let (db, _clock) = on_manual_clock();
    db.xadd("stream", &[("n", "old")]).unwrap();
    db.xgroup_create("stream", "group", Start::End).unwrap();
    let mut readers = [
        db.xread("stream", Start::End, None, None),
        db.xread("stream", Start::End, None, None),
        db.xreadgroup("stream", "group", "one", None, None),
        db.xreadgroup("stream", "group", "two", None, None),
    ];
    let tasks = [(); 4].map(|()| Task::new());
    assert!(
        tasks
            .iter()
            .zip(&mut readers)
            .all(|(task, reader)| task.poll(reader).is_pending())
    );
    let id = db.xadd("stream", &[("n", "new")]).unwrap();
    assert!(tasks.iter().all(|task| task.is_woken()));
    let [first, second, third, mut fourth] = readers;
    for reader in [first, second, third] {
        let entries = reader.wait().unwrap().unwrap();
        assert_eq!(
            (entries.len(), entries[0].id, entries[0].get("n")),
            (1, id, Some(&b"new"[..]))
        );
    }
    assert!(tasks[3].poll(&mut fourth).is_pending());
    assert_eq!(
        db.xreadgroup_pending("stream", "group", "one", None)
            .unwrap()[0]
            .id,
        id
    );
}

#[test]
fn a_subscription_gets_its_messages_in_order_until_it_falls_too_far_behind() {
    let builder = Db::builder().directive("client-output-buffer-limit", "pubsub 1mb 0 0");
    let db = builder.in_memory().unwrap();
    let mut subscription = db.subscribe(&["news"]).unwrap();
    db.publish("news", "one").unwrap();
    subscription.psubscribe(&["n*"]).unwrap();
    subscription.unsubscribe(&["news"]).unwrap();
    assert_eq!(subscription.recv().unwrap().payload, b"one");
    assert_eq!(
        subscription.recv_timeout(Duration::from_millis(1)).unwrap(),
        None
    );

    let task = Task::new();
    let mut dropped = Box::pin(subscription.recv_async());
    assert!(task.poll(&mut dropped).is_pending());
    assert_eq!(db.publish("news", "two").unwrap(), 1);
    assert!(task.is_woken());
    drop(dropped);
    let message = block_on(subscription.recv_async()).unwrap();
    assert_eq!(
        (message.pattern.unwrap(), message.channel, message.payload),
        ("n*".into(), "news".into(), "two".into())
    );

    for _ in 0..20 {
        db.publish("news", [0; 100_000]).unwrap();
    }
    assert!(matches!(subscription.recv(), Err(Error::Disconnected)));
}
