"""Classification protocols: the splits, the metric, and the figures that the paper reports.

The paper is Tan, Wang, Jiang and Wang, "A Simple but Efficient Way to Combine VLAD with
Locality-constrained Linear Coding".
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vladdask.errors import InputError
from vladdask.learning.validation import mean_per_class

USUAL_TRAIN = 30


@dataclass(frozen=True)
class Protocol:
    train: tuple[int, ...] = ()
    """Training images for each class, ascending."""
    test: int | None = None
    """Most test images for each class."""
    least_test: int = 1
    neighbors: tuple[int, ...] = ()
    left_out: tuple[str, ...] = ()
    classes: int | None = None
    published: Mapping[tuple[int, int], float] = field(default_factory=dict)
    """The paper's accuracy by (K, training size), which holds for that many `classes`."""


PROTOCOLS = {
    "caltech101": Protocol(
        train=(15, 30),
        classes=102,
        published={(1, 15): 67.27, (4, 15): 69.01, (1, 30): 75.21, (4, 30): 77.35},
    ),
    "caltech256": Protocol(
        train=(15, 30, 45, 60),
        test=50,
        neighbors=(2, 3, 4, 5),
        left_out=("257.clutter",),
        classes=256,
    ),
    "sports8": Protocol(
        train=(70,), test=60, least_test=60, classes=8, published={(1, 70): 88.79, (4, 70): 89.50}
    ),
}


def choose_protocol(
    name: str | None,
    train: int | Sequence[int] | None,
    test: int | None,
    neighbors: int | Sequence[int] | None,
) -> Protocol:
    """The named protocol, with whatever was given in place of its own values."""
    if name is not None and name not in PROTOCOLS:
        raise InputError(f"There is no protocol {name!r}. Choose from {', '.join(PROTOCOLS)}.")
    protocol = PROTOCOLS[name] if name else Protocol()
    if train is not None:
        protocol = replace(protocol, train=_counts("train", train))
    if neighbors is not None:
        protocol = replace(protocol, neighbors=_counts("neighbors", neighbors))
    if test is not None:
        protocol = replace(protocol, test=_counts("test", test)[0], least_test=1)
    return protocol


def _counts(name: str, given: int | Sequence[int]) -> tuple[int, ...]:
    counts = sorted({given} if isinstance(given, int) else set(given))
    if not counts or counts[0] < 1:
        raise InputError(f"--{name} must be at least 1.")
    return tuple(counts)


def fit_protocol(protocol: Protocol, labels: Sequence[str]) -> Protocol:
    """Check the classes against the protocol, and choose a training size if it has none."""
    sizes = Counter(label for label in labels if label not in protocol.left_out)
    if len(sizes) < 2:
        raise InputError(f"Classification needs two classes or more, and there is {len(sizes)}.")
    train = protocol.train or (max(1, min(USUAL_TRAIN, min(sizes.values()) // 2)),)
    needed = train[-1] + protocol.least_test
    if small := sorted((size, name) for name, size in sizes.items() if size < needed):
        named = ", ".join(f"{name} has {size}" for size, name in small[:10])
        raise InputError(
            f"Each class needs {needed} distinct images ({train[-1]} to train and "
            f"{protocol.least_test} to test), but {named}. Add images, or lower --train or --test."
        )
    return replace(protocol, train=train)


def draw_split(
    labels: Mapping[str, str], protocol: Protocol, seed: int, repeat: int
) -> tuple[list[list[str]], list[str]]:
    """The images of each training size, and the test images.

    Smaller training sets lie within larger ones, and all are scored on the same test images.
    """
    members: dict[str, list[str]] = {}
    for image, label in sorted(labels.items()):
        if label not in protocol.left_out:
            members.setdefault(label, []).append(image)
    random = np.random.default_rng([seed, repeat])
    shuffled = [random.permutation(images).tolist() for _, images in sorted(members.items())]
    trainings = [[i for images in shuffled for i in images[:size]] for size in protocol.train]
    tests = [i for images in shuffled for i in images[protocol.train[-1] :][: protocol.test]]
    return trainings, tests


def percent_right(truth: Sequence[str], predicted: Sequence[str | None]) -> float:
    """Accuracy in percent, with every class weighing the same."""
    right = np.array([label == guess for label, guess in zip(truth, predicted, strict=True)])
    return 100 * mean_per_class(np.unique(truth, return_inverse=True)[1], right)
