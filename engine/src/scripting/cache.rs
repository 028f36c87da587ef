//! The scripts of `EVAL` and `SCRIPT LOAD`, by their digests.

use std::collections::HashMap;

use mortise_persistence::resp::ReplyWriter;

use super::Digest;
use super::busy::Kind;
use super::flags::Permissions;
use super::lua::{Kept, Raise};
use super::run::{self, Invocation, Program, Run};
use super::sandbox::Sandbox;
use crate::protocol::{Error, Outcome};
use crate::scripting::Server;

/// How many bodies of `EVAL` are kept. Those of `SCRIPT LOAD` all are, since pipelines count on them.
const MOST_EVICTABLE: usize = 500;

pub(super) struct Script {
    function: Kept,
    permissions: Permissions,
    last_use: u64,
}

impl Script {
    pub(super) fn compile(
        server: &mut dyn Server,
        sandbox: &mut Sandbox,
        body: &[u8],
    ) -> Result<Self, Error> {
        let (permissions, code) = Permissions::of_script(body)?;
        Run::new(server).within(sandbox, |lua, _| match lua.compile(code, b"@user_script") {
            Ok(()) => Ok(Self {
                function: lua.keep()?,
                permissions,
                last_use: 0,
            }),
            Err(Raise::Top) => Err(Error::quoting(
                "ERR Error compiling script (new function): ",
                &lua.to_text(lua.top()).unwrap_or_default(),
                "",
            )),
            Err(raise) => Err(run::failure(lua, raise).into()),
        })
    }

    pub(super) fn program<'a>(&'a self, digest: &'a Digest) -> Program<'a> {
        Program {
            name: digest.as_bytes(),
            function: &self.function,
            permissions: self.permissions,
        }
    }
}

pub(crate) struct Cache {
    sandbox: Box<Sandbox>,
    scripts: HashMap<Digest, Script>,
    evictable: Vec<Digest>,
    uses: u64,
}

impl Cache {
    /// Lends the engine's cache to `work`, whose scripts can then reach the rest.
    pub(crate) fn with<T>(
        server: &mut dyn Server,
        work: impl FnOnce(&mut Self, &mut dyn Server) -> T,
    ) -> T {
        let new = || {
            Box::new(Self {
                sandbox: Sandbox::new(Kind::Script),
                scripts: HashMap::new(),
                evictable: Vec::new(),
                uses: 0,
            })
        };
        let mut cache = server.scripts().lua.cache.take().unwrap_or_else(new);
        let outcome = work(&mut cache, server);
        server.scripts().lua.cache = Some(cache);
        outcome
    }

    pub(crate) fn len(&self) -> usize {
        self.scripts.len()
    }

    pub(crate) fn memory(&self) -> usize {
        self.sandbox.state.memory()
    }

    pub(super) fn permissions(&self, digest: &Digest) -> Option<Permissions> {
        self.scripts.get(digest).map(|script| script.permissions)
    }

    pub(crate) fn contains(&self, digest: &Digest) -> bool {
        self.scripts.contains_key(digest)
    }

    /// Compiles a script unless it is there. One that is not `evictable` stays until a flush.
    pub(crate) fn add(
        &mut self,
        server: &mut dyn Server,
        body: &[u8],
        is_evictable: bool,
    ) -> Result<Digest, Error> {
        let digest = Digest::of(body);
        if self.contains(&digest) {
            if !is_evictable {
                self.evictable.retain(|other| *other != digest);
            }
            return Ok(digest);
        }
        let script = Script::compile(server, &mut self.sandbox, body)?;
        if is_evictable {
            if self.evictable.len() == MOST_EVICTABLE {
                self.evictable
                    .sort_by_cached_key(|digest| self.scripts[digest].last_use);
                self.scripts
                    .remove(&self.evictable.remove(0))
                    .into_iter()
                    .for_each(|oldest| self.sandbox.state.stack().release(oldest.function));
                server.count_eviction();
            }
            self.evictable.push(digest);
        }
        self.scripts.insert(digest, script);
        Ok(digest)
    }

    pub(crate) fn run(
        &mut self,
        server: &mut dyn Server,
        reply: &mut ReplyWriter<'_>,
        digest: &Digest,
        invocation: Invocation<'_>,
    ) -> Outcome {
        let script = self.scripts.get_mut(digest).ok_or(Error::NO_SCRIPT)?;
        self.uses += 1;
        script.last_use = self.uses;
        run::execute(
            server,
            reply,
            &mut self.sandbox,
            script.program(digest),
            invocation,
            &mut None,
        )
    }
}
