"""Write the sample files of docs/tutorial-images.md, from the handwritten digits that scikit-learn ships."""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

digits = load_digits()
for digit, name in {3: "three", 5: "five", 8: "eight"}.items():
    for number, image in enumerate(digits.images[digits.target == digit]):
        folder = Path("digits" if number < 120 else "new_digits", name)
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray((image * 15).astype(np.uint8)).save(folder / f"{number}.png")
