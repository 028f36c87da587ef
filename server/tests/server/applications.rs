//! Real libraries, whose programs are in `applications/`.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::harness::{Client, Server, free_port, redis_program};

/// Runs a program, which must call `command`.
fn check(interpreter: &str, program: &str, command: &str) {
    let (server, folder) = (
        Server::start(&[]),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/applications"),
    );
    let output = Command::new(interpreter)
        .arg(folder.join(program))
        .arg(server.port.to_string())
        .output()
        .unwrap();
    let text = [output.stdout, output.stderr].concat();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&text)
    );
    assert!(
        server
            .connect()
            .run("INFO commandstats")
            .contains(&format!("cmdstat_{command}"))
    );
}

#[test]
#[ignore = "needs Node.js and BullMQ"]
fn bullmq_runs_jobs() {
    check("node", "bullmq.mjs", "eval");
}

#[test]
#[ignore = "needs Python and redis-py"]
fn the_lock_of_redis_py_excludes() {
    check("python3", "lock.py", "eval");
}

#[test]
#[ignore = "needs Python and redis-py"]
fn redis_py_caches_until_it_is_told_of_a_change() {
    check("python3", "caching.py", "client|tracking");
}

#[test]
#[ignore = "needs Python, Celery and RQ"]
fn celery_and_rq_run_jobs() {
    check("python3", "queues.py", "brpop");
}

#[test]
#[ignore = "needs Node.js and node-redis"]
fn node_redis_works_in_both_protocols() {
    check("node", "node-redis.mjs", "hello");
}

#[test]
fn the_redis_crate_logs_in_and_pipelines_in_both_protocols() {
    let server = Server::start(&["--requirepass", "secret"]);
    for (protocol, count) in [("resp2", 1), ("resp3", 2)] {
        let url = format!(
            "redis://default:secret@127.0.0.1:{}/3?protocol={protocol}",
            server.port
        );
        let mut connection = redis::Client::open(url).unwrap().get_connection().unwrap();
        let replies = redis::pipe()
            .atomic()
            .hincr("hash", "field", 1)
            .hgetall("hash")
            .query(&mut connection);
        assert_eq!(
            replies.ok(),
            Some((
                count,
                std::collections::HashMap::from([("field".to_owned(), count)])
            ))
        );
    }
}

#[test]
#[ignore = "needs prometheus-redis-exporter"]
fn the_prometheus_exporter_scrapes_without_an_error() {
    let (server, port) = (
        Server::start(&["--slowlog-log-slower-than", "0"]),
        free_port(),
    );
    server.connect().run_all("SET key value; RPUSH list a");
    let mut exporter = Command::new("prometheus-redis-exporter")
        .arg(format!("--redis.addr=redis://127.0.0.1:{}", server.port))
        .arg(format!("--web.listen-address=127.0.0.1:{port}"))
        .args([
            "--check-keys=list",
            "--export-client-list",
            "--include-config-metrics",
        ])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut scraper = Client::await_port(port);
    scraper.write("GET /metrics HTTP/1.0\r\n\r\n");
    let metrics = scraper.rest();
    exporter.kill().unwrap();
    let log = String::from_utf8(exporter.wait_with_output().unwrap().stderr).unwrap();
    assert!(!log.contains("level=error"), "{log}");
    for line in [
        "redis_up 1",
        "redis_exporter_last_scrape_error{err=\"\"} 0",
        "redis_db_keys{db=\"db0\"} 2",
        "redis_commands_total{cmd=\"rpush\"} 1",
    ] {
        assert!(metrics.contains(line), "{line}: {metrics}");
    }
}

/// What a program of Redis's prints when it is pointed at the server.
fn printed(name: &str, server: &Server, arguments: &str, input: &str) -> String {
    let mut command = redis_program(name);
    command
        .args(["-h", "127.0.0.1", "-p", &server.port.to_string()])
        .args(arguments.split(' '));
    let mut process = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    process
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = process.wait_with_output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{arguments}: {}",
        output.stderr.escape_ascii()
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs real Redis"]
fn the_modes_of_redis_cli_work() {
    let server = Server::start(&["--maxmemory-policy", "allkeys-lfu"]);
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, "return redis.call('LLEN', KEYS[1]) + ARGV[1]").unwrap();
    let commands = "RPUSH queue item\r\n".repeat(3000) + "SET word text\r\nHSET hash a b\r\n";
    assert!(
        printed("redis-cli", &server, "--pipe", &commands).contains("errors: 0, replies: 3002")
    );
    for (arguments, expected) in [
        ("--bigkeys", "found \"queue\" has 3000 items"),
        ("--memkeys", "list found \"queue\""),
        ("--hotkeys", "keyname: \"queue\""),
        ("--scan --pattern w*", "word\n"),
        (
            &format!("--eval {} queue , 1", script.path().display()),
            "3001\n",
        ),
    ] {
        let output = printed("redis-cli", &server, arguments, "");
        assert!(output.contains(expected), "{arguments}: {output}");
    }
}

#[test]
#[ignore = "needs real Redis"]
fn redis_benchmark_runs_all_its_tests_without_an_error() {
    let server = Server::start(&[]);
    assert!(
        printed("redis-benchmark", &server, "-n 500 --csv", "")
            .lines()
            .count()
            > 20
    );
    assert!(
        server
            .connect()
            .run("INFO stats")
            .contains("total_error_replies:0")
    );
}
