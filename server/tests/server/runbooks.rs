//! Follows the manual's pages on moving in and on backups, by running their commands as they are written.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::certificates;
use crate::harness::{Server, file_tool, lasting_port, peer, program, redis_program};

/// The shell blocks of one section of a page.
fn commands_of(page: &str, heading: &str) -> String {
    let section = page
        .split_once(&format!("\n## {heading}\n"))
        .unwrap()
        .1
        .split("\n## ")
        .next()
        .unwrap();
    let blocks = section
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split_once("```").unwrap().0);
    blocks.collect()
}

/// Runs a script in a folder, with Mortise's and Redis's programs on the path. It stops at the first failure.
///
/// Returns its standard output alone, since a loop that waits for a server may print errors.
fn run_script(folder: &Path, script: &str) -> String {
    let programs = [program(), redis_program("redis-cli")];
    let folders = programs.iter().map(|command| {
        Path::new(command.get_program())
            .parent()
            .unwrap()
            .to_owned()
    });
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(folders.chain(std::env::split_paths(&path))).unwrap();
    let mut bash = Command::new("timeout");
    bash.args(["120", "bash", "-euo", "pipefail", "-c", script])
        .current_dir(folder)
        .env("PATH", path);
    let output = bash.output().unwrap();
    let [text, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{script}\n{text}\n{errors}");
    text
}

/// Ends a daemon that a script has started.
struct Daemon(std::path::PathBuf);

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Ok(id) = fs::read_to_string(&self.0) {
            _ = Command::new("sh")
                .args(["-c", &format!("kill -KILL {}", id.trim())])
                .status();
        }
    }
}

#[test]
#[ignore = "needs real Redis"]
fn the_page_on_migrating_moves_a_server_with_a_password_users_scripts_and_tls() {
    let folder = certificates::make(
        "-newkey rsa:2048",
        Some("-newkey rsa:2048 -x509v1 -config /dev/null"),
    );
    for kind in ["crt", "key"] {
        let [from, to] =
            ["own", "client"].map(|name| folder.path().join(name).with_extension(kind));
        fs::copy(from, to).unwrap();
    }
    let (dir, old_port, new_port) = (folder.path().display(), lasting_port(), lasting_port());
    let file = folder.path().join("redis.conf");
    let lines = format!(
        "requirepass secret\nbind 127.0.0.1\ntls-port {old_port}\ntls-cert-file {dir}/own.crt\ntls-key-file {dir}/own.key\n\
         tls-ca-cert-file {dir}/ca.crt\ndir {dir}\nrepl-diskless-sync-delay 0\n"
    );
    fs::write(&file, lines).unwrap();
    let old = Server::start_with(peer("redis-8.8.0"), &[file.to_str().unwrap()]);
    let mut client = old.connect();
    client.run_all("AUTH secret; SET key value; ACL SETUSER app on >other ~key +get +evalsha");
    fs::create_dir(folder.path().join("scripts")).unwrap();
    fs::write(
        folder.path().join("scripts/read.lua"),
        "return redis.call('GET', KEYS[1])",
    )
    .unwrap();
    client.send_words(&["SCRIPT", "LOAD", "return redis.call('GET', KEYS[1])"]);
    let digest = client.read().as_str().unwrap().to_owned();

    let _daemon = Daemon(folder.path().join("mortise/pid"));
    let steps = commands_of(
        include_str!("../../../docs/migrating.md"),
        "With no downtime",
    );
    let steps = steps
        .replace("6379", &old_port.to_string())
        .replace("6380", &new_port.to_string());
    let text = run_script(
        folder.path(),
        &format!(
            "{steps}\n$new <<< $'SET later 1\\nWAIT 1 0'\nREDISCLI_AUTH=other $new --user app EVALSHA {digest} 1 key"
        ),
    );
    assert!(
        text.contains("nothing keeps") && text.ends_with("OK\n1\nvalue\n"),
        "{text}"
    );
    assert_eq!(client.run("GET later"), "\"1\"");
}

#[test]
#[ignore = "needs real Redis"]
fn the_page_on_backups_saves_restores_and_undoes_a_flush() {
    let page = include_str!("../../../docs/backups.md");
    let folder = TempDir::new().unwrap();
    let data = folder.path().join("data");
    fs::create_dir(&data).unwrap();
    let flags = ["--dir", data.to_str().unwrap(), "--appendonly", "yes"];
    let follow = |heading: &str, server: Option<&Server>| {
        let port = server.map_or(0, |server| server.port);
        run_script(
            folder.path(),
            &commands_of(page, heading).replace("6379", &port.to_string()),
        )
    };
    let mut server = Server::start(&flags);
    server.connect().run_all("SET first 1");
    follow("Back up", Some(&server));
    server
        .connect()
        .run_all("SET second 2; FLUSHALL; SET third 3");
    follow("Undo a command", Some(&server));
    server.process.wait().unwrap();
    let server = Server::start(&flags);
    assert_eq!(
        server.connect().run("MGET first second third"),
        r#"["1", "2", "3"]"#
    );
    drop(server);
    follow("Restore", None);
    assert_eq!(
        Server::start(&flags).connect().run("KEYS *"),
        r#"["first"]"#
    );
}

#[test]
fn a_check_of_a_running_server_names_all_that_is_in_the_way() {
    use std::io::{BufReader, Write};

    use mortise_persistence::resp::Value;

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    let bulk = |text: &str| format!("${}\r\n{text}\r\n", text.len());
    let array = move |texts: &[&str]| {
        format!(
            "*{}\r\n{}",
            texts.len(),
            texts.iter().map(|text| bulk(text)).collect::<String>()
        )
    };
    let mock = std::thread::spawn(move || {
        let mut connection = BufReader::new(listener.accept().unwrap().0);
        while let Ok(request) = Value::read(&mut connection) {
            let words: Vec<_> = request
                .as_array()
                .unwrap()
                .iter()
                .map(|word| word.as_str().unwrap())
                .collect();
            let reply = match words[..] {
                ["PING"] | ["SELECT", "20"] => "+OK\r\n".into(),
                ["CONFIG", ..] => array(&["port", "7000", "cluster-databases", "4"]),
                ["ACL", _] => array(&[
                    "user default on nopass alldbs +@all",
                    "user app on db=1 +@search",
                ]),
                ["FT._LIST"] => array(&["products"]),
                ["INFO", "commandstats"] => {
                    bulk("cmdstat_get:calls=9,\r\ncmdstat_TS.ADD:calls=2,\r\n")
                }
                ["INFO", "keyspace"] => bulk("db20:keys=2\r\n"),
                ["SCAN", ..] => format!("*2\r\n{}{}", bulk("0"), array(&["load", "heat"])),
                ["TYPE", _] => "+TSDB-TYPE\r\n".into(),
                ["DUMP", _] => bulk("unknown"),
                _ => "-ERR unknown command\r\n".into(),
            };
            connection.get_mut().write_all(reply.as_bytes()).unwrap();
        }
    });
    let (code, text) = file_tool(Path::new("."), &format!("check {url}"));
    mock.join().unwrap();
    assert_eq!((code, text.matches("obstacle: ").count()), (1, 6), "{text}");
    for part in [
        "directive cluster-databases",
        "user \"app\"",
        "index \"products\"",
        "command TS.ADD",
        "key \"load\"",
        "key \"heat\"",
        "databases must be at least 21",
        "the functions are not checked",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
}
