"""Write the sample files of docs/tutorial-signals.md: made-up sounds of healthy and worn motors."""

from pathlib import Path

import numpy as np
import soundfile

RATE = 2000
rng, time = np.random.default_rng(0), np.arange(RATE) / RATE


def sound(is_worn):
    """Return a second of hum in noise. A worn bearing also rings at 600 Hz, 20 times a second."""
    turns = rng.uniform(45, 55) * time + rng.random()
    hum = np.sin(2 * np.pi * turns) + 0.4 * np.sin(4 * np.pi * turns)
    since_knock = (time + rng.random()) % 0.05
    ringing = rng.uniform(0.6, 1.5) * np.exp(-since_knock / 0.006) * np.sin(2 * np.pi * 600 * time)
    return (hum + is_worn * ringing + rng.normal(0, 0.3, len(time))) / 5


for root, n_motors in {"motors": 12, "new_motors": 5}.items():
    for state in ("healthy", "worn"):
        Path(root, state).mkdir(parents=True, exist_ok=True)
        for number in range(n_motors):
            soundfile.write(Path(root, state, f"{number}.wav"), sound(state == "worn"), RATE)
