import pytest

from tests.encoding.samples import settings_of
from vladdask.config import Settings
from vladdask.errors import InputError
from vladdask.features.sift import SiftExtractor


def test_the_paper_preset_is_the_papers():
    paper = settings_of("paper")
    assert paper == Settings()
    assert (paper.max_height, paper.bin_sizes, paper.step) == (480, (4, 6, 8), 4)
    assert (paper.n_words, paper.n_neighbors, paper.power) == (64, 4, 0.2)
    assert paper.encoded_width(paper.sift_width) == 8 * 64 * 128


def test_the_default_preset_is_no_wider_than_the_papers():
    default = settings_of("default")
    assert default.encoded_width(default.sift_width) <= 65_536


@pytest.mark.parametrize("size", [(28, 28), (64, 64), (4000, 3000), (3000, 4000), (40_000, 400)])
def test_the_default_preset_gives_any_picture_a_similar_number_of_patches(size):
    extractor = SiftExtractor(settings_of("default"))
    assert 2000 < extractor.patches(*extractor.frame.size(*size)) < 40_000


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"n_words": 3}, "n_neighbors = 4 exceeds n_words = 3"),
        ({"sample_size": 10}, "exceeds sample_size"),
        ({"pca_components": 129, "colour_weight": 1}, "more than the 128"),
        ({"pyramid": ["50x50"]}, "dimensions"),
        ({"pyramid": ["2 by 2"]}, "pyramid"),
        ({"bin_sizes": [200]}, "bin_sizes"),
        ({"bin_sizes": []}, "bin_sizes"),
        ({"power": 0}, "power"),
    ],
)
def test_settings_that_cannot_work_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        settings_of("paper", **overrides)
