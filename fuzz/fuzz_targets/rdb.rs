//! Any bytes after an RDB's header load or are refused. A checksum of zero is not checked.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let header: &[u8] = if bytes.starts_with(b"V") {
        b"VALKEY080"
    } else {
        b"REDIS0014"
    };
    mortise_fuzz::check_file(
        &[
            header,
            bytes.get(header.len()..).unwrap_or_default(),
            b"\xff\0\0\0\0\0\0\0\0",
        ]
        .concat(),
    );
});
