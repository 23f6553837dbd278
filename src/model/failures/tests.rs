use super::failure::Failure;
use super::reported;
use super::signature::{full_statement, gist, signature, statement};
use crate::model::text::{excerpt, shorten};
use std::collections::BTreeSet;

fn compared(message: &str) -> BTreeSet<String> {
    Failure::of(message).lines.unwrap()
}

#[test]
fn what_varies_between_runs_is_masked() {
    for (a, b) in [
        ("exp f32: max error 7.729 ulp > 3 ulp", "exp f32: max error 12 ulp > 3 ulp"),
        ("max error 7", "max error 9"),
        ("error: 37 of 100 values differ", "error: 4 of 100 values differ"),
        ("[MUL_MAT] ERR = 0.000310 > 0.0001", "[MUL_MAT] ERR = 1.2e+03 > 0.0001"),
        ("fault at 0x7ffe12 in /tmp/pytest-of-ci/pytest-3/a.so", "fault at 0x55aa in /tmp/tmpx_9/b.so"),
        (r"cannot open C:\Users\ci\Temp\k1.bin", r"cannot open C:\Users\ci\Temp\zz.bin"),
        ("got [1.5, -2, 3], expected 0", "got [7], expected -1"),
        ("/work/1/src/a.cu:12: assertion failed", "/home/ci/src/a.cu:40: assertion failed"),
        ("\x1b[1;31mFAIL\x1b[0m after 12ms", "FAIL after 130ms"),
    ] {
        assert_eq!(compared(a), compared(b));
    }
}

#[test]
fn dtypes_codes_and_non_numbers_are_kept() {
    for (a, b) in [
        ("exp f16: 7 ulp > 3 ulp", "exp f32: 7 ulp > 3 ulp"),
        ("max error 7 ulp", "max error nan ulp"),
        ("mismatch: got inf", "mismatch: got NaN"),
        ("CUDA error 700", "CUDA error 719"),
        ("clFinish failed: -5", "clFinish failed: -36"),
        ("exit code 1", "exit code 139"),
        ("f32: max error 0.1 PASS\nf16: mismatch at 3", "f32: max error 0.1 PASS\nbf16: launch failed"),
        (
            "assert 1 == 0\n +  where 1 = Run(returncode=1).code",
            "assert -11 == 0\n +  where -11 = Run(returncode=-11).code",
        ),
        (
            "Expected equality of these values:\n  got\n  Which is: 2",
            "Expected equality of these values:\n  got\n  Which is: nan",
        ),
        ("Exit Code: 1\n\n# | starting", "Exit Code: -11\n\n# | starting"),
    ] {
        assert_ne!(compared(a), compared(b));
    }
}

#[test]
fn a_transcript_gives_the_line_that_states_the_failure() {
    let lit = "Exit Code: 1\n\nCommand Output (stdout):\n--\n# RUN: at line 1\nclang -Werror a.cpp\n\
                   # executed command: clang -Werror a.cpp\n# .---command stdout---\n# | max_ulp=1 PASS\n\
                   # | [EXP] inf mismatch: SYCL0=inf CPU=1.442383 FAIL\n# `---\n# error: command failed with exit status: 1";
    assert_eq!(signature(lit), "[EXP] inf mismatch: #=inf CPU=# FAIL");
}

#[track_caller]
fn assert_alike(a: &str, b: &str) {
    assert_eq!(compared(a), compared(b));
}

#[track_caller]
fn assert_all_differ(messages: &[impl AsRef<str>]) {
    let signatures: Vec<_> = messages.iter().map(|message| compared(message.as_ref())).collect();
    assert_eq!(BTreeSet::from_iter(&signatures).len(), messages.len(), "{signatures:#?}");
}

/// As pytest's JUnit gives it: the exception, the source, and the exception again.
fn pytest(source: &str, exception: &str) -> String {
    let explanation: String = exception.lines().map(|line| format!("E       {line}\n")).collect();
    format!("{exception}\ndef test_op():\n{source}\n>       check(out)\n{explanation}\ntest_ops.py:7: AssertionError")
}

fn not_close(absolute: &str, relative: &str) -> String {
    format!(
        "AssertionError: Tensor-likes are not close!\n\nMismatched elements: 3 / 3 (100.0%)\n\
         Greatest absolute difference: {absolute} at index (0,) (up to 1e-05 allowed)\n\
         Greatest relative difference: {relative} at index (0,) (up to 1.3e-06 allowed)"
    )
}

