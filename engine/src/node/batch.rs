//! Runs the ready commands of many sessions, a window at a time, with their cache misses overlapped.
//!
//! A lookup among millions of keys misses the cache twice, one miss after the other. So before a window of
//! commands runs, all their buckets are asked for, then all their entries, then their members. Only hashes
//! are kept between the stages, so whatever the commands go on to do, a prefetch is at worst wasted.

use mortise_encodings::PrefetchStage;
use mortise_persistence::resp::{Request, Requests, SharedParts};
use mortise_store::{DbIndex, Keyspace, Object};
use smallvec::SmallVec;

use crate::node::{Context, Host, Reception};
use crate::protocol::SessionId;
use crate::protocol::command::{Command, Flags};
use crate::session::SessionState;

pub(crate) const WINDOW: usize = 32;

/// The commands that one session has ready, and the buffer for their replies.
pub struct Turn<'a> {
    session: SessionId,
    input: &'a [u8],
    requests: &'a Requests,
    next: usize,
    output: &'a mut Vec<u8>,
    shared: Option<&'a mut SharedParts>,
    output_budget: usize,
    state: SessionState,
    yields_to_scripts: bool,
    is_at_script: bool,
    /// Whether its next command is a write that must wait for room.
    is_put_off: bool,
}

impl<'a> Turn<'a> {
    /// A turn for the `requests`, parsed from `input`, from index `first` on.
    ///
    /// It ends early once `output` is `output_budget` bytes long, or at a write that has outrun eviction or compaction. What is left
    /// wants another turn, after a [`tick`](crate::api::Engine::tick).
    pub fn new(
        session: SessionId,
        input: &'a [u8],
        requests: &'a Requests,
        first: usize,
        output: &'a mut Vec<u8>,
        output_budget: usize,
    ) -> Self {
        Self {
            session,
            input,
            requests,
            next: first,
            output,
            shared: None,
            output_budget,
            state: SessionState::Ready,
            yields_to_scripts: false,
            is_at_script: false,
            is_put_off: false,
        }
    }

    /// Lets replies refer to large strings in place of copying them. Those count towards the output's budget.
    #[must_use]
    pub fn sharing(self, parts: &'a mut SharedParts) -> Self {
        Self {
            shared: Some(parts),
            ..self
        }
    }

    /// Has the turn end before a command that may run a script.
    ///
    /// A script can take long, and meanwhile a front cannot answer the connections whose buffers it has lent
    /// to other turns. So it gives such a command a turn that is served alone.
    #[must_use]
    pub fn until_script(self) -> Self {
        Self {
            yields_to_scripts: true,
            ..self
        }
    }

    /// Whether the turn has ended before a script.
    pub fn is_at_script(&self) -> bool {
        self.is_at_script
    }

    /// The index of the first request that has not been run.
    pub fn next_request(&self) -> usize {
        self.next
    }

    /// The state in which the turn left its session.
    pub fn state(&self) -> SessionState {
        self.state
    }

    #[inline]
    fn may_go_on(&self) -> bool {
        self.next < self.requests.len()
            && self.state == SessionState::Ready
            && !self.is_at_script
            && !self.is_put_off
            && self.output.len() + self.shared.as_ref().map_or(0, |parts| parts.len())
                < self.output_budget
    }
}

/// A command in the window.
struct Planned<'a> {
    turn: usize,
    request: Request<'a>,
    command: Option<&'static Command>,
    /// Where its first key is expected.
    key: Option<(DbIndex, u64)>,
}

impl<'a> Planned<'a> {
    #[inline]
    fn target(&self) -> Option<Target<impl FnOnce() -> Option<&'a [u8]>>> {
        let (db, hash) = self.key?;
        let member = || self.request.word(self.command?.first_member()?);
        Some(Target { db, hash, member })
    }
}

/// What a command is going to look up.
pub(crate) struct Target<M> {
    pub(crate) db: DbIndex,
    /// The key's hash.
    pub(crate) hash: u64,
    /// Gives the field or member, if there is one.
    pub(crate) member: M,
}

