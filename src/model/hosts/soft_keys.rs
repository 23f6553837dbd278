//! The parts of an environment that change too often, and matter too seldom, to tell two runs apart.

use crate::model::Environment;
use serde::Deserialize;
use std::borrow::Cow;

patterns! { PATCH_LEVEL = r"(\d+\.\d+)(?:\.\d+)+"; }

/// Keys such as `kernel`. One such as `os.patch` means only what follows the second number of the value.
#[derive(Debug, Clone, Deserialize)]
pub struct SoftKeys(Vec<String>);

impl Default for SoftKeys {
    fn default() -> Self {
        Self(vec!["kernel".to_owned(), "os.patch".to_owned()])
    }
}

impl SoftKeys {
    /// The environment without what is soft.
    pub fn hard_part(&self, environment: &Environment) -> Environment {
        Environment(self.hard_entries(environment).map(|(key, value)| (key.clone(), value.into_owned())).collect())
    }

    fn hard_entries<'a>(&self, environment: &'a Environment) -> impl Iterator<Item = (&'a String, Cow<'a, str>)> {
        environment.0.iter().filter(|(key, _)| !self.0.contains(key)).map(|(key, value)| {
            let has_soft_patch = self.0.iter().any(|soft| soft.strip_suffix(".patch") == Some(key));
            (key, if has_soft_patch { PATCH_LEVEL.replace_all(value, "$1") } else { value.into() })
        })
    }

    /// Whether two environments differ in nothing but what is soft.
    pub fn same_environment(&self, a: &Environment, b: &Environment) -> bool {
        a == b || self.hard_entries(a).eq(self.hard_entries(b))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_and_the_patch_level_of_the_os_are_soft() {
        let with = |key: &str, value: &str| Environment([(key.to_owned(), value.to_owned())].into());
        let same = |key, a, b| SoftKeys::default().same_environment(&with(key, a), &with(key, b));
        assert!(same("kernel", "6.8.0-40", "6.11.0") && same("os", "Ubuntu 24.04 LTS", "Ubuntu 24.04.1 LTS"));
        assert!(!same("os", "Ubuntu 22.04.1 LTS", "Ubuntu 24.04.1 LTS") && !same("driver", "550.54.14", "550.54.15"));
    }
}
