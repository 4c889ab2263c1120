//! A `.npy` or `.npz` file gives as many elements as its shape has, or an error.
//!
//! The first line is the header, and the rest the data. After a zero byte come triples of a
//! position and a byte, which damage the encoded file.

#![no_main]

use std::io::{Cursor, Write};
use std::sync::LazyLock;

use kerntune_graph::internal::{Declared, ElementType};
use kerntune_measure::internal::Inputs;
use kerntune_space::Dtype;
use tempfile::NamedTempFile;
use zip::write::{SimpleFileOptions, ZipWriter};

#[allow(dead_code, unexpected_cfgs, reason = "it is private to another crate")]
#[path = "../../measure/src/npy.rs"]
mod npy;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

fn encoded(text: &[u8]) -> Vec<u8> {
    let header = text.split_inclusive(|&byte| byte == b'\n').next();
    let length = header.unwrap_or_default().len() as u16;
    [b"\x93NUMPY\x01\x00", &length.to_le_bytes()[..], text].concat()
}

fn zipped(npy: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default();
    archive.start_file("x.npy", options).unwrap();
    archive.write_all(npy).unwrap();
    archive.finish().unwrap().into_inner()
}

fn count(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let damage = bytes.get(text.len() + 1..).unwrap_or_default();
    let mut file = match bytes.len() % 4 {
        0 => zipped(&encoded(text)),
        _ => encoded(text),
    };
    for &[low, high, byte] in damage.as_chunks().0 {
        let at = usize::from(u16::from_le_bytes([low, high])) % file.len();
        file[at] = byte;
    }

    if let Ok(array) = npy::Npy::new(&file[..]) {
        let shape = array.shape();
        if let Ok(Some((numbers, _))) = array.numbers() {
            assert_eq!(numbers.len(), count(&shape));
        }
        for dtype in [Dtype::F16, Dtype::Bf16, Dtype::U8] {
            let _ = npy::Npy::new(&file[..]).unwrap().read(dtype, &shape);
        }
    }

    std::fs::write(FILE.path(), file).unwrap();
    let input = Declared {
        name: "x".into(),
        element: ElementType::F32,
        shape: None,
    };
    for array in Inputs::File(FILE.path())
        .arrays("model".as_ref(), &[input])
        .unwrap_or_default()
    {
        assert_eq!(array.bytes.len(), 4 * count(&array.shape));
    }
});
