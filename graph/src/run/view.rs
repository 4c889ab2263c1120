//! A tensor as strides over a buffer, so that transposing, slicing and most reshaping move nothing.

use std::cmp::Reverse;
use std::ops::Range;

use kerntune_space::Dtype;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct View {
    /// Its place among the program's buffers.
    pub(super) buffer: usize,
    pub(super) dtype: Dtype,
    pub(super) offset: usize,
    pub(super) shape: Vec<usize>,
    /// In elements. That of an axis of extent 1 means nothing.
    pub(super) strides: Vec<usize>,
}

/// The axes as they are numbered.
pub(super) fn plain(rank: usize) -> Vec<usize> {
    (0..rank).collect()
}

/// The axes of a feature map, with the channels last.
pub(super) fn channels_last(rank: usize) -> Vec<usize> {
    let mut order = plain(rank);
    if rank > 2 {
        order[1..].rotate_left(1);
    }
    order
}

/// The permutation that undoes `order`.
pub(super) fn inverse(order: &[usize]) -> Vec<usize> {
    let mut axes = plain(order.len());
    axes.sort_by_key(|&at| order[at]);
    axes
}

impl View {
    /// The whole of a buffer, whose axes lie in `order`, the outermost first.
    pub(super) fn dense(buffer: usize, dtype: Dtype, shape: &[usize], order: &[usize]) -> Self {
        let (mut strides, mut stride) = (vec![0; shape.len()], 1);
        for &axis in order.iter().rev() {
            strides[axis] = stride;
            stride *= shape[axis];
        }
        Self {
            buffer,
            dtype,
            offset: 0,
            shape: shape.to_vec(),
            strides,
        }
    }

    pub(super) fn rank(&self) -> usize {
        self.shape.len()
    }

    pub(super) fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The size of its elements.
    pub(super) fn bytes(&self) -> usize {
        self.count() * self.dtype.bytes()
    }

    /// The extent and the stride of each axis that has more than one index.
    pub(super) fn long_axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        let axes = self.shape.iter().copied().zip(self.strides.iter().copied());
        axes.filter(|&(extent, _)| extent > 1)
    }

    /// The bytes from its first element to its last.
    pub(super) fn span(&self) -> Range<usize> {
        let reach: usize = self
            .long_axes()
            .map(|(extent, stride)| (extent - 1) * stride)
            .sum();
        self.offset * self.dtype.bytes()..(self.offset + reach + 1) * self.dtype.bytes()
    }

    /// The axes as they lie in memory, the outermost first. Those of extent 1 keep their places.
    pub(super) fn order(&self) -> Vec<usize> {
        let mut long = plain(self.rank());
        long.retain(|&axis| self.shape[axis] > 1);
        let (mut order, places) = (plain(self.rank()), long.clone());
        long.sort_by_key(|&axis| Reverse(self.strides[axis]));
        places
            .into_iter()
            .zip(long)
            .for_each(|(place, axis)| order[place] = axis);
        order
    }

    /// Whether the elements follow each other, with the last axis innermost.
    pub(super) fn is_dense(&self) -> bool {
        self.reshaped(&[self.count()])
            .is_some_and(|line| line.long_axes().all(|(_, stride)| stride == 1))
    }

    /// The elements from one row to the next, if the last axis is contiguous and the rows are evenly spaced.
    pub(super) fn row_stride(&self) -> Option<usize> {
        let len = self.shape.last().copied().unwrap_or(1);
        let rows = self.reshaped(&[self.count() / len, len])?;
        let stride = if rows.shape[0] > 1 {
            rows.strides[0]
        } else {
            len
        };
        (stride >= len && (len == 1 || rows.strides[1] == 1)).then_some(stride)
    }

    pub(super) fn permuted(&self, order: &[usize]) -> Self {
        Self {
            shape: order.iter().map(|&axis| self.shape[axis]).collect(),
            strides: order.iter().map(|&axis| self.strides[axis]).collect(),
            ..*self
        }
    }

    /// `count` indices of an axis, from `first` on and `step` apart.
    pub(super) fn stepped(&self, axis: usize, [first, step, count]: [usize; 3]) -> Self {
        let mut view = self.clone();
        view.offset += first * self.strides[axis];
        view.shape[axis] = count;
        view.strides[axis] *= if count > 1 { step } else { 1 };
        view
    }

    pub(super) fn sliced(&self, axis: usize, indices: Range<usize>) -> Self {
        self.stepped(axis, [indices.start, 1, indices.len()])
    }

    /// Repeated to fill `shape`, as NumPy does.
    pub(super) fn broadcast(&self, shape: &[usize]) -> Self {
        let mut strides = vec![0; shape.len() - self.rank()];
        let own = self.shape.iter().zip(&self.strides);
        strides.extend(own.map(|(&extent, &stride)| if extent > 1 { stride } else { 0 }));
        Self {
            shape: shape.to_vec(),
            strides,
            ..*self
        }
    }

    /// The same elements in another shape, if strides can express it.
    pub(super) fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let (mut old, mut strides) = (self.long_axes(), vec![0; shape.len()]);
        // What is left of the old axes that have been merged so far, and its stride.
        let (mut left, mut stride) = (1, 1);
        for (axis, &extent) in shape.iter().enumerate().rev() {
            while extent > 0 && left % extent != 0 {
                let (next, next_stride) = old.next_back()?;
                match left {
                    1 => stride = next_stride,
                    _ if next_stride != left * stride => return None,
                    _ => {}
                }
                left *= next;
            }
            strides[axis] = stride;
            (left, stride) = (left / extent.max(1), stride * extent);
        }
        Some(Self {
            shape: shape.to_vec(),
            strides,
            ..*self
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn addresses(view: &View) -> Vec<usize> {
        view.long_axes()
            .fold(vec![view.offset], |outer, (extent, stride)| {
                outer
                    .iter()
                    .flat_map(|start| (0..extent).map(move |at| start + at * stride))
                    .collect()
            })
    }

    #[test]
    fn a_reshape_keeps_the_elements_in_order() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut kept = 0;
        for _ in 0..2000 {
            let [mut shape, mut other] = [(); 2].map(|()| vec![1; random.random_range(1..5)]);
            for factor in [2, 2, 3, 5] {
                for shape in [&mut shape, &mut other] {
                    let axis = random.random_range(0..shape.len());
                    shape[axis] *= factor;
                }
            }
            let mut order = plain(shape.len());
            order.shuffle(&mut random);
            let view = View::dense(0, Dtype::F32, &shape, &order);
            assert!(view.permuted(&view.order()).is_dense());
            assert_eq!(view.is_dense(), addresses(&view).into_iter().eq(0..60));
            match view.reshaped(&other) {
                Some(reshaped) => {
                    assert_eq!(addresses(&reshaped), addresses(&view));
                    kept += usize::from(!view.is_dense());
                }
                None => assert!(!view.is_dense()),
            }
        }
        assert!(kept > 20, "{kept}");
    }
}
