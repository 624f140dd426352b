"""The companion architectures in PyTorch. RT-DETR is the one in `transformers`, and StarNet the one in `timm`."""

import re

import timm
import torch
import transformers
from torch import Tensor
from torch.nn import functional as F
from torch_blocks import Blocks

# Applied in order, these turn a tensor's name in `transformers` into ours.
RENAMES = [
    (r"^model\.", ""),
    (r"model\.embedder\.embedder", "resnet.stem"),
    (r"model\.encoder\.(stages\.\d)\.layers(\.\d)(\.layer)?", r"resnet.\1\2"),
    (r"shortcut\.1", "shortcut"),
    (r"\.convolution", ".conv"),
    (r"\.(normalization|norm)\.", ".bn."),
    (r"encoder_input_proj\.(\d)", lambda found: f"encoder.input.{int(found[1]) + 1}"),
    (r"decoder_input_proj", "decoder.input"),
    (r"(input\.\d)\.([01])", lambda found: f"{found[1]}.{['conv', 'bn'][int(found[2])]}"),
    (r"aifi\.0\.layers\.0", "aifi"),
    (r"self_attn_layer_norm", "attention_norm"),
    (r"self_attn", "attention"),
    (r"\.([qkv])_proj", r".\1"),
    (r"\.(o|output)_proj", ".out"),
    (r"mlp\.fc(\d)", lambda found: f"ffn.{int(found[1]) - 1}"),
    (r"final_layer_norm", "ffn_norm"),
    (r"lateral_convs", "lateral"),
    (r"downsample_convs", "halve"),
    (r"_blocks", ""),
    (r"bottlenecks(\.\d)\.conv1", r"rep\1"),
    (r"bottlenecks(\.\d)\.conv2", r"rep\1_1x1"),
    (r"enc_output\.0", "decoder.propose.mix"),
    (r"enc_output\.1", "decoder.propose.norm"),
    (r"enc_score_head", "head.cls_preds.propose"),
    (r"enc_bbox_head\.layers", "decoder.propose.box"),
    (r"encoder_attn_layer_norm", "look_norm"),
    (r"encoder_attn\.(sampling_|attention_)?", "look."),
    (r"value_proj", "values"),
    (r"query_pos_head\.layers", "places"),
    (r"(decoder\.)?class_embed", "head.cls_preds"),
    (r"(decoder\.)?bbox_embed(\.\d)\.layers", r"decoder.layers\2.box"),
]


def adopt(module: torch.nn.Module, weights: dict[str, Tensor], prefix: str, renames: list) -> None:
    """Makes our tensors the module's own, so that its gradients are theirs. Layers that we lack stay as they are."""
    for key, own in module.state_dict().items():
        name = key
        for pattern, replacement in renames:
            name = re.sub(pattern, replacement, name)
        if (ours := weights.get(prefix + name)) is not None:
            ours.data = ours.data.reshape(own.shape)
            layer, _, part = key.rpartition(".")
            setattr(module.get_submodule(layer), part, ours)


def r18_config(classes: int) -> transformers.RTDetrConfig:
    resnet = transformers.RTDetrResNetConfig(
        depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic", out_indices=[2, 3, 4]
    )
    return transformers.RTDetrConfig(
        backbone_config=resnet,
        freeze_backbone_batch_norms=False,
        encoder_in_channels=[128, 256, 512],
        hidden_expansion=0.5,
        decoder_layers=3,
        num_labels=classes,
    )


