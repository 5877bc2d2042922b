"""A timm model, cut at the layer that the settings choose and made fast for this device."""

from pathlib import Path

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from vladdask.arrays import Array
from vladdask.errors import InputError
from vladdask.features.deep_int8 import Int8Linear, int8_available
from vladdask.features.deep_winograd import WinogradConvolution
from vladdask.features.weights import WEIGHTS

FLOAT16_MAX = 65504


class Backbone:
    """Maps uint8 pictures (n, height, width, 3) to feature maps (n, rows, columns, channels).

    With global pooling a map is 1 x 1. Calls share no state, so threads can share a backbone.
    """

    def __init__(self, folder: Path, features: str, pooling: str, precision: str) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.batch_size = 8 if self.device.type == "cpu" else 64
        model = _load(folder, features)
        config = model.pretrained_cfg
        height, width = (224, 224) if features == "dinov2" else config["input_size"][1:]
        self.size: tuple[int, int] = width, height
        self.mean = 255 * torch.tensor(config["mean"], device=self.device)
        self.deviation = 255 * torch.tensor(config["std"], device=self.device)
        self.patches = pooling == "vlad"
        self.network = _cut(model, features, self.patches)
        if self.device.type != "cpu":
            self.network.to(self.device)
            return
        _use_winograd(self.network)
        if features == "dinov2" and precision == "auto" and int8_available():
            _use_int8(model)
            # One picture's tokens already fill the matrix products, and they stay in the cache.
            self.batch_size = 1

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def __call__(self, pictures: Array) -> Array:
        pixels = (torch.from_numpy(pictures).to(self.device) - self.mean) / self.deviation
        maps = self.network(pixels.permute(0, 3, 1, 2))
        if self.patches:
            maps = maps.clamp(-FLOAT16_MAX, FLOAT16_MAX).half()
        else:
            maps = maps.reshape(len(maps), 1, 1, -1)
        result: Array = maps.contiguous().cpu().numpy()
        return result


def _load(folder: Path, features: str) -> nn.Module:
    name = f"local-dir:{folder}"
    try:
        if features in ("vgg16", "vgg16-fc2"):
            # Drawing 138 million random weights, only to replace them, takes seconds.
            with torch.device("meta"):
                model = timm.create_model(name)
            model.load_state_dict(load_file(folder / WEIGHTS), assign=True)
        else:
            options = {"img_size": 224} if features == "dinov2" else {}
            model = timm.create_model(name, pretrained=True, num_classes=0, **options)
    except (RuntimeError, ValueError, KeyError, SafetensorError) as error:
        problem = str(error).partition("\n")[0]
        raise InputError(f"timm cannot load the model in {folder}: {problem}") from None
    if model.pretrained_cfg["input_size"][0] != 3:
        raise InputError(f"The model in {folder} does not take three colour channels.")
    return model.eval().requires_grad_(False)


def _cut(model: nn.Module, features: str, patches: bool) -> nn.Module:
    if features not in ("vgg16", "vgg16-fc2"):
        return _PatchFeatures(model) if patches else model
    convolutions = nn.Sequential(_OneByOne(model.features[:10]), model.features[10:-1])
    if patches:
        # Before the last pooling there are 14 x 14 places, and after it only 7 x 7.
        return _PatchFeatures(convolutions)
    layers = [model.pre_logits.fc1, model.pre_logits.fc2][: 1 if features == "vgg16" else 2]
    pooling = model.features[-1]
    return nn.Sequential(convolutions, pooling, nn.Flatten(), *map(_fully_connected, layers))


class _OneByOne(nn.Sequential):  # type: ignore[misc]
    """For layers whose maps are so large that a batch of them overflows the cache."""

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        forward = super().forward
        return torch.cat([forward(picture) for picture in batch.split(1)])


def _fully_connected(convolution: nn.Conv2d) -> nn.Module:
    """timm writes these layers as convolutions, which copy their 400 MB of weights in each call."""
    weight = convolution.weight.flatten(1)
    linear = nn.Linear(*weight.shape[::-1], device="meta")
    linear.load_state_dict({"weight": weight, "bias": convolution.bias}, assign=True)
    return nn.Sequential(linear, nn.ReLU())


class _PatchFeatures(nn.Module):  # type: ignore[misc]
    """A model's last feature map with the channels last, in whichever layout the model makes it."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        maps = getattr(self.model, "forward_features", self.model)(batch)
        prefix = getattr(self.model, "num_prefix_tokens", 0)
        if not torch.is_tensor(maps) or maps.shape[1] < prefix + 4:
            raise InputError("This model has no grid of patch features. Use pooling = 'global'.")
        if maps.ndim == 4:
            is_last = getattr(self.model, "output_fmt", None) == "NHWC"
            return maps if is_last else maps.permute(0, 2, 3, 1)
        # Class and register tokens come before the grid of patches.
        rows = int((maps.shape[1] - prefix) ** 0.5)
        return maps[:, -rows * rows :].unflatten(1, (rows, rows))


def _use_winograd(module: nn.Module) -> None:
    for name, child in module.named_children():
        if WinogradConvolution.suits(child):
            setattr(module, name, WinogradConvolution(child))
        else:
            _use_winograd(child)


def _use_int8(transformer: nn.Module) -> None:
    for block in transformer.blocks:
        block.attn.qkv = Int8Linear(block.attn.qkv, block.norm1)
        block.attn.proj = Int8Linear(block.attn.proj)
        block.mlp.fc1 = Int8Linear(block.mlp.fc1, block.norm2)
        block.mlp.fc2 = Int8Linear(block.mlp.fc2)
