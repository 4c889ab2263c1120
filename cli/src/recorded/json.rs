//! The JSON files of Kernel Tuner (its cache, and T4) and of KTT.

use std::collections::BTreeMap;

use kerntune_space::Value;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{Columns, Row};
use crate::error::{At, Error, Result};

type Fields = BTreeMap<String, Json>;

/// Each format fills its own fields.
#[derive(Deserialize)]
struct File {
    tune_params_keys: Option<Vec<String>>,
    cache: Option<BTreeMap<String, Fields>>,
    results: Option<Vec<T4Result>>,
    #[serde(rename = "Results")]
    ktt_results: Option<Vec<KttResult>>,
}

#[derive(Deserialize)]
struct T4Result {
    configuration: Fields,
    invalidity: Option<String>,
    #[serde(default)]
    measurements: Vec<Named>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct KttResult {
    configuration: Vec<Named>,
    status: String,
    total_duration: Option<f64>,
}

#[derive(Deserialize)]
struct Named {
    #[serde(alias = "Name")]
    name: String,
    #[serde(alias = "Value")]
    value: Json,
}

pub(super) fn rows(text: &str) -> Result<Vec<Row>> {
    let file: File = serde_json::from_str(text).or_else(|error| {
        // Kernel Tuner closes its cache only at the end of a run.
        let closed =
            || serde_json::from_str(&format!("{}}}}}", text.trim_end().trim_end_matches(','))).ok();
        error.is_eof().then(closed).flatten().ok_or(error)
    })?;
    let (names, records): (_, Vec<_>) = match file {
        File {
            cache: Some(cache),
            tune_params_keys: names @ Some(_),
            ..
        } => (names, cache.into_values().map(cached).collect()),
        File {
            results: Some(results),
            ..
        } => (None, results.into_iter().map(t4).collect()),
        File {
            ktt_results: Some(results),
            ..
        } => (None, results.into_iter().map(ktt).collect()),
        _ => {
            return Err(Error::new(
                "it is no Kernel Tuner cache, T4 or KTT file: it has no `cache`, `results` or `Results`",
            ));
        }
    };
    let names = names.unwrap_or_else(|| {
        records
            .iter()
            .take(1)
            .flat_map(|(first, _)| first.keys().cloned())
            .collect()
    });
    let columns = Columns::new(names.iter().map(String::as_str))?;
    let row = |(fields, time): &(Fields, Option<f64>)| -> Result<Row> {
        let value = |name: &String| match fields.get(name) {
            Some(json) => Ok(json
                .as_str()
                .map_or_else(|| json.to_string().into(), Value::from)),
            None => Err(Error::new(format_args!("it has no value for `{name}`"))),
        };
        Ok((
            columns.schedule(names.iter().map(value).collect::<Result<Vec<_>>>()?),
            *time,
        ))
    };
    (1..)
        .zip(&records)
        .map(|(number, record)| row(record).at(format_args!("result {number}")))
        .collect()
}

/// The time of a failure is a string that names its kind.
fn cached(mut fields: Fields) -> (Fields, Option<f64>) {
    fields.remove("times");
    let time = fields.get("time").and_then(Json::as_f64);
    (fields, time)
}

fn t4(result: T4Result) -> (Fields, Option<f64>) {
    let is_correct = result
        .invalidity
        .is_none_or(|invalidity| invalidity == "correct");
    let time = result
        .measurements
        .iter()
        .find(|measurement| measurement.name.to_lowercase().contains("time"));
    (
        result.configuration,
        time.and_then(|time| time.value.as_f64())
            .filter(|_| is_correct),
    )
}

fn ktt(result: KttResult) -> (Fields, Option<f64>) {
    let fields = result
        .configuration
        .into_iter()
        .map(|knob| (knob.name, knob.value))
        .collect();
    (
        fields,
        result.total_duration.filter(|_| result.status == "Ok"),
    )
}
