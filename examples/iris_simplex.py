"""Fit GenSVM with an rbf kernel to the iris data, and draw its simplex space.

This is Figure 5 of the GenSVM paper.
"""

from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ordmargin as om

iris = load_iris(as_frame=True)
X, y = iris.data, iris.target.map(dict(enumerate(iris.target_names))).rename("species")

model = make_pipeline(StandardScaler(), om.GenSVMClassifier(kernel="rbf")).fit(X, y)
print(model[-1].solution_)
print(f"training accuracy: {model.score(X, y):.3f}")

om.plots.simplex(model, X, y).figure.savefig("simplex.png", dpi=130)