fn unequal(expression: &str, value: &str) -> String {
    format!("k.cc:4\nExpected equality of these values:\n  {expression}\n    Which is: {value}\n  0")
}

#[test]
fn labels_units_and_generated_names_are_masked() {
    for (a, b) in [
        ("mismatch at index 1042 (seed=81723)", "mismatch at index 7 (seed=5)"),
        ("thread 140213 failed assertion at block [3,0,0]", "thread 99 failed assertion at block [17,1,0]"),
        ("mismatch with seed 9f3ac2d1", "mismatch with seed c07be411"),
        ("mismatch with rng_seed=beef", "mismatch with rng_seed=0x12"),
        ("mismatch with randomSeed: a1f", "mismatch with randomSeed: 7c"),
        ("worker 'gw3' crashed while running 'k.conv'", "worker 'gw0' crashed while running 'k.conv'"),
        ("rank0: results differ", "rank3: results differ"),
        ("Verification failed: 37, of 4096 elements", "Verification failed: 41, of 4096 elements"),
        ("error: cannot compile triton_poi_fused_17", "error: cannot compile triton_poi_fused_4"),
        ("failed to allocate 512.00 MiB in 900 ms", "failed to allocate 1.10 GiB in 1.2 s"),
        (
            "CUDA out of memory. Tried to allocate 2.00 GiB. 512.00 MiB is free. Process 7 has 0 bytes in use.",
            "CUDA out of memory. Tried to allocate 2.00 GiB. 1.10 GiB is free",
        ),
        (
            "ImportError: /home/ci/.cache/torchinductor/c5k2xq7w.so: undefined symbol",
            "ImportError: /home/ci/.cache/torchinductor/cz81mm3a.so: undefined symbol",
        ),
        ("[NORM] NMSE = 0.310000000 > 0.000000100", "[NORM] ERR = 0.290000000 > 0.000000100"),
        ("[MUL] inf mismatch: SYCL=-nan CPU=0.250000", "[MUL] inf mismatch: SYCL0=-nan CPU=1.750000"),
        ("[MUL] NaN at index 4 (Metal=nan CPU=0.5)", "[MUL] NaN at index 9 (MTL0=nan CPU=-2.5)"),
        ("failed to allocate tensors [CUDA0]", "failed to allocate tensors [CUDA1]"),
        ("mismatch: max_abs_err=0.1 max_rel_err=inf", "mismatch: max_abs_err=0.2 max_rel_err=3.5"),
    ] {
        assert_alike(a, b);
    }
    assert_all_differ(&["no kernel for sm_80", "no kernel for sm_90", "exit code c0000005", "exit code c0000409"]);
}

#[test]
fn only_an_absolute_difference_that_is_no_number_makes_another_failure() {
    assert_alike(&not_close("0.01", "0.02"), &not_close("0.03", "inf"));
    assert_all_differ(&[not_close("0.01", "0.02"), not_close("nan", "nan"), not_close("inf", "inf")]);
}

#[test]
fn quoted_source_and_captured_output_do_not_count() {
    let (finite, nan) = (not_close("0.01", "0.02"), not_close("nan", "nan"));
    let source = "        out = full(nan)  # fails on error";
    let traceback = |exception: &str| {
        format!("Traceback (most recent call last):\n  File \"t.py\", line 3, in test\n{source}\n    ^^^\n{exception}")
    };
    assert_alike(&pytest(source, &finite), &pytest("", &finite));
    assert_alike(&format!("{}\n--- Captured stdout call ---\nloss inf", pytest("", &finite)), &pytest("", &finite));
    assert_alike(&traceback(&finite), &traceback(&finite).replace("line 3", "line 9"));
    assert_all_differ(&[pytest(source, &finite), pytest(source, &nan)]);
    assert_all_differ(&[traceback(&finite), traceback(&nan)]);
    assert_all_differ(&["inference failed\ngot 1", "inference failed\ngot inf"]);
}

