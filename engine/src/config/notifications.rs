//! The directive `notify-keyspace-events`.

use std::fmt;
use std::str::FromStr;

use mortise_store::Class;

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
    pub(crate) selected: Class,
    /// The letters of the kinds of channel.
    pub(crate) outlets: Vec<char>,
}

impl FromStr for Notifications {
    type Err = &'static str;

    fn from_str(letters: &str) -> Result<Self, Self::Err> {
        let mut classes = Class::empty();
        for letter in letters.chars().filter(|&letter| !OUTLETS.contains(letter)) {
            let named = CLASSES
                .iter()
                .enumerate()
                .filter(|&(index, class)| class.0 == letter || letter == 'A' && index < IN_ALL);
            let named = named.map(|(_, class)| class.1).reduce(Class::union);
            classes |=
                named.ok_or("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.")?;
        }
        Ok(Self {
            selected: classes,
            outlets: OUTLETS
                .chars()
                .filter(|&outlet| letters.contains(outlet))
                .collect(),
        })
    }
}

impl fmt::Display for Notifications {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters = |classes: &[(char, Class)]| -> String {
            classes
                .iter()
                .filter(|class| self.selected.contains(class.1))
                .map(|class| class.0)
                .collect()
        };
        let common = Some(letters(&CLASSES[..IN_ALL])).filter(|common| common.len() < IN_ALL);
        let (rare, misses) = (
            letters(&CLASSES[IN_ALL..CLASSES.len() - 1]),
            letters(&CLASSES[CLASSES.len() - 1..]),
        );
        write!(
            f,
            "{}{rare}{}{misses}",
            common.as_deref().unwrap_or("A"),
            String::from_iter(&self.outlets)
        )
    }
}

impl Notifications {
    /// The classes that are published anywhere.
    pub(crate) fn classes(&self) -> Class {
        let mut classes = if self.outlets.is_empty() {
            Class::empty()
        } else {
            self.selected
        };
        let names_fields = self
            .outlets
            .iter()
            .any(|outlet| !matches!(outlet, 'K' | 'E'));
        classes.set(
            Class::FIELD_NAMES,
            names_fields && classes.contains(Class::HASH),
        );
        classes
    }
}
