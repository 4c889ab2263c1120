//! Notices a build that leaves an old program in place, as make does when only a variable has changed.

use std::collections::HashMap;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::mentions::{self, Kind, MAKEFILES};
use super::placeholders::{EXE, Filling, placeholders};
use super::sources::tool_name;
use super::template::Template;

/// The tools that go by the dates of files alone.
const MAKES: [&str; 5] = ["make", "gmake", "nmake", "mingw32-make", "ninja"];
/// Words with which a build starts afresh.
const FORCES: [&str; 6] = [
    "--always-make",
    "--clean-first",
    "clean",
    "distclean",
    "rm",
    "touch",
];

pub(super) const ADVICE: &str = "make builds nothing again when only a variable has changed. \
    Write `make -B`, or give each schedule's files a name or a folder of their own";

/// Whether a build, or a script that it names, calls make and doesn't force it.
pub(super) fn goes_by_dates(build: &Template) -> bool {
    let mut text = build.words().collect::<Vec<_>>().join(" ");
    for script in build.words().map(Path::new).filter(|path| {
        Kind::of(path) == Kind::Script && !MAKES.iter().any(|make| path.ends_with(make))
    }) {
        text += &format!("\n{}", mentions::text(script));
    }
    let tokens: Vec<&str> = mentions::lines(&text).flat_map(mentions::tokens).collect();
    let is_always = |token: &str| {
        (token.strip_prefix('-'))
            .is_some_and(|flags| flags.contains('B') && flags.len() <= 5 && !flags.starts_with('D'))
    };
    tokens.iter().any(|token| MAKES.contains(&tool_name(token)))
        && !tokens
            .iter()
            .any(|token| FORCES.contains(token) || is_always(token))
}

/// A build with only the variables that make's own rules or a makefile read. After a change of
/// any other, such as `OMP_NUM_THREADS`, it may rightly have nothing to do.
pub(super) fn as_make_sees_it(build: &Template) -> Template {
    let folders = build
        .words()
        .map(|word| word.trim_start_matches("-C"))
        .chain([""]);
    let paths = folders.flat_map(|folder| MAKEFILES.map(|name| Path::new(folder).join(name)));
    let named = build
        .words()
        .map(PathBuf::from)
        .filter(|path| Kind::of(path) == Kind::Makefile);
    let makefiles: String = paths
        .chain(named)
        .map(|path| mentions::text(&path))
        .collect();
    let is_read = |name: &str| {
        let uses = [format!("$({name})"), format!("${{{name}}}")];
        name.ends_with("FLAGS")
            || ["CC", "CXX", "FC", "LDLIBS"].contains(&name)
            || uses.iter().any(|own| makefiles.contains(own))
    };
    let mut seen = build.clone();
    Arc::make_mut(&mut seen.environment)
        .variables
        .retain(|name, _| is_read(name));
    seen
}

/// Whether a build's output has the words of make or ninja for having done nothing.
pub(super) fn says_it_is_done(shown: &str) -> bool {
    let words = ["is up to date", "Nothing to be done", "no work to do"];
    words.iter().any(|words| shown.contains(words))
}

/// Whether the recipes that make echoed compile a source, and link no object file that they didn't.
pub(super) fn has_compiled(shown: &str) -> bool {
    let output = shown.split("\n  | ").skip(1);
    let tokens: Vec<&str> = output.flat_map(mentions::tokens).collect();
    tokens
        .iter()
        .any(|token| Kind::of(token.as_ref()) == Kind::Compiled)
        && (tokens.contains(&"-c") || !tokens.iter().any(|token| token.ends_with(".o")))
}

pub(super) fn is_binary(path: &Path) -> bool {
    mentions::start(path, 1024).contains(&0)
}

/// Whether each knob and key that the build takes is in the name of a file or a folder that is
/// there, as with `make bench_{tile}`. Such a build may well find its work done.
pub(super) fn has_own_files(build: &Template, run: &Template, filling: Filling) -> bool {
    let parts = build
        .words()
        .chain(run.words())
        .flat_map(|word| word.split([' ', '=', ';']));
    let is_product =
        |path: &String| Path::new(path).exists() && Kind::of(path.as_ref()) != Kind::Compiled;
    let paths = parts.filter(|part| filling.words(part).iter().any(is_product));
    let named: Vec<&str> = paths.flat_map(placeholders).collect();
    build
        .placeholders()
        .all(|name| name == EXE || named.contains(&name))
}

/// What distinct builds have made. make may link anew each time, and still from old object files.
#[derive(Default)]
pub(super) struct Products {
    /// Each product's digest after the first build that left it. `{exe}` has the empty path.
    digests: HashMap<PathBuf, u64>,
    builds: usize,
    /// Whether a later build has made something else, or has compiled anew: a flag may have no effect.
    has_varied: bool,
}

impl Products {
    pub(super) fn has_varied(&self) -> bool {
        self.has_varied
    }

    /// Takes in one build's `{exe}`, the files that the run names, those that it wrote, and its output.
    pub(super) fn add(&mut self, exe: &Path, named: &[PathBuf], written: &[&PathBuf], shown: &str) {
        self.has_varied |= self.builds > 0 && has_compiled(shown);
        let files =
            (written.iter().copied()).filter(|path| named.contains(path) || is_binary(path));
        let files = files.chain(
            named
                .iter()
                .filter(|path| path.is_relative() && is_binary(path)),
        );
        let files = files
            .filter(|path| *path != exe)
            .map(|path| (&**path, &**path));
        for (name, path) in files.chain([(Path::new(""), exe)]) {
            let Ok(bytes) = fs::read(path) else { continue };
            let mut hasher = DefaultHasher::new();
            hasher.write(&bytes);
            let known = self.digests.insert(name.to_owned(), hasher.finish());
            self.has_varied |= self.builds > 0 && known != Some(hasher.finish());
        }
        self.builds += 1;
    }

    /// How many builds there were, if there were several and all made the same.
    pub(super) fn all_alike(&self) -> Option<usize> {
        (self.builds > 1 && !self.has_varied && !self.digests.is_empty()).then_some(self.builds)
    }
}
