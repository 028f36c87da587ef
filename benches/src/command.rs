//! Commands as lists of words.

/// A command's name and arguments.
pub type Words = Vec<Vec<u8>>;

/// A command as `redis-cli` would read it.
pub fn display(words: &[Vec<u8>]) -> String {
    let is_bare = |word: &[u8]| {
        !word.is_empty()
            && word
                .iter()
                .all(|byte| byte.is_ascii_graphic() && !b"\"'\\".contains(byte))
    };
    let show = |word: &Vec<u8>| {
        if is_bare(word) {
            word.escape_ascii().to_string()
        } else {
            format!("\"{}\"", word.escape_ascii())
        }
    };
    words.iter().map(show).collect::<Vec<_>>().join(" ")
}

/// The words of a line that has no quotes.
pub fn words(line: &str) -> Words {
    line.split_whitespace().map(Into::into).collect()
}
