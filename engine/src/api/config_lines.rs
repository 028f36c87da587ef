//! The lines of a configuration file. A `user` line needs the ACL's parser, which is above the configuration.

use crate::config::{Config, ConfigError, Directive, inert};
use crate::session::acl;

impl Config {
    /// Applies the words of a line of a configuration file. Each `user` and `rename-command` adds to the earlier ones.
    pub fn apply(&mut self, name: &str, values: &[Vec<u8>]) -> Result<(), ConfigError> {
        if name.eq_ignore_ascii_case("user") {
            acl::define(values, acl::RuleContext::of(self)).map_err(ConfigError::Invalid)?;
            self.access.users.retain(|earlier| earlier[0] != values[0]);
            self.access.users.push(values.into());
            return Ok(());
        }
        let values: Result<Vec<_>, _> = values.iter().map(|value| str::from_utf8(value)).collect();
        let values = values.map_err(|_| ConfigError::Invalid("not UTF-8".into()))?;
        if name.eq_ignore_ascii_case("rename-command") {
            return self
                .rename(&values)
                .map_err(|reason| ConfigError::Invalid(reason.into()));
        }
        if name.eq_ignore_ascii_case("loadmodule") {
            return self.check_module(&values);
        }
        if self.get(name).is_none() && inert::is_of_missing_module(name) {
            self.of_missing_modules.insert(name.to_ascii_lowercase());
            return Ok(());
        }
        if Directive::named(name).is_some_and(|directive| !directive.is_list()) && values.len() != 1
        {
            return Err(ConfigError::Invalid(format!(
                "takes one value, and got {}",
                values.len()
            )));
        }
        self.set(name, &values.join(" "))
    }

    /// No module is loaded, so a line is taken only if all that its module offers is built in.
    fn check_module(&self, values: &[&str]) -> Result<(), ConfigError> {
        let has_json = self.types.catalog.declared(b"json.get").is_some();
        match values {
            [] | [""] => Ok(()),
            [path] if has_json && path.rsplit('/').next() == Some("rejson.so") => Ok(()),
            _ => Err(ConfigError::Invalid(
                "not supported: there are no modules, but JSON, vector sets and Bloom filters are built in and need no such line".into(),
            )),
        }
    }
}
