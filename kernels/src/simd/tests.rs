//! Holds the conversions of 16-bit floats against the `half` crate, on every instruction set.

use half::{bf16, f16};
use kerntune_space::Isa;

use super::{MAX_LANES, Simd, WithSimd, dispatch};
use crate::Element;

/// Every 16-bit float is widened. Each is narrowed again, as are the ties beside it and their neighbours.
struct RoundTrip<T>(fn(u16) -> T, fn(f32) -> T);

impl<T: Element> WithSimd for RoundTrip<T> {
    type Output = ();

    fn call<S: Simd>(self, simd: S) {
        let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
        for bits in 0..=u16::MAX {
            let [before, x] = [bits.wrapping_sub(1), bits].map(|bits| self.0(bits).widen() as f32);
            let mut wide = [0f32; MAX_LANES];
            simd.write(&mut wide, simd.read(&[self.0(bits); MAX_LANES]));
            assert!(same(wide[0].into(), x.into()), "{bits:#x} on {}", S::ISA);

            let tie = x + (x - before) / 2.0;
            let (floats, mut narrow) = ([x, tie, tie.next_down(), tie.next_up()], [T::zeroed(); 4]);
            simd.write(&mut narrow, simd.read(&floats));
            for (x, found) in floats.into_iter().zip(narrow) {
                assert!(same(found.widen(), self.1(x).widen()), "{x} on {}", S::ISA);
            }
        }
    }
}

#[test]
fn sixteen_bit_floats_widen_exactly_and_round_to_even() {
    for isa in Isa::available() {
        dispatch(isa, RoundTrip(f16::from_bits, f16::from_f32)).unwrap();
        dispatch(isa, RoundTrip(bf16::from_bits, bf16::from_f32)).unwrap();
    }
}
