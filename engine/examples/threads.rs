//! Several threads share a cache, a leaderboard and a queue. Then the store is closed and opened again.
//!
//!     cargo run -p mortise-engine --example threads

use std::thread;
use std::time::Duration;

use mortise_engine::{Db, Result};

const PLAYERS: [&str; 4] = ["red", "green", "blue", "gold"];
const GAMES_EACH: usize = 250;
const WORKERS: usize = 2;

/// Reads a profile through the cache.
fn profile(db: &Db, player: &str) -> Result<String> {
    let key = format!("profile:{player}");
    if let Some(cached) = db.get_as(&key)? {
        return Ok(cached);
    }
    let loaded = format!("Team {player}");
    db.set_ex(&key, &loaded, Duration::from_secs(300))?;
    Ok(loaded)
}

/// Plays games. Each changes the leaderboard and queues a report, atomically.
fn play(db: &Db, player: &str, points: f64) -> Result<()> {
    for game in 0..GAMES_EACH {
        let name = profile(db, player)?;
        db.transaction(|tx| {
            tx.zincr_by("leaderboard", player, points)?;
            tx.rpush("reports", format!("{name} has played game {game}"))
        })?;
    }
    Ok(())
}

/// Takes reports from the queue, until it gets an empty one.
fn work(db: &Db) -> Result<()> {
    while let Some((_, report)) = db.blpop(&["reports"], None).wait()?
        && !report.is_empty()
    {
        db.incr_by("reports:done", 1)?;
    }
    Ok(())
}

fn run_threads(db: &Db) -> Result<()> {
    let workers: Vec<_> = (0..WORKERS)
        .map(|_| {
            let db = db.clone();
            thread::spawn(move || work(&db))
        })
        .collect();
    let players: Vec<_> = (1..)
        .zip(PLAYERS)
        .map(|(points, player)| {
            let db = db.clone();
            thread::spawn(move || play(&db, player, points.into()))
        })
        .collect();
    for player in players {
        player.join().expect("a player does not panic")?;
    }
    db.rpush_many("reports", &[""; WORKERS])?;
    for worker in workers {
        worker.join().expect("a worker does not panic")?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let db = Db::open(&folder)?;
    run_threads(&db)?;
    let stats = db.stats()?;
    println!(
        "{} hits and {} misses, in {} bytes",
        stats.hits,
        stats.misses,
        db.memory()?.used
    );
    db.close()?;

    let db = Db::open(&folder)?;
    println!("After the restart:");
    for (player, score) in db.zrevrange("leaderboard", ..3)? {
        println!("  {} has {score}", profile(&db, str::from_utf8(&player)?)?);
    }
    let done: Option<usize> = db.get_as("reports:done")?;
    println!("  {} reports were done", done.unwrap_or(0));
    assert_eq!(done, Some(PLAYERS.len() * GAMES_EACH));
    Ok(db.close()?)
}

#[test]
fn it_runs() {
    main().unwrap();
}
