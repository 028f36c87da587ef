//! Keyspace notifications: the journal's events, published to channels.

use std::fmt;
use std::str::FromStr;

use mortise_store::{Class, DbIndex, Event};

use super::pubsub::{Channels, Space};
use crate::session::Sessions;

/// The letters of the classes. `A` stands for the first [`IN_ALL`] of them.
const CLASSES: [(char, Class); 15] = [
    ('g', Class::GENERIC),
    ('$', Class::STRING),
    ('l', Class::LIST),
    ('s', Class::SET),
    ('h', Class::HASH),
    ('z', Class::ZSET),
    ('x', Class::EXPIRED),
    ('e', Class::EVICTED),
    ('t', Class::STREAM),
    ('d', Class::MODULE),
    ('a', Class::ARRAY),
    ('n', Class::NEW),
    ('o', Class::OVERWRITTEN),
    ('c', Class::TYPE_CHANGED),
    ('m', Class::KEY_MISS),
];
const IN_ALL: usize = 11;

/// The letters of the kinds of channel: by key, by event, and four that name a hash's fields too.
const OUTLETS: &str = "KESTIV";

/// The value of `notify-keyspace-events`.
#[derive(Clone, Default)]
pub(crate) struct Notifications {
    classes: Class,
    outlets: Vec<char>,
}

impl FromStr for Notifications {
    type Err = &'static str;

    fn from_str(letters: &str) -> Result<Self, Self::Err> {
        let mut classes = Class::empty();
        for letter in letters.chars().filter(|&letter| !OUTLETS.contains(letter)) {
            let named = CLASSES
                .iter()
                .enumerate()
                .filter(|&(place, class)| class.0 == letter || letter == 'A' && place < IN_ALL);
            let named = named.map(|(_, class)| class.1).reduce(Class::union);
            classes |= named.ok_or("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.")?;
        }
        Ok(Self { classes, outlets: OUTLETS.chars().filter(|&outlet| letters.contains(outlet)).collect() })
    }
}

impl fmt::Display for Notifications {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters = |classes: &[(char, Class)]| -> String {
            classes.iter().filter(|class| self.classes.contains(class.1)).map(|class| class.0).collect()
        };
        let common = Some(letters(&CLASSES[..IN_ALL])).filter(|common| common.len() < IN_ALL);
        let (rare, misses) =
            (letters(&CLASSES[IN_ALL..CLASSES.len() - 1]), letters(&CLASSES[CLASSES.len() - 1..]));
        write!(f, "{}{rare}{}{misses}", common.as_deref().unwrap_or("A"), String::from_iter(&self.outlets))
    }
}

impl Notifications {
    /// The classes that are published anywhere.
    pub(crate) fn classes(&self) -> Class {
        let mut classes = if self.outlets.is_empty() { Class::empty() } else { self.classes };
        let names_fields = self.outlets.iter().any(|outlet| !matches!(outlet, 'K' | 'E'));
        classes.set(Class::FIELD_NAMES, names_fields && classes.contains(Class::HASH));
        classes
    }

    pub(crate) fn publish(
        &self,
        db: DbIndex,
        key: &[u8],
        event: Event,
        fields: &[&[u8]],
        channels: &Channels,
        sessions: &mut Sessions,
    ) {
        if !self.classes.intersects(event.class) {
            return;
        }
        let mut publish = |kind: &str, subject: &[&[u8]], message: &[&[u8]]| {
            let channel = [format!("__{kind}@{db}__:").as_bytes(), &subject.concat()].concat();
            channels.publish(Space::Channel, &channel, &message.concat(), sessions);
        };
        let counted = |text: &[u8]| [format!("{}:", text.len()).as_bytes(), text].concat();
        let (name, list) = (event.name.as_bytes(), || {
            fields.iter().map(|field| counted(field)).collect::<Vec<_>>().join(&b',')
        });
        for outlet in &self.outlets {
            match outlet {
                'K' => publish("keyspace", &[key], &[name]),
                'E' => publish("keyevent", &[name], &[key]),
                _ if fields.is_empty() => {}
                'S' => publish("subkeyspace", &[key], &[name, b"|", &list()]),
                'T' => publish("subkeyevent", &[name], &[&counted(key), b"|", &list()]),
                'V' => publish("subkeyspaceevent", &[name, b"|", key], &[&list()]),
                // A line break parts the key from the field, so a key that has one cannot be named.
                _ if key.contains(&b'\n') => {}
                _ => {
                    fields.iter().for_each(|field| publish("subkeyspaceitem", &[key, b"\n", field], &[name]))
                }
            }
        }
    }
}
