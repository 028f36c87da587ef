//! The libraries of `FUNCTION LOAD`.

use std::collections::{BTreeMap, HashMap};

use mortise_persistence::resp::{ReplyWriter, split_words};

use super::api::{self, refusal};
use super::busy::Kind;
use super::flags::{Permissions, first_line};
use super::lua::{Kept, Lua, Raise, Returns, Slot, Stack, Val};
use super::run::{self, Invocation, Program, Run};
use super::sandbox::{Sandbox, define, read_from};
use crate::protocol::{Error, ErrorKind, Outcome};
use crate::scripting::Server;

const BAD_NAME: &str = "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long";

/// In KiB. Loads are rare, and no call may follow to collect their garbage, so each does more than its share.
const COLLECTED_PER_LOAD: i32 = 4;

pub(crate) struct Function {
    pub(crate) name: Vec<u8>,
    pub(crate) description: Option<Vec<u8>>,
    pub(crate) permissions: Permissions,
    callback: Kept,
}

pub(crate) struct Library {
    pub(crate) code: Box<[u8]>,
    pub(crate) functions: Vec<Function>,
}

pub(crate) struct Libraries {
    sandbox: Box<Sandbox>,
    pub(crate) by_name: BTreeMap<Vec<u8>, Library>,
    /// The library and the index in it of each function, by its name in lower case.
    index: HashMap<Vec<u8>, (Vec<u8>, usize)>,
}

impl Libraries {
    pub(crate) fn new() -> Box<Self> {
        Box::new(Self {
            sandbox: Sandbox::new(Kind::Function),
            by_name: BTreeMap::new(),
            index: HashMap::new(),
        })
    }

    /// Lends the engine's libraries to `work`, whose functions can then reach the rest.
    pub(crate) fn with<T>(
        server: &mut dyn Server,
        work: impl FnOnce(&mut Self, &mut dyn Server) -> T,
    ) -> T {
        let mut libraries = server
            .scripts()
            .lua
            .libraries
            .take()
            .unwrap_or_else(Self::new);
        let outcome = work(&mut libraries, server);
        server.scripts().library_counts = (libraries.by_name.len(), libraries.index.len());
        server.scripts().lua.libraries = Some(libraries);
        outcome
    }

    pub(crate) fn memory(&self) -> usize {
        self.sandbox.state.memory()
    }

    /// Adds a library, and gives its name. On an error nothing has changed.
    pub(crate) fn load(
        &mut self,
        server: &mut dyn Server,
        code: &[u8],
        may_replace: bool,
    ) -> Result<Vec<u8>, Error> {
        let (name, body) =
            metadata(code).map_err(|error| error.with_kind(ErrorKind::BadPayload))?;
        if self.by_name.contains_key(&name) && !may_replace {
            return Err(Error::quoting("ERR Library '", &name, "' already exists"));
        }
        let mut run = Run::new(server);
        let outcome = run.within(&mut self.sandbox, |lua, fixtures| {
            let (globals, usual, loading) = (
                lua.push_globals()?,
                lua.push_kept(&fixtures.globals)?,
                lua.push_kept(&fixtures.loading_globals)?,
            );
            read_from(lua, globals, loading)?;
            let outcome = register_all(lua, body);
            lua.pop_to(loading);
            lua.without_limit(|stack| read_from(stack, globals, usual))?;
            outcome
        });
        let functions = run.registered;
        let is_taken = |function: &&Function| {
            self.index
                .get(&function.name.to_ascii_lowercase())
                .is_some_and(|(owner, _)| *owner != name)
        };
        let outcome = outcome.and_then(|()| match functions.iter().find(is_taken) {
            Some(function) => Err(Error::quoting(
                "ERR Function ",
                &function.name,
                " already exists",
            )),
            None if functions.is_empty() => Err(Error::new("ERR No functions registered")),
            None => Ok(()),
        });
        if let Err(error) = outcome {
            self.release(functions);
            return Err(error.with_kind(ErrorKind::BadPayload));
        }
        self.delete(&name);
        self.sandbox.state.stack().collect_some(COLLECTED_PER_LOAD);
        self.index.extend(
            functions.iter().enumerate().map(|(index, function)| {
                (function.name.to_ascii_lowercase(), (name.clone(), index))
            }),
        );
        self.by_name.insert(
            name.clone(),
            Library {
                code: code.into(),
                functions,
            },
        );
        Ok(name)
    }

