"""Select principal components of images in a folder for each class. docs/tutorial-images.md walks through it."""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from evosift import EvolutionarySelector, evaluate, load_model, make, pipeline_for, write_report

digits = load_digits()
for number, (image, digit) in enumerate(zip(digits.images[:520], digits.target[:520], strict=True)):
    folder = Path(f"digits/{digit}" if number < 500 else "new_digits")
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray((image * 15).astype(np.uint8)).save(folder / f"{number}.png")

data = make("dataset", "images", path="digits")
selector = EvolutionarySelector(max_features=12, random_state=0)
result = evaluate(pipeline_for(data, selector, "pca"), data, refit=True)
print(result, result.selected)
print(write_report(result, "images_report", data))

model = load_model("images_report")
new = model.read("new_digits")
print(dict(zip(new.ids.tolist(), model.predict(new.X).tolist(), strict=True)))
