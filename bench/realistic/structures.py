"""Tables of origami and nuclear pores, with their truth, and the scores of what is found in them.

Lengths are in nm and times in frames. A design is an array of shape (sites, 3) around the origin.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.io import loadmat
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from punctum.support.types import Floats, Indices

PHOTONS = 5000.0  # of a typical blink that fills its frame
_FAINTEST = 0.15  # a row with a smaller share of PHOTONS is not detected
_STUCK_FRAMES = 40.0  # the mean stay of a stuck imager
_XYZ = ["x", "y", "z"]


def grid(columns: int, rows: int, spacing: float, layers: int = 1) -> Floats:
    nodes = np.indices((columns, rows, layers)).reshape(3, -1).T * float(spacing)
    return nodes - nodes.mean(axis=0)


def pattern(sites: int, lattice: Floats, seed: int) -> Floats:
    """Some nodes of a lattice. It has no symmetry, but many wrong poses fit it in part."""
    return np.random.default_rng(seed).permutation(lattice)[:sites]


def pore(radius: float = 53.7, separation: float = 50.0, pair: float = 12.0, twist: float = 9.0) -> Floats:
    """Like Nup96: 8 corners, each with a pair of copies in each of two rings, which are `twist` degrees apart."""
    corner, ring, copy = np.indices((8, 2, 2)).reshape(3, -1)
    angle = corner * np.pi / 4 + (ring - 0.5) * np.radians(twist) + (copy - 0.5) * pair / radius
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), (ring - 0.5) * separation])


@dataclass(frozen=True)
class Imaging:
    frames: int = 20_000
    blinks: float = 20.0  # the mean for a site, so that its dark time is frames / blinks
    bright: float = 3.0  # the mean length of a blink
    spread: float = 0.5  # the standard deviation of the logarithm of the sites' binding rates
    bleaching: bool = False  # dSTORM: a geometric number of blinks, from 1, in place of binding
    error: float = 3.0  # of a row with PHOTONS; the median row has about 1.1 times that
    z_error: float = 0.0  # 0 gives a table without z
    wobble: float = 0.0  # an error that the rows of a blink share and the table does not report
    strays: float = 100.0  # single blinks anywhere, per µm²
    stuck: float = 3.0  # single long blinks anywhere, per µm²


@dataclass(frozen=True)
class Scene:
    table: pd.DataFrame  # what a fitter would give
    site: Indices  # each row's site; -1 for background and for blends of several sites
    particle: Indices  # each row's particle; -1 for background
    sites: pd.DataFrame  # a row a labelled site: particle, x, y, z and the blinks that were detected
    design: Floats
    rotations: Floats  # particle i is design @ rotations[i].T + centres[i]
    centres: Floats

    @property
    def axes(self) -> list[str]:
        return [axis for axis in _XYZ if axis in self.table]

    @property
    def labelling(self) -> float:
        """The share of the designs' sites that were detected at all."""
        return (self.sites["blinks"] > 0).sum() / (len(self.centres) * len(self.design))

    def picked(self, diameter: float) -> pd.DataFrame:
        """The rows in a circle around each particle, drawn a little off centre. `pick` is the particle."""
        miss = np.random.default_rng(0).uniform(-0.04, 0.04, (len(self.centres), 2)) * diameter
        distance, pick = KDTree(self.centres[:, :2] + miss).query(self.table[["x", "y"]])
        return self.table.assign(pick=pick)[distance < diameter / 2].reset_index(drop=True)


def simulate(
    design: Floats,
    particles: int,
    imaging: Imaging,
    seed: int,
    *,
    labelling: float = 1.0,
    tilt: float | None = 0.0,
    pitch: float = 300.0,
    gap: float = 200.0,
) -> Scene:
    """Particles about `pitch` and at least `gap` apart. They lean by `tilt` degrees rms; None turns them every way."""
    rng = np.random.default_rng(seed)
    side = int(np.ceil(np.sqrt(particles)))
    cells = np.column_stack(np.divmod(np.arange(particles), side)) + 0.5
    in_plane = cells * pitch + rng.uniform(-0.5, 0.5, cells.shape) * (pitch - gap)
    centres = np.column_stack([in_plane, rng.normal(0, 20, particles)])
    rotations = _draw_rotations(particles, tilt, rng)
    owner, node = np.nonzero(rng.random((particles, len(design))) < labelling)
    places = np.einsum("nij,nj->ni", rotations[owner], design[node]) + centres[owner]

    lit = _light(places, side * pitch, imaging, rng)
    lit["particle"] = np.append(owner, -1)[lit["site"]]
    rows = _detect(lit, imaging, rng)
    seen = rows[rows["site"] >= 0].drop_duplicates("blink")["site"]
    sites = pd.DataFrame(places, columns=_XYZ).assign(particle=owner, blinks=np.bincount(seen, minlength=len(owner)))
    unseen_axis = [] if imaging.z_error else ["z", "z_error"]
    table = rows.drop(columns=["site", "particle", "blink", *unseen_axis])
    return Scene(table, rows["site"].to_numpy(), rows["particle"].to_numpy(), sites, design, rotations, centres)


