//! A row of llama-bench, named alike in every format and version. Markdown has a parameter's column only if the user
//! set it, and the other formats have them all. So an id holds the parameters that are not at their default.

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub type Columns = BTreeMap<String, String>;

pub struct Row {
    /// Such as `llama 7B Q4_0 pp512`.
    pub test: String,
    pub backend: String,
    pub parameters: Columns,
    pub tokens_per_second: Option<f64>,
}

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

impl Row {
    /// `None` if it does not name its model and its test.
    pub fn new(columns: Columns) -> Option<Self> {
        let first_of = |names: [&str; 2]| names.into_iter().find_map(|name| columns.get(name));
        let test: String = columns.get("test").cloned().or_else(|| test_name(&columns))?;
        Some(Self {
            test: format!("{} {test}", first_of(["model", "model_type"])?),
            backend: first_of(["backend", "backends"]).cloned().unwrap_or_default(),
            // Markdown has the deviation after the mean.
            tokens_per_second: first_of(["t/s", "avg_ts"])?.split(' ').next()?.parse().ok(),
            parameters: parameters(columns),
        })
    }
}

/// As Markdown has it: `pp512`, `tg128`, or `pp512+tg128 @ d4096`.
fn test_name(columns: &Columns) -> Option<String> {
    let count = |name: &str| columns.get(name).filter(|count| *count != "0");
    let tokens: String = match (count("n_prompt"), count("n_gen")) {
        (Some(prompt), Some(generated)) => format!("pp{prompt}+tg{generated}"),
        (Some(prompt), None) => format!("pp{prompt}"),
        (None, Some(generated)) => format!("tg{generated}"),
        (None, None) => return None,
    };
    Some(tokens + &count("n_depth").map(|depth| format!(" @ d{depth}")).unwrap_or_default())
}

/// A row's parameters, by their headings in Markdown.
fn parameters(columns: Columns) -> Columns {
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
pub fn ids(rows: &[Row]) -> Vec<String> {
    let plain: Vec<String> = rows.iter().map(|row| id(row, &BTreeSet::new())).collect();
    let mut alike: HashMap<&str, (&Row, BTreeSet<&str>)> = HashMap::new();
    for (row, id) in rows.iter().zip(&plain) {
        let (first, varied) = alike.entry(id).or_insert((row, BTreeSet::new()));
        let differing = row.parameters.iter().filter(|(name, value)| first.parameters.get(*name) != Some(value));
        varied.extend(differing.map(|(name, _)| name.as_str()));
    }
    rows.iter().zip(&plain).map(|(row, plain)| id(row, &alike[plain.as_str()].1)).collect()
}
