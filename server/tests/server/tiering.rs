//! Cold values on a real disk.

use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use mortise_persistence::resp::Value;
use tempfile::TempDir;

use crate::harness::{Client, Node, Server, refusal};

const TIERING: [&str; 10] = [
    "--tiering",
    "yes",
    "--maxmemory",
    "2mb",
    "--value-codec",
    "none",
    "--enable-debug-command",
    "yes",
    "--save",
    "",
];
const KEYS: usize = 8000;

fn value(n: usize) -> String {
    format!("{n:.>1000}")
}

fn store(client: &mut Client) {
    for start in (0..KEYS).step_by(500) {
        (start..start + 500).for_each(|n| client.send(&format!("SET key:{n} {}", value(n))));
        (0..500).for_each(|_| assert_eq!(client.read().to_string(), "+OK"));
    }
}

fn read_back(client: &mut Client) {
    for start in (0..KEYS).step_by(200) {
        (start..start + 200).for_each(|n| client.send(&format!("GET key:{n}")));
        for n in start..start + 200 {
            assert!(client.read() == Value::Bulk(value(n).into()), "key:{n}");
        }
    }
}

fn field(client: &mut Client, name: &str) -> String {
    let info = client.value("INFO");
    let mut lines = info.as_str().unwrap().lines();
    lines
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
        .unwrap()
        .into()
}

fn tiers_in(folder: &Path) -> Vec<String> {
    let names = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut tiers: Vec<_> = names
        .filter(|name| name.starts_with("mortise-tier"))
        .collect();
    tiers.sort();
    tiers
}

#[test]
fn clients_read_and_write_more_than_fits_with_each_disk_backend() {
    for backend in ["auto", "pwrite"] {
        let server = Server::start(&[&TIERING[..], &["--disk-backend", backend]].concat());
        let mut client = server.connect();
        store(&mut client);
        assert!(
            field(&mut client, "tiering_cold_values")
                .parse::<usize>()
                .unwrap()
                > KEYS * 3 / 4
        );
        std::thread::scope(|scope| {
            scope.spawn(|| store(&mut server.connect()));
            scope.spawn(|| read_back(&mut server.connect()));
            client.run_all("BGSAVE");
            read_back(&mut client);
        });
        client.wait_for("INFO persistence", "rdb_bgsave_in_progress:0");
        client.run_all("DEBUG RELOAD NOSAVE");
        read_back(&mut client);
        assert_ne!(field(&mut client, "tiering_read_usec_p99"), "0.00");
    }
}

#[test]
fn a_client_that_has_stopped_sending_gets_its_cold_values_and_its_writes_are_made() {
    let server = Server::start(&TIERING);
    let mut other = server.connect();
    let long = "x".repeat(300_000);
    other.run_all(&format!("SET a 1; SET long {long}; DEBUG DEMOTE"));
    let mut client = server.connect();
    client.write("CLIENT NO-TOUCH ON\r\nGET long\r\nINCR a\r\n");
    client.stream().shutdown(Shutdown::Write).unwrap();
    assert!(client.rest() == format!("+OK\r\n$300000\r\n{long}\r\n:2\r\n"));
}

#[test]
fn a_replica_takes_more_than_fits_in_a_full_sync_and_from_the_stream() {
    let primary = Server::start(&TIERING);
    let mut writer = primary.connect();
    store(&mut writer);
    let port = primary.port.to_string();
    let replica = Server::start(&[&TIERING[..], &["--replicaof", "127.0.0.1", &port]].concat());
    let mut reader = replica.connect();
    reader.wait_for("INFO replication", "master_link_status:up");
    read_back(&mut reader);
    (0..KEYS).for_each(|n| writer.send(&format!("APPEND key:{n} more")));
    (0..KEYS).for_each(|_| assert_eq!(writer.read(), Value::Int(1004)));
    assert_eq!(writer.run("WAIT 1 0"), "1");
    assert_eq!(reader.run("DEBUG DIGEST"), writer.run("DEBUG DIGEST"));
    assert!(
        field(&mut reader, "tiering_cold_values")
            .parse::<usize>()
            .unwrap()
            > KEYS * 3 / 4
    );
}

