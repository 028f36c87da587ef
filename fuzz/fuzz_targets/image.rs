//! Any image loads or is refused, also when its length and its checksums are right.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut file, mut at) = (bytes.to_vec(), 24);
    file.resize(bytes.len().max(at).next_multiple_of(8), 0);
    let header = [
        *b"MORTISE\n",
        1_u64.to_le_bytes(),
        (file.len() as u64).to_le_bytes(),
    ];
    file[..at].copy_from_slice(header.as_flattened());
    while let Some([_, index, words]) = file[at..]
        .as_chunks()
        .0
        .first_chunk()
        .map(|words| words.map(u64::from_le_bytes))
        && let len = (24 + index as u32 as usize + words as u32 as usize).next_multiple_of(8)
        && let Some(frame) = file.get_mut(at..at + len)
    {
        let checksum = xxhash_rust::xxh3::xxh3_64_with_seed(&frame[8..], at as u64);
        frame[..8].copy_from_slice(&checksum.to_le_bytes());
        at += len;
    }
    mortise_fuzz::check_file(&file);
});
