"""Cartoon faces, pedestrians and streets, whose looks follow their labels. Nobody is real."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.images import Pixels
from curation.core.schema import Gender

Random = np.random.Generator
Rectangle = tuple[int, int, int, int]  # left, top, width, height

# Eyes, nose and corners of the mouth, as shares of a face's side.
_LANDMARKS = np.array(
    [(0.295, 0.287), (0.685, 0.287), (0.485, 0.509), (0.312, 0.671), (0.651, 0.671)]
)
_SUBPIXEL_BITS = 4  # OpenCV takes coordinates as fixed-point numbers


@dataclass(frozen=True)
class Person:
    age: int
    gender: Gender
    backpack: bool = False
    hat: bool = False

    @classmethod
    def drawn(cls, random: Random) -> "Person":
        """Mostly 20 to 35 years old, as in the real datasets."""
        age = random.normal(27, 4) if random.random() < 0.45 else random.uniform(1, 86)
        return cls(max(round(age), 1), "female" if random.random() < 0.5 else "male")


class _Pen:
    """Draws in units of a box on the canvas."""

    def __init__(self, canvas: Pixels, box: Sequence[float]) -> None:
        self.canvas = canvas
        self.origin = np.array(box[:2])
        self.size = np.array(box[2:])

    def oval(self, centre: Any, radii: Any, colour: Any, start: int = 0, end: int = 360) -> None:
        cv2.ellipse(
            self.canvas,
            center=_fixed_point(self.origin + self.size * centre).tolist(),
            axes=_fixed_point(self.size * radii).tolist(),
            angle=0,
            startAngle=start,
            endAngle=end,
            color=np.asarray(colour, float).tolist(),
            thickness=cv2.FILLED,
            lineType=cv2.LINE_AA,
            shift=_SUBPIXEL_BITS,
        )

    def polygon(self, corners: Any, colour: Any) -> None:
        points = _fixed_point(self.origin + self.size * corners)
        rgb = np.asarray(colour, float).tolist()
        cv2.fillPoly(self.canvas, [points], rgb, cv2.LINE_AA, _SUBPIXEL_BITS)


def _fixed_point(pixels: NDArray[np.float64]) -> NDArray[np.int32]:
    return np.asarray(pixels * 2**_SUBPIXEL_BITS, np.int32)


def portrait(
    person: Person, random: Random, side: int = 96, margin: float = 0
) -> tuple[Pixels, NDArray[np.float64]]:
    """A face framed as UTKFace frames it, and its five landmarks.

    `margin` is the share of the face's side that is added on every side.
    """
    size = round(side * (1 + 2 * margin))
    canvas = _backdrop(size, size, random)
    corner = (size - side) / 2
    _face(_Pen(canvas, (corner, corner, side, side)), person, random)
    return _mottled(canvas, random), corner + side * _LANDMARKS


def pedestrian(person: Person, random: Random, height: int = 128) -> Pixels:
    canvas = _backdrop(height, round(height * 0.42), random)
    _figure(canvas, (2, 2, canvas.shape[1] - 4, height - 4), person, random)
    return _mottled(canvas, random)


def street(
    random: Random, people: int, height: int = 240, width: int = 320
) -> tuple[Pixels, list[tuple[Rectangle, Rectangle]]]:
    """A scene, and each person's body and head. A body may run over the picture's edge."""
    canvas = _backdrop(height, width, random)
    boxes = []
    for place in random.permutation(people):
        tall = int(height * random.uniform(0.4, 0.8))
        wide = int(tall * 0.38)
        left = int((place + random.uniform(0.3, 0.7)) * width / people - wide / 2)
        body = (left, int(random.uniform(0, height - 0.9 * tall)), wide, tall)
        boxes.append((body, _figure(canvas, body, Person.drawn(random), random)))
    return _mottled(canvas, random), boxes


def _face(pen: _Pen, person: Person, random: Random) -> None:
    years = person.age / 85
    female = person.gender == "female"
    skin = np.array([235, 190, 160]) * random.uniform(0.62, 1.05)
    hair = np.array([60, 38, 20]) * (1 - years) + np.array([245, 245, 245]) * years
    if female:
        pen.oval((0.49, 0.55), (0.56, 0.85), hair)
    else:
        pen.oval((0.49, 0.1), (0.45, 0.36), hair)
    pen.oval((0.49, 0.44), (0.39 + random.uniform(-0.02, 0.03), 0.5), skin)
    pen.oval((0.49, 0.08), (0.4, 0.2), hair, 180, 360)
    if not female and person.age > 15:  # a beard
        pen.oval((0.49, 0.76), (0.27, 0.2), (hair + skin * 0.6) / 2, 0, 180)
    for wrinkle in range(person.age // 14):
        for cheek in (0.24, 0.74):
            pen.oval((cheek, 0.4 + 0.04 * wrinkle), (0.08, 0.006), skin * 0.6)
    eye = 0.075 - 0.04 * years
    for centre in _LANDMARKS[:2]:
        pen.oval(centre, (0.085, eye), (250, 250, 250))
        pen.oval(centre + random.uniform(-0.015, 0.015, 2), (eye * 0.75, eye * 0.75), (40, 45, 60))
        pen.oval(centre - (0, 0.11), (0.09, 0.01 if female else 0.025), hair * 0.7)
    pen.oval(_LANDMARKS[2], (0.05, 0.035), skin * 0.75)
    mouth = _LANDMARKS[3:].mean(axis=0)
    if female:
        pen.oval(mouth, (0.17, random.uniform(0.04, 0.08)), (205, 30, 65))
    else:
        pen.oval(mouth, (0.17, 0.025), skin * 0.5)


def _figure(canvas: Pixels, box: Rectangle, person: Person, random: Random) -> Rectangle:
    """Draw someone standing, and give their head's box."""
    pen = _Pen(canvas, box)
    shirt, trousers = random.uniform(20, 235, (2, 3))
    for leg in (0.2, 0.55):
        pen.polygon(
            [(leg, 0.5), (leg + 0.25, 0.5), (leg + 0.22, 1), (leg + 0.03, 1)], trousers * 0.5
        )
    pen.polygon([(0.1, 0.22), (0.9, 0.22), (1, 0.55), (0, 0.55)], shirt)
    if person.gender == "female":
        pen.polygon([(0.2, 0.48), (0.8, 0.48), (1, 0.78), (0, 0.78)], (215, 60, 110))
    if person.backpack:
        pen.oval((0.5, 0.37), (0.36, 0.14), (15, 15, 15))
        pen.oval((0.5, 0.37), (0.28, 0.11), (255, 225, 0))
    side = box[3] * 0.16
    left = box[0] + (box[2] - side) / 2
    _face(_Pen(canvas, (left, box[1] + 0.28 * side, side, side)), person, random)
    if person.hat:
        pen.polygon([(0.3, 0), (0.7, 0), (0.95, 0.06), (0.05, 0.06)], (0, 235, 235))
    return round(left), box[1], round(side), round(1.3 * side)


def _backdrop(height: int, width: int, random: Random) -> Pixels:
    patches = random.integers(30, 225, (4, 4, 3), dtype=np.uint8)
    return cast(Pixels, cv2.resize(patches, (width, height), interpolation=cv2.INTER_CUBIC))


def _mottled(canvas: Pixels, random: Random) -> Pixels:
    """Light and grain of its own make each drawing a photo that no other is a copy of."""
    size = canvas.shape[1::-1]
    grains = (
        random.normal(0, 14, (size[1] // pixels + 2, size[0] // pixels + 2)) for pixels in (12, 5)
    )
    light = sum(cv2.resize(grain, size, interpolation=cv2.INTER_CUBIC) for grain in grains)
    return cast(Pixels, (canvas + np.asarray(light)[..., None]).clip(0, 255).astype(np.uint8))
