//! A script whose replies were recorded from real Redis, on two primaries and a replica of the first.
//!
//! A command follows the number of its node and `>`, or `?` if it is sent until it has its reply. `$id0` and `$port0`
//! stand for a node's id and port.

use mortise_persistence::resp::split_words;

use super::{Cluster, Kind};

const SCRIPT: &str = include_str!("replies.txt");

fn play(kind: Kind) {
    let mut cluster = Cluster::new(&[kind; 3]).joined();
    let names = cluster.0.iter().zip(0..).flat_map(|(member, index)| {
        [
            (format!("$id{index}"), member.id.clone()),
            (format!("$port{index}"), member.node.port.to_string()),
        ]
    });
    let names: Vec<_> = names.collect();
    let (mut lines, mut faults) = (
        SCRIPT
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#')),
        Vec::new(),
    );
    while let Some((line, expected)) = lines.next().zip(lines.next()) {
        let command = names
            .iter()
            .fold(line[3..].to_owned(), |text, (name, value)| {
                text.replace(name, value)
            });
        let (client, mut reply) = (
            &mut cluster[line[..1].parse().unwrap()].client,
            String::new(),
        );
        for attempt in 0..if line[1..].starts_with('?') { 600 } else { 1 } {
            std::thread::sleep(std::time::Duration::from_millis(attempt.min(50)));
            client.send_words(&split_words(command.as_bytes()).unwrap());
            reply = names
                .iter()
                .fold(client.read().to_string(), |text, (name, value)| {
                    text.replace(value, name)
                });
            if reply == expected {
                break;
            }
        }
        faults.extend((reply != expected).then(|| format!("{line}\n{reply}\n")));
    }
    assert!(
        faults.is_empty(),
        "these replies differ from the script's:\n{}",
        faults.concat()
    );
}

#[test]
fn nodes_reply_as_the_script_says() {
    play(Kind::Mortise);
}

#[test]
#[ignore = "needs real Redis"]
fn so_do_those_of_redis() {
    play(Kind::Redis);
}