def filaments(count: int, width: float, imaging: Imaging, seed: int) -> Scene:
    """Straight tubes of 600 nm, each with 600 sites at random on its wall."""
    rng = np.random.default_rng(seed)
    around = rng.uniform(0, 2 * np.pi, 600)
    design = np.column_stack([rng.uniform(-300, 300, 600), width / 2 * np.cos(around), width / 2 * np.sin(around)])
    return simulate(design, count, imaging, seed, pitch=900, gap=800)


def _draw_rotations(count: int, tilt: float | None, rng: np.random.Generator) -> Floats:
    spin = Rotation.from_rotvec(np.outer(rng.uniform(0, 2 * np.pi, count), [0, 0, 1]))
    lean = Rotation.from_rotvec(rng.normal(0, np.radians(tilt or 0), (count, 3)) * [1, 1, 0])
    if tilt is None:
        return Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
    return (lean * spin).as_matrix()


def _light(places: Floats, width: float, imaging: Imaging, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each blink and each frame that it touches."""
    rate = imaging.blinks * rng.lognormal(-(imaging.spread**2) / 2, imaging.spread, len(places))
    counts = rng.geometric(1 / imaging.blinks, len(places)) if imaging.bleaching else rng.poisson(rate)
    strays, stuck = rng.poisson(np.array([imaging.strays, imaging.stuck]) * (width / 1000) ** 2)
    site = np.repeat(np.arange(len(places)), counts)
    where = np.vstack([places[site], rng.uniform([0, 0, -100], [width, width, 100], (strays + stuck, 3))])
    where += rng.normal(0, imaging.wobble, where.shape)

    start = rng.uniform(0, imaging.frames, len(where))
    stay = rng.exponential(np.repeat([imaging.bright, _STUCK_FRAMES], [len(site) + strays, stuck]))
    stop = np.minimum(start + stay, imaging.frames)
    touched = (np.ceil(stop) - np.floor(start)).astype(int)
    blink = np.repeat(np.arange(len(where)), touched)
    frame = start.astype(int)[blink] + np.arange(len(blink)) - (np.cumsum(touched) - touched)[blink]
    share = np.minimum(stop[blink], frame + 1) - np.maximum(start[blink], frame)
    return pd.DataFrame(where[blink], columns=_XYZ).assign(
        frame=frame,
        photons=PHOTONS * share * rng.lognormal(0, 0.25, len(where))[blink],
        blink=blink,
        site=np.append(site, np.full(strays + stuck, -1))[blink],
    )


def _detect(lit: pd.DataFrame, imaging: Imaging, rng: np.random.Generator) -> pd.DataFrame:
    """Sites of one particle that are lit in the same frame blend into one row, between them."""
    lit = lit.sort_values("photons", ascending=False)
    lit[_XYZ] = lit[_XYZ].mul(lit["photons"], axis=0)
    spots = lit.groupby(["frame", np.where(lit["site"] < 0, -1 - lit["blink"], lit["particle"])])
    rows = spots[[*_XYZ, "photons"]].sum().join(spots[["particle", "site", "blink"]].first())
    rows["site"] = rows["site"].where(spots["photons"].first() > 0.9 * rows["photons"], -1)
    rows = rows[rows["photons"] > _FAINTEST * PHOTONS].reset_index("frame").reset_index(drop=True)
    dimness = PHOTONS / rows["photons"]
    for axis, error in zip(_XYZ, (imaging.error, imaging.error, imaging.z_error), strict=True):
        rows[f"{axis}_error"] = error * np.sqrt(0.8 * dimness + 0.2 * dimness**2)
        rows[axis] = rows[axis] / rows["photons"] + rng.normal(0, rows[f"{axis}_error"])
    return rows


@dataclass(frozen=True)
class _Example:
    design: Floats
    particles: int
    imaging: Imaging
    labelling: float
    length: float  # the tolerance of its sites, or the diameter of its picks
    placing: dict[str, float | None] = field(default_factory=dict)


def _dstorm(blinks: float = 3, **others: float) -> Imaging:
    return Imaging(blinks=blinks, bleaching=True, **others)


def example(name: str, seed: int = 1, particles: int | None = None) -> tuple[Scene, float]:
    """A named scene, with the tolerance of its sites or the diameter of its picks. `particles` changes its size."""
    flat_design = pattern(30, grid(12, 8, 6), seed)
    solid_design = pattern(20, grid(5, 4, 15, 3), seed)
    crowded = {"tilt": 3, "pitch": 200, "gap": 155}
    chosen = {
        "grid20": _Example(grid(4, 3, 20), 100, Imaging(), 0.85, 5),
        "grid10": _Example(grid(4, 3, 10), 100, Imaging(), 0.85, 4),
        "wobble": _Example(grid(4, 3, 20), 100, Imaging(error=1.5, wobble=2.5, blinks=40), 0.85, 5),
        "pairs3d": _Example(pore(), 50, Imaging(z_error=7, frames=40_000), 0.5, 5, {"tilt": 8}),
        "brief": _Example(grid(4, 3, 20), 100, Imaging(blinks=5, frames=5_000), 0.85, 5),
        "crowd": _Example(pore(), 300, _dstorm(error=6, strays=150), 0.6, 150, crowded),
        "flat": _Example(flat_design, 200, Imaging(error=2.5, blinks=10), 0.35, 120),
        "pores3d": _Example(pore(), 150, _dstorm(error=4.5, z_error=12), 0.65, 180, {"tilt": 10}),
        "tumbled": _Example(solid_design, 100, Imaging(z_error=7, blinks=10), 0.65, 130, {"tilt": None}),
        "rings": _Example(pore(), 400, _dstorm(error=11, blinks=4), 0.35, 170, {"tilt": 3}),
        "rings3d": _Example(pore(), 300, _dstorm(error=6, z_error=15), 0.5, 170, {"tilt": 10}),
        "many": _Example(grid(48, 1, 1.25), 20, Imaging(blinks=50, spread=0, strays=20), 1.0, 110),
    }[name]
    count = particles or chosen.particles
    scene = simulate(chosen.design, count, chosen.imaging, seed, labelling=chosen.labelling, **chosen.placing)
    return scene, chosen.length


def score_sites(scene: Scene, sites: pd.DataFrame, tolerance: float) -> dict[str, float]:
    """The Jaccard index, the rms error in the plane, and the rms of the errors over the reported ones (`pull`).

    Sites pair up nearest first, within `tolerance`, with z scaled to the lateral error. True sites of under three
    blinks need not be found, and reported sites of one blink are not scored.
    """
    sites = sites[sites["blinks"] > 1]
    needed = scene.sites["blinks"].to_numpy() >= 3
    scale = np.array([(scene.table["x_error"] / scene.table[f"{axis}_error"]).median() for axis in scene.axes])
    found = sites[scene.axes].to_numpy(float)
    true = scene.sites[scene.axes].to_numpy()
    partner = _pair_nearest_first(found * scale, true * scale, tolerance)
    paired = partner >= 0

    hits = needed[partner[paired]].sum()
    false = (~paired).sum()
    miss = (found - true[partner])[paired]
    errors = sites[[f"{axis}_error" for axis in scene.axes]].to_numpy(float)[paired]
    return {
        "jaccard": float(hits / (needed.sum() + false)),
        "recall": float(hits / needed.sum()),
        "false": float(false / max(len(found), 1)),
        "rms": _rms(miss[:, :2]),
        "pull": float(np.sqrt(np.mean((miss / errors) ** 2))),
    }


def _pair_nearest_first(found: Floats, true: Floats, tolerance: float) -> Indices:
    """For each found point, its true one, or -1."""
    near = KDTree(found).sparse_distance_matrix(KDTree(true), tolerance, output_type="ndarray")
    partner = np.full(len(found), -1)
    taken = np.zeros(len(true), bool)
    for i, j, _ in np.sort(near, order="v"):
        if partner[i] < 0 and not taken[j]:
            partner[i] = j
            taken[j] = True
    return partner


def score_labels(scene: Scene, labelled: pd.DataFrame) -> float:
    """The share of the sites' rows that carry a label whose commonest site is their own."""
    pairs = pd.DataFrame({"true": scene.site, "label": labelled["site"].to_numpy()}).query("true >= 0 and label >= 0")
    return float(pairs.value_counts().groupby("label").max().sum() / (scene.site >= 0).sum())


def score_particles(scene: Scene, picked: pd.DataFrame) -> float:
    """The Jaccard index. A right pick holds 90% of one particle's rows, and under 5% as many of other particles'.

    Particles with under three detected sites need not be found.
    """
    _, row = KDTree(scene.table[["frame", "x", "y"]]).query(picked[["frame", "x", "y"]])
    pairs = pd.DataFrame({"pick": picked["pick"].to_numpy(), "particle": scene.particle[row]})
    held = pairs.query("particle >= 0").value_counts()
    particle = held.index.get_level_values("particle")
    is_whole = held >= 0.9 * np.bincount(scene.particle + 1)[particle + 1]
    is_alone = held.groupby("pick").transform("sum") < 1.05 * held
    right = set(particle[is_whole & is_alone])
    needed = set(np.flatnonzero(np.bincount(scene.sites["particle"], scene.sites["blinks"] > 0) >= 3))
    return len(right & needed) / (len(needed) + picked["pick"].nunique() - len(right))


def rigid_fit(source: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The rotation and shift with which source @ rotation.T + shift is nearest to target. It never mirrors."""
    u, _, vt = np.linalg.svd((target - target.mean(axis=0)).T @ (source - source.mean(axis=0)))
    u[:, -1] *= np.sign(np.linalg.det(u @ vt))
    rotation = u @ vt
    return rotation, target.mean(axis=0) - rotation @ source.mean(axis=0)


def pose_errors(scene: Scene, picked: pd.DataFrame, aligned: pd.DataFrame) -> Floats:
    """For each pick of `scene.picked`, the rms distance of its whole design from where the others put theirs.

    Each site is compared with the nearest, so a symmetric turn costs nothing. A pick whose rows are NaN, or were
    not moved rigidly, has an infinite error.
    """
    designs = _aligned_designs(scene, picked, aligned)
    unaligned = np.full(picked["pick"].nunique() - len(designs), np.inf)
    if not len(designs):
        return unaligned

    def compare(common: Floats) -> tuple[Floats, Indices]:
        distance, nearest = KDTree(common).query(designs)
        return np.sqrt(np.mean(distance**2, axis=1)), nearest

    common = min(designs[:40], key=lambda design: np.percentile(compare(design)[0], 30))
    for _ in range(3):
        errors, nearest = compare(common)
        good = errors <= np.median(errors)
        rotation, shift = rigid_fit(common[nearest[good].ravel()], np.vstack(designs[good]))
        common = common @ rotation.T + shift
    return np.append(compare(common)[0], unaligned)


def _aligned_designs(scene: Scene, picked: pd.DataFrame, aligned: pd.DataFrame) -> Floats:
    """The whole design of each pick that was moved rigidly, after that move."""
    before = picked[scene.axes].to_numpy(float)
    after = aligned[scene.axes].to_numpy(float)
    designs = []
    for particle, rows in picked.groupby("pick").indices.items():
        if not np.isfinite(after[rows]).all():
            continue
        rotation, shift = rigid_fit(before[rows], after[rows])
        if _rms(before[rows] @ rotation.T + shift - after[rows]) < 0.05:
            placed = scene.design @ scene.rotations[particle].T + scene.centres[particle]
            designs.append(placed[:, : len(shift)] @ rotation.T + shift)
    return np.array(designs)


def sharpness(aligned: pd.DataFrame, blur: float = 1.5) -> float:
    """For real particles in 2D: the area in nm² over which the average is spread. Less is sharper.

    It is exp(cross entropy) of each pick's rows under the blurred rows of the picks in the four other folds. The
    logarithm gives little for piling bright sites on each other. A row that is NaN counts as far from all.
    """
    step = blur / 3
    half = 100.0
    points = aligned[["x", "y"]].to_numpy(float)
    cells = np.nan_to_num((points - np.nanmedian(points, axis=0) + half) / step, nan=-1.0)
    folds = pd.factorize(aligned["pick"])[0] % 5
    edges = np.arange(2 * half / step + 1) - 0.5
    logs = []
    for fold in range(5):
        others = cells[folds != fold]
        image = ndimage.gaussian_filter(np.histogram2d(*others.T, bins=[edges, edges])[0], 3)
        density = ndimage.map_coordinates(image, cells[folds == fold].T, order=1) / (len(others) * step**2)
        logs.append(np.log(0.95 * density + 0.05 / (2 * half) ** 2))
    return float(np.exp(-np.concatenate(logs).mean()))


def read_particles(path: Path | str, pixel_size: float = 130.0) -> pd.DataFrame:
    """A MATLAB file of smlm_datafusion2d as picks, 500 nm apart. It has no frames or photons, so these are made up."""
    particles = loadmat(path, simplify_cells=True)["particles"]
    pick = np.repeat(np.arange(len(particles)), [len(particle["points"]) for particle in particles])
    points = np.vstack([particle["points"] for particle in particles])
    x, y = points.T * pixel_size + 500.0 * (1 + np.array(np.divmod(pick, 25)))
    error = np.concatenate([particle["sigma"] for particle in particles]) * pixel_size
    frame = 10 * pd.Series(pick).groupby(pick).cumcount()
    columns = {"frame": frame, "x": x, "y": y, "x_error": error, "y_error": error, "photons": PHOTONS, "pick": pick}
    return pd.DataFrame(columns)


def _rms(vectors: Floats) -> float:
    return float(np.sqrt(np.mean(np.sum(vectors**2, axis=1))))
