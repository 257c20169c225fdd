"""The starter tasks that are drawn by code. Each function draws one image of one class."""

import colorsys

import numpy as np
from PIL import Image, ImageDraw

SIDE = 64
FINE = 4 * SIDE
"""Shapes are drawn this large and then reduced, which smooths their edges."""

COUNTS = ("one", "two", "three", "four", "five", "six")
SHAPES = ("triangle", "square", "pentagon", "hexagon", "circle", "star")
TEXTURES = ("stripes", "waves", "checks", "dots", "rings", "rays")

Colour = tuple[int, ...]


def _colour(rng: np.random.Generator, low: float, high: float) -> Colour:
    rgb = colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.4, 0.9), rng.uniform(low, high))
    return tuple(round(255 * part) for part in rgb)


def _shade(colour: Colour, factor: float) -> Colour:
    return tuple(min(255, round(part * factor)) for part in colour)


def _solid(
    pen: ImageDraw.ImageDraw, rng: np.random.Generator, x: float, y: float, r: float
) -> None:
    """A ball, a cube or a cylinder, lit from the upper left, with its shadow."""
    colour, kind = _colour(rng, 0.6, 0.85), rng.integers(3)
    pen.ellipse((x - 0.7 * r, y + 0.4 * r, x + 1.4 * r, y + 1.2 * r), (95, 95, 95))
    if kind == 0:
        for depth in np.linspace(0, 0.9, 8):
            centre = (x - 0.4 * r * depth, y - 0.4 * r * depth)
            pen.circle(centre, r * (1 - depth), _shade(colour, 0.6 + 0.8 * depth))
    elif kind == 1:
        angles = np.radians(np.arange(-90, 270, 60))
        corners = [(x + 1.1 * r * np.cos(a), y + 1.1 * r * np.sin(a)) for a in angles]
        for first, light in ((5, 1.25), (1, 0.6), (3, 0.9)):
            face = [corners[(first + i) % 6] for i in range(3)]
            pen.polygon([(x, y), *face], _shade(colour, light))
    else:
        left, right = x - 0.75 * r, x + 0.75 * r
        pen.ellipse((left, y + 0.3 * r, right, y + r), _shade(colour, 0.8))
        pen.rectangle((left, y - 0.65 * r, right, y + 0.65 * r), _shade(colour, 0.8))
        pen.ellipse((left, y - r, right, y - 0.3 * r), _shade(colour, 1.25))


def counting(label: int, rng: np.random.Generator) -> Image.Image:
    """A table of solids, in the manner of CLEVR."""
    image = Image.new("RGB", (FINE, FINE), (135, 135, 135))
    places: list[np.ndarray] = []
    while len(places) <= label:
        place = rng.uniform(0.13, 0.87, 2) * FINE
        if all(np.linalg.norm(place - other) > 0.2 * FINE for other in places):
            places.append(place)
    for x, y in sorted(places, key=lambda place: place[1]):
        _solid(ImageDraw.Draw(image), rng, x, y, rng.uniform(0.06, 0.11) * FINE)
    return image.reduce(FINE // SIDE)


def shapes(label: int, rng: np.random.Generator) -> Image.Image:
    """One outline or filled shape, at any angle."""
    image = Image.new("RGB", (FINE, FINE), _colour(rng, 0.1, 0.4))
    corners = (3, 4, 5, 6, 60, 10)[label]
    angles = rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(corners) / corners
    radius = rng.uniform(0.18, 0.36) * FINE
    radii = radius * np.resize([1, 0.5] if SHAPES[label] == "star" else [1], corners)
    x, y = rng.uniform(radius, FINE - radius, 2)
    points = list(zip(x + radii * np.cos(angles), y + radii * np.sin(angles), strict=True))
    colour = _colour(rng, 0.7, 1)
    ImageDraw.Draw(image).polygon(points, colour if rng.random() < 0.5 else None, colour, width=8)
    return image.reduce(FINE // SIDE)


def textures(label: int, rng: np.random.Generator) -> Image.Image:
    """A two-colour pattern, at any angle and scale."""
    y, x = np.mgrid[:SIDE, :SIDE] - rng.uniform(0, SIDE, (2, 1, 1))
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, np.pi)) * rng.uniform(0.3, 0.7)
    u, v = turned.real, turned.imag
    field = {
        "stripes": np.sin(u),
        "waves": np.sin(u + np.sin(v)),
        "checks": np.sin(u) * np.sin(v),
        "dots": np.sin(u) + np.sin(v) - 0.9,
        "rings": np.sin(np.abs(turned)),
        "rays": np.sin(np.angle(turned) * rng.integers(10, 20)),
    }[TEXTURES[label]]
    mix = np.round(np.clip(0.5 + 1.5 * field, 0, 1) * 3)[..., None] / 3
    pixels = mix * _colour(rng, 0.7, 1) + (1 - mix) * _colour(rng, 0.1, 0.5)
    return Image.fromarray(pixels.round().astype(np.uint8))
