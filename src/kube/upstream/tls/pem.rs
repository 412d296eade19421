//! PEM as Go reads it: a damaged block is passed over, and does not spoil the others.

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

/// Every certificate that can be read.
pub fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    blocks(pem)
        .filter_map(|block| CertificateDer::from_pem_slice(block).ok())
        .collect()
}

/// The first key. Its content tells its format, since tools put wrong labels on keys.
pub fn private_key(pem: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let labelled = blocks(pem).find_map(|block| PrivateKeyDer::from_pem_slice(block).ok())?;
    Some(PrivateKeyDer::try_from(labelled.secret_der().to_vec()).unwrap_or(labelled))
}

/// Cuts before each line that begins a block. Given the whole text, rustls's reader would join a block
/// that was cut short to the next one, and lose both.
fn blocks(pem: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
    std::iter::from_fn(move || {
        let end = memchr::memmem::find(rest, b"\n-----BEGIN ").map_or(rest.len(), |at| at + 1);
        let block;
        (block, rest) = rest.split_at(end);
        (!block.is_empty()).then_some(block)
    })
}
