//! Any format reads any bytes or is refused, and reads as many as `struct.size` says.
#![no_main]

const CHECK: &str = "
    local values = {pcall(struct.unpack, ARGV[1], ARGV[2])}
    local is_fixed, size = pcall(struct.size, ARGV[1])
    if not values[1] then return 1 end
    assert(not is_fixed or values[#values] == size + 1)
    pcall(function() struct.pack(ARGV[1], unpack(values, 2)) end)
    return 1";

libfuzzer_sys::fuzz_target!(|arguments: (&[u8], &[u8])| mortise_fuzz::check_in_lua(CHECK, arguments));
