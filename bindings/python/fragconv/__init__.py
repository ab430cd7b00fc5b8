"""Runs convolution layers and whole ONNX networks on plain OpenGL 3.x, by drawing."""

from . import errors
from ._functions import conv, devices, upscale
from ._kernel import Kernel
from ._native import __version__
from ._session import Port, Session
from .errors import Error

__all__ = ["Error", "Kernel", "Port", "Session", "__version__", "conv", "devices", "errors", "upscale"]
