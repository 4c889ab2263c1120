//! The JSON files of Kernel Tuner (its cache, and T4) and of KTT.

use std::collections::{BTreeMap, BTreeSet};

use kerntune_space::Value;
use serde::Deserialize;
use serde_json::Value as Json;

use super::error::Fault;
use super::meaning::{self, Meaning, meaning};
use super::results::{KnobNames, Results};

type Fields = BTreeMap<String, Json>;
/// A schedule's knobs, perhaps among other fields, and its figure.
type Measured = (Fields, Option<f64>);

/// Each format fills its own fields.
#[derive(Deserialize)]
struct File {
    tune_params_keys: Option<Vec<String>>,
    objective: Option<Json>,
    cache: Option<BTreeMap<String, Fields>>,
    results: Option<Vec<T4Result>>,
    #[serde(rename = "Results")]
    ktt_results: Option<Vec<KttResult>>,
}

#[derive(Deserialize)]
struct T4Result {
    configuration: Fields,
    invalidity: Option<String>,
    correctness: Option<Json>,
    objectives: Option<Vec<String>>,
    measurements: Option<Vec<Named>>,
    times: Option<T4Times>,
}

#[derive(Deserialize)]
struct T4Times {
    runtimes: Option<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct KttResult {
    configuration: Vec<Named>,
    status: String,
    total_duration: Option<Json>,
}

#[derive(Deserialize)]
struct Named {
    #[serde(alias = "Name")]
    name: String,
    #[serde(alias = "Value")]
    value: Json,
    unit: Option<String>,
}

pub(super) fn read(text: &str) -> Result<Results, Fault> {
    let text = with_non_finite_quoted(text);
    let file: File = serde_json::from_str(&text).or_else(|error| {
        // Kernel Tuner closes its cache only at the end of a run.
        let closed =
            || serde_json::from_str(&format!("{}}}}}", text.trim_end().trim_end_matches(','))).ok();
        error.is_eof().then(closed).flatten().ok_or(error)
    })?;
    let (measured, is_rate) = match (file.cache, file.results, file.ktt_results) {
        (Some(cache), ..) if file.tune_params_keys.is_some() => {
            cached(cache, file.objective.as_ref().and_then(Json::as_str))
        }
        (_, Some(results), _) => t4(results)?,
        (.., Some(results)) => (results.into_iter().map(ktt).collect(), false),
        _ => return Err(Fault::UnknownJson),
    };
    let names = file.tune_params_keys.unwrap_or_else(|| {
        let all: BTreeSet<_> = measured.iter().flat_map(|(own, _)| own.keys()).collect();
        all.into_iter().cloned().collect()
    });
    let knobs = KnobNames::new(names.iter().map(String::as_str))?;
    let row = |(number, (fields, figure)): (usize, &Measured)| {
        let value = |knob: &String| match fields.get(knob) {
            Some(Json::String(word)) => Ok(Value::from(word.as_str())),
            Some(json) => Ok(json.to_string().into()),
            None => Err(Fault::NoValue {
                number,
                knob: knob.clone(),
            }),
        };
        let values = names.iter().map(value).collect::<Result<Vec<_>, _>>()?;
        Ok((knobs.schedule(values), *figure))
    };
    let rows = (1..)
        .zip(&measured)
        .map(row)
        .collect::<Result<_, Fault>>()?;
    Ok(Results { rows, is_rate })
}

/// Python writes `NaN` and `Infinity`, which JSON lacks. They become strings.
fn with_non_finite_quoted(text: &str) -> String {
    let mut json = String::with_capacity(text.len());
    let (mut copied, mut in_string, mut is_escaped) = (0, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = in_string,
            b'"' => in_string = !in_string,
            b'N' | b'I' | b'-' if !in_string && at >= copied => {
                let mut words = ["NaN", "Infinity", "-Infinity"].into_iter();
                if let Some(word) = words.find(|word| text[at..].starts_with(word)) {
                    json.extend([&text[copied..at], "\"", word, "\""]);
                    copied = at + word.len();
                }
            }
            _ => {}
        }
    }
    json + &text[copied..]
}

