//! The operations that have no filters, as calls of the kernels in `general.cu`.

use anyhow::{Result, bail, ensure};
use cudarc::driver::CudaStream;
use half::f16;

use super::module::{BLOCK, Function, MAX_LEVELS, TILE, WARP};
use super::{Module, launch};
use crate::domain::Size;
use crate::net::graph::Op;
use crate::net::kernels::Map;
use crate::net::operand::{self, copies};

type Operand = operand::Operand<f16>;

const RANK: usize = 6;

pub enum Call {
    Combine(Box<Combination>),
    Reduce(Lines),
    Multiply { rows: usize, left: Map, right: Map, output: Map },
    Select { scores: usize, rows: Map, output: Map },
    Sample(Sampling),
    Blend { window: usize, groups: usize, input: Map, weights: usize, output: Map },
}

#[repr(C)]
struct Strided {
    address: usize,
    strides: [usize; RANK],
}

#[repr(usize)]
enum Join {
    Alone,
    Sum,
    Product,
}

#[repr(C)]
pub struct Combination {
    count: usize,
    dims: [usize; RANK],
    join: Join,
    operands: [Strided; 3],
    function: Function,
}

#[repr(usize)]
enum Reduction {
    Mean,
    Max,
    Softmax,
    Standardise,
}

#[repr(C)]
pub struct Lines {
    reduction: Reduction,
    team: usize,
    count: usize,
    length: usize,
    step: usize,
    input: usize,
    output: usize,
}

#[repr(C)]
pub struct Sampling {
    heads: usize,
    level_count: usize,
    per_level: usize,
    levels: [[usize; 2]; MAX_LEVELS],
    points: usize,
    weights: usize,
    values: Map,
    output: Map,
}

impl Call {
    /// `maps` and `dims` are the inputs' and, last, the output's. Padding is left as it is, so it must start as zeros.
    pub fn all_of(op: &Op, maps: &[Map], dims: &[Vec<usize>]) -> Result<Vec<Self>> {
        let operands: Vec<_> =
            maps.iter().zip(dims).map(|(map, dims)| Operand::pitched(map.address, dims, map.pitch)).collect();
        let (last, output) = (dims[0].len() - 1, maps[maps.len() - 1]);
        let (inputs, result) = (&operands[..maps.len() - 1], &operands[maps.len() - 1]);
        if let Some(copies) = copies(op, inputs, result) {
            return copies
                .iter()
                .map(|[from, to]| combine(Join::Alone, [from, from, to], Function::default()))
                .collect();
        }
        let all = [&inputs[0], &inputs[inputs.len() - 1], result];
        let reduce = |reduction, axis| Self::Reduce(Lines::new(reduction, axis, &inputs[0], output.address));
        Ok(vec![match *op {
            Op::Apply(activation) => combine(Join::Alone, all, Some(activation).into())?,
            Op::Add => combine(Join::Sum, all, Function::default())?,
            Op::Mul => combine(Join::Product, all, Function::default())?,
            Op::Mean { axis } => reduce(Reduction::Mean, axis),
            Op::Max { axis } => reduce(Reduction::Max, axis),
            Op::Softmax => reduce(Reduction::Softmax, last),
            Op::Standardise => reduce(Reduction::Standardise, last),
            Op::MatMul => Self::Multiply { rows: dims[0][last - 1], left: maps[0], right: maps[1], output },
            Op::Select => Self::Select { scores: maps[0].address, rows: maps[1], output },
            Op::Sample(ref levels) => Self::Sample(Sampling::new(levels, maps, &dims[1])?),
            Op::Blend { window } => {
                Self::Blend { window, groups: dims[1][5], input: maps[0], weights: maps[1].address, output }
            }
            _ => bail!("{op:?} is no general operation"),
        }])
    }

    /// Between maps of one extent, wherever their channels lie.
    pub fn copy(from: Map, to: Map) -> Result<Self> {
        let dims = [from.extent.pixels(), from.extent.channels];
        let [from, to] = [from, to].map(|map| Operand::pitched(map.address, &dims, map.pitch));
        combine(Join::Alone, [&from, &from, &to], Function::default())
    }

    /// # Safety
    /// The maps that it was made for must be live.
    pub unsafe fn enqueue(&self, module: &Module, stream: &CudaStream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match *self {
                Self::Combine(ref all) => launch!(module, stream, all.count, combine(**all)),
                Self::Reduce(ref lines) => launch!(module, stream, lines.count * lines.team, reduce(*lines)),
                Self::Multiply { rows, left, right, output } => {
                    let tiles = rows.div_ceil(TILE) * output.extent.channels.div_ceil(TILE);
                    let blocks = output.extent.pixels() / rows * tiles;
                    launch!(module, stream, blocks * BLOCK, multiply(rows, left, right, output))
                }
                Self::Select { scores, rows, output } => {
                    launch!(module, stream, rows.extent.pixels() * WARP, select_rows(scores, rows, output))
                }
                Self::Sample(ref all) => launch!(module, stream, all.output.extent.elements(), sample(*all)),
                Self::Blend { window, groups, input, weights, output } => {
                    launch!(module, stream, output.extent.elements(), blend(window, groups, input, weights, output))
                }
            }
        }
    }
}

/// The third operand is the output. The others' dimensions of 1 are repeated.
fn combine(join: Join, operands: [&Operand; 3], function: Function) -> Result<Call> {
    let output = operands[2];
    ensure!(output.dims.len() <= RANK, "the CUDA plan takes at most {RANK} axes");
    let strided = |operand: &Operand| {
        let stride = |axis| if operand.dims.get(axis).is_some_and(|&len| len > 1) { operand.strides[axis] } else { 0 };
        Strided { address: operand.address, strides: std::array::from_fn(stride) }
    };
    let dims = std::array::from_fn(|axis| output.dims.get(axis).copied().unwrap_or(1));
    let operands = operands.map(strided);
    Ok(Call::Combine(Box::new(Combination { count: output.len(), dims, join, operands, function })))
}

impl Lines {
    fn new(reduction: Reduction, axis: usize, input: &Operand, output: usize) -> Self {
        let (length, step) = (input.dims[axis], input.strides[axis]);
        let team = match length {
            // Neighbouring lines then lie side by side, which suits a thread for each.
            _ if step > 1 => 1,
            ..=16 => 1,
            17..=1024 => WARP,
            _ => BLOCK,
        };
        Self { reduction, team, count: input.len() / length, length, step, input: input.address, output }
    }
}

impl Sampling {
    fn new(levels: &[Size], maps: &[Map], point_dims: &[usize]) -> Result<Self> {
        ensure!(levels.len() <= MAX_LEVELS, "the CUDA plan samples at most {MAX_LEVELS} levels");
        Ok(Self {
            heads: point_dims[2],
            level_count: levels.len(),
            per_level: point_dims[3] / levels.len(),
            levels: std::array::from_fn(|n| levels.get(n).map_or([0; 2], |level| [level.width, level.height])),
            points: maps[1].address,
            weights: if let [_, _, weights, _] = maps { weights.address } else { 0 },
            values: maps[0],
            output: maps[maps.len() - 1],
        })
    }
}
