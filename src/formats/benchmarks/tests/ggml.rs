use super::*;

fn console(body: &str) -> Report {
    read(&format!("Testing 1 devices\n\nBackend 1/1: CUDA0\n{body}\n  Backend CUDA0: OK\n1/1 backends passed\nOK\n"))
}

#[test]
fn a_timed_case_has_an_id_of_its_own() {
    let add: &str = "ADD(type=f32,ne=[4096,1,1,1],nr=[1,1,1,1],nf=1,perm1=0,src_overlap=0) perf";
    assert_eq!(results(&read(&fixture("ggml-perf.log")))[0], format!("{add}: 420 ns"));
    let both: Vec<String> = results(&read_together(&["ggml-perf.log", "ggml-perf.sql"]));
    assert_eq!((both.len(), &both[0]), (2, &format!("{add}: 417 ns")));
    assert!(read(&fixture("ggml-perf.csv")).problems[0].contains("has no times"));
}

#[test]
fn so_has_one_that_could_not_be_timed() {
    let report: Report = console(
        "  A(n=1): not supported\n  B(n=1):    failed to allocate tensors\n  C(n=1): a driver's remark\n   9 runs - 2,50 us/run - 1 kB/run",
    );
    assert_eq!(results(&report), ["A(n=1) perf: skip", "B(n=1) perf: error", "C(n=1) perf: 2.5 µs"]);
}

#[test]
fn a_failure_that_names_no_case_leaves_the_run_incomplete() {
    for failure in ["failed to allocate tensors", "eval_perf: ggml_backend_graph_compute failed. status=error"] {
        let report: Report = console(&format!("{failure}\n  A(n=1):   9 runs - 2.50 us/run - 1 kB/run"));
        assert!(report.problems[0].contains(failure), "{:?}", report.problems);
    }
}
