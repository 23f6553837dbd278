use super::*;

/// A model-written table, with a row for each of `cells` under `headings`.
fn table(headings: &str, cells: &[&str]) -> Vec<String> {
    let rows: String = cells.iter().map(|cells| format!("| m | CUDA | {cells} | tg8 | 2.50 ± 0.1 |\n")).collect();
    ids(&read(&format!("| model | backend | {headings} | test | t/s |\n{rows}\nbuild: abc (1)\n")))
}

#[test]
fn every_format_gives_the_same_ids_and_a_rate() {
    let expected = ["pp16", "tg4", "pp16 fa=1", "tg4 fa=1"].map(|test| format!("llama ?B all F32 {test}"));
    for format in ["md", "json", "jsonl", "csv", "sql"] {
        let report: Report = read(&fixture(&format!("llama-bench.{format}")));
        assert_eq!(ids(&report), expected, "{format}");
        assert!(cases(&report).iter().all(|(_, case)| case.detail.timing.as_ref().unwrap().is_rate));
    }
}

#[test]
fn the_median_of_the_json_beats_the_mean_of_the_table() {
    assert_eq!(results(&read(&fixture("llama-bench.md")))[0], "llama ?B all F32 pp16: 29080 tokens/s");
    let both: Vec<String> = results(&read_together(&["llama-bench.json", "llama-bench.md"]));
    assert_eq!((both.len(), both[0].as_str()), (4, "llama ?B all F32 pp16: 28690 tokens/s"));
}

#[test]
fn an_id_outlasts_a_longer_list_a_new_default_and_a_new_column() {
    assert_eq!(table("ngl", &["99"]), ["m tg8"]);
    assert_eq!(table("ngl | n_ubatch", &["99 | 512", "99 | 64"]), ["m tg8", "m tg8 n_ubatch=64"]);
    assert_eq!(table("ngl | threads | novel", &["-1 | 16 | 1"]), ["m tg8"]);
    assert_eq!(table("ngl | ot", &["10 | (up|down)=CPU"]), ["m tg8 ngl=10 ot=(up|down)=CPU"]);
}

#[test]
fn rows_that_would_share_an_id_get_what_tells_them_apart() {
    assert_eq!(table("threads | novel", &["4 | 1", "8 | 1"]), ["m tg8 threads=4", "m tg8 threads=8"]);
}

#[test]
fn a_csv_that_was_saved_again_needs_no_quotes() {
    let csv: &str = "build_commit,model_type,n_prompt,n_gen,avg_ts\nabc,\"m, small\",0,8,2.5\n";
    assert_eq!(results(&read(csv)), ["m, small tg8: 2.5 tokens/s"]);
}

#[test]
fn a_run_that_stops_early_is_incomplete() {
    assert_no_prefix_is_complete(&fixture("llama-bench.md"), ")");
    for file in ["llama-bench.csv", "llama-bench.sql", "llama-bench.jsonl"] {
        let whole: String = fixture(file);
        assert!(!read(&whole[..whole.len() - 9]).is_complete(), "{file}");
        assert!(!read(&format!("{whole}main: error: failed to load model 'b.gguf'\n")).is_complete(), "{file}");
    }
}
