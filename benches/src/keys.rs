//! Goes over an engine's keys.

use mortise_engine::{Engine, Value};

use crate::error::Outcome;

/// Shows `visit` each key of each database, with that database selected.
pub(crate) fn for_each(engine: &mut Engine, mut visit: impl FnMut(&[u8], &mut Engine)) -> Outcome {
    for database in engine.stats().databases {
        _ = engine.execute(&["SELECT", &database.index.to_string()]);
        let mut cursor = b"0".to_vec();
        loop {
            let reply = engine.execute(&[b"SCAN", &cursor[..], b"COUNT", b"1000"]);
            let Some([Value::Bulk(next), Value::Array(keys)]) = reply.as_array() else {
                return Err(format!("SCAN gave {reply}").into());
            };
            for key in keys.iter().filter_map(Value::as_bytes) {
                visit(key, engine);
            }
            if next == b"0" {
                break;
            }
            cursor.clone_from(next);
        }
    }
    Ok(())
}
