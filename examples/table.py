"""Write the sample files of docs/tutorial-table.md, from the breast cancer data that scikit-learn ships."""

from sklearn.datasets import load_breast_cancer

source = load_breast_cancer(as_frame=True)
table = source.data.assign(diagnosis=source.target_names[source.target]).sample(frac=1, random_state=0)
table[:450].to_csv("masses.csv", index=False)
table[450:].to_csv("new_masses.csv", index=False)
