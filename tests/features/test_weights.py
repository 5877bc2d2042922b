import sys

import pytest

from vladdask.config import load_settings
from vladdask.errors import InputError
from vladdask.features.deep import DeepExtractor
from vladdask.features.weights import fetch_weights


def test_without_the_extra_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    settings = load_settings(overrides={"features": "vgg16"})
    with pytest.raises(InputError, match=r'pip install "\.\[deep\]"'):
        fetch_weights(settings)
    with pytest.raises(InputError, match=r'pip install "\.\[deep\]"'):
        DeepExtractor(settings, {"name": "timm/vgg16.tv_in1k"})


def test_the_second_vgg_layer_has_no_patches():
    with pytest.raises(InputError, match="no patch features"):
        load_settings(overrides={"features": "vgg16-fc2", "pooling": "vlad"})
