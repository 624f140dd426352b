#!/usr/bin/env bash
# Runs every GPU test and benchmark in one go.
#
#   hil-tests/gpu.sh [BINARY UNIT_TESTS]
#
# With no arguments it builds both. For a GPU machine with no Rust, build them elsewhere and name them.
# The benchmarks need PyTorch, transformers, timm and PyPI's pixeltable-yolox. If OFFICIAL names a folder with
# yolox_nano.pth, images and expected.jsonl, detections are also checked against the official code's.
set -euo pipefail
here=$(dirname "$0")
if [ $# -eq 2 ]; then
  binary=$1
  tests=("$2")
else
  cargo build --release --features cuda --target-dir "$here/../target/cuda"
  binary=$here/../target/cuda/release/potato-sorter
  tests=(cargo test --release --features cuda --target-dir "$here/../target/cuda" --lib --)
fi

# GPU time is scarce, so one failure does not stop the rest.
failed=0
"${tests[@]}" --test-threads 1 net:: train:: vision:: || failed=1
if [ -n "${OFFICIAL:-}" ]; then
  python3 "$here/peers/official_boxes.py" "$binary" "$OFFICIAL" --device cuda || failed=1
fi
python3 "$here/peers/pytorch.py" "$binary" cuda || failed=1
python3 "$here/peers/tensorrt_inference.py" "$binary" || failed=1
python3 "$here/peers/pytorch_rt_detr.py" "$binary" || failed=1
for arch in agri-detr ldh-rtdetr sugarrow-yolo; do
  for work in infer train; do
    "$binary" bench "$work" --arch "$arch" --device cuda || failed=1
  done
done
exit $failed
