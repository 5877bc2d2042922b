"""The encode stage with a backbone, beside a plain timm loop with a DataLoader, on all cores.

    python -m benchmarks.deep [SOURCE] [--scale N]

Both read, decode and describe the same files, after a warm-up that loads their models. mAP has
each image as a query against the others.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import timm
import torch
from torch.utils.data import DataLoader, Subset
from torchvision import transforms
from torchvision.datasets import ImageFolder

from benchmarks.measure import CALTECH
from vladdask.config import load_settings
from vladdask.evaluation.relevance import judge, rank_by_cosine
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.collection import Role
from vladdask.pipeline.observer import Observer
from vladdask.pipeline.workspace import open_workspace
from vladdask.store.collection import read_codes

CORES = len(os.sched_getaffinity(0))
PER_CLASS = 8
CLASSES = {"vgg16": 6, "dinov2": 16}


def plain_model(features):
    if features == "dinov2":
        name = "vit_small_patch14_dinov2.lvd142m"
        return timm.create_model(name, pretrained=True, img_size=224).eval()
    model = timm.create_model("vgg16.tv_in1k", pretrained=True, num_classes=0)
    model.pre_logits.fc2 = torch.nn.Identity()
    return model.eval()


@torch.inference_mode()
def plain(features, source, paths):
    model = plain_model(features)
    steps = [
        transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC),
        transforms.ToTensor(),
        transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"]),
    ]
    folder = ImageFolder(source, transforms.Compose(steps))
    rows = {Path(path).relative_to(source): row for row, (path, _) in enumerate(folder.samples)}
    loader = DataLoader(Subset(folder, [rows[Path(path)] for path in paths]), 16, num_workers=1)
    model(torch.zeros(2, 3, 224, 224))
    started = time.perf_counter()
    vectors = torch.cat([model(batch) for batch, _ in loader])
    return vectors.numpy(), time.perf_counter() - started


def ours(features, source, classes):
    settings = load_settings(overrides={"features": features})
    with (
        Cluster(workers=CORES) as cluster,
        open_workspace(cluster, Observer(), str(source), settings) as workspace,
    ):
        members = {}
        for content, label in workspace.labels.items():
            members.setdefault(label, []).append(content)
        *others, last = members
        cluster.client.wait_for_workers(CORES)
        workspace.encode(dict.fromkeys(members[last][: 8 * CORES], Role(last, False)))
        chosen = others[-classes:]
        roles = {c: Role(label, False) for label in chosen for c in members[label][:PER_CLASS]}
        started = time.perf_counter()
        [collection] = workspace.encode(roles)
        seconds = time.perf_counter() - started
        vectors = np.empty((len(collection), collection.width), np.float32)
        for part in collection.parts():
            vectors[part.members] = read_codes(workspace.job.store, [part])
        paths = [workspace.paths[content.decode()] for content in collection.contents]
    return vectors, seconds, paths, collection.labels


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def mean_average_precision(vectors, labels):
    return judge(rank_by_cosine(vectors, vectors, seed=0)[:, 1:], labels, labels).map


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, default=CALTECH)
    parser.add_argument("--scale", type=int, default=1, help="use this many times the classes")
    options = parser.parse_args()
    torch.set_num_threads(CORES)
    print(
        "| Features | Images | timm, images/s | vladdask | Ratio | Cosine | timm, mAP | vladdask |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for features, classes in CLASSES.items():
        found, seconds, paths, labels = ours(features, options.source, classes * options.scale)
        expected, plain_seconds = plain(features, options.source, paths)
        found, expected, count = unit(found), unit(expected), len(paths)
        print(
            f"| {features} | {count} | {count / plain_seconds:.1f} | {count / seconds:.1f} "
            f"| {plain_seconds / seconds:.2f}x | {(found * expected).sum(1).mean():.4f} "
            f"| {mean_average_precision(expected, labels):.4f} "
            f"| {mean_average_precision(found, labels):.4f} |"
        )


if __name__ == "__main__":
    main()
