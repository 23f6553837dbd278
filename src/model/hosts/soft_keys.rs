//! The parts of an environment that change too often, and matter too seldom, to tell two runs apart.

use crate::model::Environment;
use serde::Deserialize;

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
        let mut hard = environment.clone();
        for key in &self.0 {
            hard.0.remove(key);
            if let Some(value) = key.strip_suffix(".patch").and_then(|key| hard.0.get_mut(key)) {
                *value = PATCH_LEVEL.replace_all(value, "$1").into_owned();
            }
        }
        hard
    }

    /// Whether two environments differ in nothing but what is soft.
    pub fn same_environment(&self, a: &Environment, b: &Environment) -> bool {
        a == b || self.hard_part(a) == self.hard_part(b)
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
