//! The data types in tests' names.

use std::ops::Range;

patterns! {
    /// From a word's start or an underscore, to its end or the next.
    NAME = r"(?ix-u)^(
        (?: (?:[a-z]*fp | b?float | [bt]?f | u?int | [iu] | complex) (?:4|6|8|16|32|64|128) (?:_?e\d(?:m\d|nv|b\d|\b)[a-z\d]*)?
          | e\dm\d[a-z\d]*
        ) (?:_x2)?
        | bool | half | float | double
    ) (?:_|$)";
}

/// The last one in a word, as the target is in `test_f32_to_f16`.
fn in_word(word: &str) -> Option<Range<usize>> {
    let quantised = word.trim_start_matches(['i', 't']).strip_prefix('q');
    if quantised.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
        return Some(0..word.len());
    }
    let mut last: Option<Range<usize>> = None;
    for start in [0].into_iter().chain(word.match_indices('_').map(|(at, _)| at + 1)) {
        if last.as_ref().is_none_or(|last| last.end < start)
            && let Some(found) = NAME.find(&word[start..])
        {
            last = Some(start..start + found.as_str().trim_end_matches('_').len());
        }
    }
    last
}

/// Where the data type is that a name or parameter mentions first.
pub fn find_dtype(text: &str) -> Option<Range<usize>> {
    let mut start = 0;
    text.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_').find_map(|piece| {
        let at = start;
        start += piece.len();
        let found = in_word(piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '_'))?;
        Some(at + found.start..at + found.end)
    })
}

pub fn dtype(text: &str) -> Option<&str> {
    find_dtype(text).map(|found| &text[found])
}

pub fn is_word(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
}

/// The data type that sets a case apart from the others of its operation. A conversion from or to f32 is about its other side.
pub fn telling_dtype<'a>(parameters: &[&'a str]) -> Option<&'a str> {
    // `type_a` can hold a type that we do not know, and `pool_type` what is no data type at all.
    let is_typed = |(key, value): &(&str, &str)| {
        is_word(value)
            && (key.starts_with("type") || key.contains("dtype") || (key.ends_with("type") && dtype(value).is_some()))
    };
    let typed = parameters.iter().filter_map(|parameter| parameter.trim().split_once('=')).filter(is_typed);
    let rank = |(key, value): &(&str, &str)| match *key {
        "type" | "dtype" => 0,
        "type_dst" if *value != "f32" => 1,
        "type_dst" => 3,
        _ => 2,
    };
    typed.min_by_key(rank).map(|(_, value)| value).or_else(|| parameters.iter().find_map(|parameter| dtype(parameter)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_found_whole() {
        let whole =
            ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "e2m1", "float4_e2m1fn_x2", "f8e5m2", "float8e4nv"];
        for name in whole.into_iter().chain(["float8e5", "bf16", "mxfp4", "q4_K", "iq2_xxs", "uint8", "half"]) {
            assert_eq!(dtype(&format!("t.py::test_mm[é-64-{name}-cuda]")), Some(name));
        }
        assert_eq!(dtype("test_f32_to_float8_e5m2_cuda"), Some("float8_e5m2"));
        assert_eq!(dtype("test_fp16_e2e"), Some("fp16"));
        assert_eq!([dtype("test_conf32"), dtype("e2e"), dtype("halfway_int7")], [None; 3]);
    }

    #[test]
    fn of_several_parameters_the_telling_one_is_taken() {
        for (parameters, telling) in [
            ("pool_type=avg,type_input=f32", Some("f32")),
            ("pool_type=avg,k=2", None),
            ("type_src=f32,type_dst=q5_1", Some("q5_1")),
            ("type_src=f16,type_dst=bf16", Some("bf16")),
            ("type_src=q4_0,type_dst=f32", Some("q4_0")),
            ("type_dst=f16,type=bf16", Some("bf16")),
            ("type_a=new4,type_b=f32", Some("new4")),
            ("n=3,dst_type=f16", Some("f16")),
        ] {
            assert_eq!(telling_dtype(&Vec::from_iter(parameters.split(','))), telling, "{parameters}");
        }
    }
}
