"""From an image's descriptors to one vector: projection, vocabulary and VLAD-LLC."""
