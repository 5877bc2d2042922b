"""The size and colour in which an extractor wants its pictures."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Frame:
    """Pictures are uint8, (height, width, 3) RGB if `colour`, else (height, width).

    `exact` is a (width, height) that every picture is stretched to. Otherwise the aspect ratio
    is kept: a picture is enlarged to `min_area` pixels, within `max_height` and `max_area`.
    """

    colour: bool = False
    max_height: int | None = None
    max_area: int | None = None
    min_area: int = 0
    exact: tuple[int, int] | None = None

    def size(self, width: int, height: int) -> tuple[int, int]:
        """The (width, height) that an upright picture of this size is brought to."""
        if self.exact:
            return self.exact
        scale = max(1.0, math.sqrt(self.min_area / (width * height)))
        if self.max_height:
            scale = min(scale, self.max_height / height)
        if self.max_area:
            scale = min(scale, math.sqrt(self.max_area / (width * height)))
        return max(1, round(width * scale)), max(1, round(height * scale))
