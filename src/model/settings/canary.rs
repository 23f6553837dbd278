//! The `[canary]` table of the settings; docs/canary.md describes it.

use serde::{Deserialize, Deserializer, de::Error};
use wildmatch::WildMatch;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Api {
    OpenCl,
    Cuda,
}

/// The measurement that a canary test is judged by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Metric {
    MaxUlp,
    MaxEpsilons,
    Mismatches,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CanarySettings {
    device: Vec<Entry>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    api: Option<Api>,
    flags: Option<String>,
    #[serde(default)]
    tolerances: Vec<Tolerance>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tolerance {
    pub tests: String,
    pub measurement: Metric,
    #[serde(deserialize_with = "limit")]
    pub limit: f64,
}

fn limit<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    Some(f64::deserialize(input)?)
        .filter(|limit| limit.is_finite() && *limit >= 0.0)
        .ok_or_else(|| D::Error::custom("a limit is a finite number, zero or more"))
}

impl Tolerance {
    pub fn covers(&self, test: &str, metric: Metric) -> bool {
        self.measurement == metric && WildMatch::new(&self.tests).matches(test)
    }
}

impl CanarySettings {
    /// The flags of the last entry for this device that has any.
    pub fn flags(&self, api: Api, device: &str) -> Option<&str> {
        self.entries(api, device).filter_map(|entry| entry.flags.as_deref()).last()
    }

    pub fn tolerances(&self, api: Api, device: &str) -> Vec<Tolerance> {
        self.entries(api, device).flat_map(|entry| entry.tolerances.clone()).collect()
    }

    fn entries(&self, api: Api, device: &str) -> impl Iterator<Item = &Entry> {
        let device = device.to_lowercase();
        self.device.iter().filter(move |entry| {
            entry.api.is_none_or(|own| own == api) && WildMatch::new(&entry.name.to_lowercase()).matches(&device)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_applies_to_its_device_and_api_and_later_flags_win() {
        let settings: CanarySettings = toml::from_str(
            r#"
            [[device]]
            name = "*"
            flags = "-DALL"
            [[device]]
            name = "*h100*"
            api = "cuda"
            flags = "--use_fast_math"
            [[device]]
            name = "NVIDIA *"
            tolerances = [{ tests = "math/exp(*", measurement = "max_ulp", limit = 4 }]
            "#,
        )
        .unwrap();
        assert_eq!(settings.flags(Api::Cuda, "NVIDIA H100"), Some("--use_fast_math"));
        assert_eq!(settings.flags(Api::OpenCl, "NVIDIA H100"), Some("-DALL"));
        assert!(settings.tolerances(Api::OpenCl, "Arc A770").is_empty());
        let tolerance = &settings.tolerances(Api::OpenCl, "NVIDIA H100")[0];
        assert!(tolerance.covers("math/exp(type=f32)", Metric::MaxUlp));
        assert!(!tolerance.covers("math/exp2(type=f32)", Metric::MaxUlp));
        assert!(!tolerance.covers("math/exp(type=f32)", Metric::Mismatches));
    }
}