class Detr:
    def __init__(self, weights: dict[str, Tensor], parts: list[str], classes: int):
        config = r18_config(classes)
        self.whole, self.weights, self.parts = transformers.RTDetrForObjectDetection(config), weights, parts
        self.model = self.whole.model
        self.starnet = timm.create_model("starnet_s2")
        self.fusion = type(self.model.encoder.fpn_blocks[0])(config)
        projections = {name: tensor for name, tensor in weights.items() if name.startswith("encoder.input.") and parts}
        adopt(self.whole, {name: weights[name] for name in weights.keys() - projections.keys()}, "", RENAMES)
        adopt(self.starnet, weights, "backbone.starnet.", [])
        adopt(self.fusion, weights, "encoder.high_resolution.fuse.", [(r"\.norm\.", ".bn."), *RENAMES])

    def run(self, pixels: Tensor, training: bool) -> tuple[Tensor, list[Tensor]]:
        """Gives the rows as the sorter's training or inference does, and the features that the decoder reads."""
        for module in self.whole, self.starnet, self.fusion:
            module.train(training)
        if self.parts:
            features = self.encode(Blocks(self.weights, 1e-5, training), pixels)
            found = self.model(None, inputs_embeds=features[0], encoder_outputs=(features,))
        else:
            found = self.model(pixels)
        layers = torch.cat([found.intermediate_reference_points, found.intermediate_logits], 3)
        if training:
            proposals = torch.cat([found.enc_topk_bboxes, found.enc_topk_logits], 2)
            return torch.cat([proposals, layers.flatten(1, 2)], 1), found.encoder_last_hidden_state
        return layers[:, -1], found.encoder_last_hidden_state

    def encode(self, blocks: Blocks, x: Tensor) -> list[Tensor]:
        encoder, parts = self.model.encoder, self.parts
        if "lsnet" in parts:
            stages = blocks.lsnet(x)
        elif "starnet" in parts:
            stages = self.starnet.forward_intermediates(x, intermediates_only=True)
        else:
            stages = list(self.model.backbone.model(x, output_hidden_states=True).hidden_states[1:])
        if "hs-fpn" in parts:
            stages[1:] = [x * blocks.channel_gates(f"encoder.select.{n}", x) for n, x in enumerate(stages) if n > 0]
        fine, middle, coarse = (blocks.conv(f"encoder.input.{n}", stages[n]) for n in (1, 2, 3))

        def fuse(name: str, layer: torch.nn.Module, *maps: Tensor) -> Tensor:
            fused = layer(torch.cat(maps, 1))
            return blocks.lsk(f"encoder.{name}.lsk", fused) if "lsr-c3" in parts else fused

        def raised(step: int, x: Tensor) -> Tensor:
            if "ema-carafe" in parts:
                return blocks.ema_carafe(f"encoder.raise.{step}", x)
            return F.interpolate(x, scale_factor=2.0)

        if "high-resolution" in parts:
            lowered = blocks.unit("encoder.high_resolution.halve", blocks.conv("encoder.input.0", stages[0]), 2)
            fine = fuse("high_resolution.fuse", self.fusion, lowered, fine)
        if "deformable-attention" in parts:
            layer = encoder.aifi[0].layers[0]
            attended = coarse + blocks.deformable_attention("encoder.aifi.deformable", coarse)
            tokens = layer.self_attn_layer_norm(attended.movedim(1, 3))
            coarse = layer.final_layer_norm(tokens + layer.mlp(tokens)).movedim(3, 1)
        else:
            coarse = encoder.aifi[0](coarse)
        if "hs-fpn" in parts:
            middle = blocks.selective_fusion("encoder.hs_fpn.0", coarse, middle)
            return [blocks.selective_fusion("encoder.hs_fpn.1", middle, fine), middle, coarse]
        coarse = encoder.lateral_convs[0](coarse)
        middle = encoder.lateral_convs[1](fuse("fpn.0", encoder.fpn_blocks[0], raised(0, coarse), middle))
        fine = fuse("fpn.1", encoder.fpn_blocks[1], raised(1, middle), fine)
        middle = fuse("pan.0", encoder.pan_blocks[0], encoder.downsample_convs[0](fine), middle)
        return [fine, middle, fuse("pan.1", encoder.pan_blocks[1], encoder.downsample_convs[1](middle), coarse)]


