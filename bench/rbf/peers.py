"""The rivals of the radial models. Each fit returns its predictor, and computes in float64."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

ALPHA = 1e-5

# Of squared distances, which spares NumPy a root.
KERNELS = {
    "thin_plate_spline": lambda s: 0.5 * s * np.log(s + 1e-300),
    "multiquadric": lambda s: -np.sqrt(1 + s),
}


def in_blocks(function, n_columns):
    """The function of rows, applied to so few at a time that their columns stay in the cache."""
    step = max(2**16 // n_columns, 64)

    def call(rows):
        if len(rows) <= step:
            return function(rows)
        return np.concatenate([function(rows[i : i + step]) for i in range(0, len(rows), step)])

    return call


def with_ones(X):
    return np.concatenate([np.ones((*X.shape[:-1], 1)), X], axis=-1)


def numpy_global(X, y, kernel="thin_plate_spline", epsilon=1, smoothing=0):
    n, m, sites = len(X), X.shape[1] + 1, np.multiply(epsilon, X, dtype=float)

    def basis(points):
        squares = cdist(np.multiply(epsilon, points, dtype=float), sites, "sqeuclidean")
        return np.hstack([KERNELS[kernel](squares), with_ones(points)])

    system = np.zeros((n + m, n + m))
    system[:n] = basis(X)
    system[n:, :n] = system[:n, n:].T
    system.flat[: n * (n + m) : n + m + 1] += smoothing
    weights = np.linalg.solve(system, np.concatenate([y, np.zeros((m, *y.shape[1:]))]))
    return in_blocks(lambda points: basis(points) @ weights, n if y.size < 50 * n else 16)


def numpy_smoothing(X, y):
    """The thin-plate smoothing with the least leave-one-out error, by one eigendecomposition."""
    kernel = KERNELS["thin_plate_spline"](cdist(X, X, "sqeuclidean"))
    null = np.linalg.qr(with_ones(X), "complete")[0][:, X.shape[1] + 1 :]
    spectrum, axes = np.linalg.eigh(null.T @ kernel @ null)
    axes, trials = null @ axes, np.logspace(-8, 2, 41)
    gains = 1 / (spectrum[:, None] + trials)
    left_out = axes @ (gains * (y @ axes)[:, None]) / (np.square(axes) @ gains)
    return numpy_global(X, y, smoothing=trials[np.square(left_out).sum(axis=0).argmin()])


def numpy_local(X, y, neighbors):
    X = np.asarray(X, float)
    tree, phi, k, m = KDTree(X), KERNELS["thin_plate_spline"], neighbors, X.shape[1] + 1

    def block(queries, near):
        P = X[near] - queries[:, None]
        norms = np.square(P).sum(axis=2)
        system, right = np.zeros((len(P), k + m, k + m)), np.zeros((len(P), k + m, 1))
        system[:, :k, :k] = phi(abs(norms[:, None] + norms[..., None] - 2 * P @ P.mT))
        system[:, :k, k:] = with_ones(P)
        system[:, k:, :k] = system[:, :k, k:].mT
        right[:, :k, 0] = y[near]
        weights = np.linalg.solve(system, right)[..., 0]
        return (phi(norms) * weights[:, :k]).sum(axis=1) + weights[:, k]

    def predict(Q):
        near = tree.query(Q, k, workers=-1 if len(Q) > 500 else 1)[1]
        return np.concatenate(
            [block(Q[i : i + 64], near[i : i + 64]) for i in range(0, len(Q), 64)]
        )

    return predict


def is_labels(y):
    return y.dtype.kind in "iu"


def pipeline(X, y, k, width):
    """scikit-learn's scaler, k-means, kernel and ridge."""
    X = np.asarray(X, float)
    scaler = StandardScaler().fit(X)
    centers = KMeans(k, random_state=0).fit(scaler.transform(X)).cluster_centers_

    def features(rows):
        return rbf_kernel(scaler.transform(rows), centers, gamma=0.5 / width**2)

    ridge = (RidgeClassifier if is_labels(y) else Ridge)(ALPHA).fit(features(X), y)
    return lambda rows: ridge.predict(features(rows))


def gaussians_around(centers, width):
    slopes, offsets = centers.T / width**2, np.square(centers).sum(axis=1) / (2 * width**2)

    def gaussians(points):
        exponents = points @ slopes
        exponents -= np.square(points).sum(axis=1, keepdims=True) / (2 * width**2)
        exponents -= offsets
        return np.exp(exponents, out=exponents)

    return gaussians


