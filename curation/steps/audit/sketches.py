"""Sketches of women and men, by which a source that has no other judge is checked for a swap.

Embeddings sort faces into two genders, but only labels say which is which. A model that has learnt
from the right labels tends to take thin eyebrows and red lips for female, and stubble for male.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from curation.core.images import Pixels
from curation.core.vision import embeddings
from curation.steps.audit.ridge import Floats

_PAIRS = 32


@cache
def towards_female(graph: Path, weights: Path) -> Floats:
    """The unit vector from the embeddings of sketched men to those of sketched women."""
    embedder = embeddings.FaceEmbedder(graph, weights)
    direction = np.zeros(embeddings.LENGTH, np.float32)
    for seed in range(_PAIRS):
        for sign in (-1, 1):
            output = embedder.run(_sketch(seed, female=sign > 0))
            direction += sign * np.frombuffer(embeddings.as_bytes(output)[0], np.int8)
    return np.asarray(direction / np.linalg.norm(direction).clip(1e-6), np.float32)


def _sketch(seed: int, female: bool) -> Pixels:
    """A face as the embedder takes it. The two of one seed differ only in the marks of gender."""
    random = np.random.default_rng(seed)
    side = embeddings.SIDE
    canvas = np.full((side, side, 3), random.uniform(60, 220, 3), np.float32)
    skin = np.array([235, 190, 160]) * random.uniform(0.6, 1.05)
    hair = np.array([60, 42, 30]) * random.uniform(0.4, 2)
    softness = random.uniform(0.3, 1.3)
    eyes_y = random.normal(0.46, 0.04)
    eyes_apart = random.normal(0.185, 0.012)
    mouth_y = random.normal(0.82, 0.03)
    cheeks = random.uniform(0.38, 0.46)
    eye_height = random.uniform(0.02, 0.05)

    def oval(
        centre: ArrayLike, radii: ArrayLike, colour: ArrayLike, blur: float = 1, opacity: float = 1
    ) -> None:
        """Places and radii are shares of the side, and the blur is in pixels."""
        shape = np.zeros((side, side), np.float32)
        middle, axes = np.rint(np.array([centre, radii]) * side).astype(int).tolist()
        cv2.ellipse(shape, middle, axes, 0, 0, 360, [opacity], cv2.FILLED)
        cover = cv2.GaussianBlur(shape, (0, 0), blur * softness)[..., None]
        canvas[:] += cover * (np.asarray(colour, np.float32) - canvas)

    if female:
        oval((0.5, 0.6), (0.7, 0.9), hair)
    oval((0.5, 0.5), (cheeks, 0.56), skin * 0.8)
    oval((0.5, 0.5), (cheeks * 0.8, 0.5), skin, blur=6)
    if not female:
        oval((0.5, 0.95), (0.33, 0.18), hair, blur=4, opacity=0.45)  # stubble
        oval((0.5, mouth_y - 0.07), (0.16, 0.03), hair, blur=2, opacity=0.6)  # a moustache
    for x in (0.5 - eyes_apart, 0.5 + eyes_apart):
        oval((x, eyes_y - 0.01), (0.11, 0.06), skin * 0.7, blur=4)  # the socket
        if female:
            oval((x, eyes_y - 0.008), (0.09, eye_height + 0.012), (25, 20, 20), blur=1.5)  # lashes
        oval((x, eyes_y), (0.07, eye_height), (215, 205, 200))
        oval((x, eyes_y), (0.032, eye_height), (45, 32, 28))
        if female:
            oval((x, eyes_y - 0.13), (0.1, 0.012), hair, blur=1.2, opacity=0.7)  # the eyebrow
        else:
            oval((x, eyes_y - 0.085), (0.115, 0.028), hair, blur=1.5)
    oval((0.5, (eyes_y + mouth_y) / 2 + 0.02), (0.08, 0.035), skin * 0.6, blur=2.5)  # the nose
    if female:
        oval((0.5, mouth_y), (0.15, 0.05), (190, 45, 65), blur=1.5)
    else:
        oval((0.5, mouth_y), (0.15, 0.03), skin * (0.8, 0.65, 0.65), blur=1.5)
    oval((0.5, mouth_y), (0.15, 0.005), skin * 0.35)
    return np.asarray(canvas.clip(0, 255), np.uint8)
