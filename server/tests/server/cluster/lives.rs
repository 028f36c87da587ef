//! A cluster from its making on, under the tools that users have.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::Cluster;
use super::Kind::{self, Mortise, Redis};
use crate::harness::redis_program;

impl Cluster {
    /// What `redis-cli --cluster` prints.
    fn manage(&mut self, arguments: &str) -> String {
        self.check_addresses();
        let mut command = redis_program("redis-cli");
        let output = command
            .arg("--cluster")
            .args(arguments.split(' '))
            .arg("--cluster-yes")
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.success() && !text.contains("[ERR]") && !text.contains("[WARNING] Node"),
            "{arguments}: {text}"
        );
        text
    }

    fn check(&mut self) {
        self.await_agreement();
        let text = self.manage(&format!("check {}", self[0].address()));
        assert!(
            text.contains("All nodes agree about slots")
                && text.contains("All 16384 slots covered"),
            "{text}"
        );
    }

    /// Has redis-py write while `work` is done. It then checks that all that it has written is there.
    fn while_writing(&mut self, name: &str, work: impl FnOnce(&mut Self)) {
        self.check_addresses();
        let mut writer = Command::new("python3")
            .args([
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/applications/sharded.py"),
                name,
            ])
            .args(self.0.iter().map(|member| member.node.port.to_string()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "writing");
        work(self);
        assert!(writer.wait().unwrap().success());
        println!("{name}: {}", lines.next().unwrap().unwrap());
    }

    /// The indexes of each primary and its replica.
    fn pairs(&mut self) -> Vec<(usize, usize)> {
        let primaries: Vec<_> = self.0.iter_mut().map(|member| member.primary()).collect();
        let index_of = |id| self.0.iter().position(|member| member.id == id).unwrap();
        primaries
            .into_iter()
            .zip(0..)
            .filter_map(|(primary, replica)| Some((index_of(primary?), replica)))
            .collect()
    }

    /// Waits until a replica has all the writes of its primary, and gives the digest of the data.
    fn await_copy(&mut self, primary: usize, replica: usize) -> String {
        let digest = self[primary].client.run("DEBUG DIGEST");
        let keys = self[primary].client.run("DBSIZE");
        assert!(keys != "0");
        let info = self[primary].text("INFO replication");
        let offset = |info: &str| -> u64 {
            info.lines()
                .find_map(|line| line.strip_prefix("master_repl_offset:"))
                .unwrap()
                .parse()
                .unwrap()
        };
        assert!((0..6000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(5));
            offset(&self[replica].text("INFO replication")) >= offset(&info)
        }));
        assert_eq!(self[replica].client.run("DEBUG DIGEST"), digest);
        digest
    }

    fn replace(&mut self, primary: usize, replica: usize) {
        let digest = self.await_copy(primary, replica);
        self[primary].node.kill();
        self[replica].client.wait_for("ROLE", "master");
        self[primary].restart();
        self.check();
        assert_eq!(self[primary].primary().as_ref(), Some(&self[replica].id));
        assert_eq!(self.await_copy(replica, primary), digest);
    }
}

fn live(kinds: [Kind; 6]) {
    let mut cluster = Cluster::new(&kinds);
    let addresses: Vec<_> = cluster.0.iter().map(|member| member.address()).collect();
    cluster.manage(&format!(
        "create {} --cluster-replicas 1",
        addresses.join(" ")
    ));
    cluster.check();

    cluster.while_writing("reshard", |cluster| {
        for (from, to) in [(0, 1), (1, 2), (2, 0)] {
            let ids = format!(
                "--cluster-from {} --cluster-to {}",
                cluster[from].id, cluster[to].id
            );
            cluster.manage(&format!(
                "reshard {} {ids} --cluster-slots 60 --cluster-pipeline 3",
                addresses[0]
            ));
            cluster.check();
        }
    });
    for member in &mut cluster.0[..3] {
        assert!(
            member
                .text("INFO commandstats")
                .contains("cmdstat_restore-asking")
        );
    }

    let pairs = cluster.pairs();
    assert_eq!(pairs.len(), 3);
    let (primary, replica) = pairs
        .into_iter()
        .max_by_key(|&(one, other)| kinds[one] != kinds[other])
        .unwrap();
    cluster.replace(primary, replica);
    cluster.replace(replica, primary);
    cluster.while_writing("failover", |cluster| {
        for heir in [replica, primary] {
            cluster[heir].client.run_all("CLUSTER FAILOVER");
            cluster[heir].client.wait_for("ROLE", "master");
            cluster.check();
        }
    });
    cluster
        .pairs()
        .into_iter()
        .for_each(|(primary, replica)| _ = cluster.await_copy(primary, replica));

    let mut listeners: Vec<_> = cluster
        .0
        .iter()
        .map(|member| crate::harness::Client::await_port(member.node.port))
        .collect();
    listeners
        .iter_mut()
        .for_each(|listener| listener.run_all("SUBSCRIBE news"));
    for index in 0..6 {
        assert_eq!(
            cluster[index].client.run(&format!("PUBLISH news {index}")),
            "1"
        );
        for listener in &mut listeners {
            assert_eq!(
                listener.read().to_string(),
                format!(r#"["message", "news", "{index}"]"#)
            );
        }
    }

    // A node leaves, and comes back as a replica.
    cluster.manage(&format!(
        "del-node {} {}",
        addresses[primary], cluster[replica].id
    ));
    assert_eq!(
        [
            cluster[replica].client.run("DBSIZE"),
            cluster[replica].view().len().to_string()
        ],
        ["0", "1"]
    );
    cluster[replica].client.run_all("CLUSTER RESET HARD");
    cluster[replica].id = cluster[replica].text("CLUSTER MYID");
    let flags = format!(
        "--cluster-slave --cluster-master-id {}",
        cluster[primary].id
    );
    cluster.manage(&format!(
        "add-node {} {} {flags}",
        addresses[replica], addresses[primary]
    ));
    cluster.check();
    cluster.await_copy(primary, replica);
}

#[test]
#[ignore = "needs redis-cli, Python and redis-py"]
fn a_cluster_is_made_resharded_and_failed_over_with_nothing_lost() {
    live([Mortise; 6]);
}

#[test]
#[ignore = "needs real Redis, Python and redis-py"]
fn so_is_one_of_which_half_is_redis() {
    live([Mortise, Redis, Mortise, Redis, Mortise, Redis]);
}

#[test]
#[ignore = "needs real Redis"]
fn a_node_goes_from_redis_to_mortise_and_back_with_its_files() {
    let mut cluster = Cluster::new(&[Redis, Redis, Mortise]).joined();
    cluster[0].client.run_all("SET b kept");
    for kind in [Mortise, Redis] {
        cluster[0].client.run_all("SAVE");
        cluster[0].kind = kind;
        cluster[0].restart();
        cluster.await_agreement();
        assert_eq!(
            [cluster[0].text("CLUSTER MYID"), cluster[0].text("GET b")],
            [&*cluster[0].id, "kept"]
        );
    }
}