#[test]
fn a_replica_that_has_lost_a_value_gets_it_back_by_a_full_sync() {
    let primary = Server::start(&["--save", ""]);
    let mut writer = primary.connect();
    writer.run_all("SET key 1");
    let port = primary.port.to_string();
    let replica = Server::start(&[&TIERING[..], &["--replicaof", "127.0.0.1", &port]].concat());
    let mut reader = replica.connect();
    reader.wait_for("GET key", "\"1\"");
    reader.run_all("DEBUG DEMOTE");
    let folder = field(&mut reader, "tiering_folder");
    std::fs::write(Path::new(&folder).join("0.segment"), [0; 4096]).unwrap();
    assert!(reader.run("GET key").ends_with("the checksum is wrong"));
    writer.run_all("INCR key");
    reader.wait_for("GET key", "\"2\"");
}

#[test]
fn the_log_names_the_key_that_fails_a_save_unless_it_hides_user_data() {
    for (hides, key) in [("no", r#""lost""#), ("yes", "a key")] {
        let lines = "tiering yes\nenable-debug-command yes\nlogfile log\nhide-user-data-from-log";
        let mut server = Node::new(&format!("{lines} {hides}"));
        let mut client = server.start();
        client.run_all("SELECT 2; SET lost 1; DEBUG DEMOTE");
        let folder = field(&mut client, "tiering_folder");
        std::fs::write(Path::new(&folder).join("0.segment"), [0; 4096]).unwrap();
        let reply = client.run("SAVE");
        assert!(reply.starts_with('-') && !reply.contains("lost"), "{reply}");
        server.wait_for_log(&format!("the cold value of {key} in database 2"));
    }
}

#[test]
fn a_cold_key_migrates() {
    let [source, target] = [(); 2].map(|()| Server::start(&TIERING));
    let mut client = source.connect();
    client.run_all(&format!(
        "RPUSH list a b; DEBUG DEMOTE; MIGRATE 127.0.0.1 {} list 0 10000",
        target.port
    ));
    assert_eq!(target.connect().run("LRANGE list 0 -1"), r#"["a", "b"]"#);
}

#[test]
fn each_server_has_a_private_folder_and_removes_only_those_of_crashed_ones() {
    let parent = TempDir::new().unwrap();
    let lines = format!(
        "tiering yes\nenable-debug-command yes\ntiering-dir {}",
        parent.path().display()
    );
    let mut nodes = [(); 3].map(|()| Node::new(&lines));
    let mut clients = nodes.each_mut().map(Node::start);
    clients
        .iter_mut()
        .for_each(|client| client.run_all("SET key 1; DEBUG DEMOTE"));
    assert_eq!(
        tiers_in(parent.path()),
        ["mortise-tier-0", "mortise-tier-1", "mortise-tier-2"]
    );
    let mode = |path: &str| {
        parent
            .path()
            .join(path)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(
        [mode("mortise-tier-0"), mode("mortise-tier-0/0.segment")],
        [0o700, 0o600]
    );

    nodes[1].kill();
    nodes[2].kill();
    let restarted = nodes[2].start();
    assert_eq!(
        tiers_in(parent.path()),
        ["mortise-tier-0", "mortise-tier-1"]
    );
    assert_eq!(
        parent
            .path()
            .join("mortise-tier-1")
            .read_dir()
            .unwrap()
            .count(),
        0
    );
    assert_eq!(clients[0].run("GET key"), r#""1""#);
    nodes[2].shut_down(restarted);
    let [first, ..] = clients;
    nodes[0].shut_down(first);
    assert!(tiers_in(parent.path()).is_empty());
}

#[test]
fn a_link_in_place_of_a_tier_is_left_alone() {
    let parent = TempDir::new().unwrap();
    let elsewhere = TempDir::new().unwrap();
    std::fs::write(elsewhere.path().join("0.segment"), "precious").unwrap();
    std::os::unix::fs::symlink(elsewhere.path(), parent.path().join("mortise-tier-0")).unwrap();
    let server = Server::start(&[
        "--tiering",
        "yes",
        "--tiering-dir",
        parent.path().to_str().unwrap(),
    ]);
    assert!(field(&mut server.connect(), "tiering_folder").ends_with("mortise-tier-1"));
    assert!(elsewhere.path().join("0.segment").exists());
}

#[test]
fn a_folder_that_cannot_be_used_stops_the_start() {
    let port = crate::harness::free_port().to_string();
    let cause = refusal(&[
        "--port",
        &port,
        "--tiering",
        "yes",
        "--tiering-dir",
        "/dev/null/tier",
    ]);
    assert!(
        cause.contains("cannot use the folder \"/dev/null/tier\""),
        "{cause}"
    );
}
