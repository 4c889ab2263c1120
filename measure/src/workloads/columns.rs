//! What the heading of a column says of it.

use kerntune_tuner::internal::{is_among, words};

use super::xnnpack;

/// What ONNX, PyTorch and TensorFlow call some of the keys, less any `_`.
const ALIASES: [(&str, &str); 13] = [
    ("rule", "op operator optype"),
    ("shape", "inputshape inshape"),
    (
        "dtype",
        "datatype elementtype elemtype precision inputdtype",
    ),
    ("layout", "datalayout dataformat memoryformat"),
    ("kernel", "kernelsize kernelshape ksize poolsize"),
    ("stride", "strides"),
    ("dilation", "dilations dilationrate"),
    ("pad", "pads padding"),
    ("ceil", "ceilmode"),
    ("axes", "axis"),
    ("out", "outputsize"),
    ("multiplier", "depthmultiplier channelmultiplier"),
    ("count", "occurrences"),
];
/// The last word of a heading over names.
const NAMES: &str = "name id no index idx layer node label model network source";
/// The last word of a heading over notes.
const NOTES: &str = "note notes comment comments description remark remarks";
/// The last word of a heading over results.
const RESULTS: &str = "time us ms ns bytes flops gflops macs params version";
/// Words that are no key, but say something of the operator.
const SETTINGS: &str =
    "batch dim dims step dil window relu relu6 activation bits quantized quantised";
const ABBREVIATIONS: &str = "k s p d sh sw ph pw dh dw";

pub(super) struct Column {
    /// The heading in lower case. It is the key for a user's rule.
    pub(super) name: String,
    /// The key that it gives a built-in rule, or `rule`, `workload` or `count`.
    pub(super) key: Option<&'static str>,
}

fn keys() -> impl Iterator<Item = &'static str> {
    kerntune_space::internal::builtin_keys().chain(["rule", "workload", "count"])
}

pub(super) fn columns(headings: &[String]) -> Vec<Column> {
    let name = |heading: &String| {
        let name = heading.trim_matches(['#', '"', ' ']).to_lowercase();
        name.replace([' ', '-', '\u{a0}'], "_")
    };
    let names: Vec<String> = headings.iter().map(name).collect();
    let is_xnnpack = ["kh", "kw"]
        .iter()
        .all(|own| names.iter().any(|name| name == own));
    let column = |name: String| {
        let joined = name.replace('_', "");
        let alias = ALIASES.iter().find(|(_, all)| is_among(&joined, all));
        let mut keys = keys().chain(xnnpack::COLUMNS.into_iter().filter(|_| is_xnnpack));
        let key = keys.find(|key| key.replace('_', "") == joined);
        let key = key.or(alias.map(|(key, _)| *key));
        Column { name, key }
    };
    names.into_iter().map(column).collect()
}

impl Column {
    fn ends_among(&self, list: &str) -> bool {
        words(&self.name)
            .last()
            .is_none_or(|last| is_among(last, list))
    }

    pub(super) fn is_label(&self) -> bool {
        self.key.is_none() && (self.ends_among(NAMES) || self.is_note())
    }

    pub(super) fn is_note(&self) -> bool {
        self.ends_among(NOTES)
    }

    /// Refuses to ignore a column that seems meant to change the workload.
    pub(super) fn check_harmless(&self) -> Result<(), String> {
        let name = &self.name;
        let is_derived = is_among(name, "output_shape out_shape weight_shape");
        if self.is_label() || self.ends_among(RESULTS) || is_derived {
            return Ok(());
        }
        if let Some(key) = keys().find(|key| is_likely_typo(name, key)) {
            return Err(format!("unknown column `{name}`; did you mean `{key}`?"));
        }
        let is_setting = |word: &String| {
            let is_alias = ALIASES.iter().any(|(_, all)| is_among(word, all));
            is_alias || is_among(word, SETTINGS) || keys().any(|key| key == word && key.len() > 3)
        };
        if is_among(name, ABBREVIATIONS)
            || words(name).iter().any(is_setting)
            || name.starts_with("pad")
        {
            return Err(format!(
                "unknown column `{name}`, which seems to belong to the workload; \
                 put it into a column that is named as a key, or remove it"
            ));
        }
        Ok(())
    }
}

fn is_likely_typo(name: &str, key: &str) -> bool {
    let has_suffix = key != "out" && name.strip_prefix(key).is_some_and(|rest| rest.len() <= 2);
    key.len() >= 3 && (has_suffix || strsim::damerau_levenshtein(name, key) <= key.len() / 4)
}
