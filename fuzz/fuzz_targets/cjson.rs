//! Any text is decoded or refused, and what is decoded is encoded to text that decodes again.
#![no_main]

const CHECK: &str = "
    local ok, value = pcall(cjson.decode, ARGV[1])
    if not ok then return 1 end
    local ok, text = pcall(cjson.encode, value)
    assert(ok or text:find('NaN or Inf'), text)
    if ok then assert(type(cjson.decode(text)) == type(value)) end
    return 1";

libfuzzer_sys::fuzz_target!(|arguments: (&[u8], &[u8])| mortise_fuzz::check_in_lua(CHECK, arguments));
