//! What replication needs of the files: a primary's snapshot in position of the data, and a replication position that outlasts a restart.

use std::path::PathBuf;

use mortise_persistence::aof::Manifest;
use mortise_persistence::position::Position;
use mortise_persistence::source::ByteSource;
use mortise_persistence::{Damage, rdb};
use mortise_store::Keyspace;

use crate::durability::STREAM_DB_NOTE;
use crate::node::durability::Loader;
use crate::node::durability::load::Halt;
use crate::node::{Core, Host};

impl Core {
    /// Makes the data that of a snapshot, which is first checked in a dry run if there is data to lose. Returns the database that the stream has
    /// selected, unless a shutdown has come between. `keep_alive` is called twice a second.
    pub(crate) fn replace_data(
        &mut self,
        keys: &mut Keyspace,
        host: &mut dyn Host,
        file: ByteSource<'_>,
        keep_alive: &mut dyn FnMut(),
    ) -> Result<Option<i32>, Damage> {
        let db = rdb::note(&file.peek(0..rdb::NOTES_LEN)?, STREAM_DB_NOTE)
            .and_then(|db| str::from_utf8(&db).ok()?.parse().ok())
            .unwrap_or(0);
        keys.index(db).map_err(|_| {
            Damage::new(
                0,
                format!("the stream is at database {db}, which is not here"),
            )
        })?;
        let has_data = keys.occupied().any(|(_, database)| !database.is_empty())
            || self.scripts.library_counts.0 > 0;
        let checked = if has_data {
            self.loader_of(keys, host, file, keep_alive).check(file)
        } else {
            Ok(())
        };
        let outcome = checked.and_then(|()| {
            self.cancel_snapshot(keys);
            self.end_stream(keys);
            self.drop_all_replicas("the data is being replaced");
            // The AOF's files stay in force until a rewrite has put the new data in their position.
            self.close_aof(keys);
            self.clear(keys, self.config.replication.flushes_lazily);
            keys.suspend_expiry(true);
            let outcome = self.loader_of(keys, host, file, keep_alive).snapshot(file);
            match outcome {
                Ok(_) => keys
                    .indexes()
                    .for_each(|db| self.before_replacing(keys, db, None)),
                Err(Halt::Damage(_)) => self.clear(keys, true),
                // What is half loaded must not be saved.
                Err(Halt::Shutdown) => self.stop(keys),
            }
            keys.count_change();
            self.durability.snapshots.dump.is_wanted |=
                outcome.is_ok() && !self.config.files.save_points.is_empty();
            outcome
        });
        match outcome {
            Ok(_) => Ok(Some(db)),
            Err(Halt::Shutdown) => Ok(None),
            Err(Halt::Damage(damage)) => Err(damage),
        }
    }

    fn loader_of<'a>(
        &'a mut self,
        keys: &'a mut Keyspace,
        host: &'a mut dyn Host,
        file: ByteSource<'_>,
        keep_alive: &'a mut dyn FnMut(),
    ) -> Loader<'a> {
        let mut loader = Loader::new(keys, self, host);
        loader.expect(file.size());
        loader.keep_alive = Some(keep_alive);
        loader
    }

    /// The files that a start would load.
    fn data_files(&self) -> Option<Vec<PathBuf>> {
        let folder = self.durability.folder.as_ref()?;
        if !self.config.files.is_aof_on {
            return Some(vec![folder.dump.clone()]);
        }
        let path = folder.layout.manifest();
        let manifest = Manifest::parse((*self.durability.disk.read(&path).ok()?).as_ref()).ok()?;
        Some(manifest.paths(&path).into_iter().chain([path]).collect())
    }

    /// Saves the replication position of the data, all of which is in its files.
    pub(super) fn save_position(&mut self) {
        self.gather_effects();
        if let (Some(position), Some(folder)) =
            (self.replication.position(), &self.durability.folder)
            && let Some(files) = self.data_files()
            && let Err(cause) =
                position.save(&*self.durability.disk, &folder.for_position(), &files)
        {
            tracing::warn!(
                "the next start needs a full sync, since its replication position cannot be saved: {cause}"
            );
        }
    }

    /// The replication position of the data that is about to be loaded. It is told only once, since the data will move on.
    pub(super) fn load_position(&self) -> Option<Position> {
        let path = self.durability.folder.as_ref()?.for_position();
        Position::take(
            &*self.durability.disk,
            &path,
            &self.data_files().unwrap_or_default(),
        )
    }
}