#[test]
fn gtest_failures_are_told_apart_by_their_expressions() {
    assert_alike(&unequal("bad_cells", "5"), &unequal("bad_cells", "9"));
    assert_alike(&unequal("half", "2-byte object <0A-3C>"), &unequal("half", "2-byte object <FF-3B>"));
    assert_all_differ(&[
        unequal("bad_cells", "2"),
        unequal("launch_status", "701"),
        unequal("launch_status", "700"),
        unequal("launch_status", "4-byte object <01-00 00-00>"),
        unequal("launch_status", "4-byte object <07-00 00-00>"),
        "k.cc:4\nValue of: AllClose(got, want)\n  Actual: false\nExpected: true".to_owned(),
        "k.cc:4\nValue of: Launch()\n  Actual: false\nExpected: true".to_owned(),
        "k.cc:4\nValue of: Launch()\n  Actual: false (no memory)\nExpected: true".to_owned(),
        "k.cc:4\nExpected: run() throws an exception of type E.\n  Actual: it throws nothing.".to_owned(),
        "k.cc:4\nExpected: run() throws an exception of type E.\n  Actual: it throws a different type.".to_owned(),
    ]);
    assert_eq!(full_statement(&unequal("cells", "2")), "Expected equality of these values: cells Which is: 2 0");
}

#[test]
fn what_a_passing_gtest_case_printed_does_not_count() {
    let console = "[ RUN      ] Error.Nan\nmax error 0.1\n[       OK ] Error.Nan (0 ms)\n[ RUN      ] Gemm.Tile\n\
                   k.cc:4: Failure\nExpected equality of these values:\n  cells\n    Which is: 7\n  0\n\n\
                   [  FAILED  ] Gemm.Tile (0 ms)\n 1 FAILED TEST";
    assert_alike(console, &console[console.find("[ RUN      ] Gemm").unwrap()..]);
    assert_eq!(signature(console), signature(&unequal("cells", "2")));
}

#[test]
fn numpy_failures_are_told_apart_under_their_heading() {
    let numpy = |finding: &str| format!("AssertionError: \nNot equal to tolerance rtol=1e-07, atol=0\n\n{finding}");
    let values =
        "Mismatched elements: 1 / 4 (25%)\nMax relative difference among violations: inf\n ACTUAL: array([1.])";
    let older = "Mismatched elements: 2 / 4 (50%)\nMax relative difference: 0.5\n x: array([2.,\n    -3.])";
    assert_alike(&numpy(values), &numpy(older));
    assert_alike(&numpy("nan location mismatch:\n ACTUAL: 1"), &numpy("x and y nan location mismatch:\n x: 1"));
    let findings =
        [values, "(shapes (5,), (4,) mismatch)", "(dtypes float32, float64 mismatch)", "nan location mismatch:"];
    assert_all_differ(&findings.map(numpy));
}

#[test]
fn an_uncaught_exception_is_known_by_what_it_says() {
    let thrown = |before: &str, what: &str| {
        format!("{before}\n# | terminate called after throwing an instance of 'sycl::exception'\n# |   what():  {what}")
    };
    for before in ["Exit Code: -6", "Subprocess aborted", "max error 0.1"] {
        assert_alike(&thrown(before, "Range 4096 is too large"), &thrown(before, "Range 8192 is too large"));
        assert_all_differ(&[thrown(before, "Range 4096 is too large"), thrown(before, "No kernel named scale")]);
    }
    let libcxx =
        |what: &str| format!("max error 0.1\nlibc++abi: terminating due to uncaught exception of type E: {what}");
    assert_all_differ(&[libcxx("no kernel"), libcxx("bad range")]);
    assert_eq!(statement(&thrown("Subprocess aborted", "No kernel")), "what():  No kernel");
}

#[test]
fn a_failed_build_is_known_by_its_first_diagnostic() {
    for heading in [
        "1 error generated.",
        "2 warnings and 1 error generated.",
        "RuntimeError: clBuildProgram failed: BUILD_PROGRAM_FAILURE",
        "what():  The program was built for 1 devices\nBuild program log for 'Arc':",
    ] {
        let build = |error: &str| format!("{heading}\nk.cl:3:5: error: {error}\n    3 | x = NAN;\n      | ^");
        assert_all_differ(&[build("use of undeclared identifier 'x'"), build("unknown type name 'half'")]);
        assert!(!signature(&build("no")).contains("nan"));
    }
}

