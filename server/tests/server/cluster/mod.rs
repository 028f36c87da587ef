//! Clusters of processes on loopback, some of which may be real Redis.

mod lives;
mod nodes;
mod replies;

use std::ops::{Index, IndexMut};

use mortise_persistence::resp::Value;

use crate::harness::{Client, Node, redis_program};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Mortise,
    Redis,
}

const LINES: &str = "cluster-enabled yes\ncluster-node-timeout 3000\nenable-debug-command yes\nsave \"\"\n\
                     repl-diskless-sync-delay 0\nrepl-ping-replica-period 1";

struct Member {
    kind: Kind,
    node: Node,
    client: Client,
    id: String,
}

impl Member {
    fn launch(kind: Kind, node: &mut Node) -> Client {
        match kind {
            Kind::Mortise => node.start(),
            Kind::Redis => node.start_with(redis_program("redis-server"), &[]),
        }
    }

    fn new(kind: Kind, lines: &str) -> Self {
        let mut node = Node::new(&format!("{LINES}\n{lines}"));
        let client = Self::launch(kind, &mut node);
        let mut member = Self {
            kind,
            node,
            client,
            id: String::new(),
        };
        member.id = member.text("CLUSTER MYID");
        member
    }

    fn restart(&mut self) {
        self.node.kill();
        self.client = Self::launch(self.kind, &mut self.node);
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.node.port)
    }

    fn text(&mut self, line: &str) -> String {
        let Value::Bulk(bytes) = self.client.value(line) else {
            panic!("{line} gives no text")
        };
        String::from_utf8(bytes).unwrap()
    }

    /// The fields of each line of `CLUSTER NODES`.
    fn view(&mut self) -> Vec<Vec<String>> {
        self.text("CLUSTER NODES")
            .lines()
            .map(|line| line.split(' ').map(String::from).collect())
            .collect()
    }

    /// The id of the primary that it follows.
    fn primary(&mut self) -> Option<String> {
        let own = self
            .view()
            .into_iter()
            .find(|fields| fields[2].contains("myself"))
            .unwrap();
        Some(own[3].clone()).filter(|primary| primary != "-")
    }
}

struct Cluster(Vec<Member>);

impl Index<usize> for Cluster {
    type Output = Member;

    fn index(&self, index: usize) -> &Member {
        &self.0[index]
    }
}

impl IndexMut<usize> for Cluster {
    fn index_mut(&mut self, index: usize) -> &mut Member {
        &mut self.0[index]
    }
}

impl Cluster {
    /// Nodes that do not know each other yet.
    fn new(kinds: &[Kind]) -> Self {
        Self(kinds.iter().map(|&kind| Member::new(kind, "")).collect())
    }

    /// Gives the first two nodes half of the slots each, and has any others follow the first.
    fn joined(mut self) -> Self {
        self[0]
            .client
            .run_all("CLUSTER ADDSLOTSRANGE 0 8191; CLUSTER SET-CONFIG-EPOCH 1");
        self[1]
            .client
            .run_all("CLUSTER ADDSLOTSRANGE 8192 16383; CLUSTER SET-CONFIG-EPOCH 2");
        let (port, id) = (self[0].node.port, self[0].id.clone());
        self.0[1..].iter_mut().for_each(|member| {
            member
                .client
                .run_all(&format!("CLUSTER MEET 127.0.0.1 {port}"))
        });
        self.await_agreement();
        self.0[2..]
            .iter_mut()
            .for_each(|member| member.client.run_all(&format!("CLUSTER REPLICATE {id}")));
        self.await_agreement();
        self
    }

    /// Waits until all nodes are up and have one view, with no failure in it, and all replicas have their data.
    fn await_agreement(&mut self) {
        let (len, mut views) = (self.0.len(), Vec::new());
        for _ in 0..1200 {
            views = self.0.iter_mut().map(Member::view).collect();
            let lasting = |fields: &Vec<String>| {
                [
                    &fields[..2],
                    &[fields[2].replace("myself,", ""), fields[3].clone()],
                    &fields[7..],
                ]
                .concat()
                .join(" ")
            };
            let mut all: Vec<std::collections::BTreeSet<_>> = views
                .iter()
                .map(|view| view.iter().map(lasting).collect())
                .collect();
            all.dedup();
            let is_sound = |line: &String| {
                !["fail", "handshake", "disconnected"]
                    .iter()
                    .any(|word| line.contains(word))
            };
            let is_ready = |member: &mut Member| {
                member.text("CLUSTER INFO").contains("cluster_state:ok")
                    && !member
                        .text("INFO replication")
                        .contains("master_link_status:down")
                    && !member.client.run("CLUSTER SHARDS").contains("loading")
            };
            if all.len() == 1
                && all[0].len() == len
                && all[0].iter().all(is_sound)
                && self.0.iter_mut().all(is_ready)
            {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        panic!("the nodes do not agree: {views:#?}");
    }

    /// Checks that the nodes name no address but each other's, before a program follows any.
    fn check_addresses(&mut self) {
        let own: Vec<_> = self
            .0
            .iter()
            .map(|member| format!("{}@{}", member.address(), member.node.port + 10_000))
            .collect();
        for fields in self.0.iter_mut().flat_map(Member::view) {
            // A node that has met none does not know its own address.
            let is_unknown = fields[1].starts_with(':') && fields[2].contains("myself");
            assert!(own.contains(&fields[1]) || is_unknown, "{fields:?}");
        }
    }
}
