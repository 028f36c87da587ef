//! The grammar of C's `strtod`, less NaN and leading blanks, which every float parser here shares.

use rustc_apfloat::Float;

/// Digits past this many count only as "something follows". No supported format can tell the difference:
/// a `long double` is read from fewer, and a halfway point between doubles has under 800.
const DIGITS_KEPT: usize = 5200;

/// Any exponent past this one overflows or underflows every format.
const EXPONENT_LIMIT: i64 = 100_000;

/// A well-formed number, not yet rounded to any format.
pub(super) struct Numeral<'a> {
    pub(super) negative: bool,
    pub(super) form: Form,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Decimal,
    Hexadecimal,
    Infinity,
}

impl<'a> Numeral<'a> {
    /// Reads the whole of `text`.
    pub(super) fn scan(text: &'a [u8]) -> Option<Self> {
        let (negative, text) = split_sign(text);
        if text.eq_ignore_ascii_case(b"inf") || text.eq_ignore_ascii_case(b"infinity") {
            return Some(Self {
                negative,
                form: Form::Infinity,
                whole: &[],
                fraction: &[],
                exponent: 0,
            });
        }
        let (form, radix, marker, text) = match text {
            [b'0', b'x' | b'X', rest @ ..] => (Form::Hexadecimal, 16, b'p', rest),
            _ => (Form::Decimal, 10, b'e', text),
        };
        let (whole, text) = split_digits(text, radix);
        let (fraction, text) = match text {
            [b'.', rest @ ..] => split_digits(rest, radix),
            _ => (&[][..], text),
        };
        let exponent = match text {
            [] => 0,
            [first, rest @ ..] if first.to_ascii_lowercase() == marker => scan_exponent(rest)?,
            _ => return None,
        };
        (whole.len() + fraction.len() > 0).then_some(Self {
            negative,
            form,
            whole,
            fraction,
            exponent,
        })
    }

    /// The digits from the first one that is not zero.
    fn significant_digits(&self) -> impl Iterator<Item = u8> {
        self.whole
            .iter()
            .chain(self.fraction)
            .copied()
            .skip_while(|&digit| digit == b'0')
    }

    /// Whether the text names a finite number other than zero, so that rounding it to zero or to infinity
    /// loses it.
    pub(super) fn is_finite_and_nonzero(&self) -> bool {
        self.significant_digits().next().is_some()
    }

    /// The magnitude as an integer and a power of ten, if it is a decimal of at most 19 significant digits.
    pub(super) fn as_short_decimal(&self) -> Option<(u64, i64)> {
        if self.form != Form::Decimal || self.significant_digits().nth(19).is_some() {
            return None;
        }
        let integer = self
            .significant_digits()
            .fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
        Some((
            integer,
            self.exponent.saturating_sub(self.fraction.len() as i64),
        ))
    }

    /// The nearest value of a format, in time linear in the length of the text.
    pub(super) fn round<F: Float>(&self) -> Option<F> {
        let magnitude = match self.form {
            Form::Infinity => F::INFINITY,
            Form::Decimal => self.bounded_text("0", 'e', 1).parse().ok()?,
            Form::Hexadecimal => self.bounded_text("0x0", 'p', 4).parse().ok()?,
        };
        Some(if self.negative { -magnitude } else { magnitude })
    }

    /// The magnitude, rewritten with a bounded number of digits and a bounded exponent.
    fn bounded_text(&self, prefix: &str, marker: char, exponent_per_digit: i64) -> String {
        let mut digits = self.significant_digits();
        let kept: String = digits.by_ref().take(DIGITS_KEPT).map(char::from).collect();
        let sticky = if digits.any(|digit| digit != b'0') {
            "1"
        } else {
            ""
        };
        let point = self.significant_digits().count() as i64 - self.fraction.len() as i64;
        let exponent = self.exponent.saturating_add(point * exponent_per_digit);
        format!(
            "{prefix}.{kept}{sticky}{marker}{}",
            exponent.clamp(-EXPONENT_LIMIT, EXPONENT_LIMIT)
        )
    }
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn split_digits(text: &[u8], radix: u32) -> (&[u8], &[u8]) {
    text.split_at(
        text.iter()
            .take_while(|&&byte| char::from(byte).is_digit(radix))
            .count(),
    )
}

fn scan_exponent(text: &[u8]) -> Option<i64> {
    let (negative, text) = split_sign(text);
    let (digits @ [_, ..], []) = split_digits(text, 10) else {
        return None;
    };
    let size = digits.iter().fold(0, |sum: i64, digit| {
        sum.saturating_mul(10)
            .saturating_add(i64::from(digit - b'0'))
    });
    Some(if negative { -size } else { size })
}
