use std::io::Write;
use std::process::Stdio;

use crate::harness::{Client, Server, on_both_backends, redis_program};

const IMPATIENT: &[&str] = &["--busy-reply-threshold", "10"];

#[test]
fn others_get_busy_and_can_kill_a_script_that_has_not_written() {
    on_both_backends(IMPATIENT, |server| {
        let (mut caller, mut other) = (server.connect(), server.connect());
        caller.write(
            "ECHO before\r\nEVAL 'while true do pcall(math.random) end' 0\r\nECHO after\r\n",
        );
        other.wait_for("PING", "BUSY");
        caller.send("ECHO meanwhile");
        assert!(server.connect().run("FUNCTION KILL").starts_with("-BUSY"));
        assert_eq!(other.run("SCRIPT KILL"), "+OK");
        let replies = [(); 4].map(|()| caller.read().to_string());
        assert!(
            replies[1].starts_with("-ERR Script killed by user"),
            "{replies:?}"
        );
        assert_eq!(
            [&replies[0], &replies[2], &replies[3]],
            [r#""before""#, r#""after""#, r#""meanwhile""#]
        );
        assert_eq!(other.run("PING"), "+PONG");
    });
}

#[test]
fn a_running_function_is_described_and_killed_after_its_caller_has_left() {
    on_both_backends(IMPATIENT, |server| {
        let (mut caller, mut other) = (server.connect(), server.connect());
        let code =
            "#!lua name=l\nredis.register_function('spin', function() while true do end end)";
        caller.send_words(&["FUNCTION", "LOAD", code]);
        caller.write("MULTI\r\nFCALL spin 1 k\r\nEXEC\r\n");
        other.wait_for(
            "FUNCTION STATS",
            r#""command", ["fcall", "spin", "1", "k"]"#,
        );
        drop(caller);
        assert_eq!(other.run("FUNCTION KILL"), "+OK");
        other.wait_for("INFO clients", "connected_clients:1");
    });
}

#[test]
fn only_shutdown_nosave_ends_a_script_that_has_written() {
    on_both_backends(IMPATIENT, |mut server| {
        let (mut caller, mut other) = (server.connect(), server.connect());
        caller.send_words(&["EVAL", "redis.call('set', 'k', 1) while true do end", "0"]);
        other.wait_for("GET k", "BUSY");
        assert!(other.run("SCRIPT KILL").starts_with("-UNKILLABLE"));
        assert!(other.run("SHUTDOWN").starts_with("-BUSY"));
        other.send("SHUTDOWN NOSAVE");
        assert!(server.process.wait().unwrap().success());
    });
}

const DEBUGGED: &str = "local function add(key)
    local sum = redis.call('incr', key)
    return sum
end
local first = add('n')
redis.debug('first is', {first})
redis.call('flushall')
return add('m')";

fn debugging(server: &Server, mode: &str) -> Client {
    let mut client = server.connect();
    client.run("MSET n 41 kept 1");
    assert_eq!(client.run(&format!("SCRIPT DEBUG {mode}")), "+OK");
    client.send_words(&["EVAL", DEBUGGED, "0"]);
    assert!(client.read().to_string().contains("Stopped at 4"));
    client
}

#[test]
fn the_debugger_obeys_and_its_writes_are_rolled_back_unless_it_is_told_to_keep_them() {
    for (mode, left) in [
        ("YES", r#"["41", "1", nil]"#),
        ("SYNC", r#"[nil, nil, "1"]"#),
    ] {
        on_both_backends(&[], |server| {
            let mut client = debugging(&server, mode);
            for (command, answer) in [
                ("break 3", "#3       return sum"),
                ("continue", "Stopped at 3, stop reason = break point"),
                ("print sum", "<value> 42"),
                ("print", r#"<value> key = "n""#),
                ("trace", "In add:"),
                ("list 8 0", "8   return add('m')"),
                ("eval 1 + 1", "<retval> 2"),
                ("redis get n", r#"<reply> "42""#),
                ("step", "Stopped at 6"),
                ("step", r#"<debug> line 6: "first is", {42}"#),
                ("break 0", "All breakpoints removed"),
                ("continue", "<endsession>"),
            ] {
                let lines = client.run(command).replace('\\', "");
                assert!(lines.contains(answer), "{command}: {lines}");
            }
            assert_eq!(client.rest(), ":1\r\n");
            assert_eq!(server.connect().run("MGET n kept m"), left);
        });
    }
}

#[test]
fn the_server_is_free_again_when_a_debugging_client_leaves() {
    on_both_backends(&[], |server| {
        let (mut client, mut other) = (debugging(&server, "YES"), server.connect());
        client.run("break 3");
        client.run("continue");
        assert!(other.run("GET n").starts_with("-BUSY"));
        drop(client);
        other.wait_for("GET n", "41");
    });
}

#[test]
#[ignore = "needs real Redis"]
fn redis_cli_debugs_a_script() {
    let (server, file) = (Server::start(&[]), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, DEBUGGED).unwrap();
    let mut command = redis_program("redis-cli");
    command
        .args([
            "-h",
            "127.0.0.1",
            "-p",
            &server.port.to_string(),
            "--ldb",
            "--eval",
        ])
        .arg(file.path());
    let mut process = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    process
        .stdin
        .take()
        .unwrap()
        .write_all(b"break 3\ncontinue\nprint sum\nbreak 0\ncontinue\n")
        .unwrap();
    let output = String::from_utf8(process.wait_with_output().unwrap().stdout).unwrap();
    assert!(
        output.contains("<value> 1") && output.contains("session ended"),
        "{output}"
    );
    assert_eq!(server.connect().run("DBSIZE"), "0");
}
