//! The provider's options, as a session's configuration has them.

use std::env;
use std::fs::File;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use kerntune_db::Db;
use kerntune_graph::Settings;

use crate::error::{Error, Result};

/// ONNX Runtime puts this before the name of each of our options.
const PREFIX: &str = "ep.kerntuneexecutionprovider.";
/// More threads than this are a slip of the finger.
const MOST_THREADS: usize = 4096;

/// What the process settles, where an option is left out.
#[derive(Default)]
pub(crate) struct Environment {
    db: Option<PathBuf>,
    claim: Option<String>,
    cores: usize,
}

impl Environment {
    pub(crate) fn of_process() -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        Self {
            db: variable("KERNTUNE_DB").map(PathBuf::from),
            claim: variable("KERNTUNE_CLAIM").map(|value| value.to_string_lossy().into_owned()),
            // ONNX Runtime's own default is a thread for each physical core.
            cores: num_cpus::get_physical(),
        }
    }
}

pub(crate) struct Options {
    pub(crate) settings: Settings,
    /// Whether to take every node that can be run, gain or not.
    pub(crate) claims_all: bool,
    pub(crate) warnings: Vec<String>,
}

impl Options {
    pub(crate) fn new(
        configuration: &[(String, String)],
        environment: &Environment,
    ) -> Result<Self> {
        let mut settings = Settings {
            threads: environment.cores,
            ..Settings::default()
        };
        let mut named_db = None;
        for (key, value) in configuration {
            let key = key.to_ascii_lowercase();
            let Some(name) = key.strip_prefix(PREFIX) else {
                continue;
            };
            match name {
                "db" => named_db = Some(value.as_str()),
                "threads" => settings.threads = threads(value)?.unwrap_or(environment.cores),
                "strict" => settings.strict = switch(name, value)?,
                "misses" if value.is_empty() => {}
                "misses" => settings.misses = Some(PathBuf::from(value)),
                "winograd" => settings.winograd = switch(name, value)?,
                _ => {
                    return Err(Error::invalid(format_args!(
                        "there is no option `{name}`; the options are db, threads, strict, misses and winograd"
                    )));
                }
            }
        }
        let claims_all = match environment.claim.as_deref() {
            None => false,
            Some("all") => true,
            Some(other) => {
                return Err(Error::invalid(format_args!(
                    "KERNTUNE_CLAIM is `{other}`; write all, or unset it"
                )));
            }
        };
        let mut warnings = Vec::new();
        settings.database = database(named_db, environment, &mut warnings)?.map(Arc::new);
        settings.misses = settings.misses.as_deref().map(misses).transpose()?;
        Ok(Self {
            settings,
            claims_all,
            warnings,
        })
    }
}

/// Zero stands for the default, as it does in ONNX Runtime.
fn threads(value: &str) -> Result<Option<usize>> {
    match value.trim().parse() {
        Ok(0) => Ok(None),
        Ok(threads @ ..=MOST_THREADS) => Ok(Some(threads)),
        _ => Err(Error::invalid(format_args!(
            "the option `threads` is `{value}`; write a whole number up to {MOST_THREADS}"
        ))),
    }
}

fn switch(name: &str, value: &str) -> Result<bool> {
    match value.trim().to_ascii_lowercase().as_str() {
        "1" | "true" => Ok(true),
        "0" | "false" => Ok(false),
        _ => Err(Error::invalid(format_args!(
            "the option `{name}` is `{value}`; write 1 or 0"
        ))),
    }
}

fn database(
    named: Option<&str>,
    environment: &Environment,
    warnings: &mut Vec<String>,
) -> Result<Option<Db>> {
    let path = match named {
        Some(name) if name.eq_ignore_ascii_case("none") => return Ok(None),
        Some("") => {
            return Err(Error::invalid(
                "the option `db` is empty; write a file's name, or none",
            ));
        }
        Some(name) => Path::new(name),
        None => environment
            .db
            .as_deref()
            .unwrap_or(Path::new("kerntune.ron")),
    };
    // Where it can't be told, opening says why.
    if path.try_exists().is_ok_and(|exists| !exists) {
        let absent = format!("there is no database at {}", path.display());
        if named.is_some() {
            return Err(Error::invalid(absent));
        }
        warnings.extend(
            (environment.db.is_some()).then(|| format!("{absent}, which KERNTUNE_DB names")),
        );
        return Ok(None);
    }
    let db = Db::open(path).map_err(Error::invalid)?;
    if let [first, ..] = db.damage() {
        warnings.push(format!(
            "{}: skipped {first}; `kerntune db verify` names each such line",
            path.display()
        ));
    }
    Ok(Some(db))
}

/// Fails now if the file can't be written. The program may change its folder before the first miss.
fn misses(path: &Path) -> Result<PathBuf> {
    let opened = File::options().append(true).create(true).open(path);
    opened.and_then(|_| path::absolute(path)).map_err(|cause| {
        Error::invalid(format_args!(
            "cannot write the misses to {}: {cause}",
            path.display()
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(pairs: &[(&str, &str)], db: Option<PathBuf>) -> Result<Options> {
        let mut configuration = vec![("ep.other.speed".to_owned(), "high".to_owned())];
        configuration.extend(
            pairs
                .iter()
                .map(|(key, value)| (format!("{PREFIX}{key}"), (*value).to_owned())),
        );
        Options::new(
            &configuration,
            &Environment {
                db,
                claim: None,
                cores: 6,
            },
        )
    }

    #[test]
    fn options_are_read_as_python_and_c_write_them() {
        let given = [
            ("threads", "2"),
            ("Strict", "True"),
            ("winograd", "0"),
            ("db", "None"),
        ];
        let Settings {
            threads,
            strict,
            winograd,
            ..
        } = options(&given, None).unwrap().settings;
        assert_eq!((threads, strict, winograd), (2, true, false));
        let Settings {
            threads,
            strict,
            winograd,
            ..
        } = options(&[("threads", "0")], None).unwrap().settings;
        assert_eq!((threads, strict, winograd), (6, false, true));
    }

    #[test]
    fn only_a_database_that_the_option_names_must_exist() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("absent.ron");
        let error = options(&[("db", path.to_str().unwrap())], None)
            .err()
            .unwrap();
        assert!(error.message.contains("there is no database at"), "{error}");
        let lenient = options(&[], Some(path.clone())).unwrap();
        assert!(lenient.settings.database.is_none() && lenient.warnings[0].contains("KERNTUNE_DB"));
        std::fs::write(&path, "").unwrap();
        assert!(
            options(&[], Some(path))
                .unwrap()
                .settings
                .database
                .is_some()
        );
    }
}
