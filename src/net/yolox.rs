//! YOLOX (Ge et al., 2021). Layers are named as the official weights are.

use super::Attention;
use super::graph::{Conv, ConvShape, Finish, Graph, NodeId, Op};

/// logit(0.01): an untrained network starts by seeing almost nothing.
const RARE: f32 = -4.595_12;
/// A gate's channels for each hidden one, as is usual since Squeeze-and-Excitation.
const GATE_REDUCTION: usize = 16;

#[derive(Clone, Copy)]
pub struct Variant {
    /// Bottlenecks in a short CSP stage.
    pub repeats: usize,
    /// Channels of the stem; each later stage doubles them.
    pub width: usize,
    pub depthwise: bool,
    pub attention: Option<Attention>,
}

pub fn graph(variant: Variant, classes: usize) -> Graph {
    let mut yolox = Yolox { graph: Graph::default(), variant };
    let features = yolox.darknet();
    for (level, feature) in yolox.neck(features).into_iter().enumerate() {
        let output = yolox.head(level, feature, classes);
        yolox.graph.outputs.push(output);
    }
    yolox.graph
}

struct Yolox {
    graph: Graph,
    variant: Variant,
}

impl Yolox {
    /// Gives the features at strides 8, 16 and 32.
    fn darknet(&mut self) -> [NodeId; 3] {
        let Variant { repeats, width, .. } = self.variant;
        let focus = self.graph.push(Op::Focus);
        let stem = self.unit("backbone.backbone.stem.conv", focus, self.dense(focus, width, 3));
        let mut stage = |number: usize, input: NodeId, repeats: usize| {
            let (name, channels) = (format!("backbone.backbone.dark{number}"), width << (number - 1));
            let halved = self.spatial(&format!("{name}.0"), input, channels, 2);
            if number < 5 {
                let features = self.csp(&format!("{name}.1"), halved, channels, repeats, true);
                return if number == 3 { self.attend("backbone.backbone.p3_attention", features) } else { features };
            }
            let pooled = self.spp(&format!("{name}.1"), halved);
            self.csp(&format!("{name}.2"), pooled, channels, repeats, false)
        };
        let dark2 = stage(2, stem, repeats);
        let dark3 = stage(3, dark2, 3 * repeats);
        let dark4 = stage(4, dark3, 3 * repeats);
        [dark3, dark4, stage(5, dark4, repeats)]
    }

    fn neck(&mut self, [dark3, dark4, dark5]: [NodeId; 3]) -> [NodeId; 3] {
        let [fine, middle, coarse] = [dark3, dark4, dark5].map(|node| self.channels(node));
        let lateral5 = self.pointwise("backbone.lateral_conv0", dark5, middle);
        let raised = self.graph.push(Op::Upsample(lateral5));
        let top_down = self.merge("backbone.C3_p4", [raised, dark4], middle);
        let lateral4 = self.pointwise("backbone.reduce_conv1", top_down, fine);
        let raised = self.graph.push(Op::Upsample(lateral4));
        let p3 = self.merge("backbone.C3_p3", [raised, dark3], fine);
        let p3 = self.attend("backbone.p3_attention", p3);
        let lowered = self.spatial("backbone.bu_conv2", p3, fine, 2);
        let p4 = self.merge("backbone.C3_n3", [lowered, lateral4], middle);
        let lowered = self.spatial("backbone.bu_conv1", p4, middle, 2);
        [p3, p4, self.merge("backbone.C3_n4", [lowered, lateral5], coarse)]
    }

    fn head(&mut self, level: usize, feature: NodeId, classes: usize) -> NodeId {
        let channels = 4 * self.variant.width;
        let stem = self.pointwise(&format!("head.stems.{level}"), feature, channels);
        let [class_tower, box_tower] = ["cls_convs", "reg_convs"]
            .map(|tower| (0..2).fold(stem, |x, n| self.spatial(&format!("head.{tower}.{level}.{n}"), x, channels, 1)));
        let predictions =
            [("reg", box_tower, 4, 0.0), ("obj", box_tower, 1, RARE), ("cls", class_tower, classes, RARE)].map(
                |(part, input, outputs, initial)| {
                    let (name, shape) = (format!("head.{part}_preds.{level}"), self.dense(input, outputs, 1));
                    self.graph.push(Op::Conv(Conv::new(name, input, shape, Finish::Bias { initial })))
                },
            );
        self.graph.push(Op::Concat(predictions.into()))
    }

