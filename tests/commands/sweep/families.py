"""Random data sets with a known number of groups. Each family is a function of a generator and a row count."""

import zlib
from functools import partial

import numpy as np
from scipy import special
from sklearn import datasets

TAU = 2 * np.pi


def draw_sample(name, row_count, seed=0):
    return FAMILIES[name](np.random.default_rng([seed, row_count, zlib.crc32(name.encode())]), row_count)


def draw_gaussian(rng, n, dimension=2):
    return rng.standard_normal((n, dimension))


def rotate_randomly(rng, points, dimension=None):
    """Apply a random isometry into `dimension` columns, by default as many as `points` has."""
    basis = np.linalg.qr(draw_gaussian(rng, dimension or points.shape[1], points.shape[1]))[0]
    return points @ basis.T


def draw_curve(rng, n, curve, noise):
    """Add Gaussian noise to the coordinates curve(t), for t uniform in [0, 1]. A complex coordinate is two columns."""
    points = np.column_stack([x[:, None].view(float) for x in curve(rng.random(n))])
    return rng.normal(points, noise)


def make_curve_family(curve, noise):
    return partial(draw_curve, curve=curve, noise=noise)


def compute_phasor(turns):
    return np.exp(1j * TAU * turns)


def make_spiral_family(turns, compute_radius=lambda t: 0.25 + t):
    return make_curve_family(lambda t: [compute_radius(t) * compute_phasor(turns * compute_radius(t))], 0.03)


def draw_line(rng, n, exponent=1, noise=0):
    return rng.normal(rotate_randomly(rng, rng.random((n, 1)) ** exponent, rng.integers(2, 5)), noise)


def draw_correlated_gaussian(rng, n):
    dimension = rng.integers(2, 11)
    return draw_gaussian(rng, n, dimension) @ draw_gaussian(rng, dimension, dimension)


def draw_rotated_box(rng, n):
    sides = rng.uniform(0.2, 1, rng.integers(2, 6))
    return rotate_randomly(rng, rng.uniform(0, sides, (n, len(sides))))


def draw_student(rng, n, degrees):
    return draw_gaussian(rng, n, rng.integers(2, 6)) * rng.chisquare(degrees, (n, 1)) ** -0.5


def draw_blob_with_outliers(rng, n):
    factors = np.where(np.arange(n) < rng.integers(1, 6), rng.uniform(5, 50), 1)
    return factors[:, None] * draw_gaussian(rng, n, rng.integers(2, 6))


def draw_banana(rng, n):
    x = rng.standard_normal(n)
    return np.column_stack([x, rng.normal(x**2, 1) / 2])


def draw_sphere(rng, n):
    directions = draw_gaussian(rng, n, 3)
    return rng.normal(directions / np.linalg.norm(directions, axis=1)[:, None], 0.02)


def draw_torus(rng, n):
    tube = 1 + 0.3 * compute_phasor(rng.random(n))
    return draw_curve(rng, n, lambda t: [tube.real * compute_phasor(t), tube.imag], 0)


def draw_embedded_circle(rng, n):
    return rng.normal(rotate_randomly(rng, draw_curve(rng, n, lambda t: [compute_phasor(t)], 0), 20), 0.05)


def draw_cross(rng, n):
    return draw_curve(rng, n, lambda t: [(2 * t - 1) * rng.choice([1, 1j], n)], 0.05)


def draw_dumbbell(rng, n):
    """Uniform on two unit squares and the 1 × 0.2 strip between them."""
    part = rng.choice([-1, 0, 1], n, p=np.array([1, 0.2, 1]) / 2.2)
    x, y = rng.uniform(-0.5, 0.5, (2, n))
    return np.column_stack([x + part, np.where(part, y, 0.2 * y)])


def draw_moebius_strip(rng, n):
    turns = rng.random(n)
    section = 1 + rng.uniform(-0.4, 0.4, n) * compute_phasor(turns / 2)
    return draw_curve(rng, n, lambda _: [section.real * compute_phasor(turns), section.imag], 0.02)


def draw_saddle(rng, n):
    x, y = rng.uniform(-1, 1, (2, n))
    return rng.normal(np.column_stack([x, y, x**2 - y**2]), 0.05)


def draw_segments(rng, n, starts, ends):
    """Uniform in length on segments of the complex plane, with noise 0.06."""
    directions = np.subtract(ends, starts)
    indices = rng.choice(len(starts), n, p=np.abs(directions) / np.abs(directions).sum())
    return draw_curve(rng, n, lambda t: [np.take(starts, indices) + t * directions[indices]], 0.06)


def draw_ellipse(rng, n):
    return draw_curve(rng, n, lambda t: [2 * np.cos(TAU * t), np.sin(TAU * t)], 0)


