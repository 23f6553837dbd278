//! Changes cases' ids and devices as the `[read]` settings ask.

use super::tidy::tidy;
use crate::model::limits::{self, Limit};
use crate::model::{Case, ReadSettings, Report};
use regex::Regex;

/// Lifts devices out of the ids, and then applies each `[[read.rename]]` in turn.
pub fn apply_settings(report: Report, settings: &ReadSettings) -> Result<Report, Limit> {
    if settings.device.is_none() && settings.rename.is_empty() {
        return Ok(report);
    }
    rename(report, |device, id| {
        // The judge knows this case by its name.
        if id == Case::HARNESS {
            return Ok((device.map(str::to_owned), id.to_owned()));
        }
        let lifted = settings.device.as_ref().and_then(|pattern| lift(pattern, id));
        let (device, mut id) = lifted.unwrap_or((device.map(str::to_owned), id.to_owned()));
        for rule in &settings.rename {
            id = rule.apply(id);
            if id.len() > limits::TEST_ID_BYTES {
                return Err(Limit::TestId);
            }
        }
        Ok((device, id))
    })
}

pub fn with_prefix(report: Report, prefix: &str) -> Result<Report, Limit> {
    rename(report, |device, id| Ok((device.map(str::to_owned), format!("{prefix}: {id}"))))
}

/// The device in a test's name, and the name without it.
fn lift(pattern: &Regex, id: &str) -> Option<(Option<String>, String)> {
    let found = pattern.captures(id)?;
    let (whole, device) = (found.get(0)?, found.get(1).or(found.get(0)).filter(|device| !device.is_empty())?);
    Some((Some(device.as_str().to_owned()), [&id[..whole.start()], &id[whole.end()..]].concat()))
}

fn rename(
    mut report: Report,
    new_device_and_id: impl Fn(Option<&str>, &str) -> Result<(Option<String>, String), Limit>,
) -> Result<Report, Limit> {
    let mut last_device = None;
    for (device, cases) in std::mem::take(&mut report.devices) {
        for mut case in cases.as_reported() {
            if let Some(inner) = &mut case.detail.inner {
                for id in inner.victim.iter_mut().chain(&mut inner.failed).chain(&mut inner.passed) {
                    *id = new_device_and_id(device.as_deref(), id)?.1;
                }
            }
            let (device, id) = new_device_and_id(device.as_deref(), &case.id)?;
            // `(harness)` has no device in its name, and must not make a lane of its own.
            last_device = if id == Case::HARNESS { device.or(last_device) } else { device };
            report.push(last_device.as_deref(), tidy(Case { id, ..case }))?;
        }
    }
    Ok(report)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::samples::statuses;
    use crate::model::{Settings, Status};

    fn renamed(settings: &str, ids: &[&str]) -> Result<Report, Limit> {
        let mut report = Report::default();
        ids.iter().for_each(|id| _ = report.push(None, Case::new(*id, Status::Pass)).unwrap());
        apply_settings(report, &Settings::parse(settings).read.unwrap())
    }

    fn rule(pattern: &str, replacement: &str) -> String {
        format!("[[read.rename]]\npattern = '{pattern}'\nreplacement = '{replacement}'\n")
    }

    #[test]
    fn rules_apply_in_order_and_merged_ids_stay_two_cases() {
        let rules = rule(r"gpu\d", "gpu") + &rule(r"(?<op>\w+)-gpu", "${op}_any");
        let report = renamed(&rules, &["add-gpu0 mul-gpu0", "add-gpu1 mul-gpu2", "sub"]).unwrap();
        assert_eq!(statuses(&report), ["add_any mul_any pass", "add_any mul_any #2 pass", "sub pass"]);
    }

    #[test]
    fn the_harness_keeps_its_name_and_its_lane_and_no_id_is_emptied() {
        let settings = format!("[read]\ndevice = '/(gpu)'\n{}", rule("[a-z]", ""));
        let report = renamed(&settings, &["a1/gpu", "abc/gpu", Case::HARNESS]).unwrap();
        assert_eq!(statuses(&report), ["1 pass", "abc pass", "(harness) pass"]);
        assert_eq!(report.devices.len(), 1);
    }

    #[test]
    fn an_id_cannot_grow_past_its_limit() {
        assert_eq!(renamed(&rule(".", "$0$0").repeat(50), &["a"]).unwrap_err(), Limit::TestId);
    }
}
