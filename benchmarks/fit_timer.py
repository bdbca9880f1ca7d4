"""Time fits with `nn` in whichever evosift is imported. `speed.py release` runs one of these for each release.

Each line of input names a file of rows and a seed, and each line of output answers it.
"""

import json
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from evosift import EvolutionarySelector

if __name__ == "__main__":
    for line in sys.stdin:
        path, seed = json.loads(line)
        with np.load(path) as rows, threadpool_limits(1):
            X, y, start = rows["X"], rows["y"], time.process_time()
            selector = EvolutionarySelector("nn", random_state=seed).fit(X, y)
            spent = time.process_time() - start
        print(json.dumps([spent, selector.n_evaluations_, selector.get_support(indices=True).tolist()]), flush=True)
