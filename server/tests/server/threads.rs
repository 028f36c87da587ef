//! What is particular to `io-threads`. With `MORTISE_IO_THREADS` set, all the other tests run on threads too.

use std::time::Duration;

use crate::harness::{Server, on_both_backends, refusal};

const THREE: &[&str] = &["--io-threads", "3"];

/// How often each I/O thread has gone to sleep.
fn sleeps(server: &Server) -> Vec<u64> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", server.process.id())).unwrap();
    let statuses = threads
        .filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("status")).ok());
    let asleep =
        statuses.filter(|status| status.contains("Name:\tio-") && status.contains("State:\tS"));
    let count = |status: String| {
        status.lines().find_map(|line| {
            line.strip_prefix("voluntary_ctxt_switches:")?
                .trim()
                .parse()
                .ok()
        })
    };
    asleep.filter_map(count).collect()
}

#[test]
fn connections_are_shared_out_and_the_engine_s_thread_has_none() {
    on_both_backends(THREE, |server| {
        let mut clients = [(); 4].map(|()| server.connect());
        clients.iter_mut().for_each(|client| client.run_all("PING"));
        let info = clients[0].run("INFO server threads");
        for line in [
            "io_threads_active:1",
            "thread_0:clients=0,reads=0,",
            "thread_1:clients=2,",
            "thread_2:clients=2,",
        ] {
            assert!(info.contains(line), "{info}");
        }
    });
    assert!(refusal(&["--io-threads", "0"]).contains("between 1 and 128"));
}

#[test]
fn each_pipeline_keeps_its_order_and_no_write_is_lost() {
    const WRITES: usize = 20_000;
    on_both_backends(THREE, |server| {
        std::thread::scope(|scope| {
            for number in 0..6 {
                let mut client = server.connect();
                scope.spawn(move || {
                    client.write(format!("INCR all\r\nINCR own:{number}\r\n").repeat(WRITES));
                    for count in 1..=WRITES {
                        _ = client.read();
                        assert_eq!(client.read().to_string(), count.to_string());
                    }
                });
            }
        });
        assert_eq!(
            server.connect().run("INCRBY all 0"),
            (6 * WRITES).to_string()
        );
    });
}

#[test]
fn a_message_or_an_element_reaches_a_client_on_another_thread() {
    on_both_backends(THREE, |server| {
        let (mut waiter, mut sender) = (server.connect(), server.connect());
        waiter.send("BLPOP list 0");
        sender.wait_for("INFO clients", "blocked_clients:1");
        sender.run_all("RPUSH list element");
        assert_eq!(waiter.read().to_string(), r#"["list", "element"]"#);
        waiter.run_all("SUBSCRIBE channel");
        sender.run_all("PUBLISH channel news");
        assert_eq!(
            waiter.read().to_string(),
            r#"["message", "channel", "news"]"#
        );
    });
}

#[test]
fn idle_threads_sleep_until_they_are_needed() {
    on_both_backends(THREE, |server| {
        let mut client = server.connect();
        client.run_all("SET key value PX 10");
        let has_slept_through = |_| {
            let before = sleeps(&server);
            std::thread::sleep(Duration::from_millis(300));
            before.len() == 2 && sleeps(&server) == before
        };
        assert!((0..50).any(has_slept_through));
        assert_eq!(client.run("EXISTS key"), "0");
    });
}
