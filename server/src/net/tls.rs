//! TLS: its settings, and the layer between a connection's socket and its buffers.

use std::error::Error;
use std::fmt::Display;
use std::io::{self, BufRead, Write};
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    ClientConfig, ClientConnection, Connection, DigitallySignedStruct, RootCertStore, ServerConfig,
    ServerConnection, SignatureScheme, SupportedProtocolVersion, version,
};

use crate::settings::{ClientAuth, IdentityFiles, TlsSettings};

fn in_file(path: &Path, cause: impl Display) -> String {
    format!("{}: {cause}", path.display())
}

/// All the sections of one type in a PEM file.
fn sections<T: PemObject>(path: &Path) -> Result<Vec<T>, String> {
    let text = mortise_persistence::text::read(path).map_err(|cause| in_file(path, cause))?;
    let sections = T::pem_slice_iter(&text);
    // The parser's own errors may quote a line of a key.
    sections
        .collect::<Result<_, _>>()
        .map_err(|_| in_file(path, "it is damaged or encrypted"))
}

/// Loads a certificate chain, with the key of its first certificate.
fn identity(files: &IdentityFiles, provider: &CryptoProvider) -> Result<CertifiedKey, String> {
    let IdentityFiles {
        cert_file: Some(chain_file),
        key_file: Some(key_file),
        ..
    } = files
    else {
        let prefix = files.prefix;
        return Err(format!("it needs {prefix}-cert-file and {prefix}-key-file"));
    };
    let chain: Vec<CertificateDer<'_>> = sections(chain_file)?;
    let own = chain
        .first()
        .ok_or_else(|| in_file(chain_file, "it has no certificate as PEM"))?;
    let key = sections::<PrivateKeyDer<'_>>(key_file)?.into_iter().next();
    let key = key.ok_or_else(|| in_file(key_file, "it has no unencrypted private key as PEM"))?;
    let key = provider
        .key_provider
        .load_private_key(key)
        .map_err(|cause| in_file(key_file, cause))?;
    // `openssl x509 -req` can make certificates of version 1, which rustls parses only as authorities.
    let mut parsed = RootCertStore::empty();
    parsed
        .add(own.clone())
        .map_err(|_| in_file(chain_file, "its first certificate is damaged"))?;
    if key
        .public_key()
        .is_some_and(|public| !public.ends_with(&parsed.roots[0].subject_public_key_info))
    {
        let cause = format_args!(
            "it is not the key of the first certificate in {}",
            chain_file.display()
        );
        return Err(in_file(key_file, cause));
    }
    Ok(CertifiedKey::new(chain, key))
}

fn authorities(settings: &TlsSettings) -> Result<RootCertStore, Box<dyn Error>> {
    let mut paths = Vec::from_iter(settings.ca_file.clone());
    if let Some(folder) = &settings.ca_dir {
        let entries = folder.read_dir().map_err(|cause| in_file(folder, cause))?;
        paths.extend(
            entries
                .flatten()
                .map(|entry| entry.path())
                .filter(|path| path.is_file()),
        );
    }
    let mut roots = RootCertStore::empty();
    for path in paths {
        roots.add_parsable_certificates(sections(&path)?);
    }
    if roots.is_empty() {
        return Err(
            "others' certificates need an authority in tls-ca-cert-file or tls-ca-cert-dir".into(),
        );
    }
    Ok(roots)
}

fn versions(settings: &TlsSettings) -> Vec<&'static SupportedProtocolVersion> {
    let all = [
        (settings.allows_tls13, &version::TLS13),
        (settings.allows_tls12, &version::TLS12),
    ];
    all.into_iter()
        .filter(|&(is_allowed, _)| is_allowed)
        .map(|(_, version)| version)
        .collect()
}

#[expect(
    deprecated,
    reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Loads the certificates for clients' connections, unless there is no `tls-port`.
pub(crate) fn configure(
    settings: &TlsSettings,
) -> Result<Option<Arc<ServerConfig>>, Box<dyn Error>> {
    settings
        .for_clients
        .then(|| server_side(settings, settings.client_auth))
        .transpose()
}

/// Loads the certificates for the primary link, if it uses TLS.
pub(crate) fn configure_replication(
    settings: &TlsSettings,
) -> Result<Option<Arc<ClientConfig>>, Box<dyn Error>> {
    settings
        .for_replication
        .then(|| client_side(settings))
        .transpose()
}

/// Loads the certificates for `MIGRATE`, which uses TLS if the cluster does.
pub(crate) fn configure_migrate(
    settings: &TlsSettings,
) -> Result<Option<Arc<ClientConfig>>, Box<dyn Error>> {
    settings
        .for_cluster
        .then(|| client_side(settings))
        .transpose()
}