    /// The P3 enhancement of the potato paper: a channel gate, then a 3x3 convolution.
    fn attend(&mut self, name: &str, input: NodeId) -> NodeId {
        let Some(attention) = self.variant.attention else { return input };
        let channels = self.channels(input);
        let hidden = channels / GATE_REDUCTION;
        let layers = [("squeeze", channels, hidden), ("excite", hidden, channels)].map(|(part, inputs, outputs)| {
            let shape = ConvShape { inputs, ..self.dense(input, outputs, 1) };
            Conv::new(format!("{name}.{part}"), input, shape, Finish::Bias { initial: 0.0 })
        });
        let gated = self.graph.push(Op::Gate { input, layers: layers.into() });
        let refined = self.spatial(&format!("{name}.refine"), gated, channels, 1);
        if let (Attention::Residual, Op::Conv(last)) = (attention, &mut self.graph.nodes[refined].op) {
            (last.shortcut, last.starts_silent) = (Some(input), true);
        }
        refined
    }

    fn merge(&mut self, name: &str, parts: [NodeId; 2], channels: usize) -> NodeId {
        let joined = self.graph.push(Op::Concat(parts.into()));
        self.csp(name, joined, channels, self.variant.repeats, false)
    }

    fn csp(&mut self, name: &str, input: NodeId, channels: usize, repeats: usize, shortcuts: bool) -> NodeId {
        let half = channels / 2;
        let mut branch = self.pointwise(&format!("{name}.conv1"), input, half);
        let bypass = self.pointwise(&format!("{name}.conv2"), input, half);
        for n in 0..repeats {
            let mixed = self.pointwise(&format!("{name}.m.{n}.conv1"), branch, half);
            let next = self.spatial(&format!("{name}.m.{n}.conv2"), mixed, half, 1);
            if let Op::Conv(last) = &mut self.graph.nodes[next].op {
                last.shortcut = shortcuts.then_some(branch);
            }
            branch = next;
        }
        let joined = self.graph.push(Op::Concat(vec![branch, bypass]));
        self.pointwise(&format!("{name}.conv3"), joined, channels)
    }

    fn spp(&mut self, name: &str, input: NodeId) -> NodeId {
        let channels = self.channels(input);
        let mut parts = vec![self.pointwise(&format!("{name}.conv1"), input, channels / 2)];
        // Pooling by 5 again and again gives the windows of 5, 9 and 13.
        for last in 0..3 {
            parts.push(self.graph.push(Op::MaxPool { input: parts[last], window: 5 }));
        }
        let joined = self.graph.push(Op::Concat(parts));
        self.pointwise(&format!("{name}.conv2"), joined, channels)
    }

    /// A 3x3 convolution, which Nano splits into a depthwise and a pointwise one.
    fn spatial(&mut self, name: &str, input: NodeId, outputs: usize, stride: usize) -> NodeId {
        let shape = ConvShape { stride, ..self.dense(input, outputs, 3) };
        if !self.variant.depthwise {
            return self.unit(name, input, shape);
        }
        let shape = ConvShape { outputs: shape.inputs, depthwise: true, ..shape };
        let filtered = self.unit(&format!("{name}.dconv"), input, shape);
        self.pointwise(&format!("{name}.pconv"), filtered, outputs)
    }

    fn pointwise(&mut self, name: &str, input: NodeId, outputs: usize) -> NodeId {
        self.unit(name, input, self.dense(input, outputs, 1))
    }

    fn unit(&mut self, name: &str, input: NodeId, shape: ConvShape) -> NodeId {
        self.graph.push(Op::Conv(Conv::new(name.to_owned(), input, shape, Finish::NormSilu)))
    }

    fn dense(&self, input: NodeId, outputs: usize, kernel: usize) -> ConvShape {
        ConvShape { inputs: self.channels(input), outputs, kernel, stride: 1, depthwise: false }
    }

    fn channels(&self, node: NodeId) -> usize {
        self.graph.nodes[node].channels
    }
}