def draw_one_factor(rng, n, dimension, correlation):
    return rng.normal(np.sqrt(correlation) * draw_gaussian(rng, n, 1), np.sqrt(1 - correlation), (n, dimension))


def draw_blobs(rng, n, distance, dimension=2, share=0.5):
    """Two unit Gaussians, `distance` apart along the first column. The first rows are the shifted ones."""
    points = draw_gaussian(rng, n, dimension)
    points[: round(share * n), 0] += distance
    return points


def draw_blobs_with_outlier(rng, n):
    return np.vstack([draw_blobs(rng, n - 1, 6), [-999, 0]])


def draw_blob_polygon(rng, n, count, distance):
    """Unit Gaussians on a regular polygon with sides `distance`. Row i belongs to vertex i mod `count`."""
    vertices = compute_phasor(np.arange(n) / count + rng.random()) * distance / (2 * np.sin(np.pi / count))
    return rng.normal(vertices[:, None].view(float))


def draw_rings(rng, n, inner_radius=0.3):
    """The odd rows are on the outer ring."""
    return draw_curve(rng, n, lambda t: [np.resize([inner_radius, 1], n) * compute_phasor(t)], 0.05)


def make_sklearn_family(generator, noise):
    return lambda rng, n: generator(n, noise=noise, random_state=rng.integers(2**32))[0]


