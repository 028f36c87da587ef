//! Any payload whose checksum is right is restored or refused.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut payload = [
        bytes,
        &[
            if bytes.len().is_multiple_of(2) {
                14
            } else {
                80
            },
            0,
        ],
    ]
    .concat();
    payload.extend(crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Redis, &payload).to_le_bytes());
    mortise_fuzz::check_payload(&payload);
});
