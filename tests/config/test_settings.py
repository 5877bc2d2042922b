import pytest

from vladdask.config import PRESETS, Settings, load_settings
from vladdask.errors import InputError


def test_flags_win_over_the_file_and_the_file_over_its_preset(tmp_path):
    file = tmp_path / "settings.toml"
    file.write_text('preset = "paper"\r\nn_words = 16\r\nstep = 8\r\n', encoding="utf-8-sig")
    settings = load_settings(None, file, {"step": 2})
    assert (settings.n_words, settings.step, settings.power) == (16, 2, 0.2)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_is_only_settings(preset):
    assert load_settings("paper", None, PRESETS[preset]) == load_settings(preset)


def test_every_setting_is_explained():
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("best",), "no preset 'best'"),
        ((None, "absent.toml"), "absent.toml"),
        ((None, None, {"n_word": 3}), "Did you mean 'n_words'"),
        ((None, None, {"n_words": 0}), "n_words = 0"),
        ((None, None, {"power": float("nan")}), "power"),
        ((None, None, {"n_words": 2, "n_neighbors": 3}), "exceeds n_words"),
        ((None, None, {"pca_components": 500}), "pca_components"),
    ],
)
def test_a_bad_setting_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        load_settings(*arguments)
