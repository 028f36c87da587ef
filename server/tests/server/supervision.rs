//! What is done to connections: they are limited, paused and closed.

use std::net::TcpStream;
use std::process::Command;

use crate::harness::{Server, on_both_backends, program, with_threads};

#[test]
fn an_unauthenticated_client_may_send_only_small_commands_until_one_of_them_logs_it_in() {
    on_both_backends(&["--requirepass", "secret"], |server| {
        for (input, fault) in [("*11\r\n", "multibulk"), ("*1\r\n$16385\r\n", "bulk")] {
            let mut unauthenticated = server.connect();
            unauthenticated.write(format!("AUTH wrong\r\n{input}"));
            assert!(unauthenticated.rest().ends_with(&format!(
                "-ERR Protocol error: unauthenticated {fault} length\r\n"
            )));
        }
        let mut client = server.connect();
        client.write(format!(
            "AUTH secret\r\n*3\r\n$3\r\nSET\r\n$1\r\na\r\n$3000000\r\n{}\r\n",
            "x".repeat(3_000_000)
        ));
        assert_eq!(
            [client.read(), client.read()].map(|reply| reply.to_string()),
            ["+OK", "+OK"]
        );
    });
}

#[test]
fn a_pause_holds_writes_and_expiry_and_lets_reads_pass() {
    on_both_backends(&[], |server| {
        let [mut admin, mut writer, mut leaver] = [(); 3].map(|()| server.connect());
        admin.run_all("MULTI; SET brief x PX 1; CLIENT PAUSE 600000 WRITE; EXEC");
        writer.write("SET a 1\r\nEVAL \"return redis.call('INCR', 'a')\" 0\r\n");
        leaver.send("SET b 1");
        admin.wait_for("INFO clients", "blocked_clients:2");
        drop(leaver);
        admin.wait_for("INFO clients", "blocked_clients:1");
        admin.wait_for("EXISTS brief a", "0");
        assert_eq!(admin.run("DBSIZE"), "1");
        admin.run_all("CLIENT UNPAUSE");
        assert_eq!(
            [writer.read(), writer.read()].map(|reply| reply.to_string()),
            ["+OK", "2"]
        );
        admin.run_all("CLIENT PAUSE 50");
        assert_eq!(admin.run("EXISTS b"), "0");
    });
}

#[test]
fn a_killed_client_is_closed_and_the_caller_gets_its_reply_first() {
    on_both_backends(&[], |server| {
        let [mut admin, mut waiter] = [(); 2].map(|()| server.connect());
        waiter.send("BLPOP jobs 0");
        admin.wait_for("CLIENT LIST", "flags=b");
        admin.write(
            "CLIENT KILL TYPE normal\r\nRPUSH jobs a\r\nCLIENT KILL USER default SKIPME no\r\nPING\r\n",
        );
        assert_eq!([admin.rest(), waiter.rest()], [":1\r\n:1\r\n:1\r\n", ""]);
        assert_eq!(server.connect().run("LLEN jobs"), "1");
    });
}

#[test]
fn an_idle_client_is_closed_and_one_that_waits_is_not() {
    on_both_backends(&[], |server| {
        let [mut waiter, mut subscriber, mut idler] = [(); 3].map(|()| server.connect());
        waiter.send("BLPOP jobs 0");
        subscriber.run_all("SUBSCRIBE news");
        idler.wait_for("INFO clients", "blocked_clients:1");
        idler.run_all("CONFIG SET timeout 1");
        assert_eq!(idler.rest(), "");
        assert!(
            server
                .connect()
                .run("INFO clients")
                .contains("connected_clients:3")
        );
    });
}

#[test]
fn the_largest_client_goes_when_all_together_have_too_much() {
    on_both_backends(&["--maxmemory-clients", "3mb"], |server| {
        let [mut exempt, mut large, mut small] = [(); 3].map(|()| server.connect());
        exempt.run_all("CLIENT NO-EVICT on; MULTI");
        large.run_all("MULTI");
        let write = format!("SET a {}", "x".repeat(100_000));
        (0..50).for_each(|_| exempt.run_all(&write));
        (0..20).for_each(|_| large.run_all(&write));
        small.run_all("CONFIG SET maxmemory-clients 1mb");
        assert_eq!(
            (large.rest(), exempt.run("DISCARD")),
            ("".into(), "+OK".into())
        );
        assert!(small.run("INFO stats").contains("evicted_clients:1"));
    });
}

#[test]
fn clients_cannot_take_the_descriptors_that_a_snapshot_needs() {
    let limited = || {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", "ulimit -n 100 && exec \"$0\" \"$@\""])
            .arg(program().get_program());
        shell
    };
    let server = Server::start_with(limited, &with_threads(&[]));
    let mut first = server.connect();
    let _crowd: Vec<_> = (0..100).map(|_| server.connect()).collect();
    assert_eq!(
        server.connect().rest(),
        "-ERR max number of clients reached\r\n"
    );
    assert_eq!(first.run("SAVE"), "+OK");
    assert!(
        server.log.contains("maxclients is lowered")
            && first.run("CONFIG SET maxclients 100").contains("try with")
    );
}

#[test]
fn without_descriptors_it_serves_those_that_it_has_and_later_the_rest() {
    let server = Server::start(&[]);
    rlimit::prlimit(
        server.process.id() as _,
        rlimit::Resource::NOFILE,
        Some((48, 48)),
        None,
    )
    .unwrap();
    let mut first = server.connect();
    let crowd: Vec<_> = (0..60)
        .map(|_| TcpStream::connect(("127.0.0.1", server.port)).unwrap())
        .collect();
    let mut last = server.connect();
    assert_eq!(first.run("PING"), "+PONG");
    drop(crowd);
    assert_eq!(last.run("PING"), "+PONG");
}
