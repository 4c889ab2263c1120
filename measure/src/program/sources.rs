//! The files whose change makes a program's records stale.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use kerntune_space::{Space, Workload};

use super::mentions::{self, Kind, MAKEFILES};
use super::placeholders::{Filling, placeholders};
use super::template::Template;

/// A file that a build names is no source if it has one of these extensions.
const OUTPUT_EXTENSIONS: [&str; 4] = ["exe", "log", "o", "out"];
const INTERPRETERS: [&str; 10] = [
    "sh", "bash", "dash", "zsh", "python", "perl", "ruby", "node", "julia", "lua",
];
/// The most values of a knob that are tried in the name of a source file.
const MOST_VARIANTS: usize = 64;
/// The most files that are searched for the names of others.
const MOST_SEARCHED: usize = 4096;

/// The files and folders that the commands themselves name.
#[derive(Default, PartialEq)]
pub(super) struct Named {
    /// Each file, and whether it is known to be a script.
    files: BTreeSet<(PathBuf, bool)>,
    /// Where headers may be, and a makefile if the commands use one.
    folders: BTreeSet<PathBuf>,
    written: BTreeSet<PathBuf>,
    uses_make: bool,
    uses_cmake: bool,
}

impl Named {
    /// The commands are a build, if there is one, and then a run or a reference.
    pub(super) fn by<'c>(
        commands: impl Iterator<Item = &'c Template>,
        workload: &Workload,
        space: &Space,
    ) -> Self {
        let (mut named, mut has_build) = (Self::default(), false);
        for command in commands {
            for words in variants(command, workload, space) {
                named.read(&words, command.is_build(), has_build);
            }
            let environment = &command.environment;
            let results = environment.result.iter().map(Path::new);
            named.written.extend(
                environment
                    .places()
                    .map(PathBuf::as_path)
                    .chain(results)
                    .map(tidy),
            );
            named.files.extend(
                environment
                    .configs
                    .iter()
                    .map(|config| (tidy(&config.template), false)),
            );
            has_build |= command.is_build();
        }
        named
    }

    fn read(&mut self, words: &[String], is_build: bool, follows_build: bool) {
        // A word may be a path with spaces, or the script of `sh -c`.
        let line = words.join(" ");
        let whole: Vec<&str> = words.iter().map(String::as_str).collect();
        for tokens in [mentions::tokens(&line), whole] {
            self.note_tools(&tokens);
            for (place, &token) in tokens.iter().enumerate() {
                let path = tidy(token.as_ref());
                if !path.is_file() || is_installed(&path, place) {
                    continue;
                }
                let tool = tokens[..place].iter().rfind(|word| !word.starts_with('-'));
                let is_script = tool.is_some_and(|tool| is_interpreter(tool));
                let is_code = is_script || Kind::of(&path) != Kind::Other;
                let is_program = place == 0 || is_executable(&path);
                let is_output =
                    (OUTPUT_EXTENSIONS.iter()).any(|own| path.extension() == Some(own.as_ref()));
                // Of what a run names, data may be huge or an output, and the program a build's.
                if is_code
                    || (is_build && !is_output)
                    || (is_program && !is_build && !follows_build)
                {
                    self.files.insert((path, is_script));
                } else if is_program {
                    self.written.insert(path);
                }
            }
        }
    }

    /// Notes what a line writes, what its tools read, where it looks for headers, and whether it calls make.
    fn note_tools(&mut self, tokens: &[&str]) {
        let implied = mentions::implied(tokens).into_iter();
        let implied = implied.filter(|path| path.is_file());
        self.files.extend(implied.map(|path| (path, false)));
        let written = mentions::written(tokens).into_iter();
        let written = written.map(|name| tidy(name.as_ref()));
        self.written.extend(written.filter(|path| path.is_file()));
        for (place, token) in tokens.iter().enumerate() {
            let flags = ["-I", "-iquote", "-isystem", "-C", "--directory", "-S", "cd"];
            let folder = match flags.iter().find_map(|flag| token.strip_prefix(flag)) {
                Some("") => tokens.get(place + 1).copied(),
                joined => joined,
            };
            let folder = folder.map(|folder| tidy(folder.as_ref()));
            self.folders
                .extend(folder.filter(|folder| folder.is_dir() && !is_installed(folder, 0)));
            self.uses_make |= ["make", "gmake"].contains(&tool_name(token));
            self.uses_cmake |= tool_name(token) == "cmake";
        }
    }

    /// These files, and all that they lead to, less what the commands seem to write.
    pub(super) fn sources(&self) -> BTreeSet<PathBuf> {
        let mut named = Self {
            files: self.files.clone(),
            folders: self.folders.clone(),
            written: self.written.clone(),
            ..*self
        };
        named.folders.insert(PathBuf::new());
        let (mut searched, mut included) = (HashSet::new(), BTreeSet::new());
        // A script may name a folder of headers after a file that includes one has been read.
        loop {
            let found = named.found(&included);
            named
                .files
                .extend(found.into_iter().map(|path| (path, false)));
            let new = named
                .files
                .iter()
                .filter(|(path, _)| searched.insert(path.clone()));
            let new: Vec<_> = new.cloned().collect();
            if new.is_empty() || searched.len() > MOST_SEARCHED {
                break;
            }
            for (path, is_script) in new {
                named.search(&path, is_script, &mut included);
            }
        }
        let files = named.files.into_iter().map(|(path, _)| path);
        files.filter(|path| !named.written.contains(path)).collect()
    }

    /// The makefiles and the included files that are in the known folders.
    fn found(&self, included: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for folder in &self.folders {
            let mut makefiles = MAKEFILES.iter().map(|name| folder.join(name));
            // CMake writes the makefiles of its own folder.
            if self.uses_make && !folder.join("CMakeCache.txt").exists() {
                found.extend(makefiles.rfind(|path| path.is_file()));
            }
            found.extend(self.uses_cmake.then(|| folder.join("CMakeLists.txt")));
            found.extend(included.iter().map(|name| tidy(&folder.join(name))));
        }
        found.retain(|path| path.is_file() && !is_installed(path, 0));
        found
    }

    /// Takes in what a file leads to. Names that may be in any of the folders go to `included`.
    fn search(&mut self, path: &Path, is_script: bool, included: &mut BTreeSet<PathBuf>) {
        let kind = match Kind::of(path) {
            Kind::Other if is_script => Kind::Script,
            Kind::Other => return,
            kind => kind,
        };
        let (text, folder) = (mentions::text(path), path.parent().unwrap_or(Path::new("")));
        let mut names = Vec::new();
        if kind == Kind::Compiled {
            names.extend(text.lines().flat_map(mentions::included));
            included.extend(names.iter().cloned());
        }
        for line in mentions::lines(&text).filter(|_| kind != Kind::Compiled) {
            let tokens = mentions::tokens(line);
            self.note_tools(&tokens);
            // A module that `-m` runs imports from the working directory.
            included.extend(mentions::imported(&tokens));
            names.extend(mentions::imported(&tokens));
            // What follows a variable, as in `$(dirname $0)/k.c`, is most often beside the file.
            let relative = tokens.iter().map(|token| match token.strip_prefix('$') {
                Some(rest) => rest.split_once('/').unwrap_or_default().1,
                None => token.trim_start_matches('/'),
            });
            for name in relative.chain(tokens.iter().copied()) {
                let objects = name.strip_suffix(".o").filter(|_| kind == Kind::Makefile);
                let stems = objects
                    .into_iter()
                    .flat_map(|stem| ["c", "cc", "cpp", "cu"].map(|own| format!("{stem}.{own}")));
                let named = stems.chain([name.to_owned()]).map(PathBuf::from);
                let named = named.flat_map(|name| [tidy(&folder.join(&name)), tidy(&name)]);
                let named = named.filter(|path| !is_installed(path, 0) && path.is_file());
                self.files.extend(
                    named
                        .filter(|path| Kind::of(path) != Kind::Other)
                        .map(|path| (path, false)),
                );
            }
            if kind == Kind::Makefile
                && line
                    .split_once(':')
                    .is_some_and(|(_, needs)| !needs.contains(".h"))
            {
                self.written.extend(
                    mentions::targets(line)
                        .iter()
                        .map(|name| tidy(&folder.join(name))),
                );
            }
        }
        // The modules of `a.rs` are in `a/`.
        let folders = [folder, &path.with_extension("")];
        let beside = (names.iter()).flat_map(|name| folders.map(|folder| tidy(&folder.join(name))));
        let beside = beside.filter(|path| path.is_file() && !is_installed(path, 0));
        self.files.extend(beside.map(|path| (path, false)));
    }
}

