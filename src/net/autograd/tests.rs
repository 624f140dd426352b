//! Each operation, forward and back, against plain candle on the CPU.

use candle_core::{D, DType, Var};

use super::*;
use crate::net::layer::{Activation, BatchNorm, RELU};
use crate::net::testing::{all_hardware, noise, relative_error, values};

/// The first `maps` inputs are feature maps, and the rest f32 weights.
fn agree(
    what: &str,
    inputs: &[Tensor],
    maps: usize,
    fast: impl Fn(&Ops, &[Tensor]) -> Result<Tensor>,
    plain: impl Fn(&[Tensor]) -> candle_core::Result<Tensor>,
) {
    let run = |inputs: Vec<Tensor>, op: &dyn Fn(&[Tensor]) -> Tensor| {
        let inputs: Vec<_> = inputs.iter().map(|input| Var::from_tensor(input).unwrap().into_inner()).collect();
        let output = op(&inputs).to_dtype(DType::F32).unwrap();
        let slopes = noise(output.dims(), 99).to_device(output.device()).unwrap();
        let gradients = output.mul(&slopes).unwrap().backward().unwrap();
        inputs.iter().map(|input| gradients.get(input).unwrap()).chain([&output]).map(values).collect::<Vec<_>>()
    };
    let wanted = run(inputs.to_vec(), &|inputs| plain(inputs).unwrap());
    for hardware in all_hardware() {
        let ops = hardware.ops().unwrap();
        let aligned = |input: &Tensor| input.dim(3).unwrap().is_multiple_of(ops.channel_multiple);
        if !inputs[..maps].iter().all(aligned) {
            continue;
        }
        let placed = inputs.iter().enumerate().map(|(n, input)| {
            input
                .to_dtype(if n < maps { ops.kernels.dtype() } else { DType::F32 })
                .unwrap()
                .to_device(&hardware.device())
                .unwrap()
        });
        let limit = if ops.kernels.dtype() == DType::F32 { 2e-5 } else { 1.5e-2 };
        for (n, (got, wanted)) in
            run(placed.collect(), &|inputs| fast(&ops, inputs).unwrap()).iter().zip(&wanted).enumerate()
        {
            let error = relative_error(got, wanted);
            assert!(error < limit, "{what} on {hardware}: result {n} of {} is off by {error}", inputs.len());
        }
    }
}

/// The maps that a window's taps see, at every `stride`th place.
fn shifted(input: &Tensor, window: usize, stride: usize, fill: f64) -> candle_core::Result<Vec<Tensor>> {
    let ((_, height, width, _), edge) = (input.dims4()?, window / 2);
    let padded = ((input - fill)?.pad_with_zeros(1, edge, edge)?.pad_with_zeros(2, edge, edge)? + fill)?;
    let places = |start: usize, side: usize| {
        Tensor::arange_step(start as u32, (start + side) as u32, stride as u32, input.device())
    };
    let tap =
        |n: usize| padded.index_select(&places(n / window, height)?, 1)?.index_select(&places(n % window, width)?, 2);
    (0..window * window).map(tap).collect()
}

/// From sums and products alone, as candle's own has no gradient for some of these sizes.
fn plain_convolution(shape: ConvShape, input: &Tensor, weights: &Tensor) -> candle_core::Result<Tensor> {
    let patches = Tensor::stack(&shifted(input, shape.kernel, shape.stride, 0.0)?, 3)?;
    if shape.depthwise {
        return patches.broadcast_mul(&weights.flatten_from(1)?.t()?)?.sum(3);
    }
    let (images, height, width, ..) = patches.dims5()?;
    patches.flatten_from(3)?.flatten_to(2)?.matmul(&weights.flatten_from(1)?.t()?)?.reshape((images, height, width, ()))
}

fn operands(shape: ConvShape, height: usize, width: usize) -> Vec<Tensor> {
    vec![
        noise(&[2, height, width, shape.inputs], 1),
        noise(&[shape.outputs, shape.kernel, shape.kernel, shape.depth()], 2),
    ]
}

