//! Reads commands, and tells a file that was cut short from one that is damaged.
//!
//! A crash leaves the start of what was being written, perhaps followed by zeros. A wrong digit in a length can look the
//! same, since the command then runs past the end. What gives it away is the annotation that still lies where the commit
//! ends or, in a file that has none, the whole commands that lie inside the supposed argument.

use memchr::memmem;
use xxhash_rust::xxh3::xxh3_64;

use super::{ANNOTATION, CLOSED};
use crate::Damage;

const LONGEST_NUMBER: usize = 18;
const LONGEST_ANNOTATION: usize = 64;

/// What a file of commands holds.
#[derive(Debug, PartialEq, Eq)]
pub struct Scan {
    /// The end of the last command that can be trusted, and is in no unfinished transaction.
    pub sound_len: usize,
    /// What is wrong after that, unless the file only ends too soon.
    pub damage: Option<Damage>,
    /// Where the commands start that still lack their annotation, if this program wrote the end of the file.
    pub last_commit: Option<usize>,
}

enum Stop {
    Cut,
    Malformed(&'static str),
}

enum Line<'a> {
    Command,
    Annotation(&'a [u8]),
}

/// Reads `<marker><digits>\r\n`.
#[inline]
fn number(rest: &mut &[u8], marker: u8) -> Result<usize, Stop> {
    if *rest.first().ok_or(Stop::Cut)? != marker {
        return Err(Stop::Malformed(if marker == b'*' {
            "expected a command"
        } else {
            "expected an argument"
        }));
    }
    let digits = rest[1..].iter().take(LONGEST_NUMBER).take_while(|byte| byte.is_ascii_digit()).count();
    let value = rest[1..=digits].iter().fold(0, |value, digit| value * 10 + usize::from(digit - b'0'));
    *rest = &rest[1 + digits..];
    line_end(rest, "a length is malformed")?;
    if digits > 0 { Ok(value) } else { Err(Stop::Malformed("a length is missing")) }
}

#[inline]
fn line_end(rest: &mut &[u8], otherwise: &'static str) -> Result<(), Stop> {
    *rest = match *rest {
        [b'\r', b'\n', after @ ..] => after,
        [] | [b'\r'] => return Err(Stop::Cut),
        _ => return Err(Stop::Malformed(otherwise)),
    };
    Ok(())
}

#[inline]
fn line<'a>(rest: &mut &'a [u8], words: &mut Vec<&'a [u8]>) -> Result<Line<'a>, Stop> {
    if rest.first() == Some(&b'#') {
        let text = memchr::memchr(b'\n', rest).and_then(|end| rest.split_off(..=end)).ok_or(Stop::Cut)?;
        return Ok(Line::Annotation(text.trim_ascii_end()));
    }
    words.clear();
    for _ in 0..number(rest, b'*')? {
        let len = number(rest, b'$')?;
        words.push(rest.split_off(..len).ok_or(Stop::Cut)?);
        line_end(rest, "an argument is not as long as it says")?;
    }
    if words.is_empty() { Err(Stop::Malformed("a command is empty")) } else { Ok(Line::Command) }
}

/// The length and the checksum in what follows an annotation's version.
fn claim(text: &[u8]) -> Option<(usize, u64)> {
    let (len, checksum) = str::from_utf8(text).ok()?.split_once(':')?;
    Some((len.parse().ok()?, u64::from_str_radix(checksum, 16).ok()?))
}

/// Checks the commands from `start` on. Now and then it tells `progress` how far it is.
pub fn scan(file: &[u8], start: usize, progress: &mut dyn FnMut(usize)) -> Scan {
    let bytes = &file[..file.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1).max(start)];
    let (mut rest, mut words, mut sound_len, mut is_in_transaction) =
        (&bytes[start..], Vec::new(), start, false);
    // Where the commit that is being read starts, if one of ours is.
    let mut commit = None;
    // The end of the last annotation that left no command of ours unchecked.
    let (mut checked, mut reported) = (start, start);
    while !rest.is_empty() {
        let at = bytes.len() - rest.len();
        let cause = match line(&mut rest, &mut words) {
            Ok(Line::Command) => {
                let is = |name: &str| words[0].eq_ignore_ascii_case(name.as_bytes());
                let is_misplaced = if is_in_transaction { is("multi") } else { is("exec") };
                is_in_transaction = is("multi") || is_in_transaction && !is("exec");
                is_misplaced.then_some((at, "MULTI and EXEC do not pair up"))
            }
            Ok(Line::Annotation(text)) => match text.strip_prefix(ANNOTATION.as_bytes()) {
                None => None,
                Some(text) if text == CLOSED.as_bytes() => {
                    commit = None;
                    None
                }
                Some(text) => {
                    let (first, end) = (commit.unwrap_or(start), bytes.len() - rest.len());
                    let is_right =
                        |&(len, checksum): &_| len <= at - first && xxh3_64(&bytes[at - len..at]) == checksum;
                    let claim = claim(text).filter(is_right);
                    if claim.is_some_and(|(len, _)| commit.is_none() || len == at - first) {
                        checked = end;
                    }
                    commit = Some(end);
                    claim
                        .is_none()
                        .then_some((first, "the commit that starts here does not match its checksum"))
                }
            },
            Err(Stop::Malformed(cause)) => Some((at, cause)),
            Err(Stop::Cut) => {
                let is_wrong = commit.map_or_else(
                    || ends_with_commands(&bytes[at..]),
                    |first| has_ended(bytes, first, at + 1),
                );
                if !is_wrong {
                    break;
                }
                Some((at, "a length is wrong: it runs past the end, over what was written later"))
            }
        };
        if let Some((offset, cause)) = cause {
            // The fault may lie anywhere in its commit.
            let sound_len = sound_len.min(if commit.is_some() { checked } else { offset });
            return Scan { sound_len, damage: Some(Damage::new(offset, cause)), last_commit: commit };
        }
        if !is_in_transaction {
            sound_len = bytes.len() - rest.len();
        }
        if at - reported > 1 << 20 {
            reported = at;
            progress(at);
        }
    }
    Scan { sound_len, damage: None, last_commit: commit }
}

/// Whether the annotation of the commit that starts at `first` lies after `from`.
fn has_ended(bytes: &[u8], first: usize, from: usize) -> bool {
    memmem::find_iter(&bytes[from..], ANNOTATION).map(|place| from + place).any(|at| {
        let text =
            bytes[at + ANNOTATION.len()..].iter().take(LONGEST_ANNOTATION).take_while(|&&byte| byte != b'\r');
        claim(&text.copied().collect::<Vec<_>>()).is_some_and(|(len, _)| len == at - first)
    })
}

/// Whether the rest of a file, which starts with an unfinished command, ends with a whole one.
fn ends_with_commands(bytes: &[u8]) -> bool {
    const MOST_TRIES: usize = 16;
    memmem::rfind_iter(bytes, b"\r\n*").take(MOST_TRIES).any(|at| {
        let (mut rest, mut words) = (&bytes[at + 2..], Vec::new());
        while line(&mut rest, &mut words).is_ok() {
            if rest.is_empty() {
                return true;
            }
        }
        false
    })
}

/// The commands in bytes that [`scan`] has found sound.
pub struct Commands<'a> {
    rest: &'a [u8],
    words: Vec<&'a [u8]>,
}

impl<'a> Commands<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, words: Vec::new() }
    }

    /// The number of bytes that have not been read.
    pub fn left(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    pub fn read(&mut self) -> Option<&[&'a [u8]]> {
        while let Line::Annotation(_) = line(&mut self.rest, &mut self.words).ok()? {}
        Some(&self.words)
    }
}