/// A number, or the mean of several. A failure has a string that names its kind.
fn figure(json: &Json) -> Option<f64> {
    match json {
        Json::Array(all) => {
            let sum: Option<f64> = all.iter().map(Json::as_f64).sum();
            Some(sum? / all.len() as f64)
        }
        Json::String(text) => text.trim().parse().ok(),
        _ => json.as_f64(),
    }
}

/// Whether more of it is better, where that is known.
fn is_rate(name: &str) -> Option<bool> {
    match meaning(name) {
        Meaning::Rate => Some(true),
        Meaning::Time(_) | Meaning::Cost => Some(false),
        _ => meaning::mentions_time(name).then_some(false),
    }
}

/// A cache doesn't say which way its objective goes. Where the name doesn't either, the time serves.
fn cached(cache: BTreeMap<String, Fields>, objective: Option<&str>) -> (Vec<Measured>, bool) {
    let (name, is_rate) = objective
        .filter(|name| cache.values().any(|fields| fields.contains_key(*name)))
        .and_then(|name| Some((name, is_rate(name)?)))
        .unwrap_or(("time", false));
    let measured = cache.into_values().map(|mut fields| {
        fields.remove("times");
        let figure = fields.get(name).and_then(figure);
        (fields, figure)
    });
    (measured.collect(), is_rate)
}

fn t4(results: Vec<T4Result>) -> Result<(Vec<Measured>, bool), Fault> {
    let all = || {
        results
            .iter()
            .flat_map(|result| &result.measurements)
            .flatten()
    };
    let mut stated = results.iter().flat_map(|result| &result.objectives);
    let names: Vec<&str> = match stated.find(|names| !names.is_empty()) {
        Some(names) => names.iter().map(String::as_str).collect(),
        None => BTreeSet::from_iter(all().map(|one| one.name.as_str()))
            .into_iter()
            .collect(),
    };
    let place = meaning::objective(names.iter().copied().enumerate())?;
    let name = names.get(place.unwrap_or(0)).unwrap_or(&"time").to_string();
    let seconds = |one: &Named| meaning::seconds(one.unit.as_deref()?);
    let is_objective = |one: &&Named| one.name.eq_ignore_ascii_case(&name);
    let unit = all().filter(is_objective).find_map(seconds);
    let is_rate = (unit.map(|_| false).or(is_rate(&name)))
        .ok_or_else(|| Fault::UnknownObjective(name.clone()))?;
    // The raw runtimes may be in another unit, so they serve only where there is nothing else.
    let takes_runtimes = all().next().is_none() && meaning::mentions_time(&name);

    let measured = results.into_iter().map(|result| {
        let is_valid = (result.invalidity).is_none_or(|it| it.eq_ignore_ascii_case("correct"));
        let is_wrong =
            (result.correctness).is_some_and(|it| it == false || it.as_f64() == Some(0.0));
        let figure = match result.measurements.iter().flatten().find(is_objective) {
            Some(one) => {
                let scale = seconds(one).zip(unit).map_or(1.0, |(own, unit)| own / unit);
                figure(&one.value).map(|figure| figure * scale)
            }
            None if takes_runtimes => result.times.and_then(|times| figure(&times.runtimes?)),
            None => None,
        };
        (
            result.configuration,
            figure.filter(|_| is_valid && !is_wrong),
        )
    });
    Ok((measured.collect(), is_rate))
}

fn ktt(result: KttResult) -> Measured {
    let knobs = result.configuration.into_iter();
    let time = result.total_duration.as_ref().and_then(figure);
    (
        knobs.map(|knob| (knob.name, knob.value)).collect(),
        time.filter(|_| result.status.eq_ignore_ascii_case("ok")),
    )
}
