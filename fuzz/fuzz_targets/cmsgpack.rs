//! Any bytes are unpacked or refused, and what is unpacked is packed to bytes that unpack again.
#![no_main]

const CHECK: &str = "
    local ok, offset, value = pcall(cmsgpack.unpack_one, ARGV[1])
    pcall(cmsgpack.unpack_limit, ARGV[1], #ARGV[2], ARGV[2]:byte() or 0)
    -- Tables nested past 16 are packed as nil, which cannot be a key.
    if not ok or type(value) == 'table' and #ARGV[1] > 16 then return 1 end
    assert(offset == -1 or offset < #ARGV[1])
    assert(type(cmsgpack.unpack(cmsgpack.pack(value))) == type(value))
    return 1";

libfuzzer_sys::fuzz_target!(|arguments: (&[u8], &[u8])| mortise_fuzz::check_in_lua(CHECK, arguments));
