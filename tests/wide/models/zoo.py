"""The models to export. Each function gives a module and its inputs. Those not marked as trained have seeded weights."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

Example = tuple[Any, tuple[Any, ...]]


def wrapped(inner: Any, forward: Callable[..., Any]) -> Any:
    """A module that holds the weights of `inner`, and computes `forward`."""
    module = nn.Module()
    module.inner, module.forward = inner, forward
    return module


def picture(height: int, width: int) -> Any:
    return functional.interpolate(torch.randn(1, 3, 12, 12), (height, width), mode="bicubic")


def from_timm(name: str, side: int, trained: bool = False) -> Example:
    import timm

    return timm.create_model(name, pretrained=trained), (picture(side, side),)


def from_transformers(kind: str, name: str, outputs: int, side: int) -> Example:
    """These are trained."""
    import transformers

    model = getattr(transformers, kind).from_pretrained(name)
    return wrapped(model, lambda x: tuple(model(x).values())[:outputs]), (picture(side, side),)


def swin() -> Example:
    from torchvision.models import SwinTransformer

    return SwinTransformer([4, 4], 48, [2, 2], [3, 6], [7, 7], num_classes=10), (picture(112, 112),)


def raft() -> Example:
    from torchvision.models.optical_flow import raft_small

    model = raft_small()
    return wrapped(model, lambda a, b: model(a, b, num_flow_updates=2)[-1]), (picture(128, 128), picture(128, 128))


def warp() -> Example:
    """A spatial transformer, and then a warp by a flow as in RIFE."""
    layers = nn.ModuleList([nn.Conv2d(3, 6, 3), nn.Conv2d(3, 2, 3, padding=1)])

    def forward(x: Any) -> Any:
        matrix = layers[0](x).mean((2, 3)).view(1, 2, 3) + torch.eye(2, 3)
        grid = functional.affine_grid(matrix, [1, 3, 32, 48], align_corners=False)
        moved = functional.grid_sample(x, grid, align_corners=False)
        flow = layers[1](moved).permute(0, 2, 3, 1) / 8
        return functional.grid_sample(moved, grid + flow, padding_mode="border", align_corners=True)

    return wrapped(layers, forward), (picture(32, 48),)


def recogniser() -> Example:
    """A CRNN, with both kinds of recurrent layer."""
    convolutions = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, (16, 3), 2, (0, 1)))
    layers = nn.ModuleList([convolutions, nn.LSTM(32, 24, 2, bidirectional=True), nn.GRU(48, 24), nn.Linear(24, 37)])

    def forward(x: Any) -> Any:
        steps = layers[0](x).squeeze(2).permute(2, 0, 1)
        return layers[3](layers[2](layers[1](steps)[0])[0]).log_softmax(2)

    return wrapped(layers, forward), (picture(32, 64),)


def faster_rcnn() -> Example:
    from torchvision.models.detection import FasterRCNN
    from torchvision.models.detection.anchor_utils import AnchorGenerator

    backbone = nn.Sequential(nn.Conv2d(3, 16, 5, 4, 2), nn.ReLU(), nn.Conv2d(16, 8, 3, 2, 1))
    backbone.out_channels = 8
    anchors = AnchorGenerator(((16, 32),), ((0.5, 1.0),))
    sizes = {"min_size": 96, "max_size": 96, "rpn_pre_nms_top_n_test": 60, "box_detections_per_img": 8}
    model = FasterRCNN(backbone, 3, rpn_anchor_generator=anchors, **sizes)
    return wrapped(model, lambda x: tuple(model([x[0]])[0].values())), (picture(96, 96),)


MODELS: dict[str, Callable[[], Example]] = {
    "resnet18": lambda: from_timm("resnet18.a1_in1k", 224, trained=True),
    "mobilenetv3": lambda: from_timm("mobilenetv3_small_100", 224),
    "vit-tiny": lambda: from_timm("vit_tiny_patch16_224", 224),
    "edgenext": lambda: from_timm("edgenext_xx_small", 128),
    "swin": swin,
    "raft": raft,
    "warp": warp,
    "recogniser": recogniser,
    "faster-rcnn": faster_rcnn,
    "dinov2": lambda: from_transformers("AutoModel", "facebook/dinov2-small", 1, 224),
    "detr": lambda: from_transformers("DetrForObjectDetection", "facebook/detr-resnet-50", 2, 192),
    "vit": lambda: from_transformers("ViTForImageClassification", "google/vit-base-patch16-224", 1, 224),
}
