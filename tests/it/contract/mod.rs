//! What each release's docs promised its users, checked against today's binary.
//!
//! A folder in `tests/fixtures/contract/` is made once, by its release, and never edited. Each file here
//! has a `record` that writes a part of it, and a `check` that fails if something of that part is removed,
//! renamed or retyped. Additions, wording and verdicts are free to change.

mod action;
mod ageing;
mod bundles;
mod commands;
mod outline;
mod outputs;
mod release;
mod replies;
mod settings;
mod shape;
mod stored;
mod story;
mod upgrade;
mod variables;

use release::Release;

/// With `KERNELWATCH_WRITE_CONTRACT=NAME`, it leaves the folder of a new release.
#[test]
#[ignore = "takes half a minute"]
fn a_release_can_be_recorded_and_keeps_its_own_contract() {
    let scratch = tempfile::tempdir().unwrap();
    let release = Release::create(match std::env::var_os("KERNELWATCH_WRITE_CONTRACT") {
        Some(name) => crate::support::fixture("contract").join(name),
        None => scratch.path().join("next"),
    });
    // Later ones read what earlier ones wrote.
    let recorders = [
        action::record,
        commands::record,
        variables::record,
        settings::record,
        bundles::record,
        upgrade::record,
        replies::record,
        outputs::record,
    ];
    recorders.iter().for_each(|record| record(&release));
    let checks = [
        action::check,
        commands::check,
        variables::check,
        settings::check,
        bundles::check,
        upgrade::check_database,
        replies::check,
        outputs::check,
    ];
    checks.iter().for_each(|check| check(&release));
}
