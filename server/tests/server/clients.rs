//! Many clients at once.

use std::net::Shutdown;
use std::sync::Mutex;
use std::thread;

use mortise_persistence::resp::Value;

use crate::harness::{Client, Server, on_both_backends};

const JOBS: usize = 600;
const WORKERS: usize = 4;

/// The strings in a reply, however they nest.
fn texts(value: Value) -> Vec<String> {
    match value {
        Value::Bulk(text) => vec![String::from_utf8(text).unwrap()],
        Value::Array(items) => items.into_iter().flat_map(texts).collect(),
        Value::Error(_) => panic!("{value}"),
        _ => Vec::new(),
    }
}

/// Has workers take `shift`s, each on a new connection, until they have done all the jobs that `add` adds.
fn check_queue(server: &Server, add: &str, shift: impl Fn(Client, usize) -> Vec<String> + Sync) {
    let done = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for worker in 0..WORKERS {
            let (done, shift) = (&done, &shift);
            scope.spawn(move || {
                for number in (0..5000).take_while(|_| done.lock().unwrap().len() < JOBS) {
                    let jobs = shift(server.connect(), number * WORKERS + worker);
                    done.lock()
                        .unwrap()
                        .extend(jobs.iter().map(|job| job.parse::<usize>().unwrap()));
                }
            });
        }
        let mut producer = server.connect();
        (0..JOBS).for_each(|job| _ = producer.run(&format!("{add} {job}")));
    });
    let mut done = done.into_inner().unwrap();
    done.sort_unstable();
    assert_eq!(done, Vec::from_iter(0..JOBS));
}

#[test]
fn a_list_loses_and_repeats_no_job_while_workers_come_and_go() {
    on_both_backends(&[], |server| {
        check_queue(&server, "LPUSH jobs", |mut client, number| {
            let mut jobs: Vec<_> = (0..number % 5)
                .filter_map(|_| texts(client.value("BRPOP jobs 0.01")).pop())
                .collect();
            // It leaves in the middle of a wait, and takes what was already on its way.
            client.send("BRPOP jobs 0");
            client.stream().shutdown(Shutdown::Write).unwrap();
            jobs.extend(client.rest().lines().last().map(String::from));
            jobs
        });
        assert_eq!(server.connect().run("EXISTS jobs"), "0");
    });
}

#[test]
fn a_group_loses_and_repeats_no_job_while_consumers_come_and_go() {
    on_both_backends(&[], |server| {
        server.connect().run("XGROUP CREATE jobs g $ MKSTREAM");
        check_queue(&server, "XADD jobs * job", |mut client, number| {
            let abandoned = texts(client.value(&format!("XAUTOCLAIM jobs g worker{number} 20 0")));
            let new = texts(client.value(&format!(
                "XREADGROUP GROUP g worker{number} COUNT 3 BLOCK 10 STREAMS jobs >"
            )));
            let entries = abandoned[1..]
                .chunks(3)
                .chain(new.get(1..).unwrap_or_default().chunks(3));
            // Every third leaves with its jobs undone.
            let done = entries.filter(|entry| {
                number % 3 > 0 && client.run(&format!("XACK jobs g {}", entry[0])) == "1"
            });
            done.map(|entry| entry[2].clone()).collect()
        });
        assert!(server.connect().run("XPENDING jobs g").starts_with("[0,"));
    });
}

#[test]
fn a_watched_stock_is_never_oversold() {
    on_both_backends(&[], |server| {
        server.connect().run(&format!("SET stock {JOBS}"));
        let buy = || {
            let (mut client, mut bought) = (server.connect(), 0);
            while client.run("WATCH stock") == "+OK"
                && let stock @ 1.. = texts(client.value("GET stock"))[0].parse::<i64>().unwrap()
            {
                client.run("MULTI");
                client.run(&format!("SET stock {}", stock - 1));
                bought += usize::from(client.run("EXEC") == "[+OK]");
            }
            bought
        };
        let bought: usize = thread::scope(|scope| {
            [(); WORKERS]
                .map(|()| scope.spawn(buy))
                .map(|buyer| buyer.join().unwrap())
                .iter()
                .sum()
        });
        assert_eq!(bought, JOBS);
    });
}

#[test]
fn a_waiter_that_has_left_gets_nothing() {
    on_both_backends(&[], |server| {
        let (mut waiter, mut producer) = (server.connect(), server.connect());
        waiter.send("BLPOP jobs 0");
        producer.wait_for("INFO", "blocked_clients:1");
        drop(waiter);
        producer.wait_for("INFO", "blocked_clients:0");
        producer.run("RPUSH jobs a");
        assert_eq!(producer.run("LLEN jobs"), "1");
    });
}

#[test]
fn a_subscriber_that_does_not_read_is_dropped_and_the_others_go_on() {
    on_both_backends(
        &["--client-output-buffer-limit", "pubsub 1mb 0 0"],
        |server| {
            let [mut slow, mut quick, mut publisher] = [(); 3].map(|()| server.connect());
            slow.run("SUBSCRIBE news");
            quick.run("SUBSCRIBE news");
            let message = format!("PUBLISH news {}", "x".repeat(100_000));
            let mut counts =
                (0..1000).map(|_| (publisher.run(&message), texts(quick.read())[2].len()));
            assert_eq!(
                counts.find(|(count, _)| count != "2"),
                Some(("1".into(), 100_000))
            );
        },
    );
}

#[test]
fn a_subscriber_that_stays_over_the_soft_limit_is_dropped_though_no_more_is_published() {
    on_both_backends(
        &["--client-output-buffer-limit", "pubsub 0 1mb 1"],
        |server| {
            let [mut slow, mut publisher] = [(); 2].map(|()| server.connect());
            slow.run("SUBSCRIBE news");
            publisher.run_all(&format!("PUBLISH news {}", "x".repeat(20_000_000)));
            publisher.wait_for("PUBSUB NUMSUB news", "0");
        },
    );
}
