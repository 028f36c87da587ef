//! Primaries and replicas as processes, and Sentinel between them.

use std::time::Duration;

use mortise_persistence::resp::Value;

use crate::harness::{Client, Node, Server, on_both_backends, redis_program};

const UP: &str = "master_link_status:up";

fn replica_of(primary: &Server, flags: &[&str]) -> (Server, Client) {
    let server = Server::start(
        &[
            &["--replicaof", "127.0.0.1", &primary.port.to_string()],
            flags,
        ]
        .concat(),
    );
    let mut client = server.connect();
    client.wait_for("INFO replication", UP);
    (server, client)
}

fn assert_syncs(primary: &mut Client, full: usize, partial: usize) {
    let stats = primary.run("INFO stats");
    assert!(
        stats.contains(&format!(
            "sync_full:{full}\\r\\nsync_partial_ok:{partial}\\r"
        )),
        "{stats}"
    );
}

#[test]
fn a_chain_passes_on_writes_messages_and_a_promotion() {
    on_both_backends(&["--enable-debug-command", "yes"], |first| {
        let mut primary = first.connect();
        primary.run_all("DEBUG POPULATE 30000 key 100");
        let (second, mut middle) = replica_of(&first, &["--io-backend", "epoll"]);
        primary.run_all("SELECT 5; SET a 1");
        assert_eq!(primary.run("WAIT 1 0"), "1");
        let (third, mut last) = replica_of(&second, &[]);
        let mut listener = third.connect();
        listener.run("SUBSCRIBE news");
        primary.run_all("INCR a; SETRANGE long 3000000 end; PUBLISH news hello");
        assert_eq!(
            listener.read().to_string(),
            r#"["message", "news", "hello"]"#
        );
        assert_eq!(last.run("DBSIZE"), "30000");
        last.run_all("SELECT 5");
        assert_eq!(
            [last.run("GET a"), last.run("STRLEN long")],
            [r#""2""#, "3000003"]
        );

        middle.run_all("REPLICAOF NO ONE; SELECT 5; INCR a");
        primary.run_all(&format!("REPLICAOF 127.0.0.1 {}", second.port));
        [&mut last, &mut primary]
            .into_iter()
            .for_each(|client| client.wait_for("GET a", "3"));
        assert_syncs(&mut middle, 1, 2);
    });
}

#[test]
fn a_replica_logs_in_as_masteruser_and_says_why_it_cannot() {
    let server = Server::start(&["--requirepass", "secret"]);
    let mut primary = server.connect();
    primary.run_all("AUTH secret; ACL SETUSER copy on >other +psync +replconf; SET a 1");
    let follower = Server::start(&[
        "--replicaof",
        "127.0.0.1",
        &server.port.to_string(),
        "--requirepass",
        "own",
    ]);
    let mut replica = follower.connect();
    replica.run_all("AUTH own");
    replica.wait_for("INFO replication", "NOAUTH");
    replica.run_all("CONFIG SET masteruser copy masterauth secret");
    replica.wait_for("INFO replication", "WRONGPASS");
    replica.run_all("CONFIG SET masterauth other");
    replica.wait_for("GET a", "1");
    replica.run_all("ACL SETUSER default -set");
    primary.run_all("SET a 2");
    replica.wait_for("GET a", "2");
    assert!(
        replica
            .run("CLIENT LIST TYPE master")
            .contains(&format!("addr=127.0.0.1:{} ", server.port))
    );
}

#[test]
fn both_resume_after_a_clean_restart() {
    for lines in [
        "save 900 1",
        "save 900 1\nsnapshot-format image",
        "appendonly yes",
    ] {
        let mut first = Node::new(lines);
        let mut second = Node::new(&format!("{lines}\nreplicaof 127.0.0.1 {}", first.port));
        let (mut primary, mut replica) = (first.start(), second.start());
        primary.run_all("INCR n");
        replica.wait_for("GET n", "1");
        second.shut_down(replica);
        primary.run_all("INCR n");
        replica = second.start();
        replica.wait_for("GET n", "2");
        assert_syncs(&mut primary, 1, 1);

        // The shutdown waits for the replica to take this write.
        replica.run_all("CLIENT PAUSE 300 WRITE");
        primary.run_all("INCR n");
        first.shut_down(primary);
        assert_eq!(replica.run("GET n"), r#""3""#);
        primary = first.start();
        primary.run_all("INCR n");
        replica.wait_for("GET n", "4");
        assert_syncs(&mut primary, 0, 1);
    }
}

#[test]
fn a_shutdown_that_waits_for_a_replica_holds_writes_and_can_be_aborted() {
    let server = Server::start(&["--shutdown-timeout", "600"]);
    let (_follower, mut replica) = replica_of(&server, &[]);
    let [mut caller, mut writer, mut admin] = [(); 3].map(|()| server.connect());
    replica.run_all("CLIENT PAUSE 600000 WRITE");
    caller.run_all("SET a 1");
    caller.send("SHUTDOWN");
    admin.wait_for("INFO clients", "blocked_clients:1");
    writer.send("INCR a");
    assert_eq!(admin.run("GET a"), r#""1""#);
    admin.run_all("SHUTDOWN ABORT");
    assert_eq!(
        caller.read().to_string(),
        "-ERR Errors trying to SHUTDOWN. Check logs."
    );
    assert_eq!(writer.read(), Value::Int(2));
    admin.send("SHUTDOWN NOW");
    assert_eq!(admin.rest(), "");
}

#[test]
fn failover_swaps_roles_without_losing_a_write_or_gives_up() {
    let server = Server::start(&[]);
    let mut old = server.connect();
    assert_eq!(
        old.run("FAILOVER"),
        "-ERR FAILOVER requires connected replicas."
    );
    let (follower, mut new) = replica_of(&server, &[]);
    assert!(
        old.run("FAILOVER TO 127.0.0.1 1")
            .contains("is not a replica")
    );
    new.run_all("CLIENT PAUSE 600000 WRITE");
    old.run_all("INCR n; FAILOVER TIMEOUT 50; INCR n; FAILOVER; FAILOVER ABORT; INCR n");
    old.run_all(&format!("FAILOVER TO 127.0.0.1 {}", follower.port));
    assert!(
        old.run("INFO replication")
            .contains("master_failover_state:waiting-for-sync")
    );
    old.send("INCR n");
    new.run_all("CLIENT UNPAUSE");
    assert!(old.read().to_string().starts_with("-READONLY"));
    assert_eq!(
        [new.run("INCR n"), new.run("WAIT 1 0"), old.run("GET n")],
        ["4", "1", r#""4""#]
    );
    assert_syncs(&mut new, 0, 1);
}

#[test]
#[ignore = "needs real Redis"]
fn sentinels_fail_a_killed_primary_over_and_every_confirmed_write_is_there() {
    let mut first = Node::new("");
    let mut second = Node::new(&format!("replicaof 127.0.0.1 {}", first.port));
    let (mut primary, mut replica) = (first.start(), second.start());
    replica.wait_for("INFO replication", UP);
    let lines = format!(
        "sentinel monitor main 127.0.0.1 {} 2\nsentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 4000",
        first.port
    );
    let mut nodes = [(); 3].map(|()| Node::new(&lines));
    let mut sentinels = nodes
        .each_mut()
        .map(|node| node.start_with(redis_program("redis-sentinel"), &[]));
    for sentinel in &mut sentinels {
        sentinel.wait_for("INFO sentinel", "slaves=1,sentinels=3");
        sentinel.wait_for("SENTINEL REPLICAS main", r#""master-link-status", "ok""#);
    }
    const CONFIRMED: i64 = 300;
    for number in 1..=CONFIRMED {
        assert_eq!(
            [primary.value("RPUSH list x"), primary.value("WAIT 1 0")],
            [number, 1].map(Value::Int)
        );
    }
    (0..1000).for_each(|_| primary.send("RPUSH list unconfirmed"));
    first.kill();

    for sentinel in &mut sentinels {
        sentinel.wait_for(
            "SENTINEL GET-MASTER-ADDR-BY-NAME main",
            &second.port.to_string(),
        );
    }
    let mut heir = Client::await_port(second.port);
    let confirmed = Value::Array(vec![Value::Bulk(b"x".into()); CONFIRMED as usize]);
    assert_eq!(
        heir.value(&format!("LRANGE list 0 {}", CONFIRMED - 1)),
        confirmed
    );
    let len = heir.run("RPUSH list later");
    assert!(!second.file().contains("replicaof"), "{}", second.file());

    // Sentinel closes the clients of a server that it gives another role.
    drop(first.start());
    let has_rejoined = |_| {
        std::thread::sleep(Duration::from_millis(100));
        first
            .file()
            .contains(&format!("replicaof 127.0.0.1 {}", second.port))
    };
    assert!((0..600).any(has_rejoined));
    let mut rejoined = Client::await_port(first.port);
    rejoined.wait_for("INFO replication", UP);
    assert_eq!(rejoined.run("LLEN list"), len);
}
