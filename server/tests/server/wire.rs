use std::io::Write;
use std::net::Shutdown;

use mortise_persistence::resp::Value;

use crate::harness::on_both_backends;

#[test]
fn commands_may_be_inline_pipelined_and_cut_anywhere() {
    on_both_backends(&[], |server| {
        let mut client = server.connect();
        b"SET k \"a b\"\r\n\r\n*2\r\n$3\r\nGET\r\n$1\r\nk\r\nping\nQUIT\r\n"
            .iter()
            .for_each(|&byte| client.write([byte]));
        assert_eq!(client.rest(), "+OK\r\n$3\r\na b\r\n+PONG\r\n+OK\r\n");
    });
}

#[test]
fn a_client_that_has_stopped_writing_still_gets_all_its_replies() {
    on_both_backends(&[], |server| {
        let mut client = server.connect();
        client.write("PING\r\n".repeat(50_000) + "GET unfinished");
        client.stream().shutdown(Shutdown::Write).unwrap();
        assert!(client.rest() == "+PONG\r\n".repeat(50_000));
    });
}

#[test]
fn a_whole_pipeline_can_be_written_before_any_reply_is_read() {
    on_both_backends(&[], |server| {
        let (mut client, mut other, text) =
            (server.connect(), server.connect(), "x".repeat(10_000));
        client.write(format!("ECHO {text}\r\nINCR n\r\n").repeat(4000));
        assert_ne!(
            other.run("GET n"),
            r#""4000""#,
            "commands wait while their replies pile up"
        );
        for n in 1..=4000 {
            assert!(
                [client.read(), client.read()] == [Value::Bulk(text.clone().into()), Value::Int(n)]
            );
        }
    });
}

#[test]
fn many_clients_at_once_each_get_their_own_replies() {
    on_both_backends(&[], |server| {
        let mut clients: Vec<_> = (0..400).map(|_| server.connect()).collect();
        let text = |n: usize| n.to_string().repeat(3000);
        clients
            .iter_mut()
            .enumerate()
            .for_each(|(n, client)| client.send(&format!("ECHO {}", text(n))));
        clients
            .into_iter()
            .enumerate()
            .for_each(|(n, mut client)| assert!(client.read() == Value::Bulk(text(n).into())));
        server
            .connect()
            .wait_for("INFO clients", "connected_clients:1\\r");
    });
}

#[test]
fn bad_input_gets_its_error_after_the_replies_before_it_and_a_closed_connection() {
    let long = "1".repeat(66_000);
    let cases = [
        ("*x\r\n".to_owned(), "invalid multibulk length"),
        ("*1\r\n$536870913\r\n".into(), "invalid bulk length"),
        ("*1\r\n:1\r\n".into(), "expected '$', got ':'"),
        ("GET \"k\r\n".into(), "unbalanced quotes in request"),
        (long.clone(), "too big inline request"),
        (format!("*{long}"), "too big mbulk count string"),
        (format!("*1\r\n${long}"), "too big bulk count string"),
    ];
    on_both_backends(&[], |server| {
        for (input, cause) in &cases {
            let mut client = server.connect();
            client.write(format!("PING\r\n{input}"));
            assert_eq!(
                client.rest(),
                format!("+PONG\r\n-ERR Protocol error: {cause}\r\n")
            );
        }
    });
}

#[test]
fn a_declared_length_reserves_no_memory() {
    on_both_backends(&[], |server| {
        let mut client = server.connect();
        client.write("PING\r\n*2000000000\r\n$500000000\r\nabc");
        _ = client.read();
        let info = server.connect().run("INFO memory");
        let used: usize = info
            .split("used_memory:")
            .nth(1)
            .unwrap()
            .split('\\')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        assert!(used < 100_000, "{used}");
    });
}

#[test]
fn input_past_the_limit_closes_the_connection() {
    on_both_backends(&["--client-query-buffer-limit", "1mb"], |server| {
        let mut client = server.connect();
        _ = client.stream().write_all(
            format!("*2\r\n$4\r\nECHO\r\n$3000000\r\n{}", "x".repeat(2_000_000)).as_bytes(),
        );
        assert_eq!(client.rest(), "");
        assert_eq!(server.connect().run("PING"), "+PONG");
    });
}

#[test]
fn the_body_of_an_http_request_is_not_run() {
    on_both_backends(&[], |server| {
        let mut client = server.connect();
        client.write("POST / HTTP/1.1\r\n\r\nSET k v\r\n");
        assert_eq!(client.rest(), "");
        assert_eq!(server.connect().run("EXISTS k"), "0");
    });
}

#[test]
fn a_client_past_maxclients_is_told_so() {
    on_both_backends(&["--maxclients", "1"], |server| {
        let mut first = server.connect();
        assert!(
            first
                .run("CLIENT INFO")
                .contains(&format!(" addr={} ", first.stream().local_addr().unwrap()))
        );
        assert_eq!(
            server.connect().rest(),
            "-ERR max number of clients reached\r\n"
        );
    });
}

#[test]
fn a_client_that_has_just_left_does_not_keep_its_place() {
    on_both_backends(&["--maxclients", "1"], |server| {
        (0..100).for_each(|_| assert_eq!(server.connect().run("PING"), "+PONG"));
    });
}

#[test]
fn a_client_that_takes_a_place_is_listed_though_it_has_stopped_sending() {
    on_both_backends(&[], |server| {
        let (mut client, mut other) = (server.connect(), server.connect());
        client.run_all("SETRANGE large 30000000 x");
        client.send("GET large");
        client.stream().shutdown(Shutdown::Write).unwrap();
        other.wait_for("CLIENT LIST", "cmd=get");
        (0..20).for_each(|_| assert!(other.run("INFO clients").contains("connected_clients:2")));
        assert!(client.rest().ends_with("x\r\n"));
        other.wait_for("INFO clients", "connected_clients:1");
    });
}

#[test]
fn a_backlog_of_the_server_s_own_making_is_not_held_against_a_client() {
    on_both_backends(&["--client-query-buffer-limit", "1mb"], |server| {
        let mut clients: Vec<_> = (0..70).map(|_| server.connect()).collect();
        clients[69].run_all("PING");
        clients[0].write(format!("SET key {}\r\n", "x".repeat(1000)).repeat(8000));
        (0..8000).for_each(|_| assert_eq!(clients[0].read().to_string(), "+OK"));
    });
}

#[test]
fn keys_expire_while_nobody_asks_for_them() {
    on_both_backends(&[], |server| {
        let mut client = server.connect();
        client.run("SET k v PX 20");
        client.wait_for("INFO stats", "expired_keys:1");
    });
}
