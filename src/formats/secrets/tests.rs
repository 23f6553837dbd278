use super::*;

const COMMIT: &str = "3f786850e387550fdab836ed7e6dc881de23001b";

fn masker(variables: &[(&str, &str)]) -> Masker {
    let rules = Rules {
        secret_names: &["ACME_*".to_owned()],
        is_commit: &|hash| hash == COMMIT,
        exists: &|path| path == "/home/ci/id",
    };
    Masker::of_variables(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())), &rules).unwrap()
}

fn random(dice: &mut fastrand::Rng, alphabet: &str, length: usize) -> String {
    (0..length).map(|_| dice.choice(alphabet.bytes()).unwrap() as char).collect()
}

const BASE62: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

#[test]
fn a_secret_is_masked_in_each_spelling_and_nothing_else_is() {
    let masker = masker(&[
        ("HF_TOKEN", "hf_abcdef"),
        ("other_token", "hf_abcdef_longer"),
        ("DB_PASSWORD", "p&\"w'<"),
        ("DEPLOY_KEY", "first line\r\nsecond line\n"),
        ("MAX_TOKENS", "4096"),
    ]);
    let text = r#"hf_abcdef_longer p&amp;&quot;w'&lt; p&\"w'< p%26%22w%27%3C second line 4096"#;
    assert_eq!(masker.text(text), "*** *** *** *** *** 4096");
}

