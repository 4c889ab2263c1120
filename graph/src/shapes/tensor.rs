//! What is known of a tensor without running the model.

use std::rc::Rc;

use crate::constant::Constant;
use crate::element::ElementType;

/// Wide enough that a sum of a few products of 64-bit integers can't overflow.
pub(crate) type Int = i128;

/// A result, or why there is none, in words for the list of skipped nodes. One reason may reach every node.
pub(crate) type Known<T> = Result<T, Rc<str>>;

/// Values are followed only through tensors this small: shapes, axes and bounds.
const MAX_VALUES: usize = 64;
pub(crate) const MAX_AXES: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub(crate) element: ElementType,
    shape: Vec<Int>,
    values: Option<Rc<[f64]>>,
    /// Why it has no values, if it would have them but for a constant that can't be read.
    pub(crate) unreadable: Option<Rc<str>>,
    /// Whether it depends on the model's constants alone.
    pub(crate) is_constant: bool,
    /// Whether it is a feature map, whose channels a runtime may move to the last axis.
    pub(crate) is_feature_map: bool,
    /// The tensors that it holds, if it is a sequence.
    pub(super) items: Option<Rc<[Tensor]>>,
}

impl Tensor {
    pub(super) fn new(element: ElementType, shape: Vec<Int>) -> Known<Self> {
        let size = (shape.iter()).try_fold(1_i64, |size, &extent| {
            size.checked_mul(extent.max(1).try_into().ok()?)
        });
        if shape.len() > MAX_AXES {
            Err(format!("a tensor has more than {MAX_AXES} axes").into())
        } else if size.is_none() || shape.iter().any(|&extent| extent < 0) {
            Err(format!("the shape {shape:?} is impossible").into())
        } else {
            Ok(Self {
                element,
                shape,
                values: None,
                unreadable: None,
                is_constant: false,
                is_feature_map: false,
                items: None,
            })
        }
    }

    /// A constant's shape, and its values if they are few.
    pub(super) fn of(constant: &Constant) -> Known<Self> {
        let shape = constant.shape.iter().map(|&extent| extent.into()).collect();
        let mut unreadable = None;
        let tensor = Self::new(constant.element, shape)?.with_values(|_| {
            let values = constant.read(|value| value);
            values
                .map_err(|error| unreadable = Some(error.to_string().into()))
                .ok()
        });
        Ok(Self {
            unreadable,
            is_constant: true,
            ..tensor
        })
    }

    pub(super) fn list(element: ElementType, values: Vec<f64>) -> Known<Self> {
        Ok(Self::new(element, vec![values.len() as Int])?.with_values(|_| Some(values)))
    }

    /// A tensor of the same type with another shape, and no known values.
    pub(super) fn reshaped(&self, shape: Vec<Int>) -> Known<Self> {
        let is_feature_map = self.is_feature_map && shape.len() == self.rank();
        Ok(Self {
            is_feature_map,
            ..Self::new(self.element, shape)?
        })
    }

    /// The same, with one extent changed.
    pub(super) fn with_extent(&self, axis: Int, extent: Int) -> Known<Self> {
        let mut shape = self.shape.clone();
        shape[axis_of(axis, self.rank())?] = extent;
        self.reshaped(shape)
    }

    pub(super) fn retyped(self, element: ElementType) -> Self {
        Self { element, ..self }
    }

    pub(super) fn feature_map(self, is_feature_map: bool) -> Self {
        Self {
            is_feature_map,
            ..self
        }
    }

    /// Asks for the values, by their count, if they are few enough to follow.
    pub(super) fn with_values(mut self, values: impl FnOnce(usize) -> Option<Vec<f64>>) -> Self {
        let count = usize::try_from(self.count())
            .ok()
            .filter(|&count| count <= MAX_VALUES);
        self.values = count.and_then(|count| match count {
            0 => Some(Rc::default()),
            _ => values(count)
                .filter(|values| values.len() == count)
                .map(Rc::from),
        });
        self
    }

    /// Works out each value from its index.
    pub(super) fn with_each(self, value: impl Fn(Vec<Int>) -> Option<f64>) -> Self {
        let shape = self.shape.clone();
        let index = |mut flat: Int| {
            let mut index = shape.clone();
            for at in index.iter_mut().rev() {
                (flat, *at) = (flat / *at, flat % *at);
            }
            index
        };
        self.with_values(|count| (0..count as Int).map(|flat| value(index(flat))).collect())
    }

    /// The same tensor, with a function of each value.
    pub(super) fn mapped(&self, each: impl Fn(f64) -> Option<f64>) -> Self {
        (self.clone()).with_values(|_| self.values()?.iter().copied().map(each).collect())
    }

    pub(crate) fn shape(&self) -> &[Int] {
        &self.shape
    }

    /// The extent of an axis, counted from the end if it is negative.
    pub(crate) fn extent(&self, axis: Int) -> Known<Int> {
        Ok(self.shape[axis_of(axis, self.rank())?])
    }

    pub(crate) fn rank(&self) -> usize {
        self.shape.len()
    }

    pub(crate) fn count(&self) -> Int {
        self.shape.iter().product()
    }

    pub(crate) fn values(&self) -> Option<&[f64]> {
        self.values.as_deref()
    }

    /// Its one value, if it has one that is known. It is an error that a constant's can't be read.
    pub(crate) fn scalar(&self) -> Known<Option<f64>> {
        match (self.values(), &self.unreadable) {
            (Some(&[value]), _) => Ok(Some(value)),
            (None, Some(reason)) if self.count() == 1 => Err(reason.clone()),
            _ => Ok(None),
        }
    }

    /// The value at an index, which may be that of a larger tensor that this one is broadcast to.
    pub(super) fn at(&self, index: &[Int]) -> Option<f64> {
        let own = index.get(index.len().checked_sub(self.rank())?..)?;
        let flat =
            own.iter()
                .zip(&self.shape)
                .try_fold(0, |flat, (&at, &extent)| match extent {
                    1 => Some(flat),
                    _ => (0..extent).contains(&at).then(|| flat * extent + at),
                })?;
        self.values()?.get(usize::try_from(flat).ok()?).copied()
    }
}

/// An axis, counted from the end if it is negative.
pub(crate) fn axis_of(axis: Int, rank: usize) -> Known<usize> {
    let from_start = if axis < 0 { axis + rank as Int } else { axis };
    usize::try_from(from_start)
        .ok()
        .filter(|&axis| axis < rank)
        .ok_or_else(|| format!("axis {axis} is outside a tensor of {rank} axes").into())
}
