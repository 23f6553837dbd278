//! What a title calls the tests that broke: "CPY to q5_1", "EXP and TANH", "14 tests under Matrix/".

use super::dtype::dtype;
use super::group::{Label, label, parameters};
use crate::model::text::count;
use std::collections::BTreeMap;

/// A list of names, or one name with its parameters, may be so long.
const LONGEST: usize = 44;

pub struct Subject {
    pub text: String,
    pub is_plural: bool,
}

/// `names` are distinct. `total` also counts the tests that have none.
pub fn subject(names: &[&str], total: usize) -> Subject {
    let (one, many) = (|text| Subject { text, is_plural: false }, |text| Subject { text, is_plural: true });
    let names = Vec::from_iter(names.iter().map(|name| without_outer_test(name)));
    match label(&names) {
        _ if total > names.len() => many(count(total, "test")),
        Label::One(name) if name.len() <= LONGEST => one(name),
        Label::One(name) => one(parameters(&name).and_then(|(family, all)| by_types(family, &all)).unwrap_or(name)),
        Label::Family { name, shared } => {
            let typed = by_types(&name, &Vec::from_iter(shared.iter().map(String::as_str)));
            let only = if let [only] = &shared[..] { Some(format!("{name} with {only}")) } else { None };
            typed.or(only).map_or_else(|| many(format!("{} cases of {name}", names.len())), one)
        }
        Label::Under(prefix) if names.len() > 2 => many(format!("{} under {prefix}", count(total, "test"))),
        Label::Under(_) | Label::Mixed => many(list(&names)),
    }
}

/// An operation says more than the binary and the back end that ran it.
fn without_outer_test(name: &str) -> &str {
    let stem = &name[..name.find(['[', '(']).unwrap_or(name.len())];
    let case = stem.rfind(": ").map_or(name, |end| &name[end + 2..]);
    if case.starts_with(|c: char| c.is_alphabetic()) && case.contains(['(', '.']) { case } else { name }
}

/// `None` if no parameter is a data type.
fn by_types(family: &str, parameters: &[&str]) -> Option<String> {
    let target = parameters.iter().find_map(|parameter| parameter.strip_prefix("type_dst="));
    match (target, parameters.iter().find_map(|parameter| dtype(parameter))) {
        (Some(target), _) => Some(format!("{family} to {target}")),
        (None, dtype) => Some(format!("{family} with {}", dtype?)),
    }
}

/// The largest families by name, and how many tests that leaves.
fn list(names: &[&str]) -> String {
    let mut sizes: BTreeMap<&str, usize> = BTreeMap::new();
    for name in names {
        let family = parameters(name).map_or(*name, |(family, _)| family);
        *sizes.entry(family.rsplit("::").next().unwrap_or(family).trim_start()).or_default() += 1;
    }
    let mut families = Vec::from_iter(sizes);
    families.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
    let length = |count: usize| families[..count].iter().map(|(name, _)| name.len() + 2).sum::<usize>();
    let shown = (2..=families.len().min(3)).rfind(|count| length(*count) <= LONGEST).unwrap_or(1);
    let mut words = Vec::from_iter(families.iter().take(shown).map(|(name, _)| (*name).to_owned()));
    let left: usize = families.iter().skip(shown).map(|(_, size)| size).sum();
    words.extend((left > 0).then(|| count(left, "other test")));
    match &words[..] {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => format!("{} named {}", count(names.len(), "test"), words.concat()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_names_what_broke() {
        let op = |case: &str| format!("ops: GPU0: {case}");
        let copy = op("CPY(type_src=f32,type_dst=q5_1,ne=[256,2,3,4],permute=[0,2,1,3])");
        let divs = [1, 2].map(|n| op(&format!("DIV(type=f16,ne=[{n}])")));
        for (names, said) in [
            (vec![&*copy], "CPY to q5_1"),
            (vec![&divs[0], &divs[1]], "DIV with f16"),
            (vec![&copy, &divs[0], &divs[1]], "DIV and CPY"),
            (vec!["blas: Gemm.Tile"], "Gemm.Tile"),
            (vec!["stencil.log: #1"], "stencil.log: #1"),
            (vec!["fft", "gemm", "scan", "sort", "topk"], "fft, gemm, scan and 2 other tests"),
            (vec!["m/a", "m/b", "m/c"], "3 tests under m/"),
        ] {
            assert_eq!(subject(&names, names.len()).text, said);
        }
    }
}
