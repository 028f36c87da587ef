//! Checks that this node serves a command's slot.

use mortise_store::Slot;

use crate::cluster::routing::{Client, CommandKeys, Redirect, ScriptSlot};
use crate::node::{Context, Core};
use crate::protocol::command::{Command, Flags};
use crate::protocol::{Asking, Outcome};
use crate::session::Session;

impl Context<'_> {
    /// Checks that a node serves the keys of a command that its session has sent. A lone server serves all.
    #[inline(always)]
    pub(crate) fn route(&mut self, command: &Command, words: &[&[u8]]) -> Outcome {
        if self.core.cluster.is_none() {
            return Ok(());
        }
        self.route_in_cluster(command, words)
    }

    #[inline(never)]
    fn route_in_cluster(&mut self, command: &Command, words: &[&[u8]]) -> Outcome {
        let session = &mut self.core.sessions[self.id];
        if session.asking != Asking::No && session.transaction.is_none() {
            session.asking = if session.asking == Asking::Next {
                Asking::Now
            } else {
                Asking::No
            };
        }
        match (&self.core.cluster, command.only_key()) {
            (Some(cluster), Some(index))
                if cluster.served.contains(self.keys.slot_of(words[index])) =>
            {
                Ok(())
            }
            _ => self.route_fully(command, words),
        }
    }

    /// The same, with the session's `ASKING` left as it is.
    #[inline(never)]
    pub(crate) fn route_fully(&self, command: &Command, words: &[&[u8]]) -> Outcome {
        let (Some(cluster), session) = (&self.core.cluster, &self.core.sessions[self.id]) else {
            return Ok(());
        };
        let mut request = self.core.command_keys(command, words);
        if let Some(transaction) = session
            .transaction
            .as_ref()
            .filter(|_| command.flags.contains(Flags::EXEC))
        {
            for queued in &transaction.queue {
                let words = queued.words();
                request.add(
                    queued.command,
                    &words,
                    self.core.may_write(queued.command, &words),
                );
            }
        }
        cluster
            .route(&request, client_of(session), self.keys)
            .map(drop)
            .map_err(|redirect| cluster.machine.error_for(redirect, client_of(session)))
    }

    /// The same for a command of a script's, which cannot follow a redirection.
    pub(crate) fn route_in_script(
        &self,
        command: &Command,
        words: &[&[u8]],
        allowed: &mut ScriptSlot,
    ) -> Outcome {
        let Some(cluster) = &self.core.cluster else {
            return Ok(());
        };
        let (request, name) = (self.core.command_keys(command, words), command.name);
        let attempt = match (
            cluster.route(&request, client_of(&self.core.sessions[self.id]), self.keys),
            *allowed,
        ) {
            (Ok(Some(slot)), ScriptSlot::First) => {
                *allowed = ScriptSlot::Only(slot);
                return Ok(());
            }
            (Ok(Some(slot)), ScriptSlot::Only(own)) if slot != own => {
                "access keys that do not hash to the same slot"
            }
            (Ok(_), _) => return Ok(()),
            (Err(Redirect::CrossSlot), _) => {
                let fault = "attempted to access keys that don't hash to the same slot";
                return Err(format!("ERR Command '{name}' in script {fault}").into());
            }
            (Err(Redirect::TryAgain), _) => {
                let cause = "undeclared keys were accessed during rehashing of the slot";
                return Err(format!(
                    "ERR Unable to execute command '{name}' in script because {cause}"
                )
                .into());
            }
            (Err(Redirect::Unserved), _) => "access a slot not served",
            (Err(Redirect::Down), _) => "execute a command while the cluster is down",
            (Err(Redirect::OnlyReads), _) => {
                "execute a write command while the cluster is down and readonly"
            }
            (Err(Redirect::Moved(..) | Redirect::Ask(..)), _) => {
                "access a non local key in a cluster node"
            }
        };
        Err(format!("ERR Script attempted to {attempt}").into())
    }
}

impl Core {
    fn may_write(&self, command: &Command, words: &[&[u8]]) -> bool {
        command.flags.contains(Flags::WRITE)
            || command.flags.contains(Flags::SCRIPT)
                && self.scripts.declares_writes(command, words.get(1).copied())
    }

    fn command_keys<'a>(&self, command: &Command, words: &[&'a [u8]]) -> CommandKeys<'a> {
        CommandKeys::of(command, words, self.may_write(command, words))
    }

    /// Sends away the sessions that wait for keys which will not come here. Whether those are here yet does not count.
    pub(super) fn redirect_waiters(&mut self) {
        let Some(cluster) = &self.cluster else { return };
        let redirects = self.blocked.sessions().filter_map(|id| {
            let session = &self.sessions[id];
            let waiting = session.parked.as_ref()?.command_with_keys()?;
            let request = self.command_keys(waiting.command, &waiting.words());
            let slot = Slot::of(request.keys.first()?);
            let redirect = cluster
                .machine
                .find_redirect(slot, &request, client_of(session), |_| true)
                .err()?;
            Some((id, cluster.machine.error_for(redirect, client_of(session))))
        });
        for (id, error) in redirects.collect::<Vec<_>>() {
            self.unblock(id, Some(&error));
        }
    }
}

fn client_of(session: &Session) -> Client {
    Client {
        asking: session.asking,
        reads_from_replica: session.reads_from_replica,
        is_tls: session.is_tls,
    }
}