#[test]
fn python_failures_that_say_little_are_still_told_apart() {
    let chained = |cause: &str| format!("{}\n\n{}\n\nE   Exception: sample 3", pytest("", cause), reported::CHAINED[0]);
    let bare = |source: &str| {
        format!("Traceback (most recent call last):\n  File \"t.py\", line 3\n    {source}\nAssertionError")
    };
    assert_all_differ(&[
        chained("KeyError: 'a'"),
        chained("RuntimeError: no kernel"),
        bare("assert ready"),
        bare("assert done"),
        pytest("", "assert False\n +  where False = allclose(tensor([1.]))"),
        pytest("", "assert False\n +  where False = allclose(tensor([nan]))"),
        pytest("", "assert False\n +  where False = is_contiguous()"),
        pytest("", "assert 3 == 0\n +  where 3 = count_bad(out)"),
        pytest("", "assert 3 == 0\n +  where 3 = launch(kernel)"),
        pytest("", "NotImplementedError"),
        pytest("", "MemoryError"),
    ]);
}

#[test]
fn an_explanation_whose_start_was_cut_is_read_from_its_copy() {
    let long = |row: &str| excerpt(&pytest("", &format!("ValueError: bad rows\n{}", row.repeat(3000))));
    assert_alike(&long("1 differs\n"), &long("1024 differs\n"));
    assert_eq!(statement(&long("1 differs\n")), "ValueError: bad rows");
}

#[test]
fn a_gist_is_short_and_keeps_the_statement() {
    let filler = "    step(model)\n".repeat(200);
    for message in [
        pytest(&format!("        fill(nan)\n{filler}"), &not_close("0.1", "inf")),
        pytest(&filler, &not_close("nan", "nan")),
        format!("{filler}{}\n{filler}", unequal("cells", "2")),
        format!("{filler}k.cc:4: Failure\nFailed\nno tile\n{filler}"),
        format!("Exit Code: -11\n{filler}# | mismatch at 3\n{filler}# | got {} nan", "1.0, ".repeat(400)),
        format!("max error 0.1\n{filler}terminate called after throwing an instance of 'E'\n  what():  no kernel"),
        format!("clBuildProgram failed\n{filler}k.cl:3:5: error: no such type"),
        format!("{}\n{}\n{}", pytest(&filler, "KeyError: 'a'"), reported::CHAINED[1], pytest(&filler, "OSError: b")),
    ] {
        let gist = gist(&message);
        assert!(gist.len() <= 1500);
        assert_eq!(statement(&gist), statement(&message), "{gist}");
    }
}

#[test]
fn another_processs_traceback_is_known_by_its_exception() {
    let traceback = |exception: &str| {
        format!("Traceback (most recent call last):\n  File \"t.py\", line 3, in run\n    assert_ok(nan)\n{exception}")
    };
    let ranked = |rank: u8, exception: &str| -> String {
        traceback(exception).lines().map(|line| format!("[rank{rank}]: {line}\n")).collect()
    };
    let spawned = |rank: u8, exception: &str| {
        let heading = format!("ProcessRaisedException: \n\n-- Process {rank} terminated with the following error:");
        pytest("", &format!("{heading}\n{}", traceback(exception)))
    };
    assert_alike(&ranked(3, "KeyError: 'a'"), "KeyError: 'a'");
    assert_alike(&spawned(0, "KeyError: 'a'"), &spawned(3, "KeyError: 'a'"));
    assert_all_differ(&[spawned(0, "KeyError: 'a'"), spawned(0, "RuntimeError: no kernel")]);
}

#[test]
fn a_message_that_is_cut_for_storage_keeps_its_signature() {
    let gtest_passes = "[ RUN      ] Gemm.A\nmax error 0.1\n[       OK ] Gemm.A (0 ms)\n".repeat(500);
    let op_passes = "  SOFT_MAX(type=f32,bias=inf,ne=[16,2,32,1]): OK\n".repeat(500);
    for (passes, failure) in [
        (&gtest_passes, "k.cc:4: Failure\nValue of: Launch()\n  Actual: false\nExpected: true\n"),
        (&op_passes, "[NORM] ERR = 0.29 > 0.0000001   NORM(type=f32,ne=[16,4,1,1]): FAIL\n"),
    ] {
        let stored = excerpt(&format!("{passes}{failure}{passes}"));
        assert_alike(&stored, failure);
        assert_eq!(statement(&gist(&stored)), statement(failure));
    }
}

#[test]
fn a_message_that_ends_within_pytests_listing_keeps_its_signature() {
    let message = pytest(&"        fill(nan)\n".repeat(200), &not_close("0.1", "0.2"));
    for bytes in [1500, message.rfind("Tensor-likes").unwrap() + 9] {
        assert_eq!(signature(&shorten(&message, bytes)), signature(&message));
    }
}

