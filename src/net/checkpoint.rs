//! Official YOLOX `.pth` checkpoints.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use candle_core::pickle::read_all_with_key;
use clap::ValueEnum;

use super::{Arch, Weights};

pub struct Checkpoint {
    pub arch: Arch,
    pub classes: usize,
    pub weights: Weights,
}

/// Reads a training checkpoint or a bare state dictionary, and recognises the variant from its shapes.
pub fn read(path: &Path) -> Result<Checkpoint> {
    let named = match read_all_with_key(path, None) {
        Ok(bare) if !bare.is_empty() => Ok(bare),
        _ => read_all_with_key(path, Some("model")),
    };
    let named = named.map_err(|error| {
        let cause = error.to_string();
        anyhow!("it is not a whole PyTorch checkpoint with its weights under `model` ({})", first_line(&cause))
    })?;
    // Training on several GPUs prefixes every name.
    let tensors: BTreeMap<_, _> =
        named.into_iter().map(|(name, tensor)| (name.trim_start_matches("module.").to_owned(), tensor)).collect();
    let outputs = |name: &str| {
        let count = tensors.get(name).and_then(|tensor| tensor.dims().first().copied()).filter(|&count| count > 0);
        count.with_context(|| format!("it is not a YOLOX checkpoint: it has no tensor {name}"))
    };
    let width = outputs("backbone.backbone.stem.conv.conv.weight")?;
    let classes = outputs("head.cls_preds.0.weight")?;
    let (arch, graph) = Arch::value_variants()
        .iter()
        .map(|&arch| (arch, arch.graph(classes)))
        .find(|(_, graph)| graph.convs().next().is_some_and(|stem| stem.shape.outputs == width))
        .with_context(|| format!("its stem has {width} channels, which is none of YOLOX Nano to X"))?;
    let weights = Weights::checked(&graph, tensors).with_context(|| format!("it is as wide as {arch}, but differs"))?;
    Ok(Checkpoint { arch, classes, weights })
}

fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().chars().take(160).collect()
}
