//! Arrays with any strides, and the operations that only move their numbers about.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::graph::Op;

pub type Axes = SmallVec<[usize; 6]>;

/// Numbers in host or device memory. It owns nothing.
#[derive(Clone, Debug)]
pub struct Operand<T = f32> {
    pub address: usize,
    pub dims: Axes,
    /// In elements.
    pub strides: Axes,
    element: PhantomData<T>,
}

impl<T: Clone> Operand<T> {
    pub fn new(address: usize, dims: Axes, strides: Axes) -> Self {
        Self { address, dims, strides, element: PhantomData }
    }

    pub fn dense(address: usize, dims: &[usize]) -> Self {
        Self::pitched(address, dims, dims[dims.len() - 1])
    }

    /// The last axis takes up `pitch` elements.
    pub fn pitched(address: usize, dims: &[usize], pitch: usize) -> Self {
        let last = dims.len() - 1;
        let stride =
            |axis: usize| if axis == last { 1 } else { pitch * dims[axis + 1..last].iter().product::<usize>() };
        Self::new(address, dims.into(), (0..=last).map(stride).collect())
    }

    pub fn narrowed(&self, axis: usize, start: usize, len: usize) -> Self {
        let mut narrowed = Self { address: self.address + start * self.strides[axis] * size_of::<T>(), ..self.clone() };
        narrowed.dims[axis] = len;
        narrowed
    }

    pub fn permuted(&self, order: &[usize]) -> Self {
        let arranged = |values: &Axes| order.iter().map(|&axis| values[axis]).collect();
        Self::new(self.address, arranged(&self.dims), arranged(&self.strides))
    }

    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }
}

/// What to copy where, if that is all that the operation does. The zeros of padding are the caller's to write.
pub fn copies<T: Clone>(op: &Op, inputs: &[Operand<T>], output: &Operand<T>) -> Option<Vec<[Operand<T>; 2]>> {
    let side_by_side = |axis: usize, mut end: usize| {
        let place = |part: &Operand<T>| {
            end += part.dims[axis];
            [part.clone(), output.narrowed(axis, end - part.dims[axis], part.dims[axis])]
        };
        inputs.iter().map(place).collect()
    };
    Some(match *op {
        Op::Permute(ref order) => vec![[inputs[0].permuted(order), output.clone()]],
        Op::Narrow { axis, start } => vec![[inputs[0].narrowed(axis, start, output.dims[axis]), output.clone()]],
        Op::Pad { axis, start } => side_by_side(axis, start),
        Op::Concat { axis } => side_by_side(axis, 0),
        _ => return None,
    })
}
