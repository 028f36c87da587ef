use std::process::Command;

use crate::harness::{Server, free_port, on_both_backends, program, refusal};

#[test]
fn sigterm_and_shutdown_end_it_cleanly() {
    on_both_backends(&[], |mut server| {
        Command::new("sh")
            .args(["-c", &format!("kill -TERM {}", server.process.id())])
            .status()
            .unwrap();
        assert!(server.process.wait().unwrap().success());
    });
    on_both_backends(&[], |mut server| {
        let mut client = server.connect();
        client.write("PING\r\nSHUTDOWN NOSAVE\r\n");
        assert_eq!(client.rest(), "+PONG\r\n");
        assert!(server.process.wait().unwrap().success());
    });
}

#[test]
fn the_log_and_info_name_the_back_end() {
    let server = Server::start(&["--io-backend", "epoll"]);
    assert!(server.log.ends_with("on epoll\n"));
    assert!(
        server
            .connect()
            .run("INFO server")
            .contains("multiplexing_api:epoll")
    );
    let log = &Server::start(&[]).log;
    assert_ne!(
        log.ends_with("on io_uring\n"),
        log.contains("io_uring is not available")
    );
}

#[test]
fn a_file_as_people_save_it_is_read_and_flags_override_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "\u{feff}# It's a comment\r\n\r\n\tMaxClients\t\"7\"\r\nproto-max-bulk-len 1GB\r\ndatabases 2",
    )
    .unwrap();
    let server = Server::start(&[
        file.path().to_str().unwrap(),
        "--databases",
        "3",
        "--save",
        "",
    ]);
    let reply = server
        .connect()
        .run("CONFIG GET maxclients databases proto-*");
    assert_eq!(
        reply,
        r#"["maxclients", "7", "databases", "3", "proto-max-bulk-len", "1073741824"]"#
    );
}

#[test]
fn a_bad_directive_is_named_with_its_place() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\ndatabases many\n").unwrap();
    assert!(
        refusal(&[file.path().to_str().unwrap()])
            .ends_with(":2: databases: argument couldn't be parsed into an integer\n")
    );
    assert_eq!(
        refusal(&["--prot", "1"]),
        "mortise-server: --prot: there is no such directive\n"
    );
    assert_eq!(
        refusal(&["--port"]),
        "mortise-server: --port: takes one value, and got 0\n"
    );
    assert!(
        refusal(&[
            "--port",
            &free_port().to_string(),
            "--dir",
            file.path().to_str().unwrap()
        ])
        .contains("cannot use the folder")
    );
}

#[test]
fn help_lists_the_directives_and_the_default_is_loopback() {
    let help = String::from_utf8(program().arg("--help").output().unwrap().stdout).unwrap();
    assert!(help.contains("\n  --bind 127.0.0.1 -::1\n"), "{help}");
}
