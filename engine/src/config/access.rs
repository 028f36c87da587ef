//! The directives about users and passwords.

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) password: String,
    pub(crate) file: String,
    pub(crate) has_all_channels: bool,
    pub(crate) log_len: usize,
    pub(crate) is_protected: bool,
    /// The `user` lines, without that word.
    pub(crate) users: Vec<Vec<Vec<u8>>>,
}
