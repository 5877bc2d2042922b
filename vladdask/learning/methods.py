"""The retrieval methods of the paper, by name."""

from vladdask.learning.embeddings import LGE, PCA, Embedding, Raw
from vladdask.learning.hashes import ITQ, LSH, SKLSH, PCAHash, PCARandomRotation
from vladdask.learning.rlpi import RLPI

METHODS: dict[str, type[Embedding]] = {
    "raw": Raw,
    "pca": PCA,
    "lge": LGE,
    "rlpi": RLPI,
    "rlpi-supervised": RLPI,
    "lsh": LSH,
    "pcah": PCAHash,
    "pca-rr": PCARandomRotation,
    "itq": ITQ,
    "sklsh": SKLSH,
}
