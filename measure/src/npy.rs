//! Tensors in NumPy's `.npy` files. NumPy has no `bf16`, so that travels as `f32`.

use std::fs::File;
use std::io::{self, BufReader, Chain, Cursor, ErrorKind, Read, Write};
use std::path::Path;

use kerntune_kernels::internal::Tensor;
use kerntune_kernels::{bf16, f16};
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
    pub(crate) fn new(cause: impl ToString) -> Self {
        Self::Contents(cause.to_string())
    }
}

type Result<T> = std::result::Result<T, NpyError>;

/// An open file whose header has been read.
pub(crate) struct Npy<R = BufReader<File>> {
    header: NpyHeader,
    data: Chain<Cursor<Vec<u8>>, R>,
}

impl Npy {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Self::new(BufReader::new(File::open(path)?))
    }
}

impl<R: Read> Npy<R> {
    /// Reads the header.
    pub(crate) fn new(mut file: R) -> Result<Self> {
        let mut start = Vec::new();
        (&mut file)
            .take(MOST_HEADER_BYTES)
            .read_to_end(&mut start)?;
        if !start.starts_with(b"\x93NUMPY") {
            return Err(NpyError::new("not a .npy file; write one with numpy.save"));
        }
        check_header(&start)?;
        let mut start = Cursor::new(start);
        let header = NpyHeader::from_reader(&mut start)
            .map_err(|_| NpyError::new("the .npy header is cut or damaged"))?;
        let data = start.chain(file);
        Ok(Self { header, data })
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        (self.header.shape().iter())
            .map(|&extent| extent as usize)
            .collect()
    }

