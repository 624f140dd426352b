//! ONNX export, with batch norm folded. Inputs and outputs are those of the official YOLOX export.

mod proto;

use anyhow::Result;
use prost::Message;

use super::graph::{Conv, FOCUS_CHANNELS, Finish, Op};
use super::{Graph, OBJECTNESS, Weights};
use crate::domain::Size;
use proto::{Attribute, Constant, GraphProto, Model, NodeProto, Port};

/// The input `images` is 1x3xHxW BGR in 0 to 255. The output `output` is 1 x cells x (5 + classes): raw box
/// offsets, then objectness and class probabilities.
pub fn export(graph: &Graph, weights: &Weights, size: Size) -> Result<Vec<u8>> {
    graph.check_size(size)?;
    let (height, width, cell_width) = (size.height as i64, size.width as i64, graph.cell_width() as i64);
    let mut onnx = GraphProto { name: "yolox".to_owned(), ..Default::default() };
    let mut values: Vec<String> = Vec::new();
    for node in &graph.nodes {
        values.push(match &node.op {
            Op::Focus => {
                let blocks = onnx.reshape("images", &[1, 3, height / 2, 2, width / 2, 2]);
                let stacked = onnx.add("Transpose", &[&blocks], vec![Attribute::ints("perm", &[0, 5, 3, 1, 2, 4])]);
                onnx.reshape(&stacked, &[1, FOCUS_CHANNELS as i64, height / 2, width / 2])
            }
            Op::Conv(conv) => {
                let mut value = onnx.convolve(conv, weights, &values[conv.input])?;
                if conv.finish == Finish::NormSilu {
                    let gate = onnx.add("Sigmoid", &[&value], vec![]);
                    value = onnx.add("Mul", &[&value, &gate], vec![]);
                }
                match conv.shortcut {
                    Some(shortcut) => onnx.add("Add", &[&value, &values[shortcut]], vec![]),
                    None => value,
                }
            }
            Op::MaxPool { input, window: side } => onnx.add("MaxPool", &[&values[*input]], window(*side, 1)),
            Op::Upsample(input) => {
                let scales = onnx.constant(Constant::floats(&[4], vec![1.0, 1.0, 2.0, 2.0]));
                let modes =
                    [("mode", "nearest"), ("coordinate_transformation_mode", "asymmetric"), ("nearest_mode", "floor")];
                onnx.add(
                    "Resize",
                    &[&values[*input], "", &scales],
                    modes.map(|(name, text)| Attribute::text(name, text)).into(),
                )
            }
            Op::Concat(parts) => onnx.concat(1, &parts.iter().map(|&part| values[part].clone()).collect::<Vec<_>>()),
            Op::Gate { input, layers } => {
                let mut logits = |pool: &str| {
                    let pooled = onnx.add(pool, &[&values[*input]], vec![]);
                    let hidden = onnx.convolve(&layers[0], weights, &pooled)?;
                    let hidden = onnx.add("Relu", &[&hidden], vec![]);
                    onnx.convolve(&layers[1], weights, &hidden)
                };
                let (by_mean, by_peak) = (logits("GlobalAveragePool")?, logits("GlobalMaxPool")?);
                let sum = onnx.add("Add", &[&by_mean, &by_peak], vec![]);
                let gates = onnx.add("Sigmoid", &[&sum], vec![]);
                onnx.add("Mul", &[&values[*input], &gates], vec![])
            }
        });
    }
    let levels: Vec<_> = graph.outputs.iter().map(|&id| onnx.reshape(&values[id], &[1, cell_width, -1])).collect();
    let raw = onnx.concat(2, &levels);
    let (offsets, logits) =
        (onnx.channels(&raw, 0, OBJECTNESS as i64), onnx.channels(&raw, OBJECTNESS as i64, cell_width));
    let probabilities = onnx.add("Sigmoid", &[&logits], vec![]);
    let predictions = onnx.concat(1, &[offsets, probabilities]);
    let output = onnx.add("Transpose", &[&predictions], vec![Attribute::ints("perm", &[0, 2, 1])]);
    onnx.node.push(NodeProto {
        input: vec![output],
        output: vec!["output".to_owned()],
        op_type: "Identity".to_owned(),
        attribute: vec![],
    });
    onnx.input.push(Port::floats("images", &[1, 3, height, width]));
    onnx.output.push(Port::floats("output", &[1, graph.cells(size).len() as i64, cell_width]));
    Ok(Model::new(onnx).encode_to_vec())
}

fn window(side: usize, stride: usize) -> Vec<Attribute> {
    let (side, stride) = (side as i64, stride as i64);
    vec![
        Attribute::ints("kernel_shape", &[side; 2]),
        Attribute::ints("strides", &[stride; 2]),
        Attribute::ints("pads", &[side / 2; 4]),
    ]
}

impl GraphProto {
    /// Adds a node, and gives the name of its output.
    fn add(&mut self, op_type: &str, inputs: &[&str], attribute: Vec<Attribute>) -> String {
        let name = format!("{op_type}_{}", self.node.len());
        let input = inputs.iter().map(|&input| input.to_owned()).collect();
        self.node.push(NodeProto { input, output: vec![name.clone()], op_type: op_type.to_owned(), attribute });
        name
    }

    fn convolve(&mut self, conv: &Conv, weights: &Weights, input: &str) -> Result<String> {
        let (shape, folded) = (conv.shape, weights.folded(conv)?);
        let (taps, depth) = (shape.taps(), shape.depth());
        let channels_first = folded
            .weights
            .chunks(taps * depth)
            .flat_map(|filter| (0..taps * depth).map(move |n| filter[n % taps * depth + n / taps]));
        let dims = [shape.outputs, depth, shape.kernel, shape.kernel];
        let filters = self.constant(Constant::floats(&dims, channels_first.collect()));
        let bias = self.constant(Constant::floats(&dims[..1], folded.bias));
        let mut attributes = window(shape.kernel, shape.stride);
        attributes.push(Attribute::int("group", shape.groups() as i64));
        Ok(self.add("Conv", &[input, &filters, &bias], attributes))
    }

    fn constant(&mut self, constant: Constant) -> String {
        let name = format!("constant_{}", self.initializer.len());
        self.initializer.push(Constant { name: name.clone(), ..constant });
        name
    }

    fn reshape(&mut self, input: &str, dims: &[i64]) -> String {
        let shape = self.constant(Constant::integers(dims));
        self.add("Reshape", &[input, &shape], vec![])
    }

    fn channels(&mut self, input: &str, start: i64, end: i64) -> String {
        let [start, end, axis] = [start, end, 1].map(|value| self.constant(Constant::integers(&[value])));
        self.add("Slice", &[input, &start, &end, &axis], vec![])
    }

    fn concat(&mut self, axis: i64, parts: &[String]) -> String {
        self.add("Concat", &parts.iter().map(String::as_str).collect::<Vec<_>>(), vec![Attribute::int("axis", axis)])
    }
}