class Yolo11(Blocks):
    def __init__(self, weights: dict[str, Tensor], parts: list[str]):
        super().__init__(weights, 1e-3, False)
        self.parts = parts

    def bottleneck(self, name: str, x: Tensor, wavelet: bool) -> Tensor:
        mixed = self.unit(f"{name}.cv1", x)
        return x + (self.wavelet_conv(f"{name}.wavelet", mixed) if wavelet else self.unit(f"{name}.cv2", mixed))

    def c3k2(self, name: str, *maps: Tensor, c3k: bool = False) -> Tensor:
        first, second = self.unit(f"{name}.cv1", torch.cat(maps, 1)).chunk(2, 1)
        if c3k:
            x = self.unit(f"{name}.m.0.cv1", second)
            for n in range(2):
                x = self.bottleneck(f"{name}.m.0.m.{n}", x, "wtconv" in self.parts)
            x = self.unit(f"{name}.m.0.cv3", torch.cat([x, self.unit(f"{name}.m.0.cv2", second)], 1))
        else:
            x = self.bottleneck(f"{name}.m.0", second, False)
        return self.unit(f"{name}.cv2", torch.cat([first, second, x], 1))

    def c2psa(self, name: str, x: Tensor) -> Tensor:
        bypass, x = self.unit(f"{name}.cv1", x).chunk(2, 1)
        if "irmb" in self.parts:
            x = x + self.irmb(f"{name}.m.0.irmb", x)
        else:
            by_head = self.conv(f"{name}.m.0.attn.qkv", x).unflatten(1, (2, -1))
            q, k, v = (part.flatten(1, 2) for part in by_head.split([32, 32, 64], 2))
            x = x + self.conv(f"{name}.m.0.attn.proj", self.attend(q, k, v, 2) + self.conv(f"{name}.m.0.attn.pe", v))
        x = x + self.conv(f"{name}.m.0.ffn.1", self.unit(f"{name}.m.0.ffn.0", x))
        return self.unit(f"{name}.cv2", torch.cat([bypass, x], 1))

    def run(self, pixels: Tensor, training: bool) -> tuple[Tensor, list[Tensor]]:
        """As for Detr. In inference a box is its centre and size, as shares of the picture."""
        self.training = training
        stages = [self.unit("backbone.0", pixels, 2)]
        for n in 1, 3, 5, 7:
            stages.append(self.c3k2(f"backbone.{n + 1}", self.unit(f"backbone.{n}", stages[-1], 2), c3k=n > 3))
        x = self.unit("backbone.9.cv1", stages[4])
        pools = [F.max_pool2d(x, window, 1, window // 2) for window in (1, 5, 9, 13)]
        top = self.c2psa("backbone.10", self.unit("backbone.9.cv2", torch.cat(pools, 1)))
        top_down = self.c3k2("neck.13", F.interpolate(top, scale_factor=2.0), stages[3])
        fine = self.c3k2("neck.16", F.interpolate(top_down, scale_factor=2.0), stages[2])
        middle = self.c3k2("neck.19", self.unit("neck.17", fine, 2), top_down)
        features = [fine, middle, self.c3k2("neck.22", self.unit("neck.20", middle, 2), top, c3k=True)]
        return torch.cat([self.head(level, x) for level, x in enumerate(features)], 1), features

    def head(self, level: int, x: Tensor) -> Tensor:
        edges = logits = x
        for n in range(2):
            edges = self.unit(f"head.reg_convs.{level}.{n}", edges)
            logits = self.unit(f"head.cls_convs.{level}.{n}.1", self.unit(f"head.cls_convs.{level}.{n}.0", logits))
        edges = self.conv(f"head.reg_preds.{level}", edges).flatten(2).mT
        logits = self.conv(f"head.cls_preds.{level}", logits).flatten(2).mT
        if self.training:
            return torch.cat([edges, logits], 2)
        before, after = (edges.unflatten(2, (4, 16)).softmax(3) @ torch.arange(16.0)).chunk(2, 2)
        centres = torch.cartesian_prod(*map(torch.arange, x.shape[2:])).flip(1) + 0.5
        sides = torch.tensor(x.shape[:1:-1])
        return torch.cat([(centres + (after - before) / 2) / sides, (before + after) / sides, logits], 2)