pub(crate) type BothSides = (Arc<ServerConfig>, Arc<ClientConfig>);

/// Loads the certificates for the cluster bus. It has no passwords, so a node always needs a certificate.
pub(crate) fn configure_bus(settings: &TlsSettings) -> Result<Option<BothSides>, Box<dyn Error>> {
    if !settings.for_cluster {
        return Ok(None);
    }
    Ok(Some((
        server_side(settings, ClientAuth::Required)?,
        client_side(settings)?,
    )))
}

fn server_side(
    settings: &TlsSettings,
    client_auth: ClientAuth,
) -> Result<Arc<ServerConfig>, Box<dyn Error>> {
    let provider = provider();
    let verifier = || {
        authorities(settings).map(|roots| {
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
        })
    };
    let builder = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions(settings))?;
    let builder = builder.with_client_cert_verifier(match client_auth {
        ClientAuth::Off => WebPkiClientVerifier::no_client_auth(),
        ClientAuth::Optional => verifier()?.allow_unauthenticated().build()?,
        ClientAuth::Required => verifier()?.build()?,
    });
    let identity = SingleCertAndKey::from(identity(&settings.server_identity, &provider)?);
    Ok(builder.with_cert_resolver(Arc::new(identity)).into())
}

fn client_side(settings: &TlsSettings) -> Result<Arc<ClientConfig>, Box<dyn Error>> {
    let provider = provider();
    let verifier = AnyName(
        authorities(settings)?,
        provider.signature_verification_algorithms,
    );
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions(settings))?;
    let builder = builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let files = [&settings.client_identity, &settings.server_identity]
        .into_iter()
        .find(|files| files.is_set());
    Ok(Arc::new(match files {
        Some(files) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(
            identity(files, &provider)?,
        ))),
        None => builder.with_no_client_auth(),
    }))
}

/// Takes any certificate that one of the authorities has signed. As in Redis, its names do not count, since Sentinel
/// names a primary by its IP address.
#[derive(Debug)]
struct AnyName(RootCertStore, WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        verify_server_cert_signed_by_trust_anchor(
            &own.try_into()?,
            &self.0,
            intermediates,
            now,
            self.1.all,
        )
        .map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls12_signature(message, certificate, signature, &self.1)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.1)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.1.supported_schemes()
    }
}

/// Starts a handshake with a server. `host` is sent as SNI if it is a DNS name.
pub(crate) fn start_handshake(
    config: &Arc<ClientConfig>,
    host: &str,
) -> io::Result<ClientConnection> {
    let name =
        ServerName::try_from(host.to_owned()).unwrap_or(std::net::Ipv4Addr::UNSPECIFIED.into());
    ClientConnection::new(Arc::clone(config), name).map_err(io::Error::other)
}

pub(crate) struct Tls(Connection);

impl Tls {
    /// For a connection that has been accepted.
    pub(crate) fn new(config: &Arc<ServerConfig>) -> io::Result<Box<Self>> {
        ServerConnection::new(Arc::clone(config))
            .map(Self::unlimited)
            .map_err(io::Error::other)
    }

    pub(crate) fn to_host(config: &Arc<ClientConfig>, host: &str) -> io::Result<Box<Self>> {
        start_handshake(config, host).map(Self::unlimited)
    }

    fn unlimited(connection: impl Into<Connection>) -> Box<Self> {
        let mut connection = connection.into();
        connection.set_buffer_limit(None);
        Box::new(Self(connection))
    }

    /// Decrypts `received` and passes the plain text to `take`. Returns whether the peer has closed
    /// its stream.
    pub(crate) fn decrypt(
        &mut self,
        mut received: &[u8],
        mut take: impl FnMut(&[u8]),
    ) -> io::Result<bool> {
        while !received.is_empty() && self.0.read_tls(&mut received)? > 0 {
            let state = self.0.process_new_packets().map_err(io::Error::other)?;
            let mut reader = self.0.reader();
            while let Ok(text @ [_, ..]) = reader.fill_buf() {
                let len = text.len();
                take(text);
                reader.consume(len);
            }
            if state.peer_has_closed() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Appends to `encrypted` any pending handshake messages, the encrypted `text`, and `close_notify`
    /// if `is_last`.
    pub(crate) fn encrypt(&mut self, text: &[u8], is_last: bool, encrypted: &mut Vec<u8>) {
        let mut pieces = text.chunks(64 << 10);
        loop {
            // Both write to memory, without a limit.
            let piece = pieces
                .next()
                .inspect(|piece| _ = self.0.writer().write_all(piece));
            if piece.is_none() && is_last {
                self.0.send_close_notify();
            }
            while self.0.wants_write() && self.0.write_tls(encrypted).is_ok() {}
            if piece.is_none() {
                return;
            }
        }
    }
}