    pub(crate) fn has_shape(&self, shape: &[usize]) -> bool {
        self.shape() == shape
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
            let found = self.shape();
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

    /// The elements in row-major order, and whether they are integers. There are none for a type
    /// or a number that `f64` doesn't hold.
    pub(crate) fn numbers(self) -> Result<Option<(Vec<f64>, bool)>> {
        fn widened<T: Deserialize + Copy + Into<f64>>(
            file: Npy<impl Read>,
        ) -> Result<Option<Vec<f64>>> {
            Ok(Some(
                file.elements::<T>()?.into_iter().map(T::into).collect(),
            ))
        }
        let exact =
            |number: i128| (number.abs() <= 1 << f64::MANTISSA_DIGITS).then_some(number as f64);
        let name = self.type_name();
        let numbers = match &*name {
            "float16" => widened::<f16>(self)?,
            "float32" => widened::<f32>(self)?,
            "float64" => widened::<f64>(self)?,
            "int8" => widened::<i8>(self)?,
            "int16" => widened::<i16>(self)?,
            "int32" => widened::<i32>(self)?,
            "uint8" => widened::<u8>(self)?,
            "uint16" => widened::<u16>(self)?,
            "uint32" => widened::<u32>(self)?,
            "int64" => self
                .elements::<i64>()?
                .into_iter()
                .map(|number| exact(number.into()))
                .collect(),
            "uint64" => self
                .elements::<u64>()?
                .into_iter()
                .map(|number| exact(number.into()))
                .collect(),
            _ => None,
        };
        Ok(numbers.map(|numbers| (numbers, name.contains("int"))))
    }

    pub(crate) fn type_name(&self) -> String {
        let DType::Plain(plain) = self.header.dtype() else {
            return "records".to_owned();
        };
        let bits = plain.size_field().saturating_mul(8);
        match plain.type_char().to_str() {
            "f" => format!("float{bits}"),
            "i" => format!("int{bits}"),
            "u" => format!("uint{bits}"),
            "b" => "bool".to_owned(),
            _ => plain.to_string(),
        }
    }

    fn elements<T: Deserialize + Copy>(self) -> Result<Vec<T>> {
        let file = NpyFile::with_header(self.header.clone(), self.data);
        let stored: Vec<T> = file.into_vec().map_err(truncated)?;
        Ok(match self.header.order() {
            Order::C => stored,
            Order::Fortran => places(&self.header).map(|place| stored[place]).collect(),
        })
    }

    /// The little-endian elements in row-major order, whatever their type.
    #[cfg(feature = "onnxruntime")]
    pub(crate) fn bytes(mut self) -> Result<Vec<u8>> {
        let DType::Plain(plain) = self.header.dtype() else {
            return Err(NpyError::new("not a plain array of numbers"));
        };
        let width = plain.size_field();
        let length = (self.header.shape().iter())
            .fold(width, |length, &extent| length.saturating_mul(extent));
        crate::memory::room_for(length.saturating_mul(2))
            .map_err(|lack| NpyError::new(format_args!("it needs {lack}")))?;
        let (width, mut stored) = (width as usize, vec![0; length as usize]);
        self.data.read_exact(&mut stored).map_err(truncated)?;
        // An archive checks its sum only at the end of an entry.
        let _ = self.data.read(&mut [0])?;
        if plain.endianness() == npyz::Endianness::Big {
            stored.chunks_mut(width).for_each(<[u8]>::reverse);
        }
        Ok(match self.header.order() {
            Order::C => stored,
            Order::Fortran => places(&self.header)
                .flat_map(|place| &stored[place * width..][..width])
                .copied()
                .collect(),
        })
    }
}

/// Refuses what `npyz` would stall or overflow on.
fn check_header(start: &[u8]) -> Result<()> {
    let (length, text) = match start.get(6..).unwrap_or_default() {
        [1, _, low, high, text @ ..] | [_, _, low, high, _, _, text @ ..] => {
            (u16::from_le_bytes([*low, *high]).into(), text)
        }
        _ => return Ok(()),
    };
    let text = String::from_utf8_lossy(&text[..text.len().min(length)]);
    if text.matches(['(', '[', '{']).count() > MOST_BRACKETS || text.contains(['+', '-']) {
        return Err(NpyError::new("not a plain array of numbers"));
    }
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let mut numbers = words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let times = |count: i64, word: &str| count.checked_mul(word.parse::<i64>().ok()?.max(1));
    match numbers.try_fold(1, times) {
        Some(_) => Ok(()),
        None => Err(NpyError::new("the .npy header has an impossible shape")),
    }
}

fn truncated(error: io::Error) -> NpyError {
    match error.kind() {
        ErrorKind::UnexpectedEof => NpyError::new("the file is truncated"),
        _ => error.into(),
    }
}

/// Where each element is stored, in row-major order.
fn places(header: &NpyHeader) -> impl Iterator<Item = usize> {
    (0..header.len()).map(|flat| {
        let axes = header.shape().iter().zip(header.strides()).rev();
        let (_, place) = axes.fold((flat, 0), |(rest, place), (extent, stride)| {
            (rest / extent, place + rest % extent * stride)
        });
        place as usize
    })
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
        Tensor::I32(elements) => save(file, shape, elements.iter().copied()),
        Tensor::I64(elements) => save(file, shape, elements.iter().copied()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape_of(shape: &str) -> Result<Vec<usize>> {
        let text = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}\n");
        let length = (text.len() as u16).to_le_bytes();
        let file = [b"\x93NUMPY\x01\x00", &length[..], text.as_bytes()].concat();
        Npy::new(&file[..]).map(|array| array.shape())
    }

    #[test]
    fn a_shape_whose_count_would_wrap_is_refused() {
        assert_eq!(shape_of("(0, 4294967296)").unwrap(), [0, 1 << 32]);
        for shape in [
            "(1, 18446744073709551615, 3)",
            "(4294967296, 4294967296)",
            "(0, 4294967296, 4294967296)",
            "(0x100000000, 0x100000000)",
        ] {
            let message = shape_of(shape).unwrap_err().to_string();
            assert!(message.contains("impossible shape"), "{shape}: {message}");
        }
    }
}
