//! The parsers around scripts. The first byte chooses one, and the second says where the rest is cut in two.
#![no_main]

use std::cell::RefCell;
use std::time::Duration;

use mortise_engine::{Engine, Host, Reception, SessionId, Turn, Value};
use mortise_persistence::resp::{Requests, split_words, write_command};

/// Any text is decoded or refused, and what is decoded is encoded to text that decodes again.
const CJSON: &str = "
    local ok, value = pcall(cjson.decode, ARGV[2])
    if not ok then return 1 end
    local ok, text = pcall(cjson.encode, value)
    assert(ok or text:find('NaN or Inf'), text)
    if ok then assert(type(cjson.decode(text)) == type(value)) end
    return 1";

/// Any bytes are unpacked or refused, and what is unpacked is packed to bytes that unpack again.
const CMSGPACK: &str = "
    local ok, offset, value = pcall(cmsgpack.unpack_one, ARGV[2])
    pcall(cmsgpack.unpack_limit, ARGV[2], #ARGV[1], ARGV[1]:byte() or 0)
    -- Tables nested past 16 are packed as nil, which cannot be a key.
    if not ok or type(value) == 'table' and #ARGV[2] > 16 then return 1 end
    assert(offset == -1 or offset < #ARGV[2])
    assert(type(cmsgpack.unpack(cmsgpack.pack(value))) == type(value))
    return 1";

/// Any format reads any bytes or is refused, and reads as many as `struct.size` says.
const STRUCT: &str = "
    local values = {pcall(struct.unpack, ARGV[1], ARGV[2])}
    local is_fixed, size = pcall(struct.size, ARGV[1])
    if not values[1] then return 1 end
    assert(not is_fixed or values[#values] == size + 1)
    pcall(function() struct.pack(ARGV[1], unpack(values, 2)) end)
    return 1";

thread_local! {
    static ENGINE: RefCell<Engine> = RefCell::new(mortise_fuzz::engine());
}

/// Code under any `#!` line runs as it would without, or is refused.
fn check_header(engine: &mut Engine, text: &[u8]) {
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let under_line = |code: &str| [b"#!", line, b"\n", code.as_bytes()].concat();
    let reply = engine.execute(&[&b"EVAL"[..], &under_line("return 1"), b"0"]);
    assert!(matches!(reply, Value::Int(1) | Value::Error(_)), "{reply}");
    _ = engine.execute(&["SCRIPT", "FLUSH", "SYNC"]);

    let library = under_line("redis.register_function('one', function() return 1 end)");
    match engine.execute(&[&b"FUNCTION"[..], b"LOAD", &library]) {
        Value::Bulk(name) => {
            assert_eq!(engine.execute(&["FCALL", "one", "0"]), Value::Int(1));
            assert!(mortise_fuzz::succeeds(
                engine,
                &[&b"FUNCTION"[..], b"DELETE", &name]
            ));
        }
        _ => assert_eq!(
            engine.execute(&["FUNCTION", "LIST"]),
            Value::Array(Vec::new())
        ),
    }
}

/// A client of the debugger, with the commands that it has yet to send.
struct Client(SessionId, std::vec::IntoIter<Vec<Vec<u8>>>);

impl Host for Client {
    fn attend(&mut self, reception: &mut Reception<'_>, _: Duration) -> bool {
        let Some(words) = self.1.next() else {
            return false;
        };
        let (mut input, mut requests, mut output) = (Vec::new(), Requests::default(), Vec::new());
        write_command(&mut input, &words);
        requests.parse(&mut input, usize::MAX).unwrap();
        reception.serve(
            &mut [Turn::new(
                self.0,
                &input,
                &requests,
                0,
                &mut output,
                usize::MAX,
            )],
            self,
        );
        true
    }
}

/// The debugger takes any orders, and what the script wrote is undone. Orders that run code are left out.
fn check_orders(text: &[u8]) {
    const SCRIPT: &str = "local a = {1, 'b', {}}\nlocal function f(c)\nreturn redis.call('SET', c, 1)\nend\nf('key')";
    let runs_code = |name: &[u8]| {
        matches!(
            &name.to_ascii_lowercase()[..],
            b"e" | b"eval" | b"r" | b"redis"
        )
    };
    let orders = text.split(|&byte| byte == b'\n').flat_map(split_words);
    let mut commands = vec![["EVAL", SCRIPT, "0", "argument"].map(Vec::from).into()];
    commands.extend(orders.filter(|words| words.first().is_some_and(|name| !runs_code(name))));

    let mut engine = mortise_fuzz::engine();
    let session = engine.open_session();
    engine.call(session, &["SCRIPT", "DEBUG", "YES"]);
    Client(session, commands.into_iter()).attend(&mut engine.reception(), Duration::ZERO);
    assert_eq!(engine.execute(&["DBSIZE"]), Value::Int(0));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, cut, rest @ ..] = bytes else {
        return;
    };
    let (first, second) = rest.split_at(rest.len().min((*cut).into()));
    ENGINE.with_borrow_mut(
        |engine| match [CJSON, CMSGPACK, STRUCT].get(usize::from(choice % 5)) {
            Some(script) => {
                let reply = engine.execute(&[b"EVAL", script.as_bytes(), b"0", first, second]);
                assert!(reply == Value::Int(1), "{reply}");
            }
            None if choice % 5 == 3 => check_header(engine, second),
            None => check_orders(second),
        },
    );
});
