//! The files that a text leads to: what it includes, imports or runs, and what it writes.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// How much of a file is searched.
const MOST_BYTES: u64 = 4 << 20;
/// What is compiled, and may have `#include` lines.
const COMPILED: [&str; 25] = [
    "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx", "inc", "inl", "cu", "cuh", "cl", "hip", "s",
    "f", "f90", "rs", "go", "zig", "ispc", "wgsl", "glsl", "comp", "metal",
];
const INTERPRETED: [&str; 14] = [
    "sh", "bash", "zsh", "py", "pl", "rb", "js", "mjs", "ts", "jl", "lua", "r", "awk", "ps1",
];
/// The words before the name of a file that a command writes.
const WRITERS: [&str; 4] = ["-o", "--output", ">", "tee"];
pub(super) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Compiled,
    Script,
    Makefile,
    Other,
}

impl Kind {
    pub(super) fn of(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let name = path.file_name().unwrap_or_default();
        if COMPILED.iter().any(|own| extension == *own) {
            Self::Compiled
        } else if extension == "mk"
            || name == "CMakeLists.txt"
            || MAKEFILES.iter().any(|own| name == *own)
        {
            Self::Makefile
        } else if INTERPRETED.iter().any(|own| extension == *own) || start(path, 2) == b"#!" {
            Self::Script
        } else {
            Self::Other
        }
    }
}

/// The first bytes of a regular file.
pub(super) fn start(path: &Path, length: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    if path.is_file() {
        // What can't be read leads nowhere.
        let _ = File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes));
    }
    bytes
}

pub(super) fn text(path: &Path) -> String {
    let text = String::from_utf8_lossy(&start(path, MOST_BYTES)).into_owned();
    text.replace('\u{feff}', "")
}

/// The lines of a script or a makefile, less its comments.
pub(super) fn lines(script: &str) -> impl Iterator<Item = &str> {
    script
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
}

/// The words of a line in any language, as far as they could be paths. `>` is one too.
pub(super) fn tokens(line: &str) -> Vec<&str> {
    let parts =
        line.split(|letter: char| letter.is_whitespace() || "=;\"'`(),:<|&[]{}@".contains(letter));
    let parts = parts.flat_map(|part| match part.rsplit_once('>') {
        Some((before, after)) => [before.trim_end_matches('>'), ">", after],
        None => [part, "", ""],
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// The names among a line's tokens that it seems to write.
pub(super) fn written<'t>(tokens: &[&'t str]) -> Vec<&'t str> {
    let has = |names: &[&str]| tokens.iter().any(|token| names.contains(token));
    if (has(&["open"]) && has(&["w", "wb"])) || has(&[".write_text", "configure_file"]) {
        return tokens.to_vec();
    }
    let after_writers = tokens.windows(2).filter(|pair| WRITERS.contains(&pair[0]));
    let copies = (0..tokens.len()).filter(|&at| ["cp", "mv", "ln"].contains(&tokens[at]));
    let into_folder = || tokens.iter().any(|token| Path::new(token).is_dir());
    let copies = copies.filter(|_| !into_folder()).filter_map(|at| {
        let mut names = tokens[at + 1..]
            .iter()
            .filter(|word| !word.starts_with('-'));
        names.nth(1)
    });
    after_writers
        .map(|pair| pair[1])
        .chain(copies.copied())
        .collect()
}

/// The targets of a line of a makefile.
pub(super) fn targets(line: &str) -> Vec<&str> {
    let rule = line
        .split_once(':')
        .filter(|(targets, _)| !targets.contains(['\t', '=']));
    rule.unwrap_or_default().0.split_whitespace().collect()
}

/// What a line of compiled code includes, as the names that the file may have.
pub(super) fn included(line: &str) -> Vec<PathBuf> {
    let line = line.trim_start_matches(['#', ' ', '\t']);
    if let Some(rest) = line.strip_prefix("include") {
        let name = rest.split(['"', '\'', '<', '>']).nth(1);
        return name.into_iter().map(PathBuf::from).collect();
    }
    match line.strip_suffix(';').map(tokens).as_deref() {
        Some([.., "mod", name]) => {
            vec![format!("{name}.rs").into(), format!("{name}/mod.rs").into()]
        }
        _ => Vec::new(),
    }
}

/// What a line of Python imports, as the names that the files may have.
pub(super) fn imported(tokens: &[&str]) -> Vec<PathBuf> {
    let modules: Vec<String> = match tokens {
        ["import", modules @ ..] => modules.iter().map(ToString::to_string).collect(),
        ["from", package, "import", names @ ..] => {
            let inner = names.iter().map(|name| format!("{package}.{name}"));
            inner.chain([package.to_string()]).collect()
        }
        _ => Vec::new(),
    };
    let paths = modules
        .iter()
        .map(|module| module.trim_start_matches('.').replace('.', "/"));
    let files = paths
        .filter(|path| !path.is_empty())
        .flat_map(|path| [format!("{path}.py"), format!("{path}/__init__.py")]);
    files.map(PathBuf::from).collect()
}

/// The files that a tool among a line's tokens may read without being given their paths.
pub(super) fn implied(tokens: &[&str]) -> Vec<PathBuf> {
    let has = |tool: &str| {
        let is_it = |name: &OsStr| name.to_string_lossy().starts_with(tool);
        (tokens.iter()).any(|token| Path::new(token).file_name().is_some_and(is_it))
    };
    let after = |flag| tokens.windows(2).filter(move |pair| pair[0] == flag);
    let mut names = Vec::new();
    for pair in after("-m").filter(|_| has("python")) {
        let path = pair[1].replace('.', "/");
        names.extend([".py", "/__init__.py", "/__main__.py"].map(|end| format!("{path}{end}")));
    }
    if has("cargo") {
        names.extend(["Cargo.toml", "build.rs", "src/lib.rs", "src/main.rs"].map(String::from));
        for (flag, folder) in [
            ("--bin", "src/bin"),
            ("--example", "examples"),
            ("--bench", "benches"),
        ] {
            for pair in after(flag) {
                names.extend([".rs", "/main.rs"].map(|end| format!("{folder}/{}{end}", pair[1])));
            }
        }
    }
    names.into_iter().map(PathBuf::from).collect()
}
