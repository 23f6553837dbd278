//! Schema 2: lanes, from their names in sentences.

use crate::model::Lane;

/// Sentences left this suite out of a lane's name.
const UNNAMED: &str = "(local)";

/// `a/b` is a suite and a device, or a device and a variant. The `suite` of the row that holds the name decides.
pub fn lane_named(name: &str, suite: &str) -> Option<Lane> {
    let [suite, device, variant] = match Vec::from_iter(name.split('/'))[..] {
        [device] => [UNNAMED, device, ""],
        [device, variant] if suite == UNNAMED => [UNNAMED, device, variant],
        [suite, device] => [suite, device, ""],
        [suite, device, variant] => [suite, device, variant],
        _ => return None,
    };
    Some(Lane { suite: suite.into(), device: device.into(), variant: variant.into() })
}
