//! The `redis` crate on a connection without a socket.

use futures_lite::future::block_on;
use mortise_engine::Db;
use redis::{ErrorKind, ServerErrorKind};

use super::Task;

#[test]
fn sync_commands_pipelines_and_optimistic_transactions_work() {
    use redis::{Commands, ConnectionLike};
    let db = Db::in_memory().unwrap().select(2).unwrap();
    let mut connection = db.connect();
    assert!(connection.check_connection() && connection.get_db() == 2);
    let () = connection.set("key", 41).unwrap();
    assert_eq!(db.get_as("key").unwrap(), Some(41));
    assert_eq!(
        connection.lpush::<_, _, ()>("key", 1).unwrap_err().code(),
        Some("WRONGTYPE")
    );
    let pair: (i64, String) = redis::pipe()
        .incr("key", 1)
        .get("key")
        .query(&mut connection)
        .unwrap();
    assert_eq!(pair, (42, "42".into()));

    let mut attempts = 0;
    let (doubled,): (i64,) = redis::transaction(&mut connection, &["key"], |connection, pipe| {
        let old: i64 = connection.get("key")?;
        attempts += 1;
        if attempts == 1 {
            db.set("key", "50").unwrap();
        }
        pipe.set("key", old * 2)
            .ignore()
            .get("key")
            .query(connection)
    })
    .unwrap();
    assert_eq!((doubled, attempts), (100, 2));

    let aborted = redis::pipe()
        .atomic()
        .set("key", 0)
        .cmd("NOSUCH")
        .exec(&mut connection);
    assert_eq!(
        aborted.unwrap_err().kind(),
        ErrorKind::Server(ServerErrorKind::ExecAbort)
    );
    assert_eq!(connection.get("key"), Ok(100));
    db.close().unwrap();
    assert!(
        connection
            .get::<_, ()>("key")
            .unwrap_err()
            .is_connection_dropped()
            && !connection.is_open()
    );
}

#[test]
fn async_commands_work_and_a_dropped_pop_loses_nothing() {
    use redis::AsyncCommands;
    let db = Db::in_memory().unwrap();
    let mut connection = db.connect();
    let task = Task::new();
    let mut pop = connection.blpop::<_, (String, String)>("jobs", 0.0);
    assert!(task.poll(&mut pop).is_pending());
    db.rpush("jobs", "a").unwrap();
    assert!(task.is_woken());
    drop(pop);

    let mut pop = connection.blpop::<_, (String, String)>("later", 0.0);
    assert!(task.poll(&mut pop).is_pending());
    db.rpush("later", "b").unwrap();
    assert_eq!(block_on(pop), Ok(("later".into(), "b".into())));
    let mut pipeline = redis::pipe();
    pipeline.atomic().llen("jobs").lpop("jobs", None);
    assert_eq!(
        block_on(pipeline.query_async(&mut connection)),
        Ok((1, "a".to_owned()))
    );
}
