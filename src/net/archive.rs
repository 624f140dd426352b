//! Tensors and a versioned JSON manifest in one safetensors file, with a checksum of the numbers.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::safetensors::load_buffer;
use candle_core::{Device, Tensor};
use safetensors::{SafeTensors, View};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format_version: u32,
    crc32: u32,
    manifest: T,
}

pub fn checksum(tensors: &BTreeMap<String, Tensor>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    tensors.values().for_each(|tensor| hasher.update(&tensor.data()));
    hasher.finalize()
}

/// `kind` is the metadata's key, and names the file's kind in messages.
pub fn write(
    kind: &str,
    format_version: u32,
    manifest: &impl Serialize,
    tensors: &BTreeMap<String, Tensor>,
    file: &mut impl Write,
) -> Result<()> {
    let envelope = serde_json::to_string(&Envelope { format_version, crc32: checksum(tensors), manifest })?;
    Ok(file.write_all(&safetensors::serialize(tensors, Some([(kind.to_owned(), envelope)].into()))?)?)
}

pub fn parse<T: DeserializeOwned>(
    kind: &str,
    format_version: u32,
    bytes: &[u8],
) -> Result<(T, BTreeMap<String, Tensor>)> {
    let (_, header) = SafeTensors::read_metadata(bytes)
        .map_err(|error| anyhow!("it is not a {kind}, or it was cut short ({error})"))?;
    let envelope = header.metadata().as_ref().and_then(|metadata| metadata.get(kind));
    let envelope = envelope.with_context(|| format!("it holds tensors, but it is not a {kind}"))?;
    let envelope: Envelope<serde_json::Value> = serde_json::from_str(envelope).context("its manifest is damaged")?;
    ensure!(
        envelope.format_version == format_version,
        "it has format version {}, and this release reads version {format_version}; use a newer potato-sorter",
        envelope.format_version
    );
    let tensors = load_buffer(bytes, &Device::Cpu)?.into_iter().collect();
    ensure!(checksum(&tensors) == envelope.crc32, "its weights do not match their checksum; copy the file again");
    Ok((serde_json::from_value(envelope.manifest).context("its manifest is damaged")?, tensors))
}
