//! Names llama-bench's rows alike in every format and version. Markdown has a parameter's column only if the user set
//! it, and the other formats have them all. So an id holds the parameters that are not at their default.

use super::{Columns, Row};
use std::collections::{BTreeSet, HashMap};

/// A parameter's column, its heading in Markdown, and the defaults that it has had.
const PARAMETERS: &[(&str, &str, &[&str])] = &[
    ("n_gpu_layers", "ngl", &["99", "-1"]),
    ("n_cpu_moe", "n_cpu_moe", &["0"]),
    ("n_batch", "n_batch", &["2048"]),
    ("n_ubatch", "n_ubatch", &["512"]),
    ("type_k", "type_k", &["f16"]),
    ("type_v", "type_v", &["f16"]),
    ("flash_attn", "fa", &["0", "-1"]),
    ("split_mode", "sm", &["layer"]),
    ("main_gpu", "main_gpu", &["0"]),
    ("devices", "dev", &["auto"]),
    ("tensor_split", "ts", &["0.00"]),
    ("tensor_buft_overrides", "ot", &["none"]),
    ("no_kv_offload", "nkvo", &["0"]),
    ("no_op_offload", "nopo", &["0"]),
    ("no_host", "noh", &["0"]),
    ("embeddings", "embd", &["0"]),
    ("fit_target", "fitt", &["0"]),
    // The default of these depends on the machine or the version, so they only tell rows apart, as unknown ones do.
    ("n_threads", "threads", &[]),
    ("use_mmap", "mmap", &[]),
    ("use_direct_io", "dio", &[]),
    ("load_mode", "lm", &[]),
    ("fit_min_ctx", "fitc", &[]),
];

patterns! {
    /// The columns of the build, the machine, the model, the test and the result.
    NO_PARAMETER = r"^(?:build_|model|avg_|stddev_|samples_|test|backend)|^(?:[cg]pu_info|size|params|n_prompt|n_gen|n_depth|t/s)$";
    /// With these, Markdown never has `ngl`.
    HOST_BACKEND = r"CPU|BLAS|ZenDNN";
}

/// A row's parameters, by their headings in Markdown.
pub fn parameters(columns: Columns) -> Columns {
    let heading = |name: String| {
        PARAMETERS.iter().find(|(column, ..)| *column == name).map_or(name, |(_, heading, _)| (*heading).to_owned())
    };
    columns
        .into_iter()
        .filter(|(name, _)| !NO_PARAMETER.is_match(name))
        .map(|(name, value)| (heading(name), value))
        .collect()
}

fn is_chosen(row: &Row, name: &str, value: &str) -> bool {
    let is_off_default = |(_, heading, defaults): &(&str, &str, &[&str])| {
        *heading == name && !defaults.is_empty() && !defaults.contains(&value)
    };
    PARAMETERS.iter().any(is_off_default) && !(name == "ngl" && HOST_BACKEND.is_match(&row.backend))
}

/// The id with the parameters that the user chose, and those that are `varied`.
fn id(row: &Row, varied: &BTreeSet<&str>) -> String {
    let shown =
        row.parameters.iter().filter(|(name, value)| varied.contains(name.as_str()) || is_chosen(row, name, value));
    shown.fold(row.test.clone(), |id, (name, value)| id + " " + name + "=" + value)
}

/// The id of each row. Rows that would share one also get the parameters in which they differ.
pub fn of(rows: &[Row]) -> Vec<String> {
    let plain: Vec<String> = rows.iter().map(|row| id(row, &BTreeSet::new())).collect();
    let mut alike: HashMap<&str, (&Row, BTreeSet<&str>)> = HashMap::new();
    for (row, id) in rows.iter().zip(&plain) {
        let (first, varied) = alike.entry(id).or_insert((row, BTreeSet::new()));
        let differing = row.parameters.iter().filter(|(name, value)| first.parameters.get(*name) != Some(value));
        varied.extend(differing.map(|(name, _)| name.as_str()));
    }
    rows.iter().zip(&plain).map(|(row, plain)| id(row, &alike[plain.as_str()].1)).collect()
}
