//! What a node does that no single reply shows.

use mortise_persistence::resp::Value;
use tempfile::TempDir;

use super::Kind::Mortise;
use super::{Cluster, Member};
use crate::harness::{Client, lasting_port, refusal};
use crate::transports::{Identity, converse_in_secret};

/// The key `b` is in this slot, and `a` in the second node's half.
const SLOT: &str = "3300";

#[test]
fn the_keys_and_the_clients_of_a_lost_slot_go() {
    let mut cluster = Cluster(
        ["appendonly yes", "", ""]
            .map(|lines| Member::new(Mortise, lines))
            .into(),
    )
    .joined();
    cluster[0].client.run_all("SET f kept");
    cluster[0].client.run_all(&format!(
        "MSET{}",
        (0..3000)
            .map(|key| format!(" {{b}}{key} x"))
            .collect::<String>()
    ));
    let [mut waiter, mut listener, mut other] =
        [0, 0, 2].map(|index| Client::await_port(cluster[index].node.port));
    [&mut listener, &mut other]
        .into_iter()
        .for_each(|client| client.run_all("SSUBSCRIBE b"));
    cluster[0].client.run_all("SPUBLISH b hello");
    waiter.send("BLPOP b 0");
    cluster[0]
        .client
        .wait_for("INFO clients", "blocked_clients:1");
    cluster[2]
        .client
        .wait_for(&format!("CLUSTER COUNTKEYSINSLOT {SLOT}"), "3000");

    let (former, heir) = (cluster[0].id.clone(), cluster[1].id.clone());
    cluster[1].client.run_all(&format!(
        "CLUSTER SETSLOT {SLOT} IMPORTING {former}; CLUSTER SETSLOT {SLOT} NODE {heir}"
    ));
    assert_eq!(
        waiter.read().to_string(),
        format!("-MOVED {SLOT} {}", cluster[1].address())
    );
    for client in [&mut listener, &mut other] {
        assert_eq!(client.read().to_string(), r#"["smessage", "b", "hello"]"#);
        assert_eq!(client.read().to_string(), r#"["sunsubscribe", "b", 0]"#);
    }
    cluster[2]
        .client
        .wait_for(&format!("CLUSTER GETKEYSINSLOT {SLOT} 1"), "[]");
    cluster[0].client.run_all("SET f later; WAITAOF 1 0 0");
    cluster[0].restart();
    cluster.await_agreement();
    assert_eq!(
        [
            cluster[0]
                .client
                .run(&format!("CLUSTER COUNTKEYSINSLOT {SLOT}")),
            cluster[0].text("GET f")
        ],
        ["0", "later"]
    );
}

#[test]
fn an_heir_ends_the_removal_of_a_lost_slot_and_shows_one_that_was_on_its_way_in() {
    let mut cluster = Cluster::new(&[Mortise; 3]).joined();
    let (first, second) = (cluster[0].id.clone(), cluster[1].id.clone());
    cluster[0].client.run_all(&format!(
        "SET b old; CLUSTER SETSLOT 15495 IMPORTING {second}; ASKING; SET a moved"
    ));
    cluster[0].client.run_all("CLIENT PAUSE 60000 WRITE");
    cluster[1].client.run_all(&format!(
        "CLUSTER SETSLOT {SLOT} IMPORTING {first}; CLUSTER SETSLOT {SLOT} NODE {second}"
    ));
    let moved = format!("MOVED {SLOT} {}", cluster[1].address());
    [0, 2]
        .into_iter()
        .for_each(|index| cluster[index].client.wait_for("GET b", &moved));
    cluster[2].client.run_all("CLUSTER FAILOVER");
    cluster[2].client.wait_for("KEYS *", r#"["a"]"#);
    assert!(
        cluster[2]
            .text("CLUSTER NODES")
            .contains(&format!("8191 [15495-<-{second}]\n"))
    );
}

#[test]
fn a_primary_that_learns_of_its_heir_while_it_loads_opens_no_slot() {
    let mut cluster = Cluster(
        ["key-load-delay 1000", "", ""]
            .map(|lines| Member::new(Mortise, lines))
            .into(),
    )
    .joined();
    cluster[0].client.run_all("DEBUG POPULATE 1000 {b}; SAVE");
    cluster[0].node.kill();
    cluster[2].client.run_all("CLUSTER FAILOVER TAKEOVER");
    cluster[0].restart();
    cluster.await_agreement();
    assert_eq!(cluster[0].primary().as_ref(), Some(&cluster[2].id));
}

#[test]
fn a_pattern_with_a_tag_is_sought_in_one_slot() {
    let mut member = Member::new(Mortise, "");
    member.client.run_all(
        "DEBUG POPULATE 20000; DEBUG POPULATE 2000 x{u}; DEBUG POPULATE 1 xy{u}; DEBUG POPULATE 1 {*}",
    );
    let (mut cursor, mut calls, mut found) = (String::from("0"), 0, 0);
    while cursor != "0" || calls == 0 {
        let reply = member
            .client
            .run(&format!("SCAN {cursor} MATCH x{{u}}:1??? COUNT 100"));
        (cursor, calls, found) = (
            reply.split('"').nth(1).unwrap().into(),
            calls + 1,
            found + reply.matches('u').count(),
        );
    }
    assert!(
        found == 1000 && calls <= 21,
        "{found} keys in {calls} calls"
    );
    for (pattern, count) in [
        ("x{u}*", 2000),
        ("x*{u}:0", 2),
        ("{*}*", 1),
        ("{\\*}*", 1),
        ("x{[u]}:0", 1),
    ] {
        assert_eq!(
            member
                .client
                .run(&format!("KEYS {pattern}"))
                .matches(':')
                .count(),
            count,
            "{pattern}"
        );
    }
}

#[test]
fn a_failover_holds_a_transaction_and_then_sends_it_to_the_heir() {
    let mut cluster = Cluster::new(&[Mortise; 3]).joined();
    let mut writer = Client::await_port(cluster[0].node.port);
    writer.run_all("MULTI; INCR b");
    // The replica takes no more of the stream, so the primary must wait for it.
    cluster[2].client.run_all("CLIENT PAUSE 60000 WRITE");
    cluster[0].client.run_all("SET b 1");
    cluster[2].client.run_all("CLUSTER FAILOVER");
    cluster[0]
        .client
        .wait_for("CLUSTER INFO", "mfstart_received:1");
    writer.send("EXEC");
    cluster[0].client.wait_for("CLIENT LIST", "flags=xb");
    cluster[2].client.run_all("CLIENT UNPAUSE");
    assert_eq!(
        writer.read().to_string(),
        format!("-MOVED {SLOT} {}", cluster[2].address())
    );
    assert_eq!(writer.run("EXEC"), "-ERR EXEC without MULTI");
    cluster.await_agreement();
    assert_eq!(cluster[2].text("GET b"), "1");
    assert!(
        cluster[2]
            .text("INFO stats")
            .contains("sync_full:0\r\nsync_partial_ok:1")
    );

    cluster[0].client.run_all("CONFIG REWRITE");
    cluster[0].restart();
    cluster.await_agreement();
    assert_eq!(cluster[0].primary().as_ref(), Some(&cluster[2].id));
}

#[test]
fn a_node_that_is_busy_with_a_script_still_answers_the_bus() {
    let mut cluster = Cluster::new(&[Mortise; 2]).joined();
    cluster[0]
        .client
        .run_all("CONFIG SET busy-reply-threshold 10");
    let mut caller = Client::await_port(cluster[0].node.port);
    caller.send_words(&["EVAL", "while true do end", "0"]);
    cluster[0].client.wait_for("PING", "BUSY");
    let mut new_node = Member::new(Mortise, "");
    new_node
        .client
        .run_all(&format!("CLUSTER MEET 127.0.0.1 {}", cluster[0].node.port));
    new_node.client.wait_for("CLUSTER INFO", "cluster_state:ok");
    cluster[0].client.run_all("SCRIPT KILL");
}

#[test]
fn rubbish_closes_its_link_and_a_node_that_reads_nothing_loses_its_own() {
    let mut cluster = Cluster::new(&[Mortise; 2]).joined();
    let mut outsider = Client::await_port(cluster[0].node.port + 10_000);
    outsider.write("GET / HTTP/1.0\r\n\r\n");
    assert_eq!(outsider.rest(), "");

    let mut listener = Client::await_port(cluster[1].node.port);
    listener.run_all("SUBSCRIBE news");
    let long = "x".repeat(4_000_000);
    cluster[0].client.run_all(&format!("PUBLISH news {long}"));
    assert!(
        matches!(listener.read(), Value::Array(words) if words[2] == Value::Bulk(long.clone().into()))
    );

    cluster[0]
        .client
        .run_all("CONFIG SET cluster-link-sendbuf-limit 1mb");
    cluster[1].client.send("DEBUG SLEEP 60");
    (0..8).for_each(|_| cluster[0].client.run_all(&format!("PUBLISH news {long}")));
    cluster[0]
        .client
        .wait_for("CLUSTER INFO", "cluster_state:fail");
    assert!(
        !cluster[0]
            .text("CLUSTER INFO")
            .contains("buffer_limit_exceeded:0")
    );
}

#[test]
fn a_node_that_cannot_save_serves_no_key_until_it_can() {
    let mut member = Member::new(Mortise, "");
    member.client.run_all("CLUSTER ADDSLOTSRANGE 0 16383");
    member.client.wait_for("SET a 1", "OK");
    let file = member.node.folder.path().join("nodes.conf");
    std::fs::remove_file(&file)
        .and_then(|()| std::fs::create_dir(&file))
        .unwrap();
    assert!(
        member
            .client
            .run("CLUSTER BUMPEPOCH")
            .starts_with("-ERR error saving the cluster node config")
    );
    assert!(member.client.run("GET a").starts_with("-CLUSTERDOWN"));
    std::fs::remove_dir(&file).unwrap();
    member.client.wait_for("GET a", "\"1\"");
    assert!(
        std::fs::read_to_string(file)
            .unwrap()
            .contains("currentEpoch 1")
    );
}

#[test]
fn a_node_takes_or_imports_the_slots_of_the_keys_that_it_has_loaded() {
    let mut member = Member::new(Mortise, "");
    member.client.run_all("DEBUG POPULATE 2; SAVE");
    member.restart();
    assert_eq!(member.view()[0][8..], ["2592", "6657"]);

    let mut cluster = Cluster::new(&[Mortise; 2]).joined();
    cluster[1].client.run_all("DEBUG POPULATE 1; SAVE");
    cluster[1].restart();
    let open = format!(" [2592-<-{}]", cluster[0].id);
    assert!(cluster[1].text("CLUSTER NODES").contains(&open));
}

#[test]
fn a_node_does_not_start_with_what_it_cannot_honour() {
    let (member, folder, port) = (
        Member::new(Mortise, ""),
        TempDir::new().unwrap(),
        lasting_port().to_string(),
    );
    let (taken, damaged) = (
        member.node.folder.path().join("nodes.conf"),
        folder.path().join("nodes.conf"),
    );
    std::fs::write(&damaged, "\nnonsense\n").unwrap();
    for (flags, cause) in [
        (&["--port", "0", "--unixsocket", "socket"][..], "port is 0"),
        (&["--replicaof", "127.0.0.1", "0"], "use CLUSTER REPLICATE"),
        (&["--tls-cluster", "yes"], "TLS"),
        (
            &["--cluster-config-file", taken.to_str().unwrap()],
            "another server is using",
        ),
        (
            &["--cluster-config-file", damaged.to_str().unwrap()],
            "line 2: it has too few fields",
        ),
    ] {
        let text = refusal(
            &[
                &[
                    "--cluster-enabled",
                    "yes",
                    "--bind",
                    "127.0.0.1",
                    "--port",
                    &port,
                ],
                flags,
            ]
            .concat(),
        );
        assert!(text.contains(cause), "{text}");
    }
}

#[test]
fn with_tls_nodes_meet_replicate_and_migrate_and_each_client_is_sent_to_its_kind_of_port() {
    let (folder, ports) = (TempDir::new().unwrap(), [(); 4].map(|()| lasting_port()));
    let (own, other) = (
        Identity::new(&folder, "own"),
        Identity::new(&folder, "other"),
    );
    let start = |port, [certificate, key]: &[String; 2]| {
        let files = format!(
            "tls-cert-file {certificate}\ntls-key-file {key}\ntls-ca-cert-file {}",
            own.paths[0]
        );
        Member::new(
            Mortise,
            &format!(
                "tls-port {port}\ntls-cluster yes\ntls-replication yes\ntls-auth-clients no\n{files}"
            ),
        )
    };
    let mut cluster = Cluster(
        ports[..3]
            .iter()
            .map(|&port| start(port, &own.paths))
            .collect(),
    );
    let mut outsider = start(ports[3], &other.paths);
    let (meet, first, second) = (
        format!("CLUSTER MEET 127.0.0.1 {}", ports[0]),
        cluster[0].id.clone(),
        cluster[1].id.clone(),
    );
    outsider.client.run_all(&meet);
    cluster[0].client.run_all("CLUSTER ADDSLOTSRANGE 0 16383");
    cluster.0[1..]
        .iter_mut()
        .for_each(|member| member.client.run_all(&meet));
    cluster.await_agreement();
    cluster[2]
        .client
        .run_all(&format!("CLUSTER REPLICATE {second}"));
    cluster.await_agreement();

    assert_eq!(
        cluster[1].client.run("GET b"),
        format!("-MOVED {SLOT} {}", cluster[0].address())
    );
    let reply = converse_in_secret(&ports[1].to_string(), &own, None, "GET b").unwrap();
    assert_eq!(
        reply,
        format!("-MOVED {SLOT} 127.0.0.1:{}\r\n+OK\r\n", ports[0])
    );
    cluster[1]
        .client
        .run_all(&format!("CLUSTER SETSLOT {SLOT} IMPORTING {first}"));
    cluster[0].client.run_all(&format!(
        "SET b 1; MIGRATE 127.0.0.1 {} b 0 10000",
        ports[1]
    ));
    cluster[2].client.wait_for("DBSIZE", "1");
    assert!(!outsider.text("CLUSTER NODES").contains(&first));
}

#[test]
fn nodes_follow_an_announced_name_and_a_bus_port_of_their_own() {
    let bus_port = lasting_port();
    let lines = format!("cluster-port {bus_port}\ncluster-announce-ip localhost");
    let mut cluster = Cluster(vec![
        Member::new(Mortise, ""),
        Member::new(Mortise, &lines),
        Member::new(Mortise, ""),
    ])
    .joined();
    assert_eq!(
        cluster[0].client.run("GET a"),
        format!("-MOVED 15495 localhost:{}", cluster[1].node.port)
    );
    assert!(
        cluster[2]
            .text("CLUSTER NODES")
            .contains(&format!("@{bus_port} master"))
    );
}

#[test]
fn a_replica_that_has_stopped_is_not_online_and_cluster_replicate_restarts_it() {
    let mut cluster = Cluster::new(&[Mortise; 3]).joined();
    let (primary, replica) = (cluster[0].id.clone(), cluster[2].id.clone());
    // The replica gets a key of another type behind its primary's back. The key is in a slot of the first node.
    cluster[2].client.run_all("DEBUG POPULATE 1 {b}");
    cluster[0].client.run_all("LPUSH {b}:0 element");
    for member in [2, 0, 1] {
        cluster[member].client.wait_for("CLUSTER SHARDS", "loading");
        assert!(
            !cluster[member]
                .client
                .run("CLUSTER SLOTS")
                .contains(&replica)
        );
    }
    assert!(
        cluster[2]
            .text("INFO replication")
            .contains("master_link_stopped:1")
    );
    cluster[2]
        .client
        .run_all(&format!("CLUSTER REPLICATE {primary}"));
    cluster.await_agreement();
    assert_eq!(
        cluster[2].client.run("DEBUG DIGEST"),
        cluster[0].client.run("DEBUG DIGEST")
    );
}

#[test]
fn a_blocked_group_reader_follows_a_stream_that_migrates() {
    let mut cluster = Cluster::new(&[Mortise; 2]).joined();
    let (source, target) = (cluster[0].id.clone(), cluster[1].id.clone());
    let [mut of_one, mut of_both] = [(); 2].map(|()| Client::await_port(cluster[0].node.port));
    cluster[0]
        .client
        .run_all("XGROUP CREATE {b}1 g $ MKSTREAM; XGROUP CREATE {b}2 g $ MKSTREAM");
    of_one.send("XREADGROUP GROUP g c BLOCK 0 STREAMS {b}1 >");
    of_both.send("XREADGROUP GROUP g c BLOCK 0 STREAMS {b}1 {b}2 > >");
    cluster[0]
        .client
        .wait_for("INFO clients", "blocked_clients:2");
    cluster[1]
        .client
        .run_all(&format!("CLUSTER SETSLOT {SLOT} IMPORTING {source}"));
    let port = cluster[1].node.port;
    cluster[0].client.run_all(&format!(
        "CLUSTER SETSLOT {SLOT} MIGRATING {target}; MIGRATE 127.0.0.1 {port} {{b}}1 0 5000"
    ));
    assert_eq!(
        of_one.read().to_string(),
        format!("-ASK {SLOT} {}", cluster[1].address())
    );
    assert!(of_both.read().to_string().starts_with("-TRYAGAIN"));
}