#[test]
fn all_that_a_test_reported_counts() {
    let after = |opening: &str, ends: [&str; 2]| ends.map(|end| format!("{opening}\n{end}"));
    for messages in [
        after("built with error checking on", ["the edge is off\ndone", "no room on the stack\ndone"]),
        after("k.cc:4\nValue of: ok\n  Actual: false\nExpected: true", ["layout: rows", "layout: columns"]),
        after(
            "FAILED:\n  CHECK( same )\nwith expansion:\n  false",
            ["tile: small\nat k.cpp:5", "tile: wide\nat k.cpp:5"],
        ),
        after("thread 'a' panicked at a.rs:3:5:\nno pipeline\nCaused by:", ["  too wide", "  no usage"]),
        after("case add ... FAILED", ["case mul ... ok", "case mul ... FAILED"]),
        after("test 1 FAILED", ["", "test 2 FAILED"]),
        after(
            "___ test_cast (bits=8) ___\nE   ValueError: off",
            ["", "___ test_cast (bits=16) ___\nE   ValueError: off"],
        ),
        ["thread 'a' panicked at 'too wide', a.rs:3:5", "thread 'a' panicked at 'no usage', a.rs:3:5"]
            .map(str::to_owned),
        ["one", "two"].map(|word| format!("{} {word}", "a long line of words".repeat(200))),
    ] {
        assert_all_differ(&messages);
    }
}

#[test]
fn negative_and_hexadecimal_codes_are_kept_and_values_are_not() {
    for sentence in
        ["API returns: @", "clFinish failed (@)", "Error [ZE]: @", "vkQueueSubmit result = @", "error @ in launch"]
    {
        assert_all_differ(&["-5", "-54", "0x70000001", "0x78000018"].map(|code| sentence.replace('@', code)));
    }
    for sentence in
        ["Error: got @", "AssertionError: @ != 0", "fault at address: @", "error 1.5 (@)", "Error: tensor(@)"]
    {
        assert_alike(&sentence.replace('@', "-5"), &sentence.replace('@', "0x3c00"));
    }
}

#[test]
fn dates_hosts_pods_and_debuggers_are_masked() {
    for (a, b) in [
        ("E0412 10:15:32.123456   47 a.cc:8] no entry", "E0501 02:47:09.870021  20388 a.cc:8] no entry"),
        ("2025-03-04T10:15:32.118Z ERROR no kernel", "2025-12-05T23:01:47+02:00 ERROR no kernel"),
        ("[Tue Feb 11 09:41:27 2025] failed", "[Sat Mar  1 19:01:00 2025] failed"),
        ("gave up after 1m30s", "gave up after 45s"),
        ("pod job-7d9f8c6b5-x2k4q failed", "pod job-5c7b64fd98-mw9zt failed"),
        ("pod ci-runner-h7lqp failed", "pod ci-runner-zz5vb failed"),
        ("ash:12:14 [0] NCCL WARN no link", "elm-2:977:980 [3] NCCL WARN no link"),
        (
            "a.cpp:9: fatal error",
            "a.cpp:9: fatal error\n[New LWP 7]\nsome advice\n#0  0x7f in wait4 ()\n[Inferior 1 detached]",
        ),
        ("got array([1.5, 2.5],\n      dtype=float32)", "got array([-1.25,\n    2.], dtype=float32)"),
    ] {
        assert_alike(a, b);
    }
    assert_all_differ(&["no kernel for gemm-mxfp4", "no kernel for gemm-nvfp4"]);
}

#[test]
fn a_cut_may_fall_anywhere_in_a_long_log() {
    let log = |width: usize| {
        let steps = (b'a'..=b'z').flat_map(|a| {
            (b'a'..=b'z').map(move |b| format!("load {}{} {}\n", a as char, b as char, "7".repeat(width)))
        });
        excerpt(&format!("{}the edge is off", String::from_iter(steps)))
    };
    assert_alike(&log(30), &log(33));
}

