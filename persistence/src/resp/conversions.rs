//! The accessors of a [`Value`], and its conversions to and from Rust's types.

use super::Value;

/// A [`Value`] is not of the type that it was to be converted to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}, and got {found}")]
#[non_exhaustive]
pub struct UnexpectedValue {
    /// The type, such as `an integer`.
    pub expected: &'static str,
    /// The value, which may be an error reply.
    pub found: Value,
}

impl Value {
    /// Whether it is null, in any of its forms.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null | Self::NullArray)
    }

    /// `None` for null, so that the rest can be converted.
    pub fn into_option(self) -> Option<Self> {
        if self.is_null() { None } else { Some(self) }
    }

    /// The text of an error reply.
    pub fn as_error(&self) -> Option<&[u8]> {
        match self {
            Self::Error(text) => Some(text),
            _ => None,
        }
    }

    /// The bytes of a string or a status line.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bulk(bytes) | Self::Status(bytes) | Self::Verbatim { text: bytes, .. } => {
                Some(bytes)
            }
            _ => None,
        }
    }

    /// The same bytes, if they are UTF-8.
    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    /// An integer, or a string that spells one.
    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            Self::BigNumber(digits) => digits.parse().ok(),
            _ => self.as_str()?.parse().ok(),
        }
    }

    /// A double, an integer, or a string that spells either. RESP2 gives scores as strings.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Double(text) | Self::BigNumber(text) => text.parse().ok(),
            _ => self.as_str()?.parse().ok(),
        }
    }

    /// A boolean, or the integer 0 or 1.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Boolean(value) => Some(*value),
            Self::Int(value @ (0 | 1)) => Some(*value == 1),
            _ => None,
        }
    }

    /// The elements of an array, a set or a push.
    pub fn as_array(&self) -> Option<&[Self]> {
        match self {
            Self::Array(elements) | Self::Set(elements) | Self::Push(elements) => Some(elements),
            _ => None,
        }
    }

    /// The value under a name in a map. RESP2 gives a map as an array of names and values, which works too.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&Self> {
        let is_named = |other: &Self| other.as_bytes() == Some(name.as_ref());
        match self {
            Self::Map(pairs) => pairs
                .iter()
                .find(|pair| is_named(&pair.0))
                .map(|pair| &pair.1),
            Self::Array(elements) => {
                let (pairs, _) = elements.as_chunks::<2>();
                pairs
                    .iter()
                    .find(|pair| is_named(&pair[0]))
                    .map(|pair| &pair[1])
            }
            _ => None,
        }
    }

    /// Parses a string as any `T`.
    pub fn parse_as<T: std::str::FromStr>(self) -> Result<T, UnexpectedValue> {
        let parsed = self.as_str().and_then(|text| text.parse().ok());
        parsed.ok_or_else(|| self.unexpected(std::any::type_name::<T>()))
    }

    fn unexpected(self, expected: &'static str) -> UnexpectedValue {
        UnexpectedValue {
            expected,
            found: self,
        }
    }
}

/// Implements `TryFrom<Value>` through an accessor.
macro_rules! convert {
    ($($target:ty: $expected:literal, $access:expr;)*) => {$(
        impl TryFrom<Value> for $target {
            type Error = UnexpectedValue;

            fn try_from(value: Value) -> Result<Self, UnexpectedValue> {
                let access: fn(&Value) -> Option<Self> = $access;
                access(&value).ok_or_else(|| value.unexpected($expected))
            }
        }
    )*};
}

convert! {
    i64: "an integer", Value::as_i64;
    u64: "an integer that is not negative", |value| match value {
        Value::Int(value) => u64::try_from(*value).ok(),
        _ => value.as_str()?.parse().ok(),
    };
    usize: "a count", |value| value.as_i64()?.try_into().ok();
    f64: "a number", Value::as_f64;
    bool: "a boolean", Value::as_bool;
    String: "a string in UTF-8", |value| value.as_str().map(String::from);
}

impl TryFrom<Value> for Vec<u8> {
    type Error = UnexpectedValue;

    fn try_from(value: Value) -> Result<Self, UnexpectedValue> {
        match value {
            Value::Bulk(bytes) | Value::Status(bytes) | Value::Verbatim { text: bytes, .. } => {
                Ok(bytes)
            }
            _ => Err(value.unexpected("a string")),
        }
    }
}

impl TryFrom<Value> for Vec<Value> {
    type Error = UnexpectedValue;

    fn try_from(value: Value) -> Result<Self, UnexpectedValue> {
        match value {
            Value::Array(elements) | Value::Set(elements) | Value::Push(elements) => Ok(elements),
            _ => Err(value.unexpected("an array")),
        }
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bulk(text.into())
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bulk(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_converts_only_to_what_it_holds() {
        assert_eq!(Value::from("-7").try_into(), Ok(-7_i64));
        assert_eq!(Value::from("18446744073709551615").try_into(), Ok(u64::MAX));
        assert_eq!(Value::from("inf").try_into(), Ok(f64::INFINITY));
        assert_eq!(Value::Double("1.5".into()).as_f64(), Some(1.5));
        assert_eq!(Value::from(1).try_into(), Ok(true));
        assert_eq!(Value::from(2).as_bool(), None);
        assert!(usize::try_from(Value::from(-1)).is_err());
        assert!(String::try_from(Value::from(vec![0xff])).is_err());
        assert_eq!(Value::NullArray.into_option(), None);
        let error = String::try_from(Value::Error(b"ERR no".into())).unwrap_err();
        assert_eq!(
            error.to_string(),
            "expected a string in UTF-8, and got -ERR no"
        );
    }

    #[test]
    fn a_map_is_searched_by_its_names_in_both_protocols() {
        let flat = Value::Array(vec!["a".into(), "b".into(), "b".into(), 7.into()]);
        let map = Value::Map(vec![("a".into(), "b".into()), ("b".into(), 7.into())]);
        for value in [flat, map] {
            assert_eq!(value.get("b"), Some(&Value::Int(7)));
            assert_eq!(value.get("c"), None);
        }
    }

    #[test]
    fn debug_shows_bytes_as_text() {
        let value = Value::Array(vec![b"a\n\xff".to_vec().into(), 7.into(), Value::Null]);
        assert_eq!(
            format!("{value:?}"),
            r#"Array([Bulk("a\n\xff"), Int(7), Null])"#
        );
    }
}
