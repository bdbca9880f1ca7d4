"""Speed of the extractors, as ratios of CPU time on one core.

python benchmarks/extractors.py
"""

import time
import timeit
from functools import partial

import numpy as np
import pywt
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from common import beats, data_folder
from evosift import make
from evosift_plugins.extractors import kernels


def seconds(function, repeat=3):
    return min(timeit.repeat(function, timer=time.process_time, number=1, repeat=repeat))


def extract(name, X, y=None, **options):
    return make("extractor", name, **options).fit_transform(X, y)


def packet_loop(samples, wavelet, level):
    """The same job with one PyWavelets object a row: sum entropies, prune the tree, gather the basis."""
    packet, letters = (pywt.WaveletPacket, "ad") if samples.ndim == 2 else (pywt.WaveletPacket2D, "ahvd")
    trees, costs = [], {}
    for sample in samples:
        tree = packet(sample, wavelet, "periodization", maxlevel=level)
        nodes = [tree, *(node for depth in range(1, level + 1) for node in tree.get_level(depth))]
        trees.append({node.path: node.data.ravel() for node in nodes})
        for path, data in trees[-1].items():
            squares = data**2 + 1e-300
            costs[path] = costs.get(path, 0.0) - squares @ np.log(squares)

    def prune(path):
        if len(path) < level:
            children = [prune(path + letter) for letter in letters]
            if (cost := sum(child[0] for child in children)) < costs[path]:
                return cost, [leaf for child in children for leaf in child[1]]
        return costs[path], [path]

    basis = prune("")[1]
    return np.array([np.concatenate([tree[path] for path in basis]) for tree in trees])


def best_basis(label, samples, level):
    X = samples.reshape(len(samples), -1)
    ours = partial(extract, "best_basis", X, wavelet="db5", level=level, shape=samples.shape[1:])
    loop = partial(packet_loop, samples, "db5", level)
    np.testing.assert_allclose(np.sort(ours()), np.sort(loop()), atol=1e-7)
    fast, slow = seconds(ours, 5), seconds(loop, 5)
    print(f"best_basis, {label}, level {level}: {fast:.3f} s, {slow / fast:.1f}x the loop over packet objects")


def best_basis_floor(samples, level):
    """Time what no design can spare, all in the cache: one transform at BLAS's best rate, and the logarithms."""
    square, block = np.ones((1000, 1000)), np.random.default_rng(0).normal(size=(32, 128))
    multiply_add = seconds(partial(np.dot, square, square.copy())) / 1000**3
    centres = np.zeros((len(block), 1))
    logarithm = seconds(lambda: [kernels.entropy(block, centres) for _ in range(1000)]) / 1000 / block.size
    filters = samples.size * level * (samples.ndim - 1) * pywt.Wavelet("db5").dec_len * multiply_add
    entropies = samples.size * (level + 1) * logarithm
    loop = seconds(partial(packet_loop, samples, "db5", level), 5)
    print(
        f"best_basis floor, level {level}: {filters * 1e3:.1f} ms of filters and {entropies * 1e3:.1f} ms of "
        f"entropies, {loop / (filters + entropies):.1f}x the loop"
    )


def eigenfaces(X):
    # covariance_eigh, the other exact solver, would diagonalise 10,304 x 10,304 values and take minutes.
    for keep, solvers in ((None, ["full"]), (20, ["full", "arpack"])):
        ours = seconds(partial(extract, "eigenfaces", X, keep=keep))
        theirs, solver = min((seconds(partial(PCA(keep, svd_solver=s).fit_transform, X)), s) for s in solvers)
        print(f"eigenfaces, keep={keep}: {ours:.3f} s, {theirs / ours:.1f}x scikit-learn's {solver} solver")


def approximate_kl(label, X, repeat=2, **options):
    approximate = make("extractor", "approximate_kl", **options)
    exact = make("extractor", "pca", keep=options["keep"])
    fast, slow = (seconds(partial(extractor.fit, X), repeat) for extractor in (approximate, exact))
    share = approximate.eigenvalues_[:10].sum() / exact.eigenvalues_[:10].sum()
    print(
        f"approximate_kl fit, {label} {X.shape}: {fast:.2f} s, {slow / fast:.2f}x the speed of pca, "
        f"{share:.1%} of the variance of its first 10 components"
    )


def main():
    heartbeats, faces = beats("all"), make("dataset", "orl", path=data_folder() / "orl")
    for level in (3, 5):
        best_basis("1,100 beats", heartbeats.X[::90][:1100], level)
    padded = np.pad(faces.X[:32].reshape(-1, 112, 92), [(0, 0), (0, 16), (0, 36)])
    for level in (3, 6):
        best_basis("32 faces", padded, level)
    best_basis_floor(padded, 3)
    eigenfaces(faces.X)
    approximate_kl("beats", heartbeats.X, keep=32)
    approximate_kl("faces", faces.X, shape=(112, 92), level=7, keep=360)
    for size in ((256, 256), (1024, 1024), (2048, 2048), (20_000, 1024)):
        walks = np.random.default_rng(0).normal(size=size).cumsum(axis=1)
        approximate_kl("random walks", walks, repeat=1, level=6, keep=64)
    wide = np.random.default_rng(0).normal(size=(200, 100_000)).cumsum(axis=1)
    for label, X in ("beats", heartbeats.X), ("random walks", wide):
        ours, theirs = seconds(partial(extract, "pca", X, keep=20)), seconds(partial(PCA(20).fit_transform, X))
        print(f"pca, keep=20, {label} {X.shape}: {ours:.2f} s, {theirs / ours:.2f}x scikit-learn's default solver")
    for name in ("best_basis", "discriminant_basis"):
        print(f"{name}, all beats: {seconds(partial(extract, name, heartbeats.X, heartbeats.y), 1):.2f} s")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
