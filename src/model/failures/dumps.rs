//! Assertion libraries dump the data that they compared. It is random in each run, and says no more than their first line.

use super::marks::marks;
use super::parts::is_gtest_place;

patterns! {
    /// What follows lists the elements of two collections.
    LISTING_STARTS = r"^(?:Full diff:|Extra items in the |First differing element |Use -v to get|Diff is \d+ characters long)";
    LISTING_ENDS = r"^(?:[\w.]+(?:Error|Exception)\b|___ |\+ +where )";
    /// numpy's first few elements that differ, under a heading that depends on their number.
    NUMPY_SAMPLE = r"^(?:Mismatch at ind(?:ex|ices):|First \d+ mismatches are at indices:|\[[\d, ]+\]: .* \(DESIRED\))$";
    /// pytest explains each operand of an `assert`.
    EXPLAINS_ARRAY = r"^(\+ +(?:where|and) .*?(?:array|tensor))\(";
}

/// Of each dump, only NaN and the like are left.
pub fn without_dumps(lines: Vec<&str>) -> Vec<&str> {
    let (mut kept, mut is_listing) = (Vec::new(), false);
    for line in lines {
        is_listing = LISTING_STARTS.is_match(line) || (is_listing && !LISTING_ENDS.is_match(line));
        let explained = line.starts_with('+').then(|| EXPLAINS_ARRAY.captures(line)?.get(1)).flatten();
        if is_listing || explained.is_some() || NUMPY_SAMPLE.is_match(line) || is_gtest_place(line) {
            kept.extend(explained.map(|call| call.as_str()).into_iter().chain(marks(line)));
        } else {
            kept.push(line);
        }
    }
    kept
}
