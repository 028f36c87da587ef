//! Any bytes survive compression, and none decompress to another length than was asked for.
#![no_main]

use mortise_encodings::lzf;

libfuzzer_sys::fuzz_target!(|input: (u16, &[u8])| {
    let ((len, bytes), mut compressed) = (input, Vec::new());
    assert!(lzf::compress(bytes, usize::MAX, &mut compressed));
    assert_eq!(lzf::decompress(&compressed, bytes.len()).unwrap(), bytes);
    assert!(
        lzf::decompress(bytes, len.into())
            .iter()
            .all(|output| output.len() == len.into())
    );
});
