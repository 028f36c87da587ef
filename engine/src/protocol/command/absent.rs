//! Redis's commands that are not here. Rules and `rename-command` may name them, since a file that guards a Redis often
//! does, and there is then nothing to allow or forbid.

const NAMES: &str = "\
    arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget armset arnext arop arring \
    arscan arseek arset hotkeys lolwut module|load module|loadex module|unload vadd vcard vdim \
    vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim";

/// Whether a name is that of such a command, or starts with that and a bar.
pub(crate) fn is_absent(name: &[u8]) -> bool {
    let command = &name[..memchr::memchr(b'|', name).unwrap_or(name.len())];
    NAMES.split(' ').any(|own| {
        [name, command]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(own.as_bytes()))
    })
}