    /// Removes a library, and says whether it was there.
    pub(crate) fn delete(&mut self, name: &[u8]) -> bool {
        let Some(Library { functions, .. }) = self.by_name.remove(name) else {
            return false;
        };
        functions
            .iter()
            .for_each(|function| _ = self.index.remove(&function.name.to_ascii_lowercase()));
        self.release(functions);
        true
    }

    pub(super) fn permissions(&self, function: &[u8]) -> Option<Permissions> {
        let (library, index) = self.index.get(&function.to_ascii_lowercase())?;
        Some(self.by_name[library].functions[*index].permissions)
    }

    pub(crate) fn contains_function(&self, name: &[u8]) -> bool {
        self.index.contains_key(&name.to_ascii_lowercase())
    }

    pub(crate) fn run(
        &mut self,
        server: &mut dyn Server,
        reply: &mut ReplyWriter<'_>,
        invocation: Invocation<'_>,
    ) -> Outcome {
        let (library, index) = self
            .index
            .get(&invocation.words[0].to_ascii_lowercase())
            .ok_or(Error::NO_FUNCTION)?;
        let Function {
            name,
            callback,
            permissions,
            ..
        } = &self.by_name[library].functions[*index];
        run::execute(
            server,
            reply,
            &mut self.sandbox,
            Program {
                name,
                function: callback,
                permissions: *permissions,
            },
            invocation,
            &mut None,
        )
    }

    fn release(&mut self, functions: Vec<Function>) {
        functions
            .into_iter()
            .for_each(|function| self.sandbox.state.stack().release(function.callback));
    }
}

fn is_name(name: &[u8]) -> bool {
    !name.is_empty()
        && name
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
}

/// The name in a library's first line, and the code after it.
fn metadata(code: &[u8]) -> Result<(Vec<u8>, &[u8]), Error> {
    const INVALID: Error = Error::new("ERR Invalid library metadata");
    let (line, body) = first_line(
        code.strip_prefix(b"#!")
            .map(|_| code)
            .ok_or(Error::new("ERR Missing library metadata"))?,
    )
    .ok_or(INVALID)?;
    let (words, mut name) = (split_words(line).map_err(|_| INVALID)?, None);
    for word in &words[1..] {
        let (_, value) = word
            .split_at_checked(5)
            .filter(|(key, _)| key.eq_ignore_ascii_case(b"name="))
            .ok_or_else(|| Error::quoting("ERR Invalid metadata value given: ", word, ""))?;
        if name.replace(value).is_some() {
            return Err(Error::new(
                "ERR Invalid metadata value, name argument was given multiple times",
            ));
        }
    }
    match name {
        None => Err(Error::new("ERR Library name was not given")),
        Some(name) if !is_name(name) => Err(format!("ERR {BAD_NAME}").into()),
        Some(_) if !words[0].eq_ignore_ascii_case(b"#!lua") => Err(Error::quoting(
            "ERR Engine '",
            &words[0][2..],
            "' not found",
        )),
        Some(name) => Ok((name.into(), body)),
    }
}

fn register_all(lua: &mut Lua<'_, '_>, body: &[u8]) -> Outcome {
    lua.compile(body, b"@user_function").map_err(|raise| {
        let text = run::failure(lua, raise);
        Error::quoting("ERR Error compiling function: ", &text[4..], "")
    })?;
    lua.call(0, None).map_err(|raise| {
        Error::quoting(
            "ERR Error registering functions: ",
            &run::failure(lua, raise),
            "",
        )
    })
}

/// Pushes the `redis` table that a loading library sees.
pub(super) fn push_api(stack: &mut Stack<'_>) -> Result<Slot, Raise> {
    let table = api::push_basics(stack)?;
    define(stack, table, &[("register_function", register)]).map(|()| table)
}

