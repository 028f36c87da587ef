//! The directives about the cluster.

use crate::protocol::{Error, ErrorKind, Outcome};

/// How clients are told where a node is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Ip,
    Hostname,
    /// They use the host that they already have, with the node's port.
    Unknown,
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) is_enabled: bool,
    pub(crate) file_name: String,
    /// Zero for the clients' port plus 10,000.
    pub(crate) bus_port: u16,
    pub(crate) uses_tls: bool,
    pub(crate) send_limit: usize,

    /// The milliseconds of silence after which a node is suspected.
    pub(crate) timeout: i64,
    pub(crate) validity_factor: i64,
    pub(crate) never_fails_over: bool,
    pub(crate) replicas_migrate: bool,
    pub(crate) migration_barrier: usize,
    pub(crate) needs_all_slots: bool,
    pub(crate) reads_when_down: bool,
    pub(crate) publishes_when_down: bool,

    pub(crate) endpoint: Endpoint,
    pub(crate) announced_ip: String,
    pub(crate) announced_hostname: String,
    pub(crate) announced_nickname: String,
    pub(crate) announced_port: u16,
    pub(crate) announced_tls_port: u16,
    pub(crate) announced_bus_port: u16,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            is_enabled: false,
            file_name: "nodes.conf".into(),
            bus_port: 0,
            uses_tls: false,
            send_limit: 0,
            timeout: 15_000,
            validity_factor: 10,
            never_fails_over: false,
            replicas_migrate: true,
            migration_barrier: 1,
            needs_all_slots: true,
            reads_when_down: false,
            publishes_when_down: true,
            endpoint: Endpoint::Ip,
            announced_ip: String::new(),
            announced_hostname: String::new(),
            announced_nickname: String::new(),
            announced_port: 0,
            announced_tls_port: 0,
            announced_bus_port: 0,
        }
    }
}

/// How far above the clients' port the bus is, unless it has been put elsewhere.
pub(crate) const BUS_OFFSET: u16 = 10_000;

/// The texts that a node announces. None may break out of its field in `nodes.conf` or `CLUSTER NODES`.
#[derive(Clone, Copy)]
pub(crate) enum Name {
    /// It may be a host's name too.
    Ip,
    Host,
    Nickname,
}

impl Name {
    pub(crate) fn parse(self, word: &[u8]) -> Option<String> {
        let (longest, marks): (_, &[u8]) = match self {
            Self::Ip => (45, b".-:%_"),
            Self::Host => (255, b".-"),
            Self::Nickname => (255, b".-_/"),
        };
        let is_plain = word
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || marks.contains(byte));
        (is_plain && word.len() <= longest).then(|| String::from_utf8_lossy(word).into())
    }
}

impl Settings {
    /// Fails with `error` in cluster mode.
    pub(crate) fn check_disabled(&self, error: &'static str) -> Outcome {
        if self.is_enabled {
            Err(Error::of(ErrorKind::Unsupported, error))
        } else {
            Ok(())
        }
    }
}
