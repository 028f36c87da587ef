//! JSON as Lua's values. Unless it is told not to, it also takes the numbers that only C does.

use std::borrow::Cow;

use super::{ARRAY_MARK, ESCAPES, Setting};
use crate::protocol::number::parse_range_double;
use crate::protocol::until_nul;
use crate::scripting::arguments::require;
use crate::scripting::lua::{Lua, Raise, Returns, Slot, Stack, Val, deeper};

pub(super) fn decode(lua: &mut Lua<'_, '_>) -> Returns {
    require(lua.arguments() == 1, 1, "expected 1 argument")?;
    let input = lua.text(1)?;
    if let [0, _, ..] | [_, 0, ..] = input {
        return Err(Raise::message(
            "JSON parser does not support UTF-16 or UTF-32",
        ));
    }
    let mut decoder = Decoder {
        input: until_nul(input),
        at: 0,
        token_start: 0,
        deepest: Setting::DecodeDepth.get(lua)?,
        is_lax: Setting::DecodeInvalid.get(lua)? == 1,
        marks_arrays: Setting::MarkArrays.get(lua)? == 1,
    };
    let first = decoder.token();
    decoder.value(lua, first, 1)?;
    match decoder.token() {
        Token::End => Ok(1),
        other => Err(decoder.unexpected("the end", &other)),
    }
}

enum Token<'a> {
    Punctuation(u8),
    String(Cow<'a, [u8]>),
    Plain(Val<'static>),
    End,
    Invalid(&'static str),
}

struct Decoder<'a> {
    input: &'a [u8],
    at: usize,
    /// Where the latest token starts or, if it is invalid, goes wrong.
    token_start: usize,
    deepest: usize,
    is_lax: bool,
    marks_arrays: bool,
}

impl<'a> Decoder<'a> {
    /// Pushes the value that starts with `first`.
    fn value(
        &mut self,
        stack: &mut Stack<'_>,
        first: Token<'_>,
        depth: usize,
    ) -> Result<Slot, Raise> {
        match first {
            Token::String(bytes) => stack.push(&*bytes),
            Token::Plain(value) => stack.push(value),
            Token::Punctuation(b'[' | b'{') if depth > self.deepest => {
                Err(Raise::message(format!(
                    "Found too many nested data structures ({depth}) at character {}",
                    self.at
                )))
            }
            Token::Punctuation(bracket @ (b'[' | b'{')) => {
                deeper(|| self.table(stack, bracket == b'[', depth + 1))
            }
            other => Err(self.unexpected("value", &other)),
        }
    }

    fn table(
        &mut self,
        stack: &mut Stack<'_>,
        is_array: bool,
        depth: usize,
    ) -> Result<Slot, Raise> {
        let (table, end) = (stack.push_table(0)?, if is_array { b']' } else { b'}' });
        if is_array && self.marks_arrays {
            stack.field(Slot::REGISTRY, ARRAY_MARK)?;
            stack.set_metatable(table);
        }
        for index in 1.. {
            match self.token() {
                Token::Punctuation(symbol) if symbol == end && index == 1 => break,
                first if is_array => self
                    .value(stack, first, depth)
                    .map(|_| stack.set_element(table, index))?,
                Token::String(name) => {
                    stack.push(&*name)?;
                    let first = match self.token() {
                        Token::Punctuation(b':') => self.token(),
                        other => return Err(self.unexpected("colon", &other)),
                    };
                    self.value(stack, first, depth)?;
                    stack.set(table)?;
                }
                other => return Err(self.unexpected("object key string", &other)),
            }
            match self.token() {
                Token::Punctuation(b',') => {}
                Token::Punctuation(symbol) if symbol == end => break,
                other => {
                    return Err(self.unexpected(
                        if is_array {
                            "comma or array end"
                        } else {
                            "comma or object end"
                        },
                        &other,
                    ));
                }
            }
        }
        Ok(table)
    }

    fn unexpected(&self, expected: &str, token: &Token<'_>) -> Raise {
        let found = match token {
            Token::Punctuation(b'{') => "T_OBJ_BEGIN",
            Token::Punctuation(b'}') => "T_OBJ_END",
            Token::Punctuation(b'[') => "T_ARR_BEGIN",
            Token::Punctuation(b']') => "T_ARR_END",
            Token::Punctuation(b':') => "T_COLON",
            Token::Punctuation(_) => "T_COMMA",
            Token::String(_) => "T_STRING",
            Token::Plain(Val::Number(_)) => "T_NUMBER",
            Token::Plain(Val::Boolean(_)) => "T_BOOLEAN",
            Token::Plain(_) => "T_NULL",
            Token::End => "T_END",
            Token::Invalid(fault) => fault,
        };
        Raise::message(format!(
            "Expected {expected} but found {found} at character {}",
            self.token_start + 1
        ))
    }

    fn rest(&self) -> &'a [u8] {
        &self.input[self.at..]
    }

    fn token(&mut self) -> Token<'a> {
        self.at += self
            .rest()
            .iter()
            .take_while(|byte| b" \t\r\n".contains(byte))
            .count();
        self.token_start = self.at;
        let rest = self.rest();
        let (len, token) = match rest {
            [] => (0, Token::End),
            [b'"', ..] => {
                return self.string().unwrap_or_else(|fault| {
                    self.token_start = self.at;
                    Token::Invalid(fault)
                });
            }
            [symbol @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => {
                (1, Token::Punctuation(*symbol))
            }
            _ if rest.starts_with(b"true") => (4, Token::Plain(true.into())),
            _ if rest.starts_with(b"false") => (5, Token::Plain(false.into())),
            _ if rest.starts_with(b"null") => (4, Token::Plain(Val::Null)),
            _ => match (matches!(rest[0], b'-' | b'0'..=b'9'), is_only_c(rest)) {
                (false, false) => (0, Token::Invalid("invalid token")),
                (false, true) if !self.is_lax => (0, Token::Invalid("invalid token")),
                (_, is_only_c) => match number(rest).filter(|_| self.is_lax || !is_only_c) {
                    Some((len, number)) => (len, Token::Plain(number.into())),
                    None => (0, Token::Invalid("invalid number")),
                },
            },
        };
        self.at += len;
        token
    }

    fn string(&mut self) -> Result<Token<'a>, &'static str> {
        let mut unescaped = Vec::new();
        self.at += 1;
        loop {
            let rest = self.rest();
            let plain = &rest[..memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len())];
            self.at += plain.len();
            match self.rest() {
                [] => return Err("unexpected end of string"),
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(Token::String(if unescaped.is_empty() {
                        plain.into()
                    } else {
                        [&unescaped, plain].concat().into()
                    }));
                }
                [_, b'u', ..] => {
                    let symbol =
                        unicode_escape(self.rest()).ok_or("invalid unicode escape code")?;
                    unescaped.extend(
                        plain
                            .iter()
                            .chain(symbol.encode_utf8(&mut [0; 4]).as_bytes()),
                    );
                    self.at += 6 * symbol.len_utf16();
                }
                escape => {
                    let (_, byte) = ESCAPES
                        .iter()
                        .find(|(letter, _)| escape.get(1) == Some(letter))
                        .ok_or("invalid escape code")?;
                    unescaped.extend(plain.iter().chain([byte]));
                    self.at += 2;
                }
            }
        }
    }
}

