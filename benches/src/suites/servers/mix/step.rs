//! A command of a mix, with the reply that it must get.

use mortise_persistence::resp::split_words;
use smallvec::SmallVec;
use toml::Value;

use super::template::{Choice, Template};
use crate::load::script::{ANY_REPLY, INTEGER, Script};
use crate::suites::servers::actors::Text;
use crate::trace::log::Catalog;

/// Any other command without a key could flush or reconfigure a server that is not the lab's.
const KEYLESS: [&str; 4] = ["exec", "multi", "ping", "publish"];

const MOST_REPEATS: i64 = 100_000;

pub(super) struct Step {
    words: Vec<Template>,
    reply: Reply,
    /// Whether it is sent for each record that the operation spans.
    is_for_each: bool,
}

enum Reply {
    Pattern(Vec<u8>),
    String(Template),
    Array(Vec<Reply>),
    Repeated(usize, Box<Reply>),
    /// An array with an element for each record that the operation spans.
    Each(Box<Reply>),
}

impl Step {
    /// A string, or a table with `send`, and perhaps `reply` and `each`.
    pub(super) fn parse(value: &Value, catalog: &mut Catalog) -> Result<Self, String> {
        const FORM: &str = "a command is a string, or a table with send, reply and each";
        let is_known = |key: &String| ["send", "reply", "each"].contains(&&**key);
        let line = match value {
            Value::Table(table) if table.keys().all(is_known) => table.get("send"),
            _ => Some(value),
        };
        let line = line.and_then(Value::as_str).ok_or(FORM)?;
        let parse = |catalog| {
            Ok(Self {
                words: words_of(line, catalog)?,
                reply: value
                    .get("reply")
                    .map_or(Ok(Reply::Pattern(ANY_REPLY.into())), Reply::parse)?,
                is_for_each: value
                    .get("each")
                    .map_or(Some(false), Value::as_bool)
                    .ok_or(FORM)?,
            })
        };
        parse(catalog).map_err(|cause: String| format!("{line:?}: {cause}"))
    }

    pub(super) fn write(&self, choice: Choice<'_>, rng: &mut fastrand::Rng, script: &mut Script) {
        let count = if self.is_for_each { choice.count } else { 1 };
        for id in choice.id..choice.id + count {
            let choice = Choice { id, ..choice };
            let words: SmallVec<[Text; 12]> = self
                .words
                .iter()
                .map(|word| word.spell(choice, rng))
                .collect();
            let words: SmallVec<[&[u8]; 12]> = words.iter().map(|word| &word[..]).collect();
            script.call(&words, b"");
            self.reply.expect(choice, rng, script);
        }
    }
}

/// The keys among them get the prefix.
fn words_of(line: &str, catalog: &mut Catalog) -> Result<Vec<Template>, String> {
    let words = split_words(line.as_bytes()).map_err(|error| error.to_string())?;
    let mut templates = words
        .iter()
        .map(|word| Template::of_argument(word))
        .collect::<Result<Vec<_>, _>>()?;
    let name = String::from_utf8_lossy(words.first().ok_or("it is empty")?).to_lowercase();
    let choice = Choice {
        id: 1,
        count: 1,
        connection: 1,
        prefix: "",
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let sample: Vec<Text> = templates
        .iter()
        .map(|word| word.spell(choice, &mut rng))
        .collect();
    let keys = catalog.keys(&sample.iter().map(|word| &word[..]).collect::<Vec<_>>());
    if name == "migrate" || keys.is_empty() && !KEYLESS.contains(&&*name) {
        return Err(format!(
            "a mix takes well-formed commands on keys, but for MIGRATE, and {}",
            KEYLESS.join(", ").to_uppercase()
        ));
    }
    // Whatever spells the same as a key is taken for it.
    for (template, word) in templates.iter_mut().zip(&sample).skip(1) {
        if keys.iter().any(|key| key.name == word[..]) {
            template.add_prefix();
        }
    }
    Ok(templates)
}

impl Reply {
    fn parse(value: &Value) -> Result<Self, String> {
        const FORM: &str = "a reply is an integer, a string, an array, { repeat = N, item = REPLY } or { each = REPLY }";
        Ok(match value {
            Value::Integer(number) => Self::Pattern(format!(":{number}\r\n").into()),
            Value::String(text) => match &**text {
                "{any}" => Self::Pattern(ANY_REPLY.into()),
                "{integer}" => Self::Pattern(INTEGER.into()),
                "{null}" => Self::Pattern(b"$-1\r\n".into()),
                _ if text.contains(char::is_control) => {
                    return Err("a reply cannot have control characters: write {any}".into());
                }
                _ if text.starts_with('+') => Self::Pattern(format!("{text}\r\n").into()),
                _ => Self::String(Template::of_reply(text)?),
            },
            Value::Array(items) => {
                Self::Array(items.iter().map(Self::parse).collect::<Result<_, _>>()?)
            }
            Value::Table(table) => {
                let get = |key| table.get(key);
                match (get("each"), get("repeat"), get("item"), table.len()) {
                    (Some(item), .., 1) => Self::Each(Self::parse(item)?.into()),
                    (_, Some(&Value::Integer(count @ 0..=MOST_REPEATS)), Some(item), 2) => {
                        Self::Repeated(count as usize, Self::parse(item)?.into())
                    }
                    _ => return Err(FORM.into()),
                }
            }
            _ => return Err(FORM.into()),
        })
    }

    fn expect(&self, choice: Choice<'_>, rng: &mut fastrand::Rng, script: &mut Script) {
        match self {
            Self::Pattern(pattern) => _ = script.then(pattern),
            Self::String(template) => template.expect(choice, rng, script),
            Self::Array(items) => {
                script.then_number(b'*', items.len());
                for item in items {
                    item.expect(choice, rng, script);
                }
            }
            Self::Repeated(count, item) => {
                script.then_number(b'*', *count);
                script.repeat(*count, |script| item.expect(choice, rng, script));
            }
            Self::Each(item) => {
                script.then_number(b'*', choice.count as usize);
                for id in choice.id..choice.id + choice.count {
                    item.expect(Choice { id, ..choice }, rng, script);
                }
            }
        }
    }
}