# These families and DISCRETE_NULLS were known when the rule was fixed.
TUNING_NULLS = {
    "gaussian": draw_gaussian,
    "gaussian_50d": partial(draw_gaussian, dimension=50),
    "anisotropic_gaussian": draw_correlated_gaussian,
    "square": lambda rng, n: rng.random((n, 2)),
    "cube_5d": lambda rng, n: rng.random((n, 5)),
    "cube_50d": lambda rng, n: rng.random((n, 50)),
    "rotated_box": draw_rotated_box,
    "simplex": lambda rng, n: rng.dirichlet(np.ones(rng.integers(3, 8)), n),
    "student_3": partial(draw_student, degrees=3),
    "cauchy": partial(draw_student, degrees=1),
    "lognormal": lambda rng, n: rng.lognormal(size=(n, rng.integers(2, 5))),
    "scale_mixture": lambda rng, n: rng.choice([1, 6], (n, 1)) * draw_gaussian(rng, n),
    "blob_with_outliers": draw_blob_with_outliers,
    "banana": draw_banana,
    "line": draw_line,
    "uneven_line": partial(draw_line, exponent=2, noise=0.01),
    "step_line": make_curve_family(lambda t: [np.interp(t, [0, 0.5, 1], [0, 0.5, 3])] * 2, 0.005),
    "circle": make_curve_family(lambda t: [compute_phasor(t)], 0.05),
    "circle_20d": draw_embedded_circle,
    "half_circle": make_curve_family(lambda t: [compute_phasor(t / 2)], 0.05),
    "thick_half_circle": make_curve_family(lambda t: [compute_phasor(t / 2)], 0.15),
    "spiral": make_spiral_family(2),
    "spiral_3_turns": make_spiral_family(3),
    "spiral_arc_length": make_spiral_family(2, lambda t: np.sqrt(0.0625 + 1.5 * t)),
    "helix": make_curve_family(lambda t: [compute_phasor(1.5 * t), 0.375 * TAU * t], 0.05),
    "u_shape": make_curve_family(lambda t: [np.interp(3 * t, range(4), [1j, 0, 1, 1 + 1j])], 0.04),
    "sine_curve": make_curve_family(lambda t: [2 * TAU * t, np.sin(2 * TAU * t)], [0, 0.2]),
    "cross": draw_cross,
    "swiss_roll": make_sklearn_family(datasets.make_swiss_roll, 0),
    "s_curve": make_sklearn_family(datasets.make_s_curve, 0.05),
    "sphere": draw_sphere,
    "torus": draw_torus,
    "rounded_gaussian": lambda rng, n: rng.normal(0, 1.5, (n, rng.integers(2, 5))).round(),
    "uniform_integers": lambda rng, n: rng.integers(1, 6, (n, rng.integers(2, 6))).astype(float),
    "poisson": lambda rng, n: rng.poisson(rng.uniform(1, 6, 4), (n, 4)).astype(float),
    "figure_eight": make_curve_family(lambda t: [np.sin(TAU * t), np.sin(2 * TAU * t)], 0.05),
    "trefoil": make_curve_family(lambda t: [compute_phasor(t) + 2 * compute_phasor(-2 * t), np.sin(3 * TAU * t)], 0.1),
    "letter_z": make_curve_family(lambda t: [np.interp(t, [0, 0.3, 0.7, 1], [1j, 1 + 1j, 0, 1])], 0.04),
    "three_rays": lambda rng, n: draw_curve(rng, n, lambda t: [t * compute_phasor(rng.integers(3, size=n) / 3)], 0.05),
    "annulus": lambda rng, n: draw_curve(rng, n, lambda t: [rng.uniform(0.3, 1, n) ** 0.5 * compute_phasor(t)], 0),
    "cylinder": lambda rng, n: draw_curve(rng, n, lambda t: [compute_phasor(t), rng.random(n)], 0.05),
    "moebius_strip": draw_moebius_strip,
    "saddle": draw_saddle,
    "funnel": lambda rng, n: draw_curve(rng, n, lambda t: [t, rng.normal(0, 0.02 + t)], 0),
    "gamma_10d": lambda rng, n: rng.gamma(2, size=(n, 10)) @ draw_gaussian(rng, 10, 10),
    "cardioid": make_curve_family(lambda t: [(1 - np.cos(TAU * t)) * compute_phasor(t)], 0.05),
    "open_ring": make_curve_family(lambda t: [compute_phasor(0.85 * t)], 0.08),
    "letter_w": make_curve_family(lambda t: [t, np.interp(4 * t, range(5), [1, 0, 0.6, 0, 1])], 0.03),
    "hairpin": make_curve_family(lambda t: [np.interp(t, [0, 0.45, 0.55, 1], [0, 3, 3 + 0.7j, 0.7j])], 0.07),
    "twisted_cubic": make_curve_family(lambda t: [(2 * t - 1) ** power for power in (1, 2, 3)], 0.04),
    "conical_helix": make_curve_family(lambda t: [(0.3 + t) * compute_phasor(2 * t), t], 0.05),
    "cone": lambda rng, n: draw_curve(rng, n, lambda t: [t**0.5 * compute_phasor(rng.random(n)), t**0.5], 0.03),
    "clifford_torus": lambda rng, n: draw_curve(rng, n, lambda t: map(compute_phasor, (t, rng.random(n))), 0.05),
    "triangle": lambda rng, n: rng.dirichlet(np.ones(3), n) @ draw_gaussian(rng, 3),
    "rounded_laplace": lambda rng, n: np.round(rng.laplace(size=(n, 5)) @ draw_gaussian(rng, 5, 5), 1),
    "letter_l": make_curve_family(lambda t: [np.interp(t, [0, 0.6, 1], [3j, 0, 2])], 0.15),
    "letter_h": lambda rng, n: draw_segments(rng, n, starts=[0, 1, 0.75j], ends=[1.5j, 1 + 1.5j, 1 + 0.75j]),
    "letter_e": lambda rng, n: draw_segments(rng, n, starts=[0, 0, 1j, 2j], ends=[2j, 1, 1 + 1j, 1 + 2j]),
    "frame": lambda rng, n: draw_segments(rng, n, starts=[0, 2, 2 + 1j, 1j], ends=[2, 2 + 1j, 1j, 0]),
    "flower": make_curve_family(lambda t: [(1 + 0.3 * np.cos(5 * TAU * t)) * compute_phasor(t)], 0.05),
    "damped_wave": make_curve_family(lambda t: [t, np.exp(-2 * t) * np.cos(1.5 * TAU * t)], [0.01, 0.08]),
    "sigmoid": make_curve_family(lambda t: [t, np.tanh(6 * t - 3)], [0.03, 0.15]),
    "hemisphere": lambda rng, n: np.where([0, 0, 1], np.abs(points := draw_sphere(rng, n)), points),
    "wavy_sheet": lambda rng, n: draw_curve(rng, n, lambda t: [t, rng.random(n), np.sin(1.5 * TAU * t)], 0.05),
    "weibull_8d": lambda rng, n: rng.weibull(1.3, (n, 8)) * rng.lognormal(0, 0.4, (n, 1)),
    "letter_t": lambda rng, n: draw_segments(rng, n, starts=[0, -1 + 2j], ends=[2j, 1 + 2j]),
    "letter_n": lambda rng, n: draw_segments(rng, n, starts=[0, 2j, 1.2], ends=[2j, 1.2, 1.2 + 2j]),
    "ladder": lambda rng, n: draw_segments(rng, n, starts=[0, 1j, 1, 2], ends=[3, 3 + 1j, 1 + 1j, 2 + 1j]),
    "parabola": make_curve_family(lambda t: [2 * t - 1, (2 * t - 1) ** 2], 0.08),
    "bell_curve": make_curve_family(lambda t: [t, np.exp(-((5 * t - 2.5) ** 2))], [0.02, 0.1]),
    "astroid": make_curve_family(lambda t: [np.cos(TAU * t) ** 3, np.sin(TAU * t) ** 3], 0.07),
    "tennis_seam": make_curve_family(lambda t: [compute_phasor(t), 0.7 * np.cos(2 * TAU * t)], 0.1),
    "half_pipe": lambda rng, n: draw_curve(rng, n, lambda t: [compute_phasor(t / 2), 3 * rng.random(n)], 0.05),
    "arc_in_noise": make_curve_family(lambda t: [compute_phasor(0.75 * t), *[0 * t] * 6], 0.1),
    "beta_6d": lambda rng, n: rng.beta(rng.uniform(1, 3, 6), rng.uniform(1, 3, 6), (n, 6)),
}
DISCRETE_NULLS = {
    "flags": lambda rng, n: np.column_stack([draw_gaussian(rng, n), rng.random((n, 3)) < rng.uniform(0.05, 0.5, 3)]),
    "staircase": lambda rng, n: draw_curve(rng, n, lambda t: [t, np.floor(rng.integers(2, 20) * t)], 0),
    "rounded_line": lambda rng, n: np.round(4 * draw_one_factor(rng, n, 6, 0.97)),
    "log_counts": lambda rng, n: np.log1p(rng.poisson(np.exp(1 + 0.7 * draw_one_factor(rng, n, 4, 0.5)))),
    "censored": lambda rng, n: np.minimum(draw_gaussian(rng, n), rng.uniform(0.5, 2)),
    "saturated": lambda rng, n: draw_gaussian(rng, n, 4).clip(-0.5, 0.5),
    "sparse": lambda rng, n: rng.random((n, 20)) * (rng.random((n, 20)) < 0.15),
    "repeated_rows": lambda rng, n: np.resize(rng.random((n // 2, 2)), (n, 2)),
}
# Written after the rule was fixed. A change to the rule moves them to TUNING_NULLS, and needs ten new ones.
HELD_OUT_NULLS = {
    "letter_f": lambda rng, n: draw_segments(rng, n, starts=[0, 2j, 1j], ends=[2j, 1.2 + 2j, 0.8 + 1j]),
    "bow_tie": lambda rng, n: draw_segments(rng, n, starts=[0, 2 + 1j, 2, 1j], ends=[2 + 1j, 2, 1j, 0]),
    "steps": make_curve_family(lambda t: [np.interp(5 * t, range(6), [0, 1, 1 + 1j, 2 + 1j, 2 + 2j, 3 + 2j])], 0.1),
    "log_spiral": make_curve_family(lambda t: [np.exp(1.5 * t) * compute_phasor(1.25 * t)], 0.15),
    "lissajous": make_curve_family(lambda t: [np.sin(2 * TAU * t), np.cos(3 * TAU * t)], 0.08),
    "thick_ellipse": lambda rng, n: rotate_randomly(rng, rng.normal(draw_ellipse(rng, n), 0.25)),
    "ellipse_in_noise": lambda rng, n: np.hstack([rng.normal(draw_ellipse(rng, n), 0.1), draw_gaussian(rng, n, 10)]),
    "sine_in_noise": make_curve_family(lambda t: [t, np.sin(TAU * t), *[0 * t] * 3], [0.02, 0.15, 1, 1, 1]),
    "paraboloid": lambda rng, n: draw_curve(rng, n, lambda t: [t**0.5 * compute_phasor(rng.random(n)), t], 0.05),
    "softmax_5d": lambda rng, n: special.softmax(draw_gaussian(rng, n, 5), axis=1),
}
NULLS = TUNING_NULLS | DISCRETE_NULLS | HELD_OUT_NULLS
# At n = 300 these must be found in at least 90% of samples.
TARGET_ALTERNATIVES = {
    "rings": draw_rings,
    "close_rings": partial(draw_rings, inner_radius=0.5),
    "moons_0.05": make_sklearn_family(datasets.make_moons, 0.05),
    "blobs_4": partial(draw_blobs, distance=4),
    "blobs_6": partial(draw_blobs, distance=6),
    "blobs_6_90_10": partial(draw_blobs, distance=6, share=0.1),
    "blobs_6_20d": partial(draw_blobs, distance=6, dimension=20),
    "blobs_6_outlier": draw_blobs_with_outlier,
}
OTHER_FAMILIES = {
    "moons_0.1": make_sklearn_family(datasets.make_moons, 0.1),
    "three_blobs": partial(draw_blob_polygon, count=3, distance=6),
    "five_blobs": partial(draw_blob_polygon, count=5, distance=10),
    "dumbbell": draw_dumbbell,
}
FAMILIES = NULLS | TARGET_ALTERNATIVES | OTHER_FAMILIES
GROUP_COUNTS = dict.fromkeys(FAMILIES, 2) | dict.fromkeys([*NULLS, "dumbbell"], 1) | {"three_blobs": 3, "five_blobs": 5}