/// Why a registration failed.
enum Refusal {
    Because(&'static str),
    Raise(Raise),
}

impl From<Raise> for Refusal {
    fn from(raise: Raise) -> Self {
        Self::Raise(raise)
    }
}

fn register(lua: &mut Lua<'_, '_>) -> Returns {
    match describe(lua) {
        Ok(function) => {
            lua.run.registered.push(function);
            Ok(0)
        }
        Err(Refusal::Because(reason)) => Err(refusal(lua, reason)),
        Err(Refusal::Raise(raise)) => Err(raise),
    }
}

fn describe(lua: &mut Lua<'_, '_>) -> Result<Function, Refusal> {
    use Refusal::Because;
    let mut named = Named::default();
    let name = match (lua.arguments(), lua.argument(1), lua.argument(2)) {
        _ if lua.run.call.is_some() => {
            return Err(Because(
                "redis.register_function can only be called on FUNCTION LOAD command",
            ));
        }
        (1, Val::Table, _) => {
            let holder = lua.push_table(1)?;
            lua.for_each(Slot::argument(1), |stack, key, value| {
                named.read(stack, key, value, holder)
            })?;
            let name = named.name.ok_or(Because(
                "redis.register_function must get a function name argument",
            ))?;
            if lua
                .element(holder, 1)
                .map(|callback| lua.get(callback) == Val::Nil)?
            {
                return Err(Because(
                    "redis.register_function must get a callback argument",
                ));
            }
            name
        }
        (1, ..) => {
            return Err(Because(
                "calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).",
            ));
        }
        (2, Val::String(_) | Val::Number(_), Val::Function) => {
            lua.push_copy(Slot::argument(2)).and(lua.text(1))?.into()
        }
        (2, Val::String(_) | Val::Number(_), _) => {
            return Err(Because(
                "second argument to redis.register_function must be a function",
            ));
        }
        (2, ..) => {
            return Err(Because(
                "first argument to redis.register_function must be a string",
            ));
        }
        _ => {
            return Err(Because(
                "wrong number of arguments to redis.register_function",
            ));
        }
    };
    if !is_name(&name) {
        return Err(Because(BAD_NAME));
    }
    if lua
        .run
        .registered
        .iter()
        .any(|function| function.name.eq_ignore_ascii_case(&name))
    {
        return Err(Because("Function already exists in the library"));
    }
    Ok(Function {
        name,
        description: named.description,
        permissions: named.permissions,
        callback: lua.keep()?,
    })
}

/// The named arguments of `register_function`.
#[derive(Default)]
struct Named {
    name: Option<Vec<u8>>,
    description: Option<Vec<u8>>,
    permissions: Permissions,
}

impl Named {
    /// Takes one of them. The callback becomes the first element of `holder`.
    fn read(
        &mut self,
        stack: &mut Stack<'_>,
        key: Slot,
        value: Slot,
        holder: Slot,
    ) -> Result<(), Refusal> {
        use Refusal::Because;
        let key = stack.to_text(key).ok_or(Because(
            "named argument key given to redis.register_function is not a string",
        ))?;
        let text = |reason| stack.to_text(value).map(Some).ok_or(Because(reason));
        match (&key.to_ascii_lowercase()[..], stack.get(value)) {
            (b"function_name", _) => {
                self.name = text(
                    "function_name argument given to redis.register_function must be a string",
                )?
            }
            (b"description", _) => {
                self.description =
                    text("description argument given to redis.register_function must be a string")?
            }
            (b"callback", Val::Function) => stack.set_element(holder, 1),
            (b"callback", _) => {
                return Err(Because(
                    "callback argument given to redis.register_function must be a function",
                ));
            }
            (b"flags", Val::Table) => {
                for index in 1..=stack.len(value) {
                    let flag = stack.to_text(stack.element(value, index as i32)?);
                    self.permissions |= flag
                        .and_then(|flag| Permissions::spelt(&flag.to_ascii_lowercase()))
                        .ok_or(Because("unknown flag given"))?;
                    stack.pop(1);
                }
            }
            (b"flags", _) => {
                return Err(Because(
                    "flags argument to redis.register_function must be a table representing function flags",
                ));
            }
            _ => return Err(Because("unknown argument given to redis.register_function")),
        }
        Ok(())
    }
}
