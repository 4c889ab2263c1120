//! Tensors in NumPy's `.npy` files. NumPy has no `bf16`, so that travels as `f32`.

use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read, Write};
use std::path::Path;

use kerntune_kernels::bf16;
use kerntune_kernels::internal::Tensor;
use kerntune_space::Dtype;
use npyz::{
    AutoSerialize, DType, Deserialize, NpyFile, NpyHeader, Order, WriteOptions, WriterBuilder,
};

/// The header of a plain array takes a few hundred bytes at most.
const MOST_HEADER_BYTES: u64 = 4096;
/// Its brackets are those of a dictionary and a shape. Deep nesting would stall the parser.
const MOST_BRACKETS: usize = 4;

/// Why a tensor could not be read or written. It leaves the file's name to the caller.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NpyError {
    /// What the system said.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is no plain array, or not the one that is needed.
    #[error("{0}")]
    Contents(String),
}

impl NpyError {
    fn new(cause: impl ToString) -> Self {
        Self::Contents(cause.to_string())
    }
}

type Result<T> = std::result::Result<T, NpyError>;

/// An open file whose header has been read.
pub(crate) struct Npy(NpyFile<Box<dyn Read>>);

impl Npy {
    /// Reads the header.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let mut start = Vec::new();
        (&mut file)
            .take(MOST_HEADER_BYTES)
            .read_to_end(&mut start)?;
        if !start.starts_with(b"\x93NUMPY") {
            return Err(NpyError::new("not a .npy file; write one with numpy.save"));
        }
        let text = start.iter().skip(12).take_while(|&&byte| byte != b'\n');
        if text.filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
            return Err(NpyError::new("not a plain array of numbers"));
        }
        let mut start = Cursor::new(start);
        let header = NpyHeader::from_reader(&mut start)
            .map_err(|_| NpyError::new("the .npy header is cut or damaged"))?;
        Ok(Self(NpyFile::with_header(
            header,
            Box::new(start.chain(file)),
        )))
    }

    pub(crate) fn has_shape(&self, shape: &[usize]) -> bool {
        self.0
            .shape()
            .iter()
            .copied()
            .eq(shape.iter().map(|&extent| extent as u64))
    }

    /// The elements in row-major order, if the file has this type and shape.
    pub(crate) fn read(self, dtype: Dtype, shape: &[usize]) -> Result<Tensor> {
        let (wanted, found) = (numpy_name(dtype), self.type_name());
        if found != wanted {
            return Err(NpyError::new(format_args!(
                "it holds {found}, and the workload needs {wanted}"
            )));
        }
        if !self.has_shape(shape) {
            let found = self.0.shape();
            return Err(NpyError::new(format_args!(
                "its shape is {found:?}, and the workload needs {shape:?}"
            )));
        }
        Ok(match dtype {
            Dtype::F16 => Tensor::F16(self.elements()?),
            Dtype::Bf16 => Tensor::Bf16(self.elements()?.into_iter().map(bf16::from_f32).collect()),
            Dtype::I8 => Tensor::I8(self.elements()?),
            Dtype::U8 => Tensor::U8(self.elements()?),
            Dtype::I32 => Tensor::I32(self.elements()?),
            _ => Tensor::F32(self.elements()?),
        })
    }

    fn type_name(&self) -> String {
        let DType::Plain(plain) = self.0.dtype() else {
            return "records".to_owned();
        };
        let bits = plain.size_field().saturating_mul(8);
        match plain.type_char().to_str() {
            "f" => format!("float{bits}"),
            "i" => format!("int{bits}"),
            "u" => format!("uint{bits}"),
            _ => plain.to_string(),
        }
    }

    fn elements<T: Deserialize + Copy>(self) -> Result<Vec<T>> {
        let header = self.0.header().clone();
        let stored: Vec<T> = self.0.into_vec().map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => NpyError::new("the file is truncated"),
            _ => error.into(),
        })?;
        if header.order() == Order::C {
            return Ok(stored);
        }
        let place = |flat: u64| {
            let axes = header.shape().iter().zip(header.strides()).rev();
            axes.fold((flat, 0), |(rest, place), (extent, stride)| {
                (rest / extent, place + rest % extent * stride)
            })
            .1
        };
        Ok((0..header.len())
            .map(|flat| stored[place(flat) as usize])
            .collect())
    }
}

fn numpy_name(dtype: Dtype) -> &'static str {
    match dtype {
        Dtype::F16 => "float16",
        Dtype::I8 => "int8",
        Dtype::U8 => "uint8",
        Dtype::I32 => "int32",
        _ => "float32",
    }
}

/// Writes a tensor of this shape.
pub(crate) fn write(file: impl Write, tensor: &Tensor, shape: &[usize]) -> Result<()> {
    fn save<T: AutoSerialize>(
        file: impl Write,
        shape: &[usize],
        elements: impl Iterator<Item = T>,
    ) -> Result<()> {
        let shape: Vec<u64> = shape.iter().map(|&extent| extent as u64).collect();
        let mut writer = WriteOptions::new()
            .default_dtype()
            .shape(&shape)
            .writer(file)
            .begin_nd()?;
        writer.extend(elements)?;
        Ok(writer.finish()?)
    }
    match tensor {
        Tensor::F32(elements) => save(file, shape, elements.iter().copied()),
        Tensor::F16(elements) => save(file, shape, elements.iter().copied()),
        Tensor::Bf16(elements) => {
            save(file, shape, elements.iter().map(|element| element.to_f32()))
        }
        Tensor::I8(elements) => save(file, shape, elements.iter().copied()),
        Tensor::U8(elements) => save(file, shape, elements.iter().copied()),
        Tensor::I64(elements) => save(file, shape, elements.iter().copied()),
        _ => Err(NpyError::new("the result has a type that can't be saved")),
    }
}
