//! A tensor as a function of some bytes. Pointwise nodes change only the function, so that any chain of them costs
//! one step at most, and none if it gives the bytes back.

use std::rc::Rc;

use kerntune_kernels::internal::ByteOp;
use kerntune_space::Dtype;

use crate::encoding::{Encoding, Quantised};
use crate::run::view::View;

#[derive(Clone)]
pub(super) struct Coded {
    pub(super) bytes: View,
    /// The tensor's element for the bits of each byte.
    values: Rc<[f32; 256]>,
    /// The tensor's type.
    dtype: Dtype,
    /// The last node that changed the function.
    pub(super) node: Option<usize>,
}

/// The number that these bits are in a byte of this type.
fn number(bits: usize, dtype: Dtype) -> f32 {
    match dtype {
        Dtype::I8 => (bits as i8).into(),
        _ => bits as f32,
    }
}

impl Coded {
    /// The bytes themselves.
    pub(super) fn of(bytes: View) -> Self {
        Self {
            values: Rc::new(std::array::from_fn(|bits| number(bits, bytes.dtype))),
            dtype: bytes.dtype,
            bytes,
            node: None,
        }
    }

    /// The same function of other bytes.
    pub(super) fn moved(&self, bytes: View) -> Self {
        Self {
            bytes,
            ..self.clone()
        }
    }

    pub(super) fn value(&self, bits: u8) -> f32 {
        self.values[usize::from(bits)]
    }

    /// A byte that gives this element.
    pub(super) fn byte_for(&self, value: f32) -> Option<f64> {
        let bits = self.values.iter().position(|&own| own == value)?;
        Some(number(bits, self.bytes.dtype).into())
    }

    /// Floats, from the same bytes by another function of their bits.
    pub(super) fn with(&self, function: impl Fn(u8) -> f32) -> Self {
        Self {
            values: Rc::new(std::array::from_fn(|bits| function(bits as u8))),
            dtype: Dtype::F32,
            ..self.clone()
        }
    }

    /// What its elements stand for, if they have an encoding.
    pub(super) fn decoded(self, encoding: Option<&Encoding>) -> Self {
        match encoding {
            Some(own) => self.with(|bits| (self.value(bits) - own.zero() as f32) * own.scale()),
            None => self,
        }
    }

    /// As the output of a node with these encodings.
    pub(super) fn encoded(self, quantised: Option<&Quantised>) -> Self {
        let Some((quantised, output)) = quantised.and_then(|own| Some((own, own.output.as_ref()?)))
        else {
            return self;
        };
        let (low, high) = quantised.clamp.unwrap_or(output.range());
        Self {
            dtype: output.dtype(),
            ..self.with(|bits| output.encode(self.value(bits)).clamp(low, high) as f32)
        }
    }

    /// The step that computes it, and its type. There is none where it is the bytes.
    pub(super) fn step(&self) -> Option<(ByteOp, Dtype)> {
        let own = self.bytes.dtype;
        let is = |function: &dyn Fn(f32) -> f32| {
            (0..256)
                .all(|bits| self.values[bits].to_bits() == function(number(bits, own)).to_bits())
        };
        if self.dtype != Dtype::F32 {
            let table = || ByteOp::Table(Box::new(self.values.map(|value| value as i32 as u8)));
            return (self.dtype != own || !is(&|x| x)).then(|| (table(), self.dtype));
        }
        let zero = self.byte_for(0.0).unwrap_or(0.0) as i32;
        let scales = [self.value((zero + 1) as u8), -self.value((zero - 1) as u8)];
        let op = match scales
            .into_iter()
            .find(|scale| is(&|x| (x - zero as f32) * scale))
        {
            Some(scale) => ByteOp::Dequantise(own, zero, scale),
            None => ByteOp::FloatTable(Box::new(*self.values)),
        };
        Some((op, Dtype::F32))
    }
}