/// The character that one `\uXXXX`, or a pair of them, stands for.
fn unicode_escape(text: &[u8]) -> Option<char> {
    let units = text.chunks_exact(6).map_while(|escape| {
        let mut unit = [0; 2];
        hex::decode_to_slice(escape.strip_prefix(b"\\u")?, &mut unit)
            .ok()
            .map(|()| u16::from_be_bytes(unit))
    });
    char::decode_utf16(units).next()?.ok()
}

fn starts_with(text: &[u8], word: &str) -> bool {
    text.get(..word.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether the text starts as a number may in C, and not in JSON.
fn is_only_c(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    text[0] == b'+'
        || matches!(digits, [b'0', b'0'..=b'9' | b'x' | b'X', ..])
        || starts_with(digits, "inf")
        || starts_with(digits, "nan")
}

/// The length and value of the longest number, as C reads them, that the text starts with.
fn number(text: &[u8]) -> Option<(usize, f64)> {
    let sign = usize::from(matches!(text[0], b'+' | b'-'));
    if let Some(word) = ["infinity", "inf", "nan"]
        .into_iter()
        .find(|word| starts_with(&text[sign..], word))
    {
        return Some((
            sign + word.len(),
            String::from_utf8_lossy(&text[..sign + word.len()])
                .parse()
                .ok()?,
        ));
    }
    let is_hexadecimal = starts_with(&text[sign..], "0x");
    let run = |from: usize, radix| {
        from + text[from..]
            .iter()
            .take_while(|&&byte| char::from(byte).is_digit(radix))
            .count()
    };
    let (radix, power, first) = if is_hexadecimal {
        (16, "p", sign + 2)
    } else {
        (10, "e", sign)
    };
    let whole = run(first, radix);
    let fraction = if text.get(whole) == Some(&b'.') {
        run(whole + 1, radix)
    } else {
        whole
    };
    let exponent = starts_with(&text[fraction..], power).then(|| {
        run(
            fraction + 1 + usize::from(matches!(text.get(fraction + 1), Some(b'+' | b'-'))),
            10,
        )
    });
    let ends = exponent
        .into_iter()
        .chain([fraction])
        .chain(is_hexadecimal.then_some(sign + 1));
    ends.filter(|&end| end > sign)
        .find_map(|end| Some((end, parse_range_double(&text[..end])?)))
}
