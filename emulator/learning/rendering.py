"""A picture of the cluster, for Gymnasium's `rgb_array` mode."""

import numpy as np

from emulator.cluster.ledger import Ledger
from emulator.support.archive import Array

_HEIGHT, _WIDTH = 128, 512
_USED, _FREE, _DOWN = (0, 114, 178), (236, 238, 242), (140, 140, 140)


def nodes_image(ledger: Ledger) -> Array:
    """Nodes stand side by side. With more of them than the image is wide, some are passed over."""
    image = np.empty((_HEIGHT, _WIDTH, 3), np.uint8)
    for x in range(_WIDTH):
        node = ledger.nodes[x * len(ledger.nodes) // _WIDTH]
        shares = (1 - ledger.free(r, node.id) / has for r, has in node.capacity.items() if has)
        filled = round(_HEIGHT * max(shares, default=0)) if node.up else 0
        image[:, x] = _FREE if node.up else _DOWN
        image[_HEIGHT - filled :, x] = _USED
    return image
