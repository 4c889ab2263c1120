//! A spec file in the place of the workloads, which is run in its own folder.

use std::env;
use std::path::{Path, PathBuf};

use kerntune_measure::program::Spec;

use crate::error::{At, Error, Result};
use crate::workloads::WorkloadArgs;

pub(crate) struct Job {
    file: PathBuf,
    /// The file's folder from anywhere, or the empty path if it is the working directory.
    pub(crate) folder: PathBuf,
    /// The same for the working directory, which it goes back to when dropped.
    pub(crate) caller: PathBuf,
}

fn is_job(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    // A workload line may end in a file's name too.
    (extension == "toml" || extension == "ron")
        && (path.exists() || !path.to_string_lossy().contains('='))
}

impl Job {
    /// Takes the job out of the workloads, if there is one.
    pub(crate) fn among(workloads: &mut WorkloadArgs) -> Result<Option<Self>> {
        let jobs = workloads
            .sources
            .extract_if(.., |source| is_job(source.as_ref()));
        let file = match &jobs.collect::<Vec<_>>()[..] {
            [] => return Ok(None),
            [file] => PathBuf::from(file),
            _ => return Err(Error::new("give one job at a time")),
        };
        let folder = Path::new(".").join(file.parent().unwrap_or(&file));
        let folders = (
            folder.canonicalize().at(file.display())?,
            Path::new(".").canonicalize()?,
        );
        let (folder, caller) = Some(folders).filter(|(a, b)| a != b).unwrap_or_default();
        Ok(Some(Self {
            file,
            folder,
            caller,
        }))
    }

    /// A path that the user typed, as it is from the job's folder.
    fn typed(&self, path: &Path) -> PathBuf {
        self.caller.join(path)
    }

    /// Goes to the folder, and gives the file's spec under the flags. Workloads that were typed
    /// beside it take the place of its own, and with neither, the rule has the file's name.
    pub(crate) fn enter(&self, mut flags: Spec, workloads: &mut WorkloadArgs) -> Result<Spec> {
        let paths = [&mut flags.sources, &mut flags.priors, &mut workloads.skip]
            .into_iter()
            .flatten();
        paths
            .chain(&mut flags.log)
            .for_each(|path| *path = self.typed(path));
        for source in workloads
            .sources
            .iter_mut()
            .filter(|source| Path::new(source).exists())
        {
            *source = self.typed(source.as_ref()).into();
        }
        if self.folder != self.caller {
            env::set_current_dir(&self.folder).at(self.folder.display())?;
        }
        let mut spec = Spec::read(self.folder.join(self.file.file_name().unwrap_or_default()))?;
        spec.log = spec.log.take().map(|log| self.folder.join(log));
        if workloads.sources.is_empty() {
            workloads.sources = spec.workloads.iter().map(Into::into).collect();
        }
        if workloads.sources.is_empty() {
            let name = self.file.file_stem().unwrap_or_default().to_string_lossy();
            workloads.sources.push(
                name.replace(|letter: char| !letter.is_alphanumeric(), "_")
                    .into(),
            );
        }
        Ok(spec.overridden_by(flags))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // A host goes on after the command. This fails only if its folder is gone, or was never left.
        let _ = env::set_current_dir(&self.caller);
    }
}