def standardiser(X):
    mean, spread = X.mean(axis=0, dtype=float), X.std(axis=0, dtype=float)
    return lambda rows: (rows - mean) / spread


def k_means(Z, k):
    """Six steps, on as many rows as Axonal's."""
    Z = Z[: 100 * k + 2000]
    centers, rows = Z[np.random.default_rng(0).choice(len(Z), k, replace=False)], np.arange(len(Z))
    for _ in range(6):
        scores = Z @ centers.T
        scores -= np.square(centers).sum(axis=1) / 2
        winners = scores.argmax(axis=1)
        if Z.shape[1] < 32:
            sums = np.column_stack([np.bincount(winners, column, k) for column in Z.T])
        else:
            sums = sparse.coo_array((np.ones(len(Z)), (winners, rows)), (k, len(Z))) @ Z
        centers = sums / np.maximum(np.bincount(winners, minlength=k), 1)[:, None]
    return centers


def ridges(A, targets, alphas):
    """The weights and bias for each penalty. ``A`` is overwritten."""
    shift, mean = A.mean(axis=0), targets.mean(axis=0)
    A -= shift
    gram, cross = A.T @ A, A.T @ targets
    for alpha in alphas:
        weights = np.linalg.solve(gram + alpha * np.eye(len(gram)), cross)
        yield weights, mean - shift @ weights


def validated(Z, targets, centers):
    """The best of four widths and three penalties, on a fifth of at most 15,000 rows."""
    n = min(len(Z), 15_000)
    used, held, alphas, trials = slice(n // 5, n), slice(n // 5), [1e-7, 1e-4, 1e-1], []
    for width in Z.shape[1] ** 0.5 * np.array([0.25, 0.5, 1, 2]):
        gaussians = gaussians_around(centers, width)
        A, fits = gaussians(Z[held]), ridges(gaussians(Z[used]), targets[used], alphas)
        for alpha, (weights, bias) in zip(alphas, fits, strict=True):
            outputs = A @ weights + bias
            if targets.dtype == bool:
                error = np.mean(outputs.argmax(axis=1) != targets[held].argmax(axis=1))
            else:
                error = np.square(outputs - targets[held]).mean()
            trials.append((error, width, alpha))
    return min(trials)[1:]


def numpy_network(X, y, k, width=None):
    """Without a ``width``, it and the penalty are chosen by validation."""
    standard = standardiser(X)
    Z, targets = standard(X), np.eye(y.max() + 1, dtype=bool)[y] if is_labels(y) else y
    centers = k_means(Z, k)
    width, alpha = (width, ALPHA) if width else validated(Z, targets, centers)
    gaussians = gaussians_around(centers, width)
    ((weights, bias),) = ridges(gaussians(Z), targets, [alpha])

    def predict(rows):
        outputs = gaussians(standard(rows)) @ weights + bias
        return outputs.argmax(axis=1) if is_labels(y) else outputs

    return in_blocks(predict, k)


def numpy_average(X, y, width=None):
    """Without a ``width``, the best of eight by the leave-one-out error of 600 rows."""
    standard = standardiser(X)
    Z, targets = standard(X), np.eye(y.max() + 1)[y] if is_labels(y) else y.reshape(len(y), -1)
    terms = with_ones(targets)
    if width is None:
        some, widths = Z[:600], Z.shape[1] ** 0.5 * np.geomspace(0.04, 0.6, 8)
        squares = np.square(Z).sum(axis=1) - 2 * some @ Z.T
        np.fill_diagonal(squares, np.inf)
        squares -= squares.min(axis=1, keepdims=True)
        scratch, errors = np.empty_like(squares), []
        for trial in widths:
            sums = np.exp(np.multiply(squares, -0.5 / trial**2, out=scratch), out=scratch) @ terms
            errors.append(np.square(sums[:, 1:] / sums[:, :1] - targets[:600]).sum())
        width = widths[np.argmin(errors)]
    gaussians = gaussians_around(Z, width)

    def predict(rows):
        sums = gaussians(standard(rows)) @ terms
        if is_labels(y):
            return sums[:, 1:].argmax(axis=1)
        return (sums[:, 1:] / sums[:, :1]).reshape(len(rows), *y.shape[1:])

    return in_blocks(predict, len(Z))
