//! The columns of XNNPACK's depthwise benchmark.

use std::collections::BTreeMap;

use super::cells::whole_number;

/// Its own, and a batch.
pub(super) const COLUMNS: [&str; 10] = ["n", "h", "w", "kh", "kw", "ph", "pw", "s", "d", "g"];

/// Takes its columns out of a row's values, and gives the keys that they stand for.
pub(super) fn keys(values: &mut BTreeMap<&str, String>) -> Result<String, String> {
    let channels_first = values.get("layout").is_some_and(|layout| layout == "nchw");
    // A column that is named as the key may stand in for one of these.
    let (has_pad, has_stride, has_dilation) = (
        values.contains_key("ph") || values.contains_key("pw"),
        values.contains_key("s"),
        values.contains_key("d"),
    );
    let mut take = |column: &str, default: Option<u32>| match values.remove(column) {
        Some(cell) => whole_number(column, &cell),
        None => default.ok_or_else(|| format!("the row has no {}", column.to_uppercase())),
    };
    let (n, h, w, g) = (
        take("n", Some(1))?,
        take("h", None)?,
        take("w", None)?,
        take("g", None)?,
    );
    let mut keys = match channels_first {
        true => format!(" shape={n}x{g}x{h}x{w}"),
        false => format!(" shape={n}x{h}x{w}x{g}"),
    };
    keys += &format!(" kernel={}x{}", take("kh", None)?, take("kw", None)?);
    if has_pad {
        // Each axis's total, of which the end gets the odd element.
        let (ph, pw) = (take("ph", Some(0))?, take("pw", Some(0))?);
        keys += &format!(
            " pad={},{},{},{}",
            ph / 2,
            pw / 2,
            ph.div_ceil(2),
            pw.div_ceil(2)
        );
    }
    if has_stride {
        keys += &format!(" stride={}", take("s", None)?);
    }
    if has_dilation {
        keys += &format!(" dilation={}", take("d", None)?);
    }
    Ok(keys)
}