#[test]
fn the_line_that_is_shown_is_the_failure() {
    for (message, shown) in [
        ("built with error checking on\nResult mismatch in a corner", "Result mismatch in a corner"),
        ("Subprocess aborted\nerror: no such flag, as wanted\n  what():  no network", "what():  no network"),
        ("Subprocess aborted\nthe fox had lost its way\ndouble free or corruption", "double free or corruption"),
        ("SIGSEGV\nthe fox had lost its way", "SIGSEGV"),
        ("Timeout\ninvalid magic, expected GGUF", "Timeout"),
        ("RuntimeError: Process 0 exited with error code 10\nKeyError: 'a'", "KeyError: 'a'"),
    ] {
        assert_eq!(statement(message), shown);
    }
}

#[test]
fn a_long_log_counts_from_just_before_its_first_trouble() {
    let steps = String::from_iter(('a'..='z').map(|layer| format!("loaded layer {layer}\n")));
    let log = |opening: &str, case: &str, end: &str| {
        format!("SIGSEGV\n{opening}\n{steps}{case}\nerror: no tile\n{steps}{end}")
    };
    assert_alike(&log("cloning", "rows", "bye"), &log("up to date", "rows", "bye"));
    assert_all_differ(&[
        log("cloning", "rows", "bye"),
        log("cloning", "columns", "bye"),
        log("cloning", "rows", "stuck"),
        log("cloning failed", "rows", "bye"),
        log("cloning", "rows", "bye").replace("SIGSEGV", "SIGBUS"),
    ]);
    assert_all_differ(&["the edge is off", "no room"].map(|end| format!("{steps}{end}\nbye")));
}

#[test]
fn two_assertions_that_fail_in_the_same_words_are_two_failures() {
    let of_pytest =
        |statement: &str| format!("assert False\ndef test_op():\n>       {statement}\nE       assert False");
    let of_unittest = |statement: &str| {
        format!("  File \"t.py\", line 3, in test_op\n    {statement}\nAssertionError: False is not true")
    };
    assert_all_differ(&["assert is_close", "assert has_shape"].map(of_pytest));
    assert_all_differ(&["self.assertTrue(is_close)", "self.assertTrue(has_shape)"].map(of_unittest));
}

#[test]
fn a_code_counts_however_it_is_printed() {
    for sentence in [
        "CUDA error @ while launching gemm",
        "launch: CUresult=@",
        "exitcode @",
        "worker exited with @",
        "cudaError_t @",
        "cuLaunchKernel failed with @ for kernel k",
        "clBuildProgram gave -@",
        "clEnqueueNDRangeKernel: -@",
        "vkQueueSubmit -> -@",
        "FAILED:\n  REQUIRE( err == CL_SUCCESS )\nwith expansion:\n  -@ == 0",
        "def test():\n>       assert rc == 0\nE       assert @ == 0",
        "assert -@ == 0\n +  where -@ = clFinish(queue)",
        &unequal("clFinish(queue)", "-@"),
    ] {
        assert_all_differ(&["5", "54"].map(|code| sentence.replace('@', code)));
    }
    for sentence in [
        "def test():\n>       assert bad == 0\nE       assert @ == 0",
        "assert @ == 0\n +  where @ = count_bad(status)",
        "Failed: @, Skipped: 0",
        "failed with @ errors",
        "Error: @ (tolerance 4)",
    ] {
        assert_alike(&sentence.replace('@', "5"), &sentence.replace('@', "54"));
    }
}

#[test]
fn dumps_of_random_data_count_only_for_their_nan() {
    let explained = |values: &str| pytest("", &format!("assert False\n +  where False = equal(array([{values}]))"));
    let listed = |diff: &str| pytest("", &format!("assert [1] == [2]\nFull diff:\n{diff}"));
    for (a, b) in [
        (explained(r"1.5,\n 2e-03"), explained("-1.25, ..., 3.")),
        (listed("- 2,\n?  ^\n+ 1,"), listed("+ 1,\n- 2,...")),
        (r"assert b'\x03\xe66' == b'q\xef'".to_owned(), r"assert b'\x16d' == b'\x90W'".to_owned()),
        ("got [ True, False,  True] and (1.5-0.5j)".to_owned(), "got [False, False] and (-2.5+1.5j)".to_owned()),
        ("unsupported {'conv', 'log'}".to_owned(), "unsupported {'log', 'conv'}".to_owned()),
        ("k.cc:4: Failure\nValue of: ok".to_owned(), "k.cc:4\nValue of: ok".to_owned()),
    ] {
        assert_alike(&a, &b);
    }
    assert_all_differ(&[explained("1.5"), explained("1.5, nan"), listed("+ 1"), listed("+ nan")]);
}
