"""Orders in which to offer features to the portrait, from quick least-squares fits."""

import numpy as np

from steelyard.tables import Dataset

_SPENT = 1e-9
_RIDGE = 1e-6


def weighted_problem(matrix: np.ndarray, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Features of unit length, and their products with each class's indicator."""
    roots = np.sqrt(data.weights / data.weights.sum())
    x = matrix * roots[:, None]
    return x, np.array([(roots * (data.y == k)) @ x for k in range(data.n_classes)]).T


def single_order(products: np.ndarray) -> list[int]:
    """Features by what each explains on its own."""
    return np.argsort(-np.square(products).sum(axis=1).round(12), kind="stable").tolist()


def forward_order(x: np.ndarray, products: np.ndarray, n_steps: int) -> list[int]:
    """Each next feature explains the most that is left. After `n_steps`, the most on its own."""
    left, unexplained = np.ones(x.shape[1]), products.copy()
    directions, order = np.zeros((n_steps, x.shape[1])), []
    for direction in directions:
        gains = np.square(unexplained).sum(axis=1) / np.maximum(left, _SPENT) * (left > _SPENT)
        if gains[best := int(gains.round(12).argmax())] <= 0:
            break
        length = np.sqrt(left[best])
        direction[:] = (x[:, best] @ x - directions[:, best] @ directions) / length
        unexplained -= np.outer(direction, unexplained[best] / length)
        left -= np.square(direction)
        order.append(best)
    return list(dict.fromkeys([*order, *single_order(products)]))


def backward_order(x: np.ndarray, products: np.ndarray) -> list[int]:
    """The reverse of dropping the least needed feature. It sees pairs that work only together."""
    inverse = np.linalg.inv(x.T @ x + _RIDGE * np.eye(x.shape[1]))
    remaining, dropped = list(range(x.shape[1])), []
    while remaining:
        costs = np.square(inverse @ products[remaining]).sum(axis=1) / inverse.diagonal()
        least = len(costs) - 1 - int(costs[::-1].round(12).argmin())
        inverse = inverse - np.outer(inverse[least], inverse[least] / inverse[least, least])
        inverse = np.delete(np.delete(inverse, least, 0), least, 1)
        dropped.append(remaining.pop(least))
    return dropped[::-1]
