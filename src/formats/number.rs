//! Numbers as tools print them in any locale.

/// `1,234` is 1234 in one locale and 1.234 in another.
#[derive(Debug, PartialEq, Eq)]
pub struct Ambiguous;

/// Reads `1234.5`, `1,234.5`, `1.234,5` and `0,5`. `Ok(None)` when the text is no number.
pub fn parse(text: &str) -> Result<Option<f64>, Ambiguous> {
    let text = text.trim();
    let Some((whole, fraction)) = text.rsplit_once(',') else {
        return Ok(text.parse().ok());
    };
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let grouped = |number: &str, mark: char| {
        let mut groups = number.trim_start_matches(['-', '+']).split(mark);
        let leads = groups.next().is_some_and(|first| digits(first) && first.len() <= 3 && !first.starts_with('0'));
        leads && groups.all(|group| group.len() == 3 && digits(group))
    };
    let thousands = grouped(text.split('.').next().unwrap_or_default(), ',') && !whole.contains('.');
    match thousands {
        true if !whole.contains(',') && digits(fraction) => Err(Ambiguous),
        true => Ok(text.replace(',', "").parse().ok()),
        false if grouped(whole, '.') => Ok(format!("{}.{fraction}", whole.replace('.', "")).parse().ok()),
        false => Ok(format!("{whole}.{fraction}").parse().ok()),
    }
}

/// A duration in seconds. No verdict rests on one, so what cannot be read is unknown.
pub fn seconds(text: &str) -> Option<f32> {
    Some(parse(text.trim().trim_end_matches('s')).ok()?? as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locales_agree_or_the_number_is_ambiguous() {
        for text in ["1234.5", "1,234.5", "1.234,5", " 1234,5 ", "1,2345e3"] {
            assert_eq!(parse(text), Ok(Some(1234.5)), "{text}");
        }
        assert_eq!(parse("0,125"), Ok(Some(0.125)));
        assert_eq!(parse("1,234,567"), Ok(Some(1_234_567.0)));
        assert_eq!(parse("1,234"), Err(Ambiguous));
        assert_eq!(parse("1,2,3"), Ok(None));
        assert_eq!(parse("opencl,gpu"), Ok(None));
    }
}
