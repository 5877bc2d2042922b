"""Re-saved copies of real images: at 90% of the size, and JPEG quality 60."""

from PIL import Image


def resave(original, path):
    with Image.open(original) as image:
        size = [round(0.9 * side) for side in image.size]
        path.parent.mkdir(parents=True, exist_ok=True)
        image.convert("RGB").resize(size).save(path, "JPEG", quality=60)


def link(original, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(original)
