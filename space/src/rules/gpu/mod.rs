//! The schedules of the built-in rules on a GPU.
//!
//! A trial there costs a shader's compilation, so these spaces leave out what can't be fast on any
//! card. Unlike on a CPU, a larger shape need not have the schedules of a smaller one.

mod launch;
mod limits;
mod reduce;
mod sums;
#[cfg(test)]
mod tests;
mod window;

pub use launch::{Finish, Launch};
pub use sums::Sums;
pub use window::{Tiling, is_unrolled};

use crate::op::{Axis, Op, Reduction, Window};
use crate::{Dtype, Gpu, Layout, Schedule, Space, SpaceBuilder};

/// The most taps in a window, all of which one thread reads.
const MOST_TAPS: usize = 1 << 18;

/// The space of `op`, or why a GPU has no kernel for it.
pub fn space(op: &Op, gpu: &Gpu) -> Result<Space, &'static str> {
    let (space, wish) = match Family::of(op)? {
        Family::Window(window) => window::space(window, gpu),
        Family::Reduce(reduction) => reduce::space(&Sums::of(&reduction), gpu),
    };
    with_default(space, &wish).ok_or("the device's limits leave no schedule")
}

/// The families that have shaders.
#[derive(Debug)]
pub enum Family<'a> {
    /// Pooling or depthwise convolution.
    Window(&'a Window),
    /// A sum, a mean or global pooling.
    Reduce(Reduction),
}

impl<'a> Family<'a> {
    /// The one that runs `op`, or why a GPU has no kernel for it.
    pub fn of(op: &'a Op) -> Result<Self, &'static str> {
        const CPU_ONLY: &str = "its rule runs only on the CPU";
        match op {
            Op::Dense(_) | Op::Quantised(_) | Op::Norm(_) | Op::Attention(_) => Err(CPU_ONLY),
            Op::Reduce(reduce) if reduce.backward => Err(CPU_ONLY),
            Op::Reduce(reduce) if matches!(reduce.dtype, Dtype::F32 | Dtype::F16) => {
                Ok(Self::Reduce(reduce.into()))
            }
            Op::Reduce(_) => Err("its reductions take f32 and f16"),
            Op::Window(window) => supported_window(window).map(|()| match window.global {
                true => Self::Reduce(window.into()),
                false => Self::Window(window),
            }),
        }
    }
}

fn supported_window(window: &Window) -> Result<(), &'static str> {
    let overflows = |axis: &Axis| match axis.stride {
        0 => (axis.input + 1).saturating_mul(axis.output + 1) > u32::MAX as usize,
        stride => axis.before + axis.input + axis.after + stride > i32::MAX as usize,
    };
    if window.dtype != Dtype::F32 {
        Err("its pooling and depthwise convolution take f32")
    } else if window.layout != Layout::Nhwc || window.block.is_some() {
        Err("its pooling and depthwise convolution take plain NHWC")
    } else if window.axes.len() != 2 {
        Err("its pooling and depthwise convolution take two spatial axes")
    } else if !window.global && window.taps() > MOST_TAPS {
        Err("its windows have at most 262144 taps, unless they cover the whole plane")
    } else if !window.global && window.axes.iter().any(overflows) {
        Err("its windows' positions must fit in 32 bits")
    } else {
        Ok(())
    }
}

/// The space whose default is `wish`, or what comes nearest to it within the device's limits.
fn with_default(space: SpaceBuilder, wish: &Schedule) -> Option<Space> {
    let default = space.clone().build().ok()?.nearest(wish);
    space.default_schedule(default).build().ok()
}
