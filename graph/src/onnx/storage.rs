//! Where an ONNX model keeps a tensor's data: in the model's file, or in another beside it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rten_onnx::protobuf::varint::read_varint;

use super::source::Bytes;
use crate::constant::Storage;
use crate::error::ModelError;

/// The model's own file. It stays open, so that weights come from the file whose graph was read.
pub(super) struct ModelFile {
    path: PathBuf,
    file: Mutex<File>,
    /// The folder that the path names.
    folder: PathBuf,
    /// The folder that the model is really in. A hub's cache links a model and its weights into one.
    real_folder: PathBuf,
}

impl ModelFile {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = open_regular(path)?;
        let parent = |path: PathBuf| path.parent().unwrap_or(&path).to_owned();
        Ok(Self {
            path: path.into(),
            file: Mutex::new(file),
            folder: parent(std::path::absolute(path)?).canonicalize()?,
            real_folder: parent(path.canonicalize()?),
        })
    }

    /// Another handle, which shares the file's position.
    pub(super) fn handle(&self) -> io::Result<File> {
        self.file
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .try_clone()
    }

    /// The real path of a file of weights, or `None` if its name or a link leads out of the model's folder.
    fn locate(&self, location: &Path) -> io::Result<Option<PathBuf>> {
        let is_below = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !location.components().all(is_below) {
            return Ok(None);
        }
        let real = self.folder.join(location).canonicalize()?;
        Ok((real.starts_with(&self.folder) || real.starts_with(&self.real_folder)).then_some(real))
    }
}

/// Opening a pipe would wait for ever, and neither it nor a device can be sought in.
fn open_regular(path: &Path) -> io::Result<File> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    File::open(path)
}

/// Appends a stretch of a file. Memory is taken only once the file is known to hold that much.
fn append(mut file: &File, start: u64, length: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
    if start.saturating_add(length) > file.metadata()?.len() {
        return Err(io::Error::other("the file ends before the data does"));
    }
    bytes.try_reserve_exact(usize::try_from(length).unwrap_or(usize::MAX))?;
    file.seek(SeekFrom::Start(start))?;
    file.take(length).read_to_end(bytes).map(drop)
}

/// Data in the tensor's own message.
pub(super) struct Embedded {
    pub(super) model: Arc<ModelFile>,
    pub(super) name: String,
    /// A list may come in any number of parts.
    pub(super) parts: Vec<Bytes>,
    /// Whether each element is a varint, as in the lists of integers. These hold 16-bit floats too.
    pub(super) is_varints: bool,
}

impl Storage for Embedded {
    fn read(&self, width: usize, _: usize) -> Result<Vec<u8>, ModelError> {
        let file = self
            .model
            .file
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let mut bytes = Vec::new();
        for part in &self.parts {
            match part {
                Bytes::Read(part) => bytes.extend(part),
                Bytes::InFile(part) => append(&file, part.start, part.end - part.start, &mut bytes)
                    .map_err(|cause| ModelError::Io {
                        path: self.model.path.clone(),
                        cause,
                    })?,
            }
        }
        if !self.is_varints {
            return Ok(bytes);
        }
        let (mut rest, mut elements) = (&bytes[..], Vec::new());
        while !rest.is_empty() {
            let value = read_varint(&mut rest).map_err(|_| ModelError::Constant {
                name: self.name.clone(),
                cause: "has a damaged list of integers".into(),
            })?;
            elements.extend(&value.to_le_bytes()[..width]);
        }
        Ok(elements)
    }
}

/// Data in another file.
pub(super) struct External {
    pub(super) model: Arc<ModelFile>,
    pub(super) name: String,
    /// The keys and values of the tensor's `external_data`.
    pub(super) entries: Vec<(String, String)>,
}

impl Storage for External {
    fn read(&self, _: usize, length: usize) -> Result<Vec<u8>, ModelError> {
        let fault = |cause: String| ModelError::Constant {
            name: self.name.clone(),
            cause,
        };
        let entry = |key: &str| {
            self.entries
                .iter()
                .rfind(|entry| entry.0 == key)
                .map(|entry| &entry.1)
        };
        let number = |key: &str, default: u64| {
            entry(key).map_or(Ok(default), |text| {
                text.parse()
                    .map_err(|_| fault(format!("has the {key} `{text}`")))
            })
        };
        let location = entry("location").ok_or_else(|| fault("names no file".into()))?;
        let (offset, stated) = (number("offset", 0)?, number("length", 0)?);
        if stated != 0 && stated != length as u64 {
            return Err(fault(format!(
                "has {stated} bytes of data, and its shape needs {length}"
            )));
        }
        let unreadable = |cause| ModelError::Io {
            path: self.model.path.with_file_name("").join(location),
            cause,
        };
        let real = (self.model.locate(Path::new(location)).map_err(unreadable)?)
            .ok_or_else(|| fault(format!("is in `{location}`, outside the model's folder")))?;
        let mut bytes = Vec::new();
        open_regular(&real)
            .and_then(|file| append(&file, offset, length as u64, &mut bytes))
            .map_err(unreadable)?;
        Ok(bytes)
    }
}
