//! The connection that `MIGRATE` opens to its target.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use mortise_engine::MigrateConnection;
use rustls::{ClientConfig, StreamOwned};

use super::dial;
use crate::net::tls;

/// The connection blocks, but no read or write takes longer than `timeout`.
pub(crate) fn connect(
    host: &str,
    port: u16,
    timeout: Duration,
    tls: Option<&Arc<ClientConfig>>,
) -> io::Result<Box<dyn MigrateConnection>> {
    let stream = dial::connect(host, port, timeout)?;
    Ok(match tls {
        Some(tls) => Box::new(StreamOwned::new(tls::start_handshake(tls, host)?, stream)),
        None => Box::new(stream),
    })
}