#[test]
fn a_variable_is_a_secret_by_its_name_its_value_or_the_settings() {
    for (name, value, printed) in [
        ("DOCKER_PASS", "correcthorse", "correcthorse"),
        ("HF_AUTH", "made-Up-17", "made-Up-17"),
        ("GH_PAT", "madeUp17", "madeUp17"),
        ("SLACK_WEBHOOK", "https://hooks.invalid/T01/x", "https://hooks.invalid/T01/x"),
        ("DATABASE_URL", "postgres://ci:made%40Up41@db.invalid/ci", "made@Up41"),
        ("DATABASE_URL", "postgres://ci:ab/cd+Ef9@db/ci", "ab/cd+Ef9"),
        ("HOOK_SECRET", "/services/T01/madeUp", "/services/T01/madeUp"),
        ("DB_PASSWORD", r#"a\b"c'd"#, r"a\\b&quot;c\'d"),
        ("PGPASSWORD", "pässword9", r"p\u00e4ssword9"),
        ("ODBC", "Server=db;Pwd=Winter-2026!x;Uid=ci", "Winter-2026!x"),
        ("HASH_SALT", "Zk3Qx9TbW2mLr7Vd0HsY", "Zk3Qx9TbW2mLr7Vd0HsY"),
        ("acme_licence", "open", "open"),
        ("MIRROR", "https://mirror.invalid/x?sig=Zk3Qx9TbW2mLr7Vd0HsY&v=1", "Zk3Qx9TbW2mLr7Vd0HsY"),
        ("WANDB", "9c1185a5c5e9fc54612808977ee8f548b2258d31", "9c1185a5c5e9fc54612808977ee8f548b2258d31"),
        ("LICENCE", "1b4e28ba-2fa1-11d2-883f-0016d3cca427", "1b4e28ba-2fa1-11d2-883f-0016d3cca427"),
    ] {
        assert_eq!(masker(&[(name, value)]).text(&format!("got {printed}!")), "got ***!", "{name}");
    }
}

#[test]
fn commits_devices_paths_and_test_names_survive() {
    for (name, value) in [
        ("CACHE_KEY", COMMIT),
        ("BEFORE", COMMIT),
        ("LLVM_COMMIT", "9c1185a5c5e9fc54612808977ee8f548b2258d31"),
        ("CARD", "GPU-1b4e28ba-2fa1-11d2-883f-0016d3cca427"),
        ("ZE_DEVICE", "1b4e28ba-2fa1-11d2-883f-0016d3cca427"),
        ("IMAGE", "cuda@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"),
        ("PWD", "/home/ci/work"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-Zk3Qx9TbW2mL/agent.7"),
        ("KEY_FILE", "/etc/ci/deploy.pem"),
        ("CFLAGS", "-O2 -I/nix/store/0c0z7kq3w1v9x8m2r5b6n4h7j3d1f9gs-cuda/include"),
        ("LOGS", r"C:\actions\_temp\1b4e28ba-2fa1-11d2-883f-0016d3cca427"),
        ("GIT_AUTHOR_NAME", "Continuous Integration"),
        ("TEST_PAT", "flash_attention*"),
        ("GPU", "NVIDIA H100 80GB HBM3"),
        ("DATABASE_URL", "postgres://db.invalid/ci"),
        ("RUN", "12345678901234567890"),
        ("ONLY", "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1"),
        ("ONLY", "MatMulF16Tile128x128x64Stages3"),
        ("ONLY", "test_variant_consistency_eager_nn_functional_conv2d_cuda_float32"),
        ("ONLY", "dEQP-VK.spirv_assembly.instruction.compute.opFConvertRoundToNearestEven"),
        ("ONLY", "DeviceSegmentedRadixSortTests/0.SortPairsDescending"),
        ("ONLY", "TestVOP3VOPC64Bit"),
        ("GTEST_FILTER", "HkBf16AtbGemmRDNA4.*"),
        ("SSH_KEY", "/home/ci/id"),
        ("MLIR_PASS", "canonicalize"),
        ("POSTGRES_PASSWORD", "test"),
        ("ADMIN_PASSWORD", "failure"),
        ("BASE", "docker://cuda:12.4.1-devel@sha256:e3b0"),
        ("MODEL", "test_hf_MegatronBertForSequenceClassification"),
        ("MODEL", "hf_Longformer"),
    ] {
        assert_eq!(masker(&[(name, value)]).text(value), value, "{name}");
    }
    assert_eq!(masker(&[("CACHE_KEY", &format!("linux-{COMMIT}"))]).text(COMMIT), COMMIT);
    assert_eq!(masker(&[("DATABASE_URL", "postgres://postgres:postgres@db")]).text("test_postgres"), "test_postgres");
}

#[test]
fn nearly_every_long_random_value_is_found_whatever_its_name() {
    let mut dice = fastrand::Rng::with_seed(1);
    let (base64, url_safe) = (format!("{BASE62}+/"), format!("{BASE62}-_"));
    for (alphabet, length) in [("0123456789abcdef", 32), (BASE62, 24), (BASE62, 40), (&base64, 40), (&url_safe, 43)] {
        let rules = Rules { secret_names: &[], is_commit: &|_| false, exists: &|_| false };
        let missed = (0..1000)
            .map(|_| rules.secrets_of("X", &random(&mut dice, alphabet, length)).len())
            .filter(|found| *found == 0)
            .count();
        println!("{length} of {}: {missed} of 1000 missed", alphabet.len());
        assert!(missed <= 10);
    }
}

#[test]
fn a_secret_that_a_message_has_cut_short_is_masked() {
    let masker = masker(&[("SERVICE", "Zk3Qx9TbW2mLr7Vd0HsY5nCe8uJp"), ("DB_PASSWORD", "correct horse battery")]);
    assert_eq!(masker.text("assert 'Zk3Qx9T...e8uJp' == ''"), "assert '***' == ''");
    assert_eq!(masker.text("x9TbW2mLr7Vd0 [truncated]"), "*** [truncated]");
    assert_eq!(masker.text("correct h… is not correct"), "*** is not correct");
}

#[test]
fn with_no_variables_passwords_headers_and_tokens_are_masked() {
    let body = random(&mut fastrand::Rng::with_seed(2), BASE62, 36);
    for (text, masked) in [
        ("postgres://ci:p@ss@db.invalid/ci".to_owned(), "postgres://ci:***@db.invalid/ci"),
        (r"redis:\/\/:hunter2@cache".to_owned(), r"redis:\/\/:***@cache"),
        ("AUTHORIZATION: basic Y2k6aHVudGVyMg==</failure>".to_owned(), "AUTHORIZATION: basic ***</failure>"),
        (
            "{&apos;Authorization&apos;: &apos;token abcdef&apos;}".to_owned(),
            "{&apos;Authorization&apos;: &apos;token ***&apos;}",
        ),
        (format!(r#"{{\"x-api-key\": \"{body}\"}}"#), r#"{\"x-api-key\": \"***\"}"#),
        (format!("Authorization:  ApiKey {body} https://{body}@host"), "Authorization:  ApiKey *** https://***@host"),
        (format!(r"\nghp_{body} hf_{body}"), r"\n*** ***"),
        (format!("'ghp_{}...{}'", &body[..8], &body[23..]), "'***'"),
        (format!("https://hooks.slack.com/services/T0/B0/{body}"), "https://hooks.slack.com/services/***"),
        (format!("-----BEGIN PRIVATE KEY-----&#10;{body}\n{body}\n-----END"), "-----BEGIN PRIVATE KEY-----***-----END"),
    ] {
        assert_eq!(Masker::default().text(&text), masked);
    }
    let plain = format!("Authorization: failed at http://host:8080/a@b for hf_Bert... task-{COMMIT} ssh://git@host:22");
    assert_eq!(Masker::default().text(&plain), plain);
}

#[test]
fn a_secret_is_masked_wherever_a_piece_ends() {
    let masker = masker(&[("HF_TOKEN", "hf_abcdef_longer")]);
    let ends = [READ_AT_ONCE as usize - LONGEST_SHAPE, READ_AT_ONCE as usize];
    for padding in ends.into_iter().flat_map(|end| (end - 45..end + 2).step_by(3)).map(|length| " ".repeat(length)) {
        let masked = masker.text(&format!("{padding}hf_abcdef_longer Authorization: Bearer abcdef!"));
        assert_eq!(masked.strip_prefix(&padding), Some("*** Authorization: Bearer ***!"));
    }
}
