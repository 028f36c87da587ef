//! What several targets share.

use std::cell::RefCell;

use mortise_engine::{Engine, Value};

thread_local! {
    static ENGINE: RefCell<Engine> = {
        let mut engine = Engine::builder().seed(1).build().unwrap();
        engine.execute(&["CONFIG", "SET", "lua-memory-limit", "64mb"]);
        RefCell::new(engine)
    };
}

/// Runs a script on two arguments, and panics unless it returns 1.
pub fn check_in_lua(script: &str, (first, second): (&[u8], &[u8])) {
    let reply =
        ENGINE.with_borrow_mut(|engine| engine.execute(&[b"EVAL", script.as_bytes(), b"0", first, second]));
    assert!(reply == Value::Int(1), "{reply}");
}