#[test]
fn convolutions_of_every_kind_and_awkward_size() {
    let channels = [
        (16, 16, false),
        (12, 24, false),
        (24, 40, false),
        (80, 136, false),
        (7, 3, false),
        (24, 24, true),
        (5, 5, true),
    ];
    for (inputs, outputs, depthwise) in channels {
        for (kernel, stride, height, width) in
            [(1, 1, 19, 17), (3, 1, 23, 26), (3, 1, 1, 2), (3, 2, 10, 13), (5, 1, 6, 9), (7, 1, 5, 21)]
        {
            let shape = ConvShape { inputs, outputs, kernel, stride, depthwise };
            agree(
                &format!("{shape:?} at {width}x{height}"),
                &operands(shape, height, width),
                1,
                |ops, x| ops.convolve(shape, &x[0], &x[1]),
                |x| plain_convolution(shape, &x[0], &x[1]),
            );
        }
    }
}

#[test]
fn convolution_with_batch_norm_and_each_activation() {
    let (yolo, torch) = (NormKind(BatchNorm::YOLO, Some(Activation::Silu)), NormKind(BatchNorm::TORCH, None));
    let cases = [(24, 41, yolo), (320, 5, yolo), (24, 41, torch), (24, 41, NormKind(BatchNorm::TORCH, Some(RELU)))];
    for (outputs, side, kind @ NormKind(norm, activation)) in cases {
        let shape = ConvShape { inputs: 8, outputs, kernel: 1, stride: 1, depthwise: false };
        let mut inputs = operands(shape, side, 20);
        inputs[0] = (&inputs[0] + 1.0).unwrap();
        inputs.push(noise(&[2, outputs], 3));
        let moments = |x: &[Tensor]| {
            let raw = plain_convolution(shape, &x[0], &x[1])?;
            let mean = raw.mean((0, 1, 2))?;
            let centred = raw.broadcast_sub(&mean)?;
            Ok::<_, candle_core::Error>((centred.sqr()?.mean((0, 1, 2))?, mean, centred))
        };
        let (variance, mean, _) = moments(&inputs).unwrap();
        let count = (2 * side * 20) as f64;
        let wanted = Tensor::stack(&[mean, (variance * (count / (count - 1.0))).unwrap()], 0).unwrap()
            * f64::from(norm.momentum);
        let wanted = values(&wanted.unwrap());
        let fast = |ops: &Ops, x: &[Tensor]| {
            let running = x[2].zeros_like()?;
            let output = ops.convolve_norm_fused(shape, kind, [&x[0], &x[1], &x[2]], &running)?;
            assert!(relative_error(&values(&running), &wanted) < 1e-3);
            Ok(output)
        };
        agree("batch norm", &inputs, 1, fast, |x| {
            let (variance, _, centred) = moments(x)?;
            let gain = (x[2].get(0)? / (variance + f64::from(norm.epsilon))?.sqrt()?)?;
            let normal = centred.broadcast_mul(&gain)?.broadcast_add(&x[2].get(1)?)?;
            activation.into_iter().try_fold(normal, |x, activation| crate::net::plain::activate(activation, &x))
        });
    }
}

#[test]
fn max_pool_ignores_the_padding_and_gives_a_tie_to_the_first() {
    let negative = ((noise(&[2, 7, 4, 24], 1) * 4.0).unwrap().floor().unwrap() - 5.0).unwrap();
    agree(
        "max pool",
        &[negative],
        1,
        |ops, x| ops.max_pool(5, 1, &x[0]),
        |x| {
            let taps = shifted(&x[0], 5, 1, -64.0)?;
            taps[1..].iter().try_fold(taps[0].clone(), |best, tap| tap.gt(&best)?.where_cond(tap, &best))
        },
    );
}

#[test]
fn upsampling_an_input_that_is_used_again_and_joining() {
    let inputs = [noise(&[2, 3, 5, 24], 1), noise(&[2, 6, 10, 8], 2)];
    let fast = |ops: &Ops, x: &[Tensor]| ops.concat(&ops.concat(&ops.upsample(&x[0])?, &x[1])?, &ops.upsample(&x[0])?);
    agree("upsample and concat", &inputs, 2, fast, |x| {
        let raised = x[0].reshape((2, 3, 1, 5, 1, 24))?.broadcast_as((2, 3, 2, 5, 2, 24))?.reshape((2, 6, 10, 24))?;
        Tensor::cat(&[&raised, &x[1], &raised], D::Minus1)
    });
}