impl Reception<'_> {
    /// Runs the commands of each turn, in order, until they end or the turn must.
    #[doc(hidden)]
    pub fn serve(&mut self, turns: &mut [Turn<'_>], host: &mut dyn Host) {
        let mut window = SmallVec::<[Planned<'_>; WINDOW]>::new();
        let mut words = SmallVec::<[&[u8]; 16]>::new();
        let (mut first, is_node) = (0, self.core.cluster.is_some());
        self.core.limit.begin_round(host);
        while first < turns.len() {
            self.plan(turns, &mut first, &mut window);
            if window.len() > 1 {
                prefetch(self.keys, window.iter().filter_map(Planned::target));
            }
            self.read_clock();
            for run in window.chunk_by(|one, other| one.turn == other.turn) {
                let turn = &mut turns[run[0].turn];
                let mut cx = Context::new(self.keys, self.core, turn.session, turn.output, host);
                if let Some(parts) = &mut turn.shared {
                    cx.reply.share_into(parts);
                }
                for planned in run {
                    if cx.session().state != SessionState::Ready
                        || cx.session().pending_replies.is_full()
                        || cx.reply.total_len() >= turn.output_budget
                    {
                        break;
                    }
                    turn.is_at_script = turn.yields_to_scripts
                        && planned
                            .command
                            .is_some_and(|command| cx.may_run_script(command));
                    words.clear();
                    words.extend(planned.request.words());
                    if cx.core.pause.is_on() && cx.pauses_before(planned.command, &words) {
                        turn.is_at_script = false;
                        break;
                    }
                    turn.is_put_off = !turn.is_at_script && !cx.make_room(planned.command, &words);
                    if turn.is_at_script || turn.is_put_off {
                        break;
                    }
                    if is_node
                        && let Some((key_index, (_, hash))) = planned
                            .command
                            .and_then(Command::first_key)
                            .zip(planned.key)
                    {
                        cx.keys.remember_hash(words[key_index], hash);
                    }
                    cx.output_limit = cx.core.sessions.hard_output_limit(turn.session);
                    cx.serve(planned.command, &words);
                    turn.next += 1;
                }
                turn.state = cx.session().state;
                self.core.sessions.recount(turn.session);
            }
        }
        self.keys.forget_hash();
        for turn in turns {
            turn.state = self
                .core
                .sessions
                .get(turn.session)
                .map_or(turn.state, |session| session.outward_state());
        }
    }

    /// Fills the window from the turn at `first` on, and moves `first` past those that are over.
    fn plan<'a>(
        &self,
        turns: &mut [Turn<'a>],
        first: &mut usize,
        window: &mut SmallVec<[Planned<'a>; WINDOW]>,
    ) {
        window.clear();
        for (turn_index, turn) in turns.iter_mut().enumerate().skip(*first) {
            let session = self.core.sessions.get(turn.session);
            turn.state = session.map_or(SessionState::Dropped, |session| session.state);
            if let Some(session) =
                session.filter(|session| turn.may_go_on() && !session.pending_replies.is_full())
            {
                for index in turn.next..turn.requests.len() {
                    if window.len() == WINDOW {
                        return;
                    }
                    let request = turn.requests.get(index, turn.input);
                    let command = request.word(0).and_then(|name| self.core.table.find(name));
                    let key = command.and_then(|command| request.word(command.first_key()?));
                    let key = key.map(|key| (session.db, self.keys.hash(key)));

                    window.push(Planned {
                        turn: turn_index,
                        request,
                        command,
                        key,
                    });
                    if turn.yields_to_scripts
                        && command.is_some_and(|command| command.flags.contains(Flags::SCRIPT))
                        && session.transaction.is_none()
                    {
                        break;
                    }
                }
            }
            *first = turn_index + 1;
        }
    }
}

/// Each stage is a short loop of its own, so that the processor has many misses in flight at once.
#[inline(never)]
pub(crate) fn prefetch<'a, M: FnOnce() -> Option<&'a [u8]>>(
    keys: &Keyspace,
    targets: impl Iterator<Item = Target<M>> + Clone,
) {
    for target in targets.clone() {
        keys.database(target.db).prefetch_bucket(target.hash);
    }
    for target in targets.clone() {
        keys.database(target.db).prefetch_entry(target.hash);
    }
    let mut members = SmallVec::<[(&Object, &[u8]); WINDOW]>::new();
    for target in targets {
        if let Some(member) = (target.member)()
            && let Some(entry) = keys.database(target.db).guess(target.hash)
            && let Some(object) = entry.object()
        {
            members.push((object, member));
        }
    }
    for stage in [
        PrefetchStage::Bucket,
        PrefetchStage::Entry,
        PrefetchStage::Content,
    ] {
        members
            .iter()
            .for_each(|(object, member)| object.prefetch(member, stage));
    }
}