/// A command's words for the default schedule, and for each value of a knob that may choose a file.
fn variants(command: &Template, workload: &Workload, space: &Space) -> Vec<Vec<String>> {
    let default = space.default_schedule();
    let mut schedules = vec![default.clone()];
    for word in command.words() {
        let is_path = |text: &str| text.replace("...}", "").contains(['.', '/']);
        for name in placeholders(word) {
            let knob = space.knobs().iter().find(|knob| knob.name() == name);
            let values = knob
                .into_iter()
                .flat_map(|knob| knob.values().iter().take(MOST_VARIANTS));
            let values =
                values.filter(|value| is_path(word) || value.as_str().is_some_and(is_path));
            schedules.extend(values.map(|value| default.clone().with(name, value)));
        }
    }
    let fill = |schedule| command.fill(Filling::new(workload, schedule)).words;
    schedules.iter().map(fill).collect()
}

/// The path without `./`, and with `..` resolved, so that a file has one name.
pub(super) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() && !tidy.is_symlink() => {
                tidy.pop();
            }
            _ => tidy.push(part),
        }
    }
    tidy
}

/// Whether a path is a tool's or the system's, and no part of the user's program. `place` is its
/// place in a command: an argument that is no executable belongs to the program wherever it is.
fn is_installed(path: &Path, place: usize) -> bool {
    let is_in_project = || {
        std::env::current_dir().is_ok_and(|here| here.parent().is_some() && path.starts_with(here))
    };
    let is_systems = [
        "/usr", "/bin", "/sbin", "/opt", "/lib", "/nix", "/etc", "/proc", "/sys",
    ];
    let is_systems = is_systems.iter().any(|folder| path.starts_with(folder));
    let is_tool = path.parent().is_some_and(|folder| folder.ends_with("bin"))
        && (is_interpreter(&path.to_string_lossy()) || (path.is_absolute() && !is_in_project()));
    is_tool || (is_systems && (place == 0 || is_executable(path)) && !is_in_project())
}

pub(super) fn tool_name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    name.strip_suffix(".exe").unwrap_or(name)
}

fn is_interpreter(word: &str) -> bool {
    let name =
        tool_name(word).trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    INTERPRETERS.contains(&name)
}

/// By the first bytes of ELF, Mach-O and PE files.
fn is_executable(path: &Path) -> bool {
    let start = mentions::start(path, 4);
    [
        &b"\x7fELF"[..],
        b"\xcf\xfa\xed\xfe",
        b"\xca\xfe\xba\xbe",
        b"MZ\x90",
    ]
    .iter()
    .any(|magic| start.starts_with(magic))
}
